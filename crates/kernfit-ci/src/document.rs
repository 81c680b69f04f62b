//! The result as people read it.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_report::{
    Block, Cell, Document, Finding, Report, Table, Tone, rules,
    words::{count, some_of},
};

use crate::{CiReport, machine::GapKind};

const MOST_GAPS: usize = 10;

impl Report for CiReport {
    fn findings(&self) -> &[Finding] {
        &self.findings
    }

    fn findings_mut(&mut self) -> &mut Vec<Finding> {
        &mut self.findings
    }

    fn subject_path(&self) -> &str {
        self.jobs
            .first()
            .map_or(".github/workflows", |job| &job.at.file)
    }

    fn document(&self) -> Document {
        let mut document = Document::new("kernfit ci");
        let covered = self
            .findings
            .iter()
            .filter(|finding| finding.is(rules::COVERED_JOB))
            .count();
        let building = self
            .jobs
            .iter()
            .filter(|job| !job.builds.is_empty())
            .count();
        let hiding = self
            .jobs
            .iter()
            .filter(|job| {
                job.not_followed
                    .iter()
                    .any(|gap| gap.kind == GapKind::MayBuild)
            })
            .count();
        let mut text = format!(
            "Builds were recognised in {building} of {}.",
            count(self.jobs.len(), "job")
        );
        if hiding > 0 {
            text += &format!(
                " {} may build in steps that could not be followed.",
                count(hiding, "job")
            );
        }
        match covered {
            0 => document.headline(Tone::Plain, "no job covered", text),
            _ => document.headline(
                Tone::Caution,
                format!("{} covered", count(covered, "job")),
                text,
            ),
        }
        if self.has_minutes {
            let timed = self.jobs.iter().filter(|job| job.minutes.is_some()).count();
            document.paragraph(format!(
                "The jobs JSON gives runner minutes for {}.",
                count(timed, "job")
            ));
        }
        document.findings(&self.findings);
        self.targets(&mut document);
        if self.shows_all {
            self.builds(&mut document);
        }
        self.gaps(&mut document);
        document
    }
}

impl CiReport {
    fn targets(&self, document: &mut Document) {
        let mut table = Table::new(["job", "toolkit", "targets"]);
        for row in &self.targets {
            let mut targets: Vec<_> = row.targets.iter().map(ToString::to_string).collect();
            targets.extend((!row.is_complete).then(|| "(default or not known)".to_owned()));
            table.row(
                [
                    format!("{} ({})", row.job, row.workflow),
                    row.toolkit.clone(),
                    targets.join(" "),
                ]
                .map(Cell::new),
            );
        }
        if !table.rows.is_empty() {
            document.heading("GPU targets");
        }
        document.table(table);
    }

    fn builds(&self, document: &mut Document) {
        for job in self.jobs.iter().filter(|job| !job.builds.is_empty()) {
            document.heading(format!("{} ({})", job.job, job.workflow));
            let mut facts = vec![("runs on".to_owned(), some_of(&job.triggers, usize::MAX))];
            facts.extend(job.builds.iter().map(|build| {
                let name = if build.is_conditional {
                    "may build"
                } else {
                    "builds"
                };
                let toolkit = build
                    .toolkit
                    .as_ref()
                    .map(|toolkit| format!(" with {toolkit}"))
                    .unwrap_or_default();
                (
                    name.to_owned(),
                    format!(
                        "{} on {}{toolkit}, at {}",
                        build.summary, build.platform, build.at
                    ),
                )
            }));
            facts.dedup();
            document.push(Block::Facts(facts));
        }
    }

    fn gaps(&self, document: &mut Document) {
        let mut gaps: BTreeMap<_, (_, BTreeSet<_>)> = BTreeMap::new();
        let mut first_places = BTreeMap::new();
        for job in &self.jobs {
            for gap in &job.not_followed {
                let first = *first_places
                    .entry((&gap.what, &gap.at.file))
                    .or_insert(&gap.at);
                gaps.entry((gap.kind, first))
                    .or_insert((&gap.what, BTreeSet::new()))
                    .1
                    .insert((&job.workflow, &job.job));
            }
        }
        if gaps.is_empty() {
            return;
        }
        document.heading("Not followed");
        let most = if self.shows_all {
            usize::MAX
        } else {
            MOST_GAPS
        };
        let fact = |((kind, at), (what, jobs)): (&(_, _), &(_, BTreeSet<_>))| {
            let name = if *kind == GapKind::MayBuild {
                "may build"
            } else {
                "set-up"
            };
            let reach = if jobs.len() > 1 {
                format!(", in {} jobs", jobs.len())
            } else {
                String::new()
            };
            (name.to_owned(), format!("{what}, at {at}{reach}"))
        };
        document.push(Block::Facts(gaps.iter().take(most).map(fact).collect()));
        if gaps.len() > most {
            document.paragraph(format!(
                "And {} more. --all lists them, and every build.",
                gaps.len() - most
            ));
        }
    }
}

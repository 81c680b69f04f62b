//! The result as people read it.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_report::{
    Block, Cell, Document, Finding, Report, Table, Tone, rules,
    words::{count, list, some_of},
};

use crate::{
    report::{BuildSummary, CiReport},
    trace::GapKind,
};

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
        self.headline(&mut document);
        if self.has_minutes {
            let timed = self.jobs.iter().filter(|job| job.minutes.is_some()).count();
            document.paragraph(format!(
                "The jobs JSON gives runner minutes for {}.",
                count(timed, "job")
            ));
        }
        self.targets(&mut document);
        self.gpus(&mut document);
        document.findings(&self.findings);
        if self.shows_all {
            self.builds(&mut document);
        }
        self.gaps(&mut document);
        document
    }
}

impl CiReport {
    fn headline(&self, document: &mut Document) {
        let with_rows = |needs_targets: bool| {
            let rows = self
                .targets
                .iter()
                .filter(|row| !needs_targets || !row.targets.is_empty());
            rows.map(|row| (&row.workflow, &row.job))
                .collect::<BTreeSet<_>>()
                .len()
        };
        let building = self
            .jobs
            .iter()
            .filter(|job| !job.builds.is_empty())
            .count();
        let covered = self
            .findings
            .iter()
            .filter(|finding| finding.is(rules::COVERED_JOB))
            .count();
        let (tone, removal) = match covered {
            0 => (Tone::Plain, "No job is shown to be redundant.".to_owned()),
            _ => (
                Tone::Caution,
                format!("{} may be redundant.", count(covered, "job")),
            ),
        };
        let text = format!(
            "Builds were recognised in {building} of {}, and GPU targets in {}. {removal}",
            count(self.jobs.len(), "job"),
            with_rows(true)
        );
        document.headline(tone, count(with_rows(false), "GPU job"), text);
    }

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
        document.table(table);
    }

    /// GPUs that are served alike share a row. Left out where no job's targets are known.
    fn gpus(&self, document: &mut Document) {
        let jobs = |names: &BTreeSet<String>| match names.len() {
            0 => "none seen".to_owned(),
            1 => list(names),
            many => count(many, "job"),
        };
        let mut rows: Vec<(Vec<&String>, [String; 2])> = Vec::new();
        for row in &self.gpus {
            let built = match () {
                () if !row.built_by.is_empty() => jobs(&row.built_by),
                () if !row.jit_by.is_empty() => jobs(&row.jit_by) + ", compiled at first use",
                () if row.unknown_in.is_empty() => "no job".to_owned(),
                () => "none seen".to_owned(),
            };
            let cells = [built, jobs(&row.tested_by)];
            match rows
                .last_mut()
                .filter(|(gpus, last)| *last == cells && gpus.len() < 4)
            {
                Some((gpus, _)) => gpus.push(&row.gpu),
                None => rows.push((vec![&row.gpu], cells)),
            }
        }
        let mut table = Table::new(["GPUs", "built by", "tested by"]);
        for (gpus, [built, tested]) in rows {
            table.row([list(gpus), built, tested].map(Cell::new));
        }
        if self.targets.iter().any(|row| !row.targets.is_empty()) {
            document.table(table);
        }
    }

    fn builds(&self, document: &mut Document) {
        let fact = |build: &BuildSummary| {
            let toolkit = build
                .toolkit
                .as_ref()
                .map(|toolkit| format!(" with {toolkit}"));
            let text = format!(
                "{} on {}{}, at {}",
                build.summary,
                build.platform,
                toolkit.unwrap_or_default(),
                build.at
            );
            (
                if build.is_conditional {
                    "may build"
                } else {
                    "builds"
                }
                .to_owned(),
                text,
            )
        };
        for job in self.jobs.iter().filter(|job| !job.builds.is_empty()) {
            document.heading(format!("{} ({})", job.job, job.workflow));
            let mut facts = vec![("runs on".to_owned(), some_of(&job.triggers, usize::MAX))];
            facts.extend(job.builds.iter().map(fact));
            facts.dedup();
            document.push(Block::Facts(facts));
        }
    }

    fn gaps(&self, document: &mut Document) {
        let mut gaps = BTreeMap::new();
        for gap in self.jobs.iter().flat_map(|job| &job.not_followed) {
            gaps.entry((gap.kind, &gap.at.file, &gap.what))
                .or_insert(gap);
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
        let facts = gaps.values().take(most).map(|gap| {
            let name = match gap.kind {
                GapKind::NotUnderstood => "not understood",
                GapKind::MayBuild => "may build",
                GapKind::SetUp => "set-up",
            };
            (name.to_owned(), format!("{}, at {}", gap.what, gap.at))
        });
        document.push(Block::Facts(facts.collect()));
        if gaps.len() > most {
            document.paragraph(format!(
                "And {} more. --all lists them, and every build.",
                gaps.len() - most
            ));
        }
    }
}

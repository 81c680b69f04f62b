//! The result as people read it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use kernfit_report::{
    Block, Cell, Document, Layout, Report, Severity, Table, Tone, rules,
    words::{count, list},
};

use crate::{report::CiReport, trace::GapKind};

const MOST_GAPS: usize = 10;

impl Report for CiReport {
    kernfit_report::has_findings!();

    fn subject_path(&self) -> &str {
        let first = self.jobs.first();
        first.map_or(".github/workflows", |job| &job.at.file)
    }

    fn document(&self) -> Document {
        let mut document = Document::new("kernfit ci");
        self.headline(&mut document);
        document.table(self.targets());
        if self.targets.iter().any(|row| !row.targets.is_empty()) {
            document.table(self.gpus());
        }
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
        let (mut for_gpus, mut with_targets) = (BTreeSet::new(), BTreeSet::new());
        for row in &self.targets {
            for_gpus.insert((&row.workflow, &row.job));
            with_targets.extend(row.targets.first().map(|_| (&row.workflow, &row.job)));
        }
        let (findings, jobs) = (|| self.findings.iter(), || self.jobs.iter());
        let covered = findings().filter(|finding| finding.is(rules::COVERED_JOB));
        let is_clean = findings().all(|finding| finding.severity == Severity::Note);
        let (tone, label) = match covered.count() {
            0 if is_clean => (Tone::Good, "no redundant job found".to_owned()),
            0 => (Tone::Plain, "no redundant job found".to_owned()),
            some => (Tone::Caution, count(some, "job") + " may be redundant"),
        };
        let text = format!(
            "Of {}, kernfit saw a build in {}, a GPU toolkit in {}, and a list of GPU targets in {}.",
            count(self.jobs.len(), "job"),
            jobs().filter(|job| !job.builds.is_empty()).count(),
            for_gpus.len(),
            with_targets.len()
        );
        document.headline(tone, label, text);
        if let timed @ 1.. = jobs().filter_map(|job| job.minutes).count() {
            let timed = count(timed, "job");
            document.paragraph(format!("The jobs JSON gives runner minutes for {timed}."));
        }
    }

    fn targets(&self) -> Table {
        let mut table = Table::new(["job", "toolkit", "targets"]).with_layout(Layout::Wrapped);
        for row in &self.targets {
            let names = row.targets.iter().join(" ");
            let targets = match row.is_complete {
                true => names,
                false if names.is_empty() => "the project's default, or not known".to_owned(),
                false => names + ", and perhaps others",
            };
            let job = format!("{} ({})", row.job, row.workflow);
            let toolkit = [&row.toolkit].into_iter().chain(&row.platforms).join(", ");
            table.row([&job, &toolkit, &targets].map(Cell::new));
        }
        table
    }

    /// GPUs that are served alike share a row.
    fn gpus(&self) -> Table {
        let jobs = |names: &BTreeSet<String>| match names.len() {
            0 => "none seen".to_owned(),
            1 => list(names),
            many => count(many, "job"),
        };
        let mut rows = Vec::new();
        for row in &self.gpus {
            let built = match (row.built_by.len(), row.jit_by.len(), row.unknown_in.len()) {
                (0, 0, 0) => "no job".to_owned(),
                (0, 1.., _) => jobs(&row.jit_by) + ", compiled at first use",
                _ => jobs(&row.built_by),
            };
            rows.push([row.gpu.clone(), built, jobs(&row.tested_by)]);
        }
        let mut table = Table::new(["GPUs", "built by", "tested by"]);
        let alike = rows.chunk_by(|first, second| first[1..] == second[1..]);
        for group in alike.flat_map(|rows| rows.chunks(4)) {
            let ([_, built, tested], gpus) = (&group[0], group.iter().map(|[gpu, ..]| gpu));
            table.row([&list(gpus), built, tested].map(Cell::new));
        }
        table
    }

    fn builds(&self, document: &mut Document) {
        for job in self.jobs.iter().filter(|job| !job.builds.is_empty()) {
            document.heading(format!("{} ({})", job.job, job.workflow));
            let mut facts = vec![("runs on".to_owned(), list(&job.triggers))];
            for build in &job.builds {
                let verb = ["builds", "may build"][usize::from(build.is_conditional)];
                let mut text = format!("{} on {}", build.summary, build.platform);
                text.extend(build.toolkit.iter().map(|name| format!(" with {name}")));
                facts.push((verb.to_owned(), format!("{text}, at {}", build.at)));
            }
            facts.dedup();
            document.push(Block::Facts(facts));
        }
    }

    fn gaps(&self, document: &mut Document) {
        let mut gaps = BTreeMap::new();
        for gap in self.jobs.iter().flat_map(|job| &job.not_followed) {
            let name = match gap.kind {
                GapKind::NotUnderstood => "not understood",
                GapKind::MayBuild => "may hold a build",
                GapKind::SetUp => "prepares the machine",
            };
            let slot = gaps.entry((gap.kind, &gap.at.file, &gap.what));
            slot.or_insert_with(|| (name.to_owned(), format!("{}, at {}", gap.what, gap.at)));
        }
        let mut facts = Vec::from_iter(gaps.into_values());
        if facts.len() > MOST_GAPS && !self.shows_all {
            let more = facts.split_off(MOST_GAPS).len();
            facts.push((format!("and {more} more"), "--all lists them".to_owned()));
        }
        if !facts.is_empty() {
            document.heading("What kernfit could not look into");
            document.push(Block::Facts(facts));
        }
    }
}

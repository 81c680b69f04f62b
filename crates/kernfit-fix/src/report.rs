//! What `fix` answers, and how people read it.

use itertools::Itertools;
use kernfit_check::{CheckReport, GpuResult, TrialResult};
use kernfit_find::mending::{Change, Mending};
use kernfit_model::{Preload, paths::split};
use kernfit_report::{
    Block, Cell, Document, Finding, Report, SCHEMA, Severity, Table, Tone, rules,
    secrets::without_secrets, words,
};
use kernfit_target::Verdict;
use schemars::JsonSchema;
use serde::Serialize;

use crate::plan::Plan;

/// What became of a fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// There was nothing to mend, or nothing that would mend it.
    Unchanged,
    /// It was worked out, and not made.
    Proposed,
    /// It was made, and checked.
    Applied,
    /// It was begun, and everything is as it was before.
    PutBack,
}

/// The least change that mends a stack, and what came of it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FixReport {
    /// The version of this report's form.
    pub schema: u32,
    /// The gravest first. Those of `check` are about the stack that `verdict` is about.
    pub findings: Vec<Finding>,
    /// The verdict of `check` afterwards. With `--dry-run`, it is the one that is predicted.
    pub verdict: Option<Verdict>,
    /// What became of the fix.
    pub outcome: Outcome,
    /// The packages that are installed, replaced or removed.
    pub changes: Vec<Change>,
    /// The installed libraries that are loaded ahead of a package from then on.
    pub preloads: Vec<Preload>,
    /// The steps, each as a line for a shell. One that no tool does is a comment.
    pub commands: Vec<String>,
    /// The verdict of `check` on each GPU.
    pub results: Vec<GpuResult>,
    /// Each package that was loaded for real afterwards.
    pub trials: Vec<TrialResult>,
    #[serde(skip)]
    subject: String,
    /// Sentences on what was wrong.
    #[serde(skip)]
    causes: Vec<String>,
    #[serde(skip)]
    remarks: Vec<Finding>,
    /// Whether people have seen the changes already, when they were asked.
    #[serde(skip)]
    #[doc(hidden)]
    pub was_shown: bool,
}

impl FixReport {
    /// That of `--undo`.
    pub fn of_undoing(subject: String) -> Self {
        Self {
            schema: SCHEMA,
            findings: Vec::new(),
            verdict: None,
            outcome: Outcome::PutBack,
            changes: Vec::new(),
            preloads: Vec::new(),
            commands: Vec::new(),
            results: Vec::new(),
            trials: Vec::new(),
            subject,
            causes: Vec::new(),
            remarks: Vec::new(),
            was_shown: false,
        }
    }

    /// That of a stack which is left as `check` found it.
    pub fn new(subject: String, before: &CheckReport) -> Self {
        let errors = before
            .findings
            .iter()
            .filter(|one| one.severity == Severity::Error && one.follows.is_none());
        let causes = errors.map(|one| one.message.clone()).unique().collect();
        let mut report = Self {
            causes,
            ..Self::of_undoing(subject)
        };
        report.conclude(Outcome::Unchanged, before);
        report
    }

    /// Adds what `mending` changes by the steps of `plan`.
    pub fn add(&mut self, mending: &Mending, plan: &Plan) {
        self.changes.extend_from_slice(&mending.changes);
        self.preloads.extend_from_slice(&mending.preloads);
        self.commands.extend(plan.commands());
        for change in &mending.changes {
            let to = change
                .to
                .as_ref()
                .map_or("its twin".to_owned(), |to| format!("{} {to}", change.name));
            let moved = change.moves_pin.iter().map(|pin| {
                format!(
                    "Nothing works with your requirement {pin}, so the fix gives that up for {to}."
                )
            });
            self.remarks.extend(moved.map(|message| {
                Finding::new(rules::PIN_MOVED, message, rules::PIN_MOVED.fix)
                    .in_package(&change.name)
            }));
        }
        let added = |(name, _): &&(String, String)| {
            mending.changes.iter().all(|change| change.name != *name)
        };
        let twins = mending
            .stood_in_for
            .iter()
            .filter(added)
            .map(|(name, twin)| {
                format!(
                    "A plain install would have written {name} over {twin}, which does its work."
                )
            });
        let averted = mending.averted.iter().cloned().chain(twins);
        self.remarks.extend(averted.map(|message| {
            Finding::new(rules::GPU_BUILD_KEPT, message, rules::GPU_BUILD_KEPT.fix)
        }));
        if let Some((build, _)) = mending.build {
            let message = format!(
                "The fix takes packages from {}, which is {}'s own index.",
                without_secrets(&build.address()),
                build.index.vendor
            );
            self.remarks.push(Finding::new(
                rules::OTHER_INDEX,
                message,
                rules::OTHER_INDEX.fix,
            ));
        }
    }

    /// Notes what no change of packages mends.
    pub fn leave(&mut self, mending: &Mending) {
        if let Some(standing) = &mending.standing {
            let mut ways = standing.ways.iter().cloned();
            let mut finding = Finding::new(
                rules::NO_FIX,
                &standing.message,
                "Follow the advice of the other findings.",
            );
            match &standing.building {
                Some((advice, command)) => finding.set_fix(advice.clone(), command),
                None => finding.fix = ways.next().unwrap_or(finding.fix),
            }
            self.remark(
                finding.with_details(ways.map(|way| format!("Another way: {way}")).collect()),
            );
        }
    }

    /// Adds a finding of its own.
    pub fn remark(&mut self, finding: Finding) {
        self.findings.insert(0, finding.clone());
        self.remarks.push(finding);
    }

    /// Takes `checked` as the state of the stack.
    pub fn conclude(&mut self, outcome: Outcome, checked: &CheckReport) {
        let left = checked
            .findings
            .iter()
            .filter(|one| one.severity != Severity::Note);
        self.findings = self.remarks.iter().chain(left).cloned().collect();
        (self.outcome, self.verdict) = (outcome, checked.verdict);
        (self.results, self.trials) = (
            checked.results.clone(),
            checked.trials.clone().unwrap_or_default(),
        );
    }

    fn changes_table(&self) -> Table {
        let mut table = Table::new(["package", "from", "to"]);
        let (main, others): (Vec<_>, Vec<_>) = self
            .changes
            .iter()
            .partition(|change| change.is_main || self.changes.len() < 8);
        for change in main {
            let to = match &change.to {
                None => "removed".to_owned(),
                Some(to) if change.from == change.to => format!("{to}, installed again"),
                Some(to) => to.clone(),
            };
            table.row([
                Cell::new(&change.name),
                Cell::new(change.from.as_deref().unwrap_or("-")),
                Cell::new(to),
            ]);
        }
        if !others.is_empty() {
            table.row([Cell::toned(
                format!("and {} that they require", words::number(others.len())),
                Tone::Muted,
            )]);
        }
        table
    }

    fn download(&self) -> Option<String> {
        let sizes = self
            .changes
            .iter()
            .filter(|change| change.to.is_some())
            .map(|change| change.bytes)
            .collect_vec();
        let sum = words::bytes(sizes.iter().flatten().sum());
        Some(match sizes.iter().filter(|size| size.is_none()).count() {
            _ if sizes.is_empty() => return None,
            0 => format!("That downloads at most {sum}."),
            unknown if unknown == sizes.len() => {
                "The size of the download is not known.".to_owned()
            }
            unknown => format!(
                "That downloads at most {sum}, and {} whose size is not known.",
                words::count(unknown, "file")
            ),
        })
    }

    fn headline(&self) -> String {
        let (subject, gpus) = (
            &self.subject,
            words::some_of(self.results.iter().map(|result| &result.gpu).unique(), 3),
        );
        let works = self
            .verdict
            .is_some_and(|verdict| verdict <= Verdict::Partial);
        let loaded = self
            .trials
            .iter()
            .filter(|trial| trial.loaded == Some(true))
            .map(|trial| &trial.package)
            .collect_vec();
        let proof = match loaded.is_empty() {
            true => String::new(),
            false => format!(" Its own Python has loaded {}.", words::some_of(loaded, 4)),
        };
        match (self.outcome, works) {
            (Outcome::Unchanged, true) => {
                format!("{subject} runs on {gpus} as it is, so nothing was changed.{proof}")
            }
            (Outcome::Unchanged, false) => format!("{subject} was not changed."),
            (Outcome::Proposed, true) => format!(
                "after these changes, {subject} would run on {gpus}. Nothing has been changed yet."
            ),
            (Outcome::Proposed, false) => format!(
                "these changes would mend only a part of {subject}. Nothing has been changed yet."
            ),
            (Outcome::Applied, true) => format!("{subject} is mended, and runs on {gpus}.{proof}"),
            (Outcome::Applied, false) => format!("a part of {subject} is mended.{proof}"),
            (Outcome::PutBack, _) => format!("{subject} is as it was before the fix."),
        }
    }
}

impl Report for FixReport {
    kernfit_report::has_findings!();

    fn document(&self) -> Document {
        let mut document = Document::new(format!("kernfit fix: {}", self.subject));
        let (first, others): (Vec<_>, Vec<_>) = self
            .findings
            .iter()
            .unique_by(|one| &one.message)
            .partition(|one| one.is(rules::PIN_MOVED));
        document.findings(first);
        if matches!(self.outcome, Outcome::Proposed | Outcome::Applied) && !self.was_shown {
            for cause in words::first_lines(self.causes.clone(), 3, "error") {
                document.paragraph(cause);
            }
            document.table(self.changes_table());
            for (package, own) in &self.preloads.iter().chunk_by(|preload| &preload.package) {
                let files = words::some_of(own.map(|preload| split(&preload.file).1), 2);
                document.paragraph(format!("The environment loads {files} whenever {package} is imported. Three small files in its folder of packages see to that."));
            }
            self.download()
                .into_iter()
                .for_each(|text| document.paragraph(text));
            document
                .blocks
                .extend(self.commands.iter().cloned().map(Block::Command));
        }
        let verdict = self.verdict.unwrap_or(Verdict::Unknown);
        let label = self
            .verdict
            .map_or("done".to_owned(), |verdict| verdict.to_string());
        document.headline(kernfit_check::tone(verdict), label, self.headline());
        document.findings(others);
        document
    }
}

//! The result of comparing two jobs, and its finding.

use std::{collections::BTreeSet, fmt};

use kernfit_report::{
    Finding, Place, rules,
    words::{count, first_lines},
};
use schemars::JsonSchema;
use serde::Serialize;

/// From the strongest to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Relation {
    Identical,
    Covered,
    CoveredWithDifferences,
    Overlap,
}

impl fmt::Display for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A job whose builds another job makes too. "Here" is `job`, and "there" is `by_job`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Coverage {
    pub workflow: String,
    pub job: String,
    pub by_workflow: String,
    pub by_job: String,
    pub relation: Relation,
    /// The weightiest first.
    pub differences: Vec<String>,
    pub at: Place,
    pub by_at: Place,
    pub matches: Vec<Match>,
    /// Builds without a match.
    pub unmatched: Vec<String>,
    /// What the covering job does beyond this one.
    pub extras: Vec<String>,
    /// What removing the job would lose.
    pub only_here: Vec<String>,
    /// The job's runner minutes in the jobs JSON.
    pub minutes: Option<f64>,
    /// How many of the differences rule out a cover.
    #[serde(skip)]
    pub obstacles: usize,
    /// The two name another compiler, sanitizer or GPU back end.
    #[serde(skip)]
    pub has_other_purpose: bool,
}

/// A build, and the nearest one in the other job.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Match {
    pub build: String,
    /// The build's command, and the workflow's step that leads to it.
    pub at: Place,
    pub step: Place,
    pub by_at: Place,
    pub by_step: Place,
}

fn via(at: &Place, step: &Place) -> String {
    let text = if at.file == step.file {
        at.to_string()
    } else {
        format!("{at} (from {step})")
    };
    text.replace(".github/workflows/", "")
}

impl Coverage {
    /// Smaller for a nearer cover.
    pub fn distance(&self) -> impl Ord + use<> {
        (
            self.relation,
            self.has_other_purpose,
            self.obstacles + self.unmatched.len(),
            self.differences.len(),
        )
    }

    /// A warning for a covered job, and a note for an overlap.
    pub fn finding(&self) -> Finding {
        let (own, by) = (
            format!("{} ({})", self.job, self.workflow),
            format!("{} ({})", self.by_job, self.by_workflow),
        );
        let cost = self
            .minutes
            .map(|minutes| format!(" It took {minutes:.0} runner minutes."))
            .unwrap_or_default();
        let builds = count(self.matches.len() + self.unmatched.len(), "build");
        let claim = |how: &str, fix: &str| {
            let message = format!(
                "{own} is {how} {by}: {} of {builds} matched, on at least the same triggers.{cost}",
                self.matches.len()
            );
            Finding::new(
                rules::COVERED_JOB,
                message,
                format!("{fix}. Required checks and run history were not read."),
            )
        };
        let finding = match self.relation {
            Relation::Identical => claim("identical to", "Remove the first of the two"),
            Relation::Covered => claim("covered by", "Remove the job"),
            Relation::CoveredWithDifferences => claim(
                "covered, with differences, by",
                "If none of the differences is the job's purpose, remove it",
            ),
            Relation::Overlap => Finding::new(
                rules::OVERLAPPING_JOB,
                format!(
                    "{own} comes close to {by} in {} of its {builds}, but is not covered by it.{cost}",
                    self.matches.len()
                ),
                "Keep the job if these differences are its purpose. If they are not, merge the two.",
            ),
        };
        let pair = |pair: &Match| {
            format!(
                "{} at {} and {}",
                pair.build,
                via(&pair.at, &pair.step),
                via(&pair.by_at, &pair.by_step)
            )
        };
        let is_claim = usize::from(self.relation != Relation::Overlap);
        let sections = [
            (
                "match",
                self.matches.iter().map(pair).collect(),
                4 * is_claim,
            ),
            ("no match", self.unmatched.clone(), 4),
            ("differs", self.differences.clone(), 6 + 6 * is_claim),
            ("would lose", self.only_here.clone(), 8 * is_claim),
            ("there, it also", self.extras.clone(), 4 * is_claim),
        ];
        let shown = sections.into_iter().filter(|(.., most)| *most > 0);
        let details = shown.flat_map(|(name, lines, most)| {
            first_lines(lines, most, "line")
                .into_iter()
                .map(move |line| format!("{name}: {line}"))
        });
        let lines: BTreeSet<_> = self
            .matches
            .iter()
            .flat_map(|pair| [&pair.at, &pair.by_at])
            .collect();
        finding
            .with_details(details.collect())
            .at([&self.at, &self.by_at].into_iter().chain(lines).cloned())
    }
}

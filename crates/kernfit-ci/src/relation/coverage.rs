//! The result of comparing two jobs, and its finding.

use std::collections::BTreeSet;

use kernfit_report::{
    Finding, Place, rules,
    words::{count, first_lines},
};
use schemars::JsonSchema;
use serde::Serialize;

const REMOVE: &str = "Remove the first job, unless a difference listed here is its purpose. If the two were \
    meant to differ in another way, one has a mistake. kernfit did not \
    read which checks your branches require, or whether the second job passes.";
const DECIDE: &str = "Keep both if these differences matter, and else merge them.";

/// From the strongest to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Relation {
    Identical,
    Covered,
    CoveredWithDifferences,
    Overlap,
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

impl Match {
    fn in_words(&self) -> String {
        let via = |at: &Place, step: &Place| match at.file == step.file {
            true => at.to_string(),
            false => format!("{at} (from {step})"),
        };
        let (here, there) = (via(&self.at, &self.step), via(&self.by_at, &self.by_step));
        format!("{} at {here} and {there}", self.build).replace(".github/workflows/", "")
    }
}

impl Coverage {
    /// Whether it says that the job can go.
    pub fn is_cover(&self) -> bool {
        self.relation != Relation::Overlap
    }

    /// Smaller for a nearer cover.
    pub fn distance(&self) -> impl Ord + use<> {
        let grave = self.obstacles + self.unmatched.len();
        let all = self.differences.len();
        (self.relation, self.has_other_purpose, grave, all)
    }

    /// A warning for a covered job, and a note for an overlap.
    pub fn finding(&self) -> Finding {
        let own = format!("{} ({})", self.job, self.workflow);
        let by = format!("{} ({})", self.by_job, self.by_workflow);
        let builds = count(self.matches.len() + self.unmatched.len(), "build");
        let matched = format!("{} of {builds} matched", self.matches.len());
        let mut message = match self.relation {
            Relation::Identical => format!("{own} does exactly what {by} does: {matched}."),
            Relation::Overlap => format!("{own} is much like {by}, but not the same: {matched}."),
            _ => format!(
                "{own} may be redundant, because {by} runs whenever it does and makes the same builds: {matched}."
            ),
        };
        if let Some(minutes) = self.minutes {
            message += &format!(" It took {minutes:.0} runner minutes.");
        }
        if !self.differences.is_empty() {
            message += " Below, \"here\" is the first job and \"there\" the second.";
        }
        let mut details = Vec::new();
        let mut add = |name: &str, lines: &[String], most| {
            let lines = first_lines(lines.to_vec(), most, "line");
            details.extend(lines.iter().map(|line| format!("{name}: {line}")));
        };
        let finding = if self.is_cover() {
            let matches: Vec<_> = self.matches.iter().map(Match::in_words).collect();
            add("same build", &matches, 4);
            add("differs", &self.differences, 12);
            add("you would lose", &self.only_here, 8);
            add("the second job also", &self.extras, 4);
            Finding::new(rules::COVERED_JOB, message, REMOVE)
        } else {
            add("built only by the first job", &self.unmatched, 4);
            add("differs", &self.differences, 6);
            Finding::new(rules::OVERLAPPING_JOB, message, DECIDE)
        };
        let lines = self.matches.iter().flat_map(|pair| [&pair.at, &pair.by_at]);
        let jobs = [&self.at, &self.by_at].into_iter();
        let places = jobs.chain(BTreeSet::from_iter(lines)).cloned();
        finding.with_details(details).at(places)
    }
}

//! A job, and the runs of it that its triggers and matrix make.

use std::{collections::BTreeSet, fmt};

use kernfit_report::Place;

use super::trigger::Trigger;
use crate::{builds::model::Work, names::mentions};

/// What must all hold for something to run, beyond what the files decide. Empty: it always runs.
pub type Conditions = BTreeSet<String>;

/// A job of a workflow that something starts.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// The name of the file that the triggers stand in.
    pub workflow: String,
    /// `caller/job` for one of the several jobs of a reusable workflow.
    pub id: String,
    pub at: Place,
    /// Where its steps stand. For a call, that is in the reusable workflow.
    pub definition: Place,
    /// The workflow's `name`, as GitHub shows it.
    pub workflow_name: String,
    /// As GitHub shows them, without a matrix's values in parentheses.
    pub names: BTreeSet<String>,
    pub needed_by: BTreeSet<String>,
    /// Removing it would take it from other workflows too.
    pub has_other_callers: bool,
    pub cells: Vec<Cell>,
    /// What its past runs took, if that was given.
    pub minutes: Option<f64>,
}

/// One runner's work on one trigger.
#[derive(Clone, Debug)]
pub struct Cell {
    pub trigger: Trigger,
    pub conditions: Conditions,
    /// Its matrix values.
    pub label: String,
    pub work: Work,
}

/// `build (ci.yml)`.
impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.workflow)
    }
}

/// Every cell, with its job.
pub fn cells(jobs: &[Job]) -> impl Iterator<Item = (&Job, &Cell)> {
    let jobs = jobs.iter();
    jobs.flat_map(|job| job.cells.iter().map(move |cell| (job, cell)))
}

/// Whether a condition only keeps a job to the project's own repository, or to its forks.
pub fn is_about_the_repository(condition: &str) -> bool {
    let mut terms = condition.split(" || ").flat_map(|term| term.split(" && "));
    terms.all(|term| mentions(term, "github.repository .fork head.repo."))
}

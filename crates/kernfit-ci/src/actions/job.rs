//! A job, and the runs of it that its triggers and matrix make.

use std::collections::BTreeSet;

use kernfit_report::Place;

use super::trigger::Trigger;
use crate::{builds::model::Work, trace::Gap};

/// What must all hold for something to run, beyond what the files decide. Empty: it always runs.
pub type Conditions = BTreeSet<String>;

/// A job of a workflow that something starts.
#[derive(Debug, Default)]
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
    pub cells: Vec<Cell>,
}

/// One runner's work on one trigger.
#[derive(Debug)]
pub struct Cell {
    pub trigger: Trigger,
    pub conditions: Conditions,
    /// Its matrix values.
    pub label: String,
    pub work: Work,
}

impl Job {
    /// `build (ci.yml)`.
    pub fn name(&self) -> String {
        format!("{} ({})", self.id, self.workflow)
    }

    /// What was not followed in any of its cells.
    pub fn gaps(&self) -> BTreeSet<&Gap> {
        self.cells.iter().flat_map(|cell| &cell.work.gaps).collect()
    }
}

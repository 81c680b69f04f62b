//! What a repository's GitHub Actions jobs build, and which jobs cover others. Nothing is ever run.
//!
//! `actions` expands workflows into matrix cells, `shell` follows each cell's scripts, `builds`
//! recognises build tools on the way, and `relation` compares the results.
//!
//! Internal to kernfit: this interface may change in any release.

mod actions;
mod builds;
mod document;
mod machine;
mod minutes;
mod relation;
mod report;
mod repository;
mod shell;
mod symbolic;
mod targets;
mod waste;
mod yaml;

pub use builds::project::cmake_commands;
use kernfit_report::Finding;
pub use minutes::{Minutes, MinutesError};
pub use report::{CiError, CiReport, Settings, analyse};
pub use shell::syntax::Script;
pub use yaml::parse as parse_yaml;

/// A finding, and the workflow and id of the job that it is about.
struct Located {
    finding: Finding,
    job: Option<(String, String)>,
}

impl Located {
    fn of_job(finding: Finding, job: &actions::Job) -> Self {
        Self {
            finding: finding.at([job.at.clone()]),
            job: Some((job.workflow.clone(), job.id.clone())),
        }
    }
}

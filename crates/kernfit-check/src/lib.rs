//! Verdicts with their causes and fixes, release policy, and diff.
//!
//! [`answer`] judges an inventory for one GPU. `check` asks it about what was built, `plan` about a
//! package made from a list, and `diff` about two releases.
//!
//! Internal to kernfit: this interface may change in any release.

mod answer;
mod causes;
mod companions;
pub mod diff;
mod document;
mod evidence;
mod fixes;
mod focus;
mod package;
mod planned;
mod policy;
mod report;

pub use answer::{GpuResult, served_gpus};
pub use evidence::{Uncovered, UnitCounts};
pub use focus::Focus;
pub use package::PackageResult;
pub use planned::PlanReport;
pub use policy::shipped_targets;
pub use report::{CheckReport, Question, check};

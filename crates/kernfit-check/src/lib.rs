//! The reports of `check`, `diff` and `plan`: the judge's causes in words, and release policy.
//!
//! `kernfit-judge` decides every verdict. `wording` turns its causes into findings, and `result`
//! into one entry for each GPU.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

pub mod diff;
mod document;
mod evidence;
mod focus;
mod planned;
mod policy;
mod report;
mod result;
mod stacks;
mod wording;

pub use document::tone;
pub use evidence::{Uncovered, UnitCounts};
pub use focus::Focus;
pub use planned::PlanReport;
pub use policy::shipped_targets;
pub use report::StackResult;
pub use report::{CheckReport, Question, check};
pub use result::{GpuResult, PackageResult, served_gpus};
pub use wording::{build_setting, short_reason};

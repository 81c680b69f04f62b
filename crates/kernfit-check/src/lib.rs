//! The reports of `check`, `diff`, `inspect` and `plan`: the judge's causes in words, and release policy.
//!
//! `kernfit-judge` decides every verdict. `wording` turns its causes into findings, and `result`
//! into one entry for each GPU.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod advice;
mod alone;
mod changes;
mod command_line;
pub mod diff;
mod document;
mod evidence;
mod focus;
mod inspect;
mod planned;
mod policy;
mod report;
mod result;
mod stacks;
mod what_if;
mod wording;

pub use advice::{Advisor, Remedy};
pub use changes::{Changed, WhatIf};
pub use command_line::{Installer, packages, path_word};
pub use document::tone;
pub use evidence::{Uncovered, UnitCounts};
pub use focus::Focus;
pub use inspect::{Listing, code_rows};
pub use planned::PlanReport;
pub use policy::shipped_lists;
pub use report::{CheckReport, Question, StackResult, TrialResult, check};
pub use result::{GpuResult, PackageResult};
pub use wording::{UnfitWords, build_setting, fault_finding, short_reason, unfit_words};

//! Carrying out a fix with the stack's own tool, and taking it back.
//!
//! `kernfit-find` works out what to change. `owner` says whose the stack is, `plan` spells the change
//! as `steps` for that tool, and `undo` keeps what was there until the result has been checked.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod editing;
mod owner;
mod plan;
mod report;
mod steps;
mod undo;
mod writing;

pub use owner::Owner;
pub use plan::Plan;
pub use report::{FixReport, Outcome};
pub use undo::Undo;

//! What each GPU target costs in build time, from one build.
//!
//! Logs, or a build that [`run`] watches, become [`Evidence`]; that is joined into a [`Record`],
//! which can be stored; [`report`] prices the targets and answers the what-ifs.
//!
//! Internal to kernfit: this interface may change in any release.

#![warn(missing_docs)]

mod change;
mod costs;
mod evidence;
pub mod logs;
pub mod record;
mod replay;
mod report;
pub mod run;
mod steps;
mod timeline;

pub use evidence::Evidence;
pub use record::Record;
pub use report::{Question, TimeReport, report};

//! What a repository's GitHub Actions jobs build, for which GPUs, and which jobs cover others.
//! Nothing is ever run.
//!
//! `actions` expands workflows into matrix cells, and `shell` follows each cell's scripts. It hands each
//! command to `builds`, in the types of `trace`. `relation` and `targets` compare the results.
//!
//! Internal to kernfit: this interface may change in any release.

#![warn(missing_docs)]

mod actions;
mod arguments;
mod builds;
mod document;
mod minutes;
mod names;
mod platform;
mod relation;
mod report;
mod repository;
mod shell;
mod target_lists;
mod targets;
mod text;
mod toolkit;
mod trace;
mod waste;
mod yaml;

pub use minutes::Minutes;
pub use report::{CiError, CiReport, Settings, analyse};

//! Any source build, for a fleet's GPUs only.
//!
//! [`run`] starts the build with a hook that hands each compile to [`launch`]. The launchers learn
//! their orders from a folder, and tell what they did there. That becomes a [`BuildReport`].
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod caches;
mod call;
mod estimate;
mod fitness;
mod folder;
mod hook;
mod launcher;
mod memory;
mod narrowing;
mod outputs;
mod progress;
mod rehearsal;
mod report;
mod running;

use std::{io, path::PathBuf};

pub use folder::Orders;
pub use launcher::{is_within_a_build, launch};
pub use report::{BuildReport, Compiled};
pub use running::{Built, Job, run};

/// Why a build could not be run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command could not be started or measured.
    #[error(transparent)]
    Run(#[from] kernfit_time::run::Error),
    /// This file or folder could not be used.
    #[error("cannot use {0}")]
    File(PathBuf, #[source] io::Error),
    /// The configuration has changed since the build began.
    #[error(transparent)]
    Config(#[from] kernfit_config::ConfigError),
    /// The command would do harm as it stands.
    #[error("{0}")]
    Refused(String),
}

fn about<T>(path: impl Into<PathBuf>, result: io::Result<T>) -> Result<T, Error> {
    result.map_err(|cause| Error::File(path.into(), cause))
}

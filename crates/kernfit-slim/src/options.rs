//! What the caller asks for.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use kernfit_scan::{Depth, Progress};

use crate::{
    error::{Error, Result},
    policy::Policy,
};

/// What to keep, and where to write it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The GPUs to keep code for, and the form of that code.
    pub policy: Policy,
    /// `None` for a dry run.
    pub output: Option<PathBuf>,
    /// Whether NVIDIA's closed code is slimmed too, although its licence forbids that.
    pub include_proprietary: bool,
    /// The platform or tag to take from a container image that has several.
    pub platform: Option<String>,
    /// Whether the network is forbidden.
    pub offline: bool,
    /// How findings are weighed, which decides whether the output is written.
    pub weighing: kernfit_config::Policy,
    /// Shows another thread how far the work is, and lets it stop the work.
    pub progress: Arc<Progress>,
}

impl Options {
    /// No cache is used, because the output is held against what the input holds now.
    pub(crate) fn scanning(&self) -> kernfit_scan::Options {
        kernfit_scan::Options {
            platform: self.platform.clone(),
            progress: Arc::clone(&self.progress),
            ..kernfit_scan::Options::new(Depth::Verdict)
        }
    }

    pub(crate) fn ensure_running(&self) -> Result<()> {
        self.progress.ensure_running().map_err(|_| Error::Cancelled)
    }
}

/// How one file is slimmed.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub policy: &'a Policy,
    /// Whether NVIDIA's closed code that is linked into the file stays whole.
    pub spares_closed_code: bool,
    /// The folder for what is too large for memory.
    pub scratch: &'a Path,
}

//! What requirements are resolved for, and with which programs.

use std::{path::PathBuf, sync::Arc};

use kernfit_scan::Progress;

/// What requirements are resolved for. The user's own settings of uv apply as well.
#[derive(Clone, Default)]
pub struct Resolver {
    /// Such as `3.12`; by default the active environment's.
    pub python: Option<String>,
    /// Such as `linux/arm64`; by default this machine's.
    pub platform: Option<String>,
    /// Whether uv may use only what it has in its cache.
    pub offline: bool,
    /// An index that is asked before the others.
    pub index: Option<String>,
    /// The lines of requirements files that name indexes.
    pub index_settings: Vec<String>,
    /// Packages to leave out, with whatever only they require.
    pub skip: Vec<String>,
    /// The interpreter, or the environment's folder, that stands for the active environment.
    pub interpreter: Option<PathBuf>,
    /// The uv program; by default that of `UV`, or the one beside this program, or the one on `PATH`.
    pub uv: Option<PathBuf>,
    /// Whether uv gives up on an index at its first failure.
    pub is_impatient: bool,
    /// Cancelling it ends uv.
    pub progress: Arc<Progress>,
}

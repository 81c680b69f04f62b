//! What a machine has for a stack. Its GPUs, with their driver and its processor, are each a `Gpu`.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_target::{statements::Tool, toolchain::Toolchain};
use serde::{Deserialize, Serialize};

use crate::{package::Package, trial::Trial};

/// What the loader of one machine would find outside an environment. Where this is known, a library
/// that neither of them has is really missing there.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    /// By the path of each environment, the folders of `LD_LIBRARY_PATH` and then the system's own.
    pub folders: BTreeMap<String, [Vec<String>; 2]>,
    /// Its libraries and compilers that the environments ask for, each as a package of its own.
    pub packages: Vec<Package>,
    /// Its tools for building code.
    pub tools: BTreeSet<Tool>,
    /// Its nvcc and host compiler, where a package builds with them.
    pub toolchain: Option<Toolchain>,
    /// What came of really loading the packages there, if that was asked for.
    pub trials: Option<Vec<Trial>>,
}

//! Paths to an [`Inventory`], in parallel; environments; this machine's GPUs.
//!
//! [`walk`] turns a path into a tree of what each member holds, and [`packages`] says whose each
//! member is. Folders, archives and images all take that one way.
//!
//! Internal to kernfit: this interface may change in any release.

mod active;
mod editable;
pub mod gpus;
mod inventory;
mod kernels;
mod kpack;
mod layers;
mod licence;
pub mod listing;
mod machine;
mod package;
mod packages;
mod search_paths;
pub mod side_files;
mod walk;

use std::{
    path::Path,
    sync::{Arc, atomic::AtomicU64},
};

pub use active::active_environment;
pub use inventory::{Input, InputKind, Inventory, Problem, Waste};
pub use kernels::{KernelRecord, Kernels};
pub use kernfit_code::Depth;
pub use machine::add_machine_libraries;
pub use package::{
    Binary, Compiler, Compiling, File, Overwritten, Package, PackageKind, Requirement, Site,
    canonical,
};
use rayon::prelude::*;

/// Bytes to read and bytes read, for another thread to show.
#[derive(Debug, Default)]
pub struct Progress {
    pub total: AtomicU64,
    pub done: Arc<AtomicU64>,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub depth: Depth,
    /// The platform or tag to take from an image layout that holds several.
    pub platform: Option<String>,
    pub progress: Arc<Progress>,
}

impl Options {
    pub fn new(depth: Depth) -> Self {
        Self {
            depth,
            platform: None,
            progress: Arc::default(),
        }
    }
}

/// Reads files, folders, packages, images and saved inventories. What cannot be read is listed in
/// [`Inventory::problems`], and the rest is still read.
pub fn scan<P: AsRef<Path> + Sync>(paths: &[P], options: &Options) -> Inventory {
    let parts: Vec<_> = paths
        .par_iter()
        .map(|path| scan_one(path.as_ref(), options))
        .collect();
    let mut inventory = Inventory::default();
    parts.into_iter().for_each(|part| inventory.absorb(part));
    inventory.tell_namesakes_apart();
    kpack::link(&mut inventory);
    inventory
}

fn scan_one(path: &Path, options: &Options) -> Inventory {
    let node = walk::input(path, options);
    packages::attribute(&path.to_string_lossy(), node, options)
}

//! Paths to an [`Inventory`], in parallel.
//!
//! [`walk`] turns a path into a tree of what each member holds, and [`packages`] says whose each
//! member is. Folders, archives and images all take that one way.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod by_name;
mod cache;
pub mod digest;
mod disk;
mod editable;
pub mod host_paths;
mod kernels;
mod layers;
mod many_images;
mod options;
mod packages;
mod python_code;
mod saved;
pub mod search_paths;
mod side_files;
mod tree;
mod unopened;
mod walk;

use std::{io::Read, path::Path};

use kernfit_archive::{Stream, image::Manifest};
use kernfit_model::{Inventory, combine};
use rayon::prelude::*;

pub use cache::{BUILDS, Cache, Key, hexadecimal};
pub use kernfit_archive::Progress;
pub use kernfit_code::Depth;
pub use many_images::{Gathering, Wanted, scan_layout};
pub use options::Options;

/// Reads files, folders, packages, images and saved inventories. What cannot be read is listed in
/// [`Inventory::problems`], and the rest is still read.
pub fn scan<P: AsRef<Path> + Sync>(paths: &[P], options: &Options) -> Inventory {
    let scan_one = |path: &P| scan_path(path.as_ref(), options);
    combine(paths.par_iter().map(scan_one).collect())
}

/// Reads one file or folder of this machine.
pub fn scan_path(path: &Path, options: &Options) -> Inventory {
    unless_cancelled(
        &path.to_string_lossy(),
        disk::inventory(path, options),
        options,
    )
}

/// Reads a library or a program of this machine as a package that goes by its absolute `path`.
pub fn scan_outside_file(path: &str, options: &Options) -> Inventory {
    let node = disk::node(host_paths::on_disk(path), options);
    packages::attribute_outside_file(path, &node, options)
}

/// Reads one file from anywhere. It goes by `name`, and has `size` bytes where that is known.
pub fn scan_stream(
    name: &str,
    stream: &mut Stream<'_>,
    size: Option<u64>,
    options: &Options,
) -> Inventory {
    let node = walk::file(stream, size, options);
    unless_cancelled(name, packages::attribute(name, node, options), options)
}

/// Reads the image `chosen`, which is one of `manifests`. `open` gives the bytes and the size of
/// the layer at a position.
pub fn scan_image<R: Read>(
    name: &str,
    chosen: &Manifest,
    manifests: &[Manifest],
    open: impl Fn(usize) -> (R, u64) + Sync,
    options: &Options,
) -> Inventory {
    let read = |(index, path): (usize, &String)| {
        let (reader, size) = open(index);
        (
            path.clone(),
            walk::layer(&mut Stream::sequential(reader), size, options),
        )
    };
    let layout: tree::Members = chosen
        .layers
        .iter()
        .enumerate()
        .par_bridge()
        .map(read)
        .collect();
    let bytes = layout
        .values()
        .fold(0, |sum: u64, layer| sum.saturating_add(layer.size));
    let image = layers::lay(&layout, chosen, manifests);
    unless_cancelled(
        name,
        packages::attribute_image(name, bytes, image, options),
        options,
    )
}

/// One problem says more than the same for each member that was left.
fn unless_cancelled(name: &str, inventory: Inventory, options: &Options) -> Inventory {
    match options.progress.ensure_running() {
        Ok(()) => inventory,
        Err(error) => Inventory::unreadable(name, error),
    }
}

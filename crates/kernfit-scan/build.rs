//! Names this build of the readers, so that the cache gives it no inventory that another one made.
//!
//! A release's number stays the same between two builds from source. The running program's file
//! would not do either, since under Python that is the interpreter.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::Path,
};

const SOURCES: [&str; 6] = [
    "src",
    "../kernfit-archive/src",
    "../kernfit-code/src",
    "../kernfit-model/src",
    "../kernfit-target/src",
    "../kernfit-target/data",
];

fn add(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|bytes| bytes.hash(hasher));
    }
    let mut children = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
    children.sort_by_key(fs::DirEntry::file_name);
    children
        .iter()
        .try_for_each(|child| add(&child.path(), hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    // A published crate has no neighbours, and its version says which it goes with.
    for folder in SOURCES
        .map(Path::new)
        .into_iter()
        .filter(|folder| folder.exists())
    {
        println!("cargo::rerun-if-changed={}", folder.display());
        add(folder, &mut hasher)?;
    }
    println!("cargo::rustc-env=KERNFIT_READER={:016x}", hasher.finish());
    Ok(())
}

//! `kernfit cache`.

use std::path::PathBuf;

use kernfit_scan::Cache;

use crate::{Error, ErrorKind, error::Classify};

/// What [`clean_cache`] removed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Removed {
    /// How many files.
    pub files: usize,
    /// Their size together.
    pub bytes: u64,
}

fn cache() -> Result<Cache, Error> {
    Cache::of_user().ok_or_else(|| {
        Error::usage("there is no cache, because neither KERNFIT_CACHE_DIR nor HOME is set")
    })
}

/// The folder in which the inventories of earlier runs are kept.
pub fn cache_folder() -> Result<PathBuf, Error> {
    Ok(cache()?.folder().to_owned())
}

/// Removes every inventory from the cache.
pub fn clean_cache() -> Result<Removed, Error> {
    let cache = cache()?;
    let (files, bytes) = cache
        .clean()
        .about(ErrorKind::Output, cache.folder().display())?;
    Ok(Removed { files, bytes })
}

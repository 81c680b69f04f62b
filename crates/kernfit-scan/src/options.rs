//! How inputs are read, and what the cache keeps of that.

use std::sync::Arc;

use kernfit_archive::Progress;
use kernfit_code::Depth;
use kernfit_model::Inventory;

use crate::cache::{Cache, Key};

/// How inputs are read.
#[derive(Clone, Debug)]
pub struct Options {
    /// How much is unpacked.
    pub depth: Depth,
    /// The platform or tag to take from an image layout that holds several.
    pub platform: Option<String>,
    /// Where the reading counts its bytes, and learns that it is cancelled.
    pub progress: Arc<Progress>,
    /// With `None`, every byte is read again.
    pub cache: Option<Cache>,
}

impl Options {
    /// For the default platform, with no cache.
    pub fn new(depth: Depth) -> Self {
        Self {
            depth,
            platform: None,
            progress: Arc::default(),
            cache: None,
        }
    }

    /// Kernel names take hundreds of megabytes, and are not kept.
    fn usable_cache(&self) -> Option<&Cache> {
        self.cache.as_ref().filter(|_| self.depth < Depth::Kernels)
    }

    /// What an earlier run read under `key`.
    pub fn recall(&self, key: &Key) -> Option<Inventory> {
        self.usable_cache()?.load(key)
    }

    /// Keeps `inventory` for later runs, unless some of it was not read.
    pub fn remember(&self, key: &Key, inventory: &Inventory) {
        if let Some(cache) = self
            .usable_cache()
            .filter(|_| inventory.problems.is_empty() && self.progress.ensure_running().is_ok())
        {
            let _ = cache.store(key, inventory);
        }
    }
}

impl Key {
    /// Begins with what `options` ask for.
    pub fn new(options: &Options) -> Self {
        let mut key = Self::default();
        key.add([options.depth as u8]);
        key
    }
}

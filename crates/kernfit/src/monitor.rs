//! Watching a command from another thread, and stopping it.

use std::{
    fmt,
    sync::{Arc, atomic::Ordering},
};

use crate::{Error, ErrorKind};

/// Shows how far a command has come, and cancels it. Its clones are all the same monitor.
#[derive(Clone, Default)]
pub struct Monitor {
    pub(crate) progress: Arc<kernfit_scan::Progress>,
    pub(crate) notify: Option<kernfit_catalogue::Notify>,
}

impl Monitor {
    /// One that calls `notify` with a sentence before each search downloads wheels.
    pub fn notifying(notify: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            notify: Some(Arc::new(notify)),
            ..Self::default()
        }
    }

    /// The bytes that are known to need reading.
    pub fn bytes_to_read(&self) -> u64 {
        self.progress.total.load(Ordering::Relaxed)
    }

    /// The bytes that have been read.
    pub fn bytes_read(&self) -> u64 {
        self.progress
            .done
            .load(Ordering::Relaxed)
            .min(self.bytes_to_read())
    }

    /// Makes the command end soon, with [`ErrorKind::Cancelled`].
    pub fn cancel(&self) {
        self.progress.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub(crate) fn ensure_running(&self) -> Result<(), Error> {
        self.progress
            .ensure_running()
            .map_err(|cause| Error::new(ErrorKind::Cancelled, cause))
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.progress.fmt(f)
    }
}

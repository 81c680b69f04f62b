//! The hidden folder in which an output is made, and its removal however the run ends.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

const PREFIX: &str = ".kernfit-partial-";
const LOCK: &str = "lock";

/// The hidden folders of this process.
static LIVING: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn living() -> MutexGuard<'static, Vec<PathBuf>> {
    LIVING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A hidden folder that is locked while its run lives. What a killed run left, the next removes.
pub(crate) struct Scratch {
    folder: PathBuf,
    lock: Option<fs::File>,
}

impl Scratch {
    pub fn new(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        let mut scratch = {
            let mut living = living();
            let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
            living.push(folder.path().to_owned());
            Self {
                folder: folder.keep(),
                lock: None,
            }
        };
        // It gets its name only once it is held, which on some network file systems is never.
        let unnamed = scratch.folder.join("unheld");
        let lock = fs::File::create(&unnamed)?;
        if lock.try_lock().is_ok() {
            fs::rename(unnamed, scratch.folder.join(LOCK))?;
        }
        scratch.lock = Some(lock);
        fs::create_dir(scratch.work())?;
        fs::create_dir(scratch.product())?;
        Ok(scratch)
    }

    /// For files that are needed on the way.
    pub fn work(&self) -> PathBuf {
        self.folder.join("work")
    }

    /// For the output, under whichever name it has.
    pub fn product(&self) -> PathBuf {
        self.folder.join("product")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let mut living = living();
        // Windows does not remove a folder in which a file is open.
        self.lock = None;
        remove(&self.folder);
        living.retain(|folder| *folder != self.folder);
    }
}

/// Whether `entry` is the hidden folder of this or another run.
pub(crate) fn is_scratch(entry: &fs::DirEntry) -> bool {
    entry.file_name().to_string_lossy().starts_with(PREFIX)
}

/// Runs `steps`, which an interrupt must not come between.
pub(crate) fn without_interrupt<T>(steps: impl FnOnce() -> T) -> T {
    let _held = living();
    steps()
}

fn remove_abandoned(parent: &Path) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for folder in entries.filter(is_scratch).map(|entry| entry.path()) {
        let lock = folder.join(LOCK);
        if lock.is_file() && fs::File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok()) {
            remove(&folder);
        }
    }
}

/// A folder that cannot be removed is in nobody's way, so that is no error.
fn remove(folder: &Path) {
    // After an interrupt, other threads still add files for a moment.
    const ATTEMPTS: usize = 20;
    for _ in 0..ATTEMPTS {
        if fs::remove_dir_all(folder).is_ok() || !folder.exists() {
            return;
        }
        // The copy of a read-only folder is read-only too.
        #[cfg(unix)]
        for entry in walkdir::WalkDir::new(folder).into_iter().flatten() {
            use std::os::unix::fs::PermissionsExt;
            if entry.file_type().is_dir() {
                let _ = fs::set_permissions(entry.path(), fs::Permissions::from_mode(0o700));
            }
        }
    }
}

/// Makes Ctrl-C and `kill` remove every half-written output before they end the process.
///
/// It takes over both signals for the whole process, so it is for a program to call, and not for a
/// library. On Windows it does nothing, and the next run that writes beside such a folder removes it.
pub fn clean_up_on_interrupt() -> io::Result<()> {
    #[cfg(unix)]
    {
        use signal_hook::{consts, iterator::Signals, low_level::emulate_default_handler};
        let mut signals = Signals::new([consts::SIGINT, consts::SIGTERM])?;
        std::thread::Builder::new().spawn(move || {
            for signal in signals.forever() {
                // It is held until the process ends, so that no other thread publishes or exits.
                let living = living();
                living.iter().for_each(|folder| remove(folder));
                let _ = emulate_default_handler(signal);
            }
        })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_scratch_folders_of_dead_runs_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let living = Scratch::new(parent.path()).unwrap();
        let mut killed = Scratch::new(parent.path()).unwrap();
        killed.lock = None;
        assert!(killed.work().exists());
        Scratch::new(parent.path()).unwrap();
        assert!(living.work().exists() && !killed.work().exists());
    }
}

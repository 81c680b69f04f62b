//! Which wheels an installer would take for some requirements or a lock file.

mod error;
mod lock_file;
mod locked;
mod marker;
mod platform;
mod pylock;
pub(crate) mod requirements;
mod resolver;
mod settings;
mod target;
mod uv;
mod uv_lock;

use std::path::Path;

pub use error::ResolveError;
pub use locked::{Locked, RemoteWheel};
pub use settings::Resolver;
pub use target::Target;

/// Whether a file of `-r` is TOML or JSON, and so not a list of requirements.
pub(crate) fn is_lock(path: &Path, text: &str) -> bool {
    let mut lines = text.lines().map(str::trim);
    path.extension()
        .is_some_and(|extension| extension == "toml")
        || lines.any(|line| line.starts_with(['[', '{']) || line.starts_with("lock-version"))
}

/// What a `pylock.toml` or a `uv.lock` in `folder` installs on `target`, with these `extras`.
pub(crate) fn read_lock(
    text: &str,
    folder: &Path,
    target: &Target,
    extras: &[String],
) -> Result<Vec<Locked>, String> {
    let mut heading = text
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with('['));
    let has_key = |line: &str, key: &str| {
        line.split('=')
            .next()
            .is_some_and(|own| own.trim().trim_matches('"') == key)
    };
    if heading.clone().any(|line| has_key(line, "lock-version")) {
        pylock::read(text, folder, target, extras)
    } else if heading.any(|line| has_key(line, "version")) {
        uv_lock::read(text, folder, target, extras)
    } else {
        Err("it is not a requirements file, a pylock.toml or a uv.lock; export one of those from it".to_owned())
    }
}

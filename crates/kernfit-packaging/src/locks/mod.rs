//! Lock files, which name the very files of an environment.

mod parts;
mod pylock;
mod selection;
mod uv_lock;

use std::path::Path;

pub(super) use parts::parse_toml;
pub(crate) use selection::Selection;

use super::locked::Locked;

/// Whether a file of `-r` is TOML or JSON, and so not a list of requirements.
pub(crate) fn is_lock(path: &Path, text: &str) -> bool {
    let mut lines = text.lines().map(str::trim);
    path.extension()
        .is_some_and(|extension| extension == "toml")
        || lines.any(|line| line.starts_with(['[', '{']) || line.starts_with("lock-version"))
}

/// What a `pylock.toml` or a `uv.lock` in `folder` installs.
pub(crate) fn read(text: &str, selection: &Selection<'_>) -> Result<Vec<Locked>, String> {
    let lines = text.lines().map(str::trim);
    let heading = lines.take_while(|line| !line.starts_with('['));
    let keys = heading.filter_map(|line| line.split('=').next());
    let has_key = |key| keys.clone().any(|own| own.trim().trim_matches('"') == key);
    if has_key("lock-version") {
        pylock::read(text, selection)
    } else if has_key("version") {
        uv_lock::read(text, selection)
    } else {
        Err("it is not a requirements file, a pylock.toml or a uv.lock; export one of those from it".to_owned())
    }
}

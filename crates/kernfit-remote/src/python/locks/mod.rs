//! Lock files, which name the very files of an environment.

mod parts;
mod pylock;
mod uv_lock;

use std::{collections::BTreeSet, path::Path};

use kernfit_scan::canonical;
pub(super) use parts::parse_toml;

use super::{locked::Locked, target::Target};

/// Which of a lock file's packages are meant.
pub(crate) struct Selection<'a> {
    pub target: &'a Target,
    /// The extras and dependency groups beside the default ones.
    pub extras: &'a [String],
    /// The default groups that are left out.
    pub without_groups: &'a [String],
}

impl Selection<'_> {
    /// Fails on the first extra or group that is named and that the lock file does not have.
    fn ensure_offered<'a>(&self, offered: impl Iterator<Item = &'a String>) -> Result<(), String> {
        let offered: BTreeSet<_> = offered.map(|name| canonical(name)).collect();
        let mut named = self.extras.iter().chain(self.without_groups);
        match named.find(|name| !offered.contains(&canonical(name))) {
            Some(name) if offered.is_empty() => Err(format!(
                "it has no extra or group {name}, and no other either"
            )),
            Some(name) => Err(format!(
                "it has no extra or group {name}, only {}",
                Vec::from_iter(offered).join(", ")
            )),
            None => Ok(()),
        }
    }

    fn takes(&self, name: &str, is_default: bool) -> bool {
        let is_in = |names: &[String]| names.iter().any(|own| canonical(own) == canonical(name));
        is_in(self.extras) || (is_default && !is_in(self.without_groups))
    }
}

/// Whether a file of `-r` is TOML or JSON, and so not a list of requirements.
pub(crate) fn is_lock(path: &Path, text: &str) -> bool {
    let mut lines = text.lines().map(str::trim);
    path.extension()
        .is_some_and(|extension| extension == "toml")
        || lines.any(|line| line.starts_with(['[', '{']) || line.starts_with("lock-version"))
}

/// What a `pylock.toml` or a `uv.lock` in `folder` installs.
pub(crate) fn read(
    text: &str,
    folder: &Path,
    selection: &Selection<'_>,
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
        pylock::read(text, folder, selection)
    } else if heading.any(|line| has_key(line, "version")) {
        uv_lock::read(text, folder, selection)
    } else {
        Err("it is not a requirements file, a pylock.toml or a uv.lock; export one of those from it".to_owned())
    }
}

//! Which wheels an installer would take for some requirements or a lock file.

mod marker;
mod platform;
mod pylock;
pub(crate) mod requirements;
mod resolver;
mod target;
mod uv;
mod uv_lock;

use std::path::Path;

pub use resolver::{ResolveError, Resolver};
use serde::de::DeserializeOwned;
pub use target::Target;

use crate::http;

/// A package of a resolved set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Locked {
    pub name: String,
    /// `None` where only building it would tell.
    pub version: Option<String>,
    /// The one that an installer would pick. `None` where it would build the package from source.
    pub wheel: Option<RemoteWheel>,
    /// Whether it is the source folder of the project that the requirements are for.
    pub is_the_project: bool,
}

/// Where a wheel is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteWheel {
    /// A URL, or the path of a file on this machine.
    pub url: String,
    pub file_name: String,
    pub size: Option<u64>,
    /// In hexadecimal.
    pub sha256: Option<String>,
}

impl RemoteWheel {
    /// At a URL, or at a path that is relative to `folder`.
    fn at(place: &str, folder: &Path, size: Option<u64>, sha256: Option<&str>) -> Self {
        Self {
            url: match place.contains("://") {
                true => place.to_owned(),
                false => folder.join(place).to_string_lossy().into_owned(),
            },
            file_name: http::file_name(place),
            size,
            sha256: sha256.map(str::to_lowercase),
        }
    }
}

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

/// The error gives the line and does not quote it, since it may hold a login.
fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let before = text
            .as_bytes()
            .get(..error.span().map_or(0, |span| span.start))
            .unwrap_or_default();
        let line = before.iter().filter(|byte| **byte == b'\n').count() + 1;
        format!(
            "the lock file is damaged in line {line}: {}",
            error.message().trim()
        )
    })
}

/// Fails on the first of `chosen` that the lock file does not have.
fn ensure_offered<'a>(
    chosen: &[String],
    offered: impl Iterator<Item = &'a String>,
) -> Result<(), String> {
    let offered: std::collections::BTreeSet<_> =
        offered.map(|name| kernfit_scan::canonical(name)).collect();
    match chosen
        .iter()
        .find(|name| !offered.contains(&kernfit_scan::canonical(name)))
    {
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

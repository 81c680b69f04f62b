//! `pylock.toml`, the lock file of PEP 751.

use std::collections::BTreeMap;

use itertools::chain;
use kernfit_http::location;
use kernfit_model::canonical;
use serde::Deserialize;

use super::{
    parts::in_parts,
    selection::{LockedFile, Selection},
};
use crate::locked::{Locked, Source};

/// The beginning of the file, or a later part with one package.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Lock {
    lock_version: String,
    requires_python: Option<String>,
    environments: Vec<String>,
    extras: Vec<String>,
    dependency_groups: Vec<String>,
    default_groups: Vec<String>,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: Option<String>,
    marker: Option<String>,
    #[serde(default)]
    wheels: Vec<File>,
    archive: Option<File>,
    sdist: Option<File>,
    directory: Option<File>,
    vcs: Option<File>,
}

#[derive(Deserialize)]
struct File {
    name: Option<String>,
    url: Option<String>,
    path: Option<String>,
    size: Option<u64>,
    #[serde(default)]
    hashes: BTreeMap<String, String>,
}

impl Package {
    fn locked(self, selection: &Selection<'_>) -> Result<Locked, String> {
        let files = self
            .wheels
            .iter()
            .chain(&self.archive)
            .chain(&self.sdist)
            .filter_map(|file| {
                let place = file.path.as_ref().or(file.url.as_ref())?;
                let name = file.name.clone();
                Some(LockedFile {
                    name: name.unwrap_or_else(|| location::file_name(place)),
                    place: place.clone(),
                    size: file.size,
                    sha256: file.hashes.get("sha256").map(String::as_str),
                })
            });
        let directory = self.directory.as_ref().and_then(|own| own.path.as_deref());
        let mut locked = Locked {
            source: match directory.map(|path| path.trim_end_matches('/')) {
                Some("." | "") => Source::TheProject,
                None if self.vcs.is_none() && self.archive.is_none() => Source::Release,
                folder => {
                    Source::of_folder(folder.map(|path| selection.folder.join(path)).as_deref())
                }
            },
            name: self.name.clone(),
            version: self.version.clone(),
            ..Locked::default()
        };
        selection.choose(&mut locked, files).map(|()| locked)
    }
}

pub(super) fn read(text: &str, selection: &Selection<'_>) -> Result<Vec<Locked>, String> {
    let mut parts = in_parts::<Lock>(text, "[[packages]]");
    let lock = parts.next().transpose()?.unwrap_or_default();
    let target = selection.target;
    if lock.lock_version.split('.').next() != Some("1") {
        return Err(format!(
            "it has lock-version {}, and this kernfit reads 1; upgrade kernfit",
            lock.lock_version
        ));
    }
    target.ensure_meets(lock.requires_python.as_deref())?;
    let offered = || chain!(&lock.extras, &lock.dependency_groups, &lock.default_groups);
    selection.ensure_offered(offered())?;
    let chosen = offered().filter(|name| selection.takes(name, lock.default_groups.contains(name)));
    let conditions = target.conditions(chosen.map(|name| canonical(name)).collect());
    target.ensure_among(&lock.environments)?;
    let mut locked = Vec::new();
    for part in [Ok(lock)].into_iter().chain(parts) {
        for package in part?.packages {
            if conditions.meet(package.marker.as_deref())? {
                locked.push(package.locked(selection)?);
            }
        }
    }
    Ok(locked)
}

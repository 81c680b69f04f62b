//! `pylock.toml`, the lock file of PEP 751, which is also how uv gives its answer.

use std::{collections::BTreeMap, path::Path};

use kernfit_scan::canonical;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    lock_file::{ensure_offered, parse_toml},
    locked::{Locked, RemoteWheel},
    marker::Conditions,
    target::Target,
};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Lock {
    lock_version: String,
    requires_python: Option<String>,
    #[serde(default)]
    environments: Vec<String>,
    #[serde(default)]
    extras: Vec<String>,
    #[serde(default)]
    dependency_groups: Vec<String>,
    #[serde(default)]
    default_groups: Vec<String>,
    #[serde(default)]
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
    directory: Option<IgnoredAny>,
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

impl File {
    fn wheel(&self, folder: &Path) -> Option<RemoteWheel> {
        let sha256 = self.hashes.get("sha256").map(String::as_str);
        let mut wheel = RemoteWheel::at(
            self.path.as_ref().or(self.url.as_ref())?,
            folder,
            self.size,
            sha256,
        );
        wheel.file_name = self.name.clone().unwrap_or(wheel.file_name);
        Some(wheel)
    }
}

pub(super) fn read(
    text: &str,
    folder: &Path,
    target: &Target,
    extras: &[String],
) -> Result<Vec<Locked>, String> {
    let lock: Lock = parse_toml(text)?;
    if lock.lock_version.split('.').next() != Some("1") {
        return Err(format!(
            "it has lock-version {}, and this kernfit reads 1; upgrade kernfit",
            lock.lock_version
        ));
    }
    target.ensure_meets(lock.requires_python.as_deref())?;
    ensure_offered(extras, lock.extras.iter().chain(&lock.dependency_groups))?;
    let chosen = extras.iter().chain(&lock.default_groups);
    let conditions = Conditions {
        target,
        extras: chosen.map(|name| canonical(name)).collect(),
    };
    conditions.ensure_among(&lock.environments)?;
    let mut locked = Vec::new();
    for package in lock.packages {
        if conditions.meet(package.marker.as_deref())? {
            let files = package.wheels.iter().chain(&package.archive);
            locked.push(Locked {
                wheel: target.pick(files.filter_map(|file| file.wheel(folder))),
                is_the_project: package.directory.is_some(),
                name: package.name,
                version: package.version,
            });
        }
    }
    Ok(locked)
}

//! `pixi.lock` and `conda-lock.yml`, which have the address of each package, be it conda's or pip's.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use kernfit_http::location;
use serde::{Deserialize, de::IgnoredAny};

use super::{Record, parse_yaml};
use crate::{
    locked::{Locked, RemoteWheel, Source, stem_of_source},
    locks::Selection,
};

/// The wheel, the source archive, the folder or the repository at `place`.
fn of_pips(
    name: String,
    version: Option<String>,
    place: &str,
    sha256: Option<&str>,
    selection: &Selection<'_>,
) -> Result<Locked, String> {
    let place = place.trim_start_matches("direct+");
    let file_name = location::file_name(place);
    let file = || RemoteWheel::at(place, selection.folder, None, sha256).map(Some);
    let mut locked = Locked {
        name,
        version,
        ..Locked::default()
    };
    match place.trim_end_matches('/') {
        _ if file_name.ends_with(".whl") => locked.wheel = file()?,
        _ if stem_of_source(&file_name).is_some() => locked.archive = file()?,
        "." | "" => locked.source = Source::TheProject,
        other => locked.source = Source::of_folder(Some(&selection.folder.join(other))),
    }
    Ok(locked)
}

fn not_for(platform: &str, mut offered: impl Iterator<Item = impl std::fmt::Display>) -> String {
    format!(
        "it is not for {platform}, but for {}; add --platform",
        offered.join(", ")
    )
}

/// Its default environment, or the one that is named as an extra.
pub(crate) fn of_pixi(text: &str, selection: &Selection<'_>) -> Result<Vec<Locked>, String> {
    #[derive(Deserialize)]
    struct Lock {
        environments: BTreeMap<String, Environment>,
        #[serde(default)]
        platforms: Vec<Platform>,
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Environment {
        #[serde(default)]
        packages: BTreeMap<String, Vec<Package>>,
    }
    #[derive(Deserialize)]
    struct Platform {
        name: String,
        subdir: Option<String>,
    }
    /// Before version 6, the long entry has `url` or `path` in the place of `conda` and `pypi`.
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Package {
        conda: Option<String>,
        pypi: Option<String>,
        #[serde(alias = "path")]
        url: Option<String>,
        name: String,
        version: Option<String>,
        sha256: Option<String>,
        size: Option<u64>,
        depends: Vec<String>,
        constrains: Vec<String>,
    }
    let place = |one: &Package| {
        one.conda
            .clone()
            .or(one.pypi.clone())
            .or(one.url.clone())
            .unwrap_or_default()
    };
    let lock: Lock = parse_yaml(text)?;
    selection.ensure_offered(lock.environments.keys())?;
    let mut environments = lock.environments.iter();
    let chosen = environments
        .clone()
        .find(|(name, _)| selection.takes(name, false));
    let (_, environment) = chosen
        .or(environments.find(|(name, _)| *name == "default"))
        .ok_or("it has no default environment; name one with --extra")?;
    let platform = selection.target.conda_platform();
    let aliases = lock
        .platforms
        .iter()
        .filter(|one| one.subdir.as_deref() == Some(platform));
    let mut names = [platform].into_iter().chain(aliases.map(|one| &*one.name));
    let listed = names.find_map(|name| environment.packages.get(name));
    let listed = listed.ok_or_else(|| not_for(platform, environment.packages.keys()))?;
    let described: HashMap<_, _> = lock.packages.iter().map(|one| (place(one), one)).collect();
    let locked = |short: &Package| {
        let url = place(short);
        let long = described.get(&url).copied().unwrap_or(short);
        match url.ends_with(".conda") || url.ends_with(".tar.bz2") {
            true => Record {
                url,
                sha256: long.sha256.clone(),
                size: long.size,
                depends: long.depends.clone(),
                constrains: long.constrains.clone(),
            }
            .locked(selection.folder),
            false => of_pips(
                long.name.clone(),
                long.version.clone(),
                &url,
                long.sha256.as_deref(),
                selection,
            ),
        }
    };
    listed.iter().map(locked).collect()
}

/// Its category `main`, and those that are named as extras.
pub(crate) fn of_conda_lock(text: &str, selection: &Selection<'_>) -> Result<Vec<Locked>, String> {
    #[derive(Deserialize)]
    struct Lock {
        package: Vec<Package>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Package {
        name: String,
        version: Option<String>,
        manager: String,
        platform: String,
        url: String,
        hash: BTreeMap<String, Option<String>>,
        dependencies: BTreeMap<String, IgnoredAny>,
        category: Option<String>,
    }
    let Lock { package: all } = parse_yaml(text)?;
    selection.ensure_offered(all.iter().flat_map(|one| &one.category))?;
    let platform = selection.target.conda_platform();
    if all.iter().all(|one| one.platform != platform) {
        return Err(not_for(
            platform,
            all.iter().map(|one| &one.platform).unique(),
        ));
    }
    let is_taken = |one: &Package| {
        one.platform == platform
            && one
                .category
                .as_ref()
                .is_none_or(|own| selection.takes(own, own == "main" || own == "dev"))
    };
    let locked = |mut one: Package| {
        let sha256 = one.hash.remove("sha256").flatten();
        match one.manager == "conda" {
            true => Record {
                url: one.url,
                sha256,
                depends: one.dependencies.into_keys().collect(),
                ..Record::default()
            }
            .locked(selection.folder),
            false => of_pips(
                one.name,
                one.version,
                &one.url,
                sha256.as_deref(),
                selection,
            ),
        }
    };
    all.into_iter()
        .filter(is_taken)
        .unique_by(|one| one.url.clone())
        .map(locked)
        .collect()
}

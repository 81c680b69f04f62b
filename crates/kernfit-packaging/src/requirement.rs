//! A requirement with the place that its package comes from, in the further forms that pip takes.

use std::{
    fs,
    ops::Deref,
    path::{Path, PathBuf},
};

use kernfit_http::{Location, location};
use kernfit_model::{
    Requirement, WheelName, canonical, is_a_name, marker::Conditions, split_extras, split_marker,
};
use pep440_rs::VersionSpecifier;

use super::locked::{RemoteWheel, Source, stem_of_source};

/// A package that is asked for. Its name is valid wherever it comes from an index or is a wheel.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    requirement: Requirement,
    pub supply: Supply,
    /// The SHA-256 digests of `--hash`, of which its file has to have one.
    pub hashes: Vec<String>,
    /// The folder on this machine that has its source code.
    pub folder: Option<PathBuf>,
}

impl Deref for Wanted {
    type Target = Requirement;

    fn deref(&self) -> &Requirement {
        &self.requirement
    }
}

/// Where a required package comes from.
#[derive(Clone, Debug)]
pub(crate) enum Supply {
    Index,
    Wheel(RemoteWheel),
    Source(Source),
}

/// Whether an argument is a requirement beyond doubt. A bare name may be a mistyped folder.
pub fn cannot_be_a_path(text: &str) -> bool {
    Requirement::of_argument(text).is_ok_and(|wanted| match wanted.address {
        Some(place) => place.contains("://"),
        None => text.ends_with("@latest") || !wanted.versions.is_empty(),
    })
}

impl Wanted {
    pub fn new(requirement: Requirement) -> Result<Self, String> {
        match requirement.address.clone() {
            Some(place) => Self::at(&place, requirement),
            None => Ok(Self {
                requirement,
                supply: Supply::Index,
                hashes: Vec::new(),
                folder: None,
            }),
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        Self::new(text.parse()?)
    }

    /// The same in a requirements file in `folder`, where a path or an address can stand alone.
    pub fn of_line(text: &str, is_editable: bool, folder: &Path) -> Result<Self, String> {
        let (wanted, marker) = split_marker(text);
        let (place, extras) = split_extras(wanted).unwrap_or((wanted, Default::default()));
        let start = place.split('@').next().unwrap_or_default();
        let is_archive = start.ends_with(".whl") || stem_of_source(start).is_some();
        let is_a_place = start.starts_with('.') || start.contains(['/', '\\', ':']) || is_archive;
        let unnamed = Requirement {
            extras,
            marker,
            ..Requirement::default()
        };
        let mut requirement = match is_a_place || (is_editable && !place.contains('@')) {
            true => Self::at(place, unnamed)?,
            false => Self::parse(text)?,
        };
        let real = |path: &Path| fs::canonicalize(Path::new(".").join(path)).ok();
        let place = place
            .split_once(" @")
            .map_or(place, |(_, place)| place.trim());
        if let Ok(Location::File(path)) = Location::parse(place, Path::new(""))
            && requirement.is_source()
            && [real(folder), real(Path::new(""))].contains(&real(&path))
        {
            requirement.supply = Supply::Source(Source::TheProject);
        }
        Ok(requirement)
    }

    /// The wheel or the source code at a path or an address. `requirement` may have no name yet.
    fn at(place: &str, mut requirement: Requirement) -> Result<Self, String> {
        let file_name = location::file_name(place.trim_end_matches('/'));
        let name = Some(&*requirement.name).filter(|name| !name.is_empty());
        let supply = if file_name.ends_with(".whl") {
            let release = WheelName::release(&file_name)
                .filter(|(own, _)| is_a_name(own) && name.is_none_or(|name| name == own));
            let (name, version) = release.ok_or("its file is not named as a wheel of it is")?;
            (requirement.name, requirement.versions) =
                (name, VersionSpecifier::equals_version(version).into());
            Supply::Wheel(RemoteWheel::at(place, Path::new(""), None, None)?)
        } else {
            let stated = name.or_else(|| location::in_fragment(place, "egg"));
            requirement.name = stated.map_or_else(|| name_of_source(place), canonical);
            Supply::Source(Source::Named)
        };
        Ok(Self {
            requirement,
            supply,
            hashes: Vec::new(),
            folder: match Location::parse(place, Path::new("")) {
                Ok(Location::File(path)) if path.is_dir() => Some(path),
                _ => None,
            },
        })
    }

    /// The same package, from a path or an address.
    pub fn taken_from(self, place: &str) -> Result<Self, String> {
        Self::at(place, self.requirement)
    }

    /// For one whose marker has been found to hold.
    pub fn without_marker(mut self) -> Self {
        self.requirement.marker = None;
        self
    }

    pub fn is_from_an_index(&self) -> bool {
        matches!(self.supply, Supply::Index)
    }

    pub fn is_source(&self) -> bool {
        matches!(self.supply, Supply::Source(_))
    }

    pub(crate) fn applies(&self, conditions: &Conditions) -> Result<bool, String> {
        conditions.meet(self.marker.as_deref())
    }
}

/// The name that a folder's `pyproject.toml` states, or else that of the folder, archive or repository.
fn name_of_source(place: &str) -> String {
    let shown = kernfit_report::secrets::without_secrets(place);
    let folder = match Location::parse(place, Path::new("")) {
        Ok(Location::File(path)) => fs::canonicalize(path).ok(),
        _ => None,
    };
    let stated = folder.as_ref().and_then(|folder| {
        let text = kernfit_archive::read_text_file(&folder.join("pyproject.toml"), 1).ok()?;
        let project = text.parse::<toml::Table>().ok()?;
        Some(project.get("project")?.get("name")?.as_str()?.to_owned())
    });
    let last = || {
        let path = folder.map_or(shown, |folder| folder.to_string_lossy().into_owned());
        let path = path.split(".git@").next().unwrap_or_default();
        let last = location::file_name(path.trim_end_matches('/').trim_end_matches(".git"));
        match stem_of_source(&last) {
            Some(stem) => stem.rsplit_once('-').map_or(stem, |(name, _)| name).into(),
            None => last,
        }
    };
    canonical(&stated.unwrap_or_else(last))
}

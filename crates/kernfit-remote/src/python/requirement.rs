//! One requirement, as PEP 508 writes it and in the further forms that pip takes.

use std::{collections::BTreeSet, fmt, fs, path::Path, sync::LazyLock};

use kernfit_scan::canonical;
use pep440_rs::{Operator, VersionSpecifier, VersionSpecifiers};
use regex_lite::Regex;

use super::{
    locked::{RemoteWheel, Source, release_of_wheel, stem_of_source},
    marker::Conditions,
};
use crate::location::{self, Location};

const LATEST: &str = "@latest";

/// A package that is asked for. It is displayed with its extras and versions, and with no address.
#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    /// Canonical. It is a valid name wherever the package comes from an index or is a wheel.
    pub name: String,
    pub extras: BTreeSet<String>,
    pub versions: VersionSpecifiers,
    pub supply: Supply,
    pub marker: Option<String>,
    /// The SHA-256 digests of `--hash`, of which its file has to have one.
    pub hashes: Vec<String>,
}

/// Where a required package comes from.
#[derive(Clone, Debug)]
pub(crate) enum Supply {
    Index,
    Wheel(RemoteWheel),
    Source(Source),
}

pub(super) fn is_a_name(text: &str) -> bool {
    let is_inner = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    let is_outer = |letter: char| letter.is_ascii_alphanumeric();
    text.starts_with(is_outer) && text.ends_with(is_outer) && text.chars().all(is_inner)
}

/// `text` without the extras in brackets at its end, and those.
fn split_extras(text: &str) -> Option<(&str, BTreeSet<String>)> {
    let Some(open) = text.trim().strip_suffix(']') else {
        return Some((text.trim(), BTreeSet::new()));
    };
    let (before, extras) = open.rsplit_once('[')?;
    let extras = extras.split(',').map(str::trim);
    let extras = extras.filter(|extra| !extra.is_empty());
    let extras = extras.map(|extra| is_a_name(extra).then(|| canonical(extra)));
    Some((before.trim(), extras.collect::<Option<_>>()?))
}

/// An address may hold a semicolon, so there the marker begins only at one beside a space.
fn split_marker(text: &str) -> (&str, Option<String>) {
    static BESIDE_A_SPACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\s;|;\s").expect("the pattern is valid"));
    let parts = match text.contains("://") {
        true => BESIDE_A_SPACE
            .find(text)
            .map(|found| (&text[..found.start()], &text[found.end()..])),
        false => text.split_once(';'),
    };
    let (wanted, marker) = parts.unwrap_or((text, ""));
    let marker = Some(marker.trim().to_owned());
    (wanted.trim(), marker.filter(|marker| !marker.is_empty()))
}

/// Whether an argument is a requirement beyond doubt. A bare name may be a mistyped folder.
pub(crate) fn cannot_be_a_path(text: &str) -> bool {
    let has_an_address = text.split_once('@').is_some_and(|(name, place)| {
        place.contains("://") && split_extras(name).is_some_and(|(name, _)| is_a_name(name))
    });
    has_an_address
        || Requirement::of_argument(text).is_ok_and(|wanted| {
            matches!(wanted.supply, Supply::Index)
                && (text.ends_with(LATEST) || !wanted.versions.is_empty())
        })
}

impl Requirement {
    /// A name, with its extras, its versions or its address, and its marker.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (wanted, marker) = split_marker(text);
        let end = wanted.find(['<', '>', '=', '!', '~', '(', '@']);
        let (named, rest) = wanted.split_at(end.unwrap_or(wanted.len()));
        let named = split_extras(named).filter(|(name, _)| is_a_name(name));
        let (name, extras) = named.ok_or("it is not the name of a package, with its versions")?;
        if let Some(place) = rest.strip_prefix('@') {
            return Self::at(place.trim(), Some(name), extras, marker);
        }
        let bracketed = rest
            .strip_prefix('(')
            .and_then(|open| open.strip_suffix(')'));
        let versions = bracketed.unwrap_or(rest).split(',').map(str::trim);
        let versions = versions.filter(|one| !one.is_empty());
        let versions = versions.map(str::parse::<VersionSpecifier>);
        Ok(Self {
            name: canonical(name),
            extras,
            versions: versions
                .collect::<Result<_, _>>()
                .map_err(|_| "its versions are not written as in ==2.7.1 or >=2,<3")?,
            supply: Supply::Index,
            marker,
            hashes: Vec::new(),
        })
    }

    /// The same as an argument, where `@latest` stands for any version.
    pub fn of_argument(text: &str) -> Result<Self, String> {
        Self::parse(text.strip_suffix(LATEST).unwrap_or(text))
    }

    /// The same in a requirements file in `folder`, where a path or an address can stand alone.
    pub fn of_line(text: &str, is_editable: bool, folder: &Path) -> Result<Self, String> {
        let (wanted, marker) = split_marker(text);
        let (place, extras) = split_extras(wanted).unwrap_or((wanted, BTreeSet::new()));
        let start = place.split('@').next().unwrap_or_default();
        let is_archive = start.ends_with(".whl") || stem_of_source(start).is_some();
        let is_a_place = start.starts_with('.') || start.contains(['/', '\\', ':']) || is_archive;
        let mut requirement = match is_a_place || (is_editable && !place.contains('@')) {
            true => Self::at(place, None, extras, marker)?,
            false => Self::parse(text)?,
        };
        let real = |path: &Path| fs::canonicalize(Path::new(".").join(path)).ok();
        let place = place
            .split_once(" @")
            .map_or(place, |(_, place)| place.trim());
        if let Ok(Location::File(path)) = Location::parse(place, Path::new(""))
            && matches!(requirement.supply, Supply::Source(_))
            && [real(folder), real(Path::new(""))].contains(&real(&path))
        {
            requirement.supply = Supply::Source(Source::TheProject);
        }
        Ok(requirement)
    }

    /// The wheel or the source code at a path or an address.
    fn at(
        place: &str,
        name: Option<&str>,
        extras: BTreeSet<String>,
        marker: Option<String>,
    ) -> Result<Self, String> {
        let file_name = location::file_name(place.trim_end_matches('/'));
        let (name, versions, supply) = if file_name.ends_with(".whl") {
            let wheel = RemoteWheel::at(place, Path::new(""), None, None)?;
            let release = release_of_wheel(&file_name).filter(|(own, _)| {
                is_a_name(own) && name.is_none_or(|name| canonical(name) == *own)
            });
            let (name, version) = release.ok_or("its file is not named as a wheel of it is")?;
            let versions = VersionSpecifier::equals_version(version).into();
            (name, versions, Supply::Wheel(wheel))
        } else {
            let stated = name.or_else(|| location::in_fragment(place, "egg"));
            let name = stated.map_or_else(|| name_of_source(place), canonical);
            let supply = Supply::Source(Source::Named);
            (name, VersionSpecifiers::empty(), supply)
        };
        Ok(Self {
            name,
            extras,
            versions,
            supply,
            marker,
            hashes: Vec::new(),
        })
    }

    pub(super) fn applies(&self, conditions: &Conditions<'_>) -> Result<bool, String> {
        conditions.meet(self.marker.as_deref())
    }
}

/// Whether `versions` admit only one release.
pub(super) fn is_pinned(versions: &VersionSpecifiers) -> bool {
    let mut operators = versions.iter().map(VersionSpecifier::operator);
    operators.any(|operator| matches!(operator, Operator::Equal | Operator::ExactEqual))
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
        let release = |stem: &str| {
            stem.rsplit_once('-')
                .map_or(stem, |(name, _)| name)
                .to_owned()
        };
        stem_of_source(&last).map_or(last.clone(), release)
    };
    canonical(&stated.unwrap_or_else(last))
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if !self.extras.is_empty() {
            write!(f, "[{}]", Vec::from_iter(self.extras.clone()).join(","))?;
        }
        f.write_str(&self.versions.to_string().replace(' ', ""))
    }
}

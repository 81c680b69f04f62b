//! `poetry.lock` and `pdm.lock`, which name each package's files and leave their addresses to the index.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use kernfit_http::location;
use kernfit_model::canonical;
use rayon::prelude::*;
use serde::Deserialize;
use toml::Value;

use super::{
    parts::in_parts,
    selection::{LockedFile, Selection},
};
use crate::{
    index::Indexes,
    locked::{Locked, Source},
    options::Options,
    projects::{Project, poetry},
    requirement::Wanted,
    requirements_file::Requirements,
    settings::{Index, Installer, Origin},
};

/// The beginning of the file, or a later part with one package.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Lock {
    metadata: Metadata,
    package: Vec<Package>,
    extras: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    #[serde(rename = "python-versions")]
    python_versions: Option<String>,
    targets: Vec<BTreeMap<String, String>>,
    /// Where Poetry kept them before 1.3.
    files: BTreeMap<String, Vec<File>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Package {
    name: String,
    version: Option<String>,
    /// Only later releases of both tools state it, and with it the whole condition for the package.
    groups: Option<Vec<String>>,
    /// Poetry's is a table by group where the groups differ.
    #[serde(alias = "marker")]
    markers: Option<Value>,
    optional: bool,
    files: Vec<File>,
    /// A table for Poetry, and a list for PDM.
    dependencies: Option<Value>,
    extras: Option<Value>,
    source: BTreeMap<String, String>,
    git: Option<String>,
    path: Option<String>,
    url: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct File {
    file: Option<String>,
    url: Option<String>,
    hash: String,
}

impl Package {
    /// What it requires with `extras`.
    fn needs(&self, extras: &BTreeSet<String>) -> Vec<Wanted> {
        let of_extras = self.extras.iter().flat_map(Value::as_table).flatten();
        let of_extras = of_extras.filter(|(extra, _)| extras.contains(&canonical(extra)));
        let asked = of_extras
            .flat_map(|(_, names)| names.as_array())
            .flatten()
            .flat_map(Value::as_str)
            .map(canonical)
            .collect_vec();
        let of_poetry = |(name, values): (&String, &Value)| {
            let values = values
                .as_array()
                .map_or(std::slice::from_ref(values), |all| all)
                .iter();
            let is_taken = |value: &&Value| {
                value.get("optional").is_none() || asked.contains(&canonical(name))
            };
            values
                .filter(is_taken)
                .flat_map(|value| poetry::requirement(name, value))
                .collect_vec()
        };
        match &self.dependencies {
            Some(Value::Table(table)) => table.iter().flat_map(of_poetry).collect(),
            Some(Value::Array(lines)) => lines
                .iter()
                .flat_map(Value::as_str)
                .flat_map(Wanted::parse)
                .collect(),
            _ => Vec::new(),
        }
    }

    fn locked(&self, selection: &Selection<'_>, indexes: &Indexes) -> Result<Locked, String> {
        let stated = |kinds: &[&str]| {
            self.source.get("url").filter(|_| {
                self.source
                    .get("type")
                    .is_some_and(|kind| kinds.contains(&&**kind))
            })
        };
        let place = stated(&["url", "file", "directory"])
            .or(self.url.as_ref())
            .or(self.path.as_ref());
        let mut locked = Locked {
            name: self.name.clone(),
            version: self.version.clone(),
            ..Locked::default()
        };
        if stated(&["git"])
            .or(self.git.as_ref())
            .or(place.filter(|place| !place.ends_with(".whl")))
            .is_some()
        {
            locked.source =
                Source::of_folder(place.map(|place| selection.folder.join(place)).as_deref());
            return Ok(locked);
        }
        let files = self.files.iter().map(|file| {
            let place = file.url.as_ref().or(place);
            LockedFile {
                name: file
                    .file
                    .clone()
                    .or(place.map(|place| location::file_name(place)))
                    .unwrap_or_default(),
                place: place.cloned().unwrap_or_default(),
                size: None,
                sha256: file.hash.strip_prefix("sha256:"),
            }
        });
        selection.choose(&mut locked, files)?;
        let is_placed = place.is_some() || self.files.iter().any(|file| file.url.is_some());
        let index = stated(&["legacy"])
            .map(|url| Index::new(url, selection.folder, &Origin::Flag))
            .transpose()?;
        if let Some(file) = locked
            .wheel
            .as_mut()
            .or(locked.archive.as_mut())
            .filter(|_| !is_placed)
        {
            match indexes.locate(&canonical(&self.name), file, index.as_ref()) {
                Ok(location) => file.location = location,
                Err(cause) if index.is_none() => return Err(cause),
                Err(_) => {
                    (locked.wheel, locked.archive, locked.source) =
                        (None, None, Source::OutOfReach(index.iter().join("")))
                }
            }
        }
        Ok(locked)
    }
}

pub(super) fn read(
    text: &str,
    selection: &Selection<'_>,
    options: &Options,
) -> Result<Vec<Locked>, String> {
    let parts: Vec<Lock> = in_parts(text, "[[package]]").try_collect()?;
    let (mut packages, mut extras, mut metadata) =
        (Vec::new(), BTreeMap::new(), Metadata::default());
    for part in parts {
        packages.extend(part.package);
        extras.extend(part.extras);
        if part.metadata.python_versions.is_some() || !part.metadata.targets.is_empty() {
            metadata = part.metadata;
        }
    }
    for package in &mut packages {
        package
            .files
            .extend(metadata.files.remove(&package.name).unwrap_or_default());
    }
    let of_poetry = metadata
        .python_versions
        .as_deref()
        .and_then(poetry::versions);
    let of_pdm = metadata
        .targets
        .iter()
        .exactly_one()
        .ok()
        .and_then(|one| one.get("requires_python"));
    selection
        .target
        .ensure_meets(of_poetry.as_ref().or(of_pdm).map(String::as_str))?;
    let project = Project::in_folder(selection.folder);
    let taken = match packages.iter().all(|package| package.groups.is_some()) {
        true => by_groups(
            &packages,
            &extras,
            project.as_ref(),
            of_poetry.is_some(),
            selection,
        )?,
        false => by_dependencies(&packages, project.as_ref(), selection, options)?,
    };
    // PDM lists a package once more for each of its extras.
    let taken = taken
        .into_iter()
        .unique_by(|package| canonical(&package.name))
        .collect_vec();
    let indexes = Indexes::of(options).map_err(|error| error.to_string())?;
    kernfit_http::with_waiting_threads(|| {
        taken
            .par_iter()
            .map(|package| package.locked(selection, &indexes))
            .collect()
    })
}

fn by_groups<'a>(
    packages: &'a [Package],
    extras: &BTreeMap<String, Value>,
    project: Option<&Project>,
    is_poetrys: bool,
    selection: &Selection<'_>,
) -> Result<Vec<&'a Package>, String> {
    let groups = packages
        .iter()
        .flat_map(|package| package.groups.iter().flatten());
    selection.ensure_offered(groups.chain(extras.keys()))?;
    let stated = project
        .filter(|_| is_poetrys)
        .map(|project| project.groups(Installer::Pip))
        .unwrap_or_default();
    let is_default = |group: &str| {
        matches!(group, "main" | "default") || stated.get(&canonical(group)) == Some(&true)
    };
    let conditions = selection.target.conditions(
        selection
            .extras
            .iter()
            .map(|name| canonical(name))
            .collect(),
    );
    let mut taken = Vec::new();
    for package in packages {
        for group in package
            .groups
            .iter()
            .flatten()
            .filter(|group| selection.takes(group, is_default(group)))
        {
            let marker = package
                .markers
                .as_ref()
                .and_then(|markers| markers.get(group).unwrap_or(markers).as_str());
            if conditions.meet(marker)? {
                taken.push(package);
            }
        }
    }
    Ok(taken)
}

/// Follows the requirements of the project, or without one those of the packages that no other requires.
fn by_dependencies<'a>(
    packages: &'a [Package],
    project: Option<&Project>,
    selection: &Selection<'_>,
    options: &Options,
) -> Result<Vec<&'a Package>, String> {
    let mut roots = Requirements::new(options.settings()?.clone());
    if let Some(project) = project {
        project.add_to(&mut roots, selection)?;
    } else {
        let needs = packages
            .iter()
            .flat_map(|package| package.needs(&BTreeSet::new()));
        let required: BTreeSet<_> = needs.map(|need| need.name.clone()).collect();
        let outermost = packages
            .iter()
            .filter(|one| !one.optional && !required.contains(&canonical(&one.name)));
        roots
            .packages
            .extend(outermost.flat_map(|package| Wanted::parse(&package.name)));
    }
    let (mut waiting, mut taken, mut followed) = (roots.packages, Vec::new(), BTreeSet::new());
    while let Some(wanted) = waiting.pop() {
        if !followed.insert((wanted.name.clone(), wanted.extras.clone())) {
            continue;
        }
        let namesakes = packages
            .iter()
            .filter(|one| canonical(&one.name) == wanted.name)
            .collect_vec();
        let fits = |one: &&Package| {
            one.version
                .iter()
                .flat_map(|own| own.parse())
                .any(|own| wanted.versions.contains(&own))
        };
        let chosen = namesakes
            .iter()
            .copied()
            .rfind(fits)
            .or(namesakes.last().copied());
        let conditions = selection.target.conditions(wanted.extras.clone());
        for package in namesakes
            .into_iter()
            .filter(|one| chosen.is_some_and(|chosen| chosen.version == one.version))
        {
            taken.push(package);
            waiting.extend(
                package
                    .needs(&wanted.extras)
                    .into_iter()
                    .filter(|need| need.applies(&conditions) != Ok(false)),
            );
        }
    }
    Ok(taken)
}

//! `uv.lock`: the packages that `uv sync` would install from it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    path::Path,
};

use itertools::Itertools;
use kernfit_http::location;
use kernfit_model::{canonical, marker::Conditions};
use serde::Deserialize;

use super::{
    parts::in_parts,
    selection::{LockedFile, Selection},
};
use crate::locked::{self, Locked};

/// Such as `registry = URL`, `editable = "."` or `git = URL`.
type Source = BTreeMap<String, String>;
type Groups = BTreeMap<String, Vec<Dependency>>;

/// The beginning of the file, or a later part with one package.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Lock {
    version: u32,
    requires_python: Option<String>,
    supported_markers: Vec<String>,
    /// Sets of extras and groups, of each of which only one can be installed.
    conflicts: Vec<Vec<Choice>>,
    manifest: Manifest,
    package: Vec<Package>,
    /// The positions of the packages of each name.
    #[serde(skip)]
    positions: HashMap<String, Vec<usize>>,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(alias = "group")]
    extra: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Manifest {
    members: Vec<String>,
    /// Those of a script, which is no package.
    requirements: Vec<Dependency>,
    /// Those of a workspace whose root is no package.
    dependency_groups: Groups,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Package {
    name: String,
    version: Option<String>,
    source: Source,
    #[serde(default)]
    resolution_markers: Vec<String>,
    #[serde(default)]
    dependencies: Vec<Dependency>,
    #[serde(default)]
    optional_dependencies: Groups,
    #[serde(default, alias = "dependency-groups")]
    dev_dependencies: Groups,
    #[serde(default)]
    wheels: Vec<Wheel>,
    sdist: Option<Wheel>,
}

/// Its version and source are stated only where the file has several packages of the name.
#[derive(Deserialize)]
struct Dependency {
    name: String,
    version: Option<String>,
    source: Option<Source>,
    #[serde(default, alias = "extras")]
    extra: Vec<String>,
    marker: Option<String>,
}

#[derive(Deserialize)]
struct Wheel {
    url: Option<String>,
    path: Option<String>,
    filename: Option<String>,
    hash: Option<String>,
    size: Option<u64>,
}

impl Package {
    /// Where it is a folder of source code.
    fn folder(&self) -> Option<&str> {
        let kinds = ["editable", "virtual", "directory"];
        kinds
            .iter()
            .find_map(|kind| self.source.get(*kind))
            .map(String::as_str)
    }

    /// What the markers of a project with conflicts call one of its extras or groups.
    fn marker_name(&self, kind: &str, name: &str) -> String {
        format!("{kind}-{}-{}-{name}", self.name.len(), self.name)
    }

    fn locked(&self, selection: &Selection<'_>, is_own: bool) -> Result<Locked, String> {
        let files = self.wheels.iter().chain(&self.sdist).filter_map(|wheel| {
            let in_local_index = || {
                let path = Path::new(self.source.get("registry")?).join(wheel.path.as_ref()?);
                Some(path.to_string_lossy().into_owned())
            };
            let alone = || {
                wheel
                    .filename
                    .as_ref()
                    .and(self.source.get("path"))
                    .cloned()
            };
            let place = wheel.url.clone().or_else(in_local_index).or_else(alone)?;
            let hash = wheel.hash.as_deref().unwrap_or_default();
            Some(LockedFile {
                name: location::file_name(&place),
                place,
                size: wheel.size,
                sha256: hash.strip_prefix("sha256:"),
            })
        });
        let mut locked = Locked {
            name: self.name.clone(),
            version: self.version.clone(),

            source: match self.source.contains_key("registry") {
                true => locked::Source::Release,
                false if is_own => locked::Source::TheProject,
                false => locked::Source::of_folder(
                    self.folder()
                        .map(|path| selection.folder.join(path))
                        .as_deref(),
                ),
            },
            ..Locked::default()
        };
        selection.choose(&mut locked, files).map(|()| locked)
    }
}

/// The groups that the project beside the lock file installs unasked. `None` stands for all.
fn default_groups(folder: &Path) -> Option<Vec<String>> {
    let project = fs::read_to_string(folder.join("pyproject.toml")).ok();
    let project = project.and_then(|text| text.parse::<toml::Table>().ok());
    let stated = project.and_then(|all| all.get("tool")?.get("uv")?.get("default-groups").cloned());
    let Some(groups) = stated else {
        return Some(vec!["dev".to_owned()]);
    };
    let names = groups.as_array()?.iter().filter_map(toml::Value::as_str);
    Some(names.map(canonical).collect())
}

pub(super) fn read(text: &str, selection: &Selection<'_>) -> Result<Vec<Locked>, String> {
    let mut parts = in_parts::<Lock>(text, "[[package]]");
    let mut lock = parts.next().transpose()?.unwrap_or_default();
    let target = selection.target;
    if lock.version != 1 {
        return Err(format!(
            "it has version {}, and this kernfit reads 1; export a pylock.toml from it",
            lock.version
        ));
    }
    target.ensure_meets(lock.requires_python.as_deref())?;
    for part in parts {
        lock.package.extend(part?.package);
    }
    let names = lock.package.iter().map(|package| package.name.clone());
    lock.positions = names.zip(0..).into_group_map();
    let (roots, defaults) = (lock.roots(), default_groups(selection.folder));
    let projects = || roots.iter().map(|root| &lock.package[*root]);
    // Each extra and group, with its project, its kind and its members.
    let of_projects = projects().flat_map(|root| {
        let kinds = [
            ("extra", &root.optional_dependencies),
            ("group", &root.dev_dependencies),
        ];
        kinds.map(|(kind, groups)| (Some(root), kind, groups))
    });
    let mut chosen: Vec<_> = of_projects
        .chain([(None, "group", &lock.manifest.dependency_groups)])
        .flat_map(|(root, kind, groups)| groups.iter().map(move |group| (root, kind, group)))
        .collect();
    selection.ensure_offered(chosen.iter().map(|(_, _, (name, _))| *name))?;
    chosen.retain(|(_, kind, (name, _))| {
        let is_listed = defaults
            .as_ref()
            .is_none_or(|defaults| defaults.contains(name));
        selection.takes(name, *kind == "group" && is_listed)
    });
    for rivals in &lock.conflicts {
        let names = rivals.iter().filter_map(|rival| rival.extra.as_deref());
        let is_chosen = |name: &&str| chosen.iter().any(|(_, _, (own, _))| own == name);
        let names: BTreeSet<_> = names.filter(is_chosen).collect();
        if names.len() > 1 {
            let fix = match names.iter().find(|name| !selection.takes(name, false)) {
                Some(default) => format!("add --no-group {default}"),
                None => "choose one of them".to_owned(),
            };
            let names = Vec::from_iter(names).join(" and ");
            return Err(format!("{names} cannot be installed together; {fix}"));
        }
    }
    let mut conditions = target.conditions(BTreeSet::new());
    target.ensure_among(&lock.supported_markers)?;
    let mut first: Vec<_> = lock.manifest.requirements.iter().collect();
    for root in projects() {
        first.extend(&root.dependencies);
        conditions
            .extras
            .insert(format!("project-{}-{}", root.name.len(), root.name));
    }
    for (root, kind, (name, members)) in chosen {
        conditions
            .extras
            .extend(root.map(|root| root.marker_name(kind, name)));
        first.extend(members);
    }
    // A dependency may switch on an extra that other markers ask about, so walk until none is new.
    let reached = loop {
        let known = conditions.extras.len();
        let reached = lock.reach(&roots, first.clone(), &mut conditions)?;
        if conditions.extras.len() == known {
            break reached;
        }
    };
    let packages = reached.into_iter().map(|index| &lock.package[index]);
    let installed: Vec<_> = packages
        .filter(|package| !package.source.contains_key("virtual"))
        .collect();
    if let Some([twice, _]) = installed
        .array_windows()
        .find(|[one, next]| one.name == next.name)
    {
        return Err(format!(
            "these extras need two releases of {}; choose only one of them",
            twice.name
        ));
    }
    let is_own = |package: &Package| {
        package
            .folder()
            .is_some_and(|folder| folder == "." || lock.manifest.members.contains(&package.name))
    };
    let locked = |package: &Package| package.locked(selection, is_own(package));
    installed.into_iter().map(locked).collect()
}

impl Lock {
    /// The project in the lock file's own folder, or else every member of its workspace.
    fn roots(&self) -> Vec<usize> {
        let is_here = |package: &Package| package.folder() == Some(".");
        let is_member = |package: &Package| self.manifest.members.contains(&package.name);
        match self.package.iter().position(is_here) {
            Some(project) => vec![project],
            None => self.package.iter().positions(is_member).collect(),
        }
    }

    fn find(&self, wanted: &Dependency, conditions: &Conditions) -> Result<usize, String> {
        let is_meant = |package: &Package| {
            (wanted.version.is_none() || wanted.version == package.version)
                && wanted
                    .source
                    .as_ref()
                    .is_none_or(|source| *source == package.source)
        };
        let name = &wanted.name;
        let namesakes = self.positions.get(name).into_iter().flatten().copied();
        let meant = namesakes.filter(|index| is_meant(&self.package[*index]));
        let best = meant.min_by_key(|index| {
            conditions.meet_any(&self.package[*index].resolution_markers) != Ok(true)
        });
        best.ok_or_else(|| {
            format!("the lock file is damaged or truncated: it lacks the package {name}")
        })
    }

    /// The positions of the `roots` and of all that `waiting` leads to.
    fn reach<'a>(
        &'a self,
        roots: &[usize],
        mut waiting: Vec<&'a Dependency>,
        conditions: &mut Conditions,
    ) -> Result<BTreeSet<usize>, String> {
        let mut reached: BTreeSet<_> = roots.iter().copied().collect();
        let mut reached_extras = BTreeSet::new();
        while let Some(dependency) = waiting.pop() {
            if !conditions.meet(dependency.marker.as_deref())? {
                continue;
            }
            let index = self.find(dependency, conditions)?;
            let package = &self.package[index];
            if reached.insert(index) {
                waiting.extend(&package.dependencies);
            }
            for extra in &dependency.extra {
                if reached_extras.insert((index, extra)) {
                    conditions
                        .extras
                        .insert(package.marker_name("extra", extra));
                    let members = package.optional_dependencies.get(extra);
                    waiting.extend(members.into_iter().flatten());
                }
            }
        }
        Ok(reached)
    }
}

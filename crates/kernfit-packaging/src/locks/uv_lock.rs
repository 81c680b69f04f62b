//! `uv.lock`: the packages that `uv sync` would install from it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    path::Path,
};

use kernfit_http::location;
use kernfit_model::{canonical, marker::Conditions};
use serde::Deserialize;

use super::{parts::in_parts, selection::Selection};
use crate::{
    locked::{self, Locked, RemoteWheel},
    target::Target,
};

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
    fn folder(&self) -> Option<&String> {
        ["editable", "virtual", "directory"]
            .iter()
            .find_map(|kind| self.source.get(*kind))
    }

    /// What the markers of a project with conflicts call one of its extras or groups.
    fn marker_name(&self, kind: &str, name: &str) -> String {
        format!("{kind}-{}-{}-{name}", self.name.len(), self.name)
    }

    fn locked(&self, folder: &Path, target: &Target, is_own: bool) -> Result<Locked, String> {
        let files = self.wheels.iter().filter_map(|wheel| {
            let in_local_index = || {
                let path = Path::new(self.source.get("registry")?).join(wheel.path.as_ref()?);
                Some(path.to_string_lossy().into_owned())
            };
            let alone = || {
                self.source
                    .get("path")
                    .filter(|_| wheel.filename.is_some())
                    .cloned()
            };
            let place = wheel.url.clone().or_else(in_local_index).or_else(alone)?;
            Some((location::file_name(&place), (wheel, place)))
        });
        let wheel = target.pick(files).map(|(_, (wheel, place))| {
            let sha256 = wheel
                .hash
                .as_ref()
                .and_then(|hash| hash.strip_prefix("sha256:"));
            let wheel = RemoteWheel::at(&place, folder, wheel.size, sha256);
            wheel.map_err(|cause| format!("the wheel of {}: {cause}", self.name))
        });
        Ok(Locked {
            name: self.name.clone(),
            version: self.version.clone(),
            wheel: wheel.transpose()?,
            source: match self.source.contains_key("registry") {
                true => locked::Source::Release,
                false if is_own => locked::Source::TheProject,
                false => locked::Source::Named,
            },
            other_choice: None,
        })
    }
}

/// The groups that the project beside the lock file installs unasked. `None` stands for all.
fn default_groups(folder: &Path) -> Option<Vec<String>> {
    let project = fs::read_to_string(folder.join("pyproject.toml")).ok();
    let project = project.and_then(|text| text.parse::<toml::Table>().ok());
    match project
        .as_ref()
        .and_then(|project| project.get("tool")?.get("uv")?.get("default-groups"))
    {
        None => Some(vec!["dev".to_owned()]),
        Some(groups) => Some(
            groups
                .as_array()?
                .iter()
                .filter_map(toml::Value::as_str)
                .map(canonical)
                .collect(),
        ),
    }
}

pub(super) fn read(
    text: &str,
    folder: &Path,
    selection: &Selection<'_>,
) -> Result<Vec<Locked>, String> {
    let mut parts = in_parts::<Lock>(text, "[[package]]");
    let (mut lock, target) = (
        parts.next().transpose()?.unwrap_or_default(),
        selection.target,
    );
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
    for (position, package) in lock.package.iter().enumerate() {
        lock.positions
            .entry(package.name.clone())
            .or_default()
            .push(position);
    }
    let (roots, defaults) = (lock.roots(), default_groups(folder));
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
        .windows(2)
        .find(|pair| pair[0].name == pair[1].name)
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
    let locked = |package: &Package| package.locked(folder, target, is_own(package));
    installed.into_iter().map(locked).collect()
}

impl Lock {
    /// The project in the lock file's own folder, or else every member of its workspace.
    fn roots(&self) -> Vec<usize> {
        let positions = 0..self.package.len();
        let is_here = |index: &usize| {
            self.package[*index]
                .folder()
                .is_some_and(|folder| folder == ".")
        };
        let is_member = |index: &usize| self.manifest.members.contains(&self.package[*index].name);
        match positions.clone().find(is_here) {
            Some(project) => vec![project],
            None => positions.filter(is_member).collect(),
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
        let namesakes = self
            .positions
            .get(&wanted.name)
            .into_iter()
            .flatten()
            .copied();
        let meant = namesakes.filter(|index| is_meant(&self.package[*index]));
        let best = meant.min_by_key(|index| {
            conditions.meet_any(&self.package[*index].resolution_markers) != Ok(true)
        });
        best.ok_or_else(|| {
            format!(
                "the lock file is damaged or truncated: it lacks the package {}",
                wanted.name
            )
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
            for extra in dependency
                .extra
                .iter()
                .filter(|extra| reached_extras.insert((index, *extra)))
            {
                conditions
                    .extras
                    .insert(package.marker_name("extra", extra));
                waiting.extend(
                    package
                        .optional_dependencies
                        .get(extra)
                        .into_iter()
                        .flatten(),
                );
            }
        }
        Ok(reached)
    }
}

//! A stack as some changes would leave it.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_catalogue::declared::Build;
use kernfit_model::{
    Inventory, Package, PackageKind, Preload, Requirement, canonical, marker::Conditions,
};
use kernfit_packaging::Locked;
use kernfit_target::statements;
use pep440_rs::Version;

#[derive(Clone)]
pub(super) struct State {
    pub inventory: Inventory,
    /// By name, what is installed, or `None` for what is removed.
    pub changes: BTreeMap<String, Option<Locked>>,
    /// The packages whose release a move has chosen. No later one changes it.
    pub chosen: BTreeSet<String>,
    /// By the name of a package that is required and left out, the twin that does its work.
    pub stood_in_for: BTreeMap<String, String>,
    pub preloads: Vec<Preload>,
    /// The vendor's build that some of the packages are of, and whether it is only declared.
    pub build: Option<(&'static Build, bool)>,
    /// What conda is asked for.
    pub specs: Vec<String>,
    /// The errors that stay.
    pub tolerated: BTreeSet<String>,
    /// A package of the environment, without its files.
    like: Package,
    /// The folder of packages, from the root of the input.
    folder: String,
}

pub(super) fn version_in(package: &Package) -> Option<Version> {
    package.version.as_ref()?.parse().ok()
}

/// One package's requirement on another.
pub(super) struct Edge {
    pub user: String,
    pub required: Requirement,
}

impl State {
    /// The environment that is changed is the one that has `member`.
    pub fn new(inventory: &Inventory, member: Option<&Package>) -> Self {
        let like = member.map_or_else(Package::default, |member| Package {
            site: member.site.clone(),
            python: member.python.clone(),
            ..Package::default()
        });
        let own = inventory.all_packages().filter(|one| one.site == like.site);
        let mut paths = own.flat_map(|one| &one.binaries).map(|binary| &binary.path);
        let seen =
            paths.find_map(|path| Some(format!("{}-packages", path.split_once("-packages/")?.0)));
        let usual = like.site.as_ref().zip(like.python.as_ref());
        let usual = usual.filter(|_| inventory.inputs.iter().all(|input| !input.is_resolved));
        let usual =
            usual.map(|(site, python)| format!("{}lib/python{python}/site-packages", site.prefix));
        Self {
            inventory: inventory.clone(),
            changes: BTreeMap::new(),
            chosen: BTreeSet::new(),
            stood_in_for: BTreeMap::new(),
            preloads: Vec::new(),
            build: None,
            specs: Vec::new(),
            tolerated: BTreeSet::new(),
            folder: seen.or(usual).unwrap_or_default(),
            like,
        }
    }

    /// Whether the same moves lead on from both.
    pub fn is_like(&self, other: &Self) -> bool {
        self.changes == other.changes
            && self.chosen == other.chosen
            && self.preloads == other.preloads
            && self.specs == other.specs
            && self.tolerated == other.tolerated
    }

    /// The environment's packages, by the names that pip has for them.
    pub fn packages(&self) -> BTreeMap<String, &Package> {
        let own = self
            .inventory
            .all_packages()
            .filter(|one| one.site == self.like.site);
        let mut all = BTreeMap::new();
        for package in own {
            let name = canonical(&package.name);
            match package.kind {
                PackageKind::Python => drop(all.insert(name, package)),
                PackageKind::Conda => {
                    let family = statements::framework_named(&name).map(str::to_owned);
                    for name in family.into_iter().chain([name]) {
                        all.entry(name).or_insert(package);
                    }
                }
                _ => {}
            }
        }
        all
    }

    /// What pip's packages require of each other, with the extras that they and `pins` ask for.
    pub fn edges(&self, pins: &[Requirement], conditions: &Conditions) -> Vec<Edge> {
        let packages = self.packages();
        let mut waiting: Vec<_> = packages.keys().map(|name| (name.clone(), None)).collect();
        let extras_of = |required: &Requirement| {
            Vec::from_iter(
                required
                    .extras
                    .iter()
                    .map(|extra| (required.name.clone(), Some(extra.clone()))),
            )
        };
        waiting.extend(pins.iter().flat_map(extras_of));
        let (mut edges, mut followed) = (Vec::new(), BTreeSet::new());
        while let Some((user, extra)) = waiting.pop() {
            let package = packages
                .get(&user)
                .filter(|one| one.kind == PackageKind::Python);
            let Some(package) = package.filter(|_| followed.insert((user.clone(), extra.clone())))
            else {
                continue;
            };
            let all = if extra.is_some() {
                &package.extra_requirements
            } else {
                &package.requirements
            };
            let conditions = Conditions {
                extras: extra.into_iter().collect(),
                ..conditions.clone()
            };
            for required in all.iter().filter(|one| {
                one.address.is_none() && conditions.meet(one.marker.as_deref()) == Ok(true)
            }) {
                waiting.extend(extras_of(required));
                edges.push(Edge {
                    user: user.clone(),
                    required: Requirement {
                        marker: None,
                        ..required.clone()
                    },
                });
            }
        }
        edges.retain(|edge| edge.user != edge.required.name);
        edges
    }

    pub fn remove(&mut self, name: &str, kind: PackageKind) {
        let site = &self.like.site;
        self.inventory
            .uninstall(|one| one.site == *site && one.kind == kind && canonical(&one.name) == name);
        self.changes.insert(name.to_owned(), None);
    }

    /// Installs `wheel`, which is the file of `release`, in the place of any package of its name.
    pub fn install(&mut self, release: &Locked, wheel: Inventory, kind: PackageKind) {
        let name = canonical(&release.name);
        self.remove(&name, kind);
        let prefix = self.like.site.as_ref().map_or("", |site| &site.prefix);
        let folder = if kind == PackageKind::Conda {
            prefix
        } else {
            &self.folder
        };
        self.inventory.install(wheel, folder, &self.like);
        self.changes.insert(name, Some(release.clone()));
    }

    pub fn preload(&mut self, preloads: &[Preload]) {
        let input = self.like.site.as_ref().map(|site| &site.input);
        for own in self
            .inventory
            .inputs
            .iter_mut()
            .filter(|own| Some(&own.path) == input)
        {
            own.preloads.extend_from_slice(preloads);
        }
        self.preloads.extend_from_slice(preloads);
    }

    /// False for wheels that are named by themselves, and whose requirements an installer will see to.
    pub fn is_an_environment(&self) -> bool {
        self.like.site.is_some()
    }

    pub fn folder(&self) -> &str {
        &self.folder
    }
}

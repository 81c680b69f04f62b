//! The environment that a set of wheels would make, from the inventory of each.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kernfit_target::{Vendor, Version};

use super::{demand::Demand, distribution, metadata::Record, traits::wheel_traits};
use crate::{
    inventory::{Input, InputKind, Inventory, WheelTraits},
    kpack,
    package::{Binary, Overwritten, Package, Site, canonical},
    side_files::SideFiles,
};

/// Takes `wheels` as installed together in one environment, which goes by `name`.
pub fn as_environment(name: &str, wheels: Vec<Inventory>) -> Inventory {
    let mut environment = Inventory::default();
    let mut input = Input {
        path: name.to_owned(),
        kind: InputKind::Environment,
        ..Input::default()
    };
    let mut installed: Vec<(Package, WheelTraits)> = Vec::new();
    for wheel in wheels {
        input.bytes += wheel.inputs.iter().map(|wheel| wheel.bytes).sum::<u64>();
        let stated = wheel.inputs.into_iter().find_map(|wheel| wheel.wheel);
        for package in wheel.packages.into_iter().chain(wheel.neighbours) {
            let traits = stated.clone().unwrap_or_else(|| traits_of(&package));
            installed.push((package, traits));
        }
        for folder in wheel.side_files {
            add_side_files(&mut environment.side_files, folder);
        }
        environment.problems.extend(wheel.problems);
    }
    installed.sort_by_key(|(package, _)| canonical(&package.name));
    let (mut packages, traits): (Vec<_>, Vec<_>) = installed.into_iter().unzip();
    let demand = Demand::of(
        packages
            .iter()
            .zip(traits.iter().map(|traits| &traits.requires)),
    );
    let runtimes = runtimes(&packages);
    mark_shared_files(&mut packages);
    for (mut package, traits) in packages.into_iter().zip(&traits) {
        demand.mark(&mut package, traits.is_from_gpu_vendor);
        package.binaries.iter_mut().for_each(install_data_file);
        let site = Site {
            input: name.to_owned(),
            prefix: String::new(),
        };
        (package.site, package.artifact) = (Some(site), None);
        package.runtimes = runtimes.clone();
        distribution::shelve(&mut environment, package, false);
    }
    environment.inputs.push(input);
    kpack::link(&mut environment);
    environment
}

/// What can be told of a wheel whose inventory does not state its traits.
fn traits_of(package: &Package) -> WheelTraits {
    let requirements = package.requirements.iter();
    let record = Record {
        name: package.name.clone(),
        maker: package.licence.clone().unwrap_or_default(),
        requires: requirements.map(|required| required.name.clone()).collect(),
        ..Record::default()
    };
    wheel_traits(&record)
}

/// ROCm's wheels for single GPUs each bring some files of one folder.
fn add_side_files(folders: &mut Vec<SideFiles>, added: SideFiles) {
    match folders
        .iter_mut()
        .find(|known| known.folder == added.folder)
    {
        Some(known) => {
            known.processors.extend(added.processors);
            known.packages.extend(added.packages);
        }
        None => folders.push(added),
    }
}

/// PyTorch's own, and of other vendors the one release that there is.
fn runtimes(packages: &[Package]) -> BTreeMap<Vendor, Version> {
    let mut releases: BTreeMap<Vendor, BTreeSet<Version>> = BTreeMap::new();
    for (vendor, release) in packages.iter().flat_map(|package| &package.runtimes) {
        releases.entry(*vendor).or_default().insert(*release);
    }
    releases.retain(|_, releases| releases.len() == 1);
    let sole = releases
        .into_iter()
        .filter_map(|(vendor, mut releases)| Some((vendor, releases.pop_first()?)));
    let torch = packages
        .iter()
        .filter(|package| package.framework() == Some("torch"));
    sole.chain(torch.flat_map(|package| package.runtimes.clone()))
        .collect()
}

/// An installer puts what a wheel has under `NAME.data/data` at the environment's root.
fn at_the_root(path: &str) -> Option<&str> {
    let (name, rest) = path.split_once(".data/data/")?;
    (!name.contains('/')).then_some(rest)
}

/// A wheel's paths begin at site-packages, so a search path that climbs from there to the
/// environment's `lib` has come out as the root, or as `lib`. A library there goes by both.
fn install_data_file(binary: &mut Binary) {
    if let Some(path) = at_the_root(&binary.path) {
        let names = [Some(path), path.strip_prefix("lib/")]
            .into_iter()
            .flatten();
        binary.aliases.extend(names.map(str::to_owned));
    }
    for folder in binary
        .links
        .rpath
        .iter_mut()
        .chain(&mut binary.links.runpath)
    {
        *folder = at_the_root(folder).unwrap_or(folder).to_owned();
    }
}

/// Installers do not say which of two wheels they write last, so the one with GPU code is taken to
/// lose a library that both have.
fn mark_shared_files(packages: &mut [Package]) {
    let size = |index: usize, path: &str| {
        let file = packages[index]
            .files
            .iter()
            .find(|file| file.relative == path);
        file.map(|file| file.code.bytes)
    };
    let mut owners: HashMap<&str, usize> = HashMap::new();
    let mut losses = Vec::new();
    for (later, package) in packages.iter().enumerate() {
        for path in package.binaries.iter().map(|binary| &binary.path) {
            let Some(earlier) = owners.insert(path, later) else {
                continue;
            };
            if size(earlier, path).is_some() && size(earlier, path) == size(later, path) {
                continue;
            }
            let (loser, winner) = match packages[earlier].files.is_empty() {
                true => (later, earlier),
                false => (earlier, later),
            };
            let (file, by) = (path.clone(), packages[winner].name.clone());
            losses.push((loser, Overwritten { file, by }));
        }
    }
    for (loser, lost) in losses {
        packages[loser].overwritten.push(lost);
    }
}

//! The GPU libraries and compilers that an environment would take from this machine.

use std::collections::{BTreeSet, HashSet, VecDeque};

use itertools::Itertools;

use kernfit_judge::{Extent, Graph, judge};
use kernfit_model::{
    Host, InputKind, Inventory, Links, Package, Site, is_system_library, machine::Machine,
};
use kernfit_scan::{
    Options,
    host_paths::{self, on_disk},
    search_paths::Root,
};
use kernfit_target::{
    Gpu,
    libraries::{LibraryFile, LibraryRole},
    statements::{Fact, RunTimeCompiler, Tool},
};

use crate::{
    searching::{program_on_machine, searched_folders, tools_on_machine},
    system::{SAVED_FOLDERS, saved_library},
};

/// What the loader of this machine, or of a `saved` one, would find for the environments of `inventory`, through
/// `LD_LIBRARY_PATH`, their own search paths and the system's folders. That is all that their packages for
/// `gpus` ask for. One that cannot be read becomes a problem of `inventory`.
pub fn host_of(
    inventory: &mut Inventory,
    gpus: &[Gpu],
    saved: Option<&Machine>,
    options: &Options,
) -> Option<Host> {
    let [library_path, system_folders] = match saved {
        Some(_) => SAVED_FOLDERS.map(|folder| vec![folder.to_owned()]),
        None => searched_folders(),
    };
    let is_there = |path: &str| {
        saved.map_or_else(
            || on_disk(path).is_file(),
            |machine| saved_library(machine, path).is_some(),
        )
    };
    let environments = inventory
        .inputs
        .iter()
        .filter(|input| input.kind == InputKind::Environment);
    let (mut host, first) = (Host::default(), environments.clone().next()?);
    for input in environments {
        let root = Root::of_folder(&input.path);
        let placed =
            |folders: &Vec<String>| folders.iter().map(|folder| root.place(folder)).collect();
        host.folders.insert(
            input.path.clone(),
            [&library_path, &system_folders].map(placed),
        );
    }
    let (root, mut problems) = (Root::of_folder(&first.path), Vec::new());
    let mut read = |path: &str| {
        let package = match saved {
            Some(machine) => saved_library(machine, path),
            None => {
                let mut part = kernfit_scan::scan_outside_file(path, options);
                problems.append(&mut part.problems);
                part.packages.pop()
            }
        };
        let (input, prefix) = (first.path.clone(), String::new());
        Some(Package {
            site: Some(Site { input, prefix }),
            ..package?
        })
    };
    let binaries = inventory
        .all_packages()
        .flat_map(|package| &package.binaries);
    let mut present: HashSet<_> = binaries
        .flat_map(|binary| binary.names())
        .map(str::to_owned)
        .collect();
    let mut waiting: VecDeque<_> = inventory
        .all_packages()
        .flat_map(|package| wanted_by(package, true))
        .collect();
    let graph = Graph::new(inventory, Some(&host));
    for gpu in gpus.iter().unique_by(|gpu| gpu.vendor()) {
        for (name, user) in judge(&graph, gpu, Extent::Stack)
            .unanswered()
            .filter(|(name, _)| is_looked_for(name))
        {
            present.remove(name);
            waiting.push_back((name.to_owned(), outside_folders(&user.binary.links)));
        }
    }
    let (mut seen, mut asked) = (BTreeSet::new(), HashSet::new());
    while let Some((name, own_folders)) = waiting.pop_front() {
        if !asked.insert((name.clone(), own_folders.clone())) {
            continue;
        }
        // The system's copy matters only where the environment has none, but LD_LIBRARY_PATH outranks both.
        let of_system = system_folders.iter().filter(|_| !present.contains(&name));
        let folders = own_folders.iter().chain(&library_path).chain(of_system);
        let paths = folders.map(|folder| root.place(&format!("{folder}/{name}")));
        let outside = paths.filter(|path| path.starts_with('/') && is_there(path));
        let outside: Vec<_> = outside
            .take(1)
            .filter(|path| seen.insert(path.clone()))
            .collect();
        for package in outside.iter().filter_map(|path| read(path)) {
            waiting.extend(wanted_by(&package, false));
            present.insert(name.clone());
            host.packages.push(package);
        }
    }
    if let Some(system) = saved.and_then(|machine| machine.system.clone()) {
        // The header is that of the environment's own Python, which may not be the one there.
        host.tools = system
            .tools
            .into_iter()
            .chain([Tool::PythonHeader])
            .collect();
        host.toolchain = system.toolchain;
        return Some(host);
    }
    if let Some(ptxas) = lacks_ptxas(inventory)
        .then(|| program_on_machine("ptxas"))
        .flatten()
    {
        host.packages
            .extend(read(&host_paths::written(&ptxas.to_string_lossy())));
    }
    host.tools = tools_on_machine(&first.path);
    let builds_with_nvcc =
        |fact: &Fact| matches!(fact, Fact::BuildsWith(tools, _) if tools.contains(&Tool::Nvcc));
    if inventory
        .all_packages()
        .flat_map(Package::statements)
        .any(|statement| builds_with_nvcc(&statement.fact))
    {
        host.toolchain = crate::toolchain::on_machine();
    }
    inventory.problems.extend(problems);
    Some(host)
}

/// A program that is named by itself has the GPU code of the libraries that its own search path leads to.
pub fn add_linked(inventory: &mut Inventory, options: &Options) {
    let has_code = |package: &Package| package.files.iter().any(|file| !file.code.units.is_empty());
    if inventory.packages.iter().any(has_code) {
        return;
    }
    let files = inventory
        .inputs
        .iter()
        .filter(|input| input.kind == InputKind::File);
    let named = files.filter_map(|input| dunce::canonicalize(&input.path).ok());
    let mut waiting = named
        .map(|path| (host_paths::written(&path.to_string_lossy()), Vec::new()))
        .collect_vec();
    let (programs, mut seen, mut linked) = (waiting.clone(), HashSet::new(), Vec::new());
    while let Some((path, mut inherited)) = waiting.pop() {
        let is_new = on_disk(&path).is_file() && seen.insert(path.clone());
        let Some(package) = is_new
            .then(|| {
                kernfit_scan::scan_outside_file(&path, options)
                    .packages
                    .pop()
            })
            .flatten()
        else {
            continue;
        };
        for links in package.links() {
            let folders = [outside_folders(links), inherited.clone()].concat();
            inherited.extend_from_slice(&links.rpath);
            for name in links.needed.iter().filter(|name| !is_system_library(name)) {
                let mut paths = folders.iter().map(|folder| format!("{folder}/{name}"));
                waiting.extend(
                    paths
                        .find(|path| on_disk(path).is_file())
                        .map(|path| (path, inherited.clone())),
                );
            }
        }
        linked.extend(
            programs
                .iter()
                .all(|(program, _)| *program != path)
                .then_some(package),
        );
    }
    if linked.iter().any(has_code) {
        linked
            .into_iter()
            .for_each(|package| inventory.add(package, false));
    }
}

fn outside_folders(links: &Links) -> Vec<String> {
    let folders = links.rpath.iter().chain(&links.runpath);
    folders
        .filter(|one| one.starts_with('/'))
        .cloned()
        .collect()
}

/// The driver's libraries come with the GPU.
fn is_looked_for(name: &str) -> bool {
    LibraryFile::parse(name).is_none_or(|file| file.library.role != LibraryRole::Driver)
}

/// The names that `package` asks for, each with its own absolute search folders.
fn wanted_by(package: &Package, only_for_gpus: bool) -> Vec<(String, Vec<String>)> {
    let mut wanted = Vec::new();
    for links in package.links() {
        let names = links
            .needed
            .iter()
            .chain(&links.opened)
            .filter(|name| is_looked_for(name));
        let names = names.filter(|name| !only_for_gpus || LibraryFile::parse(name).is_some());
        wanted.extend(names.map(|name| (name.clone(), outside_folders(links))));
    }
    wanted
}

fn lacks_ptxas(inventory: &Inventory) -> bool {
    let mut statements = inventory.all_packages().flat_map(Package::statements);
    statements.any(|statement| statement.fact == Fact::NeedsCompiler(RunTimeCompiler::Ptxas))
}

//! The GPU libraries and compilers that an environment would take from this machine.

use std::{
    collections::{BTreeSet, VecDeque},
    env, fs,
    path::PathBuf,
};

use kernfit_archive::split;
use kernfit_target::{
    libraries::{LibraryFile, LibraryRole},
    statements::{Fact, RunTimeCompiler},
};
use wildmatch::WildMatch;

use crate::{
    disk,
    host_paths::{self, on_disk},
    inventory::{InputKind, Inventory},
    options::Options,
    package::{Package, Site},
    packages,
    search_paths::{self, Root},
};

/// The variable whose folders the loader searches first.
const LIBRARY_PATH: &str = if cfg!(windows) {
    "PATH"
} else {
    "LD_LIBRARY_PATH"
};

fn folders_of(variable: &str) -> Vec<String> {
    let value = env::var_os(variable).unwrap_or_default();
    let absolute = env::split_paths(&value).filter(|folder| folder.is_absolute());
    absolute
        .map(|folder| host_paths::written(&folder.to_string_lossy()))
        .collect()
}

fn read_matching(pattern: &str) -> Vec<String> {
    let (folder, name) = split(pattern);
    let name = WildMatch::new(name);
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let matching = entries.filter(|entry| name.matches(&entry.file_name().to_string_lossy()));
    let paths: BTreeSet<_> = matching.map(|entry| entry.path()).collect();
    paths
        .into_iter()
        .filter_map(|path| fs::read_to_string(path).ok())
        .collect()
}

/// Adds to the environments of `inventory` what this machine's loader would find for them, through
/// `LD_LIBRARY_PATH`, their own search paths and the system's folders. After that, a library that
/// the inventory lacks is really missing here. Only known GPU libraries are looked for.
pub fn add_machine_libraries(inventory: &mut Inventory, options: &Options) {
    let library_path = folders_of(LIBRARY_PATH);
    // The folders of Windows itself are on PATH.
    let system_folders = match cfg!(windows) {
        true => Vec::new(),
        false => search_paths::system_folders(&read_matching),
    };
    let mut site = None;
    for input in inventory
        .inputs
        .iter_mut()
        .filter(|input| input.kind == InputKind::Environment)
    {
        let root = Root::of_folder(&input.path);
        let placed = |folders: &[String]| folders.iter().map(|folder| root.place(folder)).collect();
        (input.library_path, input.system_folders) =
            (placed(&library_path), placed(&system_folders));
        input.includes_machine = true;
        site.get_or_insert((
            root,
            Site {
                input: input.path.clone(),
                prefix: String::new(),
            },
        ));
    }
    let Some((root, site)) = site else { return };
    let mut waiting: VecDeque<_> = inventory.all_packages().flat_map(wanted_by).collect();
    let mut seen = BTreeSet::new();
    while let Some((name, own_folders)) = waiting.pop_front() {
        // The system's copy matters only where the environment has none, but LD_LIBRARY_PATH outranks both.
        let is_installed = has_library(inventory, &name);
        let folders = own_folders.iter().chain(&library_path);
        let folders = folders.chain(system_folders.iter().filter(|_| !is_installed));
        let paths = folders.map(|folder| root.place(&format!("{folder}/{name}")));
        let outside = paths.filter(|path| path.starts_with('/') && on_disk(path).is_file());
        for path in outside.take(2).collect::<Vec<_>>() {
            if seen.insert(path.clone()) {
                let package = read(&path, &site, inventory, options);
                waiting.extend(package.iter().flat_map(wanted_by));
                inventory.packages.extend(package);
            }
        }
    }
    if let Some(ptxas) = lacks_ptxas(inventory).then(ptxas_on_machine).flatten() {
        let path = host_paths::written(&ptxas.to_string_lossy());
        let package = read(&path, &site, inventory, options);
        inventory.packages.extend(package);
    }
}

fn has_library(inventory: &Inventory, name: &str) -> bool {
    let binaries = inventory
        .all_packages()
        .flat_map(|package| &package.binaries);
    let mut paths = binaries.flat_map(|binary| binary.aliases.iter().chain([&binary.path]));
    paths.any(|path| split(path).1 == name)
}

/// The names of the GPU libraries that `package` asks for, each with its own absolute search folders.
fn wanted_by(package: &Package) -> Vec<(String, Vec<String>)> {
    let mut wanted = Vec::new();
    for links in package.binaries.iter().map(|binary| &binary.links) {
        let folders = links.rpath.iter().chain(&links.runpath);
        let folders: Vec<_> = folders
            .filter(|folder| folder.starts_with('/'))
            .cloned()
            .collect();
        let names = links.needed.iter().chain(&links.opened);
        wanted.extend(names.map(|name| (name.clone(), folders.clone())));
    }
    for fact in package.facts() {
        if let Fact::Opens(names) = fact {
            wanted.extend(names.iter().map(|name| (name.to_string(), Vec::new())));
        }
    }
    let is_looked_for = |file: LibraryFile| file.library.role != LibraryRole::Driver;
    wanted.retain(|(name, _)| LibraryFile::parse(name).is_some_and(is_looked_for));
    wanted
}

/// The file at `path` as a package of its own, named by that path.
fn read(path: &str, site: &Site, inventory: &mut Inventory, options: &Options) -> Option<Package> {
    let node = disk::node(on_disk(path), options);
    let mut part = packages::attribute_outside_file(path, &node, options);
    inventory.problems.append(&mut part.problems);
    let package = part.packages.pop()?;
    Some(Package {
        site: Some(site.clone()),
        is_required: true,
        ..package
    })
}

fn lacks_ptxas(inventory: &Inventory) -> bool {
    let needs_it = |fact: &Fact| *fact == Fact::NeedsCompiler(RunTimeCompiler::Ptxas);
    inventory
        .all_packages()
        .flat_map(Package::facts)
        .any(needs_it)
}

/// XLA looks in the toolkit that the variables name, on `PATH`, and in the default toolkit.
fn ptxas_on_machine() -> Option<PathBuf> {
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CUDA_DIR"]
        .into_iter()
        .flat_map(folders_of);
    let folders = toolkits
        .map(|toolkit| format!("{toolkit}/bin"))
        .chain(folders_of("PATH"));
    let name = format!("ptxas{}", env::consts::EXE_SUFFIX);
    let mut programs = folders
        .chain(["/usr/local/cuda/bin".to_owned()])
        .map(|folder| on_disk(&folder).join(&name));
    programs.find(|program| program.is_file())
}

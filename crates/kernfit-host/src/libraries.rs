//! The GPU libraries and compilers that an environment would take from this machine.

use std::{
    collections::{BTreeSet, HashSet, VecDeque},
    env, fs,
    path::PathBuf,
};

use kernfit_archive::split;
use kernfit_model::{Host, InputKind, Inventory, Package, Site};
use kernfit_scan::{
    Options,
    host_paths::{self, on_disk},
    search_paths::{self, Root},
};
use kernfit_target::{
    libraries::{LibraryFile, LibraryRole},
    statements::{Fact, RunTimeCompiler},
};
use wildmatch::WildMatch;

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

/// What this machine's loader would find for the environments of `inventory`, through
/// `LD_LIBRARY_PATH`, their own search paths and the system's folders. Only known GPU libraries are
/// looked for. One that cannot be read becomes a problem of `inventory`.
pub fn this_machine(inventory: &mut Inventory, options: &Options) -> Option<Host> {
    let library_path = folders_of(LIBRARY_PATH);
    // The folders of Windows itself are on PATH.
    let system_folders = match cfg!(windows) {
        true => Vec::new(),
        false => search_paths::system_folders(&read_matching),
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
        let mut part = kernfit_scan::scan_outside_file(path, options);
        problems.append(&mut part.problems);
        let (input, prefix) = (first.path.clone(), String::new());
        Some(Package {
            site: Some(Site { input, prefix }),
            ..part.packages.pop()?
        })
    };
    let binaries = inventory
        .all_packages()
        .flat_map(|package| &package.binaries);
    let mut present: HashSet<_> = binaries
        .flat_map(|binary| binary.names())
        .map(str::to_owned)
        .collect();
    let mut waiting: VecDeque<_> = inventory.all_packages().flat_map(wanted_by).collect();
    let mut seen = BTreeSet::new();
    while let Some((name, own_folders)) = waiting.pop_front() {
        // The system's copy matters only where the environment has none, but LD_LIBRARY_PATH outranks both.
        let of_system = system_folders.iter().filter(|_| !present.contains(&name));
        let folders = own_folders.iter().chain(&library_path).chain(of_system);
        let paths = folders.map(|folder| root.place(&format!("{folder}/{name}")));
        let outside = paths.filter(|path| path.starts_with('/') && on_disk(path).is_file());
        let outside: Vec<_> = outside
            .take(2)
            .filter(|path| seen.insert(path.clone()))
            .collect();
        for package in outside.iter().filter_map(|path| read(path)) {
            waiting.extend(wanted_by(&package));
            present.insert(name.clone());
            host.packages.push(package);
        }
    }
    if let Some(ptxas) = lacks_ptxas(inventory).then(ptxas_on_machine).flatten() {
        host.packages
            .extend(read(&host_paths::written(&ptxas.to_string_lossy())));
    }
    inventory.problems.extend(problems);
    Some(host)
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
    for statement in package.statements() {
        if let Fact::Opens(names) = &statement.fact {
            wanted.extend(names.iter().map(|name| (name.to_string(), Vec::new())));
        }
    }
    let is_looked_for = |file: LibraryFile| file.library.role != LibraryRole::Driver;
    wanted.retain(|(name, _)| LibraryFile::parse(name).is_some_and(is_looked_for));
    wanted
}

fn lacks_ptxas(inventory: &Inventory) -> bool {
    let mut statements = inventory.all_packages().flat_map(Package::statements);
    statements.any(|statement| statement.fact == Fact::NeedsCompiler(RunTimeCompiler::Ptxas))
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

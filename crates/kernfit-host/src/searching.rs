//! Where this machine looks for libraries and programs.

use std::{collections::BTreeSet, env, fs, path::PathBuf};

use kernfit_archive::split;
use kernfit_scan::{
    host_paths::{self, on_disk},
    search_paths,
};
use kernfit_target::statements::Tool;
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

/// The folders of `LD_LIBRARY_PATH`, and the system's own.
pub(crate) fn searched_folders() -> [Vec<String>; 2] {
    let system_folders = match cfg!(windows) {
        true => Vec::from_iter(
            folders_of("SystemRoot")
                .iter()
                .map(|root| format!("{root}/System32")),
        ),
        false => search_paths::system_folders(&read_matching),
    };
    [folders_of(LIBRARY_PATH), system_folders]
}

/// XLA and torch look in the toolkit that the variables name, on `PATH`, and in the default toolkit.
pub(crate) fn program_on_machine(name: &str) -> Option<PathBuf> {
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CUDA_DIR"]
        .into_iter()
        .flat_map(folders_of);
    let folders = toolkits
        .map(|toolkit| format!("{toolkit}/bin"))
        .chain(folders_of("PATH"));
    let name = format!("{name}{}", env::consts::EXE_SUFFIX);
    let mut programs = folders
        .chain(["/usr/local/cuda/bin".to_owned()])
        .map(|folder| on_disk(&folder).join(&name));
    programs.find(|program| program.is_file())
}

/// The header is that of the Python which `environment` was made from. Where that is not here, it may have one.
pub(crate) fn tools_on_machine(environment: &str) -> BTreeSet<Tool> {
    let programs = ["gcc", "clang", "nvcc"]
        .into_iter()
        .filter(|name| program_on_machine(name).is_some());
    let named = env::var_os("CC").map(|_| Tool::CCompiler);
    let python = fs::canonicalize(on_disk(environment).join("bin/python"));
    let folders = python.ok().map(|python| {
        fs::read_dir(python.with_file_name("../include"))
            .into_iter()
            .flatten()
            .flatten()
    });
    let has_header =
        folders.is_none_or(|mut folders| folders.any(|one| one.path().join("Python.h").exists()));
    programs
        .filter_map(Tool::called)
        .chain(named)
        .chain(has_header.then_some(Tool::PythonHeader))
        .collect()
}

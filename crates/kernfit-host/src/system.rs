//! The libraries of a machine as a value, so that another machine can judge for it.

use std::{collections::BTreeSet, fs};

use kernfit_model::{
    Binary, Links, Package,
    machine::{Machine, System},
};
use kernfit_scan::{Depth, Options, host_paths::on_disk};
use lazy_regex::regex;

use crate::searching::{searched_folders, tools_on_machine};

/// The folders that stand for all of a saved machine's, whose own names may tell too much.
pub(crate) const SAVED_FOLDERS: [&str; 2] = ["/LD_LIBRARY_PATH", "/usr/lib"];
const RUNTIMES: [&str; 5] = [
    "libc.so.6",
    "libm.so.6",
    "libstdc++.so.6",
    "libgcc_s.so.1",
    "libgomp.so.1",
];

fn libraries_in(folders: &[String]) -> BTreeSet<String> {
    let entries = folders
        .iter()
        .flat_map(|folder| fs::read_dir(on_disk(folder)))
        .flatten()
        .flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    // Programs ask for a library by its major version, and not by the name of the file itself.
    names
        .filter(|name| regex!(r"(?i)\.(so(\.\d+){0,2}|dll)$").is_match(name))
        .collect()
}

/// This machine's.
pub fn system() -> System {
    let [library_path, system_folders] = searched_folders();
    let versions = |name: &str| {
        let mut paths = library_path
            .iter()
            .chain(&system_folders)
            .map(|folder| format!("{folder}/{name}"));
        let path = paths.find(|path| on_disk(path).is_file())?;
        let mut read = kernfit_scan::scan_outside_file(&path, &Options::new(Depth::Verdict));
        Some((
            name.to_owned(),
            read.packages.pop()?.binaries.pop()?.links.versions,
        ))
    };
    System {
        library_path: libraries_in(&library_path),
        libraries: libraries_in(&system_folders),
        versions: RUNTIMES.into_iter().filter_map(versions).collect(),
        tools: tools_on_machine(""),
        toolchain: crate::toolchain::on_machine(),
    }
}

/// The library at `path` among the [`SAVED_FOLDERS`]. Of its symbols nothing is known.
pub(crate) fn saved_library(machine: &Machine, path: &str) -> Option<Package> {
    let (system, (folder, name)) = (machine.system.as_ref()?, path.rsplit_once('/')?);
    let mut folders = SAVED_FOLDERS
        .into_iter()
        .zip([&system.library_path, &system.libraries]);
    folders.find(|(saved, names)| *saved == folder && names.contains(name))?;
    let binary = Binary {
        path: path.to_owned(),
        aliases: Vec::new(),
        format: if name.contains(".so") { "elf" } else { "pe" }.to_owned(),
        machine: machine.processor.clone(),
        links: Links {
            versions: system.versions.get(name).cloned().unwrap_or_default(),
            ..Links::default()
        },
    };
    Some(Package {
        name: path.to_owned(),
        binaries: vec![binary],
        ..Package::default()
    })
}

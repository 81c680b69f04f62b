//! The wheels and the linked files that a build made.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    time::SystemTime,
};

use itertools::Itertools;
use walkdir::WalkDir;

use crate::folder::Event;

/// The wheels that were written `since`, where `command` would put them, or else in the installers' `caches`.
fn wheels(command: &[OsString], caches: &Path, since: SystemTime) -> Vec<PathBuf> {
    let is_new_wheel = |entry: &walkdir::DirEntry| {
        let modified = entry.metadata().ok().and_then(|file| file.modified().ok());
        entry
            .path()
            .extension()
            .is_some_and(|ending| ending == "whl")
            && modified >= Some(since)
    };
    let within = |folder: &Path, depth| {
        let entries = WalkDir::new(folder).max_depth(depth).into_iter().flatten();
        entries
            .filter(is_new_wheel)
            .map(|entry| entry.into_path())
            .collect_vec()
    };
    // Any word may be the folder for wheels, or a project with its own `dist`.
    let texts = command.iter().filter_map(|word| word.to_str());
    let words = texts.flat_map(|text| text.split([' ', '=']).chain([text]));
    let folders = words
        .chain(["."])
        .flat_map(|word| [word.into(), Path::new(word).join("dist")]);
    let folders =
        folders.filter_map(|folder| folder.canonicalize().ok().map(|real| (real, folder)));
    let folders = folders.unique_by(|(real, _)| real.clone());
    let named = folders.flat_map(|(_, folder)| within(&folder, 1));
    let cached = ["pip/wheels", "uv"].map(|name| within(&caches.join(name), 7));
    let all = named.chain(cached.concat());
    all.unique_by(|path| path.file_name().map(ToOwned::to_owned))
        .collect()
}

/// The wheels that hold a linked file, or else the linked files. `pip wheel` also writes those that it only downloaded.
pub fn made(
    events: &[Event],
    command: &[OsString],
    caches: &Path,
    since: SystemTime,
) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let linked = events.iter().filter_map(|event| match event {
        Event::Linked(path, second) => [Some(path), second.as_ref()]
            .into_iter()
            .flatten()
            .find(|path| path.is_file()),
        _ => None,
    });
    (
        wheels(command, caches, since),
        linked.unique().cloned().collect(),
    )
}

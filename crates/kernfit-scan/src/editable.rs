//! Editable installs, whose libraries lie in their source folders and not in the environment.

use std::fs;

use kernfit_archive::split;
use lazy_regex::regex;

use crate::{
    host_paths::{self, on_disk},
    tree::{Members, text_at},
};

/// Whether the file at `path` may say where an editable install's modules are.
pub(crate) fn is_pointer(path: &str) -> bool {
    let name = split(path).1;
    name.ends_with(".pth") && split(path).0.ends_with("-packages")
        || name.ends_with(".py")
            && (name.starts_with("__editable__") || name.ends_with("_editable.py"))
}

/// The absolute paths that a pointer names: the lines of a `.pth` file, or the values in the mapping
/// of the finder that setuptools or scikit-build writes.
pub(crate) fn targets(pointer: &str, text: &str) -> Vec<String> {
    let mapped = regex!(r#"['"][\w.]+['"]: ['"]((?:/|[A-Za-z]:)[^'"]+)['"]"#);
    match pointer.ends_with(".pth") {
        true => text
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with('/') || host_paths::has_drive(line))
            .map(host_paths::written)
            .collect(),
        false => mapped
            .captures_iter(text)
            .map(|found| host_paths::written(&found[1].replace(r"\\", r"\")))
            .collect(),
    }
}

/// Whether a file or folder of this name, in a folder on Python's path, is a module. A source
/// folder also holds build trees and other environments, whose libraries are never imported.
fn is_module(name: &str, has_init: impl FnOnce() -> bool) -> bool {
    name.ends_with(".so") || name.ends_with(".pyd") || has_init()
}

/// The files and folders on this machine that the pointers among `members` make importable.
pub(crate) fn modules_on_disk(members: &Members) -> Vec<String> {
    let mut modules = Vec::new();
    for pointer in members.keys().filter(|path| is_pointer(path)) {
        for target in targets(pointer, text_at(members, pointer).unwrap_or_default()) {
            if !pointer.ends_with(".pth") {
                modules.extend(on_disk(&target).exists().then_some(target));
                continue;
            }
            let children = fs::read_dir(on_disk(&target))
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path());
            let importable = children.filter(|child| {
                is_module(&child.to_string_lossy(), || {
                    child.join("__init__.py").is_file()
                })
            });
            modules.extend(importable.map(|child| host_paths::written(&child.to_string_lossy())));
        }
    }
    modules.sort();
    modules.dedup();
    modules
}

/// The members that belong to a package because its `pointer` names `folder`, a path among them.
pub(crate) fn members_below<'a>(
    members: &'a Members,
    pointer: &str,
    folder: &str,
) -> Vec<&'a String> {
    let inside = format!("{folder}/");
    let below = members.range(inside.clone()..).map(|(path, _)| path);
    let below = below.take_while(|path| path.starts_with(&inside));
    let is_imported = |path: &&String| {
        let top = path[inside.len()..].split('/').next().unwrap_or_default();
        !pointer.ends_with(".pth")
            || is_module(top, || {
                members.contains_key(&format!("{inside}{top}/__init__.py"))
            })
    };
    below
        .filter(is_imported)
        .chain(members.get_key_value(folder).map(|(path, _)| path))
        .collect()
}

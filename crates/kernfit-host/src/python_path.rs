//! What `PYTHONPATH` puts in front of the active environment.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

use kernfit_model::{Inventory, Package, canonical};

fn children(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    let ending = path.extension().and_then(|ending| ending.to_str());
    ending.is_some_and(|ending| endings.contains(&ending))
}

/// The names of the packages that are installed in `folder`.
fn installed_in(folder: &Path) -> Vec<String> {
    let name = |path: PathBuf| {
        let name = path.file_name()?.to_str()?.split('-').next()?;
        has_ending(&path, &["dist-info"]).then(|| canonical(name))
    };
    children(folder).into_iter().filter_map(name).collect()
}

/// The folders of `PYTHONPATH` that lie outside `environment` and that packages are installed in. Of
/// any other, such as a project's own, only the packages and compiled modules that can be imported.
pub fn python_path(environment: &[PathBuf]) -> Vec<PathBuf> {
    let mut known: Vec<_> = environment.iter().flat_map(dunce::canonicalize).collect();
    let listed = env::var_os("PYTHONPATH").filter(|value| !value.is_empty());
    let mut inputs = Vec::new();
    for entry in listed.iter().flat_map(env::split_paths) {
        let Ok(folder) = dunce::canonicalize(Path::new(".").join(entry)) else {
            continue;
        };
        let is_importable =
            |path: &PathBuf| path.join("__init__.py").is_file() || has_ending(path, &["so", "pyd"]);
        let found = match installed_in(&folder).is_empty() {
            true => children(&folder)
                .into_iter()
                .filter(is_importable)
                .collect(),
            false => vec![folder],
        };
        for path in found {
            if !known.iter().any(|known| path.starts_with(known)) {
                known.push(path.clone());
                inputs.push(path);
            }
        }
    }
    inputs
}

/// Drops the packages that Python never imports, since an earlier one of `inputs` has their name.
pub fn leave_out_shadowed(inventory: &mut Inventory, inputs: &[PathBuf]) {
    let mut earlier = BTreeSet::new();
    for input in inputs {
        let is_there = |package: &Package| {
            let site = package.site.as_ref();
            site.is_some_and(|site| Path::new(&site.input) == input)
        };
        let is_imported =
            |package: &Package| !is_there(package) || !earlier.contains(&canonical(&package.name));
        inventory.packages.retain(is_imported);
        inventory.neighbours.retain(is_imported);
        let own = inventory.all_packages().filter(|package| is_there(package));
        earlier.extend(own.map(|package| canonical(&package.name)));
        earlier.extend(installed_in(input));
        let itself = input
            .file_name()
            .filter(|_| input.join("__init__.py").is_file());
        earlier.extend(itself.map(|name| canonical(&name.to_string_lossy())));
    }
}

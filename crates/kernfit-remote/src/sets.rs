//! Requirements and lock files, read as the environment that they would make.

use std::{
    io,
    path::{Path, PathBuf},
};

use kernfit_scan::{Inventory, NotRead, as_environment, canonical};
use rayon::prelude::*;

use crate::{
    files::read_wheel,
    http,
    options::Options,
    python::{
        self, Locked, RemoteWheel, Resolver, Target,
        requirements::{self, Requirements},
    },
    threads::with_waiting_threads,
};

/// A lock file with every platform's wheels takes a few megabytes.
const MOST_MEGABYTES: u64 = 50;
const SOURCE_FIX: &str = "kernfit never builds a package, and found no GPU code in any other. Install it or build its wheel, and check the result.";
const FILE_FIX: &str = "Give -r a requirements file, a pylock.toml or a uv.lock. --python, --platform and --extra choose among its packages.";

/// The inventory of each of `wheels`, in their order, read side by side.
pub fn read_wheels(wheels: &[&RemoteWheel], options: &Options) -> Vec<Inventory> {
    let read = |wheel: &&RemoteWheel| read_wheel(wheel, options);
    with_waiting_threads(|| wheels.par_iter().with_max_len(1).map(read).collect())
}

/// Each lock file makes an environment. The requirements and requirements files make one together.
pub(crate) fn read(named: &[&str], files: &[PathBuf], options: &Options) -> Vec<Inventory> {
    let mut parts = Vec::new();
    let mut wanted = Requirements::default();
    wanted
        .packages
        .extend(named.iter().map(|text| requirements::from_argument(text)));
    let mut names: Vec<_> = wanted
        .packages
        .iter()
        .map(|text| http::without_secrets(text))
        .collect();
    for path in files {
        let name = name_of(path);
        match read_file(path, &mut wanted, options) {
            Ok(Some(locked)) => parts.push(environment(&name, locked, options)),
            Ok(None) => names.push(name),
            Err(cause) => parts.push(
                Inventory::unreadable(&name, http::without_secrets(&cause)).with_fix(FILE_FIX),
            ),
        }
    }
    if !names.is_empty() {
        // Without their dependencies, named packages make no environment.
        let are_loose = options.no_deps && names.len() == named.len();
        parts.push(resolved(&names.join(" + "), &wanted, are_loose, options));
    }
    parts
}

fn name_of(path: &Path) -> String {
    match path.to_string_lossy() {
        name if name == "-" => "standard input".to_owned(),
        name => http::without_secrets(&name),
    }
}

/// Gives the packages of a lock file, and adds those of a requirements file to `wanted`.
fn read_file(
    path: &Path,
    wanted: &mut Requirements,
    options: &Options,
) -> Result<Option<Vec<Locked>>, String> {
    let text = match path == Path::new("-") {
        true => {
            let input = options.scan.progress.read_in_background(io::stdin());
            kernfit_archive::read_text(input, MOST_MEGABYTES)
        }
        false => kernfit_archive::read_text_file(path, MOST_MEGABYTES),
    };
    let text = text.map_err(|error| error.to_string())?;
    if !python::is_lock(path, &text) {
        return wanted.add_file(path, &text).map(|()| None);
    }
    let target = options
        .resolver()
        .target()
        .map_err(|error| error.to_string())?;
    let folder = path.parent().unwrap_or(Path::new(""));
    python::read_lock(&text, folder, &target, &options.extras).map(Some)
}

fn resolved(name: &str, wanted: &Requirements, are_loose: bool, options: &Options) -> Inventory {
    let resolver = Resolver {
        index_settings: wanted.index_settings.clone(),
        skip: options.skip.clone(),
        ..options.resolver()
    };
    wanted
        .index_settings
        .iter()
        .chain(&wanted.packages)
        .for_each(|line| options.learn_logins(line));
    match resolver.resolve(&wanted.packages, &wanted.constraints, options.no_deps) {
        Ok(locked)
            if are_loose
                && !locked.is_empty()
                && locked.iter().all(|package| package.wheel.is_some()) =>
        {
            let wheels: Vec<_> = locked.iter().flat_map(|package| &package.wheel).collect();
            kernfit_scan::combine(read_wheels(&wheels, options))
        }
        Ok(locked) => environment(name, locked, options),
        Err(error) => Inventory::unreadable(name, &error).with_fix(error.fix()),
    }
}

fn environment(name: &str, mut locked: Vec<Locked>, options: &Options) -> Inventory {
    let is_skipped = |package: &Locked| {
        options
            .skip
            .iter()
            .any(|skipped| canonical(skipped) == canonical(&package.name))
    };
    locked.retain(|package| !is_skipped(package));
    let wheels: Vec<_> = locked.iter().flat_map(|package| &package.wheel).collect();
    let target = options.resolver().target().ok();
    let without_wheel = locked.iter().filter(|package| package.wheel.is_none());
    let not_read: Vec<_> = without_wheel
        .map(|package| not_read(package, target.as_ref()))
        .collect();
    let mut inventory = as_environment(name, read_wheels(&wheels, options));
    let mut neighbours = inventory.neighbours.iter();
    let has_nothing_to_say = inventory.packages.is_empty()
        && inventory.problems.is_empty()
        && neighbours.all(|package| package.compiles.is_empty());
    match &not_read[..] {
        // "No GPU code" would be a claim about the packages that were not read.
        [_, ..] if has_nothing_to_say => {
            let causes = not_read
                .iter()
                .map(|unread| format!("{} was not read, because {}", unread.package, unread.cause));
            return Inventory::unreadable(name, causes.collect::<Vec<_>>().join("; "))
                .with_fix(SOURCE_FIX);
        }
        [] if wheels.is_empty() => {
            return Inventory::unreadable(name, "it names no package to read").with_fix(FILE_FIX);
        }
        _ => {}
    }
    inventory
        .inputs
        .iter_mut()
        .for_each(|input| input.not_read.clone_from(&not_read));
    inventory
}

fn not_read(package: &Locked, target: Option<&Target>) -> NotRead {
    let version = package.version.iter().map(|version| format!(" {version}"));
    NotRead {
        package: [package.name.clone()].into_iter().chain(version).collect(),
        cause: match target.filter(|_| !package.is_the_project) {
            Some(target) => {
                format!("its release has no wheel for {target}")
            }
            None => "it is a folder of source code".to_owned(),
        },
        is_the_project: package.is_the_project,
    }
}

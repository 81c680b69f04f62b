//! Requirements and lock files, read as the environment that they would make.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use kernfit_http::{Location, with_waiting_threads};
use kernfit_model::{Inventory, NotRead, Package, as_environment, canonical};
use kernfit_report::{Finding, secrets::without_secrets};
use rayon::prelude::*;

use crate::{
    error::ResolveError,
    files::read_wheel,
    locked::{Locked, RemoteWheel, Source},
    locks::{self, Selection},
    options::Options,
    requirements_file::Requirements,
    resolver::{Resolver, parsed},
    settings::Installing,
    target::Target,
};

/// A lock file with every platform's wheels takes a few megabytes.
const MOST_MEGABYTES: u64 = 50;
const SOURCE_FIX: &str = "kernfit never builds a package, and found no GPU code in any other. Install it or build its wheel, and check the result.";
const LINE_FIX: &str = "Correct that line or setting. kernfit reads it as pip does.";
const FILE_FIX: &str = "Give -r a requirements file, a pylock.toml or a uv.lock. --python, --platform and --extra choose among its packages.";

/// What the inputs of a command hold.
#[derive(Default)]
pub struct Inputs {
    /// Each input's own inventory. All requirements have one together.
    pub parts: Vec<Inventory>,
    /// How the files of the requirements were chosen, where that is worth knowing.
    pub note: Option<Finding>,
    /// What a command needs to install from where the requirements were resolved.
    pub installing: Option<Installing>,
}

/// The inventory of each of `wheels`, in their order, read side by side.
pub fn read_wheels(wheels: &[&RemoteWheel], options: &Options) -> Vec<Inventory> {
    let read = |wheel: &&RemoteWheel| read_wheel(wheel, options);
    with_waiting_threads(|| wheels.par_iter().with_max_len(1).map(read).collect())
}

/// Each lock file makes an environment. The requirements and requirements files make one together.
pub fn read_requirements(named: &[&str], files: &[PathBuf], options: &Options) -> Inputs {
    let mut inputs = Inputs::default();
    let without_latest = |text: &&str| without_secrets(text.trim_end_matches("@latest").trim());
    let mut names: Vec<_> = named.iter().map(without_latest).collect();
    let mut wanted = None;
    for path in files {
        let name = name_of(path);
        match read_file(path, &mut wanted, options) {
            Ok(Some(locked)) => inputs.parts.push(environment(&name, locked, options)),
            Ok(None) => names.push(name),
            Err(cause) => {
                let is_about_a_line = cause.contains("is not understood");
                let fix = if is_about_a_line { LINE_FIX } else { FILE_FIX };
                inputs
                    .parts
                    .push(Inventory::unreadable(&name, cause).with_fix(fix));
                // It may name the index that the other requirements are meant for.
                return inputs;
            }
        }
    }
    if !names.is_empty() {
        let name = names.join(" + ");
        let inventory = resolved(&name, named, wanted, options, &mut inputs);
        let unresolved =
            |error: ResolveError| Inventory::unreadable(&name, &error).with_fix(error.fix());
        inputs.parts.push(inventory.unwrap_or_else(unresolved));
    }
    inputs
}

fn name_of(path: &Path) -> String {
    match path.to_string_lossy() {
        name if name == "-" => "standard input".to_owned(),
        name => without_secrets(&name),
    }
}

/// Gives the packages of a lock file, and adds those of a requirements file to `wanted`.
fn read_file(
    path: &Path,
    wanted: &mut Option<Requirements>,
    options: &Options,
) -> Result<Option<Vec<Locked>>, String> {
    let file = match path.to_str() {
        Some(text) => Location::parse(text, Path::new("")).map_err(|error| error.to_string())?,
        None => Location::File(path.to_owned()),
    };
    let text = match path == Path::new("-") {
        true => {
            let input = options.scan.progress.read_in_background(io::stdin());
            kernfit_archive::read_text(input, MOST_MEGABYTES)
        }
        false => options.read_text(&file, MOST_MEGABYTES),
    };
    let text = text.map_err(|error| error.to_string())?;
    if locks::is_lock(path, &text) {
        let selection = Selection {
            target: &options.target().map_err(|error| error.to_string())?,
            extras: &options.extras,
            without_groups: &options.without_groups,
            folder: path.parent().unwrap_or(Path::new("")),
        };
        return locks::read(&text, &selection).map(Some);
    }
    if let Some("py" | "cfg" | "yml" | "yaml") = path.extension().and_then(OsStr::to_str) {
        return Err("it is not a requirements file, a pylock.toml or a uv.lock".to_owned());
    }
    let wanted = match wanted {
        Some(wanted) => wanted,
        None => wanted.insert(Requirements::new(options.settings()?.clone())),
    };
    wanted.add(&file, &text, false, options).map(|()| None)
}

/// The environment of the `named` requirements and of those in files. How it came about is noted in `inputs`.
fn resolved(
    name: &str,
    named: &[&str],
    in_files: Option<Requirements>,
    options: &Options,
    inputs: &mut Inputs,
) -> Result<Inventory, ResolveError> {
    // Without their dependencies, named packages make no environment.
    let are_loose = options.no_deps && in_files.is_none();
    let mut wanted = parsed(named)?;
    let options = &in_files.map_or(options.clone(), |in_files| {
        wanted.extend(in_files.packages);
        options.with_settings(in_files.settings)
    });
    let resolver = Resolver::new(options)?;
    let locked = resolver.resolve_parsed(&wanted, options.no_deps);
    inputs.note = resolver.note(locked.as_deref().unwrap_or_default());
    inputs.installing = Some(resolver.installing());
    let locked = locked?;
    let wheels: Vec<_> = locked.iter().flat_map(|package| &package.wheel).collect();
    if are_loose && !wheels.is_empty() && wheels.len() == locked.len() {
        return Ok(kernfit_model::combine(read_wheels(&wheels, options)));
    }
    let mut inventory = environment(name, locked, options);
    for input in &mut inventory.inputs {
        input.is_requested = true;
    }
    Ok(inventory)
}

fn environment(name: &str, mut locked: Vec<Locked>, options: &Options) -> Inventory {
    let skipped = options
        .skip
        .iter()
        .map(|name| canonical(name))
        .collect_vec();
    locked.retain(|package| !skipped.contains(&canonical(&package.name)));
    let wheels: Vec<_> = locked.iter().flat_map(|package| &package.wheel).collect();
    let target = options.target().ok();
    let python = target.as_ref().map(Target::python_release);
    let without_wheel = locked.iter().filter(|package| package.wheel.is_none());
    let not_read: Vec<_> = without_wheel
        .map(|package| not_read(package, target.as_ref()))
        .collect();
    let mut inventory = as_environment(name, python.as_deref(), read_wheels(&wheels, options));
    let mut neighbours = inventory.neighbours.iter();
    let has_nothing_to_say = inventory.packages.is_empty()
        && inventory.problems.is_empty()
        && !neighbours.any(Package::is_about_gpus);
    match &not_read[..] {
        // "No GPU code" would be a claim about the packages that were not read.
        [_, ..] if has_nothing_to_say => {
            let clause = |unread: &NotRead| {
                format!("{} was not read, because {}", unread.package, unread.cause)
            };
            let causes = not_read.iter().map(clause).join("; ");
            return Inventory::unreadable(name, causes).with_fix(SOURCE_FIX);
        }
        [] if wheels.is_empty() => {
            return Inventory::unreadable(name, "it names no package to read").with_fix(FILE_FIX);
        }
        _ => {}
    }
    for input in &mut inventory.inputs {
        input.not_read.clone_from(&not_read);
    }
    inventory
}

fn not_read(package: &Locked, target: Option<&Target>) -> NotRead {
    NotRead {
        package: [&package.name]
            .into_iter()
            .chain(&package.version)
            .join(" "),
        cause: match (package.source, target) {
            (Source::Release, Some(target)) => format!("its release has no wheel for {target}"),
            (Source::Demanded, _) => "a no-binary setting has it built from source".to_owned(),
            _ => "it is source code".to_owned(),
        },
        is_the_project: package.source == Source::TheProject,
    }
}

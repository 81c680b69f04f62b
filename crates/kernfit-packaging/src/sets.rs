//! Requirements and lock files, read as the environment that they would make.

use std::path::{Path, PathBuf};

use itertools::{Either, Itertools};
use kernfit_http::with_waiting_threads;
use kernfit_model::{Inventory, NotRead, Package, Requirement, as_environment, canonical};
use kernfit_report::{Finding, secrets::without_secrets};
use rayon::prelude::*;

use crate::{
    conda,
    error::ResolveError,
    files::{read_wheel, within_reach},
    given::{Given, name_for_pip, name_of},
    index::Fetcher,
    locked::{Locked, RemoteWheel, Source},
    options::Options,
    requirement::Wanted,
    requirements_file::Requirements,
    resolver::{Resolver, parsed},
    settings::Installing,
    source_code,
    target::Target,
};

/// Where a server does not answer, every package has the same.
const MOST_CAUSES: usize = 5;
const SOURCE_FIX: &str = "kernfit never builds a package, and found no GPU code in any other. Install it or build its wheel, and check the result.";
const LINE_FIX: &str = "Correct that line or setting. kernfit reads it as pip does.";
const FILE_FIX: &str = "Give -r a requirements file, a pyproject.toml, an environment.yml or a lock file. --python, --platform and --extra choose among its packages.";

/// What the inputs of a command hold.
#[derive(Default)]
pub struct Inputs {
    /// Each input's own inventory. All requirements have one together.
    pub parts: Vec<Inventory>,
    /// How the files of the requirements were chosen, where that is worth knowing.
    pub notes: Vec<Finding>,
    /// What a command needs to install from where the requirements were resolved.
    pub installing: Option<Installing>,
    /// The requirements that were named, or that stand in the files.
    pub requested: Vec<Requirement>,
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
    let mut given = Given::new(options);
    for path in files {
        let name = name_of(path);
        match given.read(path) {
            Ok(Some((locked, options))) => inputs.parts.push(environment(&name, locked, &options)),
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
    inputs.notes = given.notes;
    if !names.is_empty() {
        let name = names.join(" + ");
        let inventory = resolved(&name, named, given.wanted, &given.options, &mut inputs);
        let unresolved =
            |error: ResolveError| Inventory::unreadable(&name, &error).with_fix(error.fix());
        inputs.parts.push(inventory.unwrap_or_else(unresolved));
    }
    inputs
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
    let conditions = options.target()?.conditions(Default::default());
    let applying = wanted
        .iter()
        .filter(|one| one.is_from_an_index() && one.applies(&conditions) != Ok(false));
    inputs.requested = applying.map(|one| Requirement::clone(one)).collect();
    let resolver = Resolver::new(options)?;
    let locked = resolver.resolve_parsed(&wanted, options.no_deps);
    inputs
        .notes
        .extend(resolver.note(locked.as_deref().unwrap_or_default()));
    inputs.installing = Some(resolver.installing());
    let mut locked = locked?;
    // It may have another build of any package.
    for index in resolver.unreached() {
        let source = Source::OutOfReach(index);
        if locked.iter().all(|package| package.source != source) {
            locked.push(Locked {
                source,
                ..Locked::default()
            });
        }
    }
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
    let (fetcher, has_packages) = (Fetcher::of(options), !locked.is_empty());
    let is_plain = |package: &Locked| {
        let summary = |archive| {
            fetcher
                .source(archive)
                .is_ok_and(|summary| source_code::is_plain(&summary))
        };
        package.wheel.is_none()
            && (package.source == Source::Plain || package.archive.iter().any(summary))
    };
    let locked: Vec<_> = with_waiting_threads(|| {
        locked
            .into_par_iter()
            .filter(|package| !is_plain(package))
            .collect()
    });
    let target = options.target().ok();
    let python = target.as_ref().map(Target::python_release);
    let read = |package: &Locked| match package
        .wheel
        .as_ref()
        .map(|wheel| within_reach(wheel, options))
    {
        Some(Ok(inventory)) => Either::Left(inventory),
        Some(Err(error)) => Either::Right(NotRead {
            cause: error.to_string(),
            is_out_of_reach: true,
            ..not_read(package, None)
        }),
        None => Either::Right(not_read(package, target.as_ref())),
    };
    let (wheels, not_read): (Vec<_>, Vec<_>) =
        with_waiting_threads(|| locked.par_iter().with_max_len(1).partition_map(read));
    let mut inventory = as_environment(name, python.as_deref(), wheels);
    conda::vouch_for_other_libraries(&mut inventory);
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
            let causes = not_read.iter().take(MOST_CAUSES).map(clause).join("; ");
            let is_the_network = not_read.iter().any(|one| one.is_out_of_reach);
            return Inventory::unreadable(name, causes).with_fix(if is_the_network {
                NotRead::NETWORK_FIX
            } else {
                SOURCE_FIX
            });
        }
        [] if !has_packages => {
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
    let name = [&package.name]
        .into_iter()
        .chain(&package.version)
        .join(" ");
    NotRead {
        package: if name.is_empty() {
            "A part of it".to_owned()
        } else {
            name
        },
        is_out_of_reach: matches!(package.source, Source::OutOfReach(_)),
        cause: match (&package.source, target) {
            (Source::OutOfReach(index), _) => format!("the index {index} could not be reached"),
            (Source::Release, Some(target)) => format!("its release has no wheel for {target}"),
            (Source::Demanded, _) => "a no-binary setting has it built from source".to_owned(),
            _ => "it is source code".to_owned(),
        },
        is_the_project: package.source == Source::TheProject,
    }
}

/// What the `files` of `-r` ask for, as one would name it to an installer, and the options for that.
/// A lock file stands for its project, or else for the names of its packages.
pub fn requirements_in(
    files: &[PathBuf],
    options: &Options,
) -> Result<(Vec<Requirement>, Options), ResolveError> {
    let (mut given, mut all) = (Given::new(options), Vec::new());
    for path in files {
        let mut read = |path: &Path| {
            given
                .read(path)
                .map_err(|cause| ResolveError::BadQuestion(format!("{}: {cause}", name_of(path))))
        };
        if let Some((locked, _)) = read(path)? {
            let project = path.with_file_name("pyproject.toml");
            if conda::python_of(&locked).is_some() || !project.is_file() || read(&project).is_err()
            {
                all.extend(
                    locked
                        .iter()
                        .filter(|one| one.wheel.is_some())
                        .map(|one| Requirement::any(&name_for_pip(&one.name))),
                );
            }
        }
    }
    let Some(Requirements {
        packages,
        mut settings,
        ..
    }) = given.wanted
    else {
        return Ok((all, given.options));
    };
    let conditions = given.options.target()?.conditions(Default::default());
    let packages = packages
        .into_iter()
        .filter(|one| one.applies(&conditions) != Ok(false))
        .map(Wanted::without_marker)
        .collect_vec();
    all.extend(
        packages
            .iter()
            .filter(|one| one.is_from_an_index())
            .map(|one| Requirement::clone(one)),
    );
    settings.further.extend(packages);
    Ok((all, given.options.with_settings(settings)))
}

//! What a library needs beside its own code: side files, kpack archives and run-time compilers.

use std::collections::BTreeMap;

use kernfit_archive::{beside, split};
use kernfit_code::KpackLink;
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_scan::{
    Compiler, File, Inventory, Package,
    side_files::{SideFiles, System},
};
use kernfit_target::{
    Device, Lack, Route, Toolkits, Verdict,
    verdict::{Judgement, Scope},
};

use crate::package::Case;

pub(crate) struct MissingPiece {
    pub finding: Finding,
    /// The best that the package can be without it.
    pub verdict: Verdict,
    pub reason: String,
}

/// The files whose code was moved out into kpack archives.
pub(crate) fn split_files(package: &Package) -> impl Iterator<Item = &File> {
    package
        .files
        .iter()
        .filter(|file| file.code.kpack.is_some())
}

pub(crate) fn missing_pieces(
    case: &Case<'_>,
    judgement: &Judgement<'_>,
    inventory: &Inventory,
) -> Vec<MissingPiece> {
    let (Device::Amd { id, .. }, Scope::Package) = (&case.gpu.device, case.scope) else {
        return Vec::new();
    };
    let processor = &id.processor;
    // One folder may be filled by several packages, one for each GPU.
    let is_covered = |folder: &SideFiles| {
        let mut parts = inventory
            .side_files
            .iter()
            .filter(|it| it.folder == folder.folder);
        parts.any(|part| part.covers(processor))
    };
    let mut folders: Vec<_> = inventory
        .side_files
        .iter()
        .filter(|it| !is_covered(it))
        .collect();
    folders.sort_by_key(|it| &it.folder);
    folders.dedup_by_key(|it| &it.folder);
    let side_files = folders
        .into_iter()
        .filter_map(|folder| side_files(case, judgement, inventory, folder, processor));
    side_files
        .chain(archives(case, judgement, processor))
        .collect()
}

/// The library that loads `folder`: the nearest file of that name.
fn library_of<'a>(folder: &SideFiles, inventory: &'a Inventory) -> Option<(&'a Package, &'a File)> {
    let is_named_so = |file: &File| {
        let name = split(file.name()).1.to_lowercase();
        name.trim_start_matches("lib").split(['.', '-', '_']).next() == Some(&folder.library)
    };
    let shared_folders = |file: &File| {
        let parts = file.name().split('/').zip(folder.folder.split('/'));
        parts.take_while(|(a, b)| a == b).count()
    };
    let packages = inventory.packages.iter();
    let files = packages.flat_map(|package| package.files.iter().map(move |file| (package, file)));
    files
        .filter(|(_, file)| is_named_so(file))
        .max_by_key(|(_, file)| shared_folders(file))
}

fn side_files(
    case: &Case<'_>,
    judgement: &Judgement<'_>,
    inventory: &Inventory,
    folder: &SideFiles,
    processor: &str,
) -> Option<MissingPiece> {
    let library = library_of(folder, inventory);
    let is_ours = match library {
        Some((package, _)) => std::ptr::eq(package, case.package),
        None => folder.is_of(case.package),
    };
    let (own, others): (Vec<_>, Vec<_>) = (judgement.units.iter())
        .partition(|it| library.is_some_and(|(_, file)| file.name() == it.path));
    // A library that has no code for the GPU is not expected to have files for it.
    let is_for_others = !own.is_empty() && own.iter().all(|it| it.choice.route == Route::None);
    if !is_ours || is_for_others || judgement.verdict == Verdict::Fails {
        return None;
    }
    let (severity, verdict, effect) = match folder.system {
        System::Tensile if others.is_empty() => (Severity::Error, Verdict::Fails, "fails"),
        System::Tensile | System::Aotriton => (Severity::Error, Verdict::Partial, "fails"),
        // ROCm ships these for a few GPUs only, and MIOpen works on the others.
        System::Miopen => (
            Severity::Warning,
            Verdict::Native,
            "has to search and compile first",
        ),
    };
    let message = format!(
        "{} lacks {}, so a call to {} {effect} on {}. There are files for {}.",
        case.package.label(),
        folder.piece_for(processor),
        folder.library,
        case.gpu,
        words::some_of(&folder.processors, 12)
    );
    let fix = format!(
        "Install {}'s files for {processor}, or a build that has them.",
        folder.library
    );
    Some(MissingPiece {
        finding: Finding::new(rules::SIDE_FILES_MISSING, message, fix)
            .with_severity(severity)
            .in_file(&folder.folder),
        verdict,
        reason: format!("no {} files for {processor}", folder.library),
    })
}

fn archives(case: &Case<'_>, judgement: &Judgement<'_>, processor: &str) -> Option<MissingPiece> {
    let lacks_code = |file: &&File| {
        let mut units = judgement
            .units
            .iter()
            .filter(|it| it.path == file.name())
            .peekable();
        units.peek().is_none() || units.any(|it| it.choice.route == Route::None)
    };
    let files: Vec<_> = split_files(case.package).filter(lacks_code).collect();
    let line = |file: &&File| {
        let paths = file.code.kpack.iter().flat_map(|link| &link.search_paths);
        let paths = paths.map(|path| {
            beside(
                file.name(),
                &path.replace(KpackLink::PLACEHOLDER, processor),
            )
        });
        format!(
            "{} looks in {}",
            split(file.name()).1,
            words::some_of(paths, 2)
        )
    };
    let message = format!(
        "The code of {} was moved into kpack archives, and none here has it for {}.",
        case.package.label(),
        case.gpu
    );
    let fix = format!("Install the device package for {processor}, and check the two together.");
    let finding = Finding::new(rules::SIDE_FILES_MISSING, message, fix)
        .in_files(files.iter().map(|file| file.name()))
        .with_details(words::first_lines(
            files.iter().map(line).collect(),
            3,
            "file",
        ));
    let runs_at_all = judgement.units.iter().any(|it| it.choice.route.exists());
    (!files.is_empty()).then(|| MissingPiece {
        finding,
        verdict: if runs_at_all {
            Verdict::Partial
        } else {
            Verdict::Fails
        },
        reason: format!("no kpack archive for {processor}"),
    })
}

/// A package may bring several of one compiler, and picks the one that suits the GPU.
pub(crate) fn compilers(case: &Case<'_>) -> Vec<Finding> {
    if !matches!(case.gpu.device, Device::Nvidia { .. }) {
        return Vec::new();
    }
    let lack = |compiler: &Compiler| {
        let toolkits = Toolkits {
            cuda: Some(compiler.release),
            rocm: None,
        };
        let lack = toolkits.lack(&case.gpu.device.own_target());
        lack.filter(|lack| !matches!(lack, Lack::Renamed(_)))
    };
    let mut by_name: BTreeMap<&str, Vec<&Compiler>> = BTreeMap::new();
    for compiler in &case.package.compilers {
        by_name.entry(&compiler.name).or_default().push(compiler);
    }
    let finding = |(name, all): (&str, Vec<&Compiler>)| {
        let newest = all.iter().max_by_key(|it| it.release)?;
        let (rule, why, fix) =
            match lack(newest).filter(|_| all.iter().all(|it| lack(it).is_some()))? {
                Lack::DroppedIn(release) => (
                    rules::COMPILER_DROPPED_GPU,
                    "has dropped",
                    format!("Install a build whose {name} is older than {release}."),
                ),
                Lack::NotYet(first) => (
                    rules::COMPILER_TOO_OLD,
                    "is too old for",
                    format!("Install a build whose {name} is {first} or later."),
                ),
                _ => (
                    rules::COMPILER_TOO_OLD,
                    "is too old for",
                    format!("Install a newer {name}."),
                ),
            };
        let message = format!(
            "{name} {} in {} {why} {}, so kernels that are compiled while the program runs will fail.",
            newest.release,
            case.package.label(),
            case.gpu
        );
        let finding = Finding::new(rule, message, fix).in_file(&newest.file);
        Some(
            finding
                .for_gpu(&case.gpu.name)
                .in_package(&case.package.name),
        )
    };
    by_name.into_iter().filter_map(finding).collect()
}

//! What ROCm's libraries need beside their own code: side files and kpack archives.

use kernfit_archive::split;
use kernfit_report::Severity;
use kernfit_scan::{
    File, InputKind, Inventory, Package,
    side_files::{Coverage, SideFiles, System},
};
use kernfit_target::{Device, Route, Verdict, libraries::LibraryFile, verdict::Judgement};

use crate::{Cause, Problem, standing};

/// The one library that aborts without its Tensile files. Callers fall back from the others.
const ROCBLAS: &str = "rocblas";

pub(crate) fn causes<'a>(
    package: &'a Package,
    code: &Judgement<'a>,
    device: &Device,
    inventory: &'a Inventory,
) -> Vec<Cause<'a>> {
    let Device::Amd { id, .. } = device else {
        return Vec::new();
    };
    let mut causes = Vec::from_iter(missing_archives(package, code));
    if code.verdict == Verdict::Fails {
        return causes;
    }
    let mut folders: Vec<_> = inventory.side_files.iter().collect();
    folders.sort_by_key(|folder| &folder.folder);
    // One folder may be filled by several packages, one for each GPU.
    for parts in folders.chunk_by(|a, b| a.folder == b.folder) {
        let coverage = parts.iter().map(|part| part.covers(id)).max();
        if coverage != Some(Coverage::Yes) {
            causes.extend(uncovered(
                package,
                code,
                parts[0],
                coverage == Some(Coverage::No),
                inventory,
            ));
        }
    }
    if !inventory
        .side_files
        .iter()
        .any(|folder| folder.library == ROCBLAS)
    {
        let library = package
            .files
            .iter()
            .find(|file| is_named(file, ROCBLAS) && !is_for_other_gpus(file, code));
        // A library or a Debian package by itself may get them from another package.
        let is_alone = package.site.is_none()
            && (package.kind != kernfit_scan::PackageKind::Python
                || inventory
                    .inputs
                    .iter()
                    .all(|input| input.kind == InputKind::File));
        let severity = if is_alone {
            Severity::Warning
        } else {
            Severity::Error
        };
        causes.extend(
            library.map(|file| Cause::new(Problem::NoTensileFolder(file)).with_severity(severity)),
        );
    }
    causes
}

fn is_named(file: &File, library: &str) -> bool {
    match LibraryFile::parse(file.name()) {
        Some(known) => known.stem.split('_').next() == Some(library),
        None => {
            split(file.name())
                .1
                .to_lowercase()
                .trim_start_matches("lib")
                .split(['.', '-', '_'])
                .next()
                == Some(library)
        }
    }
}

/// A library that has no code for the GPU is not expected to have files for it.
fn is_for_other_gpus(file: &File, code: &Judgement<'_>) -> bool {
    let mut own = code
        .units
        .iter()
        .filter(|judged| judged.path == file.name())
        .peekable();
    own.peek().is_some() && own.all(|judged| judged.choice.route == Route::None)
}

/// The library that loads `folder`: the nearest file of that name.
fn library_of<'a>(folder: &SideFiles, inventory: &'a Inventory) -> Option<(&'a Package, &'a File)> {
    let shared_folders = |file: &File| {
        let parts = file.name().split('/').zip(folder.folder.split('/'));
        parts.take_while(|(a, b)| a == b).count()
    };
    let packages = inventory.packages.iter();
    let files = packages.flat_map(|package| package.files.iter().map(move |file| (package, file)));
    files
        .filter(|(_, file)| is_named(file, &folder.library))
        .max_by_key(|(_, file)| shared_folders(file))
}

fn uncovered<'a>(
    package: &Package,
    code: &Judgement<'_>,
    folder: &'a SideFiles,
    is_certain: bool,
    inventory: &Inventory,
) -> Option<Cause<'a>> {
    let library = library_of(folder, inventory);
    let is_ours = match library {
        Some((owner, file)) => std::ptr::eq(owner, package) && !is_for_other_gpus(file, code),
        None => folder.is_of(package),
    };
    let is_all_it_has =
        library.is_some_and(|(_, file)| code.units.iter().all(|judged| judged.path == file.name()));
    let severity = match folder.system {
        _ if !is_certain => Severity::Note,
        System::Tensile if folder.library == ROCBLAS || is_all_it_has => Severity::Error,
        _ => Severity::Warning,
    };
    is_ours.then(|| Cause::new(Problem::NoSideFiles { folder, is_certain }).with_severity(severity))
}

fn missing_archives<'a>(package: &'a Package, code: &Judgement<'_>) -> Option<Cause<'a>> {
    let lacks_code = |file: &&File| {
        let mut units = code
            .units
            .iter()
            .filter(|judged| judged.path == file.name())
            .peekable();
        units.peek().is_none() || units.any(|judged| judged.choice.route == Route::None)
    };
    let files: Vec<_> = standing::split_files(package).filter(lacks_code).collect();
    let runs_at_all = code.verdict != Verdict::Fails
        && code.units.iter().any(|judged| judged.choice.route.exists());
    let verdict = if runs_at_all {
        Verdict::Partial
    } else {
        Verdict::Fails
    };
    (!files.is_empty()).then(|| Cause::new(Problem::NoArchive(files)).at_best(verdict))
}

//! What ROCm's libraries need beside their own code: side files and kpack archives.

use kernfit_model::{File, InputKind, PackageKind, SideFiles, System, paths::split};
use kernfit_report::Severity;
use kernfit_target::{
    Device, Fit, Kind, Route, Target, Verdict, amd::TargetId, fit, libraries::LibraryFile,
};

use crate::{Cause, Graph, Judgement, Member, Problem};

/// The one library that aborts without its Tensile files. Callers fall back from the others.
const ROCBLAS: &str = "rocblas";

pub(crate) fn causes<'a>(
    package: &'a Member,
    code: &Judgement<'a>,
    device: &Device,
    graph: &'a Graph,
) -> Vec<Cause<'a>> {
    let Device::Amd { id, .. } = device else {
        return Vec::new();
    };
    let mut causes = Vec::from_iter(missing_archives(package, code));
    if code.verdict == Verdict::Fails {
        return causes;
    }
    for folder in &graph.side_files {
        let found = coverage(folder, id);
        if found != Coverage::Yes {
            let is_certain = found == Coverage::No;
            causes.extend(uncovered(package, code, folder, is_certain, graph));
        }
    }
    if graph.side_files.iter().all(|one| one.library != ROCBLAS) {
        let library = package
            .files
            .iter()
            .find(|file| is_named(file, ROCBLAS) && !is_for_other_gpus(file, code));
        // A library or a Debian package by itself may get them from another package.
        let are_files = graph.inputs.iter().all(|one| one.kind == InputKind::File);
        let is_alone = package.site.is_none() && (package.kind != PackageKind::Python || are_files);
        let cause = library.map(Problem::NoTensileFolder).map(Cause::new);
        causes.extend(cause.map(|cause| cause.error_if(!is_alone, Severity::Warning)));
    }
    causes
}

/// Whether a folder has files for a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Coverage {
    /// It has none for the GPU.
    No,
    /// They are named for its family, of which a release may leave members out.
    Perhaps,
    /// It has those that the library looks for.
    Yes,
}

fn coverage(folder: &SideFiles, gpu: &TargetId) -> Coverage {
    let (processor, device) = (gpu.processor.as_str(), Device::amd(gpu.clone()));
    let coverage = |name: &String| {
        let is_its_family = name.len() == processor.len()
            && name
                .bytes()
                .zip(processor.bytes())
                .all(|(named, own)| named == own || named == b'x');
        let is_generic = name.ends_with("generic")
            && fit(Kind::Hsaco, &Target::from_name(name), &device, None) == Fit::Native;
        if name == processor || name == SideFiles::ANY || is_generic {
            Coverage::Yes
        } else if is_its_family {
            Coverage::Perhaps
        } else {
            Coverage::No
        }
    };
    let best = folder.processors.iter().map(coverage).max();
    best.unwrap_or(Coverage::No)
}

fn is_named(file: &File, library: &str) -> bool {
    match LibraryFile::parse(file.name()) {
        Some(known) => known.stem.split('_').next() == Some(library),
        None => {
            let name = split(file.name()).1.to_lowercase();
            name.trim_start_matches("lib").split(['.', '-', '_']).next() == Some(library)
        }
    }
}

/// A library that has no code for the GPU is not expected to have files for it.
fn is_for_other_gpus(file: &File, code: &Judgement<'_>) -> bool {
    let routes = code.routes_in(file.name());
    !routes.is_empty() && routes.iter().all(|route| *route == Route::None)
}

/// The library that loads `folder`: the nearest file of that name.
fn library_of<'a>(folder: &SideFiles, graph: &'a Graph) -> Option<(&'a Member, &'a File)> {
    let shared_folders = |file: &File| {
        let parts = file.name().split('/').zip(folder.folder.split('/'));
        parts.take_while(|(a, b)| a == b).count()
    };
    let packages = graph.members().iter();
    let files = packages.flat_map(|package| package.files.iter().map(move |file| (package, file)));
    files
        .filter(|(_, file)| is_named(file, &folder.library))
        .max_by_key(|(_, file)| shared_folders(file))
}

fn uncovered<'a>(
    package: &Member,
    code: &Judgement<'_>,
    folder: &'a SideFiles,
    is_certain: bool,
    graph: &Graph,
) -> Option<Cause<'a>> {
    // Most packages have nothing to do with the folder, and are spared the search.
    let is_its_library = |file| is_named(file, &folder.library);
    if !folder.is_of(package) && !package.files.iter().any(is_its_library) {
        return None;
    }
    let library = library_of(folder, graph);
    let is_ours = match library {
        Some((owner, file)) => owner == package && !is_for_other_gpus(file, code),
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

fn missing_archives<'a>(package: &'a Member, code: &Judgement<'_>) -> Option<Cause<'a>> {
    let lacks_code = |file: &&File| {
        let routes = code.routes_in(file.name());
        routes.is_empty() || routes.contains(&Route::None)
    };
    let files: Vec<_> = package.split_files().filter(lacks_code).collect();
    let runs_at_all = code.verdict != Verdict::Fails
        && code.units.iter().any(|judged| judged.choice.route.exists());
    let verdict = if runs_at_all {
        Verdict::Partial
    } else {
        Verdict::Fails
    };
    (!files.is_empty()).then(|| Cause::new(Problem::NoArchive(files)).at_best(verdict))
}

//! The files at which loading a package begins. Any other file of it is a plug-in, unless one of
//! these links it.

use std::collections::HashSet;

use itertools::Itertools;
use kernfit_model::{Call, PackageKind, paths::split};
use kernfit_target::{
    Vendor, alternatives,
    libraries::{LibraryFile, LibraryRole},
    statements::RunTimeCompiler,
};

use crate::{Graph, Held, Member, member::frameworks_linked_by};

/// Some wheels have a module for each Python, and Python takes only those with its own tag.
fn importable(package: &Member) -> impl Iterator<Item = Held<'_>> {
    package.held().filter(|held| {
        let tag = held.binary.path.split_once(".cpython-");
        let tag = tag.and_then(|(_, rest)| rest.split('-').next());
        let versions = tag.zip(package.python.as_ref());
        versions
            .is_none_or(|(tag, python)| tag.trim_end_matches(['t', 'm']) == python.replace('.', ""))
    })
}

/// The files at `paths`, which hold its main code, after the modules that bind those to Python.
pub(crate) fn of_main_code<'a>(package: &'a Member, paths: &HashSet<&str>) -> Vec<Held<'a>> {
    // Beside code that stands alone, the operators for some framework are an option.
    let is_an_adapter = |held: &Held<'_>| {
        package.kind != PackageKind::File
            && frameworks_linked_by(held.binary).any(|name| !package.cannot_do_without(name))
    };
    let mut main = importable(package)
        .filter(|held| paths.contains(&*held.binary.path))
        .collect_vec();
    if !main.iter().all(is_an_adapter) {
        main.retain(|held| !is_an_adapter(held));
    }
    let (mut reaching, mut done) = (main.clone(), 0);
    while let Some(linked) = reaching.get(done).map(|held| held.binary) {
        let links_it = |held: &Held<'_>| {
            held.binary
                .links
                .needed
                .iter()
                .any(|name| linked.is_called(name))
        };
        let more = importable(package).filter(|held| links_it(held) && !reaching.contains(held));
        reaching.extend(more.collect_vec());
        done += 1;
    }
    let bindings = reaching.into_iter().skip(main.len());
    let bindings = bindings
        .filter(|held| held.binary.links.is_python_module && !is_an_adapter(held))
        .collect_vec();
    // A framework starts with its bindings. Its further modules with kernels are imported on demand.
    main.retain(|held| {
        package.framework.is_none() || bindings.is_empty() || !held.binary.links.is_python_module
    });
    // Python imports a package's modules before their code opens its other files.
    let roots = bindings.into_iter().chain(main);
    roots
        .sorted_by_key(|held| !held.binary.links.is_python_module)
        .collect()
}

/// A file such as `addon_torch29.so` is opened only beside the release of the framework that it names.
fn is_for_another_release(held: Held<'_>, graph: &Graph) -> bool {
    let file = split(&held.binary.path).1;
    graph.frameworks().any(|installed| {
        let after_name = installed.framework.and_then(|name| file.rsplit_once(name));
        let digits = after_name
            .and_then(|(_, rest)| rest.split(|letter: char| !letter.is_ascii_digit()).next());
        let release = installed
            .version
            .as_ref()
            .map(|version| version.split('.').take(2).join(""));
        digits
            .zip(release)
            .is_some_and(|(named, own)| named.len() > 1 && named != own)
    })
}

/// Those of a package without kernels: the files that call its compiler or extend its framework, or
/// else those that link the GPU library which it links most.
pub(crate) fn without_kernels<'a>(
    package: &'a Member,
    vendor: Vendor,
    is_main: bool,
    graph: &Graph,
) -> Vec<Held<'a>> {
    let is_own = |held: &Held<'_>| held.known.is_none_or(|file| !file.library.is_third_party());
    let own =
        importable(package).filter(|held| is_own(held) && !is_for_another_release(*held, graph));
    let own = own.collect_vec();
    let compilers = package.run_time_compilers(vendor);
    let ways = [
        (Call::NvrtcCompile, RunTimeCompiler::Nvrtc),
        (Call::HiprtcCompile, RunTimeCompiler::Hiprtc),
    ];
    let is_telling = |held: &Held<'_>| {
        let compiles =
            |(call, with): &_| held.binary.links.calls.contains(call) && compilers.contains(with);
        (is_main && ways.iter().any(compiles))
            || frameworks_linked_by(held.binary).any(|name| package.cannot_do_without(name))
    };
    let telling = own.iter().copied().filter(is_telling).collect_vec();
    if !telling.is_empty() {
        return telling;
    }
    let is_for_the_gpu = |name: &&String| match LibraryFile::parse(name) {
        Some(file) => {
            file.library.vendor == Some(vendor) && file.library.role != LibraryRole::Driver
        }
        None => graph
            .files_called(name)
            .any(|held| held.package != package && held.package.has_own_kernels),
    };
    let modules = own
        .iter()
        .copied()
        .filter(|held| held.binary.links.is_python_module)
        .collect_vec();
    let mut candidates = if modules.is_empty() || is_main {
        own
    } else {
        modules
    };
    candidates.retain(|held| alternatives::tag(&held.binary.path).is_none());
    let names = candidates.iter().flat_map(|held| &held.binary.links.needed);
    let counts = names
        .counts()
        .into_iter()
        .filter(|(name, _)| is_for_the_gpu(name));
    // Where fewer than half of its files link it, the GPU is an option that an import may not touch.
    let commonest = counts
        .max_by_key(|(name, count)| (*count, *name))
        .filter(|(_, count)| is_main || count * 2 >= candidates.len());
    candidates
        .retain(|held| commonest.is_some_and(|(name, _)| held.binary.links.needed.contains(name)));
    candidates
}

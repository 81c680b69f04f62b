//! Symbols and symbol versions that a loaded library needs, and that its provider lacks.

use std::cmp::Reverse;

use itertools::Itertools;
use kernfit_model::{Imports, is_system_library, paths::split};
use kernfit_target::libraries::{LibraryFile, LibraryRole};

use crate::{
    Cause, Graph, Held, Member, Problem,
    loader::{Found, Linkage},
};

pub(crate) fn causes<'a>(linkage: &Linkage<'a>, graph: &'a Graph) -> Vec<Cause<'a>> {
    let mut problems = Vec::new();
    for user in linkage.loaded.iter().copied() {
        for imports in &user.binary.links.imports {
            match imports
                .library
                .as_ref()
                .map(|name| linkage.linked_as(user, name))
            {
                Some(provider) => problems.extend(
                    provider
                        .and_then(|provider| from_one_library(user, imports, provider, linkage)),
                ),
                None => problems.extend(from_anywhere(user, imports, linkage, graph)),
            }
        }
    }
    problems.extend(too_old(linkage));
    problems.into_iter().map(Cause::new).collect()
}

/// For each runtime library of the system, the latest of the needed versions that it lacks.
fn too_old<'a>(linkage: &Linkage<'a>) -> Vec<Problem<'a>> {
    let mut lacking = Vec::new();
    for need in linkage
        .needs
        .iter()
        .filter(|need| is_system_library(need.names[0]))
    {
        let versions = need.user.binary.links.versions_needed.get(need.names[0]);
        if let (Found::Loaded(provider), Some(versions)) = (need.found, versions) {
            let own = &provider.binary.links.versions;
            let absent = versions
                .iter()
                .filter(|version| !own.is_empty() && !own.contains(version));
            lacking.extend(absent.map(|version| (need.user, provider, version.as_str())));
        }
    }
    let numbers = |version: &str| {
        version
            .split(['_', '.'])
            .flat_map(str::parse::<u32>)
            .collect_vec()
    };
    lacking.sort_by_key(|(_, _, version)| Reverse(numbers(version)));
    let latest = lacking
        .into_iter()
        .unique_by(|(_, provider, _)| &provider.binary.path);
    latest
        .map(|(user, provider, version)| Problem::TooOld {
            user,
            provider,
            version,
        })
        .collect()
}

/// A versioned ELF symbol, and every Windows import, names its library.
fn from_one_library<'a>(
    user: Held<'a>,
    imports: &'a Imports,
    provider: Held<'a>,
    linkage: &Linkage<'a>,
) -> Option<Problem<'a>> {
    let (links, version) = (&provider.binary.links, imports.version.as_deref());
    let is_the_drivers = provider
        .known
        .is_some_and(|file| file.library.role == LibraryRole::Driver);
    links.exports.as_ref().filter(|_| !is_the_drivers)?;
    let lacks_version = version.is_some_and(|version| {
        !links.versions.is_empty() && !links.versions.iter().any(|own| own == version)
    });
    // ELF takes a symbol of the right version from any loaded library.
    let others = || linkage.loaded.iter().filter(|_| version.is_some());
    let is_missing = |symbol: &&str| {
        lacks_version
            || !(links.defines(symbol, version)
                || others().any(|other| other.binary.links.defines(symbol, version)))
    };
    let symbols: Vec<_> = imports
        .symbols
        .iter()
        .map(String::as_str)
        .filter(is_missing)
        .collect();
    (!symbols.is_empty()).then(|| Problem::Symbols {
        user,
        provider,
        version: version.filter(|_| lacks_version),
        symbols,
    })
}

/// The one of `linked` whose name `symbol` begins with, as `ncclAllReduce` and `c10::Error` do.
fn namesake<'a>(symbol: &str, linked: &[Held<'a>]) -> Option<Held<'a>> {
    let name = match symbol.strip_prefix("_Z") {
        Some(mangled) => mangled
            .trim_start_matches(|letter: char| letter.is_ascii_uppercase())
            .trim_start_matches(|letter: char| letter.is_ascii_digit()),
        None => symbol.trim_start_matches('_'),
    };
    let name = name.to_ascii_lowercase();
    let stem = |held: &Held<'a>| {
        let file = split(&held.binary.path).1.trim_start_matches("lib");
        file.split(['.', '-', '_'])
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase()
    };
    let fitting = linked
        .iter()
        .copied()
        .filter(|held| stem(held).len() > 2 && name.starts_with(&stem(held)));
    fitting.max_by_key(|held| stem(held).len())
}

/// Any loaded library may have a symbol without a version, so one is called missing only if no library
/// of the input has it. It is laid on the linked library that it is named after, or else on the
/// framework. Where it is neither's, a library that was not read may have it.
fn from_anywhere<'a>(
    user: Held<'a>,
    imports: &'a Imports,
    linkage: &Linkage<'a>,
    graph: &'a Graph,
) -> Vec<Problem<'a>> {
    let is_the_drivers = |name: &str| {
        LibraryFile::parse(name).is_some_and(|file| file.library.role == LibraryRole::Driver)
    };
    let names = user.binary.links.needed.iter();
    let names = names.filter(|name| !is_system_library(name) && !is_the_drivers(name));
    let read = |name: &String| {
        linkage
            .linked_as(user, name)
            .filter(|held| held.binary.links.exports.is_some())
    };
    let linked = names.clone().filter_map(read).collect_vec();
    let is_all_read = linked.len() == names.clone().count();
    let foreign = linked
        .iter()
        .copied()
        .filter(|held| held.package != user.package)
        .collect_vec();
    // C libraries, which are most of those that are not read, have no mangled names.
    let is_the_frameworks = |symbol: &str| symbol.starts_with("_Z");
    // A library with versions would have given the symbol one.
    let likeliest = foreign.iter().copied().min_by_key(|held| {
        (
            held.package.framework.is_none(),
            !held.binary.links.versions.is_empty(),
        )
    });
    let is_wholly_read = |package: &Member| {
        let all = names
            .clone()
            .filter_map(|name| linkage.linked_as(user, name));
        all.filter(|held| held.package == package)
            .all(|held| held.binary.links.exports.is_some())
    };
    let provider = |symbol: &str| {
        let is_sure = |held: &Held<'a>| {
            is_all_read || (held.package.framework.is_some() && is_the_frameworks(symbol))
        };
        let provider = namesake(symbol, &foreign).or(likeliest.filter(is_sure));
        provider.filter(|held| is_wholly_read(held.package))
    };
    let file_name = |held: &Held<'a>| {
        held.binary
            .links
            .soname
            .as_deref()
            .unwrap_or(split(&held.binary.path).1)
    };
    let is_shadowed = |held: &Held<'a>| {
        linked
            .iter()
            .any(|taken| taken != held && file_name(taken) == file_name(held))
    };
    let is_defined = |symbol: &str| {
        let has_it = |held: &&Held<'a>| held.binary.links.defines(symbol, None);
        graph.held().filter(|held| has_it(&held)).any(|held| {
            graph.can_see(user.package, held.package)
                && (!is_shadowed(&held) || held.package.site.is_none())
        })
    };
    let mut missing: Vec<(Held<'a>, Vec<&str>)> = Vec::new();
    for symbol in imports
        .symbols
        .iter()
        .filter(|one| !foreign.is_empty() && !may_be_the_systems(one))
    {
        if !linked
            .iter()
            .any(|held| held.binary.links.defines(symbol, None))
            && let Some(provider) = provider(symbol).filter(|_| !is_defined(symbol))
        {
            match missing
                .iter_mut()
                .find(|(known, _)| known.package == provider.package)
            {
                Some((_, symbols)) => symbols.push(symbol),
                None => missing.push((provider, vec![symbol])),
            }
        }
    }
    let problem = |(provider, symbols)| Problem::Symbols {
        user,
        provider,
        version: None,
        symbols,
    };
    missing.into_iter().map(problem).collect()
}

/// Libraries often use the C and C++ runtimes, OpenMP, MPI or the driver without linking them, and zlib's symbols have no version.
fn may_be_the_systems(symbol: &str) -> bool {
    const STARTS: [&str; 21] = [
        "deflate",
        "inflate",
        "zlib",
        "zError",
        "gz",
        "compressBound",
        "get_crc_table",
        "pthread_",
        "sem_",
        "shm_",
        "clock_",
        "timer_",
        "aio_",
        "mq_",
        "omp_",
        "GOMP_",
        "MPI_",
        "PMPI_",
        "nvml",
        "_ITM_",
        "_Unwind_",
    ];
    if let Some(mangled) = symbol.strip_prefix("_Z") {
        let name = mangled.trim_start_matches(['T', 'V', 'I', 'N', 'K', 'G', 'R', 'O']);
        // The standard library's names begin with `S`, and operators and built-in types with no length.
        return !name.starts_with(|c: char| c.is_ascii_digit())
            || name.starts_with("9__gnu_cxx")
            || name.starts_with("10__cxxabiv1");
    }
    let is_the_drivers = symbol
        .strip_prefix("cu")
        .is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let is_reserved = symbol.starts_with("__")
        && !["__cuda", "__hip", "__nv"]
            .iter()
            .any(|start| symbol.starts_with(start));
    let is_one_plain_word = symbol
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    is_the_drivers
        || is_reserved
        || is_one_plain_word
        || STARTS.iter().any(|start| symbol.starts_with(start))
}

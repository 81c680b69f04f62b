//! Symbols and symbol versions that a loaded library needs, and that its provider lacks.

use kernfit_model::{Imports, is_system_library, paths::split};
use kernfit_target::libraries::{LibraryFile, LibraryRole};

use crate::{Cause, Graph, Held, Problem, loader::Linkage};

pub(crate) fn causes<'a>(linkage: &Linkage<'a>, graph: &'a Graph) -> Vec<Cause<'a>> {
    let mut causes = Vec::new();
    for user in &linkage.loaded {
        for imports in &user.binary.links.imports {
            let problem = match &imports.library {
                Some(name) => linkage
                    .linked_as(*user, name)
                    .and_then(|provider| from_one_library(*user, imports, provider, linkage)),
                None => from_anywhere(*user, imports, linkage, graph),
            };
            causes.extend(problem.map(Cause::new));
        }
    }
    causes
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

/// Any loaded library may have a symbol without a version. So one is called missing only if every
/// library that `user` links has been read, and no other library of the input has it either.
fn from_anywhere<'a>(
    user: Held<'a>,
    imports: &'a Imports,
    linkage: &Linkage<'a>,
    graph: &'a Graph,
) -> Option<Problem<'a>> {
    let is_the_drivers = |name: &str| {
        LibraryFile::parse(name).is_some_and(|file| file.library.role == LibraryRole::Driver)
    };
    let names = user
        .binary
        .links
        .needed
        .iter()
        .filter(|name| !is_system_library(name) && !is_the_drivers(name));
    let linked: Vec<_> = names
        .map(|name| linkage.linked_as(user, name))
        .collect::<Option<_>>()?;
    if linked
        .iter()
        .any(|held| held.binary.links.exports.is_none())
    {
        return None;
    }
    // A library with versions would have given the symbol one.
    let foreign = linked.iter().filter(|held| held.package != user.package);
    let provider = *foreign.min_by_key(|held| {
        (
            held.package.framework.is_none(),
            !held.binary.links.versions.is_empty(),
        )
    })?;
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
        linked.iter().any(|held| has_it(&held))
            || graph.held().filter(|held| has_it(&held)).any(|held| {
                graph.can_see(user.package, held.package)
                    && (!is_shadowed(&held) || held.package.site.is_none())
            })
    };
    let symbols: Vec<_> = imports
        .symbols
        .iter()
        .map(String::as_str)
        .filter(|symbol| !may_be_the_systems(symbol) && !is_defined(symbol))
        .collect();
    (!symbols.is_empty()).then_some(Problem::Symbols {
        user,
        provider,
        version: None,
        symbols,
    })
}

/// Libraries often use the C and C++ runtimes, OpenMP, MPI or the driver without linking them.
fn may_be_the_systems(symbol: &str) -> bool {
    const STARTS: [&str; 14] = [
        "pthread_", "sem_", "shm_", "clock_", "timer_", "aio_", "mq_", "omp_", "GOMP_", "MPI_",
        "PMPI_", "nvml", "_ITM_", "_Unwind_",
    ];
    if let Some(mangled) = symbol.strip_prefix("_Z") {
        let name = mangled.trim_start_matches(['T', 'V', 'I', 'N', 'K', 'G']);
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

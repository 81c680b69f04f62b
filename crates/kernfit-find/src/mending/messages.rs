//! What the real message of a failed load calls for, where no prediction explains it. Only loading again can prove such a move.

use itertools::Itertools;
use kernfit_judge::{Graph, Member};
use kernfit_model::{PackageKind, Preload, Requirement};
use kernfit_target::{libraries::LibraryFile, table::rows};
use lazy_regex::regex;

/// What is lacking.
pub(super) enum Lack {
    /// It is installed where the package does not look.
    Reach(Vec<Preload>),
    Package(Requirement),
    /// A name in a module of this package, which is of too early or too late a release.
    NameIn(String),
}

/// A module's name is no safe guess at a package's, which anybody may have registered. So only those of a table count.
pub(super) fn lack(message: &str, package: &Member, graph: &Graph) -> Option<Lack> {
    let is_met = |wanted: &Requirement| {
        let mut versions = graph.named(&wanted.name).flat_map(|one| &one.version);
        versions.any(|own| own.parse().is_ok_and(|own| wanted.versions.contains(&own)))
    };
    let mut known = rows(include_str!("../../data/lacking.tsv"))
        .filter(|[text, _, _source]: &[&str; 3]| message.contains(text))
        .flat_map(|[_, requirement, _]| requirement.parse());
    if let Some(wanted) = known.find(|wanted| !is_met(wanted)) {
        return Some(Lack::Package(wanted));
    }
    let absent =
        regex!(r"module '(\w+)[\w.]*' has no attribute|cannot import name '\w+' from '(\w+)");
    if let Some(found) = absent.captures(message) {
        let (_, [module]) = found.extract();
        let has_it = |one: &&Member| one.python_code.modules.iter().any(|own| own == module);
        let owner = graph.members().iter().filter(has_it).exactly_one().ok()?;
        // Other packages are built for a framework, so a guess does not move it.
        let may_move = owner.id != package.id && owner.framework.is_none();
        return (may_move && owner.kind == PackageKind::Python)
            .then(|| Lack::NameIn(owner.canonical.clone()));
    }
    // The loader's words, and those of NVIDIA's cuda-pathfinder.
    let missed = regex!(r#"([^\s/:]+): cannot open shared object|Failure finding "([^"]+)""#);
    let (_, [name]) = missed.captures(message)?.extract();
    if let Some(held) = graph
        .held()
        .find(|held| held.package.is_installable() && held.binary.is_called(name))
    {
        return Some(Lack::Reach(Preload::with_its_parts(
            package,
            held.package,
            held.binary,
        )));
    }
    let file = LibraryFile::parse(name)?;
    // Where the name fits several toolkits, the one that most installed libraries are of is meant.
    let installed = graph.held().filter_map(|held| held.known);
    let counts = installed.flat_map(|one| one.toolkits()).counts();
    let toolkits = match file.major {
        Some(_) => file.toolkits(),
        None => counts.keys().copied().collect(),
    };
    let toolkit = toolkits
        .into_iter()
        .max_by_key(|major| (counts.get(major), *major))?;
    let wanted = file.library.pip_package(toolkit)?;
    wanted.parse().ok().map(Lack::Package)
}

//! What the real message of a failed load calls for, where no prediction explains it. Only loading again can prove such a move.

use kernfit_judge::{Graph, Member};
use kernfit_model::{Preload, Requirement};
use kernfit_target::{libraries::LibraryFile, table::rows};
use lazy_regex::regex;

/// What is lacking.
pub(super) enum Lack {
    /// It is installed where the package does not look.
    Reach(Vec<Preload>),
    Package(Requirement),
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
    let name = regex!(r"([^\s/:]+): cannot open shared object").captures(message)?;
    if let Some(held) = graph
        .held()
        .find(|held| held.package.is_installable() && held.binary.is_called(&name[1]))
    {
        return Some(Lack::Reach(Preload::with_its_parts(
            package,
            held.package,
            held.binary,
        )));
    }
    let file = LibraryFile::parse(&name[1])?;
    file.library
        .pip_package(*file.toolkits().last()?)?
        .parse()
        .ok()
        .map(Lack::Package)
}

//! Loading each GPU package of a stack in turn, as a program would.

use std::collections::HashSet;

use itertools::Itertools;
use kernfit_model::paths::split;
use kernfit_target::{Vendor, statements::Fact};

use crate::{
    Graph, Held, Member,
    loader::{Linkage, Loader},
    roots,
    standing::Standings,
    symbols,
};

/// One package, as it would be loaded.
#[derive(Clone, Debug)]
pub(crate) struct Load<'a> {
    pub package: &'a Member,
    pub roots: Vec<Held<'a>>,
    /// Whether its roots hold kernels, so that the GPU cannot be used without them.
    pub has_kernels: bool,
    pub linkage: Linkage<'a>,
}

/// Frameworks come first, since the others are imported after them. `main_paths` gives the files with
/// a package's main code.
pub(crate) fn all<'a>(
    graph: &'a Graph,
    vendor: Vendor,
    standings: &Standings<'a>,
    main_paths: impl Fn(&Member) -> HashSet<&'a str>,
) -> Vec<Load<'a>> {
    let load = |package: &'a Member| {
        let (is_main, linkage) = (standings.is_main(package), Linkage::default());
        let is_a_user = !package.has_own_kernels
            && !package.is_helper()
            && !package.is_toolkit
            && (package.is_extension() || !package.python_code.modules.is_empty());
        let paths = if is_main {
            main_paths(package)
        } else {
            HashSet::new()
        };
        let roots = match paths.is_empty() {
            _ if package.has_optional_code() || !(is_main || is_a_user) => Vec::new(),
            true => roots::without_kernels(package, vendor, is_main, graph),
            false => roots::of_main_code(package, &paths),
        };
        (is_main || !roots.is_empty()).then_some(Load {
            package,
            roots,
            has_kernels: !paths.is_empty(),
            linkage,
        })
    };
    let mut loads = graph.members().iter().filter_map(load).collect_vec();
    loads.sort_by_key(|load| (load.package.framework.is_none(), !load.has_kernels));
    let ids: HashSet<_> = loads.iter().map(|load| load.package.id).collect();
    let answers_for_itself = |other: &Member| ids.contains(&other.id) || other.framework.is_some();
    let mut loader = Loader::new(graph);
    for Load {
        package,
        roots,
        has_kernels,
        linkage,
    } in &mut loads
    {
        let link = |roots: &[Held<'a>]| loader.load(package, roots, answers_for_itself);
        if !*has_kernels {
            *roots = one_of_each_series(roots, |root| faults(&link(&[root]), graph));
        }
        let (own, foreign): (Vec<_>, Vec<_>) = loaded_ahead(package, graph)
            .into_iter()
            .partition(|held| held.package == *package);
        *linkage = link(&[&own[..], roots].concat());
        if let Some(framework) = package.framework {
            // It goes on where one of those does not load.
            let ahead = foreign.iter().map(|held| link(&[*held])).collect_vec();
            for linkage in [&*linkage]
                .into_iter()
                .chain(ahead.iter().filter(|one| faults(one, graph) == 0))
            {
                loader.preload(framework, linkage);
            }
        }
    }
    loads
}

/// How many things would keep it from loading.
fn faults<'a>(linkage: &Linkage<'a>, graph: &'a Graph) -> usize {
    let lacking = linkage
        .needs
        .iter()
        .filter(|need| need.is_essential() && need.found.is_out_of_reach());
    let is_judged = |name: &str| !kernfit_model::is_system_library(name);
    lacking.filter(|need| is_judged(need.names[0])).count() + symbols::causes(linkage, graph).len()
}

/// Files whose names differ only by a number are built for several releases of something, and are
/// tried in turn.
fn one_of_each_series<'a>(roots: &[Held<'a>], faults: impl Fn(Held<'a>) -> usize) -> Vec<Held<'a>> {
    let series = |held: &&Held<'a>| {
        held.binary
            .path
            .replace(|letter: char| letter.is_ascii_digit(), "")
    };
    let best = |group: Vec<&Held<'a>>| match group[..] {
        [only] => Some(*only),
        _ => group
            .into_iter()
            .copied()
            .rev()
            .min_by_key(|held| faults(*held)),
    };
    let chosen = roots
        .iter()
        .into_group_map_by(series)
        .into_values()
        .filter_map(best);
    chosen.sorted_by_key(|held| held.position).collect()
}

/// The libraries that `package` is stated to load by their paths as it starts. Of several versions it
/// meets the oldest first.
fn loaded_ahead<'a>(package: &'a Member, graph: &'a Graph) -> Vec<Held<'a>> {
    let starts = package.facts().flat_map(|fact| match fact {
        Fact::Preloads(starts) => starts.as_slice(),
        _ => &[],
    });
    let meant = |start: &&str| {
        let is_its_own = |held: &Held<'a>| {
            held.package == package
                || (held.package.is_toolkit
                    && held.package.kind == package.kind
                    && held.package.site == package.site)
        };
        let copies = graph
            .held()
            .filter(|held| is_its_own(held) && split(&held.binary.path).1.starts_with(start));
        copies.min_by_key(|held| held.known.and_then(|file| file.major))
    };
    starts.filter_map(meant).collect()
}

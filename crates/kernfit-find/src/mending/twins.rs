//! The same package for another release of CUDA, or for another vendor.

use std::{collections::BTreeSet, sync::LazyLock};

use itertools::Itertools;
use kernfit_catalogue::CUDA_MAJORS;
use kernfit_judge::{Graph, Member};
use kernfit_model::{Package, PackageKind, Requirement, marker::Conditions};
use kernfit_target::{Vendor, table::rows};
use lazy_regex::{Regex, regex};

use super::state::{State, version_in};

fn cuda_in_name() -> &'static Regex {
    regex!(r"-(cu|cuda-?)1\d(x?\b)")
}

/// The builds of the project that `name` is one of, each with the vendor that it is for.
fn stated(name: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    static TABLE: LazyLock<Vec<[&str; 4]>> =
        LazyLock::new(|| rows(include_str!("../../data/twins.tsv")).collect());
    let project = TABLE.iter().find(|row| row[0] == name).map(|row| row[1]);
    TABLE
        .iter()
        .filter(move |row| Some(row[1]) == project)
        .map(|row| (row[0], row[2]))
}

/// The names under which a twin of `name` for `vendor` may be published.
pub(crate) fn of(name: &str, vendor: Vendor) -> BTreeSet<String> {
    let for_cuda = |major| {
        cuda_in_name()
            .replace(name, format!("-${{1}}{major}${{2}}"))
            .into_owned()
    };
    let by_name = CUDA_MAJORS
        .into_iter()
        .filter(|_| vendor == Vendor::Nvidia)
        .map(for_cuda);
    let by_table = stated(name)
        .filter(|(_, own)| *own == vendor.to_string())
        .map(|(other, _)| other.to_owned());
    by_name
        .chain(by_table)
        .filter(|other| other != name)
        .collect()
}

/// Packages that are named for a CUDA release and require each other change it together, led by the outermost.
pub(super) fn head_of_family<'a>(package: &'a Member, graph: &'a Graph) -> &'a Member {
    let is_named_so =
        |one: &Member| one.is_installable() && cuda_in_name().is_match(&one.canonical);
    let user = |used: &&'a Member| {
        let mut users = graph.users(used).map(|(user, _)| user);
        users.find(|user| is_named_so(used) && is_named_so(user) && graph.requires(user, used))
    };
    let chain = std::iter::successors(Some(package), user);
    chain.take(graph.members().len()).last().unwrap_or(package)
}

/// Whether `new` is a twin of `old` that cannot be installed beside it. `shared` says which modules other packages have too.
pub(super) fn collide(
    old: (&str, &Package),
    new: (&str, &Package),
    is_shared: impl Fn(&String) -> bool,
) -> bool {
    let stem = |name| cuda_in_name().replace(name, "");
    let has_file = |path: &String| old.1.binaries.iter().any(|binary| binary.path == *path);
    let has_module =
        |module: &String| old.1.python_code.modules.contains(module) && !is_shared(module);
    old.0 != new.0
        && (stem(old.0) == stem(new.0) || stated(old.0).any(|(other, _)| other == new.0))
        && (new.1.binaries.iter().any(|binary| has_file(&binary.path))
            || (new
                .1
                .binaries
                .iter()
                .all(|binary| binary.library().is_none())
                && new.1.python_code.modules.iter().any(has_module)))
}

/// What `package` requires only with `extra`.
fn of_extra(package: &Package, extra: &str, conditions: &Conditions) -> Vec<Requirement> {
    let conditions = Conditions {
        extras: [extra.to_owned()].into_iter().collect(),
        ..conditions.clone()
    };
    let all = package.extra_requirements.iter();
    all.filter(|one| conditions.meet(one.marker.as_deref()) == Ok(true))
        .map(|one| Requirement {
            marker: None,
            ..one.clone()
        })
        .collect()
}

/// No installer records which extras were asked for. One of `old` that is wholly installed
/// very likely was, so its twin `new` gets it too. This gives what that still needs, and removes the GPU packages
/// that only the old extra required, since they are for the other CUDA or vendor.
pub(super) fn hand_over_extras(
    state: &mut State,
    (old, new): (&Package, &Package),
    pins: &[Requirement],
    conditions: &Conditions,
) -> Vec<Requirement> {
    let packages = state.packages();
    let is_of_gpus = |name: &String| {
        packages
            .get(name)
            .is_some_and(|one| one.kind == PackageKind::Python && one.is_about_gpus())
    };
    let markers = old.extra_requirements.iter().flat_map(|one| &one.marker);
    let extras = markers
        .filter_map(|marker| regex!(r#"extra *== *["']([^"']+)"#).captures(marker))
        .map(|found| found.extract::<1>().1[0]);
    let (mut leaving, mut wanted) = (BTreeSet::new(), Vec::new());
    for extra in extras.unique() {
        let [before, after] = [old, new].map(|one| of_extra(one, extra, conditions));
        let names = before.into_iter().map(|one| one.name).collect_vec();
        let is_installed =
            !names.is_empty() && names.iter().all(|name| packages.contains_key(name));
        if is_installed && !after.is_empty() {
            leaving.extend(names.into_iter().filter(is_of_gpus));
            wanted.extend(after);
        }
    }
    leaving.retain(|name| pins.iter().chain(&wanted).all(|one| one.name != *name));
    let edges = state.edges(pins, conditions);
    while let Some(edge) = edges
        .iter()
        .find(|edge| leaving.contains(&edge.required.name) && !leaving.contains(&edge.user))
    {
        leaving.remove(&edge.required.name);
    }
    wanted.retain(|one| {
        let own = packages.get(&one.name).and_then(|own| version_in(own));
        own.is_none_or(|own| !one.versions.contains(&own))
    });
    for name in leaving {
        state.remove(&name, PackageKind::Python);
    }
    wanted
}

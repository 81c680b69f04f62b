//! The same package for another release of CUDA, or for another vendor.

use std::{collections::BTreeSet, sync::LazyLock};

use kernfit_catalogue::CUDA_MAJORS;
use kernfit_model::Package;
use kernfit_target::{Vendor, table::rows};
use lazy_regex::{Regex, regex};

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

//! What one release requires on the target, by its metadata.

use std::collections::BTreeMap;

use kernfit_model::{canonical, is_a_name};
use pep440_rs::Operator;

use crate::{index::Indexes, requirement::Wanted};

/// What it requires with each of its extras, and under `None` what it requires in any case.
pub(crate) type Needs = BTreeMap<Option<String>, Vec<Wanted>>;

/// An error is the rest of a sentence on why the installer cannot take the release.
pub(crate) fn of(metadata: &str, indexes: &Indexes) -> Result<Needs, String> {
    let metadata = metadata.replace("\n ", " ").replace("\n\t", " ");
    let values = |wanted: &'static str| {
        let fields = metadata.lines().filter_map(|line| line.split_once(':'));
        let fields = fields.filter(move |(name, _)| name.eq_ignore_ascii_case(wanted));
        fields.map(|(_, value)| value.trim())
    };
    if let Some(python) = values("Requires-Python").find(|own| !indexes.is_for_this_python(own)) {
        return Err(format!("is for Python {python}"));
    }
    let parse = |line: &str| match Wanted::parse(line) {
        // uv mends a bound such as `>=1.9.*`, and pip passes over the release.
        Err(_) if !indexes.is_pips() => Wanted::parse(&line.replace(".*", "")),
        parsed => parsed,
    };
    let damaged = |cause| format!("has a requirement that is not understood ({cause})");
    let all: Vec<_> = values("Requires-Dist")
        .map(parse)
        .collect::<Result<_, _>>()
        .map_err(damaged)?;
    let extras = values("Provides-Extra").map(canonical);
    let extras = extras.filter(|extra| is_a_name(extra));
    let mut needs = Needs::new();
    let mut is_always_required = vec![false; all.len()];
    for extra in [None].into_iter().chain(extras.map(Some)) {
        let conditions = indexes.target.conditions(extra.iter().cloned().collect());
        let mut required = Vec::new();
        for (requirement, is_always) in all.iter().zip(&mut is_always_required) {
            if !*is_always && requirement.applies(&conditions).map_err(damaged)? {
                required.push(requirement.clone());
                *is_always = extra.is_none();
            }
        }
        needs.insert(extra, required);
    }
    Ok(needs)
}

/// Where two packages cannot both be the newest, the one that is decided first stays so. pip
/// begins with those that are pinned, and then with those that have an upper bound.
pub(super) fn in_pips_order(requirements: &mut [Wanted]) {
    let has_upper_bound = |requirement: &Wanted| {
        use Operator::{EqualStar, LessThan, LessThanEqual, TildeEqual};
        let mut operators = requirement.versions.iter().map(|one| one.operator());
        operators.any(|own| matches!(own, LessThan | LessThanEqual | TildeEqual | EqualStar))
    };
    requirements.sort_by_key(|own| (!own.is_pinned(), !has_upper_bound(own)));
}

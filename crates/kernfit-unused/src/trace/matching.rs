//! From a profiler's spelling of a name to the kernels that it may stand for.

use std::{collections::HashMap, sync::OnceLock};

use itertools::{Itertools, chain};
use kernfit_code::names::{demangle, family};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::spelling::Spelling;

/// How closely a name in a trace picks out a kernel. The closest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    /// The name fits this kernel and no other.
    Exact,
    /// The name fits a few kernels that differ only in what demanglers disagree on.
    Alike,
    /// Only the template's name fits, so all of its instances count.
    Family,
}

/// The kernels that one name in a trace may stand for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Match {
    /// Positions in the list from which the index was made.
    pub kernels: Vec<usize>,
    /// How closely the name picks them out.
    pub precision: Precision,
}

#[derive(Default)]
struct Family {
    members: Vec<usize>,
    /// Made when a trace first names the family, since most never are.
    by_fingerprint: OnceLock<HashMap<Option<u64>, Vec<usize>>>,
}

/// Kernels, by everything that a profiler may call them.
pub struct Index<'a> {
    mangled: &'a [&'a str],
    by_mangled: HashMap<&'a str, usize>,
    families: HashMap<String, Family>,
    /// By the family's name without its namespaces.
    by_base: HashMap<String, Vec<usize>>,
    /// The kernels that kernfit cannot demangle, though a profiler may.
    opaque: Vec<usize>,
}

fn spelling_of(name: &str) -> Spelling {
    Spelling::new(&demangle(name))
}

fn base(family: &str) -> &str {
    family.rsplit("::").next().unwrap_or(family)
}

impl<'a> Index<'a> {
    /// `mangled` has each name once.
    pub fn new(mangled: &'a [&'a str]) -> Self {
        let family_of = |name: &&str| family(spelling_of(name).text());
        let families: Vec<_> = mangled.par_iter().map(family_of).collect();
        let mut index = Self {
            mangled,
            by_mangled: mangled.iter().copied().zip(0..).collect(),
            families: HashMap::new(),
            by_base: HashMap::new(),
            opaque: Vec::new(),
        };
        for (kernel, family) in families.into_iter().enumerate() {
            if family.starts_with("_Z") {
                index.opaque.push(kernel);
                continue;
            }
            let alike = index.by_base.entry(base(&family).to_owned());
            alike.or_default().push(kernel);
            let family = index.families.entry(family).or_default();
            family.members.push(kernel);
        }
        index
    }

    /// Every kernel that a launch of `traced` may have been.
    pub fn find(&self, traced: &str) -> Option<Match> {
        // ROCm names a kernel by its descriptor.
        let suffixes = [" [clone .kd]", " (.kd)", ".kd"];
        let name =
            (suffixes.iter()).fold(traced.trim(), |name, suffix| name.trim_end_matches(suffix));
        if let Some(kernel) = self.by_mangled.get(name).filter(|_| name.starts_with("_Z")) {
            return closely(vec![*kernel]);
        }
        let spelling = spelling_of(name);
        let family = family(spelling.text());
        let found = if name == base(&family) {
            self.by_base_name(name)
        } else {
            self.in_family(&family, &spelling)
                .or_else(|| self.in_outer_namespaces(&family))
        };
        let encoded = format!("{}{}", base(&family).len(), base(&family));
        let may_be =
            |kernel: &usize| !family.is_empty() && self.mangled[*kernel].contains(&encoded);
        let mut kernels: Vec<_> = self.opaque.iter().copied().filter(may_be).collect();
        if kernels.is_empty() {
            return found;
        }
        let Some(found) = found else {
            return loosely(kernels);
        };
        kernels.extend(found.kernels);
        let precision = found.precision.max(Precision::Alike);
        Some(Match { kernels, precision })
    }

    /// A bare word is a C name, or what a profiler's short form leaves of a C++ one.
    fn by_base_name(&self, name: &str) -> Option<Match> {
        let own = self.by_mangled.get(name).copied();
        let mut kernels = self.by_base.get(name).cloned().unwrap_or_default();
        kernels.extend(own.filter(|kernel| !kernels.contains(kernel)));
        match kernels.len() {
            1 => closely(kernels),
            _ => loosely(kernels),
        }
    }

    /// Nsight Compute leaves out the outer namespaces of a name.
    fn in_outer_namespaces(&self, shortened: &str) -> Option<Match> {
        self.by_base.get(base(shortened))?;
        let ending = format!("::{shortened}");
        let families = self.families.iter();
        let within = families.filter(|(name, _)| name.ends_with(&ending));
        let kernels = within.flat_map(|(_, family)| &family.members);
        loosely(kernels.copied().sorted_unstable().collect())
    }

    fn in_family(&self, name: &str, spelling: &Spelling) -> Option<Match> {
        let family = self.families.get(name)?;
        let fingerprint = |kernel: &usize| spelling_of(self.mangled[*kernel]).fingerprint();
        let group = || {
            family
                .members
                .iter()
                .copied()
                .into_group_map_by(fingerprint)
        };
        let known = family.by_fingerprint.get_or_init(group);
        match spelling.fingerprint().and_then(|own| known.get(&Some(own))) {
            // A member without a fingerprint cannot be ruled out.
            Some(same) => closely(chain([same], known.get(&None)).flatten().copied().collect()),
            None => loosely(family.members.clone()),
        }
    }
}

fn closely(kernels: Vec<usize>) -> Option<Match> {
    let precision = match kernels.len() {
        0 => return None,
        1 => Precision::Exact,
        _ => Precision::Alike,
    };
    Some(Match { kernels, precision })
}

fn loosely(kernels: Vec<usize>) -> Option<Match> {
    let precision = Precision::Family;
    (!kernels.is_empty()).then_some(Match { kernels, precision })
}

//! What a set of judged units amounts to: their files, targets and kernels.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
};

use itertools::Itertools;
use kernfit_archive::split;
use kernfit_code::names::{demangle, family};
use kernfit_judge::{JudgedUnit, Judgement, Role, Scope};
use kernfit_report::words;
use kernfit_target::{
    Image, Route, Target, Version,
    memo::{Memo, remembered},
};
use schemars::JsonSchema;
use serde::Serialize;

const MOST_KERNELS: usize = 3;
const LONGEST_KERNEL: usize = 64;
/// Demangling is the slowest step of a check, and a few units tell what a file's are.
const MOST_SAMPLED: usize = 200;

/// How a package's counted units reach a GPU.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct UnitCounts {
    /// Those that decide the verdict.
    pub core: usize,
    /// Those that are built for some GPUs only.
    pub specialised: usize,
    /// Those of libraries that it bundles or links in.
    pub third_party: usize,
    /// Of all kinds, those with machine code for the GPU.
    pub native: usize,
    /// Those that are compiled at first use.
    pub jit: usize,
    /// Those that the driver or ROCm is too old for.
    pub blocked: usize,
    /// Those for which the rules are not established.
    pub unknown: usize,
    /// Those with no code for the GPU.
    pub none: usize,
}

impl UnitCounts {
    pub(crate) fn of(judgement: &Judgement<'_>) -> Self {
        let sum = |has: &dyn Fn(&JudgedUnit<'_>) -> bool| {
            count(judgement.units.iter().filter(|judged| has(judged)))
        };
        let with = |route| sum(&|judged| judged.choice.route == route);
        let in_role = |has: fn(Role) -> bool| sum(&|judged| has(judged.role));
        Self {
            core: in_role(Role::is_main),
            specialised: in_role(|role| role == Role::Specialised),
            third_party: in_role(|role| role == Role::ThirdParty),
            native: with(Route::Native),
            jit: with(Route::Jit),
            blocked: with(Route::Blocked),
            unknown: with(Route::Unknown),
            none: with(Route::None),
        }
    }
}

/// Some of one file's units.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Uncovered {
    /// The file.
    pub file: String,
    /// How many of its units these are.
    pub units: usize,
    /// How many counted units it has.
    pub of: usize,
    /// What they are built for.
    pub targets: Vec<Target>,
    /// The most telling of their kernels, without template arguments.
    pub kernels: Vec<String>,
}

impl Uncovered {
    /// `3 of the 9 groups of kernels in libops.so, built for sm_90a (such as attention, gemm)`.
    fn line(&self, name: &str, scope: Scope) -> String {
        let (part, all) = (words::number(self.units), words::number(self.of));
        let is_nearly_all = scope == Scope::Package && self.units * 10 >= self.of * 9;
        let share = match (scope, self.units == self.of) {
            (Scope::Package, true) => "all kernels".to_owned(),
            _ if is_nearly_all => "nearly all kernels".to_owned(),
            (Scope::Package, false) => format!("{part} of the {all} groups of kernels"),
            (Scope::Exact, true) => words::count(self.of, "kernel"),
            (Scope::Exact, false) => format!("{part} of the {all} kernels"),
        };
        let targets = match &self.targets[..] {
            [] => String::new(),
            targets => format!(", built for {}", words::some_of(targets, 4)),
        };
        let fitting = (1..=self.kernels.len())
            .rev()
            .map(|count| self.kernels[..count].join(", "));
        let mut fitting = fitting.filter(|names| names.chars().count() <= LONGEST_KERNEL);
        let kernels = fitting
            .next()
            .filter(|_| !is_nearly_all || !self.targets.is_empty())
            .map_or(String::new(), |names| format!(" (such as {names})"));
        format!("{share} in {name}{targets}{kernels}")
    }

    /// A line for each of the first `most` files, by its name alone where that is clear.
    pub(crate) fn lines(files: &[Self], scope: Scope, most: usize) -> Vec<String> {
        let line = |file: &Self| {
            let name = split(&file.file).1;
            let namesakes = files
                .iter()
                .take(most + 1)
                .filter(|other| split(&other.file).1 == name)
                .count();
            file.line(if namesakes > 1 { &file.file } else { name }, scope)
        };
        words::first_lines(files.iter().map(line).collect(), most, "file")
    }
}

/// Some of a judgement's units.
pub(crate) struct Group<'j, 'a> {
    all: &'j [JudgedUnit<'a>],
    pub units: Vec<&'j JudgedUnit<'a>>,
}

impl<'j, 'a> Group<'j, 'a> {
    pub fn of(judgement: &'j Judgement<'a>, keep: impl Fn(&JudgedUnit<'a>) -> bool) -> Self {
        Self {
            all: &judgement.units,
            units: judgement
                .units
                .iter()
                .filter(|judged| keep(judged))
                .collect(),
        }
    }

    pub fn new(judgement: &'j Judgement<'a>, units: &'j [JudgedUnit<'a>]) -> Self {
        Self::among(&judgement.units, units)
    }

    pub fn among(all: &'j [JudgedUnit<'a>], units: &'j [JudgedUnit<'a>]) -> Self {
        Self {
            all,
            units: units.iter().collect(),
        }
    }

    pub fn images(&self) -> impl Iterator<Item = &'a Image> + '_ {
        self.units
            .iter()
            .flat_map(|judged| judged.unit.candidates())
    }

    /// The images that the loader would choose.
    pub fn chosen(&self) -> impl Iterator<Item = &'a Image> + '_ {
        self.units.iter().flat_map(|judged| {
            let positions = judged.choice.images.iter();
            positions.filter_map(|position| judged.unit.candidates().nth(*position))
        })
    }

    /// The newest toolkit that made any of them.
    pub fn toolkit(&self) -> Option<Version> {
        self.units
            .iter()
            .filter_map(|judged| judged.unit.toolkit)
            .max()
    }

    /// The file with the most of them first.
    pub fn by_file(&self) -> Vec<Uncovered> {
        let mut files: BTreeMap<&str, (Vec<&JudgedUnit<'_>>, usize)> = BTreeMap::new();
        for judged in &self.units {
            files.entry(judged.path).or_default().0.push(judged);
        }
        for judged in self.all {
            files
                .entry(judged.path)
                .and_modify(|(_, all)| *all += judged.unit.count);
        }
        let share = |(path, (units, of)): (&str, (Vec<&JudgedUnit<'_>>, usize))| Uncovered {
            file: path.to_owned(),
            units: count(units.iter().copied()),
            of,
            targets: targets(units.iter().flat_map(|judged| judged.unit.candidates())),
            kernels: telling_kernels(&units),
        };
        let mut shares: Vec<_> = files.into_iter().map(share).collect();
        shares.sort_by_key(|share| Reverse(share.units));
        shares
    }
}

fn count<'j, 'a: 'j>(units: impl Iterator<Item = &'j JudgedUnit<'a>>) -> usize {
    units.map(|judged| judged.unit.count).sum()
}

/// Each once, in the order for people.
pub(crate) fn targets<'a>(images: impl Iterator<Item = &'a Image>) -> Vec<Target> {
    Target::in_order(images.map(|image| &image.target))
}

fn family_of(mangled: &str) -> String {
    thread_local!(static KNOWN: Memo<String> = Memo::default());
    remembered(&KNOWN, mangled, |name| family(&demangle(name)))
}

/// The template families that the most units have.
fn telling_kernels(units: &[&JudgedUnit<'_>]) -> Vec<String> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for judged in units
        .iter()
        .step_by(units.len().div_ceil(MOST_SAMPLED).max(1))
    {
        let names = judged.unit.samples.iter();
        let families: HashSet<_> = names.map(|name| family_of(name)).collect();
        // CUB puts a kernel that does nothing into every unit that includes it.
        for name in families
            .into_iter()
            .filter(|name| !name.ends_with("EmptyKernel"))
        {
            *counts.entry(name).or_default() += judged.unit.count;
        }
    }
    let mut ranked: Vec<_> = counts.into_iter().collect();
    ranked.sort_by_key(|(_, count)| Reverse(*count));
    let best = ranked.iter().take(MOST_KERNELS);
    best.map(|(name, _)| words::shorten(name, LONGEST_KERNEL))
        .collect()
}

/// Intel's targets by the names that people know.
pub(crate) fn spelt(target: &Target) -> String {
    match target {
        Target::Intel(ip) => ip.device_name(),
        Target::Spir64 | Target::GenericIr => "SPIR-V".to_owned(),
        _ => target.to_string(),
    }
}

/// `sm_70, sm_80 and compute_80`.
pub(crate) fn listed<'a>(targets: impl IntoIterator<Item = &'a Target>) -> String {
    words::list(targets.into_iter().map(spelt).dedup())
}

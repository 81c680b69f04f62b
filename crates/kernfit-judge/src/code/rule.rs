//! The verdict rule: from the routes of a package's units to one word.

use std::collections::BTreeMap;

use kernfit_target::{
    Choice, Device, Floor, Route, Unit, Vendor, Verdict, Version, alternatives, route,
};

use super::roles::{CountedFile, Role, roles};

/// A core of no more kernels than this may be a portable helper, such as a fill or a cast.
const MOST_HELPER_VARIETY: u32 = 2;
/// Up to this share of the main code's weight, units are strays that decide nothing. It is fitted to
/// the known packages, in which a part that a program needs was never less.
const STRAY_SHARE: f64 = 0.05;

/// A unit with its role in its package, and its route to one GPU.
#[derive(Clone, Debug)]
pub struct JudgedUnit<'a> {
    /// The file that it is in.
    pub path: &'a str,
    /// The unit itself.
    pub unit: &'a Unit,
    /// What it is to its package.
    pub role: Role,
    /// Whose code it is, if its role is [`Role::ThirdParty`].
    pub maker: Option<&'a str>,
    /// What it counts for beside the other units of its role.
    pub weight: f64,
    /// What the GPU's loader would do with it.
    pub choice: Choice,
}

/// Which of several alternative files was judged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection<'a> {
    /// The file that was judged.
    pub chosen: &'a str,
    /// The files that it stands for.
    pub others: Vec<&'a str>,
    /// The runtime that selected it; `None` where it is simply the one with the best verdict.
    pub by_runtime: Option<Version>,
    /// The releases that there are files for.
    pub releases: Vec<Version>,
}

/// A package's code on one GPU.
#[derive(Clone, Debug)]
pub struct Judgement<'a> {
    /// The outcome in one word.
    pub verdict: Verdict,
    /// Every unit that was counted.
    pub units: Vec<JudgedUnit<'a>>,
    /// The choices that were made among alternative files.
    pub selections: Vec<Selection<'a>>,
    scope: Scope,
}

impl<'a> Judgement<'a> {
    /// The units of its main code.
    pub fn main(&self) -> impl Iterator<Item = &JudgedUnit<'a>> {
        self.units.iter().filter(|judged| judged.role.is_main())
    }

    /// The routes of the units in one file.
    pub(crate) fn routes_in(&self, path: &str) -> Vec<Route> {
        let own = self.units.iter().filter(|judged| judged.path == path);
        own.map(|judged| judged.choice.route).collect()
    }

    /// The lowest driver or ROCm with which none of its own units is blocked. `None` if no driver
    /// would help, because the main code has nothing for the GPU.
    pub fn floor(&self) -> Option<Floor> {
        let own = self
            .units
            .iter()
            .filter(|judged| judged.role != Role::ThirdParty);
        own.filter_map(|judged| judged.choice.floor)
            .max()
            .filter(|_| !self.lacks_main_code())
    }

    /// Whether all that has a route is a helper beside the real kernels.
    pub(crate) fn has_only_helpers_left(&self) -> bool {
        self.scope == Scope::Package && has_only_helpers_left(&self.units)
    }

    /// Whether the main code has nothing for the GPU, whatever the driver.
    pub fn lacks_main_code(&self) -> bool {
        self.scope
            .is_fatal(share(&self.units, is_core, |route| route == Route::None))
    }
}

/// What is being asked about the units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Will the package work? Its specialised units do not lower the verdict.
    Package,
    /// Will exactly these units load? All of them are core.
    Exact,
}

impl Scope {
    /// Whether losing this share of the core is a failure. With most of it gone, hardly a program gets by.
    fn is_fatal(self, lost: f64) -> bool {
        match self {
            Self::Package => lost > 0.5,
            Self::Exact => lost >= 1.0,
        }
    }

    fn is_more_than_strays(self, share: f64) -> bool {
        match self {
            Self::Package => share > STRAY_SHARE,
            Self::Exact => share > 0.0,
        }
    }
}

fn is_core(role: Role) -> bool {
    role == Role::Core
}

/// Among the units of some roles, the share by weight of those with some routes.
fn share(
    units: &[JudgedUnit<'_>],
    has_role: fn(Role) -> bool,
    has_route: fn(Route) -> bool,
) -> f64 {
    let (mut part, mut whole) = (0.0, 0.0);
    for judged in units.iter().filter(|judged| has_role(judged.role)) {
        whole += judged.weight;
        if has_route(judged.choice.route) {
            part += judged.weight;
        }
    }
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// A portable helper does not stand for a package whose larger and richer code is all for other GPUs.
fn has_only_helpers_left(units: &[JudgedUnit<'_>]) -> bool {
    let own = units
        .iter()
        .filter(|judged| judged.role != Role::ThirdParty);
    let (left, lost): (Vec<_>, Vec<_>) = own.partition(|judged| judged.choice.route != Route::None);
    let bytes = |units: &[&JudgedUnit<'_>]| {
        units
            .iter()
            .flat_map(|one| &one.unit.images)
            .map(|image| image.bytes as f64)
            .sum::<f64>()
    };
    let is_a_helper = |judged: &&JudgedUnit<'_>| {
        judged.role == Role::Core && (1..=MOST_HELPER_VARIETY).contains(&judged.unit.variety())
    };
    !left.is_empty() && left.iter().all(is_a_helper) && bytes(&left) < STRAY_SHARE * bytes(&lost)
}

fn verdict_of(units: &[JudgedUnit<'_>], scope: Scope) -> Verdict {
    let is_lost: fn(Route) -> bool = |route| matches!(route, Route::None | Route::Blocked);
    let main_code_has =
        |has_route| scope.is_more_than_strays(share(units, Role::is_main, has_route));
    let of_all_its_code = |has_route| share(units, |role| role != Role::ThirdParty, has_route);
    if !units.iter().any(|judged| is_core(judged.role)) {
        Verdict::NotJudged
    } else if scope.is_fatal(share(units, is_core, is_lost)) {
        Verdict::Fails
    } else if main_code_has(|route| route == Route::Unknown) {
        Verdict::Unknown
    } else if main_code_has(is_lost)
        || scope.is_more_than_strays(of_all_its_code(|route| route == Route::Blocked))
        || (scope == Scope::Package && has_only_helpers_left(units))
    {
        Verdict::Partial
    } else if main_code_has(|route| route == Route::Jit)
        || of_all_its_code(|route| route == Route::Jit) > 0.5
    {
        Verdict::Jit
    } else {
        Verdict::Native
    }
}

fn judge_files<'a>(
    files: &[&CountedFile<'a>],
    device: &Device,
    scope: Scope,
) -> Vec<JudgedUnit<'a>> {
    let mut judged: Vec<JudgedUnit<'a>> = Vec::new();
    let mut siblings: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    let units = files
        .iter()
        .flat_map(|file| file.units.iter().map(move |unit| (file, *unit)));
    for ((file, unit), standing) in units.zip(roles(files)) {
        let (role, weight) = match scope {
            Scope::Package => (standing.role, standing.weight),
            Scope::Exact => (Role::Core, unit.count as f64),
        };
        if let Some(sibling) = standing.sibling.filter(|_| scope == Scope::Package) {
            siblings.entry(sibling).or_default().push(judged.len());
        }
        judged.push(JudgedUnit {
            path: file.path,
            unit,
            role,
            maker: file.maker_of(unit).filter(|_| role == Role::ThirdParty),
            weight,
            choice: route(unit, device),
        });
    }
    take_the_fitting_sibling(&mut judged, &siblings);
    judged
}

/// Of general code that is built once for each GPU generation, the build that suits the GPU best is
/// the core. `siblings` has the positions of each build's units.
fn take_the_fitting_sibling(units: &mut [JudgedUnit<'_>], siblings: &BTreeMap<usize, Vec<usize>>) {
    let merit = |positions: &&Vec<usize>| {
        let as_core = |position: &usize| JudgedUnit {
            role: Role::Core,
            ..units[*position].clone()
        };
        let build: Vec<_> = positions.iter().map(as_core).collect();
        let has_no_code = build
            .iter()
            .all(|judged| judged.choice.route == Route::None);
        (
            verdict_of(&build, Scope::Package),
            has_no_code,
            units[positions[0]].role != Role::Core,
        )
    };
    let best = siblings.values().min_by_key(merit);
    for positions in siblings.values() {
        for position in positions {
            units[*position].role = match Some(positions) == best {
                true => Role::Core,
                false => Role::Specialised,
            };
        }
    }
}

/// Keeps only `vendor`'s units, and the files that have any.
fn for_vendor<'a>(files: &[CountedFile<'a>], vendor: Vendor) -> Vec<CountedFile<'a>> {
    let mut files = files.to_vec();
    files.retain_mut(|file| {
        file.units.retain(|unit| unit.is_for(vendor));
        !file.units.is_empty()
    });
    files
}

/// Judges `units` as all the code of one package.
pub fn judge_units<'a>(units: Vec<&'a Unit>, device: &Device, scope: Scope) -> Judgement<'a> {
    let (path, maker) = ("", None);
    judge(&[CountedFile { path, units, maker }], device, None, scope)
}

/// Judges one package. `runtime` is the toolkit release that selects among alternative files.
pub fn judge<'a>(
    files: &[CountedFile<'a>],
    device: &Device,
    runtime: Option<Version>,
    scope: Scope,
) -> Judgement<'a> {
    let files = for_vendor(files, device.vendor());
    let mut families: BTreeMap<String, Vec<_>> = BTreeMap::new();
    let mut loaded = Vec::new();
    for file in &files {
        match alternatives::tag(file.path).filter(|tag| tag.vendor == device.vendor()) {
            Some(tag) => families
                .entry(tag.family.clone())
                .or_default()
                .push((tag, file)),
            None => loaded.push(file),
        }
    }
    let mut selections = Vec::new();
    for family in families.values() {
        let tags: Vec<_> = family.iter().map(|(tag, _)| tag).collect();
        let selected = runtime.and_then(|runtime| alternatives::select(&tags, runtime));
        // Among equally good ones the oldest asks least of the driver.
        let merit = |position: &usize| {
            let (tag, file) = &family[*position];
            let units = judge_files(&[file], device, scope);
            let is_blocked = units.iter().any(|one| one.choice.route == Route::Blocked);
            (verdict_of(&units, scope), !is_blocked, tag.version)
        };
        let Some(position) = selected.or_else(|| (0..family.len()).min_by_key(merit)) else {
            continue;
        };
        let (_, chosen) = family[position];
        loaded.push(chosen);
        if family.len() > 1 {
            let paths = family.iter().map(|(_, file)| file.path);
            selections.push(Selection {
                chosen: chosen.path,
                others: paths.filter(|path| *path != chosen.path).collect(),
                by_runtime: selected.and(runtime),
                releases: tags.iter().map(|tag| tag.version).collect(),
            });
        }
    }
    let units = judge_files(&loaded, device, scope);
    let mut verdict = verdict_of(&units, scope);
    // The program may refuse a runtime that it has no file for, however well another would do.
    if runtime.is_some() && selections.iter().any(|one| one.by_runtime.is_none()) {
        verdict = verdict.max(Verdict::Unknown);
    }
    Judgement {
        verdict,
        units,
        selections,
        scope,
    }
}

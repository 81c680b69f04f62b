//! Which of a package's units are its main code. No GPU is asked about here.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Origin, Placement, Target, Unit, Vendor, Version, batch};

/// What a unit is to its package.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its own general code. The package fails where most of this has no route.
    Core,
    /// A large part of its own with another list of targets. It is usable without, but not whole.
    Secondary,
    /// A back end for some GPUs, or a few stray units. It neither rescues nor condemns the package.
    Specialised,
    /// Somebody else's code, bundled as a file or linked in.
    ThirdParty,
}

impl Role {
    /// Whether it counts towards the verdict.
    pub fn is_main(self) -> bool {
        matches!(self, Self::Core | Self::Secondary)
    }
}

/// The units of one file that the verdict looks at.
#[derive(Clone, Debug)]
pub struct CountedFile<'a> {
    /// The file's path in its package.
    pub path: &'a str,
    /// In the file's order.
    pub units: Vec<&'a Unit>,
    /// The third-party library that the whole file is.
    pub maker: Option<&'static str>,
}

impl<'a> CountedFile<'a> {
    /// Whose code `unit` is. `None` for the package's own.
    pub fn maker_of(&self, unit: &'a Unit) -> Option<&'a str> {
        self.maker.or_else(|| unit.batch.as_ref()?.maker.as_deref())
    }
}

/// A unit's role, and its share in the weight of its batch.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    /// What it is to its package.
    pub role: Role,
    /// What it counts for beside the other units of its role.
    pub weight: f64,
    /// Where the general code is built once for each GPU generation, which of those builds it is in.
    pub sibling: Option<usize>,
}

/// The number of GPU generations that a unit has machine code for, or had before it was slimmed.
pub fn width(unit: &Unit) -> usize {
    if let Some(origin) = unit.origin {
        return origin.width;
    }
    let native = unit
        .candidates()
        .filter(|image| image.kind.is_machine_code());
    let generations = native.filter_map(|image| image.target.generation());
    generations.collect::<BTreeSet<_>>().len()
}

fn only_suffixed(unit: &Unit) -> bool {
    let as_it_is = || {
        unit.candidates()
            .filter(|image| image.kind.is_machine_code())
            .all(|image| image.target.is_suffixed())
    };
    unit.origin
        .map_or_else(as_it_is, |origin| origin.only_suffixed)
}

/// What a slimmed file records of every unit. `None` for one without any vendor's code.
pub fn origin(unit: &Unit) -> Option<Origin> {
    Some(Origin {
        vendor: Vendor::ALL
            .into_iter()
            .find(|vendor| unit.is_for(*vendor))?,
        width: width(unit),
        only_suffixed: only_suffixed(unit),
    })
}

/// The architectures of a list of targets.
type List = BTreeSet<String>;

fn list_of(unit: &Unit, targets: &BTreeSet<Target>) -> List {
    let has_its_list = unit
        .batch
        .as_ref()
        .is_some_and(|batch| !batch.built_for.is_empty());
    match unit.origin {
        // The first slimmed files record only how many generations a list had.
        Some(origin) if !has_its_list => (0..origin.width)
            .map(|nth| format!("generation {nth}"))
            .collect(),
        _ => batch::architectures(targets),
    }
}

/// All of a package's own code that has one list.
#[derive(Clone, Copy, Debug)]
struct Part {
    variety: u32,
    /// Units whose kernel names are not read count here alone.
    units: usize,
    /// Whether it is all for `a` and `f` targets, which only back ends are built for.
    is_exclusive: bool,
    is_for_one_generation: bool,
}

impl Part {
    /// Whether both are for one generation each, and hold about as much.
    fn is_sibling_of(&self, core: &Self) -> bool {
        let is_as_heavy = match core.variety {
            0 => self.units * 2 >= core.units,
            variety => self.variety * 2 >= variety,
        };
        self.is_for_one_generation && core.is_for_one_generation && is_as_heavy
    }
}

/// The list of the package's general code.
///
/// The candidates are the lists with a variety of kernels near the greatest. Projects make a back
/// end's list by leaving GPUs out of their general one, so a list within another candidate's is out.
/// Of the rest, the one with the most units is the project's own.
fn general_list(parts: &BTreeMap<List, Part>) -> Option<&List> {
    let richest = parts
        .values()
        .max_by_key(|part| (part.variety, part.units))?;
    let is_candidate = |(_, part): &(&List, &Part)| match richest.variety {
        0 => part.units * 2 >= richest.units,
        // Generated kernels for one GPU may all have names of their own.
        most if richest.is_exclusive && !part.is_exclusive => part.variety * 10 >= most,
        most => part.variety * 2 >= most,
    };
    let candidates = || parts.iter().filter(is_candidate);
    let is_widest = |(list, _): &(&List, &Part)| {
        !candidates().any(|(other, _)| other.len() > list.len() && other.is_superset(list))
    };
    let general = candidates().filter(is_widest).max_by_key(|(list, part)| {
        (
            !part.is_exclusive,
            !part.is_for_one_generation,
            part.units,
            part.variety,
            list.len(),
        )
    });
    general.map(|(list, _)| list)
}

/// What the units of one batch have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct BatchKey<'a> {
    path: &'a str,
    toolkit: Option<Version>,
    targets: BTreeSet<Target>,
    is_embedded: bool,
}

/// The standing of every unit, file by file. The units are all of one vendor.
pub fn roles<'f, 'a>(files: &[&'f CountedFile<'a>]) -> Vec<Vec<Standing>> {
    /// FlashAttention and Marlin have no more kernel families than this.
    const MOST_BACK_END_VARIETY: u32 = 8;
    let is_own = |file: &CountedFile<'_>, unit| file.maker.is_none() && Unit::is_own(unit);
    let runs_of = |file: &&'f CountedFile<'a>| {
        let file = *file;
        let runs = file.units.chunk_by(|first, second| first.is_like(second));
        runs.map(move |run| (file, run[0], run.len()))
    };
    let runs: Vec<_> = files.iter().flat_map(runs_of).collect();
    // A wheel of cuBLAS has no other code, and neither has a thin wrapper around a copy of it.
    let has_own_code = runs
        .iter()
        .any(|(file, unit, _)| is_own(file, unit) && unit.variety() > 0);

    let mut batch_sizes: BTreeMap<BatchKey<'_>, usize> = BTreeMap::new();
    let mut parts: BTreeMap<List, Part> = BTreeMap::new();
    let mut keys = Vec::new();
    for &(file, unit, count) in &runs {
        let targets = batch::built_for(unit);
        let list = list_of(unit, &targets);
        let key = BatchKey {
            path: file.path,
            toolkit: unit.toolkit,
            targets,
            is_embedded: unit.placement == Placement::Embedded,
        };
        let size = batch_sizes.entry(key.clone()).or_default();
        *size += count;
        let counts = !has_own_code || is_own(file, unit);
        if counts {
            let part = parts.entry(list.clone()).or_insert(Part {
                variety: 0,
                units: 0,
                is_exclusive: true,
                is_for_one_generation: true,
            });
            part.variety += if *size == count { unit.variety() } else { 0 };
            part.units += count;
            part.is_exclusive &= width(unit) > 0 && only_suffixed(unit);
            part.is_for_one_generation &= width(unit) <= 1;
        }
        keys.push((key, counts.then_some(list)));
    }
    let general = general_list(&parts).map(|list| (list, parts[list]));
    let sibling = |list: &List| {
        let (_, core) = general?;
        parts
            .iter()
            .position(|(other, part)| other == list && part.is_sibling_of(&core))
    };
    let role = |list: &List| match (general, parts[list]) {
        (Some((general, _)), _) if general == list => Role::Core,
        (_, part) if part.is_exclusive || part.is_for_one_generation => Role::Specialised,
        (Some((general, core)), part)
            if part.variety * 2 >= core.variety
                && (part.variety > MOST_BACK_END_VARIETY || !list.is_subset(general)) =>
        {
            Role::Secondary
        }
        _ => Role::Specialised,
    };
    let of_run =
        |(&(_, unit, count), (key, list)): (&(_, &Unit, usize), &(BatchKey<'_>, Option<List>))| {
            let standing = Standing {
                role: list.as_ref().map_or(Role::ThirdParty, role),
                // One unit may be the device link of a whole library.
                weight: (f64::from(unit.variety()) / batch_sizes[key] as f64).max(1.0),
                sibling: list.as_ref().and_then(sibling),
            };
            std::iter::repeat_n(standing, count)
        };
    let mut standings = runs.iter().zip(&keys).flat_map(of_run);
    let of_file = |file: &&CountedFile<'_>| standings.by_ref().take(file.units.len()).collect();
    files.iter().map(of_file).collect()
}

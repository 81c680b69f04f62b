//! Which of a package's units are its main code. No GPU is asked about here.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_target::{Placement, Target, Unit, Version};

use super::batches;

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

/// The architectures of a list of targets.
type List = BTreeSet<String>;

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
/// The candidates are the lists with at least half the greatest variety of kernels, since a project's
/// general code may be split over two lists. Projects make a back
/// end's list by leaving GPUs out of their general one, so a list within another candidate's is out.
/// Of the rest, the one with the most units is the project's own.
fn general_list(parts: &BTreeMap<List, Part>) -> Option<&List> {
    let richest = parts
        .values()
        .max_by_key(|part| (part.variety, part.units))?;
    let is_candidate = |(_, part): &(&List, &Part)| match richest.variety {
        0 => part.units * 2 >= richest.units,
        // Generated kernels for one GPU may all have names of their own, so portable code needs only a tenth.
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
pub fn roles(files: &[&CountedFile<'_>]) -> Vec<Standing> {
    /// FlashAttention and Marlin have no more kernel families than this.
    const MOST_BACK_END_VARIETY: u32 = 8;
    let units = || {
        files
            .iter()
            .flat_map(|file| file.units.iter().map(move |unit| (file, *unit)))
    };
    let is_own = |file: &CountedFile<'_>, unit: &Unit| file.maker.is_none() && unit.is_own();
    // A wheel of cuBLAS has no other code, and neither has a thin wrapper around a copy of it.
    let has_own_code = units().any(|(file, unit)| is_own(file, unit) && unit.variety() > 0);

    let mut batch_sizes: BTreeMap<BatchKey<'_>, usize> = BTreeMap::new();
    let mut parts: BTreeMap<List, Part> = BTreeMap::new();
    let mut keys = Vec::new();
    for (file, unit) in units() {
        let targets = unit.built_for();
        let list = batches::architectures(&targets);
        let key = BatchKey {
            path: file.path,
            toolkit: unit.toolkit,
            targets,
            is_embedded: unit.placement == Placement::Embedded,
        };
        let size = batch_sizes.entry(key.clone()).or_default();
        *size += unit.count;
        let counts = !has_own_code || is_own(file, unit);
        if counts {
            let part = parts.entry(list.clone()).or_insert(Part {
                variety: 0,
                units: 0,
                is_exclusive: true,
                is_for_one_generation: true,
            });
            let breadth = unit.breadth().filter(|breadth| breadth.width > 0);
            part.variety += if *size == unit.count {
                unit.variety()
            } else {
                0
            };
            part.units += unit.count;
            part.is_exclusive &= breadth.is_some_and(|breadth| breadth.only_suffixed);
            part.is_for_one_generation &= breadth.is_none_or(|breadth| breadth.width == 1);
        }
        keys.push((unit, key, counts.then_some(list)));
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
    let standing = |(unit, key, list): &(&Unit, BatchKey<'_>, Option<List>)| Standing {
        role: list.as_ref().map_or(Role::ThirdParty, role),
        // One unit may be the device link of a whole library.
        weight: (f64::from(unit.variety()) / batch_sizes[key] as f64).max(1.0) * unit.count as f64,
        sibling: list.as_ref().and_then(sibling),
    };
    keys.iter().map(standing).collect()
}

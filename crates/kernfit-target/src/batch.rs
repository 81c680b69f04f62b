//! The units of one file that were compiled together, and whose they are.
//!
//! A build gives one list of targets to one compiler. So within a file, units with the same list
//! and toolkit have one origin: the project's general code, one of its back ends, or a library that
//! was linked in.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

pub use crate::unit::Batch;
use crate::{Image, Kind, Placement, Target, Unit, Version, libraries::Library};

/// The maker of linked-in code whose kernels have no known names.
pub const UNNAMED_MAKER: &str = "a library that is linked in";
/// A batch is a library's if one unit in this many has that library's kernel names.
const UNITS_FOR_EACH_SIGNATURE: usize = 4;
/// The kernel names that a unit keeps to tell people what it is.
const SHOWN_SAMPLES: usize = 4;

/// Where a kernel's name ends and the names of its instances begin: `at::native::reduce_kernel` of
/// every instance of that template, and `sm_xmma_gemm` of `sm90_xmma_gemm_f16f16_f32`. It is quick,
/// because it does not demangle. `None` for the empty kernel that CUB puts into every unit.
pub fn family(name: &str) -> Option<String> {
    let mut last = name;
    if let Some((_, mangled)) = name.split_once("_Z") {
        let mut rest = mangled.trim_start_matches(['N', 'L', 'K']);
        let is_nested = mangled.starts_with('N');
        while let Some((identifier, after)) = length_prefixed(rest) {
            last = identifier;
            rest = if is_nested {
                after.trim_start_matches('L')
            } else {
                ""
            };
        }
    }
    let last = last.rsplit("::").next().unwrap_or(last);
    let words = last
        .split('_')
        .map(|word| word.replace(|c: char| c.is_ascii_digit(), ""));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).take(3).collect();
    (last != "EmptyKernel").then(|| words.join("_"))
}

fn length_prefixed(text: &str) -> Option<(&str, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    text[digits..].split_at_checked(text[..digits].parse().ok()?)
}

/// The targets that a unit was compiled for, each once, whether or not it was slimmed since.
pub fn built_for(unit: &Unit) -> BTreeSet<Target> {
    match unit
        .batch
        .as_ref()
        .filter(|batch| !batch.built_for.is_empty())
    {
        Some(batch) => batch.built_for.iter().cloned().collect(),
        None => {
            // PTX that is borrowed from a device link's inputs says nothing of this unit's list.
            let borrowed = unit.borrowed.iter().filter(|image| image.kind != Kind::Ptx);
            let loadable = unit
                .images
                .iter()
                .chain(borrowed)
                .filter(|image| !image.kind.is_link_input());
            loadable.map(|image| image.target.clone()).collect()
        }
    }
}

/// The GPU architectures that a list names, whatever the form of the code for each.
pub fn architectures(targets: &BTreeSet<Target>) -> BTreeSet<String> {
    let named = |target: &Target| match (target, target.cuda_arch()) {
        (_, Some(arch)) => Some(arch.capability.to_string()),
        (Target::Gfx(id), _) => Some(id.processor.to_string()),
        _ => None,
    };
    targets.iter().filter_map(named).collect()
}

#[derive(Default)]
struct Tally {
    positions: Vec<usize>,
    toolkit: Option<Version>,
    architectures: BTreeSet<String>,
    families: HashSet<String>,
    /// The library that each unit's kernel names point to.
    signatures: Vec<&'static str>,
    units_with_names: usize,
}

impl Tally {
    fn named_maker(&self) -> Option<&'static str> {
        let is_frequent = self.signatures.len() * UNITS_FOR_EACH_SIGNATURE >= self.units_with_names;
        let count = |name: &&&str| self.signatures.iter().filter(|other| other == name).count();
        self.signatures
            .iter()
            .max_by_key(count)
            .copied()
            .filter(|_| is_frequent)
    }

    fn variety(&self) -> u32 {
        let counted = self.families.len() as u32;
        match self.units_with_names < self.positions.len() {
            // An older inventory keeps the names of one unit in each group. Large batches are mostly
            // instances of a few templates, so their size counts for little.
            true => counted.max(1 + self.positions.len().ilog2()),
            false => counted.max(1),
        }
    }
}

/// Gives a batch to each unit with kernels that has none yet, and thins out its samples. `units` are
/// all of one file, in its order.
pub fn assign(units: &mut [Unit]) {
    let mut tallies: Vec<Tally> = Vec::new();
    let mut known = HashMap::new();
    let is_due = |unit: &Unit| {
        unit.has_kernels && unit.batch.is_none() && unit.placement == Placement::Registered
    };
    for (position, unit) in units.iter().enumerate().filter(|(_, unit)| is_due(unit)) {
        let targets = built_for(unit);
        // PTX alone gives only a bound on the toolkit.
        let toolkit = unit
            .toolkit
            .filter(|_| unit.images.iter().any(|image| image.kind == Kind::Sass));
        let index = *known
            .entry((unit.toolkit, targets.clone(), unit.origin))
            .or_insert(tallies.len());
        if index == tallies.len() {
            let architectures = architectures(&targets);
            tallies.push(Tally {
                toolkit,
                architectures,
                ..Tally::default()
            });
        }
        let tally = &mut tallies[index];
        tally.positions.push(position);
        tally
            .families
            .extend(unit.samples.iter().filter_map(|name| family(name)));
        tally.units_with_names += usize::from(!unit.samples.is_empty());
        let mut libraries = unit
            .samples
            .iter()
            .filter_map(|name| Library::of_kernel(name));
        tally
            .signatures
            .extend(libraries.next().map(|library| library.name));
    }
    for (tally, maker) in tallies.iter().zip(makers(&tallies)) {
        let batch = Arc::new(Batch {
            variety: tally.variety(),
            maker: maker.map(str::to_owned),
            built_for: Vec::new(),
        });
        for position in &tally.positions {
            units[*position].batch = Some(Arc::clone(&batch));
        }
    }
    for unit in units {
        let step = unit.samples.len().div_ceil(SHOWN_SAMPLES).max(1);
        unit.samples = unit.samples.iter().step_by(step).cloned().collect();
    }
}

/// A linker puts a project's objects before the static libraries that they use. So a later batch is
/// somebody else's if it is for GPUs that the earlier ones are not, and either another toolkit made
/// it or it follows a batch with a known library's kernels.
fn makers(tallies: &[Tally]) -> Vec<Option<&'static str>> {
    let mut own_architectures = BTreeSet::new();
    let mut own_toolkit = None;
    let mut follows_a_library = false;
    let maker = |tally: &Tally| {
        if let Some(name) = tally.named_maker() {
            follows_a_library = !own_architectures.is_empty();
            return Some(name);
        }
        let is_other_toolkit = own_toolkit
            .zip(tally.toolkit)
            .is_some_and(|(own, its)| own != its);
        if (is_other_toolkit || follows_a_library)
            && !tally.architectures.is_subset(&own_architectures)
        {
            return Some(UNNAMED_MAKER);
        }
        own_toolkit = own_toolkit.or(tally.toolkit);
        own_architectures.extend(tally.architectures.iter().cloned());
        None
    };
    tallies.iter().map(maker).collect()
}

/// Lets the result of a device link use the PTX of that link's inputs, which the driver compiles and
/// links at first use (the nvcc manual, "JIT Linking Support"). `units` are all of one linked file.
pub fn lend_relocatable_ptx(units: &mut [Unit]) {
    /// A file has a device link of its own, and perhaps one of a library that it includes.
    const MOST_DEVICE_LINKS: usize = 2;
    let of_kind = |unit: &Unit, kind| -> Vec<Image> {
        unit.images
            .iter()
            .filter(|image| image.kind == kind)
            .cloned()
            .collect()
    };
    let machine_code = |unit: &Unit| -> BTreeSet<_> {
        of_kind(unit, Kind::Sass)
            .into_iter()
            .map(|image| image.target)
            .collect()
    };
    // For each list of machine code, the PTX that all inputs with that list have.
    let mut common: HashMap<BTreeSet<Target>, Vec<Image>> = HashMap::new();
    for input in units
        .iter()
        .filter(|unit| unit.placement == Placement::Relocatable)
    {
        let ptx = of_kind(input, Kind::Ptx);
        let shared = common
            .entry(machine_code(input))
            .or_insert_with(|| ptx.clone());
        shared.retain(|image| ptx.iter().any(|own| own.target == image.target));
    }
    if common.is_empty() {
        return;
    }
    let lacks_ptx = |unit: &Unit| {
        unit.placement == Placement::Registered
            && unit.has_kernels
            && unit.borrowed.is_empty()
            && !unit.images.is_empty()
            && unit.images.iter().all(|image| image.kind == Kind::Sass)
    };
    let are_few = units.iter().filter(|unit| lacks_ptx(unit)).count() <= MOST_DEVICE_LINKS;
    for unit in units.iter_mut().filter(|unit| lacks_ptx(unit)) {
        let only_ptx = || common.get(&BTreeSet::new()).filter(|_| are_few);
        let lent = common.get(&machine_code(unit)).or_else(only_ptx);
        let without_bytes = |image: &Image| Image {
            bytes: 0,
            kernels: None,
            ..image.clone()
        };
        unit.borrowed = lent.into_iter().flatten().map(without_bytes).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names are from torch, FlashAttention, cuBLAS and CUB.
    #[test]
    fn instances_of_one_kernel_are_one_family() {
        for (name, expected) in [
            (
                "_ZN2at6native13reduce_kernelILi512ELi1EEEvT1_",
                Some("reduce_kernel"),
            ),
            (
                "_ZN7cutlass13device_kernelIN5flash20enable_sm90_or_laterEEEvv",
                Some("device_kernel"),
            ),
            (
                "_Z16flash_fwd_kernelI23Flash_fwd_kernel_traitsEv16Flash_fwd_params",
                Some("flash_fwd_kernel"),
            ),
            ("__nv_static_10__1a2b_a_cu__Z4fillPf", Some("fill")),
            ("sm90_xmma_gemm_i8i32_i8i32_i32_tn_n", Some("sm_xmma_gemm")),
            ("at::native::reduce_kernel", Some("reduce_kernel")),
            ("_ZN3cub11EmptyKernelIvEEvv", None),
        ] {
            assert_eq!(family(name).as_deref(), expected, "{name}");
        }
    }
}

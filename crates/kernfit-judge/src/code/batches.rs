//! The units of one file that were compiled together, and whose they are.
//!
//! A build gives one list of targets to one compiler. So within a file, units with the same list
//! and toolkit have one origin: the project's general code, one of its back ends, or a library that
//! was linked in.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use kernfit_model::FileCode;
use kernfit_target::{
    Batch, Image, Kind, Placement, Target, Unit, Vendor, Version, kernel_names, libraries::Library,
};

/// The maker of linked-in code whose kernels have no known names.
pub const UNNAMED_MAKER: &str = "a library that is linked in";
/// A batch is a library's if one unit in this many has that library's kernel names. Only some of a
/// library's units have names that the table knows, and a project may borrow one or two of them.
const UNITS_FOR_EACH_SIGNATURE: usize = 4;
/// Less embedded code than this is a helper of some included library, and not what a package is for.
const LEAST_POOLED_BYTES: u64 = 100_000;

/// Where a kernel's name ends and the names of its instances begin: `reduce_kernel` of every instance
/// of that template, and `sm_xmma_gemm` of `sm90_xmma_gemm_f16f16_f32`. `None` for the empty kernel
/// that CUB puts into every unit. Generated names spell their types and shapes from the fourth word on.
fn family(stem: &str) -> Option<String> {
    let (own, _) = kernel_names::own_name(stem);
    let words = own
        .split('_')
        .map(|word| word.replace(|c: char| c.is_ascii_digit(), ""));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).take(3).collect();
    (own != "EmptyKernel").then(|| words.join("_"))
}

/// The GPU architectures that a list names, whatever the form of the code for each.
pub(crate) fn architectures(targets: &BTreeSet<Target>) -> BTreeSet<String> {
    let named = |target: &Target| match (target, target.cuda_arch()) {
        (_, Some(arch)) => Some(arch.capability.to_string()),
        (Target::Gfx(id), _) => Some(id.processor.to_string()),
        (Target::Other(_), _) => Some(target.to_string()),
        _ => None,
    };
    targets.iter().filter_map(named).collect()
}

#[derive(Default)]
struct Tally {
    positions: Vec<usize>,
    toolkit: Option<Version>,
    architectures: BTreeSet<String>,
    /// What was recorded of it when its kernel names were still there.
    recorded: Batch,
    families: HashSet<String>,
    /// How many units have kernel names that point to each library.
    signatures: BTreeMap<&'static str, usize>,
    units: usize,
}

impl Tally {
    fn add(&mut self, position: usize, unit: &Unit) {
        self.positions.push(position);
        for (stems, count) in unit.names.iter().filter(|_| self.recorded.variety == 0) {
            self.units = self.units.saturating_add(*count);
            self.families.extend(stems.split(' ').filter_map(family));
            if let Some(library) = stems.split(' ').find_map(Library::of_kernel) {
                let sum = self.signatures.entry(library.name).or_default();
                *sum = sum.saturating_add(*count);
            }
        }
    }

    fn named_maker(&self) -> Option<&str> {
        let signed = self
            .signatures
            .values()
            .fold(0, |sum: usize, count| sum.saturating_add(*count));
        let is_frequent = signed >= self.units.div_ceil(UNITS_FOR_EACH_SIGNATURE);
        let commonest = self.signatures.iter().max_by_key(|(_, count)| **count);
        let by_names = commonest.map(|(name, _)| *name).filter(|_| is_frequent);
        self.recorded.maker.as_deref().or(by_names)
    }
}

/// Works out what follows from the units of one file: the batch of each that has kernels, and the PTX
/// that the result of a device link can use.
pub fn weigh(code: &mut FileCode) {
    let (mut tallies, mut known) = (Vec::<Tally>::new(), HashMap::new());
    let is_due = |unit: &Unit| unit.has_kernels && unit.placement == Placement::Registered;
    for (position, unit) in code
        .units
        .iter()
        .enumerate()
        .filter(|(_, unit)| is_due(unit))
    {
        let targets = unit.built_for();
        let key = (
            unit.toolkit,
            targets.clone(),
            unit.origin,
            unit.batch.clone(),
        );
        let index = *known.entry(key).or_insert(tallies.len());
        if index == tallies.len() {
            // PTX alone gives only a bound on the toolkit.
            let has_machine_code = unit.images.iter().any(|image| image.kind == Kind::Sass);
            tallies.push(Tally {
                toolkit: unit.toolkit.filter(|_| has_machine_code),
                architectures: architectures(&targets),
                recorded: unit.batch.as_deref().cloned().unwrap_or_default(),
                ..Tally::default()
            });
        }
        tallies[index].add(position, unit);
    }
    for (tally, maker) in tallies.iter().zip(makers(&tallies)) {
        let batch = Arc::new(Batch {
            variety: tally
                .recorded
                .variety
                .max(tally.families.len() as u32)
                .max(1),
            maker,
            built_for: tally.recorded.built_for.clone(),
        });
        for position in &tally.positions {
            code.units[*position].batch = Some(Arc::clone(&batch));
        }
    }
    if code.host.as_ref().is_some_and(|host| host.linked) {
        lend_relocatable_ptx(&mut code.units);
    }
}

/// A linker puts a project's objects before the static libraries that they use. So a later batch is
/// somebody else's if it is for GPUs that the earlier ones are not, and either another toolkit made
/// it or it follows a batch with a known library's kernels.
fn makers(tallies: &[Tally]) -> Vec<Option<String>> {
    let mut own_architectures = BTreeSet::new();
    let mut own_toolkit = None;
    let mut follows_a_library = false;
    let maker = |tally: &Tally| {
        if let Some(name) = tally.named_maker() {
            if name != UNNAMED_MAKER {
                follows_a_library = !own_architectures.is_empty();
            }
            return Some(name.to_owned());
        }
        let is_other_toolkit = own_toolkit
            .zip(tally.toolkit)
            .is_some_and(|(own, its)| own != its);
        if (is_other_toolkit || follows_a_library)
            && !tally.architectures.is_subset(&own_architectures)
        {
            return Some(UNNAMED_MAKER.to_owned());
        }
        own_toolkit = own_toolkit.or(tally.toolkit);
        own_architectures.extend(tally.architectures.iter().cloned());
        None
    };
    tallies.iter().map(maker).collect()
}

/// Lets the result of a device link use the PTX of that link's inputs, which the driver compiles and
/// links at first use (the nvcc manual, "JIT Linking Support"). `units` are all of one linked file.
fn lend_relocatable_ptx(units: &mut [Unit]) {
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
    let linked = units.iter().filter(|unit| lacks_ptx(unit));
    let are_few = linked.map(|unit| unit.count).sum::<usize>() <= MOST_DEVICE_LINKS;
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

/// One unit that stands for all of `vendor`'s single images among the data of a file.
pub(crate) fn pool(units: &[Unit], vendor: Vendor) -> Option<Unit> {
    let embedded = units
        .iter()
        .filter(|unit| unit.placement == Placement::Embedded && unit.is_for(vendor));
    let loadable = embedded
        .flat_map(|unit| &unit.images)
        .filter(|image| !image.kind.is_link_input());
    let (mut images, mut bytes) = (BTreeMap::new(), 0u64);
    for image in loadable {
        bytes = bytes.saturating_add(image.bytes);
        let bare = || Image::new(image.kind, image.target.clone(), 0);
        let pooled = images
            .entry((image.kind, &image.target))
            .or_insert_with(bare);
        pooled.needs = pooled.needs.max(image.needs);
    }
    (bytes >= LEAST_POOLED_BYTES).then(|| Unit {
        placement: Placement::Embedded,
        ..Unit::new(images.into_values().collect())
    })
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
            assert_eq!(
                family(&kernel_names::stem(name)).as_deref(),
                expected,
                "{name}"
            );
        }
    }
}

//! Grouping SYCL images into units. The runtime chooses per kernel, among all images that hold it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use kernfit_target::{Image, Kind, Target, Unit};

/// SPIR-V for Intel's CPU or FPGA runtimes looks the same as that for GPUs.
pub(crate) fn name_by_triple(unit: &mut Unit, triple: &str) {
    if !matches!(triple, "" | "spir64" | "spir64_gen") {
        unit.borrowed.clear();
        unit.images
            .iter_mut()
            .for_each(|image| image.target = Target::Other(triple.to_owned()));
    }
}

/// The units with one set of kernels.
#[derive(Default)]
struct Namesakes {
    positions: Vec<usize>,
    /// How many pieces each list of targets has had.
    seen: HashMap<Vec<Target>, usize>,
}

fn kernel_names(unit: &Unit) -> BTreeSet<Arc<str>> {
    unit.kernels()
        .map(|kernel| Arc::clone(&kernel.mangled))
        .collect()
}

/// `tied_to_devices`: the runtime passes an ahead-of-time image only to the device that it names.
pub(crate) fn group(pieces: Vec<Unit>, tied_to_devices: bool) -> Vec<Unit> {
    let mut units: Vec<Unit> = Vec::new();
    // The nth piece for some targets joins the nth unit with the same kernels.
    let mut with_kernels: HashMap<BTreeSet<Arc<str>>, Namesakes> = HashMap::new();
    let mut offered: BTreeMap<(Kind, Target), HashSet<Arc<str>>> = BTreeMap::new();
    for mut piece in pieces {
        if tied_to_devices {
            piece.borrowed.clear();
        }
        for image in &piece.images {
            let names = image
                .kernels
                .iter()
                .flatten()
                .map(|kernel| Arc::clone(&kernel.mangled));
            offered
                .entry((image.kind, image.target.clone()))
                .or_default()
                .extend(names);
        }
        let Namesakes { positions, seen } = with_kernels.entry(kernel_names(&piece)).or_default();
        let nth = seen
            .entry(
                piece
                    .images
                    .iter()
                    .map(|image| image.target.clone())
                    .collect(),
            )
            .or_default();
        match positions.get(*nth) {
            Some(position) => {
                units[*position].images.append(&mut piece.images);
                units[*position].borrowed.append(&mut piece.borrowed);
            }
            None => {
                positions.push(units.len());
                units.push(piece);
            }
        }
        *nth += 1;
    }
    for unit in units.iter_mut().filter(|unit| unit.has_kernels) {
        let names = kernel_names(unit);
        for ((kind, target), kernels) in &offered {
            if unit.candidates().all(|image| image.target != *target)
                && names.iter().all(|name| kernels.contains(name))
            {
                unit.borrowed.push(Image::new(*kind, target.clone(), 0));
            }
        }
    }
    units
}

//! What looking inside the images of a unit shows.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use kernfit_target::{Image, Kernel, Unit, Version, kernel_names};

use crate::depth::Depth;

/// The kernel names of a unit that tell its variety.
pub(crate) const MOST_NAMES_READ: usize = 256;

/// Those that it keeps whole, to tell people what it is.
const SHOWN_SAMPLES: usize = 4;

/// What looking inside one image showed.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub kernels: Vec<Kernel>,
    /// Whether `kernels` are all of them, with their sizes.
    pub complete: bool,
    pub toolkit: Option<Version>,
}

impl Contents {
    pub fn all(kernels: Vec<Kernel>) -> Self {
        Self {
            kernels,
            complete: true,
            toolkit: None,
        }
    }

    /// Records the contents of `unit.images[position]`.
    pub fn record(self, unit: &mut Unit, position: usize, depth: Depth) {
        unit.toolkit = unit.toolkit.max(self.toolkit);
        if !unit.has_kernels && !self.kernels.is_empty() {
            unit.has_kernels = true;
            let mut seen = HashSet::new();
            let read = self.kernels.iter().take(MOST_NAMES_READ);
            let names = read.map(|kernel| &kernel.mangled);
            let firsts =
                Vec::from_iter(names.filter(|name| seen.insert(kernel_names::own_name(name).0)));
            let stems = BTreeSet::from_iter(firsts.iter().map(|name| kernel_names::stem(name)));
            unit.names = vec![(Vec::from_iter(stems).join(" ").into(), 1)];
            let step = firsts.len().div_ceil(SHOWN_SAMPLES);
            unit.samples = firsts.into_iter().step_by(step).cloned().collect();
        }
        if self.complete && depth == Depth::Kernels {
            unit.images[position].kernels = Some(self.kernels);
        }
    }

    pub fn into_unit(self, image: Image, depth: Depth) -> Unit {
        let mut unit = Unit::new(vec![image]);
        self.record(&mut unit, 0, depth);
        unit
    }
}

pub(crate) fn kernel(name: &[u8], bytes: u64) -> Kernel {
    Kernel {
        // The strict check is several times as quick, and names run to kilobytes.
        mangled: str::from_utf8(name)
            .map_or_else(|_| String::from_utf8_lossy(name).into(), Arc::from),
        bytes,
    }
}

/// Whether another image of `unit` has to be looked into.
pub(crate) fn wants_contents(unit: &Unit, depth: Depth) -> bool {
    depth == Depth::Kernels || (depth == Depth::Verdict && !unit.has_kernels)
}

/// Divides `stored` bytes among images that were compressed together, by their unpacked sizes.
pub(crate) fn apportion(images: &mut [Image], stored: u64) {
    let mut unpacked: u128 = images.iter().map(|image| u128::from(image.bytes)).sum();
    let mut left = stored;
    for image in images {
        let share = (u128::from(left) * u128::from(image.bytes))
            .checked_div(unpacked)
            .unwrap_or(0) as u64;
        unpacked -= u128::from(image.bytes);
        left -= share;
        image.bytes = share;
    }
}

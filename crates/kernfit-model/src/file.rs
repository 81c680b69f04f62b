//! A file with GPU code.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kernfit_target::{Batch, Kind, Needs, Origin, Placement, Target, Unit, Version};
use serde::{Deserialize, Serialize};

use crate::file_code::FileCode;

/// The kernel names that equal units keep together, to tell people what they are.
const MOST_SAMPLES: usize = 4;

/// A file with GPU code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct File {
    /// The file on disk: the file itself, or the package or image that holds it.
    pub path: String,
    /// Its path inside that package or image.
    pub member: Option<String>,
    /// Its path from the root of the folder, package or image; alone, its file name.
    pub relative: String,
    /// Its GPU code. Equal units are counted together, unless its kernels were read.
    pub code: FileCode,
    /// Only where they were asked for.
    #[serde(skip)]
    pub kernels: Option<Kernels>,
}

impl File {
    /// What reports call it.
    pub fn name(&self) -> &str {
        &self.relative
    }

    /// The bytes of its images.
    pub fn gpu_bytes(&self) -> u64 {
        self.code.gpu_bytes()
    }
}

impl FileCode {
    /// The bytes of its images.
    pub fn gpu_bytes(&self) -> u64 {
        let images = self.units.iter().flat_map(|unit| &unit.images);
        images.fold(0, |sum, image| sum.saturating_add(image.bytes))
    }

    /// One unit for all that no rule can tell apart, in the order of the first of each.
    pub fn grouped_units(&self) -> Vec<Unit> {
        let (mut groups, mut positions) = (Vec::<Vec<&Unit>>::new(), HashMap::new());
        for unit in &self.units {
            let position = *positions.entry(Shape::of(unit)).or_insert(groups.len());
            groups.resize_with(groups.len().max(position + 1), Vec::new);
            groups[position].push(unit);
        }
        groups.iter().map(|units| together(units)).collect()
    }
}

fn together(units: &[&Unit]) -> Unit {
    let (mut whole, mut names) = (units[0].clone(), BTreeMap::new());
    for unit in &units[1..] {
        whole.count += unit.count;
        for (sum, image) in whole.images.iter_mut().zip(&unit.images) {
            sum.bytes = sum.bytes.saturating_add(image.bytes);
        }
    }
    for (stems, count) in units.iter().flat_map(|unit| &unit.names) {
        *names.entry(Arc::clone(stems)).or_default() += count;
    }
    let samples: Vec<_> = units.iter().flat_map(|unit| &unit.samples).collect();
    let step = samples.len().div_ceil(MOST_SAMPLES).max(1);
    whole.samples = samples.into_iter().step_by(step).cloned().collect();
    whole.names = names.into_iter().collect();
    whole
}

/// The kernels of one file.
#[derive(Clone, Debug, Default)]
pub struct Kernels {
    /// Sorted by mangled name.
    pub records: Vec<KernelRecord>,
    /// Each distinct set of images that holds some kernel, as a unit without bytes. A kernel may be
    /// missing from some images of its unit, so these are what decide where it runs.
    pub shapes: Vec<Unit>,
}

/// One kernel of a file, over all its targets.
#[derive(Clone, Debug, Default)]
pub struct KernelRecord {
    /// Its name as the compiler wrote it.
    pub mangled: Arc<str>,
    /// Its code in all images, unpacked.
    pub bytes: u64,
    /// Its share of the bytes that those images take in the file.
    pub stored_bytes: u64,
    /// The number of units that hold it.
    pub copies: usize,
    /// Positions in [`Kernels::shapes`].
    pub shapes: Vec<usize>,
}

/// Everything about a unit that a route or a role depends on.
#[derive(PartialEq, Eq, Hash)]
pub struct Shape {
    placement: Placement,
    has_kernels: bool,
    toolkit: Option<Version>,
    candidates: Vec<(Kind, Target, Needs)>,
    borrowed: usize,
    origin: Option<Origin>,
    batch: Option<Arc<Batch>>,
}

impl Shape {
    /// That of `unit`.
    pub fn of(unit: &Unit) -> Self {
        let candidates = unit.candidates();
        Self {
            placement: unit.placement,
            has_kernels: unit.has_kernels,
            toolkit: unit.toolkit,
            candidates: candidates
                .map(|image| (image.kind, image.target.clone(), image.needs))
                .collect(),
            borrowed: unit.borrowed.len(),
            origin: unit.origin,
            batch: unit.batch.clone(),
        }
    }
}

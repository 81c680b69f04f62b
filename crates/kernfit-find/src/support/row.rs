//! One file or release, on every GPU architecture.

use kernfit_judge::{Extent, Graph, judge};
use kernfit_model::Inventory;
use kernfit_target::{
    Certainty, Device, Floor, Gpu, Target, Vendor, Verdict, Version, nvidia, products,
};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Basis;

/// One file, or one release with the GPU libraries that it brings.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Row {
    /// The package's name, or else the input's.
    pub name: String,
    /// The package's version.
    pub version: Option<String>,
    /// How its code is known.
    pub basis: Basis,
    /// Every architecture of the vendors that it has code for, the oldest first.
    pub gpus: Vec<GpuSupport>,
}

/// How a row fares on one architecture.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct GpuSupport {
    /// Such as `sm_90` or `gfx942`.
    pub architecture: Target,
    /// Its verdict with a driver that is new enough.
    pub verdict: Verdict,
    /// The lowest NVIDIA driver or ROCm release that loads its code. Null where none would help.
    pub min_driver: Option<String>,
}

impl GpuSupport {
    /// Whether the program works there, if only slowly or in part.
    pub(crate) fn works(&self) -> bool {
        matches!(
            self.verdict,
            Verdict::Native | Verdict::Jit | Verdict::Partial
        )
    }

    /// The lowest NVIDIA driver branch, where that is more than the GPU itself needs.
    pub(crate) fn driver_beyond_its_own(&self) -> Option<u32> {
        let own = self
            .architecture
            .cuda_arch()?
            .capability
            .architecture()?
            .first_driver();
        let branch = self.min_driver.as_ref()?.split('.').next()?.parse().ok();
        branch.filter(|branch| Some(*branch) > own)
    }

    pub(crate) fn device(&self) -> Device {
        let gpu: Gpu = self
            .architecture
            .to_string()
            .parse()
            .expect("a known architecture names a GPU");
        gpu.device
    }
}

impl Row {
    /// Judges `inventory` for every architecture that it could be meant for.
    pub fn of(inventory: &Inventory, basis: Basis) -> Self {
        let (name, version) = match (&inventory.inputs[..], &inventory.packages[..]) {
            ([_], [package]) if package.site.is_none() => {
                (package.name.clone(), package.version.clone())
            }
            _ => (inventory.subject(), None),
        };
        let graph = &Graph::of(inventory);
        let support = |gpu: &Gpu| {
            let answer = judge(graph, gpu, Extent::Stack);
            let verdict = answer.verdict;
            let floor = answer.floor.filter(|_| verdict < Verdict::Fails);
            GpuSupport {
                architecture: gpu.device.own_target(),
                verdict,
                min_driver: floor.and_then(|floor| lowest_that_passes(graph, gpu, floor, verdict)),
            }
        };
        let gpus = architectures(graph).par_iter().map(support).collect();
        Self {
            name,
            version,
            basis,
            gpus,
        }
    }

    /// What to call it in a sentence.
    pub(crate) fn label(&self) -> String {
        Vec::from_iter([&self.name].into_iter().chain(&self.version).cloned()).join(" ")
    }
}

/// The first driver or ROCm release from `floor` on with which the judge really gives `verdict`. The code may
/// have no build for the floor's own release, and an image may require more than its code does.
fn lowest_that_passes(graph: &Graph, gpu: &Gpu, floor: Floor, verdict: Verdict) -> Option<String> {
    const LAST_ROCM: Version = Version::new(10, 15);
    let later: Vec<_> = match gpu.vendor() {
        Vendor::Nvidia => nvidia::toolkits()
            .iter()
            .filter_map(|toolkit| toolkit.driver)
            .map(|branch| Version::new(branch, 0))
            .collect(),
        _ => (floor.version.major..=LAST_ROCM.major)
            .flat_map(|major| (0..=LAST_ROCM.minor).map(move |minor| Version::new(major, minor)))
            .collect(),
    };
    let later = later.into_iter().filter(|version| *version > floor.version);
    let mut floors = [floor.version]
        .into_iter()
        .chain(later)
        .map(|version| Floor { version, ..floor });
    let passes = |floor: &Floor| {
        let driver = floor.number().parse().ok();
        let gpu = gpu
            .clone()
            .with_versions(driver.as_ref(), None, Some(floor.version));
        judge(graph, &gpu, Extent::Stack).verdict <= verdict.max(Verdict::Jit)
    };
    // Past the tables nothing can be tried, and the floor is all that is known.
    let is_past_the_tables = floor.certainty != Certainty::Exact;
    floors
        .find(passes)
        .or(is_past_the_tables.then_some(floor))
        .map(|floor| floor.number())
}

/// One architecture's row for `gpu`, if the program works there with the driver that it has.
pub(super) fn works_on<'a>(row: &'a Row, gpu: &Gpu) -> Option<&'a GpuSupport> {
    let own = gpu.device.own_target().to_string();
    let mut rows = row
        .gpus
        .iter()
        .filter(|one| own.split(':').next() == Some(&one.architecture.to_string()));
    rows.find(|one| {
        let floor = one
            .min_driver
            .as_ref()
            .and_then(|floor| format!("{floor}.0").parse::<Version>().ok());
        one.works()
            && gpu
                .device
                .loader_version()
                .is_none_or(|stated| Some(stated) >= floor)
    })
}

fn architectures(graph: &Graph) -> Vec<Gpu> {
    let has_kernels = |vendor: Vendor| {
        graph
            .packages()
            .iter()
            .any(|package| package.has_own_kernels && package.has_code_for(vendor))
    };
    let may_have_any = |vendor: Vendor| {
        graph.members().iter().any(|package| {
            package.has_code_for(vendor)
                || package.compiles.iter().any(|way| way.with.serves(vendor))
        })
    };
    let mut vendors = Vec::from_iter(
        Vendor::ALL
            .into_iter()
            .filter(|vendor| has_kernels(*vendor)),
    );
    if vendors.is_empty() {
        vendors.extend(
            Vendor::ALL
                .into_iter()
                .filter(|vendor| may_have_any(*vendor)),
        );
    }
    // A wheel for x86-64 may carry a few files for Arm.
    let count = |machine| {
        graph
            .held()
            .filter(|held| held.binary.machine == machine)
            .count()
    };
    let is_for_arm = count("aarch64") > count("x86_64");
    let is_jetson = |gpu: &Gpu| matches!(gpu.device, Device::Nvidia { capability, .. } if capability.is_tegra());
    let mut gpus = products::one_per_architecture();
    gpus.retain(|gpu| vendors.contains(&gpu.vendor()) && (is_for_arm || !is_jetson(gpu)));
    gpus.sort_by_cached_key(|gpu| gpu.device.own_target().display_order());
    gpus
}

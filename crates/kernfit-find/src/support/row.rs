//! One file or release, on every GPU architecture.

use kernfit_judge::{Extent, Graph, Problem, judge};
use kernfit_model::Inventory;
use kernfit_target::{Device, Floor, Gpu, Target, Vendor, Verdict, nvidia, products};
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
                min_driver: floor.map(|floor| {
                    for_the_container_runtime(graph, gpu, floor).unwrap_or_else(|| floor.number())
                }),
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

/// The first driver branch from `floor` on with which an image's `NVIDIA_REQUIRE_CUDA` is surely met.
fn for_the_container_runtime(graph: &Graph, gpu: &Gpu, floor: Floor) -> Option<String> {
    let is_an_image = graph.inputs.iter().any(|input| !input.variables.is_empty());
    let is_accepted = |branch: &u32| {
        let gpu = gpu
            .clone()
            .with_versions(branch.to_string().parse().ok().as_ref(), None, None);
        let causes = judge(graph, &gpu, Extent::Stack).causes;
        !causes
            .iter()
            .any(|cause| matches!(cause.problem, Problem::ImageRequirement { .. }))
    };
    let branches = nvidia::toolkits()
        .iter()
        .filter_map(|toolkit| toolkit.driver);
    let mut candidates = branches.filter(|branch| {
        is_an_image && gpu.vendor() == Vendor::Nvidia && *branch >= floor.version.major
    });
    candidates
        .find(is_accepted)
        .map(|branch| branch.to_string())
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

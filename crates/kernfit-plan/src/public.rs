//! The fleets of a public project, whose users may have any GPU.

use kernfit_target::{Device, Gpu, Toolkits, Vendor, nvidia, products};

use crate::{
    cover::own_target,
    table::{has, rows},
};

/// One GPU for each architecture that the toolkits can build. With no CUDA release named, the newest counts.
pub fn buildable_gpus(mut toolkits: Toolkits) -> Vec<Gpu> {
    let newest = nvidia::toolkits().last().map(|row| row.version);
    toolkits.cuda = toolkits.cuda.or(newest);
    let mut gpus = in_order();
    gpus.retain(|gpu| toolkits.lack(&own_target(gpu, toolkits)).is_none());
    gpus
}

/// One GPU for each architecture that its vendor still supports. Jetsons have builds of their own, and are left out.
pub fn current_gpus() -> Vec<Gpu> {
    let is_current = |gpu: &Gpu| match &gpu.device {
        Device::Amd { id, .. } => {
            let mut supported = rows(include_str!("../data/amd-supported.tsv"));
            supported.any(|[processors, _source]| has(processors, &id.processor))
        }
        device => {
            let arch = device.own_target().cuda_arch();
            let architecture = arch.and_then(|arch| arch.capability.architecture());
            // Intel's current driver takes every GPU in kernfit's table.
            gpu.vendor() == Vendor::Intel
                || architecture.is_some_and(|row| row.dropped_in.is_none() && !row.tegra)
        }
    };
    in_order().into_iter().filter(is_current).collect()
}

fn in_order() -> Vec<Gpu> {
    let mut gpus = products::one_per_architecture();
    gpus.sort_by_cached_key(|gpu| gpu.device.own_target().display_order());
    gpus
}

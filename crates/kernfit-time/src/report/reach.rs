//! The GPUs that a list of targets serves, one for each architecture that has a product.

use kernfit_plan::Purpose;
use kernfit_target::{Device, Gpu, Route, Target, Toolkits, Unit, products, route};

/// A target that states a feature may serve no product as it is sold, and yet has its users.
fn gpus(targets: &[Target]) -> Vec<Gpu> {
    let mut gpus = products::one_per_architecture();
    for target in targets {
        let alone = Unit::planned(std::slice::from_ref(target), None);
        let loads_it = |gpu: &Gpu| route(&alone, &gpu.device).route.exists();
        if let Target::Gfx(id) = target
            && !id.is_generic()
            && !gpus.iter().any(loads_it)
        {
            gpus.push(Gpu::new(target.to_string(), Device::amd(id.clone())));
        }
    }
    gpus.sort_by_cached_key(|gpu| Target::from_name(&gpu.name).display_order());
    gpus
}

/// For each target, the architectures that would load its code.
pub(super) fn served(targets: &[Target]) -> Vec<Vec<Target>> {
    let unit = Unit::planned(targets, None);
    let mut gpus = gpus(targets);
    gpus.retain(|gpu| route(&unit, &gpu.device).route.exists());
    let purposes = kernfit_plan::purposes(targets, &gpus, Toolkits::default());
    let architecture = |name: &String| Target::from_name(name);
    let architectures = |purpose: &Purpose| purpose.gpus.iter().map(architecture).collect();
    purposes.iter().map(architectures).collect()
}

/// The architectures that lose their code, and those that are left to compile their own.
pub(super) fn given_up(before: &[Target], after: &[Target]) -> (Vec<Target>, Vec<Target>) {
    let units = [before, after].map(|targets| Unit::planned(targets, None));
    let (mut lost, mut jit) = (Vec::new(), Vec::new());
    for Gpu { name, device, .. } in gpus(before) {
        let architecture = Target::from_name(&name);
        match units.each_ref().map(|unit| route(unit, &device).route) {
            [before, after] if before.exists() && !after.exists() => lost.push(architecture),
            [Route::Native, Route::Jit] => jit.push(architecture),
            _ => {}
        }
    }
    (lost, jit)
}

/// The best-known product of an architecture.
pub(super) fn product(architecture: &Target) -> Option<&'static str> {
    let mut gpus = products::one_per_architecture().into_iter();
    let gpu = gpus.find(|gpu| gpu.device.own_target() == *architecture)?;
    products::examples(&gpu.device).first().copied()
}

/// `sm_75 (T4)`.
pub(super) fn with_product(architecture: &Target) -> String {
    match product(architecture) {
        Some(product) => format!("{architecture} ({product})"),
        None => architecture.to_string(),
    }
}

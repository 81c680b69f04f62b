//! The machine around the GPU: its processor, its driver, and its container runtime.

use itertools::Itertools;
use kernfit_model::{Input, paths::split};
use kernfit_target::{Brand, Device, Driver, Gpu, Verdict, processor_name};

use crate::{Cause, Graph, Member, Problem, image_requirement, standing::Standings};

pub(crate) fn dropped_by_driver<'a>(gpu: &Gpu) -> Option<Cause<'a>> {
    let last_branch = gpu
        .device
        .last_driver_branch()
        .filter(|_| gpu.device.is_dropped_by_its_driver())?;
    Some(Cause::new(Problem::DriverDroppedGpu { last_branch }))
}

/// The conditions that NVIDIA's container runtime checks before it starts `image`.
fn conditions(image: &Input) -> Vec<(&str, String)> {
    let variables = &image.variables;
    if variables
        .get("NVIDIA_DISABLE_REQUIRE")
        .is_some_and(|value| matches!(value.to_lowercase().as_str(), "1" | "t" | "true"))
    {
        return Vec::new();
    }
    let stated = variables.iter().filter(|(name, _)| {
        name.starts_with("NVIDIA_REQUIRE_") && !name.starts_with("NVIDIA_REQUIRE_JETPACK")
    });
    let mut conditions: Vec<_> = stated
        .map(|(name, condition)| (name.as_str(), condition.clone()))
        .collect();
    // The runtime takes an image that states only its CUDA version to require that version.
    if let (Some((name, version)), None) = (
        variables.get_key_value("CUDA_VERSION"),
        variables.get("NVIDIA_REQUIRE_CUDA"),
    ) {
        let release = version.parse::<kernfit_target::Version>().ok();
        conditions.extend(release.map(|release| (name.as_str(), format!("cuda>={release}"))));
    }
    conditions
}

/// The conditions of the input's images that `gpu` does not meet, or may not.
pub(crate) fn image_requirements<'a>(graph: &'a Graph, gpu: &Gpu) -> Vec<Cause<'a>> {
    if !matches!(gpu.device, Device::Nvidia { capability, .. } if !capability.is_tegra()) {
        return Vec::new();
    }
    let cause = |(variable, condition): (&'a str, String)| {
        let is_certain = match image_requirement::is_met(&condition, gpu) {
            Some(false) => true,
            // With no driver stated, the answer says that the driver was not looked at.
            None if gpu.device.loader_version().is_some() => false,
            _ => return None,
        };
        let cause = Cause::new(Problem::ImageRequirement {
            variable,
            condition,
            is_certain,
        });
        let verdict = cause.verdict.max(Verdict::Unknown);
        Some(cause.at_best(verdict))
    };
    let all = graph.inputs.iter().flat_map(conditions);
    all.filter_map(cause).collect()
}

/// The user-space driver of an image's `cuda-compat` package, which the container runtime puts in the
/// place of an older one. That works on data-centre GPUs only, and the kernel's driver must know the GPU.
pub(crate) fn forward_compatibility<'a>(graph: &'a Graph, gpu: &Gpu) -> Option<(&'a str, Driver)> {
    let Device::Nvidia { capability, .. } = gpu.device else {
        return None;
    };
    let own = gpu
        .device
        .loader_version()
        .filter(|_| gpu.brand() == Some(Brand::DataCentre))?;
    if Some(own.major) < capability.architecture()?.first_driver() {
        return None;
    }
    let in_images = graph
        .held()
        .filter(|held| graph.is_in_an_image(held.package));
    let drivers = in_images.filter_map(|held| {
        let path = held.binary.path.as_str();
        let (folder, name) = split(path);
        let driver: Driver = name.strip_prefix("libcuda.so.")?.parse().ok()?;
        let lifted = gpu.clone().with_versions(Some(&driver), None, None).device;
        let is_of_use = driver.version().major > own.major && !lifted.is_dropped_by_its_driver();
        (is_of_use && folder.split('/').contains(&"compat")).then_some((path, driver))
    });
    drivers.max_by_key(|(_, driver)| driver.version())
}

/// The image, or else each main package, that is built for another processor than the GPU's machine has.
pub(crate) fn wrong_processor<'a>(
    graph: &'a Graph,
    standings: &Standings<'a>,
    gpu: &Gpu,
) -> Vec<Cause<'a>> {
    let Some(host) = &gpu.processor else {
        return Vec::new();
    };
    let cause = |built_for: &str| {
        Cause::new(Problem::WrongHost {
            built_for: built_for.to_owned(),
            host: host.clone(),
        })
    };
    let platforms = graph
        .inputs
        .iter()
        .filter_map(|input| input.platform.as_deref()?.split('/').nth(1));
    let processors = platforms.map(processor_name);
    let images: Vec<_> = processors
        .filter(|processor| processor != host && !processor.is_empty())
        .map(cause)
        .collect();
    if !images.is_empty() {
        return images;
    }
    let machines = |package: &'a Member| {
        let with_code = package.files.iter().flat_map(|file| &file.code.host);
        let of_binaries = package.binaries.iter().map(|binary| &*binary.machine);
        with_code.map(|host| &*host.machine).chain(of_binaries)
    };
    // Of a project's wheels for several processors, an installer takes the right one.
    let has_a_build_for_it = |package: &Member| {
        let builds = graph
            .named(&package.canonical)
            .filter(|other| standings.is_main(other));
        builds.flat_map(machines).any(|machine| machine == host)
    };
    let wrong = standings
        .main
        .iter()
        .filter(|package| !has_a_build_for_it(package));
    wrong
        .filter_map(|package| Some(cause(machines(package).next()?).of(package)))
        .collect()
}

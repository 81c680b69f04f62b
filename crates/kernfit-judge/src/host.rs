//! The machine around the GPU: its processor, its driver, and its container runtime.

use itertools::Itertools;
use kernfit_model::{Binary, Input, InputKind, paths::split};
use kernfit_report::Severity;
use kernfit_target::{
    Brand, Device, Driver, Gpu, Verdict, fault::Fault, libcuda::Libcuda, processor_name,
};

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
        variables
            .get("NVIDIA_REQUIRE_CUDA")
            .filter(|condition| !condition.is_empty()),
    ) {
        let release = version.parse::<kernfit_target::Version>().ok();
        conditions.extend(release.map(|release| (name.as_str(), format!("cuda>={release}"))));
    }
    conditions
}

/// The conditions of the input's images that `gpu` does not meet, or may not.
pub(crate) fn image_requirements<'a>(graph: &'a Graph, gpu: &Gpu) -> Vec<Cause<'a>> {
    if !is_a_pci_nvidia(gpu) || gpu.enforces_requirements == Some(false) {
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
        // In CDI mode, which is the toolkit's default since 1.18, nothing reads the variable.
        let cause = match is_certain && gpu.enforces_requirements == Some(true) {
            true => cause.with_severity(Severity::Error),
            false => cause,
        };
        let verdict = cause.verdict.max(Verdict::Unknown);
        Some(cause.at_best(verdict))
    };
    let all = graph.inputs.iter().flat_map(conditions);
    all.filter_map(cause).collect()
}

fn is_a_pci_nvidia(gpu: &Gpu) -> bool {
    matches!(gpu.device, Device::Nvidia { capability, .. } if !capability.is_tegra())
}

/// The image's own `libcuda`, where a program would get that and not the one which the container runtime mounts.
fn own_libcuda<'a>(graph: &'a Graph, gpu: &Gpu) -> Option<(&'a str, Libcuda)> {
    const NAME: &str = "libcuda.so.1";
    let image = graph
        .inputs
        .iter()
        .find(|input| input.kind == InputKind::Image)
        .filter(|_| is_a_pci_nvidia(gpu))?;
    let files = graph
        .held()
        .filter(|held| held.binary.is_called(NAME) && graph.is_in_an_image(held.package));
    let files = files.map(|held| held.binary).collect_vec();
    let described = |binary: &'a Binary| {
        let mut libcuda = Libcuda {
            path: format!("/{}", binary.path),
            is_stub: false,
            branches: binary.links.driver_branches.clone(),
        };
        libcuda.is_stub = binary.links.needed.is_empty() && libcuda.driver().is_none();
        (&*binary.path, libcuda)
    };
    let paths = |binary: &'a Binary| {
        binary
            .aliases
            .iter()
            .chain([&binary.path])
            .map(|path| split(path))
    };
    let in_folder = |folder: &String, is_named: &dyn Fn(&str) -> bool| {
        let is_there =
            |binary: &&'a Binary| paths(binary).any(|(own, name)| own == folder && is_named(name));
        files.iter().copied().find(is_there).map(described)
    };
    // The runtime mounts the machine's into the first of the system's usual folders, over any that is there.
    let is_before_the_mount = |folder: &&String| {
        !folder.ends_with("lib64") && !folder.ends_with("-linux-gnu")
            || folder.starts_with("usr/local/")
    };
    let by_variable = image
        .library_path
        .iter()
        .filter(is_before_the_mount)
        .find_map(|folder| in_folder(folder, &|name| name == NAME));
    let by_toolkit = || {
        in_folder(image.compat_folder.as_ref()?, &|_| true).filter(|(_, own)| own.is_made_for(gpu))
    };
    // The runtime runs ldconfig, which makes the link for a file of any name.
    let by_cache = || {
        image
            .system_folders
            .iter()
            .take_while(is_before_the_mount)
            .find_map(|folder| in_folder(folder, &|_| true))
    };
    // Apptainer mounts it on LD_LIBRARY_PATH instead, and has no hook.
    let is_apptainers = image
        .library_path
        .iter()
        .any(|folder| folder == Input::APPTAINERS_LIBRARIES);
    by_variable.or_else(|| by_toolkit().or_else(by_cache).filter(|_| !is_apptainers))
}

/// What keeps any program of `graph` from using `gpu`: its machine's fault, or an image's own `libcuda`.
pub(crate) fn fault(graph: &Graph, gpu: &Gpu) -> Option<Fault> {
    gpu.fault.clone().or_else(|| {
        let (_, own) = own_libcuda(graph, gpu)?;
        let shadow = own.shadow(gpu)?;
        Some(Fault::Shadowed(own.path, shadow))
    })
}

/// The driver of an image's `cuda-compat` package, where that lifts the machine's older one. That is sure
/// only for a data-centre GPU which the kernel's driver knows.
pub(crate) fn forward_compatibility<'a>(graph: &'a Graph, gpu: &Gpu) -> Option<(&'a str, Driver)> {
    let (path, own) = own_libcuda(graph, gpu).filter(|(_, own)| own.is_made_for(gpu))?;
    let (driver, kernels) = (own.driver()?, gpu.device.loader_version()?.major);
    let architecture = gpu
        .device
        .own_target()
        .cuda_arch()?
        .capability
        .architecture()?;
    let lifted = gpu.clone().with_versions(Some(&driver), None, None).device;
    let is_of_use = gpu.brand() == Some(Brand::DataCentre)
        && driver.version().major > kernels
        && Some(kernels) >= architecture.first_driver()
        && !lifted.is_dropped_by_its_driver();
    is_of_use.then_some((path, driver))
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

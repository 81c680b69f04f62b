//! Whether a process can use its machine's GPUs of one vendor, and if not, the first thing to mend.

use kernfit_model::machine::{Card, Machine};
use kernfit_report::rules::{self, Rule};
use kernfit_target::{
    Gpu, Vendor,
    fault::{Access, Fault, Shadow},
    nvidia::Capability,
};

/// NVIDIA's README: the open modules drive Turing and later, and Blackwell and later need them.
const FIRST_FOR_OPEN: Capability = Capability(75);
const FIRST_ONLY_FOR_OPEN: Capability = Capability(100);

struct Diagnosis<'a> {
    machine: &'a Machine,
    cards: Vec<&'a Card>,
    gpu: Option<&'a Gpu>,
    /// Whether the driver itself lists a GPU of the vendor.
    is_listed: bool,
}

/// What keeps the process from using any GPU of `vendor`. `gpu` is one of them, where that can be told.
pub fn fault(machine: &Machine, vendor: Vendor, gpu: Option<&Gpu>) -> Option<Fault> {
    let diagnosis = Diagnosis {
        machine,
        cards: machine
            .cards
            .iter()
            .filter(|card| card.vendor == vendor)
            .collect(),
        gpu,
        is_listed: machine
            .gpus
            .iter()
            .any(|gpu| gpu.architecture.vendor() == Some(vendor)),
    };
    let of_driver = match vendor {
        Vendor::Nvidia => diagnosis.nvidia(),
        Vendor::Amd => diagnosis.amd(),
        Vendor::Intel => diagnosis.intel(),
    };
    of_driver.or(machine.hidden_by.get(&vendor).cloned().map(Fault::Hidden))
}

/// The rule of its finding.
pub fn rule_of(fault: &Fault) -> Rule {
    match fault {
        Fault::Shadowed(..) => rules::DRIVER_SHADOWED,
        _ => rules::DRIVER_UNUSABLE,
    }
}

impl Diagnosis<'_> {
    /// `None` where one of `drivers` has a card, or there is none.
    fn unbound(&self, drivers: &[&str], is_installed: bool) -> Option<Fault> {
        let bound = || self.cards.iter().filter_map(|card| card.driver.as_deref());
        let is_unbound = !self.cards.is_empty() && !bound().any(|driver| drivers.contains(&driver));
        is_unbound.then(|| match bound().next() {
            Some(other) => Fault::OtherDriver(other.to_owned()),
            None => Fault::NoDriver { is_installed },
        })
    }

    /// The fault of the first of `paths`, if none of them opens. A job or a container has only its own GPUs' nodes.
    fn closed<'p>(&self, paths: impl IntoIterator<Item = &'p str>) -> Option<Fault> {
        let Machine {
            nodes,
            in_container,
            ..
        } = self.machine;
        let known = paths
            .into_iter()
            .filter_map(|path| nodes.get_key_value(path));
        let (path, access) = known
            .min_by_key(|(_, access)| (**access != Access::Open, **access == Access::Missing))?;
        match access {
            Access::Open => None,
            Access::Missing if *in_container => Some(Fault::NotInContainer),
            _ => Some(Fault::Node {
                path: path.clone(),
                access: access.clone(),
                in_container: *in_container,
            }),
        }
    }

    fn render_nodes(&self) -> Option<Fault> {
        self.closed(
            self.cards
                .iter()
                .filter_map(|card| card.render_node.as_deref()),
        )
    }

    fn amd(&self) -> Option<Fault> {
        let unbound = self.unbound(&["amdgpu"], false).filter(|_| !self.is_listed);
        let silent =
            || Fault::Silent("the amdgpu driver does not offer it for computing".to_owned());
        unbound
            .or_else(|| self.closed(["/dev/kfd"]))
            .or_else(|| self.render_nodes())
            .or_else(|| (!self.is_listed).then(silent))
    }

    fn intel(&self) -> Option<Fault> {
        self.unbound(&["i915", "xe"], false)
            .filter(|_| self.machine.sees_dev)
            .or_else(|| self.render_nodes())
    }

    fn nvidia(&self) -> Option<Fault> {
        let Machine {
            nvidia,
            in_container,
            is_wsl,
            ..
        } = self.machine;
        if *is_wsl {
            let libcuda = nvidia.libcuda.as_ref()?;
            let shadow = if libcuda.is_stub {
                Some(Shadow::Stub)
            } else {
                libcuda.driver().map(|_| Shadow::UnderWsl)
            };
            return shadow.map(|shadow| Fault::Shadowed(libcuda.path.clone(), shadow));
        }
        let of_kernel = || {
            self.wrong_module()
                .or_else(|| self.unbound(&["nvidia"], nvidia.has_nvml))
        };
        let of_nodes = || {
            let own = self.machine.nodes.keys().map(String::as_str);
            let of_gpus = own.filter(|path| {
                path.strip_prefix("/dev/nvidia")
                    .is_some_and(|number| number.parse::<u32>().is_ok())
            });
            self.closed(["/dev/nvidiactl"])
                .or_else(|| self.closed(of_gpus))
        };
        let unlisted = || of_kernel().or_else(|| self.mismatch()).or_else(of_nodes);
        let is_on_the_bus = !self.cards.is_empty();
        let no_library = (nvidia.libcuda.is_none() && is_on_the_bus && self.machine.sees_dev)
            .then_some(Fault::NoLibrary {
                in_container: *in_container,
            });
        (!self.is_listed)
            .then(unlisted)
            .flatten()
            .or_else(|| self.mismatch())
            .or_else(|| self.shadowed())
            .or(no_library)
            .or_else(|| self.unified_memory().filter(|_| is_on_the_bus))
            .or_else(|| nvidia.refusal.clone().map(Fault::Silent))
    }

    fn wrong_module(&self) -> Option<Fault> {
        let is_open = self.machine.nvidia.is_open?;
        let capability = self.gpu?.device.own_target().cuda_arch()?.capability;
        let is_wrong = if is_open {
            capability < FIRST_FOR_OPEN
        } else {
            capability >= FIRST_ONLY_FOR_OPEN
        };
        is_wrong.then_some(Fault::WrongModule { is_open })
    }

    fn mismatch(&self) -> Option<Fault> {
        let nvidia = &self.machine.nvidia;
        let own = nvidia
            .libcuda
            .as_ref()
            .filter(|libcuda| !libcuda.is_compat());
        let versions = nvidia
            .module
            .clone()
            .zip(own.and_then(|libcuda| Some(libcuda.driver()?.to_string())));
        let differing = versions.filter(|(module, library)| module != library);
        match differing {
            // The management library is the module's, so this file has come from elsewhere.
            Some((_, library)) if self.is_listed => Some(Fault::Shadowed(
                own?.path.clone(),
                Shadow::OtherBranch(library.parse().ok()?, Vec::new()),
            )),
            Some(versions) => Some(Fault::Mismatch(Some(versions))),
            None => nvidia.differs_from_module.then_some(Fault::Mismatch(None)),
        }
    }

    fn shadowed(&self) -> Option<Fault> {
        let libcuda = self.machine.nvidia.libcuda.as_ref()?;
        Some(Fault::Shadowed(
            libcuda.path.clone(),
            libcuda.shadow(self.gpu?)?,
        ))
    }

    /// nvidia-smi works without this node, and no CUDA program does. On a host, the first program has it made.
    fn unified_memory(&self) -> Option<Fault> {
        const PATH: &str = "/dev/nvidia-uvm";
        let Machine {
            nodes,
            nvidia,
            in_container,
            ..
        } = self.machine;
        let access = nodes.get(PATH).filter(|access| **access != Access::Open)?;
        let is_made_at_need = *access == Access::Missing && nvidia.can_make_nodes && !in_container;
        (!is_made_at_need).then(|| Fault::Node {
            path: PATH.to_owned(),
            access: access.clone(),
            in_container: *in_container,
        })
    }
}

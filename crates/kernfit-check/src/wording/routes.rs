//! Why units have no route, or no known one, in each vendor's own terms.

use kernfit_target::{
    Device, Kind, Target,
    jetson::ORIN,
    nvidia::{Capability, Suffix},
};

use super::{
    fixes::{self, other_setting},
    subject::Subject,
};
use crate::evidence::{Group, listed, targets};

/// What the units hold, and why none of it serves the GPU.
pub(crate) fn no_code(subject: &Subject<'_, '_>, group: &Group<'_, '_>) -> String {
    let loadable = targets(group.images().filter(|image| !image.kind.is_link_input()));
    if loadable.is_empty() {
        return match group.images().next() {
            Some(_) => "There is only input for a linker, which no driver loads.".to_owned(),
            None => "All code was removed when the file was slimmed.".to_owned(),
        };
    }
    let why = match &subject.gpu.device {
        Device::Nvidia { capability, .. } => cuda(&loadable, *capability),
        Device::Amd { id, .. } => match other_setting(&loadable, id) {
            Some((feature, is_on)) => format!(
                ". Its {} code needs {feature} {}, and this GPU has it {}",
                id.processor,
                on_or_off(is_on),
                on_or_off(!is_on)
            ),
            None => ", and an AMD GPU runs only kernels that are built for its own architecture"
                .to_owned(),
        },
        Device::Intel { .. } => {
            ", and has no portable code (SPIR-V) that the driver could compile".to_owned()
        }
    };
    let slimmed = group
        .units
        .iter()
        .any(|judged| judged.unit.origin.is_some());
    let made = if slimmed { "slimmed to" } else { "built for" };
    format!("It was {made} {}{why}.", listed(&loadable))
}

fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

fn cuda(built: &[Target], gpu: Capability) -> String {
    let older = || {
        let archs = built
            .iter()
            .filter_map(|target| Some((target, target.cuda_arch()?)));
        archs.filter(|(_, arch)| arch.capability <= gpu)
    };
    let would_serve_if_plain = older().rfind(|(target, arch)| {
        arch.suffix != Suffix::Plain
            && (matches!(target, Target::Compute(_)) || arch.capability.major() == gpu.major())
    });
    if let Some((target, arch)) = would_serve_if_plain {
        let reach = match arch.suffix {
            Suffix::Exact => format!("compute capability {} alone", arch.capability),
            _ => format!("the {}.x family alone", arch.capability.major()),
        };
        return format!(". {target} runs on {reach}, and this GPU is {gpu}");
    }
    if older().next().is_none() {
        return ", and those are all newer GPUs".to_owned();
    }
    if gpu == ORIN && older().any(|(_, arch)| arch.capability.major() == gpu.major()) {
        return ". Before CUDA 13.2, a Jetson Orin does not run the machine code of other GPUs"
            .to_owned();
    }
    ", and has no portable code (PTX) that the driver could compile for this GPU".to_owned()
}

/// Why the vendor's rules leave the units' route open.
pub(crate) fn unknown(subject: &Subject<'_, '_>, group: &Group<'_, '_>) -> String {
    let device = &subject.gpu.device;
    let code = listed(&targets(group.chosen()));
    let floor = group
        .units
        .iter()
        .filter_map(|judged| judged.choice.floor)
        .max();
    if let Some(floor) = floor {
        return format!(
            "It has {}, and the lowest {} for that is not published.",
            floor.reason,
            fixes::loader(device.vendor())
        );
    }
    if !device.is_known() {
        return format!("The GPU is newer than kernfit's tables, and the code is for {code}.");
    }
    let is_readable = |kind: Kind| kind.is_machine_code() || kind == Kind::Ptx;
    if let Some(image) = group.chosen().find(|image| !is_readable(image.kind)) {
        let kind = image.kind;
        return format!("It has only code of the kind `{kind}`, whose rules are not published.");
    }
    match device {
        Device::Nvidia { capability, .. } if capability.is_tegra() => {
            format!(
                "Its nearest code is {code}, and Jetson is outside NVIDIA's promise that code runs on later minor versions."
            )
        }
        Device::Nvidia { .. } => {
            format!("Its nearest code is {code}, and NVIDIA publishes no rule for that pair.")
        }
        Device::Amd { .. } => format!("Whether {code} covers this processor is not published."),
        Device::Intel { .. } => {
            format!("Its nearest code is for {code}, which Intel's driver may or may not accept.")
        }
    }
}

//! What to do about it, in the build's own spelling.

use kernfit_target::{
    Brand, Certainty, Device, Floor, Lack, Reason, Route, Target, Toolkits, Vendor,
    amd::TargetId,
    jetson,
    libraries::LibraryFile,
    list::spell,
    nvidia::{Arch, Suffix},
    route,
    statements::{self, Fact},
};

use super::subject::Subject;
use crate::evidence::{Group, spelt, targets};

/// What floors are versions of.
pub(crate) fn loader(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Amd => "ROCm",
        _ => "driver",
    }
}

/// The feature in which code for this very processor differs from the GPU, and what the code needs.
pub(crate) fn other_setting(built: &[Target], gpu: &TargetId) -> Option<(&'static str, bool)> {
    let gpu = gpu.with_default_features();
    built.iter().find_map(|target| match target {
        Target::Gfx(code) if code.processor == gpu.processor => {
            let differs = |name, code: Option<bool>, own: Option<bool>| {
                code.filter(|code| own == Some(!code))
                    .map(|code| (name, code))
            };
            differs("sramecc", code.sramecc, gpu.sramecc)
                .or(differs("xnack", code.xnack, gpu.xnack))
        }
        _ => None,
    })
}

/// The GPU's own target, with an `a` or a feature where the units' own is the cause.
fn wanted(subject: &Subject<'_, '_>, group: &Group<'_, '_>) -> Target {
    match &subject.gpu.device {
        Device::Nvidia { capability, .. } => {
            let exact = Arch {
                capability: *capability,
                suffix: Suffix::Exact,
            };
            let is_sibling = |arch: Arch| {
                arch.suffix != Suffix::Plain && arch.capability.major() == capability.major()
            };
            let mut archs = group.images().filter_map(|image| image.target.cuda_arch());
            match archs.any(is_sibling) {
                true => Target::Sm(exact),
                false => subject.gpu.device.own_target(),
            }
        }
        Device::Amd { id, .. } => {
            let (mut wanted, own) = (TargetId::plain(&id.processor), id.with_default_features());
            match other_setting(&targets(group.images()), id) {
                Some(("xnack", _)) => wanted.xnack = own.xnack,
                Some(_) => wanted.sramecc = own.sramecc,
                None => {}
            }
            Target::Gfx(wanted)
        }
        device => device.own_target(),
    }
}

/// How to get machine code for the GPU.
pub(crate) fn add_target(subject: &Subject<'_, '_>, group: &Group<'_, '_>) -> String {
    let vendor = subject.gpu.vendor();
    let toolkits = Toolkits {
        cuda: group.toolkit().filter(|_| vendor == Vendor::Nvidia),
        rocm: None,
    };
    let mut target = wanted(subject, group);
    let toolkit = match (toolkits.lack(&target), toolkits.cuda) {
        (Some(Lack::NotYet(first)), Some(used)) => {
            format!(" That takes CUDA {first} or later, and this is a CUDA {used} build.")
        }
        (Some(Lack::DroppedIn(release)), _) => format!(
            " CUDA {} dropped it, so that takes a CUDA {} build.",
            release.major,
            release.major - 1
        ),
        (Some(Lack::Renamed(renamed)), _) => {
            target = renamed;
            String::new()
        }
        _ => String::new(),
    };
    if subject.is_list() {
        return format!("Add {} to the list.{toolkit}", spelt(&target));
    }
    let name = spelt(&target);
    if is_closed(subject, group) {
        let is_older = |built: &Target| {
            built.cuda_arch().map(|arch| arch.capability)
                < target.cuda_arch().map(|arch| arch.capability)
        };
        let which = if group.images().any(|image| is_older(&image.target)) {
            "a newer"
        } else {
            "an older"
        };
        return format!(
            "Install {which} release of {} that has {name}. Only its vendor can build it.{toolkit}",
            subject.bare_name()
        );
    }
    let on_jetson = match &subject.gpu.device {
        Device::Nvidia { capability, .. } if *capability == jetson::ORIN => {
            " From JetPack 7.2 on, CUDA 13 builds for Arm servers run too."
        }
        _ => "",
    };
    format!(
        "Install a build that has {name}, or rebuild with {}.{toolkit}{on_jetson}",
        setting_for(subject, &target)
    )
}

/// What a build from source would need, where the source is open.
pub(crate) fn build_setting(subject: &Subject<'_, '_>, group: &Group<'_, '_>) -> Option<String> {
    (!is_closed(subject, group)).then(|| setting_for(subject, &wanted(subject, group)))
}

/// Whether nobody but its vendor has the source of these units.
fn is_closed(subject: &Subject<'_, '_>, group: &Group<'_, '_>) -> bool {
    let is_in_a_closed_file =
        |path| LibraryFile::parse(path).is_some_and(|file| file.library.is_closed);
    subject
        .package
        .is_some_and(|package| package.has_nvidias_licence())
        || group
            .units
            .iter()
            .all(|judged| is_in_a_closed_file(judged.path))
}

/// `target` in the variable that the project's own build reads, or else in the usual one.
fn setting_for(subject: &Subject<'_, '_>, target: &Target) -> String {
    let vendor = subject.gpu.vendor();
    let variable = |fact: &'static Fact| match fact {
        Fact::TargetsVariable(variable) if variable.vendor == vendor => Some(variable),
        _ => None,
    };
    let of_framework = |name: &&str| {
        let mut facts = statements::about(name, None)
            .into_iter()
            .map(|statement| &statement.fact);
        let is_shared = facts.clone().any(|fact| *fact == Fact::SharesItsBuild);
        facts.find_map(variable).filter(|_| is_shared)
    };
    let stated = subject.package.and_then(|package| {
        let own = package.facts().find_map(variable);
        own.or_else(|| package.built_on.iter().find_map(of_framework))
    });
    let one = std::slice::from_ref(target);
    let flag = spell::flags(one, vendor);
    match (stated, spell::cmake_variable(vendor)) {
        (Some(variable), _) => format!("{} in {}", variable.spell(target), variable.name),
        (None, Some(variable)) => format!(
            "{} in {variable} (or {flag})",
            spell::cmake(one, vendor).unwrap_or_default()
        ),
        (None, None) => flag,
    }
}

/// A setting under which AMD's runtime would load the code as it is.
pub(crate) fn workaround(subject: &Subject<'_, '_>, group: &Group<'_, '_>) -> Option<String> {
    let Device::Amd { id, rocm } = &subject.gpu.device else {
        return None;
    };
    let all_load_on = |id: TargetId| {
        let device = Device::Amd { id, rocm: *rocm };
        let mut units = group.units.iter();
        units.all(|judged| route(judged.unit, &device).route == Route::Native)
    };
    if let Some(("xnack", is_on)) = other_setting(&targets(group.images()), id) {
        let switched = TargetId {
            xnack: Some(is_on),
            ..id.clone()
        };
        return all_load_on(switched)
            .then(|| format!("Or run with HSA_XNACK={}.", u8::from(is_on)));
    }
    let relative = TargetId::plain(id.row()?.passes_for?);
    let (major, minor, step) = relative.numbers()?;
    let advice = format!(
        "Or try HSA_OVERRIDE_GFX_VERSION={major}.{minor}.{step}, which users report to run {relative} code on this GPU. AMD does not support that, and it is for Linux only."
    );
    all_load_on(relative).then_some(advice)
}

/// `580 or later`. Past the tables, all that is known is the last driver that is not enough.
pub(crate) fn at_least(floor: &Floor) -> String {
    match floor.version.major {
        branch @ 100.. if floor.certainty == Certainty::Necessary => {
            format!("newer than {}", branch - 1)
        }
        _ => format!("{} or later", floor.number()),
    }
}

/// `driver 580 or later`, `a driver newer than 615`, `JetPack 6.0 or later`.
pub(crate) fn needed(device: &Device, floor: &Floor) -> String {
    if matches!(device, Device::Nvidia { capability, .. } if capability.is_tegra()) {
        return jetson::first_jetpack_for(floor.version)
            .map_or("a newer JetPack".to_owned(), |first| {
                format!("JetPack {first} or later")
            });
    }
    let version = at_least(floor);
    let article = if version.starts_with("newer") {
        "a "
    } else {
        ""
    };
    format!("{article}{} {version}", loader(device.vendor()))
}

/// How to clear `floor`.
pub(crate) fn upgrade(subject: &Subject<'_, '_>, floor: &Floor) -> String {
    let device = &subject.gpu.device;

    let other_build = match (floor.reason, device.newest_cuda()) {
        (Reason::Hardware, _) => None,
        _ if device.vendor() == Vendor::Amd => {
            Some("use a build for the ROCm that you have".to_owned())
        }
        (Reason::Ptx(_), Some(cuda)) => Some(format!(
            "use a build that has machine code for this GPU or is made with CUDA {cuda} or older"
        )),
        (Reason::CudaMajor(_), Some(cuda)) => Some(format!("use a CUDA {} build", cuda.major)),
        (Reason::Zstd, _)
            if !subject
                .package
                .is_some_and(|package| package.has_nvidias_licence()) =>
        {
            Some("rebuild with --compress-mode=speed".to_owned())
        }
        _ => None,
    };
    // A driver that has dropped the GPU is no upgrade.
    if let Some(last) = device
        .last_driver_branch()
        .filter(|last| floor.version.major > *last)
    {
        let other_build = other_build.unwrap_or_else(|| "use an older build".to_owned());
        return format!("No driver after branch {last} supports this GPU, so {other_build}.");
    }
    let compat = match floor.reason {
        Reason::CudaMajor(_) if subject.gpu.brand() == Some(Brand::DataCentre) => {
            " On this GPU, NVIDIA's cuda-compat package also lets the older driver run it."
        }
        _ => "",
    };
    let or_else = other_build.map_or(String::new(), |other| format!(", or {other}"));
    format!("Install {}{or_else}.{compat}", needed(device, floor))
}

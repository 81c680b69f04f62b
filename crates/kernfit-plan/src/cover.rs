//! From a fleet to a list of targets.

use itertools::Itertools;
use kernfit_config::{Build, Prefer};
use kernfit_report::{Finding, rules, words};
use kernfit_target::{
    Device, Fit, Gpu, Kind, Lack, Route, Target, Toolkits, Unit, Vendor,
    amd::TargetId,
    fit,
    nvidia::{self, Arch},
    route,
};

use crate::{
    consumer::{Torch, is_generic},
    lint,
};

/// The toolkits that build, and the reader of the list.
#[derive(Clone, Copy)]
struct Builder {
    toolkits: Toolkits,
    torch: Option<Torch>,
}

impl Builder {
    fn takes(self, target: &Target) -> bool {
        self.toolkits.lack(target).is_none() && self.torch.is_none_or(|torch| torch.takes(target))
    }
}

/// The target that is exactly `gpu`, under the name that the toolkit has for it. Code without AMD's
/// features runs with either setting of them.
pub fn own_target(gpu: &Gpu, toolkits: Toolkits) -> Target {
    let own = match &gpu.device {
        Device::Amd { id, .. } => Target::Gfx(TargetId::plain(&id.processor)),
        device => device.own_target(),
    };
    match toolkits.lack(&own) {
        Some(Lack::Renamed(renamed)) => renamed,
        _ => own,
    }
}

/// The unit that a build of `targets` would give `gpu`.
pub(crate) fn unit_for(targets: &[Target], gpu: &Gpu, toolkits: Toolkits) -> Unit {
    Unit::planned(targets, toolkits.of(gpu.vendor()))
}

pub(crate) fn fits(target: &Target, gpu: &Gpu, toolkits: Toolkits) -> Fit {
    fit(Kind::of(target), target, &gpu.device, toolkits.cuda)
}

/// A driver that is too old is too old for any target, but an old ROCm may be for generic ones alone.
fn serves(target: &Target, gpu: &Gpu, toolkits: Toolkits) -> bool {
    let loads = || {
        let unit = Unit::planned(std::slice::from_ref(target), None);
        route(&unit, &gpu.device).route == Route::Native
    };
    // Thor under its other name may be no certain fit, but there is no other target for it.
    *target == own_target(gpu, toolkits)
        || match gpu.vendor() {
            Vendor::Nvidia => fits(target, gpu, toolkits) == Fit::Native,
            Vendor::Amd => loads(),
            // The driver takes a sibling's code, but SYCL does not offer it an `intel_gpu_*` image.
            Vendor::Intel => false,
        }
}

/// What the toolkit can build for `gpu`, the most specific first. A plain CUDA target serves every
/// GPU that its `f` form does, and every build system takes it.
fn candidates(gpu: &Gpu, builder: Builder) -> Vec<Target> {
    let toolkits = builder.toolkits;
    let mut targets = vec![own_target(gpu, toolkits)];
    match &gpu.device {
        Device::Nvidia { .. } => targets.extend(cuda_archs().map(Target::Sm)),
        Device::Amd { id, .. } => {
            let generic = id.row().and_then(|row| row.generic);
            targets.extend(generic.map(|name| Target::Gfx(TargetId::plain(name))));
        }
        Device::Intel { .. } => {}
    }
    targets.retain(|target| builder.takes(target) && serves(target, gpu, toolkits));
    targets
}

/// Newest first.
fn cuda_archs() -> impl Iterator<Item = Arch> {
    let rows = nvidia::architectures().iter().rev();
    rows.map(|row| Arch::plain(row.capability))
}

/// The sets that targets serve are nested or apart, so taking the widest each time is optimal.
fn fewest(fleet: &[&Gpu], builder: Builder) -> Vec<Target> {
    let toolkits = builder.toolkits;
    let mut open = fleet.to_vec();
    let mut targets = Vec::new();
    loop {
        let reach = |target: &Target| {
            let served = open.iter().filter(|gpu| serves(target, gpu, toolkits));
            let specificity = match target {
                Target::Gfx(id) => u32::from(!id.is_generic()),
                _ => target.cuda_arch().map_or(0, |arch| arch.capability.0),
            };
            (served.count(), specificity)
        };
        let all = open.iter().flat_map(|gpu| candidates(gpu, builder));
        let Some(widest) = all.sorted().dedup().max_by_key(reach) else {
            return targets;
        };
        open.retain(|gpu| !serves(&widest, gpu, toolkits));
        targets.push(widest);
    }
}

fn each_its_own(fleet: &[&Gpu], builder: Builder) -> Vec<Target> {
    let toolkits = builder.toolkits;
    let xnack = |gpu: &Gpu| match &gpu.device {
        Device::Amd { id, .. } => id.xnack,
        _ => None,
    };
    let own = |gpu: &&Gpu| {
        let own = own_target(gpu, toolkits);
        // clang refuses a processor both with and without a feature.
        let all_state_it = fleet
            .iter()
            .all(|other| own_target(other, toolkits) != own || xnack(other).is_some());
        match candidates(gpu, builder).into_iter().next()? {
            Target::Gfx(id) if all_state_it && !id.is_generic() => Some(Target::Gfx(TargetId {
                xnack: xnack(gpu),
                ..id
            })),
            target => Some(target),
        }
    };
    fleet.iter().filter_map(own).collect()
}

/// The newest PTX that the toolkit writes and all of `gpus` compile, from the list's own if it can.
fn ptx_for(gpus: &[&Gpu], targets: &[Target], builder: Builder) -> Option<Target> {
    let own = targets.iter().filter_map(Target::cuda_arch).sorted();
    let archs = own.rev().chain(cuda_archs());
    archs.map(Target::Compute).find(|ptx| {
        let compiles_it = |gpu: &&Gpu| fits(ptx, gpu, builder.toolkits) == Fit::Jit;
        builder.takes(ptx) && gpus.iter().all(compiles_it)
    })
}

pub(crate) fn cover(
    fleet: &[Gpu],
    build: &Build,
    torch: Option<Torch>,
) -> (Vec<Target>, Vec<Finding>) {
    let toolkits = build.toolkits;
    let builder = Builder { toolkits, torch };
    let (buildable, beyond): (Vec<_>, Vec<_>) = fleet
        .iter()
        .partition(|gpu| !candidates(gpu, builder).is_empty());
    let mut targets = match build.prefer {
        Prefer::Speed => each_its_own(&buildable, builder),
        _ => fewest(&buildable, builder),
    };
    let (by_jit, lost): (Vec<_>, Vec<_>) = beyond
        .into_iter()
        .partition(|gpu| ptx_for(&[gpu], &[], builder).is_some());
    let has = |vendor| targets.iter().any(|target| target.vendor() == Some(vendor));
    let spirv = (build.ptx && has(Vendor::Intel)).then_some(Target::Spir64);
    if !by_jit.is_empty() || (build.ptx && has(Vendor::Nvidia)) {
        targets.extend(ptx_for(&by_jit, &targets, builder));
    }
    // PyTorch has no word for PTX without its machine code.
    let ptx = targets
        .iter()
        .filter(|target| torch.is_some() && matches!(target, Target::Compute(_)));
    let machine_code: Vec<_> = ptx.filter_map(Target::cuda_arch).map(Target::Sm).collect();
    targets.extend(machine_code);
    targets.extend(spirv);
    targets.sort_by_key(Target::display_order);
    targets.dedup();

    let unbuildable = |gpu: &Gpu| {
        let own = own_target(gpu, toolkits);
        let finding = lint::beyond_toolkit(&own, toolkits).or_else(|| torch?.refusal(&own))?;
        Some(finding.for_gpu(&gpu.name))
    };
    let mut findings: Vec<_> = lost.into_iter().filter_map(unbuildable).collect();
    findings.extend(generic_note(&targets));
    (targets, findings)
}

fn generic_note(targets: &[Target]) -> Option<Finding> {
    let generics: Vec<_> = targets.iter().filter(|target| is_generic(target)).collect();
    let message = format!(
        "Code for {} runs on a whole family of GPUs. It needs ROCm 6.4 or later, and uses only the instructions that the whole family has.",
        words::list(&generics)
    );
    let fix = "Add --prefer speed to get each GPU's own target instead. Some projects refuse a generic target, so a list for PyTorch never gets one.";
    (!generics.is_empty()).then(|| Finding::new(rules::GENERIC_TARGET, message, fix))
}

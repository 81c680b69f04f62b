//! What is wrong with a list, before anything is built.

use std::mem::discriminant;

use kernfit_report::{Finding, rules};
use kernfit_target::{
    Lack, Target, Toolkits,
    list::TargetList,
    nvidia::{self, Arch, Suffix},
};

/// Everything that these toolkits would refuse in `list`, or that is needless in it.
pub fn lint(list: &TargetList, toolkits: Toolkits) -> Vec<Finding> {
    let targets = &list.targets;
    let mut findings = Vec::new();
    if targets.is_empty() {
        findings.push(Finding::new(
            rules::EMPTY_TARGET_LIST,
            "The target list is empty, so a build would fail, or compile only for the GPU in the machine that builds.",
            "Name at least one target. If the list comes from a variable, see that it is set.",
        ));
    }
    let refused = |why: &String| Finding::new(rules::TARGETS_CONFLICT, why, "Correct the flags.");
    findings.extend(list.refused.iter().map(refused));
    for (position, target) in targets.iter().enumerate() {
        let mut earlier = targets[..position].iter();
        let own = impossible(target)
            .or_else(|| beyond_toolkit(target, toolkits))
            .or_else(|| unknown(target))
            .or_else(|| earlier.find_map(|earlier| clash(earlier, target)))
            .or_else(|| redundant(target, targets));
        findings.extend(own);
    }
    findings.extend(list.repeated.iter().map(|target| {
        let message = format!("{target} is in the list more than once.");
        Finding::new(rules::REDUNDANT_TARGET, message, "Name it once.")
    }));
    findings.extend(list.assumptions.iter().map(|sentence| {
        let fix =
            "Name the tool that reads the list with --dialect (cmake, torch, torch-cmake or nvcc), or write targets like sm_80 and compute_80.";
        Finding::new(rules::ASSUMED_SPELLING, sentence, fix)
    }));
    findings
}

fn impossible(target: &Target) -> Option<Finding> {
    let (message, fix) = match (target, target.cuda_arch()) {
        (Target::Gfx(id), _) => (
            format!(
                "clang refuses {target}: {} has no {} setting.",
                id.processor,
                id.unsupported_feature()?
            ),
            format!("Write {}.", id.processor),
        ),
        (_, Some(arch)) if !arch.has_valid_suffix() => (
            format!(
                "nvcc refuses {target}: the ending `a` exists only from sm_90 on, and `f` from sm_100 on."
            ),
            format!("Write {}.", target.with_arch(Arch::plain(arch.capability))),
        ),
        _ => return None,
    };
    Some(Finding::new(rules::TARGETS_CONFLICT, message, fix))
}

pub(crate) fn beyond_toolkit(target: &Target, toolkits: Toolkits) -> Option<Finding> {
    let vendor = target.vendor()?;
    let platform = vendor.platform();
    let toolkit = format!("{platform} {}", toolkits.of(vendor)?);
    Some(match toolkits.lack(target)? {
        Lack::NotYet(first) => Finding::new(
            rules::TARGET_NOT_IN_TOOLKIT,
            format!("{toolkit} cannot build {target}, which needs {platform} {first}."),
            format!("Build with {platform} {first} or later, or leave it out."),
        ),
        Lack::Never => Finding::new(
            rules::TARGET_NOT_IN_TOOLKIT,
            format!("{toolkit} has no target {target}."),
            "Look up the GPU's target with `kernfit gpus NAME`.",
        ),
        Lack::DroppedIn(release) => Finding::new(
            rules::TARGET_DROPPED,
            format!("{toolkit} cannot build {target}, which was dropped in {platform} {release}."),
            format!("Build with a release before {platform} {release}, or leave it out."),
        ),
        Lack::Renamed(renamed) => Finding::new(
            rules::TARGET_RENAMED,
            format!(
                "In {toolkit}, the target {target} is called {renamed}; the number changed in CUDA 13."
            ),
            format!("Write {renamed}."),
        ),
    })
}

pub(crate) fn unknown(target: &Target) -> Option<Finding> {
    let is_known = match target {
        Target::Gfx(id) => id.row().is_some(),
        Target::Intel(ip) => ip.row().is_some(),
        _ => target
            .cuda_arch()
            .is_none_or(|arch| arch.capability.architecture().is_some()),
    };
    let message =
        format!("{target} is not in kernfit's tables: it is misspelt, or newer than they are.");
    let fix = "Look up the GPU's target with `kernfit gpus NAME`.";
    (!is_known).then(|| Finding::new(rules::UNKNOWN_TARGET, message, fix))
}

fn clash(first: &Target, second: &Target) -> Option<Finding> {
    let (compiler, fix) = match (first, second) {
        (Target::Sm(a), Target::Sm(b))
            if a.capability == b.capability && a.suffix.max(b.suffix) == Suffix::Family =>
        {
            ("nvcc", "Keep one of them: both run on the same GPUs.")
        }
        (Target::Gfx(a), Target::Gfx(b))
            if a.processor == b.processor
                && (a.xnack.is_some() != b.xnack.is_some()
                    || a.sramecc.is_some() != b.sramecc.is_some()) =>
        {
            let fix =
                "Give a setting such as :xnack+ on every target of that GPU, or on none of them.";
            ("clang", fix)
        }
        _ => return None,
    };
    let message = format!("{compiler} refuses {first} together with {second}.");
    Some(Finding::new(rules::TARGETS_CONFLICT, message, fix))
}

/// The finding that another of `targets` makes `target` needless, if one does.
pub fn redundant(target: &Target, targets: &[Target]) -> Option<Finding> {
    targets.iter().find_map(|other| shadowed(target, other))
}

/// `other` is the `a` form of `target`, and no GPU is known that only `target` would serve.
fn shadowed(target: &Target, other: &Target) -> Option<Finding> {
    let (arch, exact) = (target.cuda_arch()?, other.cuda_arch()?);
    let is_ptx = matches!(target, Target::Compute(_));
    let serves_no_more = || {
        let mut gpus = nvidia::architectures().iter().map(|row| row.capability);
        gpus.all(|gpu| !arch.admits(gpu, is_ptx) || exact.admits(gpu, is_ptx))
    };
    let is_shadowed = discriminant(target) == discriminant(other)
        && arch.capability == exact.capability
        && (exact.suffix == Suffix::Exact && arch.suffix != Suffix::Exact)
        // Plain PTX is there for GPUs that no table has yet.
        && !(is_ptx && arch.suffix == Suffix::Plain)
        && serves_no_more();
    let message = format!("{target} is redundant: {other} serves every GPU that it does.");
    let fix = format!("Leave out {target}, and save its build time and bytes.");
    is_shadowed.then(|| Finding::new(rules::REDUNDANT_TARGET, message, fix))
}

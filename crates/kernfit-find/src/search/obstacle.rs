//! What keeps a release or a set from passing, and which way to go from there.

use kernfit_judge::{
    Answer, Cause, Extent, Graph, JudgedUnit, Member, Missing, Problem, Shortage, judge,
};
use kernfit_model::Inventory;
use kernfit_report::Severity;
use kernfit_target::{Floor, Gpu, Target, Verdict};

/// Which releases may do better.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    /// The release has left the GPU or its driver behind.
    Older,
    /// The GPU is newer than the release. An older release helps only after a slip of its publisher.
    Newer,
    /// The release is for no GPU of this vendor.
    OtherBuild,
    /// Two releases do not fit together. Each of these constraints would part them.
    Apart(Vec<String>),
    /// The machine is at fault, and no release helps.
    Nowhere,
}

#[derive(Clone, Debug)]
pub(crate) struct Obstacle {
    /// The canonical name of the package at fault. It is empty where there is none.
    pub package: String,
    pub version: String,
    pub way: Way,
    /// The rest of a sentence that begins with the release.
    pub reason: String,
    pub gpu: String,
    /// The driver or ROCm release that would lift it.
    pub floor: Option<Floor>,
    /// The release from which on its publisher states it.
    pub since: Option<String>,
    /// What a build from source would need, where the source is open.
    pub build_setting: Option<String>,
    /// Whether a build from source, here and now, would mend it.
    pub can_be_built: bool,
}

/// What keeps `inventory` from passing `check` on `gpus`.
pub(crate) fn of_set(inventory: &Inventory, gpus: &[Gpu]) -> Vec<Obstacle> {
    obstacles(inventory, gpus, |_| true)
}

/// What keeps one wheel from passing, whatever is installed beside it.
pub(crate) fn of_wheel(inventory: &Inventory, gpus: &[Gpu]) -> Vec<Obstacle> {
    let is_its_own = |cause: &Cause<'_>| match &cause.problem {
        Problem::NoGpuCode(cpu_only) => !cpu_only.is_empty(),
        Problem::NoCode(_)
        | Problem::NotOnItsList(_)
        | Problem::BelowLowestGpu { .. }
        | Problem::IncludedWithoutCode { .. }
        | Problem::Blocked { .. }
        | Problem::UnknownRoute(_)
        | Problem::WrongVendor(_) => true,
        _ => false,
    };
    obstacles(inventory, gpus, is_its_own)
}

/// Those that call for an older release come first.
fn obstacles(
    inventory: &Inventory,
    gpus: &[Gpu],
    counts: impl Fn(&Cause<'_>) -> bool,
) -> Vec<Obstacle> {
    let (graph, mut obstacles) = (&Graph::of(inventory), Vec::new());
    for gpu in gpus {
        let answer = judge(graph, gpu, Extent::Stack);
        let stops = |cause: &&Cause<'_>| {
            (cause.severity == Severity::Error
                || cause.verdict == Verdict::Unknown
                || matches!(cause.problem, Problem::KernelsAbsent(_)))
                && counts(cause)
        };
        for cause in answer.causes.iter().filter(stops) {
            let culprits = culprits(cause).into_iter();
            obstacles.extend(culprits.map(|culprit| obstacle(culprit, cause, &answer, graph, gpu)));
        }
    }
    obstacles.sort_by_key(|obstacle| obstacle.way != Way::Older);
    obstacles
}

pub(crate) fn culprits<'a>(cause: &Cause<'a>) -> Vec<Option<&'a Member>> {
    match &cause.problem {
        Problem::WrongVendor(packages) | Problem::NoGpuCode(packages) if !packages.is_empty() => {
            packages.iter().copied().map(Some).collect()
        }
        _ => vec![cause.package],
    }
}

pub(crate) fn obstacle<'a>(
    culprit: Option<&'a Member>,
    cause: &Cause<'a>,
    answer: &Answer<'a>,
    graph: &'a Graph,
    gpu: &Gpu,
) -> Obstacle {
    let reason = match &cause.problem {
        Problem::NoCode(_) => format!("has no kernels for {}", gpu.name),
        Problem::WrongVendor(_) => format!("has no kernels for {} GPUs", gpu.vendor()),
        Problem::NoGpuCode(packages) if packages.is_empty() => "has no GPU code".to_owned(),
        Problem::NoGpuCode(_) | Problem::CpuOnly { .. } => "is a CPU-only build".to_owned(),
        Problem::Blocked { .. }
        | Problem::LoadFailed(_)
        | Problem::OtherLibraries { .. }
        | Problem::BelowLowestGpu { .. }
        | Problem::Libraries { .. }
        | Problem::Symbols { .. }
        | Problem::KernelsAbsent(_)
        | Problem::Conflict { .. } => kernfit_check::short_reason(cause, answer, graph, gpu),
        _ => format!(
            "does not pass: {}",
            kernfit_check::short_reason(cause, answer, graph, gpu)
        ),
    };
    let floor = match &cause.problem {
        Problem::Blocked { floor, .. } => Some(*floor),
        _ => None,
    };
    let is_within_reach = |floor: &Floor| {
        gpu.device
            .last_driver_branch()
            .is_none_or(|last| floor.version.major <= last)
    };
    let build_setting = kernfit_check::build_setting(cause, answer, graph, gpu);
    let is_stale = match &cause.problem {
        Problem::Symbols { provider, .. } => provider.package.framework.is_some(),
        Problem::Libraries { shortage, .. } => {
            matches!(shortage, Shortage::OtherVersion | Shortage::OtherToolkit(_))
        }
        Problem::OtherToolkit { .. } => true,
        _ => false,
    };
    let is_an_extension =
        culprit.is_some_and(|one| one.framework.is_none() && !one.built_on.is_empty());
    Obstacle {
        can_be_built: is_an_extension && (is_stale || build_setting.is_some()),
        package: culprit
            .map(|package| package.canonical.clone())
            .unwrap_or_default(),
        version: culprit
            .and_then(|package| package.version.clone())
            .unwrap_or_default(),
        way: culprit.map_or(Way::Nowhere, |package| way(package, &cause.problem, gpu)),
        reason,
        gpu: gpu.name.clone(),
        floor: floor.filter(is_within_reach),
        since: match &cause.problem {
            Problem::BelowLowestGpu { statement, .. } => {
                statement.first_release().map(ToString::to_string)
            }
            _ => None,
        },
        build_setting,
    }
}

fn way(culprit: &Member, problem: &Problem<'_>, gpu: &Gpu) -> Way {
    let part_from = |other: &Member| Way::Apart(vec![not_this(culprit), not_this(other)]);
    match problem {
        Problem::NoCode(units)
        | Problem::IncludedWithoutCode { units, .. }
        | Problem::UnknownRoute(units) => match has_newer_target(units, gpu) {
            true => Way::Older,
            false => Way::Newer,
        },
        Problem::Blocked { floor, .. } if floor.reason == kernfit_target::Reason::Hardware => {
            Way::Nowhere
        }
        Problem::Blocked { .. } | Problem::BelowLowestGpu { .. } => Way::Older,
        Problem::WrongVendor(_) | Problem::NoGpuCode(_) | Problem::CpuOnly { .. } => {
            Way::OtherBuild
        }
        Problem::Libraries { missing, .. } => {
            let holders = missing.iter().filter_map(without_the_other_version);
            Way::Apart(
                [not_this(culprit)]
                    .into_iter()
                    .chain(holders.take(1))
                    .collect(),
            )
        }
        Problem::Symbols { provider, .. } => part_from(provider.package),
        Problem::Conflict { installed, .. } | Problem::OtherToolkit { installed, .. } => {
            part_from(installed)
        }
        Problem::Compiler {
            owner,
            fault,
            compiler,
        } => {
            let bound = compiler_bound(owner, compiler.release, *fault);
            Way::Apart(vec![bound.unwrap_or_else(|| not_this(owner))])
        }
        Problem::NoAlternative { .. } | Problem::KernelsAbsent(_) | Problem::PastTheTables(_) => {
            Way::Apart(vec![not_this(culprit)])
        }
        Problem::WrongHost { .. } => Way::Nowhere,
        _ => Way::Newer,
    }
}

/// Whether the code is for a GPU of a later generation, so that this one was dropped.
pub(crate) fn has_newer_target(units: &[JudgedUnit<'_>], gpu: &Gpu) -> bool {
    let own = gpu.device.own_target();
    let mut images = units.iter().flat_map(|judged| judged.unit.candidates());
    images.any(|image| is_later(&image.target, &own) == Some(true))
}

fn is_later(built: &Target, own: &Target) -> Option<bool> {
    Some(match (built, own) {
        (Target::Gfx(built), Target::Gfx(own)) => {
            // Instinct (gfx9) and Radeon are two lines, and each goes on beside the other.
            let (built, own) = (built.numbers()?, own.numbers()?);
            (built.0 == 9) == (own.0 == 9) && built > own
        }
        _ => built.cuda_arch()?.capability.major() > own.cuda_arch()?.capability.major(),
    })
}

fn not_this(package: &Member) -> String {
    format!(
        "{}!={}",
        package.canonical,
        package.version.as_deref().unwrap_or_default()
    )
}

/// A library's package has the library's major version, so all its releases of that one go at once.
fn without_the_other_version(missing: &Missing<'_>) -> Option<String> {
    let holder = missing.instead?;
    let major = holder.known.and_then(|file| file.major);
    let is_its_own = |major: &u32| {
        holder
            .package
            .version
            .as_ref()
            .is_some_and(|version| version.starts_with(&format!("{major}.")))
    };
    Some(match major.filter(is_its_own) {
        Some(major) => format!("{}!={major}.*", holder.package.canonical),
        None => not_this(holder.package),
    })
}

/// The releases of a compiler's own package that serve the GPU and its driver.
fn compiler_bound(
    owner: &Member,
    release: kernfit_target::Version,
    fault: kernfit_judge::CompilerFault,
) -> Option<String> {
    use kernfit_judge::CompilerFault::{DroppedGpu, TooNew, TooOld};
    let name = &owner.canonical;
    owner
        .version
        .as_ref()
        .filter(|version| version.starts_with(&format!("{release}.")))?;
    Some(match fault {
        TooOld(first) => format!("{name}>={}", first?),
        DroppedGpu(dropping) => format!("{name}<{dropping}"),
        TooNew(newest) => format!("{name}<{}.{}", newest.major, newest.minor + 1),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// By the years in which AMD brought them out.
    #[test]
    fn an_amd_gpu_is_left_behind_only_by_a_later_one_of_its_own_line() {
        for (built, own, expected) in [
            ("gfx90a", "gfx906", true),
            ("gfx1100", "gfx1010", true),
            ("gfx942", "gfx950", false),
            ("gfx1200", "gfx950", false),
            ("gfx1100", "gfx1201", false),
        ] {
            let [built, own] = [built, own].map(Target::from_name);
            assert_eq!(is_later(&built, &own), Some(expected), "{built} {own}");
        }
    }
}

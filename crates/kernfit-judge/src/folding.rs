//! Putting root causes first, and tying their consequences to them.

use std::collections::HashMap;

use kernfit_report::Severity;
use kernfit_target::Reason;

use crate::{Cause, Problem, requirements::is_due_to};

/// What has to be mended first comes first.
fn depth(cause: &Cause<'_>) -> u8 {
    match cause.problem {
        Problem::WrongHost { .. } => 0,
        Problem::DriverDroppedGpu { .. } | Problem::Machine(_) => 1,
        Problem::Overwritten { .. } | Problem::CpuOnly { .. } => 2,
        Problem::NoCode(_)
        | Problem::NotOnItsList(_)
        | Problem::BelowLowestGpu { .. }
        | Problem::IncludedWithoutCode { .. } => 3,
        Problem::ImageRequirement { .. } => 4,
        Problem::Conflict { .. } => 5,
        Problem::Blocked { .. } | Problem::OtherToolkit { .. } => 6,
        Problem::Libraries { .. } | Problem::OtherLibraries { .. } | Problem::TooOld { .. } => 7,
        _ => 8,
    }
}

/// Whether mending `root` would also mend `later`, or make it moot.
fn brings_about(root: &Cause<'_>, later: &Cause<'_>) -> bool {
    let is_same_package = root.package.is_some_and(|package| later.is_of(package));
    let is_about_loading = matches!(
        later.problem,
        Problem::Libraries { .. } | Problem::Symbols { .. }
    );
    match (&root.problem, &later.problem) {
        (Problem::WrongHost { .. }, _) => {
            root.package.is_none()
                || is_same_package
                || matches!(later.problem, Problem::WrongHost { .. })
        }
        (Problem::Overwritten { .. }, Problem::NoGpuCode(_)) => true,
        (Problem::Overwritten { files, .. }, _) => is_same_package || is_due_to(later, files),
        (Problem::LoadFailed(first), Problem::LoadFailed(other)) => {
            first.message() == other.message()
        }
        (Problem::CpuOnly { extensions }, _) => {
            is_about_loading && extensions.iter().any(|extension| later.is_of(extension))
        }
        (Problem::ImageRequirement { .. }, Problem::Blocked { .. }) => true,
        (Problem::Blocked { floor, .. }, Problem::Blocked { floor: other, .. }) => {
            floor.version >= other.version && !matches!(floor.reason, Reason::Ptx(_))
        }
        (Problem::Conflict { installed, .. }, Problem::Symbols { provider, .. })
            if *installed == provider.package =>
        {
            true
        }
        // A build for another release of a framework is also linked to that release's CUDA.
        (Problem::Conflict { installed, .. }, _) => {
            is_same_package
                && installed.framework.is_some()
                && (is_about_loading
                    || matches!(
                        later.problem,
                        Problem::Blocked { .. } | Problem::OtherToolkit { .. }
                    ))
        }
        (Problem::Libraries { .. }, Problem::Symbols { .. }) => is_same_package,
        (
            Problem::Symbols { provider, .. },
            Problem::Symbols {
                provider: other, ..
            },
        ) => is_same_package && provider.package == other.package,
        _ => false,
    }
}

/// Sorts `causes`, and gives each error that follows from an earlier one its root.
pub(crate) fn fold(causes: &mut [Cause<'_>]) {
    let is_a_framework = |cause: &Cause<'_>| {
        cause
            .package
            .is_some_and(|package| package.framework.is_some())
    };
    let highest_floor = |cause: &Cause<'_>| match &cause.problem {
        Problem::Blocked { floor, .. } => Some(floor.version),
        _ => None,
    };
    causes.sort_by_cached_key(|cause| {
        (
            cause.severity,
            depth(cause),
            std::cmp::Reverse(highest_floor(cause)),
            !is_a_framework(cause),
        )
    });
    let errors = causes
        .iter()
        .take_while(|cause| cause.severity == Severity::Error)
        .count();
    // Only a few kinds of root reach beyond their own package, so only those are held against all.
    let (mut wide, mut own) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for later in 0..errors {
        let cause = &causes[later];
        let of_its_package = own
            .entry(cause.package.map(|package| package.id))
            .or_default();
        let roots = wide.iter().chain(&*of_its_package).copied();
        let follows = roots
            .filter(|root| brings_about(&causes[*root], cause))
            .min();
        match cause.problem {
            _ if follows.is_some() => causes[later].follows = follows,
            Problem::WrongHost { .. }
            | Problem::Overwritten { .. }
            | Problem::CpuOnly { .. }
            | Problem::ImageRequirement { .. }
            | Problem::LoadFailed(_)
            | Problem::Conflict { .. } => wide.push(later),
            Problem::Blocked { floor, .. } if !matches!(floor.reason, Reason::Ptx(_)) => {
                wide.push(later)
            }
            _ => of_its_package.push(later),
        }
    }
}

//! A verdict's reason in a few words, for a cell of a table.

use kernfit_judge::{Cause, CompilerFault, Doubt, JudgedUnit, Problem};
use kernfit_report::words;
use kernfit_target::{Route, Verdict};

use super::{fixes, packages::vendors_of, subject::Subject};
use crate::evidence::{Group, listed, spelt, targets};

/// Why `subject` has `verdict`. `causes` are its own, the root causes first.
pub(crate) fn reason(subject: &Subject<'_, '_>, verdict: Verdict, causes: &[&Cause<'_>]) -> String {
    let main_code = |route| {
        let keep = |judged: &JudgedUnit<'_>| judged.role.is_main() && judged.choice.route == route;
        subject
            .code
            .map(|code| listed(&targets(Group::of(code, keep).chosen())))
            .unwrap_or_default()
    };
    // A dependency's causes are notes, whatever its own verdict.
    let deciding = causes
        .iter()
        .find(|cause| cause.verdict >= verdict.min(Verdict::Partial));
    let deciding = deciding.or(causes
        .iter()
        .find(|cause| !matches!(cause.problem, Problem::ForOtherGpus(_))));
    match (verdict, deciding) {
        (Verdict::NotJudged, _) => "kernfit cannot tell which of its kernels it loads".to_owned(),
        (
            Verdict::Native,
            Some(Cause {
                problem: problem @ Problem::ThroughLibraries(_),
                ..
            }),
        ) => of_problem(subject, problem),
        (Verdict::Native, _) | (_, None) => format!("has kernels for {}", main_code(Route::Native)),
        (
            _,
            Some(Cause {
                problem: Problem::JitOnly(_),
                ..
            }),
        ) => format!(
            "its kernels are compiled at first use, from {}",
            main_code(Route::Jit)
        ),
        (_, Some(cause)) => of_problem(subject, &cause.problem),
    }
}

pub(super) fn of_problem(subject: &Subject<'_, '_>, problem: &Problem<'_>) -> String {
    let architecture = spelt(&subject.gpu.device.own_target());
    match problem {
        Problem::NoCode(units) => {
            match &targets(units.iter().flat_map(|judged| judged.unit.candidates()))[..] {
                [] => "no code is left".to_owned(),
                built => format!(
                    "has kernels only for {}",
                    words::list(built.iter().map(spelt))
                ),
            }
        }
        Problem::PartWithoutCode(_) | Problem::ForOtherGpus(_) => {
            format!("part of it has no code for {architecture}")
        }
        Problem::Blocked { floor, .. } => {
            format!("needs {}", fixes::needed(&subject.gpu.device, floor))
        }
        Problem::JitOnly(_) => "compiled at first use".to_owned(),
        Problem::UnknownRoute(_)
        | Problem::ImageRequirement {
            is_certain: false, ..
        } => "the vendor does not say whether its code runs there".to_owned(),
        Problem::IncludedWithoutCode { maker, .. } => {
            format!("{maker} in it has no code for {architecture}")
        }
        Problem::NoAlternative { runtime, .. } => {
            format!("no file for {} {runtime}", subject.gpu.vendor().platform())
        }
        Problem::BelowLowestGpu { lowest, .. } => format!("needs compute capability {lowest}"),
        Problem::CompiledAtRunTime(compilers) => {
            format!("compiles with {} while it runs", words::list(compilers))
        }
        Problem::NoSideFiles { folder, .. } => {
            format!("no {} files for {architecture}", folder.library)
        }
        Problem::NoTensileFolder(_) => "no rocblas files".to_owned(),
        Problem::NoArchive(_) => format!("no kpack archive for {architecture}"),
        Problem::NoGpuCode(cpu_only) if cpu_only.is_empty() => "no GPU code".to_owned(),
        Problem::NoGpuCode(_) | Problem::CpuOnly { .. } => "a CPU-only build".to_owned(),
        Problem::WrongVendor(_) if subject.is_list() => {
            format!("no {} target", subject.gpu.vendor())
        }
        Problem::WrongVendor(packages) | Problem::OtherVendors(packages) => {
            format!("built for {}", words::list(vendors_of(packages)))
        }
        Problem::NotJudged(_) | Problem::NothingToJudge => {
            "kernfit cannot tell which of its kernels it loads".to_owned()
        }
        Problem::Libraries { missing, .. } => format!(
            "needs {}",
            words::list(missing.iter().map(|missing| missing.name))
        ),
        Problem::Symbols { provider, .. } => {
            format!("needs symbols that {} lacks", provider.package.label())
        }
        Problem::KernelsAbsent(provider) => format!("needs the kernels of {provider}"),
        Problem::OtherToolkit { installed, .. } => {
            format!("built with another CUDA than {}", installed.name)
        }
        Problem::Conflict {
            installed,
            versions,
            ..
        } => format!(
            "requires {}{}",
            installed.name,
            versions.to_string().replace(' ', "")
        ),
        Problem::OtherLibraries { names, .. } => format!(
            "needs {}",
            words::some_of(names.iter().map(|(name, _)| name), 3)
        ),
        Problem::TooOld { version, .. } => format!("needs {version}"),
        Problem::LoadFailed(_) => "failed to load".to_owned(),
        Problem::NotTried(_) => "could not be tried".to_owned(),
        Problem::ThroughLibraries(libraries) => {
            format!("uses the GPU through {}", words::list(libraries))
        }
        Problem::NotOnItsList(_) => format!("refuses {architecture}"),
        Problem::PastTheTables(_) => "is later than kernfit's tables".to_owned(),
        Problem::Overwritten { by, .. } => format!("overwritten by {by}"),
        Problem::InDoubt(Doubt::NoSuchKernel) => "no such kernel".to_owned(),
        Problem::InDoubt(Doubt::NotShown) => "the pasted text does not show enough".to_owned(),
        Problem::Compiler {
            compiler, fault, ..
        } => {
            let what = match fault {
                CompilerFault::TooOld(_) => "is too old for the GPU",
                CompilerFault::DroppedGpu(_) => "has dropped the GPU",
                CompilerFault::TooNew(_) => "is too new for the driver",
            };
            format!("{} {} {what}", compiler.name, compiler.release)
        }
        Problem::Machine(kernfit_target::fault::Fault::Shadowed(..)) => {
            "the wrong libcuda is loaded".to_owned()
        }
        Problem::Machine(_) => "the driver cannot be used".to_owned(),
        Problem::Toolchain(..) => "lacks a compiler that fits".to_owned(),
        Problem::NoTools { .. } => "lacks a compiler".to_owned(),
        Problem::NoPtxas { .. } => "needs ptxas".to_owned(),
        Problem::RuntimeUnused { stated, .. } => format!("CUDA {stated} has no effect"),
        Problem::DriverDroppedGpu { last_branch } => format!("needs driver {last_branch} or older"),
        Problem::ImageRequirement { condition, .. } => format!(
            "the image requires {}",
            condition.split_whitespace().next().unwrap_or_default()
        ),
        Problem::ForwardCompatibility { driver, .. } => format!("uses the image's driver {driver}"),
        Problem::WrongHost { built_for, .. } => format!("built for {built_for} processors"),
    }
}

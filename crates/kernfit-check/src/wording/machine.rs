//! Sentences about run-time compilers, the driver, the container runtime and the processor.

use kernfit_judge::{CompilerFault, Member};
use kernfit_model::Compiler;
use kernfit_report::{Severity, words};
use kernfit_target::{Driver, Version, nvidia, statements::Tool};

use super::subject::{Subject, Words};

const LONGEST_CONDITION: usize = 60;

/// The driver branch that came with a CUDA release.
fn branch_for(cuda: Version) -> Option<u32> {
    nvidia::toolkits()
        .iter()
        .find(|row| row.version >= cuda)?
        .driver
}

pub(super) fn compiler(
    subject: &Subject<'_, '_>,
    compiler: &Compiler,
    owner: &Member,
    fault: CompilerFault,
    severity: Severity,
) -> Words {
    let (name, gpu, supplier) = (compiler.name, subject.gpu, &owner.name);
    let (why, fix) = match fault {
        CompilerFault::DroppedGpu(release) => (
            format!("has dropped {gpu}"),
            format!("Install a build of {supplier} whose {name} is older than {release}."),
        ),
        CompilerFault::TooOld(Some(first)) => (
            format!("is too old for {gpu}"),
            format!("Upgrade {supplier} to a release whose {name} is {first} or later."),
        ),
        CompilerFault::TooOld(None) => (
            format!("is too old for {gpu}"),
            format!("Upgrade {supplier}."),
        ),
        CompilerFault::TooNew(newest) => {
            let driver = branch_for(compiler.release)
                .map_or("a newer driver".to_owned(), |branch| {
                    format!("driver {branch} or later")
                });
            (
                format!("writes code that the driver of {gpu} cannot load"),
                format!(
                    "Install {driver}, or a release of {supplier} whose {name} is {newest} or older."
                ),
            )
        }
    };
    let effect = match severity {
        Severity::Error => format!("{} cannot work without it.", subject.opening()),
        _ => "Kernels that are compiled with it while the program runs will fail.".to_owned(),
    };
    let message = format!(
        "{name} {} in {} {why}. {effect}",
        compiler.release,
        owner.label()
    );
    Words::new(message, fix)
        .in_files([&compiler.file])
        .blaming(owner)
}

pub(super) fn no_ptxas(subject: &Subject<'_, '_>, is_certain: bool) -> Words {
    let state = if is_certain {
        "which is not installed"
    } else {
        "so it runs only where that is installed"
    };
    let message = format!(
        "{} compiles its kernels with NVIDIA's ptxas, {state}.",
        subject.opening()
    );
    Words::new(
        message,
        "Install nvidia-cuda-nvcc-cu12 (for CUDA 13, nvidia-cuda-nvcc), or conda's cuda-nvcc.",
    )
}

pub(super) fn no_tools(
    subject: &Subject<'_, '_>,
    tools: &[Tool],
    ready: Option<&str>,
    is_certain: bool,
) -> Words {
    let words = |tool: &Tool| match tool {
        Tool::CCompiler => ("a C compiler", "gcc"),
        Tool::PythonHeader => (
            "Python.h",
            "your Python's headers (python3-dev on Debian and Ubuntu)",
        ),
        Tool::Nvcc => ("nvcc", "the CUDA toolkit"),
    };
    let (names, sources): (Vec<_>, Vec<_>) = tools.iter().map(words).unzip();
    let state = match (is_certain, tools.len()) {
        (true, 1) => "which is not installed",
        (true, _) => "which are not installed",
        (false, _) => "which the machine with the GPU must have",
    };
    let otherwise = ready
        .map(|package| format!(", or {package} of the same release, which has that code ready"));
    Words::new(
        format!(
            "{} builds code while it runs. For that it needs {}, {state}.",
            subject.opening(),
            names.join(" and ")
        ),
        format!(
            "Install {}{}.",
            sources.join(" and "),
            otherwise.unwrap_or_default()
        ),
    )
}

pub(super) fn runtime_unused(stated: Version, own: Option<Version>) -> Words {
    let why = match own {
        Some(own) => format!(
            "the code is built with CUDA {own}, and takes no library from the machine's CUDA"
        ),
        None => "nothing here takes a library from the machine's CUDA".to_owned(),
    };
    Words::new(
        format!("CUDA {stated} was stated, and has no effect on this answer: {why}."),
        format!(
            "If {stated} is the \"CUDA Version\" that nvidia-smi shows, it describes the driver. Give it as --driver-cuda {stated}."
        ),
    )
}

pub(super) fn driver_dropped_gpu(subject: &Subject<'_, '_>, last_branch: u32) -> Words {
    Words::new(
        format!(
            "The driver of {} does not support that GPU. Branch {last_branch} is the last that does.",
            subject.gpu
        ),
        format!("Install a driver of branch {last_branch}."),
    )
}

pub(super) fn image_requirement(
    subject: &Subject<'_, '_>,
    variable: &str,
    condition: &str,
    is_certain: bool,
) -> Words {
    let mut choices = condition.split_whitespace();
    let first = words::shorten(choices.next().unwrap_or_default(), LONGEST_CONDITION);
    let others = if choices.next().is_some() {
        ", or one of the older drivers that it lists for certain GPUs"
    } else {
        ""
    };
    let requires = format!("By its {variable}, the image requires {first}{others}");
    if !is_certain {
        let message = format!(
            "{requires}. kernfit cannot tell whether {} meets that.",
            subject.gpu
        );
        return Words::new(
            message,
            "Name the GPU by its product name, or try the image on the machine.",
        );
    }
    let cuda = first
        .strip_prefix("cuda>=")
        .and_then(|release| release.parse().ok());
    let fix = match cuda.and_then(branch_for) {
        Some(branch) => {
            format!("Install driver {branch} or later, or build on a base image for an older CUDA.")
        }
        None => "Use a machine that meets it, or build on another base image.".to_owned(),
    };
    let (unless, flag) = match subject.gpu.enforces_requirements {
        Some(_) => ("", ""),
        None => (
            ", unless that is in CDI mode",
            " To settle it, add --container-mode legacy or --container-mode cdi.",
        ),
    };
    Words::new(
        format!(
            "{requires}. {} does not meet that, so the container runtime refuses to start it{unless}.",
            subject.gpu
        ),
        fix + flag,
    )
}

pub(super) fn forward_compatibility(
    subject: &Subject<'_, '_>,
    file: &str,
    driver: &Driver,
) -> Words {
    let message = format!(
        "The image brings driver {driver} in its cuda-compat package, which the container runtime uses in the place of the older one of {}.",
        subject.gpu
    );
    Words::new(
        message,
        "None is needed. This works on data-centre GPUs only.",
    )
    .in_files([file])
}

pub(super) fn wrong_host(subject: &Subject<'_, '_>, built_for: &str, host: &str) -> Words {
    let message = format!(
        "{} is built for {built_for} processors, and the machine with {} has {host} ones.",
        subject.opening(),
        subject.gpu.name
    );
    let flag = match subject.package {
        None => " If this image holds that one too, choose it with --platform.",
        Some(_) => "",
    };
    Words::new(message, format!("Use the build for {host}.{flag}"))
}

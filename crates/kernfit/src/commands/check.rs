//! `kernfit check`.

use std::path::{Path, PathBuf};

use kernfit_check::{CheckReport, Focus, Question};
use kernfit_find::{
    Arguments,
    pasted::{self, Pasted},
};
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_scan::{Depth, Inventory, Package, canonical, gpus::Found};
use kernfit_target::Gpu;

use super::traces;
use crate::{
    Error, ErrorKind, files,
    options::{Building, Fleet, Reading, Weighing, none_here},
};

/// A bug report with its whole log takes less than a megabyte.
const MOST_PASTED_MEGABYTES: u64 = 10;

/// The options of [`check`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CheckOptions {
    /// Files, folders, URLs, requirements such as torch==2.7.1, docker://IMAGE, or - for standard input [default: the active Python environment]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Take the GPU, the driver and the packages from a bug report's text: the output of nvidia-smi, pip list, conda list or collect_env; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["inputs", "requirements", "kernels", "traces", "expect"])]
    pub pasted: Option<PathBuf>,
    /// Count only this package, with the framework and the GPU libraries beside it; repeatable
    #[arg(long = "package", value_name = "NAME", value_delimiter = ',')]
    pub packages: Vec<String>,
    /// Count only the kernels whose demangled name holds this text; repeatable
    #[arg(long = "kernel", value_name = "TEXT")]
    pub kernels: Vec<String>,
    /// Count only the kernels that this profiler trace launched (PyTorch, Nsight Systems or rocprof); repeatable
    #[arg(long = "trace", value_name = "FILE")]
    pub traces: Vec<PathBuf>,
    /// The targets that the input should have, in any spelling [default: those of the configuration]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub expect: Option<String>,
    /// Show every finding and row, and not just the telling ones
    #[arg(long)]
    pub all: bool,
    /// What decides the meaning of the list
    #[command(flatten)]
    #[serde(flatten)]
    pub building: Building,
    /// A requirements file, pylock.toml or uv.lock, as the environment that it would make; repeatable
    #[arg(short, long, value_name = "FILE", help_heading = "Inputs")]
    pub requirements: Vec<PathBuf>,
    /// How the inputs are read
    #[command(flatten)]
    #[serde(flatten)]
    pub reading: Reading,
    /// How the findings are weighed
    #[command(flatten)]
    #[serde(flatten)]
    pub weighing: Weighing,
    /// The GPUs
    #[command(flatten)]
    #[serde(flatten)]
    pub fleet: Fleet,
}

/// Will the inputs run on the GPUs? If not, why, and what mends it?
pub fn check(options: &CheckOptions) -> Result<CheckReport, Error> {
    if let Some(path) = &options.pasted {
        return check_pasted(path, options);
    }
    let fleet = &options.fleet;
    let mut config = fleet.narrow_config(options.weighing.configuration.read()?)?;
    let mut found = fleet.gpus(&config)?;
    let is_about_kernels = !options.kernels.is_empty() || !options.traces.is_empty();
    let depth = if is_about_kernels {
        Depth::Kernels
    } else {
        Depth::Verdict
    };
    let mut inputs = options.inputs.clone();
    if inputs.is_empty() && options.requirements.is_empty() {
        inputs = options.reading.options(depth).environment();
        if inputs.is_empty() {
            return Err(Error::usage(
                "found no active Python environment; activate one, or give a path",
            ));
        }
        // The list and the budget are for what the project builds, not for all that is installed.
        (config.build.targets, config.budget) = Default::default();
        config.components.clear();
    }
    let expected = options
        .building
        .list(options.expect.as_deref(), &mut config)?;
    let has_budget = config.budget.artifact.or(config.budget.gpu_code).is_some();
    // A list is a question of its own, whichever GPU the machine that checks it has.
    let is_local = found.gpus.is_empty() && (expected.is_none() || is_about_kernels);
    if is_local {
        found = fleet.local()?;
        if found.gpus.is_empty() && (is_about_kernels || !has_budget) {
            return Err(none_here(&found));
        }
    }
    let workload = traces::read(&options.traces)?;
    let reader = options.reading.reader(depth);
    let mut inventory = reader.inputs(&inputs, &options.requirements);
    if !options.packages.is_empty() {
        keep_packages(&mut inventory, &options.packages);
    }
    if found.gpus.iter().any(|gpu| gpu.is_local) {
        kernfit_scan::add_machine_libraries(&mut inventory, &options.reading.options(depth).scan);
    }
    options.reading.monitor.ensure_running()?;
    found
        .findings
        .extend(fleet.flags_without_effect(&found.gpus));
    found.findings.extend(reader.stand_in_note(&inventory));
    if is_local {
        leave_out_bystanders(&mut found, &inventory);
    }
    let mut focus = Focus {
        texts: options.kernels.clone(),
        launched: None,
    };
    if !options.traces.is_empty() {
        let (launched, findings) = workload.launched(&inventory, &found.gpus);
        focus.launched = Some(launched);
        found.findings.extend(findings);
    }
    let question = Question {
        gpus: found.gpus,
        focus,
        expected: expected.map(|list| fleet.narrow_list(list)),
        config,
        findings: found.findings,
        all: options.all,
    };
    let files = &fleet.sources.gpus_from;
    let is_all_in_files = fleet.gpus.is_empty()
        && !fleet.sources.local
        && fleet.driver.is_none()
        && files.iter().all(|file| file.is_file());
    let fleet_files = if is_all_in_files { &files[..] } else { &[] };
    let arguments = Arguments {
        inputs: &inputs,
        fleet_files,
    };
    Ok(judged(
        &inventory,
        &question,
        arguments,
        options.weighing.strict,
    ))
}

/// The report on an inventory, with its findings weighed and their commands added.
pub(crate) fn judged(
    inventory: &Inventory,
    question: &Question,
    arguments: Arguments<'_>,
    strict: bool,
) -> CheckReport {
    let mut report = kernfit_check::check(inventory, question);
    if !question.focus.is_set() {
        kernfit_find::add_commands(&mut report.findings, inventory, &question.gpus, arguments);
    }
    question.policy(strict).applied_to(report)
}

/// The machine is the reporter's, so the configuration's fleet and list have no say.
fn check_pasted(path: &Path, options: &CheckOptions) -> Result<CheckReport, Error> {
    let text = files::read_text(path, MOST_PASTED_MEGABYTES)?;
    let mut pasted = Pasted::read(&text);
    let mut findings = Vec::new();
    let gpus = if options.fleet.names_gpus() {
        let with_its_driver = |gpu: Gpu| gpu.with_versions(pasted.driver.as_ref(), None, None);
        options
            .fleet
            .gpus(&Default::default())?
            .gpus
            .into_iter()
            .map(with_its_driver)
            .collect()
    } else {
        let fix = "Name it with --gpu.";
        let unknown = |name| {
            Finding::new(
                rules::UNKNOWN_COMPATIBILITY,
                format!("kernfit cannot tell which GPU `{name}` is, so it is not checked."),
                fix,
            )
        };
        findings.extend(pasted.unknown_gpus.iter().map(unknown));
        pasted.gpus.clone()
    };
    if gpus.is_empty() {
        let names: String = pasted
            .unknown_gpus
            .iter()
            .map(|name| format!(", only `{name}`"))
            .collect();
        let message = format!(
            "{}: the text names no GPU that kernfit can tell{names}. Name it with --gpu",
            path.display()
        );
        return Err(Error::new(ErrorKind::Gpu, message));
    }
    pasted.python = options.reading.python.clone().or(pasted.python);
    let environment = pasted::Environment::of(&pasted, &options.reading.reader(Depth::Verdict));
    options.reading.monitor.ensure_running()?;
    let environment = environment?;
    findings.extend(environment.findings);
    let question = Question {
        gpus: options.fleet.narrow(gpus)?,
        findings,
        all: options.all,
        ..Question::default()
    };
    let mut report = kernfit_check::check(&environment.inventory, &question);
    kernfit_find::add_commands_for(
        &mut report.findings,
        &environment.inventory,
        &question.gpus,
        &pasted,
    );
    let mut report = options.weighing.read_policy()?.applied_to(report);
    pasted::explain(&text, &mut report);
    Ok(report)
}

/// Keeps the packages of these `names`, and what they may load.
fn keep_packages(inventory: &mut Inventory, names: &[String]) {
    let is_named = |package: &Package| {
        names
            .iter()
            .any(|name| package.answers_to(&canonical(name)))
    };
    let uses_torch = inventory
        .all_packages()
        .any(|package| is_named(package) && package.uses_torch);
    let is_kept = |package: &Package| match package.framework() {
        _ if is_named(package) => true,
        Some(_) => uses_torch && package.uses_torch,
        None => {
            let has_a_library = package
                .binaries
                .iter()
                .any(|binary| binary.library().is_some());
            (has_a_library || !package.compilers.is_empty())
                && !package.has_own_kernels()
                && package.compiles.is_empty()
        }
    };
    inventory.packages.retain(is_kept);
    inventory.neighbours.retain(is_kept);
}

/// A laptop's integrated GPU is not what its CUDA environment is meant for.
fn leave_out_bystanders(found: &mut Found, inventory: &Inventory) {
    let is_meant = |gpu: &Gpu| {
        inventory
            .packages
            .iter()
            .any(|package| package.has_code_for(gpu.vendor()))
    };
    let (meant, others): (Vec<_>, Vec<_>) = found.gpus.iter().cloned().partition(is_meant);
    if meant.is_empty() || others.is_empty() {
        return;
    }
    let names = words::list(others.iter().map(|gpu| &gpu.name));
    let message = format!("{names} is left out, since nothing here has code for its vendor.");
    let note = Finding::new(
        rules::GPU_SKIPPED,
        message,
        "Add --local to check every GPU.",
    );
    found.findings.push(note.with_severity(Severity::Note));
    found.gpus = meant;
}

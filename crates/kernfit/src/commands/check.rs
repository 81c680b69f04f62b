//! `kernfit check`.

use std::path::{Path, PathBuf};

use kernfit_check::{CheckReport, Focus, Question};
use kernfit_find::{
    Arguments,
    pasted::{self, Pasted},
};
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_scan::{Depth, Inventory, Package, Stack, canonical, gpus::Found};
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
    /// Whether the inputs are the folders of one Python, and the packages are one with all that it
    /// requires, of which most have no GPU code. A package's own start-up asks like that.
    #[arg(skip)]
    #[doc(hidden)]
    pub is_start_up: bool,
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
    let is_active = inputs.is_empty() && options.requirements.is_empty();
    let mut in_front = Vec::new();
    if is_active {
        inputs = options.reading.options(depth).environment();
        if inputs.is_empty() {
            return Err(Error::usage(
                "found no active Python environment; activate one, or give a path",
            ));
        }
        // The list and the budget are for what the project builds, not for all that is installed.
        (config.build.targets, config.budget) = Default::default();
        config.components.clear();
        in_front = kernfit_scan::python_path(&inputs);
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
    let read = reader.inputs(&[&inputs[..], &in_front].concat(), &options.requirements);
    let mut stacks = match is_active || options.is_start_up {
        true => vec![Stack::of(read.parts)],
        false => kernfit_scan::stacks(read.parts),
    };
    options.reading.monitor.ensure_running()?;
    for Stack { name, inventory } in &mut stacks {
        if is_active {
            kernfit_scan::leave_out_shadowed(inventory, &[&in_front[..], &inputs].concat());
        }
        if !options.packages.is_empty() {
            ensure_packages(inventory, name, &options.packages, options.is_start_up)?;
            keep_packages(inventory, &options.packages);
        }
        if found.gpus.iter().any(|gpu| gpu.is_local) {
            kernfit_scan::add_machine_libraries(inventory, &options.reading.options(depth).scan);
        }
    }
    options.reading.monitor.ensure_running()?;
    found
        .findings
        .extend(fleet.flags_without_effect(&found.gpus));
    found.findings.extend(read.note);
    let inventories = || stacks.iter().map(|stack| &stack.inventory);
    found.findings.extend(reader.stand_in_note(inventories()));
    if is_local {
        leave_out_bystanders(&mut found, &stacks);
    }
    let mut focus = Focus {
        texts: options.kernels.clone(),
        launched: None,
    };
    for inventory in inventories().filter(|_| !options.traces.is_empty()) {
        let (launched, findings) = workload.launched(inventory, &found.gpus);
        focus.launched.get_or_insert_default().extend(launched);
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
        installing: read.installing.as_ref(),
    };
    let mut report = judged(&stacks, &question, arguments);
    point_to_python_path(&mut report, &stacks[0].inventory, &in_front);
    Ok(question.policy(options.weighing.strict).applied_to(report))
}

/// The report on some stacks, with the commands of its findings added.
pub(crate) fn judged(
    stacks: &[Stack],
    question: &Question,
    arguments: Arguments<'_>,
) -> CheckReport {
    let judge = |inventory: &Inventory| {
        let mut report = kernfit_check::check(inventory, question);
        if !question.focus.is_set() {
            kernfit_find::add_commands(&mut report.findings, inventory, &question.gpus, arguments);
        }
        report
    };
    let reports = stacks
        .iter()
        .map(|stack| (stack.name.clone(), judge(&stack.inventory)));
    CheckReport::of_stacks(reports.collect()).unwrap_or_else(|| judge(&Inventory::default()))
}

/// No installer changes a package that is imported from one of the folders `in_front`.
fn point_to_python_path(report: &mut CheckReport, inventory: &Inventory, in_front: &[PathBuf]) {
    for package in inventory.all_packages() {
        let site = package.site.as_ref().map(|site| Path::new(&site.input));
        let Some(folder) = site.filter(|site| in_front.iter().any(|folder| folder == site)) else {
            continue;
        };
        let is_about_it = |finding: &&mut Finding| {
            finding.severity == Severity::Error && finding.package.as_ref() == Some(&package.name)
        };
        for finding in report.findings.iter_mut().filter(is_about_it) {
            finding.fix = format!(
                "{} Python finds it in {} through PYTHONPATH, so replace it there, or take that out of PYTHONPATH.",
                finding.advice(),
                folder.display()
            );
            finding.command = None;
        }
    }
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

/// Fails unless the stack has each of `names`, or where `one_will_do` any of them.
fn ensure_packages(
    inventory: &Inventory,
    stack: &str,
    names: &[String],
    one_will_do: bool,
) -> Result<(), Error> {
    let is_there = |name: &&String| {
        let (name, mut packages) = (canonical(name), inventory.all_packages());
        let mut not_read = inventory.inputs.iter().flat_map(|input| &input.not_read);
        packages.any(|package| package.answers_to(&name))
            || not_read.any(|unread| canonical(&unread.package) == name)
    };
    let (there, lacking): (Vec<_>, Vec<_>) = names.iter().partition(is_there);
    // What could not be read is reported, and may be that very package.
    if lacking.is_empty() || (one_will_do && !there.is_empty()) || !inventory.problems.is_empty() {
        return Ok(());
    }
    let mut others: Vec<_> = inventory.all_packages().collect();
    others.sort_by_key(|package| (package.vendor_dependency, package.files.is_empty()));
    let others = match others.is_empty() {
        true => "It has none at all".to_owned(),
        false => format!(
            "It has {}",
            words::some_of(others.iter().map(|package| &package.name), 8)
        ),
    };
    Err(Error::usage(format!(
        "--package {}: {stack} has no package of that name that uses a GPU. {others}",
        lacking[0]
    )))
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
fn leave_out_bystanders(found: &mut Found, stacks: &[Stack]) {
    let is_meant = |gpu: &Gpu| {
        let mut packages = stacks.iter().flat_map(|stack| &stack.inventory.packages);
        packages.any(|package| package.has_code_for(gpu.vendor()))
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

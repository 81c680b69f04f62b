//! `kernfit check`.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use kernfit_check::{CheckReport, Focus, Installer, Question, path_word};
use kernfit_find::{Setting, installer_of, installer_with};
use kernfit_fix::Owner;
use kernfit_host::gpus::Found;
use kernfit_judge::{Graph, Member};
use kernfit_model::{Input, InputKind, Inventory, Package, Requirement, Stack, canonical};
use kernfit_packaging::Installing;
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_scan::Depth;
use kernfit_target::Gpu;

use super::{
    judging::judged,
    pasted::check_pasted,
    traces,
    trying::{Trying, USUAL_SECONDS},
};
use crate::{
    Error,
    options::{Building, Fleet, Reading, Weighing, none_here},
};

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
    /// Also load each GPU package for real, with the environment's own Python. This runs their code
    #[arg(long = "try", conflicts_with_all = ["pasted", "requirements", "kernels", "traces"])]
    pub try_loading: bool,
    /// With --try, how long one package may take [default: 180]
    #[arg(long, value_name = "SECONDS", requires = "try_loading")]
    pub try_seconds: Option<u64>,
    /// Show every finding and row, and not just the telling ones
    #[arg(long)]
    pub all: bool,
    /// Whether the inputs are the folders of one Python, and the packages are one with all that it
    /// requires, of which most have no GPU code. A package's own start-up asks like that.
    #[arg(skip)]
    #[doc(hidden)]
    pub is_start_up: bool,
    /// Whether `fix` asks, which has advice of its own.
    #[arg(skip)]
    #[serde(skip)]
    pub(super) is_before_a_fix: bool,
    /// What decides the meaning of the list
    #[command(flatten)]
    #[serde(flatten)]
    pub building: Building,
    /// A requirements, project or lock file, as the environment that it would make; repeatable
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
        return check_pasted(
            path,
            &options.fleet,
            &options.reading,
            &options.weighing,
            options.all,
        );
    }
    Ok(Read::new(options)?.report(options))
}

/// The stacks of a question, before they are judged.
pub(super) struct Read {
    pub stacks: Vec<Stack>,
    pub question: Question,
    inputs: Vec<PathBuf>,
    /// The folders of `PYTHONPATH`.
    in_front: Vec<PathBuf>,
    installing: Option<Installing>,
    requested: Vec<Requirement>,
    /// The release of Python, if one was named.
    python: Option<String>,
}

impl Read {
    pub fn new(options: &CheckOptions) -> Result<Self, Error> {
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
        // An interpreter or a conda name stands for its environment, as if that were the active one.
        let named = match &inputs[..] {
            [only] if options.requirements.is_empty() => kernfit_host::interpreter_named_by(only),
            _ => None,
        };
        let interpreter = named.clone().or(options.reading.interpreter.clone());
        inputs.retain(|_| named.is_none());
        let is_active = inputs.is_empty() && options.requirements.is_empty();
        let mut in_front = Vec::new();
        if is_active {
            inputs = interpreter.as_deref().map_or_else(
                kernfit_host::active_environment,
                kernfit_host::environment_of,
            );
            if inputs.is_empty() {
                return Err(Error::usage(
                    "found no active Python environment; activate one, or give a path",
                ));
            }
            // The list and the budget are for what the project builds, not for all that is installed.
            config.build.forget_lists();
            config.budget = Default::default();
            config.components.clear();
            in_front = kernfit_host::python_path(&inputs);
        }
        let expected = options
            .building
            .list(options.expect.as_deref(), &mut config)?;
        let has_budget = config.budget.artifact.or(config.budget.gpu_code).is_some();
        // A list is a question of its own, whichever GPU the machine that checks it has.
        let has_a_list = expected.is_some() || !config.build.targets_for.is_empty();
        let is_local = found.gpus.is_empty() && (!has_a_list || is_about_kernels);
        if is_local {
            found = fleet.local()?;
            if found.gpus.is_empty() && (is_about_kernels || !has_budget) {
                return Err(none_here(&found));
            }
        }
        let workload = traces::read(&options.traces)?;
        let reader = options
            .reading
            .reader(depth)
            .with_options(options.reading.options_for(depth, &found.gpus));
        let read = reader.inputs(&[&inputs[..], &in_front].concat(), &options.requirements);
        let mut stacks = match is_active || options.is_start_up {
            true => vec![Stack::of(read.parts)],
            false => kernfit_model::stacks(read.parts),
        };
        options.reading.monitor.ensure_running()?;
        if options.requirements.is_empty() && expected.is_none() && !options.is_before_a_fix {
            let here = [PathBuf::new()];
            ensure_installed(
                &stacks,
                if is_active && interpreter.is_none() {
                    &here
                } else {
                    &inputs
                },
            )?;
        }
        let scanning = options.reading.options(depth).scan;
        for stack in &mut stacks {
            let Stack {
                name,
                inventory,
                host,
            } = stack;
            if is_active {
                kernfit_host::leave_out_shadowed(inventory, &[&in_front[..], &inputs].concat());
            }
            // A saved inventory names a file that may be another machine's, and a gate is for the file itself.
            let is_named =
                |input: &Input| inputs.iter().any(|path| *path == Path::new(&input.path));
            if expected.is_none() && inventory.inputs.iter().all(is_named) {
                kernfit_host::add_linked(inventory, &scanning);
            }
            if !options.packages.is_empty() {
                let graph = Graph::of(inventory);
                ensure_packages(&graph, name, &options.packages, options.is_start_up)?;
                keep_packages(inventory, &graph, &options.packages);
            }
            if options.try_loading || found.gpus.iter().any(|gpu| gpu.is_local) {
                *host = kernfit_host::this_machine(inventory, &found.gpus, &scanning);
            }
            if options.try_loading {
                let interpreter = interpreter.clone().filter(|path| path.is_file());
                let trying = Trying {
                    arguments: &[&inputs[..], &in_front].concat(),
                    interpreter: interpreter
                        .or_else(kernfit_host::python_on_path)
                        .filter(|_| is_active),
                    seconds: options.try_seconds.unwrap_or(USUAL_SECONDS),
                    progress: &scanning.progress,
                };
                trying.run(stack, &found.gpus)?;
            }
        }
        options.reading.monitor.ensure_running()?;
        found
            .findings
            .extend(fleet.flags_without_effect(&found.gpus));
        found.findings.extend(read.notes);
        let inventories = || stacks.iter().map(|stack| &stack.inventory);
        found.findings.extend(reader.stand_in_notes(inventories()));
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
            reported: None,
            all: options.all,
        };
        let python = options
            .reading
            .python
            .as_ref()
            .and_then(|_| reader.options().target().ok());
        let python = python.map(|target| target.python_release());
        Ok(Self {
            stacks,
            question,
            inputs,
            in_front,
            installing: read.installing,
            requested: read.requested,
            python,
        })
    }

    /// The arguments that name the one stack to `fix`, and whose that is.
    fn for_fix(&self, options: &CheckOptions) -> Option<(Vec<String>, Owner)> {
        let reading = &options.reading;
        let repeated = |flag: &str, values: &[String]| {
            Vec::from_iter(values.iter().map(|value| format!("{flag}={value}")))
        };
        match (&self.inputs[..], &options.requirements[..]) {
            _ if self.stacks.len() > 1 || !options.packages.is_empty() => None,
            ([], [file]) if file.is_file() && !reading.no_deps => {
                let flags = [
                    ("--extra", &reading.extras),
                    ("--no-group", &reading.no_groups),
                    ("--skip", &reading.skip),
                ];
                let flags = flags
                    .into_iter()
                    .flat_map(|(flag, values)| repeated(flag, values));
                Some((
                    ["-r".to_owned(), path_word(file)]
                        .into_iter()
                        .chain(flags)
                        .collect(),
                    Owner::of_file(file),
                ))
            }
            ([folder, ..], []) if kernfit_host::is_environment(folder) => {
                let named = installer_of(folder)
                    .environment
                    .map(|folder| path_word(&folder));
                Some((Vec::from_iter(named), Owner::of_environment(folder)))
            }
            _ => None,
        }
    }

    pub fn report(&self, options: &CheckOptions) -> CheckReport {
        let (fleet, question) = (&options.fleet, &self.question);
        let files = &fleet.sources.gpus_from;
        let is_all_in_files = fleet.gpus.is_empty()
            && !fleet.sources.local
            && fleet.driver.is_none()
            && files.iter().all(|file| file.is_file());
        let for_fix = self.for_fix(options);
        let setting = Setting {
            fleet_files: if is_all_in_files { &files[..] } else { &[] },
            python: self.python.as_deref(),
            platform: options.reading.platform.as_deref(),
            pins: &self.requested,
            arguments: for_fix.as_ref().map(|(arguments, _)| &arguments[..]),
            is_of_a_project: for_fix
                .as_ref()
                .is_some_and(|(_, owner)| !owner.files().is_empty()),
        };
        let installer = |inventory: &Inventory| {
            installer_for(inventory, &self.inputs, self.installing.as_ref())
        };
        let mut report = judged(
            &self.stacks,
            question,
            Some(setting).filter(|_| !options.is_before_a_fix),
            installer,
        );
        point_to_python_path(&mut report, &self.stacks[0].inventory, &self.in_front);
        question.policy(options.weighing.strict).applied_to(report)
    }
}

/// A project's folder without any GPU package says nothing of what the project needs.
fn ensure_installed(stacks: &[Stack], folders: &[PathBuf]) -> Result<(), Error> {
    let is_bare = |Stack { inventory, .. }: &Stack| {
        inventory.problems.is_empty() && !inventory.all_packages().any(Package::is_about_gpus)
    };
    let Some(file) = folders
        .iter()
        .find_map(|folder| kernfit_packaging::file_of_project(folder))
        .filter(|_| stacks.iter().all(is_bare))
    else {
        return Ok(());
    };
    Err(Error::usage(format!(
        "this is a project, and no GPU package is installed for it. To judge what it would install, run `kernfit check -r {}`",
        words::quoted(&file.to_string_lossy())
    )))
}

/// That of the environment among `arguments`, or the one that requirements were resolved for.
fn installer_for(
    inventory: &Inventory,
    arguments: &[PathBuf],
    installing: Option<&Installing>,
) -> Installer {
    // A saved inventory names the folder that it was made of, which may be on another machine.
    let is_here = |input: &&Input| {
        input.kind == InputKind::Environment
            && !input.is_requested
            && arguments.iter().any(|path| *path == Path::new(&input.path))
    };
    let is_requested = |input: &Input| input.is_requested || input.kind == InputKind::Package;
    match (inventory.inputs.first().filter(is_here), installing) {
        (Some(input), _) => installer_of(Path::new(&input.path)),
        (None, Some(installing)) if inventory.inputs.iter().any(is_requested) => {
            installer_with(Installer::default(), installing)
        }
        _ => Installer::default(),
    }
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

/// Fails unless the stack has each of `names`, or where `one_will_do` any of them.
fn ensure_packages(
    graph: &Graph,
    stack: &str,
    names: &[String],
    one_will_do: bool,
) -> Result<(), Error> {
    let is_there = |name: &&String| {
        let name = canonical(name);
        let mut not_read = graph.inputs.iter().flat_map(|input| &input.not_read);
        graph
            .named(&name)
            .any(|package| package.is_about_gpus() || !package.built_on.is_empty())
            || not_read.any(|unread| canonical(&unread.package) == name)
    };
    let (there, lacking): (Vec<_>, Vec<_>) = names.iter().partition(is_there);
    // What could not be read is reported, and may be that very package.
    if lacking.is_empty() || (one_will_do && !there.is_empty()) || graph.has_problems {
        return Ok(());
    }
    let mut others: Vec<_> = graph
        .members()
        .iter()
        .filter(|one| one.is_about_gpus())
        .collect();
    others.sort_by_key(|package| (package.is_helper(), package.files.is_empty()));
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
fn keep_packages(inventory: &mut Inventory, graph: &Graph, names: &[String]) {
    let named = Vec::from_iter(names.iter().flat_map(|name| graph.named(&canonical(name))));
    let frameworks: HashSet<_> = named.iter().flat_map(|package| &package.built_on).collect();
    let is_kept = |package: &Member| match package.framework {
        _ if named.contains(&package) => true,
        Some(framework) => frameworks.contains(&framework),
        None => package.is_toolkit,
    };
    // The graph has the packages in the inventory's order.
    let mut kept = graph.members().iter().map(is_kept);
    inventory.packages.retain(|_| kept.next() == Some(true));
    inventory.neighbours.retain(|_| kept.next() == Some(true));
}

/// A laptop's integrated GPU is not what its CUDA environment is meant for.
fn leave_out_bystanders(found: &mut Found, stacks: &[Stack]) {
    let is_meant = |gpu: &Gpu| {
        stacks
            .iter()
            .any(|stack| stack.inventory.has_code_for(gpu.vendor()))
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

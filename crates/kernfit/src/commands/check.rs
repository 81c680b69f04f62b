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
use kernfit_model::{
    Host, Input, InputKind, Inventory, Package, Requirement, Stack, canonical, machine::Machine,
};
use kernfit_packaging::Installing;
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_scan::Depth;
use kernfit_target::{Driver, Gpu};

use super::{
    check_options::CheckOptions,
    judging::judged,
    pasted::check_pasted,
    traces,
    trying::{Trying, USUAL_SECONDS},
};
use crate::{
    Error, ErrorKind,
    error::Classify,
    options::{inputs_in, none_here, unnamed_faults},
};

/// Will the inputs run on the GPUs? If not, why, and what mends it?
pub fn check(options: &CheckOptions) -> Result<CheckReport, Error> {
    if let Some(path) = &options.pasted {
        return check_pasted(path, options);
    }
    let mut options = options.clone();
    for list in std::mem::take(&mut options.inputs_from) {
        options.inputs.extend(inputs_in(&list)?);
    }
    let options = &options;
    if !options.what_if.is_empty() {
        return what_if(options);
    }
    let read = Read::new(options);
    let names_nothing = options.inputs.is_empty()
        && options.requirements.is_empty()
        && options.fleet.gpus.is_empty()
        && options.packages.is_empty();
    // Every machine has some Python, and one without any GPU package is not what is asked about.
    let lacks_packages = || match &read {
        Ok(read) => {
            read.stacks.iter().all(is_bare)
                && !read
                    .inputs
                    .iter()
                    .any(|folder| kernfit_host::is_environment(folder))
        }
        Err(error) => matches!(error.kind(), ErrorKind::Usage | ErrorKind::Gpu),
    };
    let alone = (names_nothing && lacks_packages())
        .then(|| machine_alone(options))
        .transpose()?
        .flatten();
    let has_no_python = || kernfit_host::active_environment().is_empty();
    match alone.filter(|report| read.is_ok() || report.verdict.is_some() || has_no_python()) {
        Some(report) => Ok(report),
        None => Ok(read?.report(options)),
    }
}

/// The report on the fleet as `--what-if` changes it.
fn what_if(options: &CheckOptions) -> Result<CheckReport, Error> {
    let (mut driver, mut added) = (None, Vec::new());
    for text in &options.what_if {
        let text = text
            .trim()
            .trim_start_matches("driver")
            .trim_start_matches("gpu")
            .trim_start_matches([' ', '=']);
        match text.parse::<Driver>().ok().filter(Driver::is_plausible) {
            Some(named) => driver = Some(named),
            None => added.push(
                text.parse::<Gpu>()
                    .about(ErrorKind::Gpu, "--what-if takes a driver or a GPU")?,
            ),
        }
    }
    let mut read = Read::new(options)?;
    let before = judged(&read.stacks, &read.question, None, |_| Installer::default());
    let names = driver
        .iter()
        .map(|driver| format!("driver {driver}"))
        .chain(added.iter().map(|gpu| gpu.name.clone()));
    let change = words::list(names);
    let gpus = read
        .question
        .gpus
        .drain(..)
        .chain(options.fleet.narrow(added)?);
    read.question.gpus =
        Vec::from_iter(gpus.map(|gpu| gpu.with_versions(driver.as_ref(), None, None)));
    Ok(read
        .report(options)
        .as_change_from(&before, &read.stacks, change))
}

fn is_bare(Stack { inventory, .. }: &Stack) -> bool {
    inventory.problems.is_empty() && !inventory.all_packages().any(Package::is_about_gpus)
}

/// The report on this machine or a saved one, if it has a GPU.
fn machine_alone(options: &CheckOptions) -> Result<Option<CheckReport>, Error> {
    let fleet = &options.fleet;
    let found = match fleet.sources.are_given() {
        true => fleet.sources.read()?,
        false => fleet.local()?,
    };
    let findings = Vec::from_iter(unnamed_faults(&found).chain(found.findings.clone()));
    let has_cards =
        !found.machines.is_empty() && (!found.gpus.is_empty() || !found.unnamed_faults.is_empty());
    let report = has_cards.then(|| CheckReport::of_machine(&found.gpus, findings));
    let policy = options.weighing.read_policy()?;
    Ok(report.map(|report| policy.applied_to(report)))
}

/// The stacks of a question, before they are judged.
pub(super) struct Read {
    pub stacks: Vec<Stack>,
    pub question: Question,
    /// The machine that the GPUs are from, if that is one saved one.
    pub saved: Option<Machine>,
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
            let unnamed = Vec::from_iter(unnamed_faults(&found));
            if found.gpus.is_empty()
                && (is_about_kernels
                    || options.is_before_a_fix
                    || (!has_budget && unnamed.is_empty()))
            {
                return Err(none_here(&found));
            }
            found.findings.extend(unnamed);
        }
        let workload = traces::read(&options.traces)?;
        let mut reading = options.reading.options_for(depth, &found.gpus);
        // A budget is about each image's own size, which those with the same contents do not share.
        reading.takes_many_images = !has_budget;
        let reader = options.reading.reader(depth).with_options(reading);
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
        // A stack is held against one machine's libraries.
        let saved = found.machines.pop().filter(|only| {
            found.machines.is_empty() && only.system.is_some() && !options.try_loading
        });
        found
            .gpus
            .iter_mut()
            .for_each(|gpu| gpu.has_saved_host &= saved.is_some());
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
            *host = host_for(
                inventory,
                &found.gpus,
                saved.as_ref(),
                options.try_loading,
                &scanning,
            );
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
        if is_local || (saved.is_some() && fleet.gpus.is_empty()) {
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
            saved,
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

/// The libraries of the machine that `gpus` are in, where those can be known. This one's count where it `is_tried` on.
pub(super) fn host_for(
    inventory: &mut Inventory,
    gpus: &[Gpu],
    saved: Option<&Machine>,
    is_tried: bool,
    options: &kernfit_scan::Options,
) -> Option<Host> {
    (is_tried || gpus.iter().any(Gpu::has_known_host))
        .then(|| kernfit_host::host_of(inventory, gpus, saved, options))?
}

/// A project's folder without any GPU package says nothing of what the project needs.
fn ensure_installed(stacks: &[Stack], folders: &[PathBuf]) -> Result<(), Error> {
    let Some(file) = folders
        .iter()
        .find_map(|folder| kernfit_packaging::file_of_project(folder))
        .filter(|_| stacks.iter().all(is_bare))
    else {
        return Ok(());
    };
    Err(Error::usage(format!(
        "this is a project, and no GPU package is installed for it. To judge what it would install, run `kernfit check -r {}`",
        kernfit_report::shell::quoted(&file.to_string_lossy())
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
    let has_code_for = |vendor| {
        stacks
            .iter()
            .any(|stack| stack.inventory.has_code_for(vendor))
    };
    if !meant.is_empty()
        && found
            .unnamed_faults
            .iter()
            .all(|(vendor, _)| !has_code_for(*vendor))
    {
        found.findings.retain(|finding| {
            !finding.is(rules::DRIVER_UNUSABLE) && !finding.is(rules::DRIVER_SHADOWED)
        });
    }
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

//! `kernfit fix`.

use std::{
    collections::BTreeSet,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use kernfit_check::CheckReport;
use kernfit_find::{
    Question,
    mending::{Case, Mending, mend},
};
use kernfit_fix::{FixReport, Outcome, Owner, Plan, Undo};
use kernfit_model::{Host, Inventory, Preload, Requirement, Stack, canonical};
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_scan::Depth;

use super::{check::Read, check_options::CheckOptions, find::USUAL_MOST_GIGABYTES};
use crate::{
    Error, ErrorKind,
    error::Classify,
    options::{Fleet, Reading, Weighing},
};

/// Mending one error can bare the next, which only a real load shows.
const MOST_ROUNDS: usize = 5;

/// Is shown a fix before it is made, and says whether to make it.
#[derive(Clone)]
pub struct Consent(pub Arc<dyn Fn(&FixReport) -> bool + Send + Sync>);

impl fmt::Debug for Consent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Consent")
    }
}

/// The options of [`fix`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FixOptions {
    /// An environment, by its folder, its Python or its conda name [default: the active one]
    #[arg(value_name = "ENVIRONMENT")]
    pub environment: Option<PathBuf>,
    /// Change this requirements file or project, and install nothing
    #[arg(
        short = 'r',
        long = "requirements",
        value_name = "FILE",
        conflicts_with = "environment"
    )]
    pub file: Option<PathBuf>,
    /// Install this package too, in the newest release that keeps the GPU stack working; repeatable
    #[arg(long = "add", value_name = "REQUIREMENT")]
    pub additions: Vec<String>,
    /// Have the environment load an installed library whenever a package is imported; repeatable
    #[arg(long = "preload", value_name = "PACKAGE=FILE", conflicts_with = "file")]
    pub preloads: Vec<String>,
    /// Show the fix, and neither change nor run anything
    #[arg(long)]
    pub dry_run: bool,
    /// Make the fix without asking
    #[arg(long, short, conflicts_with = "dry_run")]
    pub yes: bool,
    /// Put back what was there before a fix that was killed
    #[arg(long, conflicts_with_all = ["dry_run", "additions", "preloads"])]
    pub undo: bool,
    /// Give up before the search downloads more than this [default: 10]
    #[arg(long, value_name = "GIGABYTES")]
    pub max_download: Option<f64>,
    /// Who is asked, where neither `yes` nor `dry_run` is set.
    #[arg(skip)]
    #[serde(skip)]
    pub consent: Option<Consent>,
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

/// The stack that is mended.
struct Patient<'a> {
    options: &'a FixOptions,
    /// `None` for a file of `-r`.
    folder: Option<PathBuf>,
    owner: Owner,
}

/// Mends an environment or a project with the least change, checks it again, and puts back what was there unless that has helped.
pub fn fix(options: &FixOptions) -> Result<FixReport, Error> {
    let patient = Patient::new(options)?;
    let root = patient.root();
    let about_root = |cause| Error::new(ErrorKind::Output, format!("{}: {cause}", root.display()));
    if options.undo {
        let undo = Undo::pending(&root).map_err(about_root)?;
        undo.ok_or_else(|| {
            Error::usage(format!(
                "{}: no fix was left unfinished there",
                root.display()
            ))
        })?
        .put_back()
        .map_err(about_root)?;
        return Ok(FixReport::of_undoing(root.display().to_string()));
    }
    if Undo::is_pending(&root) {
        return Err(Error::usage(format!(
            "{}: a fix has not ended there. If it was killed, add --undo to put back what was there, or delete its folder .kernfit-undo to keep things as they are",
            root.display()
        )));
    }
    if !options.dry_run && !options.yes && options.consent.is_none() {
        return Err(Error::usage(
            "there is no terminal to ask on. Add --dry-run to see the fix, or --yes to make it",
        ));
    }
    let read = patient.read()?;
    let before = read.report(&patient.checking());
    let mut report = FixReport::new(read.stacks[0].inventory.subject(), &before);
    if before
        .findings
        .iter()
        .any(|finding| finding.is(rules::UNREADABLE_INPUT))
    {
        return Ok(report);
    }
    let mut undo = None;
    let ended = patient.treat(read, &mut report, &mut undo);
    let Some(undo) = undo else {
        return ended.map(|_| report);
    };
    let cause = match ended {
        Ok(Some(after)) => harm(&before, &after, !options.additions.is_empty()),
        Ok(None) => None,
        Err(error) => Some(error.to_string()),
    };
    match cause {
        None => undo.forget().map_err(about_root)?,
        Some(cause) => {
            undo.put_back().map_err(|error| Error::new(ErrorKind::Output, format!("{cause}. Putting {} back failed too: {error}. Run the command again with --undo", root.display())))?;
            options.reading.monitor.ensure_running().map_err(|_| {
                Error::new(
                    ErrorKind::Cancelled,
                    "the fix was interrupted, and everything is as it was before",
                )
            })?;
            report.conclude(Outcome::PutBack, &before);
            report.remark(Finding::new(
                rules::FIX_PUT_BACK,
                format!(
                    "The fix was taken back, because {}.",
                    cause.trim_end_matches('.')
                ),
                rules::FIX_PUT_BACK.fix,
            ));
        }
    }
    Ok(report)
}

/// A clause on why the stack is no better `after` a fix.
fn harm(before: &CheckReport, after: &CheckReport, has_added: bool) -> Option<String> {
    let failing = |report: &CheckReport| {
        let trials = report.trials.iter().flatten();
        BTreeSet::from_iter(
            trials
                .filter(|trial| trial.loaded == Some(false))
                .map(|trial| canonical(&trial.package)),
        )
    };
    let errors = |report: &CheckReport| {
        let all = report
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Error);
        BTreeSet::from_iter(
            all.map(|finding| (finding.package.as_deref().map(canonical), finding.rule)),
        )
    };
    let first = after
        .findings
        .iter()
        .find(|finding| finding.severity == Severity::Error)?;
    let had_loaded = |name: &&String| {
        before
            .trials
            .iter()
            .flatten()
            .any(|trial| canonical(&trial.package) == **name && trial.loaded == Some(true))
    };
    match failing(after).iter().find(had_loaded) {
        Some(name) => Some(format!(
            "{name} no longer loaded after it. {}",
            first.message
        )),
        None => {
            let (then, now) = (errors(before), errors(after));
            let is_better = failing(after).len() < failing(before).len()
                || (now.is_subset(&then) && now.len() < then.len());
            (!(is_better || (has_added && now.is_subset(&then))))
                .then(|| format!("the stack was no better after it. {}", first.message))
        }
    }
}

impl<'a> Patient<'a> {
    fn new(options: &'a FixOptions) -> Result<Self, Error> {
        if let Some(file) = &options.file {
            return Ok(Self {
                options,
                folder: None,
                owner: Owner::of_file(file),
            });
        }
        let named = options
            .environment
            .as_ref()
            .map(|named| kernfit_host::interpreter_named_by(named).unwrap_or(named.clone()));
        let folders = match named.as_ref().or(options.reading.interpreter.as_ref()) {
            Some(path) if !path.exists() => {
                return Err(Error::usage(format!(
                    "{}: there is no such environment. For packages that are not installed, run `kernfit find`",
                    path.display()
                )));
            }
            Some(path) => kernfit_host::environment_of(path),
            None => kernfit_host::active_environment(),
        };
        let folder = folders
            .into_iter()
            .next()
            .filter(|folder| kernfit_host::is_environment(folder));
        let folder = folder.ok_or_else(|| Error::usage(
            "kernfit changes only a virtual environment or one of conda's, and never a system's own Python. Name such an environment, or a project's file with -r. `kernfit check` gives the command for any other",
        ))?;
        Ok(Self {
            options,
            owner: Owner::of_environment(&folder),
            folder: Some(folder),
        })
    }

    /// Where what was there is kept.
    fn root(&self) -> PathBuf {
        let beside = self
            .options
            .file
            .as_ref()
            .and_then(|file| Some(std::path::absolute(file).ok()?.parent()?.to_owned()));
        self.folder.clone().or(beside).unwrap_or_default()
    }

    fn checking(&self) -> CheckOptions {
        let options = self.options;
        let mut reading = options.reading.clone();
        reading.interpreter = self.folder.clone().or(reading.interpreter);
        CheckOptions {
            requirements: Vec::from_iter(options.file.clone()),
            try_loading: self.folder.is_some() && !options.dry_run,
            is_before_a_fix: true,
            reading,
            weighing: options.weighing.clone(),
            fleet: options.fleet.clone(),
            ..CheckOptions::default()
        }
    }

    fn read(&self) -> Result<Read, Error> {
        let mut read = Read::new(&self.checking())?;
        read.stacks.truncate(1);
        let mut stack = read
            .stacks
            .pop()
            .ok_or_else(|| Error::usage("there is nothing to mend in it"))?;
        if stack.host.as_ref().is_none_or(|host| host.trials.is_none()) {
            stack.host = self.host(&mut stack.inventory, &read);
        }
        read.stacks.push(stack);
        Ok(read)
    }

    /// An environment will be loaded on this machine, so what neither of them has is missing.
    fn host(&self, inventory: &mut Inventory, read: &Read) -> Option<Host> {
        self.folder.as_ref()?;
        let host = kernfit_host::host_of(
            inventory,
            &read.question.gpus,
            read.saved.as_ref(),
            &self.options.reading.options(Depth::Verdict).scan,
        )?;
        Some(Host {
            trials: Some(Vec::new()),
            ..host
        })
    }

    fn search(&self, read: &Read, is_first: bool) -> Result<Mending, Error> {
        let (options, stack, gpus) = (self.options, &read.stacks[0], &read.question.gpus);
        let reading = self.checking().reading;
        let (mut remote, mut pins) = (reading.options_for(Depth::Verdict, gpus), Vec::new());
        remote.python = remote.python.or_else(|| {
            stack
                .inventory
                .all_packages()
                .find_map(|one| one.python.clone())
        });
        // An environment of conda's may have no Python, and then no wheel is in question.
        remote.python = remote
            .python
            .or(self.folder.as_ref().map(|_| "3.12".to_owned()));
        let stated = self
            .owner
            .project()
            .map(|folder| folder.join("pyproject.toml"));
        if let Some(file) = stated.or(options.file.clone()) {
            (pins, remote) =
                kernfit_packaging::requirements_in(&[file], &remote).of_kind(ErrorKind::Input)?;
            remote = remote.without_further_requirements();
        }
        let most_bytes = options.max_download.unwrap_or(USUAL_MOST_GIGABYTES) * 1e9;
        let reader = reading
            .reader(Depth::Verdict)
            .with_options(remote)
            .with_limit(most_bytes as u64);
        let additions = options
            .additions
            .iter()
            .filter(|_| is_first)
            .map(|text| kernfit_find::requirement(text));
        let additions: Vec<Requirement> = additions.collect::<Result<_, _>>()?;
        let preloads = options
            .preloads
            .iter()
            .filter(|_| is_first)
            .map(|text| preload(text, &stack.inventory));
        let mut question =
            Question::of_stack(&stack.inventory, &pins, gpus, reading.platform.as_deref());
        question.installer = self
            .folder
            .as_deref()
            .map(kernfit_find::installer_of)
            .unwrap_or_default();
        let mending = mend(&Case {
            stack,
            question: &question,
            reader: &reader,
            additions: &additions,
            preloads: &preloads.collect::<Result<Vec<_>, _>>()?.concat(),
            folder: self.folder.as_deref(),
            is_hurried: false,
            host: &|inventory| self.host(inventory, read),
        });
        reading.monitor.ensure_running()?;
        Ok(mending?)
    }

    /// Gives the check after the last change, if any was made. `undo` is set before the first.
    fn treat(
        &self,
        mut read: Read,
        report: &mut FixReport,
        undo: &mut Option<Undo>,
    ) -> Result<Option<CheckReport>, Error> {
        let (options, mut after) = (self.options, None);
        let monitor = &options.reading.monitor;
        let mut made = Vec::new();
        for round in 0..MOST_ROUNDS {
            let mending = self.search(&read, round == 0)?;
            let plan = Plan::new(&mending, &self.owner, self.folder.as_deref());
            let plan = plan.ok_or_else(|| {
                Error::new(
                    ErrorKind::Input,
                    "a package that has to change has a name that no installer takes",
                )
            })?;
            // Two errors may each have a fix that brings the other back.
            let changes = mending.changes.iter();
            let changes = Vec::from_iter(changes.map(|one| (one.name.clone(), one.to.clone())));
            if mending.is_empty() || (!changes.is_empty() && made.contains(&changes)) {
                report.leave(&mending);
                break;
            }
            made.push(changes);
            let mut proposal = report.clone();
            proposal.add(&mending, &plan);
            proposal.leave(&mending);
            let mut inventory = mending.inventory.clone();
            let host = self.host(&mut inventory, &read);
            read.stacks[0] = Stack {
                host,
                inventory,
                ..read.stacks[0].clone()
            };
            proposal.conclude(Outcome::Proposed, &read.report(&self.checking()));
            let is_declined = || {
                !options.yes
                    && !options
                        .consent
                        .as_ref()
                        .is_some_and(|consent| consent.0(&proposal))
            };
            let refusal = plan.refusal.clone().or_else(|| {
                (!options.dry_run && is_declined())
                    .then(|| "Run `kernfit fix` again to make it.".to_owned())
            });
            if options.dry_run || refusal.is_some() {
                let finding = refusal.map(|why| {
                    Finding::new(rules::FIX_NOT_MADE, "kernfit has not made this fix.", why)
                });
                finding.into_iter().for_each(|finding| {
                    proposal.remark(if options.dry_run {
                        finding.with_severity(Severity::Note)
                    } else {
                        finding
                    })
                });
                *report = if round == 0 { proposal } else { report.clone() };
                break;
            }
            let saved = match undo.take() {
                Some(saved) => saved,
                None => Undo::save(&self.root(), self.folder.is_some(), self.owner.files())
                    .about(ErrorKind::Output, self.root().display())?,
            };
            let notify = |line: &str| monitor.notify.iter().for_each(|notify| notify(line));
            let uv = kernfit_packaging::uv_program(options.reading.uv.as_deref());
            report.add(&mending, &plan);
            plan.carry_out(&uv, undo.insert(saved), &monitor.progress, notify)
                .of_kind(ErrorKind::Output)?;
            read = self.read()?;
            let checked = after.insert(read.report(&self.checking()));
            report.conclude(Outcome::Applied, checked);
            if checked
                .findings
                .iter()
                .all(|finding| finding.severity != Severity::Error)
            {
                break;
            }
        }
        Ok(after)
    }
}

/// One value of `--preload`.
fn preload(text: &str, inventory: &Inventory) -> Result<Vec<Preload>, Error> {
    let (name, file) = text.split_once('=').unwrap_or((text, ""));
    let package = inventory
        .all_packages()
        .find(|one| canonical(&one.name) == canonical(name));
    let mut binaries = inventory
        .all_packages()
        .flat_map(|one| one.binaries.iter().map(move |binary| (one, binary)));
    let binary = binaries.find(|(_, one)| Path::new(&one.path).ends_with(file) && !file.is_empty());
    let (package, (provider, binary)) = package.zip(binary).ok_or_else(|| {
        Error::usage(format!("--preload {}: give the name of an installed package, `=`, and the name of an installed library", words::printable(text)))
    })?;
    Ok(Preload::with_its_parts(package, provider, binary))
}

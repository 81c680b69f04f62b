//! From a repository to the command's result.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use itertools::Itertools;
use kernfit_report::{Finding, Place, SCHEMA, rules};
use kernfit_target::Gpu;
use rayon::{ThreadPoolBuilder, prelude::*};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    actions::{job::Job, workflow},
    builds::model::{Build, Work},
    minutes::Minutes,
    relation::{coverage::Coverage, selection},
    repository::Repository,
    targets::{self, GpuRow, TargetRow},
    trace::{Gap, start_of},
    waste,
};

/// Room for the shell's limit on depth, in a debug build too.
const STACK_BYTES: usize = 64 << 20;

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub enum CiError {
    /// The checkout at this path could not be read.
    #[error("{0}: {1}")]
    Unreadable(PathBuf, io::Error),
    /// This folder has no workflows.
    #[error("{}: it has no workflows in .github/workflows; name the root of a repository that uses GitHub Actions", .0.display())]
    NoWorkflows(PathBuf),
    /// No thread could be started.
    #[error(transparent)]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// What the command was asked.
pub struct Settings {
    /// The GPUs that some job should build for and test on.
    pub fleet: Vec<Gpu>,
    /// What past runs took, to rank the findings by.
    pub minutes: Minutes,
    /// Show every job, build and gap in the document.
    pub all: bool,
}

/// The result of `kernfit ci`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CiReport {
    /// The version of this report's form.
    pub schema: u32,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// For each job, the nearest first: every cover that was found, and up to five overlaps.
    pub covered: Vec<Coverage>,
    /// Every job that something starts.
    pub jobs: Vec<JobSummary>,
    /// The GPU targets of each job and toolkit.
    pub targets: Vec<TargetRow>,
    /// The jobs that build for each GPU, and that test on it.
    pub gpus: Vec<GpuRow>,
    #[serde(skip)]
    pub(crate) shows_all: bool,
}

/// A job, with all its triggers and cells together.
#[derive(Debug, Serialize, JsonSchema)]
pub struct JobSummary {
    pub workflow: String,
    pub job: String,
    pub at: Place,
    pub triggers: BTreeSet<String>,
    pub builds: Vec<BuildSummary>,
    pub not_followed: Vec<Gap>,
    pub minutes: Option<f64>,
}

/// One configuration of one source folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct BuildSummary {
    pub summary: String,
    pub tool: String,
    pub source: String,
    /// Text in `‹›` is known only when the job runs. `$NAME` is a variable of the environment.
    pub options: BTreeMap<String, String>,
    pub products: Vec<String>,
    pub toolkit: Option<String>,
    /// Empty where the build has its default targets; null where its list could not be read.
    pub targets: Option<BTreeSet<String>>,
    pub platform: String,
    pub runner: String,
    pub image: Option<String>,
    pub tests: BTreeSet<String>,
    /// It stands under a condition that the files do not decide, and so covers nothing.
    pub is_conditional: bool,
    pub at: Place,
}

/// Reads the workflows of the checkout at `root`.
pub fn analyse(root: &Path, settings: &Settings) -> Result<CiReport, CiError> {
    let opened = Repository::open(root);
    let (repository, paths) = opened.map_err(|cause| CiError::Unreadable(root.into(), cause))?;
    if paths.is_empty() {
        return Err(CiError::NoWorkflows(root.into()));
    }
    let threads = ThreadPoolBuilder::new().stack_size(STACK_BYTES).build()?;
    Ok(threads.install(|| report(&repository.into(), &paths, settings)))
}

fn report(repository: &Arc<Repository>, paths: &[String], settings: &Settings) -> CiReport {
    let (mut jobs, mut findings) = (Vec::new(), Vec::new());
    let each = paths.par_iter().with_max_len(1);
    let read: Vec<_> = each.map(|path| workflow::jobs(repository, path)).collect();
    for (path, result) in paths.iter().zip(read) {
        jobs.extend(result.unwrap_or_else(|cause| {
            let fix = "Correct the file. Until then its jobs are left out.";
            let finding = Finding::new(rules::UNREADABLE_INPUT, format!("{path}: {cause}."), fix);
            findings.push(finding.at([start_of(path)]));
            Vec::new()
        }));
    }
    let ways_to = jobs.iter().counts_by(|job| job.definition.clone());
    for job in &mut jobs {
        job.has_other_callers = job.at == job.definition && ways_to[&job.at] > 1;
        job.minutes = settings.minutes.of(job);
    }
    let targets: Vec<_> = jobs.iter().flat_map(targets::table).collect();
    let gpus = targets::gpus(&settings.fleet, &targets, &jobs);
    findings.extend(targets::unserved(&gpus[..settings.fleet.len()]));
    findings.extend(targets::lint(&jobs));
    findings.extend(waste::targets_built_twice(&jobs));
    findings.extend(waste::mergeable_builds(&jobs));
    let mut covered = selection::find(&jobs);
    // Minutes are never negative, so their bits sort as they do.
    let dearest_first = |minutes: Option<f64>| Reverse(minutes.map(f64::to_bits));
    covered.sort_by_key(|pair| dearest_first(pair.minutes));
    let pairs = selection::worth_a_finding(&covered, settings.all);
    let mut costly: Vec<_> = pairs.map(|pair| (pair.minutes, pair.finding())).collect();
    for job in &jobs {
        costly.extend(waste::duplicate_cells(job).map(|finding| (job.minutes, finding)));
    }
    costly.sort_by_key(|(minutes, _)| dearest_first(*minutes));
    findings.extend(costly.into_iter().map(|(_, finding)| finding));
    CiReport {
        schema: SCHEMA,
        findings,
        covered,
        jobs: jobs.iter().map(summary).collect(),
        targets,
        gpus,
        shows_all: settings.all,
    }
}

fn summary(job: &Job) -> JobSummary {
    let works = || job.cells.iter().map(|cell| &cell.work);
    let builds = works().flat_map(|work| work.builds.iter().map(|own| build_summary(own, work)));
    let gaps = works().flat_map(|work| work.gaps.iter().cloned());
    JobSummary {
        workflow: job.workflow.clone(),
        job: job.id.clone(),
        at: job.at.clone(),
        triggers: BTreeSet::from_iter(job.cells.iter().map(|cell| cell.trigger.to_string())),
        builds: builds.unique().collect(),
        not_followed: gaps.sorted().dedup().collect(),
        minutes: job.minutes,
    }
}

fn build_summary(build: &Build, work: &Work) -> BuildSummary {
    let (options, tests) = (build.options.iter(), build.tests.iter());
    let options = options.map(|(name, value)| (name.clone(), value.to_string()));
    let targets = build.targets.sure.iter().map(ToString::to_string);
    BuildSummary {
        summary: build.to_string(),
        tool: build.tool.clone(),
        source: build.source.clone(),
        options: options.collect(),
        products: build.products.iter().cloned().collect(),
        toolkit: build.toolkit.vendor.map(|_| build.toolkit.to_string()),
        targets: (!build.targets.may_have_more).then(|| targets.collect()),
        platform: build.command.platform.to_string(),
        runner: work.runner.to_string(),
        image: build.image().map(ToString::to_string),
        tests: tests.map(|test| test.shown().replace('`', "")).collect(),
        is_conditional: build.command.is_conditional,
        at: build.command.at.clone(),
    }
}

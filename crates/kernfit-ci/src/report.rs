//! From a repository to the command's result.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    io,
    path::{Path, PathBuf},
};

use kernfit_report::{Finding, Place, SCHEMA, rules};
use kernfit_target::Gpu;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    actions::{job::Job, runner::Sources, workflow},
    builds::model::Build,
    minutes::Minutes,
    relation::{
        coverage::{Coverage, Relation},
        selection,
    },
    repository::Repository,
    targets::{self, GpuRow, TargetRow},
    trace::Gap,
    waste,
};

/// An overlap with more obstacles than this is only in the JSON, unless everything is asked for.
const FEW_OBSTACLES: usize = 3;
/// Room for the shell's limit on depth, in a debug build too.
const STACK_BYTES: usize = 64 << 20;

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub enum CiError {
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}: it has no workflows in .github/workflows; name the root of a repository that uses GitHub Actions", .0.display())]
    NoWorkflows(PathBuf),
    #[error(transparent)]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// What the command was asked.
pub struct Settings {
    pub fleet: Vec<Gpu>,
    pub minutes: Minutes,
    /// Show every job, build and gap in the document.
    pub all: bool,
}

/// The result of `kernfit ci`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CiReport {
    pub schema: u32,
    pub findings: Vec<Finding>,
    /// For each job, up to five others that cover it or come near it, the nearest first.
    pub covered: Vec<Coverage>,
    pub jobs: Vec<JobSummary>,
    pub targets: Vec<TargetRow>,
    pub gpus: Vec<GpuRow>,
    #[serde(skip)]
    pub(crate) shows_all: bool,
    #[serde(skip)]
    pub(crate) has_minutes: bool,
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
    let unreadable = |cause| CiError::Unreadable {
        path: root.to_owned(),
        cause,
    };
    let repository = Repository::open(root).map_err(unreadable)?;
    let paths = repository.workflows().map_err(unreadable)?;
    if paths.is_empty() {
        return Err(CiError::NoWorkflows(root.to_owned()));
    }
    let sources = Sources {
        repository,
        ..Sources::default()
    };
    let threads = rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .build()?;
    Ok(threads.install(|| report(&sources, &paths, settings)))
}

fn report(sources: &Sources, paths: &[String], settings: &Settings) -> CiReport {
    let (mut jobs, mut findings) = (Vec::new(), Vec::new());
    let read: Vec<_> = paths
        .par_iter()
        .with_max_len(1)
        .map(|path| workflow::jobs(sources, path))
        .collect();
    for (path, result) in paths.iter().zip(read) {
        match result {
            Ok(found) => jobs.extend(found),
            Err(cause) => {
                let fix = "Correct the file. Until then its jobs are left out.";
                let finding =
                    Finding::new(rules::UNREADABLE_INPUT, format!("{path}: {cause}."), fix);
                findings.push(finding.at([Place {
                    file: path.as_str().into(),
                    line: 1,
                }]));
            }
        }
    }
    let targets: Vec<_> = jobs.iter().flat_map(targets::table).collect();
    let gpus = targets::gpus(&settings.fleet, &targets, &jobs);
    findings.extend(targets::unserved(&gpus[..settings.fleet.len()]));
    findings.extend(targets::lint(&jobs));
    findings.extend(waste::targets_built_twice(&jobs));
    findings.extend(waste::mergeable_builds(&jobs));
    let summaries: Vec<_> = jobs
        .iter()
        .map(|job| summary(job, &settings.minutes))
        .collect();
    let minutes: BTreeMap<_, _> = summaries
        .iter()
        .map(|job| ((&job.workflow, &job.job), job.minutes))
        .collect();
    let mut covered = selection::find(&jobs);
    for pair in &mut covered {
        pair.minutes = minutes[&(&pair.workflow, &pair.job)];
    }
    let dearest_first =
        |a: Option<f64>, b: Option<f64>| b.unwrap_or(-1.0).total_cmp(&a.unwrap_or(-1.0));
    covered.sort_by(|a, b| dearest_first(a.minutes, b.minutes));
    let mut costly: Vec<_> = worth_a_finding(&covered, settings.all)
        .map(|pair| (pair.minutes, pair.finding()))
        .collect();
    costly.extend(
        jobs.iter()
            .zip(&summaries)
            .filter_map(|(job, summary)| Some((summary.minutes, waste::duplicate_cells(job)?))),
    );
    costly.sort_by(|a, b| dearest_first(a.0, b.0));
    findings.extend(costly.into_iter().map(|(_, finding)| finding));
    CiReport {
        schema: SCHEMA,
        findings,
        covered,
        jobs: summaries,
        targets,
        gpus,
        shows_all: settings.all,
        has_minutes: !settings.minutes.is_empty(),
    }
}

/// Each job's nearest pair, once for the two directions of an overlap.
fn worth_a_finding(pairs: &[Coverage], all: bool) -> impl Iterator<Item = &Coverage> {
    let (mut jobs, mut told) = (HashSet::new(), HashSet::new());
    pairs.iter().filter(move |pair| {
        let (own, by) = (
            (&pair.workflow, &pair.job),
            (&pair.by_workflow, &pair.by_job),
        );
        let is_near = all || pair.obstacles <= FEW_OBSTACLES && !pair.has_other_purpose;
        jobs.insert(own)
            && (pair.relation != Relation::Overlap
                || is_near && told.insert((own.min(by), own.max(by))))
    })
}

fn summary(job: &Job, minutes: &Minutes) -> JobSummary {
    let mut seen = HashSet::new();
    let builds = job.cells.iter().flat_map(|cell| {
        cell.work
            .builds
            .iter()
            .map(|build| build_summary(build, cell.work.runner.shown()))
    });
    JobSummary {
        workflow: job.workflow.clone(),
        job: job.id.clone(),
        at: job.at.clone(),
        triggers: job
            .cells
            .iter()
            .map(|cell| cell.trigger.to_string())
            .collect(),
        builds: builds.filter(|build| seen.insert(build.clone())).collect(),
        not_followed: job.gaps().into_iter().cloned().collect(),
        minutes: minutes.of(job),
    }
}

fn build_summary(build: &Build, runner: &str) -> BuildSummary {
    BuildSummary {
        summary: build.summary(),
        tool: build.tool.clone(),
        source: if build.source.is_empty() {
            "."
        } else {
            &build.source
        }
        .to_owned(),
        options: build
            .options
            .iter()
            .map(|(name, value)| (name.clone(), value.to_string()))
            .collect(),
        products: build.products.iter().cloned().collect(),
        toolkit: build.toolkit.vendor.map(|_| build.toolkit.to_string()),
        targets: build
            .targets
            .as_ref()
            .map(|targets| targets.iter().map(ToString::to_string).collect()),
        platform: build.platform.to_string(),
        runner: runner.to_owned(),
        image: build.image.as_ref().map(ToString::to_string),
        tests: build
            .tests
            .iter()
            .map(|test| test.shown().replace('`', ""))
            .collect(),
        is_conditional: build.is_conditional,
        at: build.at.clone(),
    }
}

//! From a repository to the command's result.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    io,
    path::{Path, PathBuf},
};

use kernfit_report::{
    Finding, SCHEMA, rules,
    words::{count, first_lines},
};
use kernfit_target::Gpu;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Located, Minutes,
    actions::{self, Job},
    builds::Build,
    machine::Gap,
    relation::{self, Coverage, Relation},
    repository::{Place, Repository},
    symbolic::shown,
    targets::{self, TargetRow},
    waste,
};

/// Room for the shell's limit on depth, in a debug build too.
const STACK_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum CiError {
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}: it has no workflows in .github/workflows; name the root of a repository that uses GitHub Actions", .0.display())]
    NoWorkflows(PathBuf),
    #[error(transparent)]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

pub struct Settings {
    pub fleet: Vec<Gpu>,
    pub minutes: Minutes,
    /// Show every job, build and gap in the document.
    pub all: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CiReport {
    pub schema: u32,
    pub findings: Vec<Finding>,
    pub covered: Vec<Coverage>,
    pub jobs: Vec<JobSummary>,
    pub targets: Vec<TargetRow>,
    #[serde(skip)]
    pub(crate) shows_all: bool,
    #[serde(skip)]
    pub(crate) has_minutes: bool,
}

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

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct BuildSummary {
    pub summary: String,
    pub tool: &'static str,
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

pub fn analyse(root: &Path, settings: &Settings) -> Result<CiReport, CiError> {
    let unreadable = |cause| CiError::Unreadable {
        path: root.to_owned(),
        cause,
    };
    let repository = Repository::open(root).map_err(unreadable)?;
    let paths = if repository.has_folder(".github/workflows") {
        repository.workflows().map_err(unreadable)?
    } else {
        Vec::new()
    };
    if paths.is_empty() {
        return Err(CiError::NoWorkflows(root.to_owned()));
    }
    let threads = rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .build()?;
    Ok(threads.install(|| report(&repository, &paths, settings)))
}

fn report(repository: &Repository, paths: &[String], settings: &Settings) -> CiReport {
    let (mut jobs, mut located) = (Vec::new(), Vec::new());
    let read: Vec<_> = paths
        .par_iter()
        .with_max_len(1)
        .map(|path| actions::jobs(repository, path))
        .collect();
    for (path, result) in paths.iter().zip(read) {
        match result {
            Ok(found) => jobs.extend(found),
            Err(cause) => {
                let finding = Finding::new(
                    rules::UNREADABLE_INPUT,
                    format!("{path}: {cause}."),
                    "Correct the file. Until then its jobs are left out.",
                );
                located.push(Located {
                    finding: finding.at([Place {
                        file: path.as_str().into(),
                        line: 1,
                    }]),
                    job: None,
                });
            }
        }
    }
    let summaries: Vec<_> = jobs
        .iter()
        .map(|job| summary(job, &settings.minutes))
        .collect();
    let minutes: BTreeMap<_, _> = summaries
        .iter()
        .filter_map(|job| Some(((job.workflow.clone(), job.job.clone()), job.minutes?)))
        .collect();
    let mut covered = relation::find(repository, &jobs);
    covered
        .iter_mut()
        .for_each(|it| it.minutes = minutes.get(&(it.workflow.clone(), it.job.clone())).copied());
    covered.sort_by_key(|it| (it.relation, it.unmatched.len(), it.differences.len()));
    covered.sort_by(|a, b| {
        b.minutes
            .unwrap_or(-1.0)
            .total_cmp(&a.minutes.unwrap_or(-1.0))
    });
    // Each job gets one finding, for the job that covers it best.
    let mut seen = HashSet::new();
    located.extend(
        covered
            .iter()
            .filter(|it| seen.insert((&it.workflow, &it.job)))
            .map(finding),
    );
    let targets = targets::table(&jobs);
    located.extend(jobs.iter().filter_map(waste::duplicate_cells));
    located.extend(waste::mergeable_builds(&jobs));
    located.extend(targets::lint(&jobs));
    located.extend(targets::gpus_not_built(&settings.fleet, &targets, &jobs));
    let cost = |it: &Located| {
        it.job
            .as_ref()
            .and_then(|job| minutes.get(job))
            .copied()
            .unwrap_or(-1.0)
    };
    located.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
    let findings = located.into_iter().map(|it| it.finding).collect();
    CiReport {
        schema: SCHEMA,
        findings,
        covered,
        jobs: summaries,
        targets,
        shows_all: settings.all,
        has_minutes: !settings.minutes.is_empty(),
    }
}

fn finding(coverage: &Coverage) -> Located {
    let Coverage {
        workflow,
        job,
        by_workflow,
        by_job,
        relation,
        matches,
        unmatched,
        ..
    } = coverage;
    let (own, by) = (
        format!("{job} ({workflow})"),
        format!("{by_job} ({by_workflow})"),
    );
    let cost = coverage
        .minutes
        .map(|minutes| format!(" It took {minutes:.0} runner minutes."))
        .unwrap_or_default();
    let builds = count(matches.len(), "build");
    let unread = "Required checks and run history were not read.";
    let finding = match relation {
        Relation::Overlap => Finding::new(
            rules::OVERLAPPING_JOB,
            format!("{own} shares {builds} with {by}, but not all of its work.{cost}"),
            "Keep the job, and consider leaving the shared builds out of it.",
        ),
        _ => {
            let (how, fix) = match relation {
                Relation::Identical => ("identical to", "Remove one of the two"),
                Relation::Covered => ("covered by", "Remove the job"),
                _ => (
                    "covered, with differences, by",
                    "If none of the differences is the job's purpose, remove it",
                ),
            };
            let keep = if coverage.only_here.is_empty() {
                ""
            } else {
                ", once what only it provides has another home"
            };
            let message = format!(
                "{own} is {how} {by}: {} of {builds} matched, on at least the same triggers.{cost}",
                matches.len()
            );
            Finding::new(
                rules::COVERED_JOB,
                message,
                format!("{fix}{keep}. {unread}"),
            )
        }
    };
    let short = |place: &Place| place.to_string().replace(".github/workflows/", "");
    let via = |at: &Place, step: &Place| {
        if at.file == step.file {
            short(at)
        } else {
            format!("{} (from {})", short(at), short(step))
        }
    };
    let pairs = matches
        .iter()
        .map(|it| {
            format!(
                "{} at {} and {}",
                it.build,
                via(&it.at, &it.step),
                via(&it.by_at, &it.by_step)
            )
        })
        .collect();
    let sections = [
        ("match", pairs, 4),
        ("no match", unmatched.clone(), 4),
        ("differs", coverage.differences.clone(), 12),
        ("would lose", coverage.only_here.clone(), 8),
        ("there, it also", coverage.extras.clone(), 4),
    ];
    let shown = sections
        .into_iter()
        .take(if *relation == Relation::Overlap {
            2
        } else {
            usize::MAX
        });
    let details = shown.flat_map(|(name, lines, most)| {
        first_lines(lines, most, "line")
            .into_iter()
            .map(move |line| format!("{name}: {line}"))
    });
    let lines = matches
        .iter()
        .flat_map(|it| [it.at.clone(), it.by_at.clone()])
        .collect::<BTreeSet<_>>();
    Located {
        finding: finding.with_details(details.collect()).at([
            coverage.at.clone(),
            coverage.by_at.clone(),
        ]
        .into_iter()
        .chain(lines)),
        job: Some((workflow.clone(), job.clone())),
    }
}

fn summary(job: &Job, minutes: &Minutes) -> JobSummary {
    let mut seen = HashSet::new();
    JobSummary {
        workflow: job.workflow.clone(),
        job: job.id.clone(),
        at: job.at.clone(),
        triggers: job
            .cells
            .iter()
            .map(|cell| cell.trigger.to_string())
            .collect(),
        builds: job
            .builds()
            .filter(|build| {
                seen.insert((
                    &build.recipe,
                    &build.site,
                    &build.tests,
                    build.is_conditional,
                ))
            })
            .map(build_summary)
            .collect(),
        not_followed: job.gaps().into_iter().cloned().collect(),
        minutes: minutes.of(job),
    }
}

fn build_summary(build: &Build) -> BuildSummary {
    let Build { recipe, site, .. } = build;
    BuildSummary {
        summary: build.summary(),
        tool: recipe.tool,
        source: if recipe.source.is_empty() {
            ".".to_owned()
        } else {
            recipe.source.clone()
        },
        options: recipe
            .options
            .iter()
            .chain(&recipe.target_lists)
            .map(|(name, value)| (shown(name), shown(value)))
            .collect(),
        products: recipe
            .products
            .iter()
            .map(|product| shown(product))
            .collect(),
        toolkit: site.toolkit.vendor.map(|_| site.toolkit.to_string()),
        targets: build.targets.clone(),
        platform: recipe.platform.to_string(),
        runner: shown(&site.runner),
        image: site.image.as_deref().map(shown),
        tests: build.tests.clone(),
        is_conditional: build.is_conditional,
        at: build.command.clone(),
    }
}

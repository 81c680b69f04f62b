//! The targets that jobs build: their table, their lint, and the GPUs that no job builds or tests for.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use kernfit_report::{
    Finding, Severity, rules,
    words::{list, some_of},
};
use kernfit_target::{Gpu, Route, Target, Unit, list::ListError, route};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    actions::job::{Cell, Job},
    platform::gpu_of_runner,
    target_lists::is_standard,
    toolkit::Toolkit,
    trace::Kind,
};

/// What one job builds for with one toolkit.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TargetRow {
    pub workflow: String,
    pub job: String,
    pub toolkit: String,
    pub targets: Vec<Target>,
    /// False if some build takes its targets from a default, or from text that is not known.
    pub is_complete: bool,
    #[serde(skip)]
    used: Toolkit,
}

/// The jobs that serve one GPU: of the fleet, or else a current one of a vendor that some job builds for.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GpuRow {
    pub gpu: String,
    /// Jobs that build machine code for it.
    pub built_by: BTreeSet<String>,
    /// Jobs that build only PTX or SPIR-V, which its driver compiles.
    pub jit_by: BTreeSet<String>,
    /// Jobs that run checks on a runner whose labels name a GPU of its architecture.
    pub tested_by: BTreeSet<String>,
    /// Jobs that may build for it, since their targets are not all known.
    pub unknown_in: BTreeSet<String>,
}

/// What `plan` would say of each list, once for each line that sets one.
pub fn lint(jobs: &[Job]) -> Vec<Finding> {
    let (mut findings, mut seen) = (BTreeMap::new(), HashSet::new());
    for job in jobs {
        for (sighting, toolkit) in job
            .cells
            .iter()
            .flat_map(|cell| &cell.work.lists)
            .filter(|list| seen.insert(*list))
        {
            let found = match sighting.read(toolkit.versions().cuda) {
                Some(Ok(list)) if !list.targets.is_empty() => {
                    kernfit_plan::lint(&list, toolkit.versions())
                }
                Some(Err(ListError::Detected(_)) | Ok(_)) | None => continue,
                // A project's own variable may have a spelling of its own, and a build for CPUs reads none.
                Some(Err(error))
                    if (!is_standard(&sighting.name) || toolkit.vendor.is_none())
                        && !matches!(error, ListError::LostFraction(_)) =>
                {
                    continue;
                }
                Some(Err(error)) => vec![Finding::new(
                    rules::INVALID_TARGET_LIST,
                    format!("{error}."),
                    "Correct the list, and put it in quotes.",
                )],
            };
            let setting = format!(
                "{}={} at {}, in {}",
                sighting.name,
                sighting.value,
                sighting.at,
                job.name()
            );
            for finding in found
                .into_iter()
                .filter(|finding| !finding.is(rules::ASSUMED_SPELLING))
            {
                let finding = finding
                    .with_details(vec![setting.clone()])
                    .at([sighting.at.clone(), job.at.clone()]);
                findings
                    .entry((&sighting.at, finding.message.clone()))
                    .or_insert(finding);
            }
        }
    }
    findings.into_values().collect()
}

/// The lists of a cell, each with its toolkit. `None` for a list that is not known.
fn lists(cell: &Cell) -> Vec<(Toolkit, Option<Vec<Target>>)> {
    let work = &cell.work;
    // A call whose inside was followed says nothing more.
    let is_followed = work.builds.iter().any(|build| !build.is_opaque);
    let builds = work.builds.iter().filter(|build| {
        !(build.is_opaque && is_followed)
            && (build.toolkit.vendor.is_some() || build.targets.is_none())
    });
    let built = builds.map(|build| {
        (
            build.toolkit,
            build
                .targets
                .clone()
                .filter(|targets| !targets.is_empty())
                .map(Vec::from_iter),
        )
    });
    // A list that no build was seen to get is taken to go to the step that was not followed.
    let is_unused = work.builds.iter().all(|build| {
        build.targets.as_ref().is_some_and(BTreeSet::is_empty)
            && (build.is_opaque || build.toolkit.vendor.is_some())
    });
    let handed_on = work
        .lists
        .iter()
        .filter(|_| is_unused)
        .map(|(list, toolkit)| {
            let targets = list
                .read(toolkit.versions().cuda)
                .and_then(Result::ok)
                .map(|list| list.targets);
            (
                toolkit.of(targets
                    .iter()
                    .flatten()
                    .find_map(Target::vendor)
                    .or(toolkit.vendor)),
                targets,
            )
        });
    built.chain(handed_on).collect()
}

/// A row for each job and toolkit.
pub fn table(job: &Job) -> Vec<TargetRow> {
    let mut rows = BTreeMap::new();
    for (used, targets) in job.cells.iter().flat_map(lists) {
        let row = rows
            .entry((used.vendor.map(|vendor| vendor.platform()), used.version))
            .or_insert_with(|| TargetRow {
                workflow: job.workflow.clone(),
                job: job.id.clone(),
                toolkit: used.to_string(),
                targets: Vec::new(),
                is_complete: true,
                used,
            });
        row.is_complete &= targets.is_some();
        row.targets.extend(targets.into_iter().flatten());
        row.targets
            .sort_by_key(|target| (target.display_order(), target.clone()));
        row.targets.dedup();
    }
    rows.into_values().collect()
}

/// A row for each GPU of the fleet, or with none for each current GPU of the vendors in `rows`.
pub fn gpus(fleet: &[Gpu], rows: &[TargetRow], jobs: &[Job]) -> Vec<GpuRow> {
    let mut current = kernfit_plan::current_gpus();
    current.retain(|gpu| {
        fleet.is_empty() && rows.iter().any(|row| row.used.vendor == Some(gpu.vendor()))
    });
    let (mut runners, mut testers) = (BTreeMap::new(), BTreeSet::new());
    for job in jobs {
        for work in job.cells.iter().map(|cell| &cell.work) {
            let checks = work.builds.iter().any(|build| !build.tests.is_empty())
                || work.acts.iter().any(|act| act.kind == Kind::Check);
            let gpu = runners
                .entry(&work.runner)
                .or_insert_with(|| gpu_of_runner(&work.runner));
            testers.extend(
                gpu.as_ref()
                    .filter(|_| checks)
                    .map(|gpu| (gpu.device.own_target(), job.name())),
            );
        }
    }
    let hiding: BTreeSet<_> = jobs
        .iter()
        .filter(|job| job.cells.iter().any(|cell| cell.work.may_hide_a_build()))
        .map(Job::name)
        .collect();
    let row = |gpu: &Gpu| {
        let names = |is_chosen: &dyn Fn(&&TargetRow) -> bool| -> BTreeSet<_> {
            rows.iter()
                .filter(is_chosen)
                .map(|row| format!("{} ({})", row.job, row.workflow))
                .collect()
        };
        let route = |row: &TargetRow| {
            route(&Unit::planned(&row.targets, row.used.version), &gpu.device).route
        };
        let testers = testers
            .iter()
            .filter(|(target, _)| *target == gpu.device.own_target());
        GpuRow {
            gpu: gpu.name.clone(),
            built_by: names(&|row| route(row) == Route::Native),
            jit_by: names(&|row| route(row) == Route::Jit),
            tested_by: testers.map(|(_, job)| job.clone()).collect(),
            unknown_in: &names(&|row| {
                !row.is_complete && row.used.vendor.is_none_or(|vendor| vendor == gpu.vendor())
            }) | &hiding,
        }
    };
    fleet.iter().chain(&current).map(row).collect()
}

/// The findings for a fleet's GPUs that no job builds for, or tests on.
pub fn unserved(gpus: &[GpuRow]) -> Vec<Finding> {
    let (built, unbuilt): (Vec<_>, Vec<_>) = gpus
        .iter()
        .partition(|row| !row.built_by.is_empty() || !row.jit_by.is_empty());
    let not_built = |GpuRow {
                         gpu, unknown_in, ..
                     }: &GpuRow| {
        let fix =
            format!("Add its target to a job's list; `kernfit plan --gpu \"{gpu}\"` names it.");
        let finding = match unknown_in.is_empty() {
            true => Finding::new(
                rules::GPU_NOT_BUILT,
                format!("No job builds code that {gpu} can load."),
                fix,
            ),
            false => {
                let message = format!(
                    "No job is seen to build for {gpu}, but the targets of {} are not all known.",
                    some_of(unknown_in, 3)
                );
                Finding::new(rules::GPU_NOT_BUILT, message, fix).with_severity(Severity::Note)
            }
        };
        finding.for_gpu(gpu)
    };
    let untested: Vec<_> = built
        .iter()
        .filter(|row| row.tested_by.is_empty())
        .map(|row| &row.gpu)
        .collect();
    let not_tested = (!untested.is_empty()).then(|| {
        let message = format!(
            "No job is seen to run tests on {}. A runner counts only if its labels name its GPU.",
            list(untested)
        );
        Finding::new(
            rules::GPU_NOT_TESTED,
            message,
            "Test on such a runner, or run `kernfit check` on the built package.",
        )
    });
    unbuilt
        .into_iter()
        .map(not_built)
        .chain(not_tested)
        .collect()
}

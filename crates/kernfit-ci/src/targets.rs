//! The target lists that jobs set: their lint, their table, and the GPUs that none of them serves.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_report::{
    Finding, Severity, rules,
    words::{list, some_of},
};
use kernfit_target::{Gpu, Target, Unit, list::ListError, route};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Located,
    actions::Job,
    builds::{
        target_lists::{Sighting, is_standard},
        toolkit::Toolkit,
    },
    symbolic::shown,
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

/// Each list once, with the toolkit that builds it.
fn sightings(job: &Job) -> Vec<(&Sighting, Toolkit)> {
    let mut seen = std::collections::HashSet::new();
    let all = job.cells.iter().flat_map(|cell| {
        let work = &cell.work;
        let toolkit = match work.builds.first().map(|build| build.site.toolkit) {
            Some(first) if work.builds.iter().all(|build| build.site.toolkit == first) => first,
            Some(_) => Toolkit::default(),
            None => work.toolkit,
        };
        work.doings.lists.iter().map(move |list| (list, toolkit))
    });
    all.filter(|(list, toolkit)| {
        seen.insert((&list.name, &list.value, &list.at, list.is_used, *toolkit))
    })
    .collect()
}

pub fn lint(jobs: &[Job]) -> Vec<Located> {
    let mut findings = BTreeMap::new();
    for job in jobs {
        for (sighting, toolkit) in sightings(job) {
            let found = match sighting.read(toolkit.versions().cuda) {
                Some(Ok(list)) if !list.targets.is_empty() => {
                    kernfit_plan::lint(&list, toolkit.versions())
                }
                Some(Err(ListError::Detected(_))) | Some(Ok(_)) | None => continue,
                // A project's own variable may have a spelling of its own.
                Some(Err(error))
                    if !is_standard(&sighting.name)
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
            for finding in found
                .into_iter()
                .filter(|finding| !finding.is(rules::ASSUMED_SPELLING))
            {
                let key = (sighting.at.clone(), finding.message.clone());
                let setting = format!(
                    "{}={} at {}, in {}",
                    sighting.name,
                    shown(&sighting.value),
                    sighting.at,
                    job.name()
                );
                let mut located = Located::of_job(finding.with_details(vec![setting]), job);
                located.finding = located.finding.at([sighting.at.clone()]);
                findings.entry(key).or_insert(located);
            }
        }
    }
    findings.into_values().collect()
}

pub fn table(jobs: &[Job]) -> Vec<TargetRow> {
    let mut rows = BTreeMap::new();
    for job in jobs {
        let mut add = |toolkit: Toolkit, targets: Option<Vec<Target>>| {
            let vendor = targets
                .iter()
                .flatten()
                .find_map(Target::vendor)
                .or(toolkit.vendor);
            let used = if vendor == toolkit.vendor {
                toolkit
            } else {
                Toolkit {
                    vendor,
                    version: None,
                }
            };
            let row = rows
                .entry((
                    &job.workflow,
                    &job.id,
                    used.vendor.map(|vendor| vendor.platform()),
                    used.version,
                ))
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
                .sort_by_key(|target| (target.display_order(), target.to_string()));
            row.targets.dedup();
        };

        for work in job.cells.iter().map(|cell| &cell.work) {
            for build in work
                .builds
                .iter()
                .filter(|build| build.site.toolkit.vendor.is_some() || build.targets.is_none())
            {
                let names = build.targets.as_ref().filter(|names| !names.is_empty());
                add(
                    build.site.toolkit,
                    names.map(|names| names.iter().map(|name| Target::from_name(name)).collect()),
                );
            }
            // Lists that are handed to something that could not be followed.
            for list in work
                .doings
                .lists
                .iter()
                .filter(|list| list.is_used && work.builds.is_empty())
            {
                add(
                    work.toolkit,
                    list.read(work.toolkit.versions().cuda)
                        .and_then(Result::ok)
                        .map(|list| list.targets),
                );
            }
        }
    }
    rows.into_values().collect()
}

pub fn gpus_not_built(fleet: &[Gpu], rows: &[TargetRow], jobs: &[Job]) -> Vec<Located> {
    let finding = |gpu: &Gpu| {
        let serves = |row: &TargetRow| {
            route(&Unit::planned(&row.targets, row.used.version), &gpu.device)
                .route
                .exists()
        };
        if rows.iter().any(serves) {
            return None;
        }
        let open_rows = rows.iter().filter(|row| {
            !row.is_complete && row.used.vendor.is_none_or(|vendor| vendor == gpu.vendor())
        });
        let hiding = jobs
            .iter()
            .filter(|job| job.may_hide_a_build())
            .map(Job::name);
        let unsure: BTreeSet<_> = open_rows
            .map(|row| format!("{} ({})", row.job, row.workflow))
            .chain(hiding)
            .collect();
        let own = rows
            .iter()
            .flat_map(|row| &row.targets)
            .filter(|target| target.vendor() == Some(gpu.vendor()));
        let built: BTreeSet<_> = own.map(ToString::to_string).collect();
        let fix = format!(
            "Add its target to a job's list; `kernfit plan --gpu \"{}\"` names it.",
            gpu.name
        );
        let finding = match unsure.is_empty() {
            true => Finding::new(
                rules::GPU_NOT_BUILT,
                format!("No job builds code that {} can load.", gpu.name),
                fix,
            ),
            false => Finding::new(
                rules::GPU_NOT_BUILT,
                format!(
                    "No job is seen to build for {}, but the targets of {} are not all known.",
                    gpu.name,
                    some_of(unsure, 3)
                ),
                fix,
            )
            .with_severity(Severity::Note),
        };
        let details = (!built.is_empty()).then(|| format!("built: {}", list(built)));
        Some(Located {
            finding: finding
                .for_gpu(&gpu.name)
                .with_details(details.into_iter().collect()),
            job: None,
        })
    };
    fleet.iter().filter_map(finding).collect()
}

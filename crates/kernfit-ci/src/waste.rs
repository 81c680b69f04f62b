//! Work that is done twice: matrix cells that are the same, and builds that differ only in targets.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_report::{
    Finding, rules,
    words::{count, first_lines, list},
};

use crate::{
    Located,
    actions::{Job, hash},
    builds::{Build, Recipe},
};

pub fn duplicate_cells(job: &Job) -> Option<Located> {
    let mut alike: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for cell in &job.cells {
        alike
            .entry((&cell.trigger, &cell.conditions, cell.work.fingerprint))
            .or_default()
            .push(&cell.label);
    }
    let groups: BTreeSet<_> = alike
        .into_values()
        .filter(|labels| labels.len() > 1)
        .collect();
    let spare: usize = groups.iter().map(|labels| labels.len() - 1).sum();
    let message = format!(
        "{} has {} with the same runner and steps as another.",
        job.name(),
        count(spare, "matrix cell")
    );
    let details = groups
        .iter()
        .map(|labels| list(labels.iter().map(|label| format!("[{label}]"))))
        .collect();
    let finding = Finding::new(
        rules::DUPLICATE_MATRIX_CELL,
        message,
        "Remove the repeated cells, or use the matrix value that was meant to set them apart.",
    );
    (spare > 0)
        .then(|| Located::of_job(finding.with_details(first_lines(details, 5, "group")), job))
}

pub fn mergeable_builds(jobs: &[Job]) -> Vec<Located> {
    let mut alike: BTreeMap<u64, BTreeMap<&BTreeSet<String>, (&Job, &Build)>> = BTreeMap::new();
    for job in jobs {
        for cell in &job.cells {
            for build in cell
                .work
                .builds
                .iter()
                .filter(|build| !build.is_conditional)
            {
                let Some(targets) = build.targets.as_ref().filter(|targets| !targets.is_empty())
                else {
                    continue;
                };
                let rest = Recipe {
                    target_lists: BTreeMap::new(),
                    ..build.recipe.clone()
                };
                let key = hash((
                    rest,
                    &build.site,
                    &cell.trigger,
                    &cell.conditions,
                    &cell.work.doings.set_up,
                ));
                alike
                    .entry(key)
                    .or_default()
                    .entry(targets)
                    .or_insert((job, build));
            }
        }
    }
    let mut findings = BTreeMap::new();
    for group in alike.values() {
        let all: BTreeSet<_> = group.keys().copied().flatten().collect();
        // Where one list holds the others, that build covers them.
        let Some(&(job, build)) = group
            .values()
            .next()
            .filter(|_| group.keys().all(|targets| targets.len() < all.len()))
        else {
            continue;
        };
        let details: Vec<_> = group
            .iter()
            .map(|(targets, (job, build))| {
                format!("{} in {} at {}", list(*targets), job.name(), build.command)
            })
            .collect();
        let message = format!(
            "{} builds of {} differ only in their GPU targets, and each compiles the host code again.",
            group.len(),
            build.summary()
        );
        let fix = format!(
            "Build once for {}, unless they are apart to run side by side or to ship apart.",
            list(all)
        );
        let mut located = Located::of_job(
            Finding::new(rules::MERGEABLE_BUILDS, message, fix).with_details(details.clone()),
            job,
        );
        located.finding = located
            .finding
            .at(group.values().map(|(_, build)| build.command.clone()));
        findings.entry(details).or_insert(located);
    }
    findings.into_values().collect()
}

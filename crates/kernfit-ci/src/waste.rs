//! Work that is done twice: equal matrix cells, and builds that share their targets or their host code.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_report::{
    Finding, rules,
    words::{count, first_lines, list, some_of},
};

use crate::{
    actions::job::{Cell, Job, cells},
    builds::model::Build,
    text::hash,
};

/// The cells of a matrix that run the same steps on the same runner.
pub fn duplicate_cells(job: &Job) -> Option<Finding> {
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for cell in job.cells.iter().filter(|cell| !cell.work.uses_other_jobs) {
        let key = (&cell.trigger, &cell.conditions, cell.work.fingerprint);
        let label = format!("[{}]", cell.label);
        alike.entry(key).or_default().push(label);
    }
    let groups = BTreeSet::from_iter(alike.into_values().filter(|labels| labels.len() > 1));
    let spare: usize = groups.iter().map(|labels| labels.len() - 1).sum();
    let cells = count(spare, "matrix cell");
    let message = format!("{job} has {cells} with the same runner and steps as another.");
    let fix = "Remove the repeats, or use the matrix value that was meant to set them apart.";
    let finding = Finding::new(rules::DUPLICATE_MATRIX_CELL, message, fix).at([job.at.clone()]);
    let details = first_lines(groups.iter().map(list).collect(), 5, "group");
    (spare > 0).then(|| finding.with_details(details))
}

/// The builds that are certain to run without a person starting them, and that name their targets.
fn targeted(jobs: &[Job]) -> impl Iterator<Item = (&Job, &Cell, &Build)> {
    let automatic = cells(jobs).filter(|(_, cell)| !cell.trigger.is_manual());
    automatic.flat_map(|(job, cell)| {
        let certain = cell.work.builds.iter().filter(|build| {
            let compiles = !build.is_opaque && !build.products.is_empty();
            compiles && !build.command.is_conditional && build.targets.are_complete()
        });
        certain.map(move |build| (job, cell, build))
    })
}

/// Builds that differ only in their targets.
pub fn mergeable_builds(jobs: &[Job]) -> Vec<Finding> {
    let mut alike: BTreeMap<u64, BTreeMap<_, _>> = BTreeMap::new();
    for (job, cell, build) in targeted(jobs) {
        let machine = (&cell.work.runner, &cell.work.acts);
        let key = hash((build.recipe(true), &cell.trigger, &cell.conditions, machine));
        let group = alike.entry(key).or_default();
        group.entry(&build.targets.sure).or_insert((job, build));
    }
    let mut findings = BTreeMap::new();
    for group in alike.values() {
        let all: BTreeSet<_> = group.keys().copied().flatten().collect();
        // Where one list holds the others, that build covers them.
        let are_apart = group.keys().all(|targets| targets.len() < all.len());
        let Some((first_job, first)) = group.values().next().filter(|_| are_apart) else {
            continue;
        };
        let (mut details, mut places) = (Vec::new(), vec![first_job.at.clone()]);
        for (targets, (job, build)) in group {
            let at = &build.command.at;
            details.push(format!("{} in {job} at {at}", list(*targets)));
            places.push(at.clone());
        }
        let (builds, all) = (format!("{} builds of {first}", group.len()), list(all));
        let message = format!(
            "{builds} differ only in their GPU targets, and each compiles the host code again."
        );
        let fix = format!("Build once for {all}, unless they should run or ship separately.");
        let finding = Finding::new(rules::MERGEABLE_BUILDS, message, fix).at(places);
        let details = first_lines(details, 8, "build");
        findings.insert(details.clone(), finding.with_details(details));
    }
    findings.into_values().collect()
}

/// Targets that several jobs compile from the same folder, with the same toolkit and on the same event.
pub fn targets_built_twice(jobs: &[Job]) -> Vec<Finding> {
    let mut builders: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (job, cell, build) in targeted(jobs) {
        let setting = format!("{} on {}", build.toolkit, build.command.platform);
        for target in &build.targets.sure {
            let key = (target, setting.clone(), &build.source, &cell.trigger.event);
            let named = (job.to_string(), &job.at);
            builders.entry(key).or_default().insert(named);
        }
    }
    let mut groups: BTreeMap<_, (BTreeSet<_>, BTreeSet<_>)> = BTreeMap::new();
    for ((target, setting, ..), jobs) in builders.into_iter().filter(|(_, jobs)| jobs.len() > 1) {
        let (targets, settings) = groups.entry(jobs).or_default();
        targets.insert(target);
        settings.insert(setting);
    }
    let fix = "If their other settings need not differ, build once and pass the result on as an artifact, or share a compiler cache.";
    let mut findings = Vec::new();
    for (jobs, (targets, settings)) in groups {
        let names = some_of(jobs.iter().map(|(name, _)| name), 4);
        let what = format!("{}, with {}", list(targets), some_of(settings, 3));
        let message = format!("{names} each compile the same sources for {what}.");
        let places = jobs.into_iter().take(8).map(|(_, at)| at.clone());
        findings.push(Finding::new(rules::TARGETS_BUILT_TWICE, message, fix).at(places));
    }
    findings
}

//! Work that is done twice: equal matrix cells, and builds that share their targets or their host code.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_report::{
    Finding, rules,
    words::{count, first_lines, list, some_of},
};

use crate::{
    actions::job::{Cell, Job},
    builds::model::Build,
    text::hash,
};

/// The cells of a matrix that run the same steps on the same runner.
pub fn duplicate_cells(job: &Job) -> Option<Finding> {
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for cell in job
        .cells
        .iter()
        .filter(|cell| !cell.work.has_outside_values)
    {
        let key = (&cell.trigger, &cell.conditions, cell.work.fingerprint);
        alike
            .entry(key)
            .or_default()
            .push(format!("[{}]", cell.label));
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
    let fix =
        "Remove the repeated cells, or use the matrix value that was meant to set them apart.";
    let details = first_lines(groups.iter().map(list).collect(), 5, "group");
    (spare > 0).then(|| {
        Finding::new(rules::DUPLICATE_MATRIX_CELL, message, fix)
            .with_details(details)
            .at([job.at.clone()])
    })
}

/// The builds that are certain to run without a person starting them, and that name their targets.
fn targeted(jobs: &[Job]) -> impl Iterator<Item = (&Job, &Cell, &Build, Vec<String>)> {
    let cells = jobs
        .iter()
        .flat_map(|job| job.cells.iter().map(move |cell| (job, cell)));
    cells
        .filter(|(_, cell)| !cell.trigger.is_manual())
        .flat_map(|(job, cell)| {
            let certain = cell.work.builds.iter().filter(|build| {
                !build.is_conditional && !build.is_opaque && !build.products.is_empty()
            });
            let named = certain.map(move |build| {
                (
                    job,
                    cell,
                    build,
                    build
                        .targets
                        .iter()
                        .flatten()
                        .map(ToString::to_string)
                        .collect::<Vec<_>>(),
                )
            });
            named.filter(|(.., targets)| !targets.is_empty())
        })
}

/// Builds that differ only in their targets.
pub fn mergeable_builds(jobs: &[Job]) -> Vec<Finding> {
    let mut alike: BTreeMap<u64, BTreeMap<Vec<String>, (&Job, &Build)>> = BTreeMap::new();
    for (job, cell, build, targets) in targeted(jobs) {
        let key = hash((
            build.recipe(),
            &cell.trigger,
            &cell.conditions,
            &cell.work.runner,
            &cell.work.acts,
        ));
        alike
            .entry(key)
            .or_default()
            .entry(targets)
            .or_insert((job, build));
    }
    let finding = |group: &BTreeMap<Vec<String>, (&Job, &Build)>| {
        let all: BTreeSet<_> = group.keys().flatten().collect();
        // Where one list holds the others, that build covers them.
        let (job, build) = group
            .values()
            .next()
            .filter(|_| group.keys().all(|targets| targets.len() < all.len()))?;
        let details = group.iter().map(|(targets, (job, build))| {
            format!("{} in {} at {}", list(targets), job.name(), build.at)
        });
        let details = first_lines(details.collect(), 8, "build");
        let message = format!(
            "{} builds of {} differ only in their GPU targets, and each compiles the host code again.",
            group.len(),
            build.summary()
        );
        let fix = format!(
            "Build once for {}, unless they are apart to run side by side or to ship apart.",
            list(all)
        );
        let places = [&job.at]
            .into_iter()
            .chain(group.values().map(|(_, build)| &build.at))
            .cloned();
        Some((
            details.clone(),
            Finding::new(rules::MERGEABLE_BUILDS, message, fix)
                .with_details(details)
                .at(places),
        ))
    };
    alike
        .values()
        .filter_map(finding)
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect()
}

/// Targets that several jobs compile from the same folder, with the same toolkit and on the same event.
pub fn targets_built_twice(jobs: &[Job]) -> Vec<Finding> {
    let mut builders: BTreeMap<_, BTreeMap<String, &Job>> = BTreeMap::new();
    for (job, cell, build, targets) in targeted(jobs) {
        let setting = format!("{} on {}", build.toolkit, build.platform);
        for target in targets {
            let key = (&build.source, setting.clone(), &cell.trigger.event, target);
            builders.entry(key).or_default().insert(job.name(), job);
        }
    }
    let mut groups: BTreeMap<Vec<String>, (Vec<_>, BTreeSet<_>, BTreeSet<_>)> = BTreeMap::new();
    for ((_, setting, _, target), jobs) in builders.into_iter().filter(|(_, jobs)| jobs.len() > 1) {
        let (places, settings, targets) = groups.entry(jobs.keys().cloned().collect()).or_default();
        *places = jobs.values().take(8).map(|job| job.at.clone()).collect();
        settings.insert(setting);
        targets.insert(target);
    }
    let fix = "If their other settings need not differ, build once and pass the result on as an artifact, or share a compiler cache.";
    let finding = |(names, (places, settings, targets))| {
        let message = format!(
            "{} each compile the same sources for {}, with {}.",
            some_of(names, 4),
            list(targets),
            some_of(settings, 3)
        );
        Finding::new(rules::TARGETS_BUILT_TWICE, message, fix).at(places)
    };
    groups.into_iter().map(finding).collect()
}

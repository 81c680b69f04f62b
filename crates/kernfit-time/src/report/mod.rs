//! The result of `time`.

mod document;
mod figures;
mod findings;
mod reach;

use std::collections::{BTreeMap, BTreeSet};

use figures::{
    FileCost, FileSeconds, FrontEnd, Replaced, Replayed, TargetCost, WhatIf, WholeBuild,
};
use itertools::Itertools;
use kernfit_model::Inventory;
use kernfit_report::{Document, Report, SCHEMA};
use kernfit_target::Target;

use crate::{
    change::Change,
    costs::{as_timed, calibrate},
    evidence::images,
    record::{Compile, Record},
    replay::Replay,
    timeline::{Timeline, most_jobs},
};

pub use figures::TimeReport;

const SLOWEST_PER_TARGET: usize = 5;

/// What is asked beyond the cost of each target.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// Other lists, whose times are to be predicted.
    pub what_if: Vec<Vec<Target>>,
    /// Left out, as many as Ninja ran at once.
    pub jobs: Option<usize>,
    /// What the build made.
    pub artifact: Option<Inventory>,
}

/// To the microsecond, so that the order of a sum does not show.
fn rounded(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6 + 0.0
}

fn sum(compiles: &[&Compile], seconds: impl Fn(&Compile) -> f64) -> f64 {
    rounded(compiles.iter().map(|compile| seconds(compile)).sum())
}

fn bytes_by_target(artifact: &Inventory) -> BTreeMap<Target, u64> {
    let mut bytes = BTreeMap::new();
    for image in images(artifact) {
        let sum: &mut u64 = bytes.entry(as_timed(&image.target)).or_default();
        *sum = sum.saturating_add(image.bytes);
    }
    bytes
}

fn target_costs(compiles: &[&Compile], artifact: Option<&Inventory>) -> Vec<TargetCost> {
    let mut by_target: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut savings: BTreeMap<_, f64> = BTreeMap::new();
    for compile in compiles {
        for (target, seconds) in compile.by_target() {
            let files = by_target.entry(target).or_default();
            files.push((compile.name(), seconds));
        }
        for pass in &compile.passes {
            if let [target] = &pass.targets[..] {
                *savings.entry(target).or_default() += pass.seconds;
            }
        }
    }
    let bytes = artifact.map(bytes_by_target);
    let mut built = Vec::from_iter(by_target.keys().copied().cloned());
    built.sort_by_cached_key(Target::display_order);
    let cost = |(target, gpus): (&Target, _)| {
        let mut files = by_target.remove(target).unwrap_or_default();
        files.sort_by(|(_, first), (_, second)| second.total_cmp(first));
        let timed = files.iter().filter(|(_, seconds)| *seconds > 0.0);
        let slow_file = |&(file, seconds): &(&str, f64)| FileSeconds {
            file: file.to_owned(),
            seconds: rounded(seconds),
        };
        let size = |sizes: &BTreeMap<_, _>| sizes.get(target).copied().unwrap_or(0);
        TargetCost {
            target: target.clone(),
            seconds: rounded(files.iter().map(|(_, seconds)| seconds).sum()),
            saves_seconds: rounded(savings.get(target).copied().unwrap_or(0.0)),
            files: files.len(),
            bytes: bytes.as_ref().map(size),
            gpus,
            slowest_files: timed.take(SLOWEST_PER_TARGET).map(slow_file).collect(),
        }
    };
    built.iter().zip(reach::served(&built)).map(cost).collect()
}

fn shared_front_ends(compiles: &[&Compile]) -> Vec<FrontEnd> {
    let mut shared: BTreeMap<_, f64> = BTreeMap::new();
    for pass in compiles.iter().flat_map(|compile| &compile.passes) {
        if let (Some(architecture), [_, _, ..]) = (&pass.front_end, &pass.targets[..]) {
            *shared.entry((architecture, &pass.targets)).or_default() += pass.seconds;
        }
    }
    let front_end = |((architecture, targets), seconds): ((&Target, &Vec<_>), _)| FrontEnd {
        architecture: architecture.clone(),
        targets: targets.clone(),
        seconds: rounded(seconds),
    };
    shared.into_iter().map(front_end).collect()
}

fn replaced(change: &Change, compiles: &[&Compile]) -> Vec<Replaced> {
    let mut all = BTreeMap::new();
    for compile in compiles {
        for (replacement, seconds) in change.replacements(compile) {
            let replaced = all.entry(replacement).or_insert_with(|| Replaced {
                target: replacement.new.clone(),
                instead_of: replacement.old.clone(),
                gpus: replacement.gpus.clone(),
                files: Vec::new(),
                seconds: 0.0,
            });
            replaced.files.push(compile.name().to_owned());
            replaced.seconds += seconds;
        }
    }
    let round = |replaced: &mut Replaced| replaced.seconds = rounded(replaced.seconds);
    all.into_values().update(round).collect()
}

fn what_if(
    list: &[Target],
    compiles: &[&Compile],
    costs: &[TargetCost],
    replay: Option<Replay<'_>>,
) -> WhatIf {
    let targets: Vec<_> = list.iter().map(as_timed).collect();
    let built: Vec<_> = costs.iter().map(|cost| cost.target.clone()).collect();
    let passes = compiles.iter().flat_map(|compile| &compile.passes);
    let front_ends: BTreeSet<_> = passes.filter_map(|pass| pass.front_end.as_ref()).collect();
    let is_new = |target: &&Target| !built.contains(target) && !front_ends.contains(target);
    let not_built: Vec<_> = targets.iter().filter(is_new).cloned().collect();
    let is_known = not_built.is_empty();
    let bytes = |target: &Target| costs.iter().find(|cost| cost.target == *target)?.bytes;
    let (lost_gpus, jit_gpus) = reach::given_up(&built, &targets);
    let change = Change::new(targets.clone(), compiles.iter().copied());
    let replacements = replaced(&change, compiles);
    WhatIf {
        seconds: is_known.then(|| sum(compiles, |compile| change.seconds(compile))),
        wall_seconds: (replay.filter(|_| is_known))
            .and_then(|replay| replay.wall_seconds(Some(&change)))
            .map(rounded),
        bytes: (targets.iter().map(bytes).sum::<Option<_>>()).filter(|_| replacements.is_empty()),
        replacements,
        targets,
        not_built,
        lost_gpus,
        jit_gpus,
    }
}

fn file_costs(compiles: &[&Compile]) -> Vec<FileCost> {
    let cost = |compile: &&Compile| FileCost {
        file: compile.name().to_owned(),
        output: compile.output.clone(),
        seconds: rounded(compile.seconds()),
        shared_seconds: rounded(compile.shared_seconds),
        peak_bytes: compile.peak_bytes,
    };
    let mut files: Vec<_> = compiles.iter().map(cost).collect();
    files.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    files
}

/// Prices the targets of `record`, and answers `question`.
pub fn report(mut record: Record, question: &Question) -> TimeReport {
    let calibration = calibrate(&mut record);
    let compiles = record.finished().collect_vec();
    let replay = record.ninja.as_ref().map(|ninja| Replay {
        ninja,
        compiles: &record.compiles,
        overload: calibration.overload,
        jobs: question.jobs.unwrap_or_else(|| most_jobs(&record)),
    });
    let targets = target_costs(&compiles, question.artifact.as_ref());
    let what_ifs = question.what_if.iter();
    let mut report = TimeReport {
        schema: SCHEMA,
        findings: Vec::new(),
        basis: calibration.basis,
        total_seconds: sum(&compiles, Compile::seconds),
        shared_seconds: sum(&compiles, |compile| compile.shared_seconds),
        unattributed_seconds: sum(&compiles, Compile::untargeted_seconds),
        build: record.build.as_ref().map(|build| WholeBuild {
            status: build.status,
            wall_seconds: rounded(build.usage.wall_seconds),
            cpu_seconds: build.usage.cpu_seconds,
        }),
        replay: replay.and_then(|replay| {
            Some(Replayed {
                jobs: replay.jobs,
                wall_seconds: rounded(replay.wall_seconds(None)?),
                from_graph: replay.ninja.from_graph,
            })
        }),
        what_if: what_ifs
            .map(|list| what_if(list, &compiles, &targets, replay))
            .collect(),
        targets,
        shared_front_ends: shared_front_ends(&compiles),
        files: file_costs(&compiles),
        timeline: Timeline::new(&record, replay),
    };
    report.findings = findings::all(&report, &record, calibration.overload);
    if let Some(artifact) = &question.artifact {
        report.findings.extend(artifact.problem_findings());
    }
    report.timeline.compiles = record.compiles;
    report
}

impl TimeReport {
    /// The timeline, for Perfetto.
    pub fn chrome_trace(&self) -> String {
        self.timeline.chrome_trace()
    }
}

impl Report for TimeReport {
    kernfit_report::has_findings!();

    fn document(&self) -> Document {
        document::document(self)
    }
}

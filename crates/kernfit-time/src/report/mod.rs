//! The result of `time`.

mod document;
mod findings;
mod reach;

use std::collections::{BTreeMap, BTreeSet};

use kernfit_report::{Document, Finding, Report, SCHEMA};
use kernfit_scan::Inventory;
use kernfit_target::Target;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    change::Change,
    costs::{Basis, as_timed, calibrate},
    record::{Compile, Record},
    replay::Replay,
    timeline::{Timeline, most_jobs},
};

const SLOWEST_PER_TARGET: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Question {
    pub what_if: Vec<Vec<Target>>,
    /// Left out, as many as Ninja ran at once.
    pub jobs: Option<usize>,
    /// What the build made.
    pub artifact: Option<Inventory>,
}

/// What each target costs in build time.
#[derive(Debug, Serialize, JsonSchema)]
pub struct TimeReport {
    schema: u32,
    findings: Vec<Finding>,
    basis: Basis,
    /// Of all GPU compiles: the targets', the shared and the unattributed seconds.
    total_seconds: f64,
    /// What any list of targets would take: the host's part of the GPU sources, and packing.
    shared_seconds: f64,
    /// Device work that could not be given to a target.
    unattributed_seconds: f64,
    /// The command, if one was wrapped.
    build: Option<WholeBuild>,
    /// The replay of Ninja's steps, if there is a Ninja log.
    replay: Option<Replayed>,
    targets: Vec<TargetCost>,
    /// Passes of nvcc's front end that serve several targets.
    shared_front_ends: Vec<FrontEnd>,
    what_if: Vec<WhatIf>,
    /// Every GPU compile, the slowest first.
    files: Vec<FileCost>,
    #[serde(skip)]
    timeline: Timeline,
}

#[derive(Debug, Serialize, JsonSchema)]
struct WholeBuild {
    status: u8,
    wall_seconds: f64,
    /// Of everything that it ran.
    cpu_seconds: Option<f64>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Replayed {
    jobs: usize,
    /// For the targets that were built, with a free core for each job.
    wall_seconds: f64,
    /// Whether the order of the steps is `build.ninja`'s, and not inferred from the log.
    from_graph: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
struct TargetCost {
    target: Target,
    /// A front end is divided equally among the machine-code targets that share it.
    seconds: f64,
    /// What leaving out this target alone would save.
    saves_seconds: f64,
    /// How many files were compiled for it.
    files: usize,
    /// Of its images in the artifact, as they are stored.
    bytes: Option<u64>,
    /// The architectures that would load its code.
    gpus: Vec<Target>,
    slowest_files: Vec<FileSeconds>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct FileSeconds {
    file: String,
    seconds: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
struct FrontEnd {
    architecture: Target,
    targets: Vec<Target>,
    seconds: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
struct WhatIf {
    targets: Vec<Target>,
    /// To compare with `total_seconds`. Null if a target was not built.
    seconds: Option<f64>,
    /// To compare with `replay.wall_seconds`.
    wall_seconds: Option<f64>,
    /// Of the artifact's images for these targets. Null unless the build had all of them, in every file that needs them.
    bytes: Option<u64>,
    not_built: Vec<Target>,
    /// Architectures that had code and would have none.
    lost_gpus: Vec<Target>,
    /// Architectures that had machine code and would compile their own.
    jit_gpus: Vec<Target>,
    /// Files that lose their only target for a GPU of the list. The times count compiling them for another.
    replacements: Vec<Replaced>,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Replaced {
    /// The target of the list that the files have to gain.
    target: Target,
    instead_of: Target,
    /// The architectures that are lost if they do not.
    gpus: Vec<Target>,
    files: Vec<String>,
    /// What `instead_of` took in these files.
    seconds: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
struct FileCost {
    file: String,
    output: String,
    seconds: f64,
    shared_seconds: f64,
    /// Of its largest process.
    peak_bytes: Option<u64>,
}

/// To the microsecond, so that the order of a sum does not show.
fn rounded(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6 + 0.0
}

fn sum(compiles: &[&Compile], seconds: impl Fn(&Compile) -> f64) -> f64 {
    rounded(compiles.iter().map(|compile| seconds(compile)).sum())
}

fn bytes_by_target(artifact: &Inventory) -> BTreeMap<Target, u64> {
    let units = artifact.files().flat_map(|file| &file.code.units);
    let mut bytes = BTreeMap::new();
    for image in units.flat_map(|unit| &unit.images) {
        let sum: &mut u64 = bytes.entry(as_timed(&image.target)).or_default();
        *sum = sum.saturating_add(image.bytes);
    }
    bytes
}

fn target_costs(compiles: &[&Compile], artifact: Option<&Inventory>) -> Vec<TargetCost> {
    let mut by_target: BTreeMap<_, (Vec<_>, f64)> = BTreeMap::new();
    for compile in compiles {
        for (target, seconds) in compile.by_target() {
            by_target
                .entry(target)
                .or_default()
                .0
                .push((compile.name(), seconds));
        }
        for pass in &compile.passes {
            if let [target] = &pass.targets[..] {
                by_target.entry(target).or_default().1 += pass.seconds;
            }
        }
    }
    let bytes = artifact.map(bytes_by_target);
    let mut costs = Vec::new();
    for (target, (mut files, saves)) in by_target {
        files.sort_by(|a, b| b.1.total_cmp(&a.1));
        let slowest = files
            .iter()
            .take(SLOWEST_PER_TARGET)
            .filter(|it| it.1 > 0.0);
        let slowest = slowest.map(|(file, seconds)| FileSeconds {
            file: (*file).to_owned(),
            seconds: rounded(*seconds),
        });
        costs.push(TargetCost {
            target: target.clone(),
            seconds: rounded(files.iter().map(|it| it.1).sum()),
            saves_seconds: rounded(saves),
            files: files.len(),
            bytes: bytes
                .as_ref()
                .map(|it| it.get(target).copied().unwrap_or(0)),
            gpus: Vec::new(),
            slowest_files: slowest.collect(),
        });
    }
    costs.sort_by_cached_key(|cost| cost.target.display_order());
    let built: Vec<_> = costs.iter().map(|cost| cost.target.clone()).collect();
    for (cost, gpus) in costs.iter_mut().zip(reach::served(&built)) {
        cost.gpus = gpus;
    }
    costs
}

fn shared_front_ends(compiles: &[&Compile]) -> Vec<FrontEnd> {
    let mut shared: BTreeMap<_, f64> = BTreeMap::new();
    for pass in compiles.iter().flat_map(|compile| &compile.passes) {
        if let (Some(architecture), [_, _, ..]) = (&pass.front_end, &pass.targets[..]) {
            *shared.entry((architecture, &pass.targets)).or_default() += pass.seconds;
        }
    }
    let front_ends = shared
        .into_iter()
        .map(|((architecture, targets), seconds)| FrontEnd {
            architecture: architecture.clone(),
            targets: targets.clone(),
            seconds: rounded(seconds),
        });
    front_ends.collect()
}

fn replaced(change: &Change, compiles: &[&Compile]) -> Vec<Replaced> {
    let mut all: BTreeMap<_, (Vec<_>, f64)> = BTreeMap::new();
    for compile in compiles {
        for (replacement, seconds) in change.replacements(compile) {
            let (files, total) = all.entry(replacement).or_default();
            files.push(compile.name().to_owned());
            *total += seconds;
        }
    }
    let replaced = all
        .into_iter()
        .map(|(replacement, (files, seconds))| Replaced {
            target: replacement.new.clone(),
            instead_of: replacement.old.clone(),
            gpus: replacement.gpus.clone(),
            files,
            seconds: rounded(seconds),
        });
    replaced.collect()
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
    let bytes = |target: &Target| costs.iter().find(|it| it.target == *target)?.bytes;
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

pub fn report(mut record: Record, question: &Question) -> TimeReport {
    let calibration = calibrate(&mut record);
    let compiles: Vec<_> = record.compiles.iter().filter(|it| it.finished).collect();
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
    let artifact = question.artifact.iter();
    report
        .findings
        .extend(artifact.flat_map(Inventory::problem_findings));
    report.timeline = report.timeline.with(record.compiles);
    report
}

impl TimeReport {
    /// The timeline, for Perfetto.
    pub fn chrome_trace(&self) -> String {
        self.timeline.chrome_trace()
    }
}

impl Report for TimeReport {
    fn findings(&self) -> &[Finding] {
        &self.findings
    }

    fn findings_mut(&mut self) -> &mut Vec<Finding> {
        &mut self.findings
    }

    fn document(&self) -> Document {
        document::document(self)
    }
}

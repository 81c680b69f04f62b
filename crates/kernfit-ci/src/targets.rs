//! The targets that jobs build: their table, their lint, and the GPUs that no job builds or tests for.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;
use kernfit_report::{
    Finding, Severity, rules,
    words::{list, some_of},
};
use kernfit_target::{Device, Gpu, Route, Target, Unit, list::ListError, route};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    actions::job::{Job, cells},
    builds::model::Work,
    platform::{Platform, gpu_of_runner},
    target_lists::{Sighting, Targets, is_standard},
    toolkit::Toolkit,
};

const PERHAPS_REDUNDANT: &str = "Leave it out only if every file gets the whole list. `kernfit time` on a \
    build's logs says whether some file needs it.";

/// What one job builds for with one toolkit.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct TargetRow {
    pub workflow: String,
    pub job: String,
    pub toolkit: String,
    /// The runners that it is built on, where the job has other lists for this toolkit elsewhere.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub platforms: Vec<String>,
    pub targets: Vec<Target>,
    /// False if some build takes its targets from a default, or from text that is not known.
    pub is_complete: bool,
    #[serde(skip)]
    used: Toolkit,
}

/// The jobs that serve one GPU: of the fleet, or else a current one of a vendor that some job builds for.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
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

fn faults(list: &Sighting) -> Vec<Finding> {
    // A project's own variable may have a spelling of its own, and a build for CPUs reads none.
    let is_read_as_usual = is_standard(&list.name) && list.toolkit.vendor.is_some();
    match list.read() {
        Ok(read) if !read.targets.is_empty() => kernfit_plan::lint(&read, list.toolkit.versions()),
        Err(ListError::Detected(_)) => Vec::new(),
        Err(error) if is_read_as_usual || matches!(error, ListError::LostFraction(_)) => {
            let (message, fix) = (format!("{error}."), "Correct the list, and quote it.");
            vec![Finding::new(rules::INVALID_TARGET_LIST, message, fix)]
        }
        _ => Vec::new(),
    }
}

/// What `plan` would say of each list that is wholly known, once for each line that sets one.
pub fn lint(jobs: &[Job]) -> Vec<Finding> {
    let (mut findings, mut seen) = (BTreeMap::new(), HashSet::new());
    for (job, cell) in cells(jobs) {
        let lists = cell.work.lists.iter();
        for list in lists.filter(|list| list.value.known().is_some() && seen.insert(*list)) {
            let setting = format!("{}={} at {}, in {job}", list.name, list.value, list.at);
            for mut finding in faults(list) {
                // A project may give each of its files only a part of the list.
                if finding.is(rules::REDUNDANT_TARGET) {
                    finding.fix = PERHAPS_REDUNDANT.to_owned();
                }
                let slot = findings.entry((&list.at, finding.message.clone()));
                let finding = finding.with_details(vec![setting.clone()]);
                slot.or_insert(finding.at([list.at.clone(), job.at.clone()]));
            }
        }
    }
    findings.retain(|_, finding| !finding.is(rules::ASSUMED_SPELLING));
    findings.into_values().collect()
}

/// What one runner compiles for GPUs, with each toolkit.
fn compiled(work: &Work) -> Vec<(Toolkit, Targets)> {
    // A call whose inside was followed says nothing more.
    let is_followed = work.builds.iter().any(|build| !build.is_opaque);
    let (mut found, mut are_lists_unused) = (Vec::new(), true);
    for build in &work.builds {
        let has_toolkit = build.toolkit.vendor.is_some();
        are_lists_unused &= build.targets == Targets::default() && (build.is_opaque || has_toolkit);
        if (has_toolkit || build.targets.may_have_more) && !(build.is_opaque && is_followed) {
            found.push((build.toolkit, build.targets.clone()));
        }
    }
    // A list that no build was seen to get is taken to go to the step that was not followed.
    for list in work.lists.iter().filter(|_| are_lists_unused) {
        let targets = Targets::of([list]);
        let vendor = targets.sure.iter().find_map(Target::vendor);
        found.push((list.toolkit.of(vendor.or(list.toolkit.vendor)), targets));
    }
    found
}

/// A row for each toolkit of the job, and for each list that its platforms have for that.
pub fn table(job: &Job) -> Vec<TargetRow> {
    let mut by_toolkit: BTreeMap<_, BTreeMap<_, Targets>> = BTreeMap::new();
    for cell in &job.cells {
        for (used, targets) in compiled(&cell.work) {
            let all = by_toolkit
                .entry(used)
                .or_default()
                .entry(Platform::of_runner(&cell.work.runner))
                .or_default();
            all.may_have_more |= !targets.are_complete();
            all.sure.extend(targets.sure);
        }
    }
    let mut rows = Vec::new();
    for (used, by_platform) in by_toolkit {
        let lists = by_platform.values().unique().collect_vec();
        for all in &lists {
            let having_it = by_platform
                .iter()
                .filter(|(_, own)| own == all && lists.len() > 1);
            rows.push(TargetRow {
                workflow: job.workflow.clone(),
                job: job.id.clone(),
                toolkit: used.to_string(),
                platforms: having_it
                    .map(|(platform, _)| platform.to_string())
                    .collect(),
                targets: Target::in_order(&all.sure),
                is_complete: !all.may_have_more,
                used,
            });
        }
    }
    rows
}

/// A row for each GPU of the fleet, or with none for each current GPU of the vendors in `rows`.
pub fn gpus(fleet: &[Gpu], rows: &[TargetRow], jobs: &[Job]) -> Vec<GpuRow> {
    let is_built_for = |gpu: &Gpu| rows.iter().any(|row| row.used.vendor == Some(gpu.vendor()));
    let mut current = kernfit_plan::current_gpus();
    current.retain(|gpu| fleet.is_empty() && is_built_for(gpu));
    for gpu in &mut current {
        if let Device::Intel { ip } = gpu.device {
            gpu.name = ip.device_name();
        }
    }
    let (mut testers, mut hiding) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
    for (job, cell) in cells(jobs) {
        let on_runner = testers.entry(&cell.work.runner).or_default();
        on_runner.extend(cell.work.has_checks().then(|| job.to_string()));
        hiding.extend(cell.work.may_hide_a_build().then(|| job.to_string()));
    }
    let with_gpu = |(runner, jobs)| Some((gpu_of_runner(runner)?.device.own_target(), jobs));
    let testers: Vec<_> = testers.into_iter().filter_map(with_gpu).collect();
    let of_gpu = |gpu: &Gpu| {
        let mut found = GpuRow::default();
        (found.gpu, found.unknown_in) = (gpu.name.clone(), hiding.clone());
        for row in rows {
            let name = format!("{} ({})", row.job, row.workflow);
            if !row.is_complete && row.used.vendor.is_none_or(|vendor| vendor == gpu.vendor()) {
                found.unknown_in.insert(name.clone());
            }
            match route(&Unit::planned(&row.targets, row.used.version), &gpu.device).route {
                Route::Native => found.built_by.insert(name),
                Route::Jit => found.jit_by.insert(name),
                _ => continue,
            };
        }
        let own = gpu.device.own_target();
        for (_, jobs) in testers.iter().filter(|(target, _)| *target == own) {
            found.tested_by.extend(jobs.clone());
        }
        found
    };
    fleet.iter().chain(&current).map(of_gpu).collect()
}

/// The findings for a fleet's GPUs that no job builds for, or tests on.
pub fn unserved(gpus: &[GpuRow]) -> Vec<Finding> {
    let (mut findings, mut untested) = (Vec::new(), Vec::new());
    for row @ GpuRow { gpu, .. } in gpus {
        if !row.built_by.is_empty() || !row.jit_by.is_empty() {
            untested.extend(row.tested_by.is_empty().then_some(gpu));
            continue;
        }
        let fix =
            format!("Add its target to a job's list; `kernfit plan --gpu \"{gpu}\"` names it.");
        let jobs = some_of(&row.unknown_in, 3);
        let doubt = format!("the targets of {jobs} are not all known");
        let not_built = |message| Finding::new(rules::GPU_NOT_BUILT, message, fix).for_gpu(gpu);
        findings.push(match row.unknown_in.is_empty() {
            true => not_built(format!("No job builds code that {gpu} can load.")),
            false => not_built(format!("No job is seen to build for {gpu}, but {doubt}."))
                .with_severity(Severity::Note),
        });
    }
    if !untested.is_empty() {
        let gpus = list(untested);
        let message = format!(
            "No job is seen to run tests on {gpus}. A runner counts only if its labels name its GPU."
        );
        let fix = "Test on such a runner, or run `kernfit check` on the built package.";
        findings.push(Finding::new(rules::GPU_NOT_TESTED, message, fix));
    }
    findings
}

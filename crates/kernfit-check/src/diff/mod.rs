//! What a release lost or gained: GPUs, kernels and bytes.

mod bytes;
mod document;
mod gpus;
mod kernels;
mod pairing;

use bytes::{FileChange, TargetChange};
use gpus::GpuChange;
use kernels::KernelChanges;
use kernfit_report::{Document, Finding, Report, SCHEMA};
use kernfit_scan::Inventory;
use kernfit_target::{Gpu, Target};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub gpus: &'a [Gpu],
    /// False where `gpus` are all that are known, of which only those with code are of interest.
    pub has_fleet: bool,
    pub kernels: bool,
    pub all: bool,
}

/// Which GPUs, kernels and bytes a release lost or gained.
#[derive(Debug, Serialize, JsonSchema)]
pub struct DiffReport {
    schema: u32,
    findings: Vec<Finding>,
    /// Architectures on which the old one ran, and the new one does not, or only in part.
    lost_gpus: Vec<Target>,
    gained_gpus: Vec<Target>,
    /// Every GPU that either has code for.
    gpus: Vec<GpuChange>,
    /// The inputs' sizes as they are stored.
    bytes_before: u64,
    bytes_after: u64,
    targets: Vec<TargetChange>,
    files: Vec<FileChange>,
    /// Only with `--kernels`.
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: Option<KernelChanges>,
    #[serde(skip)]
    names: [String; 2],
    #[serde(skip)]
    all: bool,
}

pub fn diff(old: &Inventory, new: &Inventory, options: Options<'_>) -> DiffReport {
    let has_code = |gpu: &Gpu| {
        old.packages
            .iter()
            .chain(&new.packages)
            .any(|it| it.has_code_for(gpu.vendor()))
    };
    let mut fleet = options.gpus.to_vec();
    if !options.has_fleet {
        fleet.retain(has_code);
        fleet.sort_by_key(|gpu| gpu.device.own_target().display_order());
    }
    let mut findings = [old.problem_findings(), new.problem_findings()].concat();
    // A GPU would seem lost with the member that could not be read.
    if !findings.is_empty() {
        fleet.clear();
    }
    let pairs = pairing::pair(old, new);
    let mut changes = gpus::compare(old, new, &fleet);
    if !options.has_fleet {
        changes.retain(GpuChange::ever_had_code);
    }
    findings.extend(gpus::findings(&changes));
    let kept: Vec<_> = changes
        .iter()
        .filter(|it| it.is_kept())
        .map(|it| &it.asked)
        .collect();
    findings.extend(gpus::file_findings(&pairs, &kept));
    let kernels = options
        .kernels
        .then(|| kernels::compare(old, new, &kept, &mut findings))
        .flatten();
    let architectures = |keep: fn(&GpuChange) -> bool| {
        let mut targets: Vec<_> = changes
            .iter()
            .filter(|it| keep(it))
            .map(|it| it.architecture.clone())
            .collect();
        targets.sort_by_key(Target::display_order);
        targets.dedup();
        targets
    };
    let stored = |it: &Inventory| {
        it.inputs
            .iter()
            .fold(0, |sum: u64, input| sum.saturating_add(input.bytes))
    };
    DiffReport {
        schema: SCHEMA,
        findings,
        lost_gpus: architectures(GpuChange::is_lost),
        gained_gpus: architectures(GpuChange::is_gained),
        gpus: changes,
        bytes_before: stored(old),
        bytes_after: stored(new),
        targets: bytes::by_target(old.files(), new.files()),
        files: pairs.iter().map(FileChange::of).collect(),
        kernels,
        names: match [old.subject(), new.subject()] {
            [before, after] if before == after => {
                [format!("the old {before}"), format!("the new {after}")]
            }
            names => names,
        },
        all: options.all,
    }
}

impl Report for DiffReport {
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

//! Comparing two inventories.

use kernfit_judge::Graph;
use kernfit_model::Inventory;
use kernfit_report::{Finding, SCHEMA};
use kernfit_target::{Gpu, Target};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    bytes::{self, FileChange, TargetChange},
    gpus::{self, GpuChange},
    kernels::{self, KernelChanges},
    pairing,
};

/// What is compared.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// The GPUs whose verdicts are compared.
    pub gpus: &'a [Gpu],
    /// False where `gpus` are all that are known, of which only those with code are of interest.
    pub has_fleet: bool,
    /// Whether the kernels are compared too.
    pub kernels: bool,
    /// Whether a document shows every row.
    pub all: bool,
}

/// Which GPUs, kernels and bytes a release lost or gained.
#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct DiffReport {
    /// The version of this report's form.
    pub schema: u32,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// Architectures on which the old one ran, and the new one does not, or only in part.
    pub lost_gpus: Vec<Target>,
    /// Architectures on which only the new one runs.
    pub gained_gpus: Vec<Target>,
    /// Every GPU that either has code for.
    pub(super) gpus: Vec<GpuChange>,
    /// The old input's size as it is stored.
    pub bytes_before: u64,
    /// The new input's size as it is stored.
    pub bytes_after: u64,
    /// The bytes of each target's code.
    pub(super) targets: Vec<TargetChange>,
    /// The bytes of each file with GPU code.
    pub(super) files: Vec<FileChange>,
    /// Only with `--kernels`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) kernels: Option<KernelChanges>,
    #[serde(skip)]
    pub(super) names: [String; 2],
    #[serde(skip)]
    pub(super) all: bool,
}

/// Compares two inventories.
pub fn diff(old: &Inventory, new: &Inventory, options: Options<'_>) -> DiffReport {
    let has_code = |gpu: &Gpu| old.has_code_for(gpu.vendor()) || new.has_code_for(gpu.vendor());
    let mut fleet = options.gpus.to_vec();
    if !options.has_fleet {
        fleet.retain(has_code);
        fleet.sort_by_key(|gpu| gpu.device.own_target().display_order());
    }
    let mut findings = [old.problem_findings(), new.problem_findings()].concat();
    // A GPU would seem lost with the member that could not be read.
    if !old.problems.is_empty() || !new.problems.is_empty() {
        fleet.clear();
    }
    let (before, after) = (Graph::of(old), Graph::of(new));
    let pairs = pairing::pair(&before, &after);
    let mut changes = gpus::compare(&before, &after, &fleet);
    if !options.has_fleet {
        changes.retain(GpuChange::ever_had_code);
    }
    findings.extend(gpus::findings(&changes));
    let kept: Vec<_> = changes
        .iter()
        .filter(|change| change.is_kept())
        .map(|change| &change.asked)
        .collect();
    findings.extend(gpus::file_findings(&pairs, &kept));
    let kernels = options
        .kernels
        .then(|| kernels::compare(old, new, &kept, &mut findings))
        .flatten();
    let architectures = |keep: fn(&GpuChange) -> bool| {
        let kept = changes.iter().filter(|change| keep(change));
        Target::in_order(kept.map(|change| &change.architecture))
    };
    let stored = |inventory: &Inventory| {
        inventory
            .inputs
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

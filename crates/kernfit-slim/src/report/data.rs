//! The fields of the report, as its JSON has them.

use kernfit_report::Finding;
use kernfit_target::Target;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    job::FileResult,
    outcome::{Change, Outcome, Tally, Untouched},
};

/// What slimming saved, what it gave up, and where the output is.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SlimReport {
    pub(crate) schema: u32,
    pub(crate) findings: Vec<Finding>,
    pub(crate) input: String,
    /// Where the output is; null after a dry run or a refusal.
    pub(crate) output: Option<String>,
    pub(crate) dry_run: bool,
    /// The fleet, by the names that were given.
    pub(crate) gpus: Vec<String>,
    /// The input as it is stored; for a folder, its files; for an image, its layers.
    pub(crate) bytes_before: u64,
    /// The same of the output. After a refusal it equals `bytes_before`.
    pub(crate) bytes_after: u64,
    /// Architectures on which a rewritten file ran, and now fails or runs in part.
    pub(crate) lost_gpus: Vec<Target>,
    /// Architectures that had machine code, and now have to compile it at first use.
    pub(crate) jit_gpus: Vec<Target>,
    /// The sums over the files that are not skipped.
    pub(crate) targets: Vec<TargetChange>,
    /// Every file with GPU code.
    pub(crate) files: Vec<FileChange>,
    /// Only for a container image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) image: Option<ImageChange>,
}

/// The slimmed container image.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct ImageChange {
    /// The name under which Docker and containerd load it; null if the input had none.
    pub name: Option<String>,
    /// The digest of its manifest.
    pub digest: String,
    /// Such as `linux/amd64`.
    pub platform: String,
    /// The lowest first.
    pub layers: Vec<LayerChange>,
}

/// A layer that did not change has the same digest before and after.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct LayerChange {
    pub digest_before: String,
    pub digest_after: String,
    /// As it is stored and pulled.
    pub bytes_before: u64,
    pub bytes_after: u64,
    /// Without its compression, which is about what it takes on a node's disk.
    pub unpacked_bytes_before: u64,
    pub unpacked_bytes_after: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct TargetChange {
    #[schemars(with = "String")]
    pub(crate) target: Target,
    /// The number of pieces of compiled code. Each source file gives one.
    pub(crate) images_before: usize,
    pub(crate) images_after: usize,
    pub(crate) bytes_before: u64,
    pub(crate) bytes_after: u64,
}

impl TargetChange {
    pub(crate) fn all(outcome: &Outcome) -> Vec<Self> {
        let change = |(target, Change { before, after }): (&Target, &Change<Tally>)| Self {
            target: target.clone(),
            images_before: before.images,
            images_after: after.images,
            bytes_before: before.bytes,
            bytes_after: after.bytes,
        };
        let mut changes: Vec<_> = outcome.targets.iter().map(change).collect();
        changes.sort_by_key(|change| change.target.display_order());
        changes
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Action {
    Slimmed,
    /// Slimmed, but some freed bytes stay in the file as zeros.
    InPlace,
    /// It holds nothing that slim removes.
    Unchanged,
    /// Its licence forbids modification.
    Skipped,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct FileChange {
    /// Its path from the root of the wheel, folder or image; alone, its file name.
    pub(crate) path: String,
    pub(crate) package: String,
    pub(crate) action: Action,
    /// Unpacked, for a member of a wheel.
    pub(crate) bytes_before: u64,
    pub(crate) bytes_after: u64,
    /// For a skipped file, the size that it would have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) bytes_possible: Option<u64>,
    /// Empty for a skipped file.
    pub(crate) targets: Vec<TargetChange>,
    pub(crate) left_whole: Vec<LeftWhole>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct LeftWhole {
    pub(crate) reason: Untouched,
    pub(crate) bytes: u64,
}

impl FileChange {
    pub(super) fn new(file: &FileResult) -> Self {
        let action = match file.bytes_after {
            None => Action::Unchanged,
            Some(_) if file.is_skipped => Action::Skipped,
            Some(_) if file.outcome.in_place.is_empty() => Action::Slimmed,
            Some(_) => Action::InPlace,
        };
        let (written, bytes_possible, targets) = match file.is_skipped {
            true => (None, file.bytes_after, Vec::new()),
            false => (file.bytes_after, None, TargetChange::all(&file.outcome)),
        };
        let left_whole = |(&reason, &bytes)| LeftWhole { reason, bytes };
        Self {
            path: file.name.clone(),
            package: file.package.clone(),
            action,
            bytes_before: file.bytes_before,
            bytes_after: written.unwrap_or(file.bytes_before),
            bytes_possible,
            targets,
            left_whole: file.outcome.untouched.iter().map(left_whole).collect(),
        }
    }
}

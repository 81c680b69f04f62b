//! The figures of the report, as its JSON has them.

use kernfit_report::Finding;
use kernfit_target::Target;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{costs::Basis, timeline::Timeline};

/// What each target costs in build time.
#[derive(Debug, Serialize, JsonSchema)]
pub struct TimeReport {
    pub(super) schema: u32,
    pub(super) findings: Vec<Finding>,
    pub(super) basis: Basis,
    /// Of all GPU compiles: the targets', the shared and the unattributed seconds.
    pub(super) total_seconds: f64,
    /// What any list of targets would take: the host's part of the GPU sources, and packing.
    pub(super) shared_seconds: f64,
    /// Device work that could not be given to a target.
    pub(super) unattributed_seconds: f64,
    /// The command, if one was wrapped.
    pub(super) build: Option<WholeBuild>,
    /// The replay of Ninja's steps, if there is a Ninja log.
    pub(super) replay: Option<Replayed>,
    pub(super) targets: Vec<TargetCost>,
    /// Passes of nvcc's front end that serve several targets.
    pub(super) shared_front_ends: Vec<FrontEnd>,
    pub(super) what_if: Vec<WhatIf>,
    /// Every GPU compile, the slowest first.
    pub(super) files: Vec<FileCost>,
    #[serde(skip)]
    pub(super) timeline: Timeline,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct WholeBuild {
    pub(super) status: u8,
    pub(super) wall_seconds: f64,
    /// Of everything that it ran.
    pub(super) cpu_seconds: Option<f64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Replayed {
    pub(super) jobs: usize,
    /// For the targets that were built, with a free CPU for each job.
    pub(super) wall_seconds: f64,
    /// Whether the order of the steps is `build.ninja`'s, and not inferred from the log.
    pub(super) from_graph: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct TargetCost {
    pub(super) target: Target,
    /// A front end is divided equally among the machine-code targets that share it.
    pub(super) seconds: f64,
    /// What leaving out this target alone would save.
    pub(super) saves_seconds: f64,
    /// How many files were compiled for it.
    pub(super) files: usize,
    /// The size of its code in the artifact, as it is stored.
    pub(super) bytes: Option<u64>,
    /// The architectures that would load its code.
    pub(super) gpus: Vec<Target>,
    pub(super) slowest_files: Vec<FileSeconds>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct FileSeconds {
    pub(super) file: String,
    pub(super) seconds: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct FrontEnd {
    pub(super) architecture: Target,
    pub(super) targets: Vec<Target>,
    pub(super) seconds: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct WhatIf {
    pub(super) targets: Vec<Target>,
    /// To compare with `total_seconds`. Null if a target was not built.
    pub(super) seconds: Option<f64>,
    /// To compare with `replay.wall_seconds`.
    pub(super) wall_seconds: Option<f64>,
    /// The size of the artifact's code for these targets. Null unless the build had all of them, in every file that needs them.
    pub(super) bytes: Option<u64>,
    pub(super) not_built: Vec<Target>,
    /// Architectures that had code and would have none.
    pub(super) lost_gpus: Vec<Target>,
    /// Architectures that had machine code and would compile their own.
    pub(super) jit_gpus: Vec<Target>,
    /// Files that lose their only target for a GPU of the list. The times count compiling them for another.
    pub(super) replacements: Vec<Replaced>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Replaced {
    /// The target of the list that the files have to gain.
    pub(super) target: Target,
    pub(super) instead_of: Target,
    /// The architectures that are lost if they do not.
    pub(super) gpus: Vec<Target>,
    pub(super) files: Vec<String>,
    /// What `instead_of` took in these files.
    pub(super) seconds: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct FileCost {
    pub(super) file: String,
    pub(super) output: String,
    pub(super) seconds: f64,
    pub(super) shared_seconds: f64,
    /// Of its largest process.
    pub(super) peak_bytes: Option<u64>,
}

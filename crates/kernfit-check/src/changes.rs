//! The answer to `--what-if`.

use kernfit_target::Verdict;
use schemars::JsonSchema;
use serde::Serialize;

/// How a change to the fleet would turn out.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct WhatIf {
    /// Each stack and GPU whose verdict would be another.
    pub changes: Vec<Changed>,
    /// The NVIDIA driver branches on which everything works that any of them can make work.
    pub working_drivers: Vec<u32>,
    /// The first of those.
    pub oldest_driver: Option<u32>,
    /// The last of those.
    pub newest_driver: Option<u32>,
    /// How many pairs of a stack and a GPU work on no driver at all.
    pub beyond_any_driver: usize,
    #[serde(skip)]
    pub(crate) change: String,
}

/// One stack on one GPU, before and after.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Changed {
    /// The stack.
    pub input: String,
    /// The GPU, with the driver that it has now.
    pub gpu: String,
    /// The nodes that have it.
    pub hosts: Vec<String>,
    /// Null for a GPU that is added.
    pub before: Option<Verdict>,
    /// The verdict afterwards.
    pub after: Verdict,
    /// The reason for that, in a few words.
    pub reason: String,
}

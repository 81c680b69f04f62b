//! Whether something runs on a GPU, in one word.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether something runs on a GPU. The best sorts first, so that the worst of several is their maximum.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// The package has GPU code, but none that the rule counts for this GPU.
    NotJudged,
    /// The main code has machine code for the GPU, and all that it needs is there.
    Native,
    /// The same, but main code is compiled at first use or while the program runs.
    Jit,
    /// It is usable, and a named part is not.
    Partial,
    /// The rules are not established.
    Unknown,
    /// The main code has no route, or cannot be loaded.
    Fails,
    /// Nothing in the input can use a GPU.
    NoGpuCode,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

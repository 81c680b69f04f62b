//! What reading a list gives: its targets, or an error.

use crate::Target;

/// A list that was read, with what was noticed about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TargetList {
    /// In the order given, each once.
    pub targets: Vec<Target>,
    /// What was taken for granted where the meaning depends on the reader; a sentence each.
    pub assumptions: Vec<String>,
    /// Targets that are named more than once.
    pub repeated: Vec<Target>,
    /// Flags that the compiler refuses; a sentence each.
    pub refused: Vec<String>,
}

impl FromIterator<Target> for TargetList {
    fn from_iter<I: IntoIterator<Item = Target>>(targets: I) -> Self {
        let mut list = Self::default();
        targets.into_iter().for_each(|target| list.include(target));
        list
    }
}

impl TargetList {
    pub(super) fn include(&mut self, target: Target) {
        if !self.targets.contains(&target) {
            self.targets.push(target);
        }
    }
}

/// Why a text is no list of targets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListError {
    /// This word is no target.
    #[error(
        "`{0}` is not a target; write targets like 8.0, 9.0+PTX, 90-real, sm_90a, compute_90, gfx942 or pvc"
    )]
    Unknown(String),
    /// This word is a GPU's name, and that is its target.
    #[error("`{0}` is a GPU, not a target; its target is {1}")]
    Gpu(String, Target),
    /// This word leaves the targets to the machine that builds.
    #[error("`{0}` depends on the machine that builds; name the targets")]
    Detected(String),
    /// This word is what YAML or TOML leave of an unquoted `8.0`.
    #[error(
        "`{0}` is not a target. If {0}.0 was meant, quote it: YAML and TOML read a bare {0}.0 as a number"
    )]
    LostFraction(String),
    /// This flag has no value after it.
    #[error("`{0}` has no value")]
    NoValue(String),
    /// It has more words than any real list.
    #[error("the list has more than the limit of {MAX_WORDS} words")]
    TooLong,
}

/// A whole compiler command line has a few hundred.
pub(super) const MAX_WORDS: usize = 10_000;

//! Why requirements could not be resolved.

/// Why there is no resolved set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResolveError {
    /// No releases meet the requirements together. The text is uv's explanation.
    #[error("{0}")]
    NoSolution(String),
    /// A requirement, the Python version or the platform cannot be understood.
    #[error("{0}")]
    BadQuestion(String),
    /// uv is not installed.
    #[error(
        "requirements are resolved by uv, which was not found; install it with `pip install uv`, or name the program in the variable UV"
    )]
    UvMissing,
    /// uv could not answer, as when an index cannot be reached.
    #[error("uv could not resolve it: {0}")]
    Failed(String),
}

impl ResolveError {
    /// What the user can do about it.
    pub fn fix(&self) -> &'static str {
        match self {
            Self::NoSolution(_) => {
                "Check the names and versions. --python and --platform choose another Python or system."
            }
            Self::BadQuestion(_) => "Correct that, and run the command again.",
            Self::UvMissing => "Install uv, or check a wheel or a lock file, which needs no uv.",
            Self::Failed(_) => {
                "Check the connection and uv's index settings. `uv pip compile` has to work on the same requirements."
            }
        }
    }
}

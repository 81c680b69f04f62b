//! Why requirements could not be resolved.

/// The releases of uv that are known to work sealed. `pyproject.toml` states the same, and the tests
/// run both ends.
pub(crate) const VERSIONS: &str = ">=0.9.8,<0.15";

/// Why there is no resolved set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ResolveError {
    /// No releases meet the requirements together. The text is uv's explanation.
    #[error("{0}")]
    NoSolution(String),
    /// A requirement, a setting, the Python version or the platform cannot be understood.
    #[error("{0}")]
    BadQuestion(String),
    /// uv is not installed.
    #[error(
        "requirements are resolved by uv, which was not found; install it with `pip install uv`, or name the program in the variable UV"
    )]
    UvMissing,
    /// uv is of this release, which kernfit does not know how to keep from running anything.
    #[error(
        "this kernfit works with uv {VERSIONS}, and the one that it found is {0}; install another with `pip install \"uv{VERSIONS}\"`, or name one in the variable UV"
    )]
    UvUnknown(String),
    /// There is no answer, as when an index cannot be reached.
    #[error("{0}")]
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
            Self::UvMissing | Self::UvUnknown(_) => {
                "Install uv, or check a wheel or a lock file, which needs no uv."
            }
            Self::Failed(_) => {
                "Check the index's address, your login and the connection, and try again."
            }
        }
    }
}

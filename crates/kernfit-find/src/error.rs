//! Why a question about releases has no answer at all.

use kernfit_remote::ResolveError;

/// A question that could not be answered. That no release works is an answer, and no error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The question makes no sense.
    #[error("{0}")]
    Usage(String),
    /// uv is missing, or could not answer.
    #[error(transparent)]
    Resolve(#[from] ResolveError),
    /// A wheel or a text could not be read.
    #[error("{0}")]
    Unreadable(String),
    /// The search would download more than it may.
    #[error(
        "the search would download more than {0}. Narrow it with versions, such as 'torch<2.8', or raise --max-download"
    )]
    TooMuch(String),
}

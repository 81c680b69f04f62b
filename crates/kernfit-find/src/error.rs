//! Why a question about releases has no answer at all.

use kernfit_catalogue::ReadError;
use kernfit_packaging::ResolveError;

/// A question that could not be answered. That no release works is an answer, and no error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The question makes no sense.
    #[error("{0}")]
    Usage(String),
    /// uv is missing, or could not answer.
    #[error(transparent)]
    Resolve(#[from] ResolveError),
    /// Wheels or a text were not read.
    #[error(transparent)]
    Read(#[from] ReadError),
}

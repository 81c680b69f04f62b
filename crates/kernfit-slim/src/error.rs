//! Why nothing was written.

use std::io;

/// What slimming gives, or why it could not.
pub type Result<T> = std::result::Result<T, Error>;

/// Why nothing was written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is missing or damaged.
    #[error("{0}")]
    Unreadable(String),
    /// `--compress` would put the code beyond the fleet's driver or ROCm.
    #[error("{0}")]
    Compression(String),
    /// The output, read again, is not what was planned.
    #[error("{0}")]
    Mismatch(String),
    /// The input or the output is of a kind that slim does not take.
    #[error("{0}")]
    Usage(String),
    /// The output or a temporary file could not be written.
    #[error(transparent)]
    Write(#[from] io::Error),
    /// Another thread has stopped the run through its progress.
    #[error("slimming was cancelled, and nothing was written")]
    Cancelled,
}

impl Error {
    /// Names the file or member that the fault is in.
    #[must_use]
    pub(crate) fn within(self, name: &str) -> Self {
        match self {
            Self::Unreadable(cause) => Self::Unreadable(format!("{name}: {cause}")),
            Self::Compression(cause) => Self::Compression(format!("{name}: {cause}")),
            Self::Mismatch(cause) => Self::Mismatch(format!("{name}: {cause}")),
            Self::Usage(cause) => Self::Usage(format!("{name}: {cause}")),
            Self::Write(_) | Self::Cancelled => self,
        }
    }
}

impl From<kernfit_code::Error> for Error {
    fn from(error: kernfit_code::Error) -> Self {
        unreadable(error)
    }
}

pub(crate) fn unreadable(cause: impl ToString) -> Error {
    Error::Unreadable(cause.to_string())
}

/// An input that reads, but is of a kind that slim does not take.
pub(crate) fn unsuitable(cause: &str) -> Error {
    Error::Usage(cause.to_owned())
}

pub(crate) fn other_archive() -> Error {
    unsuitable(
        "it is an archive, but not a wheel, a static library or a container image; unpack it and give the folder",
    )
}

pub(crate) fn well_formed(holds: bool, cause: &str) -> Result<()> {
    holds.then_some(()).ok_or_else(|| unreadable(cause))
}

pub(crate) fn mismatch(cause: impl ToString) -> Error {
    Error::Mismatch(cause.to_string())
}

/// Returns a mismatch with this message unless the condition `holds`.
macro_rules! confirm {
    ($holds:expr, $($cause:tt)+) => {
        if !$holds {
            return Err($crate::error::mismatch(format_args!($($cause)+)));
        }
    };
}
pub(crate) use confirm;

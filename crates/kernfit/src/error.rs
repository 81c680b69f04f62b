//! Why a command has no report.

use std::fmt;

use serde::Serialize;

/// A question that could not be answered. Its text names the cause.
///
/// An input that cannot be read is no such error: it is a finding, and the other inputs are still read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The options make no sense, by themselves or together.
    Usage,
    /// A GPU's name is not known, or no GPU was named or found.
    Gpu,
    /// The configuration cannot be read.
    Config,
    /// A file that the question depends on cannot be read.
    Input,
    /// uv is missing, or an index could not be asked.
    Resolver,
    /// A file could not be written.
    Output,
    /// [`crate::Monitor::cancel`] was called.
    Cancelled,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            // Any argument may be an address, and many a message repeats one.
            message: kernfit_report::secrets::without_secrets(&message.to_string()),
        }
    }

    pub(crate) fn usage(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// What it is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<kernfit_find::Error> for Error {
    fn from(error: kernfit_find::Error) -> Self {
        use kernfit_catalogue::ReadError::{TooMuch, Unreadable};
        use kernfit_find::Error::{Read, Resolve, Usage};
        let kind = match &error {
            Usage(_)
            | Read(TooMuch(_))
            | Resolve(kernfit_packaging::ResolveError::BadQuestion(_)) => ErrorKind::Usage,
            Resolve(_) => ErrorKind::Resolver,
            Read(Unreadable(_)) => ErrorKind::Input,
        };
        Self::new(kind, error)
    }
}

/// Gives another crate's error its kind.
pub(crate) trait Classify<T> {
    fn of_kind(self, kind: ErrorKind) -> Result<T, Error>;

    /// Also puts the file or the flag that it concerns in front.
    fn about(self, kind: ErrorKind, subject: impl fmt::Display) -> Result<T, Error>;
}

impl<T, E: fmt::Display> Classify<T> for Result<T, E> {
    fn of_kind(self, kind: ErrorKind) -> Result<T, Error> {
        self.map_err(|cause| Error::new(kind, cause))
    }

    fn about(self, kind: ErrorKind, subject: impl fmt::Display) -> Result<T, Error> {
        self.map_err(|cause| Error::new(kind, format!("{subject}: {cause}")))
    }
}

//! Why bytes could not be read.

use std::io;

/// What a reader of this crate gives.
pub type Result<T> = std::result::Result<T, Error>;

/// Why bytes could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The source failed, so nothing more can be read from it.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The bytes are not what their header says. Outside a GPU section that is no fault: magic
    /// numbers also occur by chance.
    #[error("{0}")]
    Damaged(String),
}

pub(crate) fn damaged(cause: impl Into<String>) -> Error {
    Error::Damaged(cause.into())
}

pub(crate) fn ensure(holds: bool, cause: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged(cause)) }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        damaged(error.to_string())
    }
}

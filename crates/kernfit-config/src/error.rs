//! Why a configuration cannot be used.

use std::{io, path::PathBuf};

/// Why a configuration cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    /// The file could not be read.
    #[error("{}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A line of the file is wrong.
    #[error("{}:{line}: {cause}\n    {excerpt}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The line's number, counted from 1.
        line: usize,
        /// What is wrong, in words.
        cause: String,
        /// The start of the line.
        excerpt: String,
    },
    /// A `pyproject.toml` was named that has no settings for kernfit.
    #[error("{} has no [tool.kernfit] table; add one, or run `kernfit init`", .0.display())]
    NoTable(PathBuf),
}

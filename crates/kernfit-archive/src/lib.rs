//! Files inside files: folders, zip, tar, ar and container images. Knows nothing of GPUs.
//!
//! Internal to kernfit: this interface may change in any release.

pub mod ar;
mod budget;
mod folder;
mod format;
pub mod image;
mod listing;
mod progress;
mod slice;
mod stream;
pub mod tar;
mod text;
pub mod zip;

use std::io;

pub use budget::Budget;
pub use folder::{Stamp, identity};
pub use format::{Compression, Format, HEAD, zstd_decoder};
pub use listing::Listing;
pub use progress::Progress;
pub use slice::{ReadAt, Slice};
pub use stream::{HISTORY, Stream};
pub use text::{ensure_within, name_of, read_text, read_text_file, text};

/// The most members that one container may have. The torch wheel has 13,000.
pub const MAX_MEMBERS: usize = 5_000_000;

/// A member of a container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Relative, with `/` between its parts.
    pub path: String,
    pub size: u64,
    pub link: Option<Link>,
    /// Only tar archives list their folders, which in an image's layer replace files.
    pub is_folder: bool,
}

/// An entry whose bytes are another's, named from the container's root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Link {
    Symbolic(String),
    Hard(String),
    /// A symbolic link on disk that leads to nothing.
    Dangling,
}

impl Entry {
    fn file(path: String, size: u64) -> Self {
        Self {
            path,
            size,
            link: None,
            is_folder: false,
        }
    }
}

/// Resolves `.` and `..` in a path inside a container, which no path can leave.
pub fn normalise(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    parts.join("/")
}

/// The folder and the name of a path inside a container.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Where `relative` leads from the folder that holds `path`.
pub fn beside(path: &str, relative: &str) -> String {
    let folder = if relative.starts_with('/') {
        ""
    } else {
        split(path).0
    };
    normalise(&format!("{folder}/{relative}"))
}

fn invalid(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}

fn ensure_room(members: usize) -> io::Result<()> {
    if members < MAX_MEMBERS {
        Ok(())
    } else {
        Err(invalid("it has more than the limit of 5,000,000 members"))
    }
}

//! The members of a container, and how many there may be.

use std::io;

use crate::error::invalid;

/// The most members that one container may have. The torch wheel has 13,000.
pub const MAX_MEMBERS: usize = 5_000_000;

/// A member of a container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Relative, with `/` between its parts.
    pub path: String,
    /// Its size in bytes, unpacked; 0 for a link.
    pub size: u64,
    /// What it leads to, if it is a link.
    pub link: Option<Link>,
    /// Only tar archives list their folders, which in an image's layer replace files.
    pub is_folder: bool,
}

/// An entry whose bytes are another's, named from the container's root.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Link {
    /// A symbolic link to this path.
    Symbolic(String),
    /// Another name of the file at this path.
    Hard(String),
    /// A symbolic link on disk that leads to nothing.
    Dangling,
}

impl Entry {
    pub(crate) fn file(path: String, size: u64) -> Self {
        Self {
            path,
            size,
            link: None,
            is_folder: false,
        }
    }
}

pub(crate) fn ensure_room(members: usize) -> io::Result<()> {
    if members < MAX_MEMBERS {
        Ok(())
    } else {
        Err(invalid("it has more than the limit of 5,000,000 members"))
    }
}

//! Why a file of a build could not be read.

use std::{io, path::PathBuf};

/// Each message follows the name of its file.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The file could not be opened or read.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// Its ELF or archive structure is wrong.
    #[error("it is damaged: {0}")]
    Damaged(#[from] object::Error),
    /// It ends early.
    #[error("it is truncated")]
    Truncated,
    /// It names the same bytes far more often than a compiler would.
    #[error("it is damaged: its sections or names overlap")]
    Overlapping,
    /// Its `.eh_frame` section does not add up.
    #[error("it is damaged: a relocation lies outside its unwind tables")]
    Frames,
    /// It is named as an object, and is in another format.
    #[error("it is not an ELF object; Mach-O and COFF are not read")]
    NotElf,
    /// A thin archive names an object that is not there.
    #[error("its member {} is missing", .0.display())]
    MemberMissing(PathBuf),
    /// The folder has nothing to read.
    #[error("it holds no ELF object or static archive")]
    NoObjects,
}

//! Bytes that stay in memory while they are few, and are a mapped file otherwise. This keeps the
//! memory of a run apart from the size of its libraries.

use std::{
    fs,
    io::{self, Read, Write},
    ops::Deref,
    path::Path,
};

use memmap2::Mmap;
use tempfile::{SpooledData, SpooledTempFile};

use crate::error::{Result, unreadable};

const MOST_IN_MEMORY: usize = 8 << 20;
const COPY_BUFFER: usize = 256 << 10;

/// Somewhere to write, which moves into `folder` when it grows.
pub(crate) fn new(folder: &Path) -> SpooledTempFile {
    SpooledTempFile::new_in(MOST_IN_MEMORY, folder)
}

/// What was written to a spool, or what a file holds.
pub(crate) enum Bytes {
    InMemory(Vec<u8>),
    Mapped(Mmap),
}

impl Bytes {
    pub fn of_spool(spool: SpooledTempFile) -> Result<Self> {
        match spool.into_inner() {
            SpooledData::InMemory(cursor) => Ok(Self::InMemory(cursor.into_inner())),
            SpooledData::OnDisk(file) => Self::map(&file),
        }
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        Self::map(&fs::File::open(path).map_err(unreadable)?)
    }

    /// All that `source` gives.
    pub fn read(source: impl Read, scratch: &Path) -> Result<Self> {
        let mut spool = new(scratch);
        copy(source, &mut spool)?;
        Self::of_spool(spool)
    }

    fn map(file: &fs::File) -> Result<Self> {
        let mapped = kernfit_archive::map(file);
        mapped.map(Self::Mapped).map_err(unreadable)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::InMemory(bytes) => bytes,
            Self::Mapped(bytes) => bytes,
        }
    }
}

/// Like [`io::copy`], but a damaged input and a full disk are different errors.
pub(crate) fn copy(mut source: impl Read, target: &mut impl Write) -> Result<u64> {
    let (mut buffer, mut copied) = (vec![0; COPY_BUFFER], 0);
    loop {
        let read = match source.read(&mut buffer) {
            Ok(0) => return Ok(copied),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read.map_err(unreadable)?,
        };
        target.write_all(&buffer[..read])?;
        copied += read as u64;
    }
}

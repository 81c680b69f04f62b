//! Bytes that can be read at any offset, and ranges of them that threads read side by side.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

/// A file on disk, in memory or on a server.
pub trait ReadAt: Send + Sync {
    /// Its size in bytes.
    fn size(&self) -> u64;

    /// Fills the start of `buffer` with the bytes at `offset`, and says how many those are.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;

    /// One pass over `range`, where that costs less than many reads at offsets.
    fn in_one_pass(&self, _range: Range<u64>) -> Option<Box<dyn Read + '_>> {
        None
    }
}

struct OnDisk {
    file: File,
    size: u64,
}

impl ReadAt for OnDisk {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::read_at(&self.file, buffer, offset);
        #[cfg(windows)]
        return std::os::windows::fs::FileExt::seek_read(&self.file, buffer, offset);
    }
}

impl ReadAt for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.get(offset as usize..).unwrap_or_default().read(buffer)
    }
}

/// All of `file`, for the few commands that go back and forth in it.
#[allow(unsafe_code, reason = "gigabytes are not copied to be read")]
pub fn map(file: &File) -> io::Result<memmap2::Mmap> {
    // SAFETY: kernfit never writes to a file that it maps. If another program does, the bytes are
    // wrong but every access is still bounds-checked.
    unsafe { memmap2::Mmap::map(file) }
}

/// A range of a [`ReadAt`], with a position of its own.
#[derive(Clone)]
pub struct Slice {
    source: Arc<dyn ReadAt>,
    start: u64,
    len: u64,
    position: u64,
    meter: Option<Arc<AtomicU64>>,
}

impl Slice {
    /// The whole of `source`.
    pub fn new(source: Arc<dyn ReadAt>) -> Self {
        Self {
            len: source.size(),
            source,
            start: 0,
            position: 0,
            meter: None,
        }
    }

    /// The whole of the file at `path`.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        Ok(Self::new(Arc::new(OnDisk { file, size })))
    }

    /// Adds every byte that is read from it, or from its parts, to `meter`.
    #[must_use]
    pub fn metered(self, meter: Arc<AtomicU64>) -> Self {
        Self {
            meter: Some(meter),
            ..self
        }
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// `None` if the range reaches past the end.
    pub fn part(&self, offset: u64, len: u64) -> Option<Self> {
        let fits = offset.checked_add(len)? <= self.len;
        fits.then(|| Self {
            start: self.start + offset,
            len,
            position: 0,
            ..self.clone()
        })
    }

    /// One pass over it, where that costs its source less than many reads at offsets.
    pub(crate) fn in_one_pass(&self) -> Option<Box<dyn Read + '_>> {
        self.source.in_one_pass(self.start..self.start + self.len)
    }

    /// The same range, with its position at the start.
    pub(crate) fn rewound(&self) -> Self {
        Self {
            position: 0,
            ..self.clone()
        }
    }
}

impl Read for Slice {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.len.saturating_sub(self.position);
        let wanted = left.min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let offset = self.start + self.position;
        let read = self.source.read_at(offset, &mut buffer[..wanted])?;
        if read == 0 {
            return Err(io::Error::other(
                "the file became shorter while it was being read",
            ));
        }
        self.position += read as u64;
        if let Some(meter) = &self.meter {
            meter.fetch_add(read as u64, Ordering::Relaxed);
        }
        Ok(read)
    }
}

impl Seek for Slice {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(delta) => self.len.checked_add_signed(delta),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
        };
        self.position =
            position.ok_or_else(|| io::Error::other("an offset lies outside the file"))?;
        Ok(self.position)
    }
}

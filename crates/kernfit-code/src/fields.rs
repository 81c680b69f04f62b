//! The one checked way to take numbers, ranges and payloads from a stranger's file.

use std::{cell::Cell, io::Read};

use kernfit_archive::Stream;
use object::pod::{self, Pod};

use crate::error::{Result, damaged, ensure};

/// The most that one image may take in memory. The largest seen in real libraries is 43 MB.
pub const MAX_IMAGE_BYTES: u64 = 1 << 30;
const CUT_SHORT: &str = "it is cut short";

/// Little-endian fields at byte offsets.
pub trait Fields {
    /// The `len` bytes at `offset`, or an error if they reach past the end.
    fn range(&self, offset: u64, len: u64) -> Result<&[u8]>;

    /// The `N` bytes at `offset`.
    fn array<const N: usize>(&self, offset: u64) -> Result<[u8; N]> {
        self.range(offset, N as u64)?
            .try_into()
            .map_err(|_| damaged(CUT_SHORT))
    }

    /// The 16-bit number at `offset`.
    fn u16_at(&self, offset: u64) -> Result<u16> {
        self.array(offset).map(u16::from_le_bytes)
    }

    /// The 32-bit number at `offset`.
    fn u32_at(&self, offset: u64) -> Result<u32> {
        self.array(offset).map(u32::from_le_bytes)
    }

    /// The 64-bit number at `offset`.
    fn u64_at(&self, offset: u64) -> Result<u64> {
        self.array(offset).map(u64::from_le_bytes)
    }
}

impl Fields for [u8] {
    fn range(&self, offset: u64, len: u64) -> Result<&[u8]> {
        let bounds = usize::try_from(offset).ok().zip(usize::try_from(len).ok());
        bounds
            .and_then(|(offset, len)| self.get(offset..)?.get(..len))
            .ok_or_else(|| damaged(CUT_SHORT))
    }
}

/// The record of a standard format that `bytes` begin with.
pub(crate) fn record<T: Pod>(bytes: &[u8]) -> Result<&T> {
    let (record, _) = pod::from_bytes(bytes).map_err(|()| damaged(CUT_SHORT))?;
    Ok(record)
}

/// The `count` records of a standard format at `offset`.
pub(crate) fn records<T: Pod>(bytes: &[u8], offset: u64, count: u64) -> Result<&[T]> {
    let table = bytes.range(offset, count.saturating_mul(size_of::<T>() as u64))?;
    pod::slice_from_all_bytes(table).map_err(|()| damaged(CUT_SHORT))
}

/// The bytes before the first NUL.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

pub(crate) fn add(offset: u64, len: u64) -> Result<u64> {
    offset
        .checked_add(len)
        .ok_or_else(|| damaged("a size is impossibly large"))
}

pub(crate) fn within_limit(len: u64) -> Result<usize> {
    ensure(
        len <= MAX_IMAGE_BYTES,
        "a piece of it is larger than the limit of 1 GiB",
    )?;
    Ok(len as usize)
}

/// Exactly the next `len` bytes, which stay unread.
pub(crate) fn ahead<'s>(stream: &'s mut Stream<'_>, len: u64) -> Result<&'s [u8]> {
    stream.peek(within_limit(len)?)?.range(0, len)
}

pub(crate) fn advance(stream: &mut Stream<'_>, offset: u64) -> Result<()> {
    ensure(offset >= stream.position(), "its parts overlap")?;
    ensure(stream.skip_to(offset)?, CUT_SHORT)
}

thread_local! {
    /// The room of the last payload. A library unpacks to gigabytes, and fresh pages for each image
    /// would take a third of the time.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}
const MOST_SPARE_BYTES: usize = 64 << 20;

/// An image that is unpacked only as far as its reader needs.
pub(crate) struct Payload<'a> {
    reader: Box<dyn Read + 'a>,
    pub bytes: Vec<u8>,
    pub complete: bool,
}

impl<'a> Payload<'a> {
    /// Within one zstd block.
    const FIRST_STEP: u64 = 64 << 10;

    pub fn new(reader: impl Read + 'a) -> Result<Self> {
        let mut payload = Self {
            reader: Box::new(reader),
            bytes: SPARE.take(),
            complete: false,
        };
        payload.read_more()?;
        Ok(payload)
    }

    /// An image that `unpack` writes at once, into room for `size` bytes.
    pub fn whole(
        size: u64,
        unpack: impl FnOnce(&mut Vec<u8>) -> std::io::Result<usize>,
    ) -> Result<Self> {
        let mut bytes = SPARE.take();
        bytes.reserve(within_limit(size)?);
        unpack(&mut bytes)
            .map_err(|error| damaged(format!("the compressed code does not unpack: {error}")))?;
        Ok(Self {
            reader: Box::new(std::io::empty()),
            bytes,
            complete: true,
        })
    }

    pub fn read_more(&mut self) -> Result<()> {
        let step = Self::FIRST_STEP.max(self.bytes.len() as u64 / 2);
        self.bytes.reserve(step as usize);
        let read = self.reader.by_ref().take(step).read_to_end(&mut self.bytes);
        self.complete = (read
            .map_err(|error| damaged(format!("the compressed code does not unpack: {error}")))?
            as u64)
            < step;
        within_limit(self.bytes.len() as u64).map(drop)
    }

    pub fn read_all(&mut self) -> Result<&[u8]> {
        while !self.complete {
            self.read_more()?;
        }
        Ok(&self.bytes)
    }
}

impl Drop for Payload<'_> {
    fn drop(&mut self) {
        if self.bytes.capacity() <= MOST_SPARE_BYTES {
            self.bytes.clear();
            SPARE.set(std::mem::take(&mut self.bytes));
        }
    }
}

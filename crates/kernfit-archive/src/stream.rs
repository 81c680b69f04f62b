//! One forward pass over a file or an archive member, with look-ahead and bounded memory.

use std::{
    borrow::Cow,
    cell::OnceCell,
    io::{self, BufRead, Read, Seek, SeekFrom},
    ops::Range,
    sync::Arc,
};

use crate::{progress::Progress, slice::Slice};

/// Most members are dismissed by their first bytes, and readers hop from header to header, so
/// reads start small and grow.
const FIRST_READ: usize = 4 << 10;
const LARGEST_READ: usize = 256 << 10;
const MOST_RESERVED: u64 = 64 << 20;
/// How far back [`Stream::keep`] can reach.
pub const HISTORY: usize = 32 << 10;

enum Source<'a> {
    File(Slice),
    Memory(io::Cursor<&'a [u8]>),
    Sequential(Box<dyn Read + 'a>),
}

impl Source<'_> {
    fn read(&mut self, buffer: &mut [u8], failure: &OnceCell<String>) -> io::Result<usize> {
        let read = match self {
            Self::File(slice) => slice.read(buffer),
            Self::Memory(bytes) => bytes.read(buffer),
            Self::Sequential(reader) => reader.read(buffer),
        };
        match read {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => self.read(buffer, failure),
            read => read.inspect_err(|error| drop(failure.set(error.to_string()))),
        }
    }
}

/// Bytes that are remembered as they pass.
struct Excerpt {
    range: Range<u64>,
    bytes: Vec<u8>,
}

impl Excerpt {
    fn offer(&mut self, offset: u64, bytes: &[u8]) {
        let next = self.range.start + self.bytes.len() as u64;
        let end = self.range.end.min(offset + bytes.len() as u64);
        if (offset..end).contains(&next) {
            // Growing step by step would copy tens of megabytes. Room that stays unused costs nothing.
            if self.bytes.is_empty() {
                let _ = self
                    .bytes
                    .try_reserve_exact((self.range.end - next).min(MOST_RESERVED) as usize);
            }
            self.bytes
                .extend_from_slice(&bytes[(next - offset) as usize..(end - offset) as usize]);
        }
    }
}

/// The offset after the last of `bytes` that is not zero, where they begin at `offset`.
fn content_end(offset: u64, bytes: &[u8]) -> Option<u64> {
    let last = bytes.iter().rposition(|byte| *byte != 0)?;
    Some(offset + last as u64 + 1)
}

/// Bytes that are read from start to end, whatever their source.
pub struct Stream<'a> {
    source: Source<'a>,
    buffer: Vec<u8>,
    /// The offset in the source of `buffer[0]`.
    base: u64,
    cursor: usize,
    filled: usize,
    next_read: usize,
    ended: bool,
    /// The offset after the last byte read that is not zero.
    content_end: u64,
    excerpts: Vec<Excerpt>,
    /// Why a read of the source failed. After that, every read does.
    failure: OnceCell<String>,
    progress: Option<Arc<Progress>>,
}

impl<'a> Stream<'a> {
    fn over(source: Source<'a>) -> Self {
        Self {
            source,
            buffer: Vec::new(),
            base: 0,
            cursor: 0,
            filled: 0,
            next_read: FIRST_READ,
            ended: false,
            content_end: 0,
            excerpts: Vec::new(),
            failure: OnceCell::new(),
            progress: None,
        }
    }

    /// Over a file, in which it jumps where it can.
    pub fn file(slice: Slice) -> Self {
        Self::over(Source::File(slice))
    }

    /// Over bytes that are in memory.
    pub fn memory(bytes: &'a [u8]) -> Self {
        Self::over(Source::Memory(io::Cursor::new(bytes)))
    }

    /// Over a source that cannot seek, such as a pipe or a decoder.
    pub fn sequential(reader: impl Read + 'a) -> Self {
        Self::over(Source::Sequential(Box::new(reader)))
    }

    /// Makes every read fail once `progress` is cancelled.
    pub fn stop_with(&mut self, progress: &Arc<Progress>) {
        self.progress = Some(Arc::clone(progress));
    }

    /// The size of the source, where it allows random access.
    pub fn size(&self) -> Option<u64> {
        match &self.source {
            Source::File(slice) => Some(slice.size()),
            Source::Memory(bytes) => Some(bytes.get_ref().len() as u64),
            Source::Sequential(_) => None,
        }
    }

    /// The whole source, where it can be read at any offset.
    pub fn as_file(&self) -> Option<Slice> {
        match &self.source {
            Source::File(slice) => Some(slice.rewound()),
            Source::Memory(_) | Source::Sequential(_) => None,
        }
    }

    /// The offset of the next byte.
    pub fn position(&self) -> u64 {
        self.base + self.cursor as u64
    }

    /// Fails if any read of the source has. A parser may have taken that for bytes that it does
    /// not know, so whoever opens a stream asks this before trusting what was found in it.
    pub fn ensure_intact(&self) -> io::Result<()> {
        if let Some(progress) = &self.progress {
            progress.ensure_running()?;
        }
        let failure = self.failure.get().cloned();
        failure.map_or(Ok(()), |cause| Err(io::Error::other(cause)))
    }

    fn fill(&mut self) -> io::Result<()> {
        self.ensure_intact()?;
        if self.buffer.len() - self.filled < self.next_read {
            // Moving the tail down only pays once it frees as much as it moves.
            let spent = self.cursor.saturating_sub(HISTORY);
            if spent >= self.filled - spent {
                self.buffer.copy_within(spent..self.filled, 0);
                self.base += spent as u64;
                self.cursor -= spent;
                self.filled -= spent;
            }
            self.buffer
                .resize(self.buffer.len().max(self.filled + self.next_read), 0);
        }
        let space = &mut self.buffer[self.filled..self.filled + self.next_read];
        let read = self.source.read(space, &self.failure)?;
        for excerpt in &mut self.excerpts {
            excerpt.offer(self.base + self.filled as u64, &space[..read]);
        }
        self.content_end =
            content_end(self.base + self.filled as u64, &space[..read]).unwrap_or(self.content_end);
        self.filled += read;
        self.ended = read == 0;
        if read == self.next_read {
            self.next_read = (self.next_read * 2).min(LARGEST_READ);
        }
        Ok(())
    }

    /// Everything buffered ahead: at least `len` bytes, unless the source ends first.
    pub fn peek_at_least(&mut self, len: usize) -> io::Result<&[u8]> {
        while self.filled - self.cursor < len && !self.ended {
            self.fill()?;
        }
        Ok(&self.buffer[self.cursor..self.filled])
    }

    /// The next `len` bytes, or fewer if the source ends first.
    pub fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        let ahead = self.peek_at_least(len)?;
        Ok(&ahead[..len.min(ahead.len())])
    }

    /// Up to `len` of the bytes that it has just passed. A jump in a file forgets them.
    pub fn behind(&self, len: usize) -> &[u8] {
        &self.buffer[self.cursor.saturating_sub(len)..self.cursor]
    }

    /// Moves forward to `offset`, and says whether the source reaches that far.
    pub fn skip_to(&mut self, offset: u64) -> io::Result<bool> {
        while offset > self.base + self.filled as u64 {
            self.cursor = self.filled;
            if self.ended {
                return Ok(false);
            }
            let size = self.size().unwrap_or(u64::MAX);
            let source: &mut dyn Seek = match &mut self.source {
                Source::File(slice) => slice,
                Source::Memory(bytes) => bytes,
                Source::Sequential(_) => {
                    self.fill()?;
                    continue;
                }
            };
            self.base = source.seek(SeekFrom::Start(offset.min(size)))?;
            (self.cursor, self.filled, self.next_read) = (0, 0, FIRST_READ);
            self.ended = offset >= size;
        }
        self.cursor = self.cursor.max(offset.saturating_sub(self.base) as usize);
        Ok(true)
    }

    /// The offset from which the source holds only zeros. A sequential one has to be at its end.
    pub fn final_zeros(&self) -> io::Result<u64> {
        let Some(mut end) = self.size() else {
            return Ok(self.content_end);
        };
        let mut step = FIRST_READ as u64;
        while end > 0 {
            let start = end.saturating_sub(step);
            let bytes = self.bytes_at(start, end - start).unwrap_or_default();
            self.ensure_intact()?;
            if let Some(offset) = content_end(start, &bytes) {
                return Ok(offset);
            }
            (end, step) = (start, LARGEST_READ as u64);
        }
        Ok(0)
    }

    /// Asks that `range` be available from [`Self::bytes_at`] once the stream has passed it.
    pub fn keep(&mut self, range: Range<u64>) {
        if matches!(self.source, Source::Sequential(_)) {
            let mut excerpt = Excerpt {
                range: range.start.max(self.base)..range.end,
                bytes: Vec::new(),
            };
            excerpt.offer(self.base, &self.buffer[..self.filled]);
            self.excerpts.push(excerpt);
        }
    }

    /// Any range of a file; of a sequential source, only what was kept. A failed read gives
    /// `None` too, and [`Self::ensure_intact`] then tells the two apart.
    pub fn bytes_at(&self, offset: u64, len: u64) -> Option<Cow<'_, [u8]>> {
        if let Source::File(slice) = &self.source {
            let mut part = slice.part(offset, len)?;
            let mut bytes = vec![0; usize::try_from(len).ok()?];
            let read = part.read_exact(&mut bytes);
            let read = read.map_err(|error| self.failure.set(error.to_string()));
            return read.ok().map(|()| bytes.into());
        }
        let whole = match &self.source {
            Source::Memory(bytes) => Some((0, *bytes.get_ref())),
            _ => None,
        };
        let kept = self.excerpts.iter();
        let kept = kept.map(|excerpt| (excerpt.range.start, &excerpt.bytes[..]));
        whole.into_iter().chain(kept).find_map(|(first, bytes)| {
            let start = usize::try_from(offset.checked_sub(first)?).ok()?;
            bytes
                .get(start..)?
                .get(..usize::try_from(len).ok()?)
                .map(Cow::Borrowed)
        })
    }
}

impl Slice {
    /// A stream over it, in the way that suits its source.
    pub fn stream(&self) -> Stream<'_> {
        self.in_one_pass()
            .map_or_else(|| Stream::file(self.rewound()), Stream::sequential)
    }
}

impl BufRead for Stream<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.peek_at_least(1)
    }

    fn consume(&mut self, len: usize) {
        self.cursor = (self.cursor + len).min(self.filled);
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Streams nest, and the outer ones need not copy what nobody will look back at.
        if matches!(self.source, Source::Sequential(_))
            && self.cursor == self.filled
            && self.excerpts.is_empty()
            && buffer.len() >= HISTORY
        {
            self.ensure_intact()?;
            let read = self.source.read(buffer, &self.failure)?;
            self.content_end = content_end(self.base + self.filled as u64, &buffer[..read])
                .unwrap_or(self.content_end);
            self.base += (self.filled + read) as u64;
            (self.cursor, self.filled) = (0, 0);
            return Ok(read);
        }
        let read = self.fill_buf()?.read(buffer)?;
        self.consume(read);
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_and_pipes_give_the_same_bytes() {
        let data: Vec<u8> = (0..3_000_000u32).map(|index| (index % 251) as u8).collect();
        for mut stream in [
            Stream::sequential(&data[..]),
            Stream::memory(&data),
            Stream::file(Slice::new(Arc::new(data.clone()))),
        ] {
            stream.keep(1_000_000..1_600_000);
            assert!(stream.skip_to(900_000).unwrap());
            assert_eq!(stream.peek(700_001).unwrap(), &data[900_000..1_600_001]);
            assert!(stream.skip_to(2_999_990).unwrap());
            assert_eq!(stream.peek(100).unwrap(), &data[2_999_990..]);
            assert!(stream.skip_to(3_000_000).unwrap() && !stream.skip_to(3_000_001).unwrap());
            assert_eq!(stream.position(), 3_000_000);
            assert_eq!(
                stream.bytes_at(1_500_000, 100_000).unwrap(),
                &data[1_500_000..1_600_000]
            );
        }
    }
}

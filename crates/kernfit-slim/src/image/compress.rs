//! Compressing a layer or an archive. The bytes depend neither on the time nor on the machine.

use std::io::{self, Write};

use flate2::{Crc, write::DeflateEncoder};
use kernfit_archive::Compression;
use rayon::prelude::*;

/// Deflate, with no name, no time and an unknown system (RFC 1952).
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// An empty block that is marked as the last (RFC 1951).
const LAST_DEFLATE_BLOCK: [u8; 2] = [3, 0];
/// Each is compressed without knowledge of the others. Deflate looks back only 32 kB anyway.
const BLOCK_SIZE: usize = 1 << 20;
const BLOCKS_AT_ONCE: usize = 32;

/// The compressions that every container runtime reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Plain,
    Gzip,
    Zstd,
}

impl Codec {
    /// `None` for bzip2 and xz, which only `docker load` takes.
    pub(super) fn of(compression: Option<Compression>) -> Option<Self> {
        match compression {
            None => Some(Self::Plain),
            Some(Compression::Gzip) => Some(Self::Gzip),
            Some(Compression::Zstd) => Some(Self::Zstd),
            Some(Compression::Bzip2 | Compression::Xz) => None,
        }
    }

    /// Compresses all that `fill` writes into `target`.
    pub(super) fn encode<T, E: From<io::Error>>(
        self,
        target: &mut dyn Write,
        fill: impl FnOnce(&mut dyn Write) -> Result<T, E>,
    ) -> Result<T, E> {
        let filled = match self {
            Self::Plain => fill(target)?,
            Self::Gzip => {
                let mut encoder = ParallelGzip::new(&mut *target)?;
                let filled = fill(&mut encoder)?;
                encoder.finish()?;
                filled
            }
            Self::Zstd => {
                let mut encoder =
                    zstd::Encoder::new(&mut *target, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                let filled = fill(&mut encoder)?;
                encoder.finish()?;
                filled
            }
        };
        target.flush()?;
        Ok(filled)
    }
}

/// One gzip stream whose blocks are compressed side by side, as pigz does.
struct ParallelGzip<W> {
    target: W,
    waiting: Vec<u8>,
    checksum: Crc,
}

impl<W: Write> ParallelGzip<W> {
    fn new(mut target: W) -> io::Result<Self> {
        target.write_all(&GZIP_HEADER)?;
        Ok(Self {
            target,
            waiting: Vec::new(),
            checksum: Crc::new(),
        })
    }

    fn compress_waiting(&mut self) -> io::Result<()> {
        let compress = |block: &[u8]| {
            let mut encoder = DeflateEncoder::new(Vec::new(), flate2::Compression::default());
            encoder.write_all(block)?;
            // This ends on a whole byte, and leaves the stream open for the next block.
            encoder.flush()?;
            Ok(std::mem::take(encoder.get_mut()))
        };
        let blocks = self.waiting.par_chunks(BLOCK_SIZE).map(compress);
        for block in blocks.collect::<io::Result<Vec<_>>>()? {
            self.target.write_all(&block)?;
        }
        self.checksum.update(&self.waiting);
        self.waiting.clear();
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        self.compress_waiting()?;
        self.target.write_all(&LAST_DEFLATE_BLOCK)?;
        let trailer = [self.checksum.sum(), self.checksum.amount()].map(u32::to_le_bytes);
        self.target.write_all(trailer.as_flattened())
    }
}

impl<W: Write> Write for ParallelGzip<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const FULL: usize = BLOCK_SIZE * BLOCKS_AT_ONCE;
        let taken = bytes.len().min(FULL - self.waiting.len());
        self.waiting.extend_from_slice(&bytes[..taken]);
        if self.waiting.len() == FULL {
            self.compress_waiting()?;
        }
        Ok(taken)
    }

    /// Blocks end only at fixed sizes, so that the bytes do not depend on who flushes when.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn gzip_is_one_stream_of_any_length() {
        for length in [0, 1, BLOCK_SIZE, BLOCK_SIZE * BLOCKS_AT_ONCE + 7] {
            let bytes = b"0123456".repeat(length / 7 + 1)[..length].to_vec();
            let (mut packed, mut unpacked) = (Vec::new(), Vec::new());
            (Codec::Gzip.encode(&mut packed, |target| target.write_all(&bytes))).unwrap();
            let mut first_stream = flate2::read::GzDecoder::new(&packed[..]);
            first_stream.read_to_end(&mut unpacked).unwrap();
            assert!(unpacked == bytes, "{length}");
        }
    }
}

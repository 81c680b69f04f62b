//! Telling archives and compressed streams by their first bytes.

use std::io::{self, BufRead, Read};

/// Enough to hold a tar header.
pub const HEAD: usize = 512;

/// A kind of file that holds other files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A zip archive, such as a wheel.
    Zip,
    /// A tar archive without compression.
    Tar,
    /// A static library or a Debian package.
    Ar,
    /// An `ar` archive whose members are other files.
    ThinAr,
    /// One compressed stream, which usually holds a tar archive.
    Compressed(Compression),
}

/// How a whole stream is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// `.gz`, with one member or several.
    Gzip,
    /// `.bz2`.
    Bzip2,
    /// `.xz`.
    Xz,
    /// `.zst`.
    Zstd,
}

impl Format {
    /// That of the file whose first [`HEAD`] bytes these are.
    pub fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            [0x1f, 0x8b, 8, ..] => Self::Compressed(Compression::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => {
                Self::Compressed(Compression::Bzip2)
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Compressed(Compression::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Self::Compressed(Compression::Zstd)
            }
            _ if head.starts_with(b"!<arch>\n") => Self::Ar,
            _ if head.starts_with(b"!<thin>\n") => Self::ThinAr,
            _ if head.get(257..262) == Some(b"ustar") => Self::Tar,
            _ => return None,
        })
    }
}

impl Compression {
    /// Unpacks `input` as it is read.
    pub fn decoder<'a>(self, input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new(input, true)),
            Self::Zstd => Box::new(zstd_decoder(input)?),
        })
    }
}

/// The compression that `source` begins with, and a reader of what it unpacks to.
pub fn unpack<'a>(
    mut source: impl BufRead + 'a,
) -> io::Result<(Option<Compression>, Box<dyn Read + 'a>)> {
    let mut head = Vec::new();
    source.by_ref().take(HEAD as u64).read_to_end(&mut head)?;
    let format = Format::of(&head);
    let whole = io::Cursor::new(head).chain(source);
    Ok(match format {
        Some(Format::Compressed(compression)) => (Some(compression), compression.decoder(whole)?),
        _ => (None, Box::new(whole)),
    })
}

/// A zstd decoder that takes large windows: clang makes a bundle's window as large as the bundle.
pub fn zstd_decoder<R: BufRead>(input: R) -> io::Result<zstd::Decoder<'static, R>> {
    let mut decoder = zstd::Decoder::with_buffer(input)?;
    decoder.window_log_max(31)?;
    Ok(decoder)
}

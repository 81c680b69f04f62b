//! Offload bundles. A compressed one is unpacked, rebuilt, and packed in the version that it had.

use std::{borrow::Cow, io::Write, ops::BitOr};

use itertools::Itertools;
use kernfit_archive::Stream;
use kernfit_code::{
    fields::Fields,
    hip::bundle::{self, CompressedHeader, Entry},
};
use md5::{Digest, Md5};

use super::packing::{flagged, pad, unpack_all, zstd_frame};
use crate::{
    error::{Result, well_formed},
    policy::BUNDLE_VERSION,
};

/// Clang starts each code object on a page, unless it is told otherwise.
const PAGE: u64 = 4096;
/// In GiB, and so within the 32-bit sizes of versions 1 and 2.
const LARGEST_UNPACKED: u64 = 3;
/// A row of the table has an offset, a size and the length of the id that follows it.
const ROW_SIZE: usize = 3 * size_of::<u64>();
const VERSION_2_HEADER_SIZE: u32 = 24;
const VERSION_3_HEADER_SIZE: u64 = 32;
/// A compressed bundle has so much of the MD5 hash of its contents.
const HASH_SIZE: usize = 8;

pub(crate) struct Bundle<'data> {
    pub bytes: &'data [u8],
    compressed: Option<CompressedHeader>,
}

struct Plain<'data> {
    bytes: Cow<'data, [u8]>,
    entries: Vec<Entry>,
    /// Positions in `entries` of the unit's images, which are in the order of their bytes.
    images: Vec<usize>,
}

impl Plain<'_> {
    fn payload(&self, entry: &Entry) -> Result<&[u8]> {
        let offset = if entry.size == 0 { 0 } else { entry.offset };
        Ok(self.bytes.range(offset, entry.size)?)
    }

    /// The entries that stay, in the table's order. The host's entry always does.
    fn kept(&self, keep: &[bool]) -> Result<Vec<&Entry>> {
        well_formed(
            self.images.len() == keep.len(),
            "a bundle's entries do not add up",
        )?;
        let mut stays = vec![true; self.entries.len()];
        for (position, keep) in self.images.iter().zip(keep) {
            stays[*position] = *keep;
        }
        Ok(flagged(&self.entries, &stays).collect())
    }

    fn rebuild(&self, keep: &[bool]) -> Result<Vec<u8>> {
        let kept = self.kept(keep)?;
        let offset = |position: &usize| self.entries[*position].offset;
        let offset_bits = self.images.iter().map(offset).fold(PAGE, u64::bitor);
        let alignment = 1 << offset_bits.trailing_zeros();
        let mut table = bundle::MAGIC.to_vec();
        table.extend((kept.len() as u64).to_le_bytes());
        let rows: usize = kept.iter().map(|entry| ROW_SIZE + entry.id.len()).sum();
        let mut bytes = vec![0; table.len() + rows];
        for entry in kept {
            pad(&mut bytes, alignment);
            for field in [bytes.len() as u64, entry.size, entry.id.len() as u64] {
                table.extend(field.to_le_bytes());
            }
            table.extend(entry.id.as_bytes());
            bytes.extend_from_slice(self.payload(entry)?);
        }
        bytes[..table.len()].copy_from_slice(&table);
        Ok(bytes)
    }
}

impl<'data> Bundle<'data> {
    pub fn parse(bytes: &'data [u8]) -> Result<Self> {
        let is_compressed = bytes.starts_with(bundle::COMPRESSED_MAGIC);
        let compressed = is_compressed
            .then(|| CompressedHeader::parse(bytes))
            .transpose()?;
        let size = match compressed {
            Some(CompressedHeader {
                total_size: Some(size),
                ..
            }) => size,
            // Version 1 ends where its stream does.
            Some(header) => {
                let mut rest = bytes.get(header.header_size as usize..).unwrap_or_default();
                unpack_all(header.unpack(&mut rest)?, LARGEST_UNPACKED)?;
                (bytes.len() - rest.len()) as u64
            }
            None => {
                let (entries, table_size) = bundle::table(&mut Stream::memory(bytes))?;
                let filled = entries.iter().filter(|entry| entry.size > 0);
                filled.fold(table_size, |end, entry| {
                    end.max(entry.offset.saturating_add(entry.size))
                })
            }
        };
        Ok(Self {
            bytes: bytes.range(0, size)?,
            compressed,
        })
    }

    fn plain(&self) -> Result<Plain<'data>> {
        let bytes = match self.compressed {
            Some(header) => {
                let stored = &self.bytes[header.header_size as usize..];
                Cow::Owned(unpack_all(header.unpack(stored)?, LARGEST_UNPACKED)?)
            }
            None => self.bytes.into(),
        };
        let (entries, _) = bundle::table(&mut Stream::memory(&bytes))?;
        let is_image = |entry: &Entry| entry.size > 0 && bundle::target_of(&entry.id).is_some();
        let mut images = entries.iter().positions(is_image).collect_vec();
        images.sort_by_key(|position| entries[*position].offset);
        Ok(Plain {
            bytes,
            entries,
            images,
        })
    }

    /// `None` if there is nothing to change.
    pub fn rewrite(&self, keep: &[bool], compress: bool) -> Result<Option<Vec<u8>>> {
        if self.compressed.is_some() && !keep.contains(&false) {
            return Ok(None);
        }
        let plain = self.plain()?.rebuild(keep)?;
        Ok(Some(match self.compressed {
            Some(header) => pack(&plain, header.version, header.zstd)?,
            None if compress && plain.len() as u64 <= LARGEST_UNPACKED << 30 => {
                pack(&plain, BUNDLE_VERSION, true)?
            }
            None => plain,
        }))
    }

    pub fn holds(&self, original: &Self, keep: &[bool]) -> Result<bool> {
        let (old, new) = (original.plain()?, self.plain()?);
        let kept = old.kept(keep)?;
        let mut same = kept.len() == new.entries.len();
        for (before, after) in kept.into_iter().zip(&new.entries) {
            same &= before.id == after.id && old.payload(before)? == new.payload(after)?;
        }
        Ok(same)
    }
}

fn pack(plain: &[u8], version: u16, zstd: bool) -> Result<Vec<u8>> {
    let stream = if zstd {
        zstd_frame(plain, true)?
    } else {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(plain)?;
        encoder.finish()?
    };
    let mut bytes = bundle::COMPRESSED_MAGIC.to_vec();
    bytes.extend(version.to_le_bytes());
    bytes.extend(u16::from(zstd).to_le_bytes());
    let (stored, unpacked) = (stream.len() as u64, plain.len() as u64);
    match version {
        1 => {}
        2 => bytes.extend((VERSION_2_HEADER_SIZE + stored as u32).to_le_bytes()),
        _ => bytes.extend((VERSION_3_HEADER_SIZE + stored).to_le_bytes()),
    }
    match version {
        1 | 2 => bytes.extend((unpacked as u32).to_le_bytes()),
        _ => bytes.extend(unpacked.to_le_bytes()),
    }
    bytes.extend(&Md5::digest(plain)[..HASH_SIZE]);
    bytes.extend(stream);
    Ok(bytes)
}

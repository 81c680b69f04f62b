//! Fatbin containers. A kept entry is copied as it is; only a group has to be unpacked.

use std::borrow::Cow;

use kernfit_code::{
    cuda::{
        entry::{self, Entry},
        fatbin,
    },
    fields::Fields,
};

use super::packing::{flagged, pad, unpack_all, zstd_frame};
use crate::error::{Result, well_formed};

const ALIGNMENT: u64 = 8;
/// Where an entry's header has the fields that change.
const HEADER_SIZE_AT: usize = 4;
const STORED_SIZE_AT: usize = 8;
const COMPRESSED_SIZE_AT: usize = 16;
const FLAGS_AT: usize = 40;
const UNPACKED_SIZE_AT: usize = 56;
/// Where a container's header has the size of its entries.
const ENTRIES_SIZE_AT: usize = 8;
/// A group's table begins with the number of its members, and then its own size.
const TABLE_SIZE_AT: usize = 4;
const TABLE_HEAD_SIZE: u64 = 8;
const CODEC_FLAGS: u64 = entry::FLAG_LZ4 | entry::FLAG_ZSTD;

pub(crate) struct Fatbin<'data> {
    pub bytes: &'data [u8],
    entries: Vec<Stored<'data>>,
}

struct Stored<'data> {
    entry: Entry,
    header: &'data [u8],
    payload: &'data [u8],
    /// For a group, each member with its header.
    members: Option<Vec<(Entry, &'data [u8])>>,
}

impl<'data> Stored<'data> {
    fn images(&self) -> usize {
        self.members.as_ref().map_or(1, Vec::len)
    }

    fn unpacked(&self) -> Result<Cow<'data, [u8]>> {
        if self.entry.flags & CODEC_FLAGS == 0 {
            return Ok(self.payload.into());
        }
        unpack_all(fatbin::unpack(&self.entry, self.payload)?, 1).map(Cow::Owned)
    }

    /// Its images, from its unpacked payload.
    fn split<'a>(&self, unpacked: &'a [u8]) -> Result<Vec<&'a [u8]>> {
        let Some(members) = &self.members else {
            return Ok(vec![unpacked]);
        };
        let image = |(member, _): &(Entry, _)| image_of(member, unpacked);
        members.iter().map(image).collect()
    }

    fn is_compressible(&self) -> bool {
        matches!(self.entry.kind, entry::KIND_CUBIN | entry::KIND_PTX)
            && self.entry.flags & (entry::FLAG_ZSTD | entry::FLAG_OBFUSCATED) == 0
    }

    /// The group with only the flagged members, packed as it was.
    fn regrouped(&self, members: &[(Entry, &[u8])], keep: &[bool]) -> Result<Vec<u8>> {
        let old_stream = self.unpacked()?;
        // nvcc writes no group of one, so no driver has had to read one.
        if let [(member, header)] = flagged(members, keep).collect::<Vec<_>>()[..] {
            let mut header = header.to_vec();
            let size = header.len();
            put_u32(&mut header, HEADER_SIZE_AT, size);
            let flags = member.flags | self.entry.flags & CODEC_FLAGS;
            return pack(header, image_of(member, &old_stream)?, flags, false);
        }
        let table_at = self.entry.options_offset;
        well_formed(
            table_at >= entry::FIXED_SIZE,
            "a group's table is misplaced",
        )?;
        let mut header = self.header.range(0, table_at + TABLE_HEAD_SIZE)?.to_vec();
        let mut stream = Vec::new();
        for (member, member_header) in flagged(members, keep) {
            let start = header.len();
            header.extend_from_slice(member_header);
            put_u32(&mut header, start + HEADER_SIZE_AT, stream.len());
            stream.extend_from_slice(image_of(member, &old_stream)?);
            well_formed(
                stream.len() <= old_stream.len(),
                "a group's members overlap",
            )?;
        }
        let (size, table_at) = (header.len(), table_at as usize);
        put_u32(&mut header, HEADER_SIZE_AT, size);
        put_u32(&mut header, table_at, flagged(members, keep).count());
        put_u32(&mut header, table_at + TABLE_SIZE_AT, size - table_at);
        pack(header, &stream, self.entry.flags, true)
    }
}

impl<'data> Fatbin<'data> {
    pub fn parse(bytes: &'data [u8]) -> Result<Self> {
        let body = bytes.range(fatbin::HEADER_SIZE, fatbin::entries_size(bytes)?)?;
        let mut entries = Vec::new();
        let mut offset = 0;
        while offset < body.len() as u64 {
            let entry = Entry::parse(body.range(offset, entry::FIXED_SIZE)?)?;
            let header = body.range(offset, entry.header_size)?;
            let payload = body.range(offset + entry.header_size, entry.stored_size)?;
            let members = || -> Result<Vec<_>> {
                let members = entry.members(header)?.into_iter();
                members
                    .map(|(member, at)| Ok((member, header.range(at.start, at.end - at.start)?)))
                    .collect()
            };
            let members = (entry.kind == entry::KIND_GROUP)
                .then(members)
                .transpose()?;
            offset += entry.size();
            entries.push(Stored {
                entry,
                header,
                payload,
                members,
            });
        }
        Ok(Self {
            bytes: &bytes[..fatbin::HEADER_SIZE as usize + body.len()],
            entries,
        })
    }

    /// Each entry that keeps an image, with its own flags.
    fn kept<'a>(&'a self, mut keep: &'a [bool]) -> Result<Vec<(&'a Stored<'data>, &'a [bool])>> {
        let images: usize = self.entries.iter().map(Stored::images).sum();
        well_formed(images == keep.len(), "a fatbin's entries do not add up")?;
        let own = |stored: &'a Stored<'data>| {
            let (own, rest) = keep.split_at(stored.images());
            keep = rest;
            own.contains(&true).then_some((stored, own))
        };
        Ok(self.entries.iter().filter_map(own).collect())
    }

    pub fn rewrite(&self, keep: &[bool], compress: bool) -> Result<Vec<u8>> {
        let mut bytes = self.bytes[..fatbin::HEADER_SIZE as usize].to_vec();
        for (stored, keep) in self.kept(keep)? {
            let repacked = match &stored.members {
                Some(members) if keep.contains(&false) => Some(stored.regrouped(members, keep)?),
                None if compress && stored.is_compressible() => {
                    let flags = stored.entry.flags & !CODEC_FLAGS | entry::FLAG_ZSTD;
                    let packed = pack(stored.header.to_vec(), &stored.unpacked()?, flags, false)?;
                    ((packed.len() as u64) < stored.entry.size()).then_some(packed)
                }
                _ => None,
            };
            match repacked {
                Some(entry) => bytes.extend(entry),
                None => {
                    bytes.extend_from_slice(stored.header);
                    bytes.extend_from_slice(stored.payload);
                }
            }
        }
        let size = bytes.len() as u64 - fatbin::HEADER_SIZE;
        put_u64(&mut bytes, ENTRIES_SIZE_AT, size);
        Ok(bytes)
    }

    pub fn holds(&self, original: &Self, keep: &[bool]) -> Result<bool> {
        let kept = original.kept(keep)?;
        let mut same = kept.len() == self.entries.len();
        for ((old, keep), new) in kept.into_iter().zip(&self.entries) {
            if (old.header, old.payload) == (new.header, new.payload) {
                same &= !keep.contains(&false);
                continue;
            }
            let (old_bytes, new_bytes) = (old.unpacked()?, new.unpacked()?);
            same &= flagged(old.split(&old_bytes)?, keep).eq(new.split(&new_bytes)?);
        }
        Ok(same)
    }
}

/// An entry from its header and its unpacked payload, compressed as `flags` say.
fn pack(mut entry: Vec<u8>, unpacked: &[u8], flags: u64, is_group: bool) -> Result<Vec<u8>> {
    let mut payload = match flags & CODEC_FLAGS {
        0 => unpacked.to_vec(),
        entry::FLAG_LZ4 => lz4_flex::block::compress(unpacked),
        _ => zstd_frame(unpacked, is_group)?,
    };
    if flags & CODEC_FLAGS != 0 {
        put_u32(&mut entry, COMPRESSED_SIZE_AT, payload.len());
        put_u64(&mut entry, UNPACKED_SIZE_AT, unpacked.len() as u64);
    }
    pad(&mut payload, ALIGNMENT);
    put_u64(&mut entry, STORED_SIZE_AT, payload.len() as u64);
    put_u64(&mut entry, FLAGS_AT, flags);
    entry.extend(payload);
    Ok(entry)
}

/// A group's `member` has its offset in the unpacked `stream` where an entry has its header's size.
fn image_of<'a>(member: &Entry, stream: &'a [u8]) -> Result<&'a [u8]> {
    Ok(stream.range(member.header_size, member.stored_size)?)
}

fn put_u32(bytes: &mut [u8], offset: usize, value: usize) {
    bytes[offset..][..size_of::<u32>()].copy_from_slice(&(value as u32).to_le_bytes());
}

fn put_u64(bytes: &mut [u8], offset: usize, value: u64) {
    bytes[offset..][..size_of::<u64>()].copy_from_slice(&value.to_le_bytes());
}

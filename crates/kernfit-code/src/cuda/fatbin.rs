//! Fatbin containers: a header, then entries that fill it exactly.

use std::io::{self, BufRead, Cursor, Read};

use kernfit_archive::{Stream, zstd_decoder};
use kernfit_target::{
    Kind, Target, Unit,
    nvidia::{self, Arch},
};
use rayon::prelude::*;

use super::{
    cubin,
    entry::{self, Entry},
    ptx,
};
use crate::{
    contents::{Contents, wants_contents},
    depth::Depth,
    error::{Result, damaged, ensure},
    fields::{Fields, Payload, add, advance, ahead, within_limit},
};

pub use crate::form::FATBIN_MAGIC as MAGIC;

/// The bytes before a container's first entry.
pub const HEADER_SIZE: u64 = 16;
/// Entries are gathered up to this size and then unpacked side by side.
const BATCH_BYTES: usize = 16 << 20;

/// The size of the entries that follow a container's header.
pub fn entries_size(header: &[u8]) -> Result<u64> {
    let [version, header_size, entries_size] = [4, 6, 8];
    ensure(
        header.u16_at(version)? == 1 && u64::from(header.u16_at(header_size)?) == HEADER_SIZE,
        "its header is not that of version 1",
    )?;
    header.u64_at(entries_size)
}

/// An entry that waits to be unpacked, and the position of its first image in the unit.
struct Pending {
    entry: Entry,
    bytes: Vec<u8>,
    position: usize,
}

pub(crate) fn read(stream: &mut Stream<'_>, depth: Depth) -> Result<Unit> {
    let size = entries_size(ahead(stream, HEADER_SIZE)?)?;
    let start = stream.position() + HEADER_SIZE;
    let end = add(start, size)?;
    advance(stream, start)?;
    let mut unit = Unit::new(Vec::new());
    let mut batch: Vec<Pending> = Vec::new();
    while stream.position() < end {
        let entry = Entry::parse(ahead(stream, entry::FIXED_SIZE)?)?;
        let next = add(stream.position(), entry.size())?;
        ensure(next <= end, "an entry reaches past its end")?;
        let position = unit.images.len();
        let header = ahead(stream, entry.header_size)?.to_vec();
        unit.images.extend(entry.images(&header)?);
        if let Some(stated) = target_in_text(&entry, stream, depth)? {
            unit.images[position].target = Target::Compute(stated);
        }
        if depth == Depth::Kernels {
            batch.push(Pending {
                bytes: ahead(stream, entry.size())?.to_vec(),
                entry,
                position,
            });
            if next == end
                || batch
                    .iter()
                    .map(|pending| pending.bytes.len())
                    .sum::<usize>()
                    > BATCH_BYTES
            {
                unpack_batch(std::mem::take(&mut batch), &mut unit)?;
            }
        } else if wants_contents(&unit, depth) {
            advance(stream, next - entry.stored_size)?;
            let stored = stream.by_ref().take(entry.stored_size);
            let contents = match is_readable(&entry) {
                true => look_inside(
                    &entry,
                    &header,
                    &mut Payload::new(unpack(&entry, stored)?)?,
                    depth,
                )?,
                false => unread(&entry, &header)?,
            };
            record(contents, &mut unit, position, depth);
        }
        advance(stream, next)?;
    }
    let from_ptx = unit
        .images
        .iter()
        .filter_map(|image| nvidia::toolkit_for_ptx(image.needs.ptx_isa?));
    unit.toolkit = unit
        .toolkit
        .or(from_ptx.map(|toolkit| toolkit.version).max());
    // What cannot be read may well hold kernels, and must not drop out of the verdict.
    let opaque = |kind| matches!(kind, Kind::TileIr | Kind::Other);
    unit.has_kernels |=
        !unit.images.is_empty() && unit.images.iter().all(|image| opaque(image.kind));
    Ok(unit)
}

/// The `.target` of the PTX entry that `stream` is at. The driver goes by that, and a container that
/// nvcc did not make may say sm_90 of text for sm_90a.
fn target_in_text(entry: &Entry, stream: &mut Stream<'_>, depth: Depth) -> Result<Option<Arch>> {
    const HEADING_BYTES: usize = 1024;
    const LARGEST_ZSTD_BLOCK: u64 = 132 << 10;
    let is_zstd = entry.flags & entry::FLAG_ZSTD != 0;
    // A zstd block has to be unpacked whole, which a listing has no time for.
    if entry.kind != entry::KIND_PTX || !is_readable(entry) || (is_zstd && depth == Depth::Listing)
    {
        return Ok(None);
    }
    let wanted = entry.stored_size.min(if is_zstd {
        LARGEST_ZSTD_BLOCK
    } else {
        2 * HEADING_BYTES as u64
    });
    let stored = &ahead(stream, entry.header_size + wanted)?[entry.header_size as usize..];
    let mut text = vec![0; HEADING_BYTES];
    // Each decoder complains that the data or the room ends, after it has written the start.
    if is_zstd {
        let _ = zstd_decoder(stored)?.read(&mut text);
    } else if entry.flags & entry::FLAG_LZ4 != 0 {
        let _ = lz4_flex::block::decompress_into(stored, &mut text);
    } else {
        text = stored.to_vec();
    }
    // A line that is cut short could lose its suffix.
    let whole_lines = &text[..memchr::memrchr(b'\n', &text).unwrap_or(0)];
    Ok(ptx::heading(whole_lines).map(|(_, arch)| arch))
}

fn unpack_batch(batch: Vec<Pending>, unit: &mut Unit) -> Result<()> {
    let unpack = |pending: &Pending| {
        let (header, payload) = pending.bytes.split_at(pending.entry.header_size as usize);
        all_kernels(&pending.entry, header, payload)
    };
    let unpacked: Vec<_> = batch.par_iter().map(unpack).collect();
    for (pending, contents) in batch.iter().zip(unpacked) {
        record(contents?, unit, pending.position, Depth::Kernels);
    }
    Ok(())
}

fn record(contents: Vec<Option<Contents>>, unit: &mut Unit, first: usize, depth: Depth) {
    for (position, contents) in (first..).zip(contents) {
        match contents {
            Some(contents) => contents.record(unit, position, depth),
            None => {
                unit.has_kernels |= matches!(unit.images[position].kind, Kind::Sass | Kind::Ptx)
            }
        }
    }
}

/// The unpacked payload of an entry.
pub fn unpack<'a>(entry: &Entry, stored: impl BufRead + 'a) -> Result<Box<dyn Read + 'a>> {
    if entry.flags & entry::FLAG_ZSTD != 0 {
        return Ok(Box::new(zstd_decoder(stored)?.single_frame()));
    }
    if entry.flags & entry::FLAG_LZ4 == 0 {
        return Ok(Box::new(stored));
    }
    let mut block = Vec::new();
    io::copy(&mut stored.take(entry.compressed_size), &mut block)?;
    // LZ4 cannot expand more than 255 times, so a larger claim is not worth allocating for.
    let size = within_limit(entry.unpacked_size.min(255 * block.len() as u64))?;
    let bytes = lz4_flex::block::decompress(&block, size);
    Ok(Box::new(Cursor::new(bytes.map_err(|error| {
        damaged(format!("the compressed code does not unpack: {error}"))
    })?)))
}

fn is_readable(entry: &Entry) -> bool {
    matches!(
        entry.kind,
        entry::KIND_CUBIN | entry::KIND_PTX | entry::KIND_GROUP
    ) && entry.flags & entry::FLAG_OBFUSCATED == 0
}

fn unread(entry: &Entry, header: &[u8]) -> Result<Vec<Option<Contents>>> {
    Ok(entry.images(header)?.iter().map(|_| None).collect())
}

fn all_kernels(entry: &Entry, header: &[u8], stored: &[u8]) -> Result<Vec<Option<Contents>>> {
    if !is_readable(entry) {
        return unread(entry, header);
    }
    if entry.flags & entry::FLAG_ZSTD == 0 {
        return look_inside(
            entry,
            header,
            &mut Payload::new(unpack(entry, stored)?)?,
            Depth::Kernels,
        );
    }
    let frame = stored.range(0, entry.compressed_size)?;
    let unpack =
        |bytes: &mut Vec<u8>| zstd::bulk::Decompressor::new()?.decompress_to_buffer(frame, bytes);
    look_inside(
        entry,
        header,
        &mut Payload::whole(entry.unpacked_size, unpack)?,
        Depth::Kernels,
    )
}

/// The contents of each of the entry's images; `None` for those that cannot be read.
fn look_inside(
    entry: &Entry,
    header: &[u8],
    payload: &mut Payload<'_>,
    depth: Depth,
) -> Result<Vec<Option<Contents>>> {
    let contents = |kind, payload: &mut Payload<'_>| match kind {
        entry::KIND_CUBIN => cubin::read(payload, depth).map(|(_, contents)| Some(contents)),
        entry::KIND_PTX => ptx::contents(payload, depth).map(Some),
        _ => Ok(None),
    };
    if entry.kind != entry::KIND_GROUP {
        return Ok(vec![contents(entry.kind, payload)?]);
    }
    let group = payload.read_all()?;
    let member = |(member, _): &(Entry, _)| {
        contents(
            member.kind,
            &mut Payload::new(group.range(member.header_size, member.stored_size)?)?,
        )
    };
    entry.members(header)?.iter().map(member).collect()
}

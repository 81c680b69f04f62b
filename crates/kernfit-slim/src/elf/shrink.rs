//! Taking freed bytes out of the file, while the addresses of code and data stay as they are.
//!
//! A cut splits a segment in two, which takes one more program header.

use std::ops::Range;

use itertools::Itertools;
use object::elf::{ET_REL, PT_PHDR, SHT_NOBITS};

use super::{
    edit::Edit,
    file::{Elf, SEGMENT_SIZE, Section, Segment, Tables, overlap},
    header_room::{Position, Room},
};
use crate::error::Result;

/// The end of a section that its containers no longer need.
#[derive(Clone, Debug)]
pub struct Freed {
    pub section: usize,
    pub range: Range<u64>,
}

impl Freed {
    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Gives its first `size` bytes to another section, if it has so many.
    pub fn take(&mut self, elf: &Elf<'_>, size: u64, alignment: u64) -> Option<Position> {
        let host = &elf.sections[self.section];
        let address = host.address + (self.range.start - host.offset);
        let skipped = address.next_multiple_of(alignment.max(1)) - address;
        let position = Position {
            offset: self.range.start + skipped,
            address: address + skipped,
        };
        self.range.start = Some(position.offset + size).filter(|end| *end <= self.range.end)?;
        Some(position)
    }
}

/// Cuts what can be cut of `freed`, which is in file order. Returns why it could not, if so.
pub fn cut(
    elf: &Elf<'_>,
    mut freed: Vec<Freed>,
    tables: &mut Tables,
    edit: &mut Edit<'_>,
) -> Result<Option<&'static str>> {
    let granule = elf.granule();
    let cuttable = |freed: &Freed| freed.size() / granule * granule;
    freed.retain(|freed| cuttable(freed) > 0);
    if elf.kind != ET_REL && !freed.is_empty() {
        if !freed.iter().all(|freed| is_in_plain_segment(elf, freed)) {
            return Ok(Some(
                "the code is in a kind of segment that kernfit does not split",
            ));
        }
        let Some(room) = Room::find(elf, freed.len() as u64) else {
            return Ok(Some("the file has no room for another program header"));
        };
        let mut refuge = Position::default();
        if let Some(section) = room.evicted {
            let roomiest = freed.iter_mut().max_by_key(|freed| freed.size());
            let taken = roomiest.and_then(|freed| freed.take(elf, section.size, section.alignment));
            match taken.filter(|_| freed.iter().any(|freed| cuttable(freed) > 0)) {
                Some(position) => refuge = position,
                None => return Ok(None),
            }
        }
        room.make(elf, refuge, tables, edit)?;
    }
    for freed in freed.iter().filter(|freed| cuttable(freed) > 0) {
        edit.resize(freed.range.end - cuttable(freed)..freed.range.end, 0);
        split(tables, &freed.range);
    }
    let size = tables.segments.len() as u64 * SEGMENT_SIZE;
    for own in tables
        .segments
        .iter_mut()
        .filter(|segment| segment.kind == PT_PHDR)
    {
        (own.file_size, own.memory_size) = (size, size);
    }
    Ok(None)
}

fn is_in_plain_segment(elf: &Elf<'_>, Freed { range, .. }: &Freed) -> bool {
    let is_around = |segment: &&Segment| overlap(&segment.range(), range);
    let around = elf.segments.iter().filter(is_around).exactly_one();
    around.is_ok_and(|segment| segment.loads(range) && segment.file_size == segment.memory_size)
}

/// Ends the segment at `hole`, and starts another at the first section after it.
fn split(Tables { segments, sections }: &mut Tables, hole: &Range<u64>) {
    let Some(position) = segments.iter().position(|segment| segment.loads(hole)) else {
        return;
    };
    let whole = segments[position];
    let part = |Range { start, end }| Segment {
        offset: start,
        address: whole.address + (start - whole.offset),
        physical: whole.physical + (start - whole.offset),
        file_size: end - start,
        memory_size: end - start,
        ..whole
    };
    segments[position] = part(whole.offset..hole.start);
    let rest = hole.end..whole.range().end;
    let has_bytes = |section: &&Section| section.is_loaded() && section.kind != SHT_NOBITS;
    let offsets = sections
        .iter()
        .filter(has_bytes)
        .map(|section| section.offset);
    if let Some(offset) = offsets.filter(|offset| rest.contains(offset)).min() {
        segments.insert(position + 1, part(offset..rest.end));
    }
}

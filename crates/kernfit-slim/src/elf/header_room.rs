//! Making room for more program headers.
//!
//! The table grows where it is, because `strip` breaks a file whose table has moved. The sections
//! behind it slide back by as much as it grows, until a gap takes that up, or the place of one
//! section that moves into the freed bytes.
//!
//! They slide, and are not all moved away, for patchelf's sake. It moves whatever lies close behind
//! the table into a new segment, together with the strings that it changes. If it finds nothing
//! there, its next call leaves that segment empty, and GNU `strip` turns an empty segment into one
//! that no loader takes. With the same sections at the same distances, patchelf treats the slimmed
//! file as it treats the input.

use std::ops::Range;

use kernfit_code::fields::Fields;
use object::{
    LittleEndian,
    elf::{self, DynamicTag, SectionType},
};

use super::{
    edit::Edit,
    file::{Elf, SEGMENT_SIZE, Section, Segment, Tables, WORD, at, overlap},
};
use crate::error::Result;

type DynamicRow = elf::Dyn64<LittleEndian>;

/// Sections that only the program headers and the dynamic section lead to.
const MOVABLE: [SectionType; 8] = [
    elf::SHT_NOTE,
    elf::SHT_STRTAB,
    elf::SHT_DYNSYM,
    elf::SHT_HASH,
    elf::SHT_GNU_HASH,
    elf::SHT_GNU_VERDEF,
    elf::SHT_GNU_VERNEED,
    elf::SHT_GNU_VERSYM,
];
/// The dynamic entries that hold their addresses.
const ADDRESS_TAGS: [DynamicTag; 7] = [
    elf::DT_STRTAB,
    elf::DT_SYMTAB,
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_VERDEF,
    elf::DT_VERNEED,
    elf::DT_VERSYM,
];
/// Each call of patchelf adds a header, so it takes dozens to come this far behind the table.
const PATCHELF_REACH: u64 = 2048;

/// One way to make the room.
pub struct Room {
    /// From the end of the table to the end of the last section that slides.
    sliding: Range<u64>,
    distance: u64,
    /// The section that makes way for them.
    pub evicted: Option<Section>,
    /// Where the first section is that does not slide.
    first_change: u64,
}

/// Whether `segment` points out something within another, as a note's does.
fn is_pointer(segment: &Segment) -> bool {
    !matches!(segment.kind, elf::PT_LOAD | elf::PT_PHDR) && segment.file_size > 0
}

impl Room {
    /// The best room for `more` headers.
    pub fn find(elf: &Elf<'_>, more: u64) -> Option<Self> {
        let table = &elf.segment_table;
        let home = elf.segments.iter().find(|segment| segment.loads(table))?;
        let mut later: Vec<_> = elf.sections.iter().collect();
        later.retain(|section| section.offset >= table.end && !section.range().is_empty());
        later.sort_by_key(|section| section.offset);
        let can_move = |section: &&&Section| {
            let is_known = MOVABLE.contains(&section.kind) || elf.name(section) == b".interp";
            is_known && section.is_loaded() && home.loads(&section.range())
        };
        let movable = &later[..later.iter().take_while(can_move).count()];
        let start_of = |position: usize| {
            let end = home.range().end;
            later.get(position).map_or(end, |next| next.offset.min(end))
        };
        let room_after = |sliding: usize| {
            let sliders = &movable[..sliding];
            let alignment = sliders
                .iter()
                .fold(WORD, |most, section| most.max(section.alignment));
            let distance = (more * SEGMENT_SIZE).next_multiple_of(alignment);
            let end = sliders.last().map_or(table.end, |last| last.range().end);
            let (evicted, free_until) = match start_of(sliding) >= end + distance {
                true => (None, start_of(sliding)),
                false => (Some(**movable.get(sliding)?), start_of(sliding + 1)),
            };
            let mut pointers = elf.segments.iter().filter(|segment| is_pointer(segment));
            let is_free = !pointers.any(|segment| overlap(&segment.range(), &(end..free_until)));
            (is_free && free_until >= end + distance).then(|| Self {
                sliding: table.end..end,
                distance,
                evicted,
                first_change: start_of(sliding),
            })
        };
        (0..=movable.len())
            .filter_map(room_after)
            .min_by_key(|room| {
                let within_reach = (table.end + PATCHELF_REACH).saturating_sub(room.first_change);
                (within_reach, room.evicted.map(|section| section.size))
            })
    }

    /// Makes it. The evicted section goes to the offset and the address of `refuge`.
    pub fn make(
        &self,
        elf: &Elf<'_>,
        refuge: Position,
        tables: &mut Tables,
        edit: &mut Edit<'_>,
    ) -> Result<()> {
        let evicted = self.evicted.map_or(0..0, |section| section.range());
        let moved = |offset: u64, address: u64| {
            let (offset, address) = if evicted.contains(&offset) {
                let within = offset - evicted.start;
                (refuge.offset + within, refuge.address + within)
            } else if self.sliding.contains(&offset) {
                (offset + self.distance, address + self.distance)
            } else {
                return None;
            };
            Some(Position { offset, address })
        };
        let moved_section = |section: &Section| {
            moved(section.offset, section.address).filter(|_| section.is_loaded())
        };
        for (section, old) in tables.sections.iter_mut().zip(&elf.sections) {
            if let Some(new) = moved_section(old) {
                (section.offset, section.address) = (new.offset, new.address);
            }
        }
        for segment in &mut tables.segments {
            if is_pointer(segment)
                && let Some(new) = moved(segment.offset, segment.address)
            {
                (segment.offset, segment.address) = (new.offset, new.address);
                segment.physical = new.address;
            }
        }
        let dynamic = elf.of_kind(&[elf::SHT_DYNAMIC]);
        for (row_at, row) in
            dynamic.flat_map(|table| elf.rows(table, size_of::<DynamicRow>() as u64))
        {
            let tag = DynamicTag(row.u64_at(at!(DynamicRow, d_tag))?.cast_signed());
            let address = row.u64_at(at!(DynamicRow, d_val))?;
            if ADDRESS_TAGS.contains(&tag)
                && let Some(offset) = elf.offset_of(address, 1)
                && let Some(new) = moved(offset, address)
            {
                edit.write_word(row_at + at!(DynamicRow, d_val), new.address);
            }
        }
        for (symbol, _) in elf.symbols() {
            if let Some(section) = symbol.section.and_then(|index| elf.sections.get(index))
                && let Some(new) = moved_section(section)
            {
                let within = symbol.value.wrapping_sub(section.address);
                edit.write_word(symbol.slot, new.address.wrapping_add(within));
            }
        }
        // Last, because the dynamic symbols may be among what moves.
        edit.copy(evicted.clone(), refuge.offset);
        edit.zero(evicted);
        let start = self.sliding.start;
        edit.copy(self.sliding.clone(), start + self.distance);
        edit.zero(start..start + self.distance);
        Ok(())
    }
}

/// A place in the file, and where it is loaded.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub offset: u64,
    pub address: u64,
}

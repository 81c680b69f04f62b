//! The section for the record of what a file was before it was slimmed.
//!
//! In a linked file it is loaded, so that every tool keeps it.

use kernfit_code::slim_record;
use object::elf::{ET_REL, SHF_ALLOC, SHT_PROGBITS};

use super::{
    edit::Edit,
    file::{Elf, SMALLEST_PAGE, Section, Segment, Tables},
    shrink::Freed,
};

pub fn is_record(elf: &Elf<'_>, section: &Section) -> bool {
    elf.name(section) == slim_record::SECTION.as_bytes()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// Where removed code was.
    FreedBytes,
    /// In the segment that ends at this offset, which patchelf has made for the strings that it
    /// changed. Its next call moves them on, and GNU `strip` breaks a file with an empty segment.
    AfterSegment(u64),
    /// With the section table, and not loaded.
    Trailer,
}

pub struct Record {
    /// The position of its section. That is one past the input's, unless the input had a record.
    pub index: usize,
    pub home: Home,
    pub bytes: Vec<u8>,
}

/// The last segment in memory and in the file, if the dynamic strings have been moved there.
fn patchelfs_segment<'a>(elf: &'a Elf<'_>) -> Option<&'a Segment> {
    let last = elf.loads().max_by_key(|segment| segment.address)?;
    let strings = elf.named(b".dynstr")?;
    let is_last_in_file = elf
        .loads()
        .all(|other| other.range().end <= last.range().end);
    let has_no_code =
        (elf.sections.iter()).all(|section| !section.is_code() || !last.loads(&section.range()));
    let can_grow = is_last_in_file && last.file_size == last.memory_size && last.file_size > 0;
    (can_grow && has_no_code && last.loads(&strings.range())).then_some(last)
}

impl Record {
    /// Finds it a home, and enters it into `tables`.
    pub fn place(
        elf: &Elf<'_>,
        mut bytes: Vec<u8>,
        freed: &mut [Freed],
        tables: &mut Tables,
        edit: &mut Edit<'_>,
    ) -> Self {
        let earlier = elf
            .sections
            .iter()
            .position(|section| is_record(elf, section));
        let index = earlier.unwrap_or(elf.sections.len());
        let mut section = Section {
            name: elf.sections[elf.names_index].size as u32,
            kind: SHT_PROGBITS,
            alignment: 1,
            ..Section::default()
        };
        if let Some(earlier) = elf.sections.get(index) {
            section.name = earlier.name;
            edit.zero(earlier.range());
        }
        let is_after_code =
            |segment: &&Segment| freed.iter().all(|freed| freed.range.end <= segment.offset);
        let home = if let Some(segment) = patchelfs_segment(elf).filter(is_after_code) {
            // Whole pages, so that the segment ends at the same place within its page as before.
            bytes.resize(bytes.len().next_multiple_of(SMALLEST_PAGE as usize), 0);
            section.address = segment.address + segment.file_size;
            Home::AfterSegment(segment.range().end)
        } else if elf.kind != ET_REL
            && let Some(roomiest) = freed.iter_mut().max_by_key(|freed| freed.size())
            && let Some(position) = roomiest.take(elf, bytes.len() as u64, 1)
        {
            (section.offset, section.address) = (position.offset, position.address);
            edit.write(position.offset, bytes.clone());
            Home::FreedBytes
        } else {
            Home::Trailer
        };
        section.size = bytes.len() as u64;
        if home != Home::Trailer {
            section.flags = SHF_ALLOC;
        }
        match earlier {
            Some(index) => tables.sections[index] = section,
            None => tables.sections.push(section),
        }
        Self { index, home, bytes }
    }

    /// Appends it to its segment, if that is its home.
    pub fn lengthen_segment(&self, elf: &Elf<'_>, segments: &mut [Segment], edit: &mut Edit<'_>) {
        let Home::AfterSegment(end) = self.home else {
            return;
        };
        let (last_byte, size) = (end - 1..end, self.bytes.len() as u64);
        if let Some(segment) = segments
            .iter_mut()
            .rfind(|segment| segment.loads(&last_byte))
        {
            segment.file_size += size;
            segment.memory_size += size;
        }
        let longer = [&[elf.bytes[end as usize - 1]], &self.bytes[..]].concat();
        edit.resize(last_byte.clone(), 1 + size);
        edit.write(last_byte.start, longer);
    }
}

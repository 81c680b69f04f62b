//! Writing the edited file with its tables.
//!
//! What patchelf does depends on how far the end of a file is from the end of its last segment. So
//! as little as possible is added there.

use std::{ops::Range, path::Path};

use kernfit_code::slim_record;
use object::elf::SHN_LORESERVE;

use super::{
    edit::Edit,
    file::{
        Elf, SECTION_COUNT_AT, SECTION_SIZE, SECTIONS_AT, SEGMENT_COUNT_AT, SEGMENTS_AT, Segment,
        Tables, WORD, overlap,
    },
    record::{Home, Record},
};
use crate::{error::Result, spool::Bytes};

pub fn assemble(
    elf: &Elf<'_>,
    mut tables: Tables,
    mut edit: Edit<'_>,
    record: &Record,
    scratch: &Path,
) -> Result<Bytes> {
    let Tables { segments, sections } = &mut tables;
    let old_names = &elf.sections[elf.names_index];
    edit.zero(elf.section_table.clone());
    edit.zero(old_names.range());

    // The trailer is the section names, the record if it has no other home, and the section table.
    let mut trailer = elf.contents(old_names).to_vec();
    if record.index == elf.sections.len() {
        trailer.extend(slim_record::SECTION.bytes().chain([0]));
    }
    let names_size = trailer.len() as u64;
    if record.home == Home::Trailer {
        trailer.extend(&record.bytes);
    }
    let home = trailer_home(elf, record, edit.resized_up_to());
    // Ranges are resized in file order, and the record may come before or after the trailer.
    let is_record_first = matches!(record.home, Home::AfterSegment(end) if end <= home.start);
    if is_record_first {
        record.lengthen_segment(elf, segments, &mut edit);
    }
    let start = edit.moved(home.start);
    let table_at = (start + trailer.len() as u64).next_multiple_of(WORD);
    let needed = table_at - start + sections.len() as u64 * SECTION_SIZE;
    let available = home.end - home.start;
    let growth = needed.saturating_sub(available);
    let size = match home.end == elf.bytes.len() as u64 {
        true => needed,
        false => available + growth.next_multiple_of(elf.granule()),
    };
    edit.resize(home.clone(), size);
    if !is_record_first {
        record.lengthen_segment(elf, segments, &mut edit);
    }

    let mut segment_table = Vec::new();
    for segment in segments.iter_mut() {
        segment.offset = edit.moved(segment.offset);
        segment.write(&mut segment_table);
    }
    if !segments.is_empty() {
        edit.write(elf.segment_table.start, segment_table);
        edit.write_word(SEGMENTS_AT, edit.moved(elf.segment_table.start));
        edit.write_count(SEGMENT_COUNT_AT, segments.len() as u16);
    }

    for section in sections.iter_mut() {
        section.offset = edit.moved(section.offset);
    }
    let names = &mut sections[elf.names_index];
    (names.offset, names.size) = (start, names_size);
    match record.home {
        Home::FreedBytes => {}
        Home::AfterSegment(end) => sections[record.index].offset = edit.moved(end - 1) + 1,
        Home::Trailer => sections[record.index].offset = start + names_size,
    }
    // A count that does not fit the header stands in the first section.
    let in_header = u16::try_from(sections.len()).ok();
    let in_header = in_header.filter(|count| *count < SHN_LORESERVE);
    sections[0].size = in_header.map_or(sections.len() as u64, |_| 0);
    edit.write_word(SECTIONS_AT, table_at);
    edit.write_count(SECTION_COUNT_AT, in_header.unwrap_or(0));
    trailer.resize((table_at - start) as usize, 0);
    sections
        .iter()
        .for_each(|section| section.write(&mut trailer));
    edit.write(home.start, trailer);
    edit.apply(elf.bytes, scratch)
}

/// The bytes that the trailer replaces, which begin no sooner than `earliest`. They end the file,
/// unless patchelf has put segments after the section names.
fn trailer_home(elf: &Elf<'_>, record: &Record, earliest: u64) -> Range<u64> {
    let is_replaced = |index: usize| index == elf.names_index || index == record.index;
    let sections = elf.sections.iter().enumerate();
    let sections = sections.filter(|(index, _)| !is_replaced(*index));
    let mut staying: Vec<_> = sections.map(|(_, section)| section.range()).collect();
    staying.extend(elf.segments.iter().map(Segment::range));
    staying.push(elf.segment_table.clone());
    staying.retain(|range| !range.is_empty());
    let names = elf.sections[elf.names_index].range();
    let starts = staying.iter().map(|range| range.start);
    let next = starts.filter(|start| *start >= names.end).min();
    let has_later_segment =
        (elf.segments.iter()).any(|segment| segment.offset >= names.end && segment.file_size > 0);
    let is_apart = names.start >= earliest && !staying.iter().any(|range| overlap(range, &names));
    match next {
        Some(next) if has_later_segment && is_apart => names.start..next,
        _ => {
            let ends = staying.iter().map(|range| range.end);
            ends.fold(earliest, u64::max)..elf.bytes.len() as u64
        }
    }
}

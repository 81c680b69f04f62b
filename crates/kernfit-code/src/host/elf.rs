//! The sections of a 64-bit little-endian ELF file.

use std::{mem::offset_of, ops::Range};

use kernfit_archive::Stream;
use kernfit_model::HostFile;
use object::{LittleEndian as LE, elf};

use super::{
    dynamic::Dynamic,
    layout::{Layout, Role, Section, truncated},
};
use crate::{
    device_elf,
    elf_file::{self, SectionRecord, SegmentRecord},
    error::{Result, damaged, ensure},
    fields::{add, records, until_nul},
    links::elf::Tables,
};

const SECTION_HEADER_SIZE: u64 = size_of::<SectionRecord>() as u64;
const SHF_X86_64_LARGE: elf::SectionFlags = elf::SectionFlags(0x1000_0000);
/// Enough for the ELF header and the segment table after it.
const HEAD_BYTES: usize = 4096;

/// The most of a section table, or of its names, that is held in memory.
const MAX_TABLE: u64 = 64 << 20;
const MAX_DYNAMIC: u64 = 64 << 10;
/// The most of the dynamic symbols and their names that is held. TensorFlow's take 70 MB.
const MAX_SYMBOL_TABLES: u64 = 128 << 20;

pub(crate) struct Header {
    host: HostFile,
    table_offset: u64,
    count: u16,
    names_index: elf::SymbolSection,
    /// Where the last segment ends.
    segments_end: u64,
    segment_table: u64,
    dynamic: Option<Range<u64>>,
    /// Where the tables that the dynamic loader reads may be. Only the section table, which comes
    /// last, says where they are.
    pub dynamic_tables: Vec<Range<u64>>,
}

struct SectionHeader {
    name: u32,
    kind: elf::SectionType,
    flags: elf::SectionFlags,
    offset: u64,
    size: u64,
    link: u32,
}

impl SectionHeader {
    fn of(record: &SectionRecord) -> Self {
        Self {
            name: record.sh_name.get(LE),
            kind: record.sh_type.get(LE),
            flags: record.sh_flags.get(LE),
            offset: record.sh_offset.get(LE),
            size: record.sh_size.get(LE),
            link: record.sh_link.get(LE),
        }
    }

    /// An offset at or after which a table of this kind has a byte that is not zero.
    fn last_content(&self) -> Option<u64> {
        let final_zeros = match self.kind {
            elf::SHT_STRTAB => 2,
            elf::SHT_DYNSYM => size_of::<elf::Sym64<LE>>() as u64,
            // Without symbols it ends with an empty filter and an empty bucket.
            elf::SHT_GNU_HASH => 32,
            elf::SHT_HASH | elf::SHT_NOTE => self.size.saturating_sub(1),
            _ => return None,
        };
        let content = self.size.checked_sub(final_zeros + 1)?;
        Some(self.offset.saturating_add(content))
    }

    fn role(&self, name: Option<&str>) -> Role {
        let loaded = self.flags.contains(elf::SHF_ALLOC);
        let is_data =
            loaded && self.kind == elf::SHT_PROGBITS && !self.flags.contains(elf::SHF_EXECINSTR);
        match name.map(|name| Role::by_name(name, loaded)) {
            Some(Some(role)) => role,
            Some(None) if is_data => Role::Data,
            None if is_data => Role::Unnamed,
            _ => Role::HostOnly,
        }
    }
}

impl Header {
    pub fn read(stream: &mut Stream<'_>) -> Result<Option<Self>> {
        let head = stream.peek(HEAD_BYTES)?;
        // No GPU toolkit of today targets a 32-bit or big-endian host.
        if head
            .get(4..6)
            .is_some_and(|class| class != [elf::ELFCLASS64.0, elf::ELFDATA2LSB.0])
            || device_elf::is_device(head)
        {
            return Ok(None);
        }
        let stated = elf_file::header(head)
            .map_err(|_| damaged("the file is truncated within its ELF header"))?;
        let machine = match stated.e_machine.get(LE) {
            elf::EM_X86_64 => "x86_64",
            elf::EM_AARCH64 => "aarch64",
            elf::EM_PPC64 => "ppc64",
            _ => "other",
        };
        let linked = stated.e_type.get(LE) != elf::ET_REL;
        let mut header = Self {
            host: HostFile {
                format: "elf".to_owned(),
                machine: machine.to_owned(),
                linked,
                near_bytes: 0,
            },
            table_offset: stated.e_shoff.get(LE),
            count: stated.e_shnum.get(LE),
            names_index: stated.e_shstrndx.get(LE),
            segments_end: 0,
            segment_table: stated.e_phoff.get(LE),
            dynamic: None,
            dynamic_tables: Vec::new(),
        };
        let mut loaded = Vec::new();
        let segments =
            records::<SegmentRecord>(head, stated.e_phoff.get(LE), stated.e_phnum.get(LE).into());
        for segment in segments.unwrap_or_default() {
            let (offset, size) = (segment.p_offset.get(LE), segment.p_filesz.get(LE));
            if size > 0 {
                header.segments_end = header.segments_end.max(add(offset, size)?);
            }
            match segment.p_type.get(LE) {
                elf::PT_DYNAMIC => header.dynamic = Some(offset..offset + size.min(MAX_DYNAMIC)),
                elf::PT_LOAD
                    if size > 0 && (offset == 0 || segment.p_flags.get(LE).contains(elf::PF_W)) =>
                {
                    loaded.push(offset..offset + size)
                }
                _ => {}
            }
        }
        if let Some(range) = header.dynamic.clone() {
            header.dynamic_tables = likely_tables(loaded, header.segments_end);
            stream.keep(range);
        }
        if header.table_offset != 0 {
            // Names lie just before the table. In an object they share a table with every symbol.
            let before = if linked { 1 << 20 } else { MAX_TABLE };
            let size = if header.count == 0 {
                MAX_TABLE
            } else {
                u64::from(header.count) * SECTION_HEADER_SIZE
            };
            stream
                .keep(header.table_offset.saturating_sub(before)..add(header.table_offset, size)?);
        }
        Ok(Some(header))
    }

    fn section_headers(&self, stream: &Stream<'_>, file_size: u64) -> Result<Vec<SectionHeader>> {
        let read = |count: u64| -> Result<Vec<SectionHeader>> {
            let size = count.saturating_mul(SECTION_HEADER_SIZE);
            ensure(size <= MAX_TABLE, "it has more than a million sections")?;
            let end = add(self.table_offset, size)?;
            let table = stream
                .bytes_at(self.table_offset, size)
                .ok_or_else(|| truncated(file_size, "section table", end))?;
            Ok(records(&table, 0, count)?
                .iter()
                .map(SectionHeader::of)
                .collect())
        };
        match (self.table_offset, self.count) {
            (0, _) if self.segments_end > file_size => {
                Err(truncated(file_size, "last segment", self.segments_end))
            }
            (0, _) => Ok(Vec::new()),
            // A count that does not fit the header stands in the first section.
            (_, 0) => read(read(1)?[0].size),
            (_, count) => read(count.into()),
        }
    }

    pub fn layout(&self, stream: &Stream<'_>, file_size: u64) -> Result<Layout> {
        let headers = self.section_headers(stream, file_size)?;
        let names_index = match (self.names_index, headers.first()) {
            (elf::SHN_XINDEX, Some(first)) => first.link as usize,
            (index, _) => index.0.into(),
        };
        let names = headers
            .get(names_index)
            .filter(|table| table.size <= MAX_TABLE);
        let names = names.and_then(|table| stream.bytes_at(table.offset, table.size));
        let mut sections = Vec::new();
        for header in headers
            .iter()
            .skip(1)
            .filter(|header| header.kind != elf::SHT_NOBITS)
        {
            let name = names
                .as_ref()
                .and_then(|names| names.get(header.name as usize..));
            // Names that matter are short, and those of function sections are many and long.
            let name =
                name.map(|name| String::from_utf8_lossy(until_nul(&name[..name.len().min(160)])));
            let end = add(header.offset, header.size)
                .map_err(|_| damaged("its section table is damaged"))?;
            let role = header.role(name.as_deref());
            sections.push(Section {
                name: name.unwrap_or_default().into_owned(),
                range: header.offset..end,
                role,
            });
        }
        let is_near = |header: &&SectionHeader| {
            header.flags.contains(elf::SHF_ALLOC) && !header.flags.contains(SHF_X86_64_LARGE)
        };
        let near = headers.iter().filter(is_near);
        Ok(Layout {
            host: HostFile {
                near_bytes: near.fold(0, |sum, header| sum.saturating_add(header.size)),
                ..self.host.clone()
            },
            sections,
        })
    }

    /// The part that lies in the file's final `zeros`, and that no whole file has zeros for. Linkers
    /// put the section table last, and patchelf puts the loader's tables after it.
    pub fn part_lost_to(
        &self,
        zeros: u64,
        stream: &Stream<'_>,
        file_size: u64,
    ) -> Result<Option<&'static str>> {
        let headers = self.section_headers(stream, file_size)?;
        if zeros
            <= self
                .segment_table
                .max(offset_of!(elf_file::Header, e_ehsize) as u64)
        {
            return Ok(Some("headers"));
        }
        let last_place = self.table_offset
            + headers.len().saturating_sub(1) as u64 * SECTION_HEADER_SIZE
            + offset_of!(SectionRecord, sh_offset) as u64;
        if headers.len() != 1 && zeros <= last_place {
            return Ok(Some("section table"));
        }
        let has_section =
            |kind| (headers.iter()).any(|header| header.kind == kind && header.size > 0);
        // A separate debug file keeps the segments of its library, but not their bytes.
        let range =
            (self.dynamic.as_ref()).filter(|_| headers.is_empty() || has_section(elf::SHT_DYNAMIC));
        let dynamic = range
            .and_then(|range| stream.bytes_at(range.start, range.end - range.start))
            .map(|bytes| Dynamic::of(&bytes));
        if let Some((range, dynamic)) = range.zip(dynamic.as_ref())
            && zeros < range.end
            && dynamic.lacks_entries(has_section)
        {
            return Ok(Some("dynamic section"));
        }
        // chrpath and CMake shorten a search path by filling it up with zeros.
        let search_path = dynamic.and_then(|dynamic| dynamic.final_search_path());
        let is_cut = |header: &SectionHeader| {
            let is_of_names =
                header.kind == elf::SHT_STRTAB && header.flags.contains(elf::SHF_ALLOC);
            match search_path.filter(|_| is_of_names) {
                Some(start) => zeros.saturating_add(1) < header.offset.saturating_add(start),
                None => header.last_content().is_some_and(|last| zeros <= last),
            }
        };
        Ok(headers
            .iter()
            .any(is_cut)
            .then_some("tables of symbols and libraries"))
    }

    /// The tables that the dynamic loader reads. Without its versions a symbol would be misread, so
    /// the symbols are left out unless all of those were kept too.
    pub fn tables<'a>(&self, stream: &'a Stream<'_>, file_size: u64) -> Option<Tables<'a>> {
        let headers = self.section_headers(stream, file_size).ok()?;
        let header_of = |kind| headers.iter().find(|header| header.kind == kind);
        let bytes = |header: &SectionHeader| {
            (header.size <= MAX_SYMBOL_TABLES)
                .then(|| stream.bytes_at(header.offset, header.size))?
        };
        let dynamic = header_of(elf::SHT_DYNAMIC)?;
        let kinds = [
            elf::SHT_GNU_VERSYM,
            elf::SHT_GNU_VERNEED,
            elf::SHT_GNU_VERDEF,
        ];
        let versions = kinds.map(|kind| header_of(kind).map(bytes));
        let is_whole = !versions.iter().any(|table| matches!(table, Some(None)));
        let [version_indexes, versions_needed, versions_defined] = versions.map(Option::flatten);
        Some(Tables {
            dynamic: stream.bytes_at(dynamic.offset, dynamic.size.min(MAX_DYNAMIC)),
            strings: bytes(headers.get(dynamic.link as usize)?),
            symbols: header_of(elf::SHT_DYNSYM)
                .filter(|_| is_whole)
                .and_then(bytes),
            version_indexes,
            versions_needed,
            versions_defined,
        })
    }
}

/// Linkers put the dynamic tables at the start of the first segment, and patchelf moves them into
/// writable segments at the file's end. They take a small part of a large file.
fn likely_tables(mut segments: Vec<Range<u64>>, file_size: u64) -> Vec<Range<u64>> {
    let most = (file_size / 8).clamp(16 << 20, MAX_SYMBOL_TABLES);
    segments.sort_by_key(|segment| std::cmp::Reverse(segment.start));
    let mut left_for_the_end = most;
    let kept = |segment: Range<u64>| {
        if segment.start == 0 {
            return Some(0..segment.end.min(most));
        }
        left_for_the_end = left_for_the_end.checked_sub(segment.end - segment.start)?;
        Some(segment)
    };
    segments.into_iter().filter_map(kept).collect()
}

//! The tables of a 64-bit little-endian ELF file, checked once so that the rest may add freely.

use std::ops::Range;

use itertools::Itertools;
use kernfit_code::fields::{Fields, until_nul};
use object::{
    LittleEndian as LE,
    elf::{self, FileType, Machine, ProgramType, SectionFlags, SectionType},
};

use crate::error::{Result, well_formed};

type FileHeader = elf::FileHeader64<LE>;
type SegmentRow = elf::ProgramHeader64<LE>;
type SectionRow = elf::SectionHeader64<LE>;
type SymbolRow = elf::Sym64<LE>;
pub type RelocationRow = elf::Rela64<LE>;

/// Where the `field` of an ELF structure is.
macro_rules! at {
    ($structure:ty, $field:ident) => {
        std::mem::offset_of!($structure, $field) as u64
    };
}
pub(super) use at;

pub const SEGMENT_SIZE: u64 = size_of::<SegmentRow>() as u64;
pub const SECTION_SIZE: u64 = size_of::<SectionRow>() as u64;
const SYMBOL_SIZE: u64 = size_of::<SymbolRow>() as u64;
pub const WORD: u64 = size_of::<u64>() as u64;
/// Where the file's header has the fields that change.
pub const SEGMENTS_AT: u64 = at!(FileHeader, e_phoff);
pub const SECTIONS_AT: u64 = at!(FileHeader, e_shoff);
pub const SEGMENT_COUNT_AT: u64 = at!(FileHeader, e_phnum);
pub const SECTION_COUNT_AT: u64 = at!(FileHeader, e_shnum);
const MOST_SEGMENTS: usize = 1024;
const LONGEST_NAME: usize = 64;
pub const SMALLEST_PAGE: u64 = 4096;
/// No address, size or alignment comes near it, so sums of a few cannot overflow.
const LARGEST: u64 = 1 << 56;

#[derive(Clone, Copy, Debug, Default)]
pub struct Segment {
    pub kind: ProgramType,
    pub flags: u32,
    pub offset: u64,
    pub address: u64,
    pub physical: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub alignment: u64,
}

impl Segment {
    fn parse(row: &[u8]) -> Result<Self> {
        Ok(Self {
            kind: ProgramType(row.u32_at(at!(SegmentRow, p_type))?),
            flags: row.u32_at(at!(SegmentRow, p_flags))?,
            offset: row.u64_at(at!(SegmentRow, p_offset))?,
            address: row.u64_at(at!(SegmentRow, p_vaddr))?,
            physical: row.u64_at(at!(SegmentRow, p_paddr))?,
            file_size: row.u64_at(at!(SegmentRow, p_filesz))?,
            memory_size: row.u64_at(at!(SegmentRow, p_memsz))?,
            alignment: row.u64_at(at!(SegmentRow, p_align))?,
        })
    }

    fn numbers(&self) -> [u64; 6] {
        [
            self.offset,
            self.address,
            self.physical,
            self.file_size,
            self.memory_size,
            self.alignment,
        ]
    }

    pub fn write(&self, table: &mut Vec<u8>) {
        table.extend(self.kind.0.to_le_bytes());
        table.extend(self.flags.to_le_bytes());
        table.extend(self.numbers().map(u64::to_le_bytes).as_flattened());
    }

    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.file_size
    }

    /// Whether it maps all of these bytes of the file.
    pub fn loads(&self, range: &Range<u64>) -> bool {
        self.kind == elf::PT_LOAD && self.offset <= range.start && range.end <= self.range().end
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Section {
    pub name: u32,
    pub kind: SectionType,
    pub flags: SectionFlags,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub alignment: u64,
    pub row_size: u64,
}

impl Section {
    fn parse(row: &[u8]) -> Result<Self> {
        Ok(Self {
            name: row.u32_at(at!(SectionRow, sh_name))?,
            kind: SectionType(row.u32_at(at!(SectionRow, sh_type))?),
            flags: SectionFlags(row.u64_at(at!(SectionRow, sh_flags))?),
            address: row.u64_at(at!(SectionRow, sh_addr))?,
            offset: row.u64_at(at!(SectionRow, sh_offset))?,
            size: row.u64_at(at!(SectionRow, sh_size))?,
            link: row.u32_at(at!(SectionRow, sh_link))?,
            info: row.u32_at(at!(SectionRow, sh_info))?,
            alignment: row.u64_at(at!(SectionRow, sh_addralign))?,
            row_size: row.u64_at(at!(SectionRow, sh_entsize))?,
        })
    }

    pub fn write(&self, table: &mut Vec<u8>) {
        table.extend(self.name.to_le_bytes());
        table.extend(self.kind.0.to_le_bytes());
        let wide = [self.flags.0, self.address, self.offset, self.size];
        table.extend(wide.map(u64::to_le_bytes).as_flattened());
        table.extend([self.link, self.info].map(u32::to_le_bytes).as_flattened());
        table.extend(self.alignment.to_le_bytes());
        table.extend(self.row_size.to_le_bytes());
    }

    /// Its bytes in the file.
    pub fn range(&self) -> Range<u64> {
        let has_bytes = !matches!(self.kind, elf::SHT_NULL | elf::SHT_NOBITS);
        self.offset..self.offset + if has_bytes { self.size } else { 0 }
    }

    pub fn is_loaded(&self) -> bool {
        self.flags.0 & elf::SHF_ALLOC.0 != 0
    }

    pub fn is_code(&self) -> bool {
        self.flags.0 & elf::SHF_EXECINSTR.0 != 0
    }
}

/// The tables as they will be, still in the input's offsets.
pub struct Tables {
    pub segments: Vec<Segment>,
    pub sections: Vec<Section>,
}

#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    /// Where in the file its value is; its size follows.
    pub slot: u64,
    pub value: u64,
    pub size: u64,
    pub section: Option<usize>,
    pub is_section: bool,
}

pub struct Elf<'data> {
    pub bytes: &'data [u8],
    pub kind: FileType,
    pub machine: Machine,
    pub segments: Vec<Segment>,
    pub sections: Vec<Section>,
    pub segment_table: Range<u64>,
    pub section_table: Range<u64>,
    pub names_index: usize,
    /// The section numbers that do not fit their symbols.
    extended_indexes: &'data [u8],
}

pub fn overlap(first: &Range<u64>, second: &Range<u64>) -> bool {
    first.start.max(second.start) < first.end.min(second.end)
}

impl<'data> Elf<'data> {
    pub fn parse(bytes: &'data [u8]) -> Result<Self> {
        let (segments_at, sections_at) = (bytes.u64_at(SEGMENTS_AT)?, bytes.u64_at(SECTIONS_AT)?);
        let first = match sections_at {
            0 => Section::default(),
            _ => Section::parse(bytes.range(sections_at, SECTION_SIZE)?)?,
        };
        let section_count = match bytes.u16_at(SECTION_COUNT_AT)? {
            count if count > 0 && sections_at > 0 => count.into(),
            _ => first.size,
        };
        let segment_count = u64::from(bytes.u16_at(SEGMENT_COUNT_AT)?);
        let segments = bytes.range(segments_at, segment_count * SEGMENT_SIZE)?;
        let sections = bytes.range(sections_at, section_count.saturating_mul(SECTION_SIZE))?;
        let mut elf = Self {
            bytes,
            kind: FileType(bytes.u16_at(at!(FileHeader, e_type))?),
            machine: Machine(bytes.u16_at(at!(FileHeader, e_machine))?),
            segment_table: segments_at..segments_at + segments.len() as u64,
            section_table: sections_at..sections_at + sections.len() as u64,
            segments: segments
                .chunks(SEGMENT_SIZE as usize)
                .map(Segment::parse)
                .try_collect()?,
            sections: sections
                .chunks(SECTION_SIZE as usize)
                .map(Section::parse)
                .try_collect()?,
            names_index: match bytes.u16_at(at!(FileHeader, e_shstrndx))? {
                index if index == elf::SHN_XINDEX.0 => first.link as usize,
                index => index.into(),
            },
            extended_indexes: &[],
        };
        elf.validate()?;
        let extended = elf.of_kind(&[elf::SHT_SYMTAB_SHNDX]).next();
        elf.extended_indexes = extended.map_or(&[], |section| elf.contents(section));
        Ok(elf)
    }

    fn validate(&self) -> Result<()> {
        let fits = |numbers: &[u64]| numbers.iter().all(|number| *number < LARGEST);
        let inside = |range: Range<u64>| range.is_empty() || range.end <= self.bytes.len() as u64;
        let is_alignment = |alignment: u64| alignment == 0 || alignment.is_power_of_two();
        let segment_is_sound = |segment: &Segment| {
            fits(&segment.numbers()) && inside(segment.range()) && is_alignment(segment.alignment)
        };
        let section_is_sound = |section: &Section| {
            let numbers = [
                section.address,
                section.offset,
                section.size,
                section.alignment,
            ];
            fits(&numbers) && inside(section.range()) && is_alignment(section.alignment)
        };
        well_formed(
            self.segments.len() <= MOST_SEGMENTS && self.segments.iter().all(segment_is_sound),
            "its program headers are damaged",
        )?;
        well_formed(
            self.sections.iter().all(section_is_sound)
                && self.names_index < self.sections.len().max(1),
            "its section table is damaged",
        )?;
        let mut ranges: Vec<_> = self.sections.iter().map(Section::range).collect();
        ranges.extend([
            0..size_of::<FileHeader>() as u64,
            self.segment_table.clone(),
            self.section_table.clone(),
        ]);
        ranges.retain(|range| !range.is_empty());
        ranges.sort_by_key(|range| range.start);
        let apart = ranges.windows(2).all(|pair| pair[0].end <= pair[1].start);
        well_formed(apart, "its sections overlap")
    }

    pub fn contents(&self, section: &Section) -> &'data [u8] {
        let range = section.range();
        self.bytes
            .range(range.start, range.end - range.start)
            .unwrap_or_default()
    }

    /// Cut short where it is longer than any name that matters here.
    pub fn name(&self, section: &Section) -> &'data [u8] {
        let names = self.contents(&self.sections[self.names_index]);
        let rest = names.get(section.name as usize..).unwrap_or_default();
        until_nul(&rest[..rest.len().min(LONGEST_NAME)])
    }

    pub fn named(&self, name: &[u8]) -> Option<&Section> {
        self.sections
            .iter()
            .find(|section| self.name(section) == name)
    }

    /// The segments that are mapped into memory.
    pub fn loads(&self) -> impl Iterator<Item = &Segment> {
        self.segments
            .iter()
            .filter(|segment| segment.kind == elf::PT_LOAD)
    }

    pub fn of_kind<'a>(&'a self, kinds: &'a [SectionType]) -> impl Iterator<Item = &'a Section> {
        self.sections
            .iter()
            .filter(|section| kinds.contains(&section.kind))
    }

    /// Each row of a table, with its offset in the file.
    pub fn rows(
        &self,
        section: &Section,
        size: u64,
    ) -> impl Iterator<Item = (u64, &'data [u8])> + use<'data> {
        let offsets = (section.offset..).step_by(size as usize);
        offsets.zip(self.contents(section).chunks_exact(size as usize))
    }

    pub fn symbol(&self, table: &Section, index: u64) -> Option<Symbol> {
        let row = self
            .contents(table)
            .range(index * SYMBOL_SIZE, SYMBOL_SIZE)
            .ok()?;
        let section = match row.u16_at(at!(SymbolRow, st_shndx)).ok()? {
            number if number == elf::SHN_XINDEX.0 => {
                let at = index * size_of::<u32>() as u64;
                Some(self.extended_indexes.u32_at(at).ok()? as usize)
            }
            number => (1..elf::SHN_LORESERVE)
                .contains(&number)
                .then_some(number.into()),
        };
        Some(Symbol {
            slot: table.offset + index * SYMBOL_SIZE + at!(SymbolRow, st_value),
            value: row.u64_at(at!(SymbolRow, st_value)).ok()?,
            size: row.u64_at(at!(SymbolRow, st_size)).ok()?,
            section,
            is_section: elf::SymbolInfo(row[at!(SymbolRow, st_info) as usize]).st_type()
                == elf::STT_SECTION,
        })
    }

    /// The symbols of both tables, each with whether it is one of the dynamic linker's.
    pub fn symbols(&self) -> impl Iterator<Item = (Symbol, bool)> {
        self.of_kind(&[elf::SHT_SYMTAB, elf::SHT_DYNSYM])
            .flat_map(move |table| {
                let symbols =
                    (0..table.size / SYMBOL_SIZE).filter_map(|index| self.symbol(table, index));
                symbols.map(|symbol| (symbol, table.kind == elf::SHT_DYNSYM))
            })
    }

    /// Where the loader takes `size` bytes at `address` from.
    pub fn offset_of(&self, address: u64, size: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let offset = segment
                .offset
                .checked_add(address.checked_sub(segment.address)?)?;
            segment
                .loads(&(offset..offset.checked_add(size)?))
                .then_some(offset)
        })
    }

    /// Bytes may be cut or inserted in multiples of this, and what follows them stays aligned.
    pub fn granule(&self) -> u64 {
        let alignments = self.loads().map(|segment| segment.alignment);
        match self.kind {
            elf::ET_REL => WORD,
            _ => alignments.fold(SMALLEST_PAGE, u64::max),
        }
    }

    /// Where the last thing ends that its tables describe.
    pub fn described_end(&self) -> u64 {
        let sections = self.sections.iter().map(Section::range);
        let ranges = sections.chain(self.segments.iter().map(Segment::range));
        let tables = self.segment_table.end.max(self.section_table.end);
        ranges
            .filter(|range| !range.is_empty())
            .fold(tables, |end, range| end.max(range.end))
    }
}

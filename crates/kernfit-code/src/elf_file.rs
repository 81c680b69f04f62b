//! The header, sections and symbols of a 64-bit little-endian ELF file that is in memory.

use object::{
    LittleEndian as LE,
    elf::{self, FileHeader64},
    read::elf::{FileHeader, SectionHeader, SectionTable, Sym},
};

use crate::{error::Result, fields::record};

pub(crate) type Header = FileHeader64<LE>;
pub(crate) type SectionRecord = elf::SectionHeader64<LE>;
pub(crate) type SegmentRecord = elf::ProgramHeader64<LE>;
pub(crate) const HEADER_SIZE: u64 = size_of::<Header>() as u64;

pub(crate) fn header(bytes: &[u8]) -> Result<&Header> {
    record(bytes)
}

pub(crate) struct Section<'data> {
    pub name: &'data [u8],
    pub kind: u32,
    pub contents: &'data [u8],
}

pub(crate) struct Symbol<'data> {
    pub name: &'data [u8],
    pub size: u64,
    pub other: u8,
    pub is_function: bool,
}

pub(crate) struct Elf<'data> {
    bytes: &'data [u8],
    table: SectionTable<'data, FileHeader64<LE>>,
}

impl<'data> Elf<'data> {
    pub fn parse(bytes: &'data [u8]) -> Result<Self> {
        Ok(Self {
            bytes,
            table: FileHeader64::<LE>::parse(bytes)?.sections(LE, bytes)?,
        })
    }

    pub fn sections(&self) -> impl Iterator<Item = Section<'data>> {
        self.table.iter().map(|section| Section {
            name: self.table.section_name(LE, section).unwrap_or_default(),
            kind: section.sh_type(LE).0,
            contents: section.data(LE, self.bytes).unwrap_or_default(),
        })
    }

    pub fn section(&self, wanted: &[u8]) -> Option<&'data [u8]> {
        Some(
            self.sections()
                .find(|section| section.name == wanted)?
                .contents,
        )
    }

    /// The defined symbols: the dynamic ones where there are any, else the static ones.
    pub fn symbols(&self) -> Result<Vec<Symbol<'data>>> {
        let mut table = self.table.symbols(LE, self.bytes, elf::SHT_DYNSYM)?;
        if table.is_empty() {
            table = self.table.symbols(LE, self.bytes, elf::SHT_SYMTAB)?;
        }
        let defined = table.iter().filter(|symbol| !symbol.is_undefined(LE));
        let read = |symbol: &'data elf::Sym64<LE>| {
            Ok(Symbol {
                name: table.symbol_name(LE, symbol)?,
                size: symbol.st_size(LE),
                other: symbol.st_other().0,
                is_function: symbol.st_type() == elf::STT_FUNC,
            })
        };
        defined.map(read).collect()
    }
}

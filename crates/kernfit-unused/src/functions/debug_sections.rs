//! An object's debug sections, relocated as they are read. Few of their millions of relocations
//! are ever needed.

use std::{borrow::Cow, io::Read};

use gimli::{EndianSlice, RelocateReader};
use object::{
    CompressionFormat, LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SymbolIndex,
    elf::{self, Rela64},
};

use super::elf::{Elf, Symbol, address, has_flag};

/// The most that a compressed section may unpack to.
const LARGEST_SECTION: u64 = 1 << 30;

pub(super) type Reader<'a> =
    RelocateReader<EndianSlice<'a, gimli::LittleEndian>, &'a DebugSection<'a>>;

#[derive(Debug)]
pub(super) struct DebugSection<'a> {
    file: &'a Elf<'a>,
    bytes: Cow<'a, [u8]>,
    /// In the order of their offsets.
    relocations: Cow<'a, [Rela64<LE>]>,
}

fn offset_of(relocation: &Rela64<LE>) -> u64 {
    relocation.r_offset.get(LE)
}

impl<'a> DebugSection<'a> {
    pub fn empty(file: &'a Elf<'a>) -> Self {
        Self {
            file,
            bytes: Cow::default(),
            relocations: Cow::default(),
        }
    }

    /// `None` if it is damaged. One that the file lacks is empty.
    pub fn read(file: &'a Elf<'a>, name: &str) -> Option<Self> {
        // Debug sections are neither loaded nor, but for type units, in a group.
        let mut sections = file.sections().filter(|section| {
            !has_flag(section, elf::SHF_GROUP) && !has_flag(section, elf::SHF_ALLOC)
        });
        let Some(section) = sections.find(|section| section.name_bytes() == Ok(name.as_bytes()))
        else {
            return Some(Self::empty(file));
        };
        let stored = section.compressed_data().ok()?;
        let unpack = |source: &mut dyn Read| {
            let mut bytes = Vec::new();
            source.take(LARGEST_SECTION).read_to_end(&mut bytes).ok()?;
            Some(Cow::Owned(bytes))
        };
        let bytes = match stored.format {
            CompressionFormat::None => Cow::Borrowed(stored.data),
            CompressionFormat::Zlib => unpack(&mut flate2::bufread::ZlibDecoder::new(stored.data))?,
            _ => unpack(&mut kernfit_archive::zstd_decoder(stored.data).ok()?)?,
        };
        let mut relocations = Cow::Borrowed(section.elf_linked_rela().ok()?);
        if !relocations.is_sorted_by_key(offset_of) {
            relocations.to_mut().sort_by_key(offset_of);
        }
        Some(Self {
            file,
            bytes,
            relocations,
        })
    }

    pub fn reader(&'a self) -> Reader<'a> {
        RelocateReader::new(EndianSlice::new(&self.bytes, gimli::LittleEndian), self)
    }

    /// The symbol that the field at `offset` refers to, and the field's value within its section.
    fn target(&self, offset: usize) -> Option<(Symbol<'a, 'a>, u64)> {
        let position = self
            .relocations
            .binary_search_by_key(&(offset as u64), offset_of);
        let relocation = &self.relocations[position.ok()?];
        let index = SymbolIndex(relocation.r_sym(LE, false) as usize);
        let symbol = self.file.symbol_by_index(index).ok()?;
        let value = symbol
            .address()
            .wrapping_add_signed(relocation.r_addend.get(LE));
        Some((symbol, value))
    }
}

impl gimli::Relocate for &DebugSection<'_> {
    fn relocate_address(&self, offset: usize, stored: u64) -> gimli::Result<u64> {
        Ok(self.target(offset).map_or(stored, |(symbol, value)| {
            let section = symbol.section_index();
            section.map_or(value, |section| address(section, value))
        }))
    }

    fn relocate_offset(&self, offset: usize, stored: usize) -> gimli::Result<usize> {
        Ok(self
            .target(offset)
            .map_or(stored, |(_, value)| value as usize))
    }
}

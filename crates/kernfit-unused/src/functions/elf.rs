//! The `object` crate's types for the one kind of ELF file that is read.

use object::{
    LittleEndian, ObjectSymbol, elf,
    read::elf::{ElfFile64, ElfSection64, ElfSymbol64, SectionHeader},
};

use super::error::ReadError;

/// Sections and names may overlap in a crafted file, so work is limited to so many times its size.
const MOST_TIMES_ITS_SIZE: usize = 16;

pub(super) type Elf<'a> = ElfFile64<'a, LittleEndian>;
pub(super) type Section<'a, 'f> = ElfSection64<'a, 'f, LittleEndian>;
pub(super) type Symbol<'a, 'f> = ElfSymbol64<'a, 'f, LittleEndian>;

/// The work that is left for one file, in bytes.
pub(super) struct Allowance(usize);

impl Allowance {
    pub fn of(file: &Elf<'_>) -> Self {
        Self(file.data().len().saturating_mul(MOST_TIMES_ITS_SIZE))
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), ReadError> {
        self.0 = self.0.checked_sub(bytes).ok_or(ReadError::Overlapping)?;
        Ok(())
    }

    /// Pays for a copy of the symbol's name.
    pub fn name(&mut self, symbol: &Symbol<'_, '_>) -> Result<Box<str>, ReadError> {
        let name = symbol.name_bytes()?;
        self.spend(name.len())?;
        Ok(String::from_utf8_lossy(name).into())
    }
}

pub(super) fn has_flag(section: &Section<'_, '_>, flag: elf::SectionFlags) -> bool {
    section.elf_section_header().sh_flags(LittleEndian).0 & flag.0 != 0
}

pub(super) fn is_function(symbol: &Symbol<'_, '_>) -> bool {
    [elf::STT_FUNC, elf::STT_GNU_IFUNC].contains(&symbol.elf_symbol().st_type())
}

/// Every section of an object starts at 0, so each is given a range of its own.
pub(super) fn address(section: object::SectionIndex, offset: u64) -> u64 {
    ((section.0 as u64) << u32::BITS).wrapping_add(offset)
}

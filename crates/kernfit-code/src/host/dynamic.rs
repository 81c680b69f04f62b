//! What the entries of an ELF file's dynamic section show of the file being whole.

use object::{LittleEndian as LE, elf};

use crate::fields::records;

/// The loader finds each of these sections only by its entry.
const ENTRIES_OF_SECTIONS: [(elf::SectionType, elf::DynamicTag); 6] = [
    (elf::SHT_GNU_HASH, elf::DT_GNU_HASH),
    (elf::SHT_GNU_VERSYM, elf::DT_VERSYM),
    (elf::SHT_GNU_VERNEED, elf::DT_VERNEED),
    (elf::SHT_GNU_VERDEF, elf::DT_VERDEF),
    (elf::SHT_INIT_ARRAY, elf::DT_INIT_ARRAYSZ),
    (elf::SHT_FINI_ARRAY, elf::DT_FINI_ARRAYSZ),
];
/// The loader reads the second entry wherever the first is.
const COMPANIONS: [(elf::DynamicTag, elf::DynamicTag); 4] = [
    (elf::DT_VERNEED, elf::DT_VERSYM),
    (elf::DT_VERDEF, elf::DT_VERSYM),
    (elf::DT_RELA, elf::DT_RELAENT),
    (elf::DT_PLTRELSZ, elf::DT_JMPREL),
];

pub(super) struct Dynamic(Vec<(elf::DynamicTag, u64)>);

impl Dynamic {
    pub fn of(bytes: &[u8]) -> Self {
        let count = bytes.len() / size_of::<elf::Dyn64<LE>>();
        let entries = records::<elf::Dyn64<LE>>(bytes, 0, count as u64).unwrap_or_default();
        let pair = |entry: &elf::Dyn64<LE>| (entry.d_tag.get(LE), entry.d_val.get(LE));
        Self(entries.iter().map(pair).collect())
    }

    fn has(&self, wanted: elf::DynamicTag) -> bool {
        (self.0.iter()).any(|(tag, value)| *tag == wanted && *value != 0)
    }

    /// Linkers leave spare entries of zeros at the end, so only what is missing shows a loss.
    pub fn lacks_entries(&self, has_section: impl Fn(elf::SectionType) -> bool) -> bool {
        let of_sections = (ENTRIES_OF_SECTIONS.iter()).filter(|(kind, _)| has_section(*kind));
        let companions = COMPANIONS.iter().filter(|(first, _)| self.has(*first));
        let mut needed = [elf::DT_STRTAB, elf::DT_SYMTAB]
            .into_iter()
            .chain(of_sections.map(|(_, tag)| *tag))
            .chain(companions.map(|(_, tag)| *tag));
        !needed.all(|tag| self.has(tag))
    }

    /// The offset of the search path among the names, if no library's name comes after it.
    pub fn final_search_path(&self) -> Option<u64> {
        let is_path = |tag| matches!(tag, elf::DT_RPATH | elf::DT_RUNPATH);
        let names = (self.0.iter())
            .filter(|(tag, _)| is_path(*tag) || matches!(*tag, elf::DT_NEEDED | elf::DT_SONAME));
        let (tag, offset) = names.max_by_key(|(_, offset)| *offset)?;
        is_path(*tag).then_some(*offset)
    }
}

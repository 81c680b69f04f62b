//! What points at each container, and so whether it may move.
//!
//! A container moves only if everything found to point at it is a 64-bit word that can be changed.
//! One that nothing points at moves only if there is nothing in it to launch.

use std::{collections::BTreeSet, ops::Range};

use kernfit_code::fields::Fields;
use object::elf::{self, EM_X86_64, ET_EXEC, ET_REL, RelocationType, SectionType};

use super::{
    code_references,
    file::{Elf, RelocationRow, Section, Symbol, WORD, at},
};
use crate::error::Result;

/// Relocation tables that are not read here.
const OTHER_RELOCATIONS: [SectionType; 5] = [
    elf::SHT_REL,
    elf::SHT_ANDROID_REL,
    elf::SHT_ANDROID_RELA,
    elf::SHT_ANDROID_RELR,
    elf::SHT_CREL,
];
/// These count from the end of the instruction, which makes their addend too small by their field.
const FROM_INSTRUCTION_END: [RelocationType; 5] = [
    elf::R_X86_64_PC32,
    elf::R_X86_64_PLT32,
    elf::R_X86_64_GOTPCREL,
    elf::R_X86_64_GOTPCRELX,
    elf::R_X86_64_REX_GOTPCRELX,
];
const ADDEND_AT: u64 = at!(RelocationRow, r_addend);
const CUDA_WRAPPER_MAGIC: u32 = 0x4662_43b1;
const HIP_WRAPPER_MAGIC: u32 = u32::from_be_bytes(*b"HIPF");
/// Machine code is searched without being decoded, so a match deeper than the headers is chance.
const HEADERS: u64 = 256;

/// How far a container is tied down, and by what.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    #[default]
    Free,
    Address(&'static str),
    Contents(&'static str),
}

/// Where a container is.
#[derive(Clone, Debug)]
pub struct Site {
    pub section: usize,
    pub addresses: Range<u64>,
    /// False only for a container that is known to hold no kernel.
    pub may_hold_kernels: bool,
}

#[derive(Clone, Debug, Default)]
pub struct References {
    /// Offsets of the words that hold its address.
    pub slots: BTreeSet<u64>,
    /// The symbols within it.
    pub symbols: Vec<Symbol>,
    pub hold: Hold,
    is_reached: bool,
}

struct Census<'a> {
    elf: &'a Elf<'a>,
    /// In the order of section and address.
    sites: Vec<(&'a Site, usize)>,
    /// Those that the sites are in.
    sections: BTreeSet<usize>,
    found: Vec<References>,
}

/// The references to each of `sites`.
pub fn find(elf: &Elf<'_>, sites: &[Site]) -> Result<Vec<References>> {
    let is_object = elf.kind == ET_REL;
    let mut in_order: Vec<_> = sites.iter().zip(0..).collect();
    in_order.sort_by_key(|(site, _)| (is_object.then_some(site.section), site.addresses.start));
    let mut census = Census {
        elf,
        sites: in_order,
        sections: sites.iter().map(|site| site.section).collect(),
        found: vec![References::default(); sites.len()],
    };
    census.symbols();
    // What `--emit-relocs` leaves in a linked file is applied by nobody.
    let is_applied = |section: &&Section| is_object || section.is_loaded();
    for table in elf.of_kind(&[elf::SHT_RELA]).filter(is_applied) {
        census.relocations(table)?;
    }
    for table in elf.of_kind(&[elf::SHT_RELR]) {
        census.packed_relocations(table)?;
    }
    if elf
        .of_kind(&OTHER_RELOCATIONS)
        .any(|table| is_applied(&table) && table.size > 0)
    {
        census.pin_all("the file has a kind of relocation that kernfit does not patch");
    }
    if elf.kind == ET_EXEC {
        census.absolute_words()?;
    }
    if !is_object {
        let at_start = "the file's CPU code holds the address of later GPU code";
        let inside = "the file's CPU code reads inside later GPU code";
        code_references::each(elf, |address| census.suspect(address, at_start, inside));
    }
    // The compiler drops the wrapper of a source file that has nothing to register. That explains a
    // container without a pointer only in a file whose other containers have theirs.
    let uses_pointers = census.found.iter().any(|found| !found.slots.is_empty());
    for (found, site) in census.found.iter_mut().zip(sites) {
        if !found.is_reached && (site.may_hold_kernels || !uses_pointers) {
            let cause = "kernfit cannot see how the file finds some of its kernels";
            found.hold = found.hold.max(Hold::Address(cause));
        }
    }
    Ok(census.found)
}

impl Census<'_> {
    /// The container at `address`, and how far in that is. Only in an object does `section` matter.
    fn at(&self, section: usize, address: u64) -> Option<(usize, u64)> {
        let space = |section| (self.elf.kind == ET_REL).then_some(section);
        let key = (space(section), address);
        let after = self
            .sites
            .partition_point(|(site, _)| (space(site.section), site.addresses.start) <= key);
        let (site, index) = self.sites[..after].last()?;
        let holds = space(site.section) == key.0 && site.addresses.contains(&address);
        holds.then(|| (*index, address - site.addresses.start))
    }

    fn hold(&mut self, index: usize, hold: Hold) {
        self.found[index].hold = self.found[index].hold.max(hold);
    }

    /// Notes an `address` that may be in use, by what would then hold its container.
    fn suspect(&mut self, address: u64, at_start: &'static str, inside: &'static str) {
        match self.at(0, address) {
            Some((index, 0)) => self.hold(index, Hold::Address(at_start)),
            Some((index, ..HEADERS)) => self.hold(index, Hold::Contents(inside)),
            _ => {}
        }
    }

    fn pin_all(&mut self, cause: &'static str) {
        // They are pinned together, so the last one shows whether that is done.
        if let Some(last) = self.found.last()
            && last.hold != Hold::Address(cause)
        {
            (0..self.found.len()).for_each(|index| self.hold(index, Hold::Address(cause)));
        }
    }

    /// Notes that `slots` hold `address`.
    fn pointer(&mut self, section: usize, address: u64, slots: impl IntoIterator<Item = u64>) {
        match self.at(section, address) {
            Some((index, 0)) => {
                self.found[index].slots.extend(slots);
                self.found[index].is_reached = true;
            }
            Some((index, _)) => self.hold(
                index,
                Hold::Contents("a pointer leads into the middle of later GPU code"),
            ),
            None => {}
        }
    }

    fn symbols(&mut self) {
        for (symbol, is_dynamic) in self.elf.symbols().filter(|(symbol, _)| !symbol.is_section) {
            let Some(section) = symbol
                .section
                .filter(|section| self.sections.contains(section))
            else {
                continue;
            };
            match self.at(section, symbol.value) {
                Some((index, _)) => self.found[index].symbols.push(symbol),
                None if is_dynamic => {
                    self.pin_all("an exported symbol marks the end of the GPU code")
                }
                None => {}
            }
            if is_dynamic {
                self.pointer(section, symbol.value, []);
            }
        }
    }

    fn relocations(&mut self, table: &Section) -> Result<()> {
        let elf = self.elf;
        let (absolute, relative) = if elf.machine == EM_X86_64 {
            (elf::R_X86_64_64, elf::R_X86_64_RELATIVE)
        } else {
            (elf::R_AARCH64_ABS64, elf::R_AARCH64_RELATIVE)
        };
        let symbols = elf.sections.get(table.link as usize);
        for (offset, row) in elf.rows(table, size_of::<RelocationRow>() as u64) {
            let place = row.u64_at(at!(RelocationRow, r_offset))?;
            let info = row.u64_at(at!(RelocationRow, r_info))?;
            let addend = row.u64_at(ADDEND_AT)?;
            let (index, kind) = (info >> u32::BITS, RelocationType(info as u32));
            if let Some((index, _)) = self.at(table.info as usize, place) {
                self.hold(index, Hold::Contents("a relocation changes later GPU code"));
            }
            if kind == relative && elf.kind != ET_REL {
                if self.at(0, addend).is_some() {
                    // Some linkers also write the value where the loader will put it.
                    let holds_it =
                        |slot: &u64| elf.bytes.u64_at(*slot).is_ok_and(|word| word == addend);
                    let copy = elf.offset_of(place, WORD).filter(holds_it);
                    self.pointer(0, addend, copy.into_iter().chain([offset + ADDEND_AT]));
                }
                continue;
            }
            let Some(symbol) = symbols.and_then(|symbols| elf.symbol(symbols, index)) else {
                continue;
            };
            let Some(section) = symbol
                .section
                .filter(|section| self.sections.contains(section))
            else {
                continue;
            };
            let address = symbol.value.wrapping_add(addend);
            if symbol.is_section && kind == absolute && symbol.value == 0 {
                self.pointer(section, address, [offset + ADDEND_AT]);
            } else if !symbol.is_section && addend == 0 {
                self.pointer(section, address, []);
            } else {
                self.pin_all("a relocation reaches later GPU code by an offset");
                let from_end = elf.machine == EM_X86_64 && FROM_INSTRUCTION_END.contains(&kind);
                let field = if from_end { size_of::<u32>() as u64 } else { 0 };
                self.pointer(section, address.wrapping_add(field), []);
            }
        }
        Ok(())
    }

    /// RELR lists only places; each address is in the word itself.
    fn packed_relocations(&mut self, table: &Section) -> Result<()> {
        let mut next: u64 = 0;
        for (_, row) in self.elf.rows(table, WORD) {
            let (first, bits, words) = match row.u64_at(0)? {
                address if address & 1 == 0 => (address, 1, 1),
                bitmap => (next, bitmap >> 1, u64::from(u64::BITS) - 1),
            };
            for word in (0..words).filter(|word| bits >> word & 1 == 1) {
                if let Some(slot) = self.elf.offset_of(first.wrapping_add(WORD * word), WORD) {
                    self.pointer(0, self.elf.bytes.u64_at(slot)?, [slot]);
                }
            }
            next = first.wrapping_add(WORD * words);
        }
        Ok(())
    }

    /// A program with fixed addresses has no relocations. Only in a wrapper is a word surely a pointer.
    fn absolute_words(&mut self) -> Result<()> {
        let elf = self.elf;
        let at_start = "the file's data may hold the address of later GPU code";
        let inside = "the file's data may point inside later GPU code";
        for (index, section) in elf.sections.iter().enumerate() {
            let is_data =
                section.kind == elf::SHT_PROGBITS && section.is_loaded() && !section.is_code();
            if !is_data || self.sections.contains(&index) {
                continue;
            }
            let holds_wrappers = matches!(
                elf.name(section),
                b".nvFatBinSegment" | b".hipFatBinSegment"
            );
            let skipped = section.address.next_multiple_of(WORD) - section.address;
            for slot in (section.offset + skipped..section.range().end.saturating_sub(WORD - 1))
                .step_by(WORD as usize)
            {
                let address = elf.bytes.u64_at(slot)?;
                if holds_wrappers
                    && self.at(0, address).is_some()
                    && let CUDA_WRAPPER_MAGIC | HIP_WRAPPER_MAGIC = elf.bytes.u32_at(slot - WORD)?
                {
                    self.pointer(0, address, [slot]);
                } else {
                    self.suspect(address, at_start, inside);
                }
            }
        }
        Ok(())
    }
}

//! The imports, delay imports and exports of a Windows program or DLL.

use std::{borrow::Cow, ops::Range};

use kernfit_archive::Stream;
use kernfit_model::Links;

use super::symbols::Symbols;
use crate::{
    error::{Result, damaged, ensure},
    fields::{Fields, until_nul},
};

/// How much of a section is held on each side of a directory. Linkers put a directory's tables and
/// names after it, and a delay import's DLL name among the constants before it.
const REACH: u64 = 16 << 20;
const IMPORT_DESCRIPTOR_SIZE: u64 = 20;
const DELAY_DESCRIPTOR_SIZE: u64 = 32;
/// Real files import a few thousand symbols, and a DLL can export 65,535.
const MOST_SYMBOLS: u64 = 1 << 17;
const LONGEST_NAME: usize = 4096;

/// A section's addresses in memory, and where it starts in the file.
#[derive(Clone, Debug)]
pub(crate) struct Mapping {
    pub addresses: Range<u64>,
    pub offset: u64,
}

/// The addresses of a file's directories, with 0 for one that it lacks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Directories {
    pub exports: u64,
    pub imports: u64,
    pub delay_imports: u64,
    pub sections: Vec<Mapping>,
}

impl Directories {
    /// The parts of the file that hold the directories.
    pub fn windows(&self) -> Vec<Mapping> {
        let window = |section: &Mapping| {
            let all = [self.exports, self.imports, self.delay_imports];
            let within = || {
                all.into_iter()
                    .filter(|address| section.addresses.contains(address))
            };
            let start = within()
                .min()?
                .saturating_sub(REACH)
                .max(section.addresses.start);
            let end = (within().max()? + REACH)
                .min(section.addresses.end)
                .min(start + 4 * REACH);
            Some(Mapping {
                addresses: start..end,
                offset: section.offset + start - section.addresses.start,
            })
        };
        self.sections.iter().filter_map(window).take(3).collect()
    }
}

impl Mapping {
    pub fn in_file(&self) -> Range<u64> {
        self.offset..self.offset + (self.addresses.end - self.addresses.start)
    }
}

struct Memory<'a>(Vec<(Range<u64>, Cow<'a, [u8]>)>);

impl Memory<'_> {
    fn from(&self, address: u64) -> Result<&[u8]> {
        let window = self
            .0
            .iter()
            .find(|(addresses, _)| addresses.contains(&address));
        let (addresses, bytes) =
            window.ok_or_else(|| damaged("an address lies outside its tables"))?;
        Ok(&bytes[(address - addresses.start) as usize..])
    }

    fn name(&self, address: u64) -> Result<&[u8]> {
        let rest = self.from(address)?;
        Ok(until_nul(&rest[..rest.len().min(LONGEST_NAME)]))
    }

    fn library(&self, address: u32) -> Result<&str> {
        str::from_utf8(self.name(address.into())?).map_err(|_| damaged("a name is not text"))
    }

    /// The descriptors at `address`, up to the one that is all zeros.
    fn descriptors(&self, address: u64, size: u64) -> Result<impl Iterator<Item = &[u8]>> {
        let table = if address == 0 {
            &[]
        } else {
            self.from(address)?
        };
        let descriptors = table.chunks_exact(size as usize).take(1024);
        Ok(descriptors.take_while(|descriptor| descriptor.iter().any(|byte| *byte != 0)))
    }
}

/// `None` if its tables do not read.
pub(crate) fn read(directories: &Directories, stream: &Stream<'_>) -> Option<Links> {
    let window = |mapping: Mapping| {
        let range = mapping.in_file();
        Some((
            mapping.addresses,
            stream.bytes_at(range.start, range.end - range.start)?,
        ))
    };
    let windows = directories.windows().into_iter().map(window);
    parse(directories, &Memory(windows.collect::<Option<_>>()?)).ok()
}

fn parse(directories: &Directories, memory: &Memory<'_>) -> Result<Links> {
    let mut links = Links::default();
    let mut symbols = Symbols::default();
    let mut imported = 0;
    let [lookup_table, library_name, address_table] = [0, 12, 16];
    for descriptor in memory.descriptors(directories.imports, IMPORT_DESCRIPTOR_SIZE)? {
        let library = memory.library(descriptor.u32_at(library_name)?)?;
        links.needed.push(library.to_owned());
        let table = match descriptor.u32_at(lookup_table)? {
            0 => descriptor.u32_at(address_table)?,
            table => table,
        };
        let entries = memory
            .from(table.into())?
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u64::from_le_bytes);
        for entry in entries.take_while(|entry| *entry != 0) {
            imported += 1;
            ensure(imported <= MOST_SYMBOLS, "it has too many imports")?;
            if entry & object::pe::IMAGE_ORDINAL_FLAG64 == 0 {
                // A name follows a hint of two bytes.
                symbols.import(memory.name(entry + 2)?, Some(library), None);
            }
        }
    }
    let delayed_name = 4;
    for descriptor in memory.descriptors(directories.delay_imports, DELAY_DESCRIPTOR_SIZE)? {
        links.opened.extend(
            memory
                .library(descriptor.u32_at(delayed_name)?)
                .ok()
                .map(str::to_owned),
        );
    }
    if directories.exports != 0 {
        let [name_count, name_table] = [24, 32];
        let directory = memory.from(directories.exports)?;
        let count = u64::from(directory.u32_at(name_count)?);
        ensure(count <= MOST_SYMBOLS, "it has too many exports")?;
        for position in 0..count {
            let address = memory
                .from(directory.u32_at(name_table)?.into())?
                .u32_at(4 * position)?;
            symbols.export(memory.name(address.into())?, None);
        }
    }
    symbols.add_to(&mut links);
    Ok(links)
}

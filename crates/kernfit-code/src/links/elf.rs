//! The dynamic section, symbols and symbol versions of an ELF file.

use std::{borrow::Cow, collections::HashMap};

use kernfit_model::Links;
use object::{LittleEndian, elf};

use super::symbols::Symbols;
use crate::{
    error::{Result, damaged},
    fields::{Fields, add, until_nul},
};

const DYNAMIC_ENTRY_SIZE: usize = size_of::<elf::Dyn64<LittleEndian>>();
const SYMBOL_SIZE: usize = size_of::<elf::Sym64<LittleEndian>>();

/// The sections that the loader reads. One that the file lacks, or that was not kept, is `None`.
#[derive(Default)]
pub(crate) struct Tables<'a> {
    pub dynamic: Option<Cow<'a, [u8]>>,
    pub strings: Option<Cow<'a, [u8]>>,
    pub symbols: Option<Cow<'a, [u8]>>,
    /// The version of each symbol.
    pub version_indexes: Option<Cow<'a, [u8]>>,
    pub versions_needed: Option<Cow<'a, [u8]>>,
    pub versions_defined: Option<Cow<'a, [u8]>>,
}

struct Strings<'a>(&'a [u8]);

impl<'a> Strings<'a> {
    fn bytes(&self, offset: u64) -> Result<&'a [u8]> {
        let rest = usize::try_from(offset)
            .ok()
            .and_then(|offset| self.0.get(offset..));
        rest.map(until_nul)
            .ok_or_else(|| damaged("a name lies outside its table"))
    }

    fn text(&self, offset: u64) -> Result<&'a str> {
        str::from_utf8(self.bytes(offset)?).map_err(|_| damaged("a name is not text"))
    }
}

/// `None` for a file that is not linked dynamically, or whose tables do not read.
pub(crate) fn read(tables: &Tables<'_>) -> Option<Links> {
    // A library whose names were too large to keep is still there for those that link it.
    let Some(strings) = tables.strings.as_deref().map(Strings) else {
        return tables.dynamic.as_ref().map(|_| Links::default());
    };
    let mut links = dynamic(tables.dynamic.as_ref()?, &strings).ok()?;
    // Of a file whose symbols do not read, nothing is claimed.
    let _ = add_symbols(tables, &strings, &mut links);
    Some(links)
}

fn dynamic(entries: &[u8], strings: &Strings<'_>) -> Result<Links> {
    let mut links = Links::default();
    for entry in entries.chunks_exact(DYNAMIC_ENTRY_SIZE) {
        let text = || strings.text(entry.u64_at(8)?);
        let folders = || text().map(|text| text.split(':').map(str::to_owned).collect());
        match elf::DynamicTag(entry.u64_at(0)? as i64) {
            elf::DT_NULL => break,
            elf::DT_NEEDED => links.needed.push(text()?.to_owned()),
            elf::DT_SONAME => links.soname = Some(text()?.to_owned()),
            elf::DT_RPATH => links.rpath = folders()?,
            elf::DT_RUNPATH => links.runpath = folders()?,
            _ => {}
        }
    }
    // The loader ignores RPATH in a file that has both.
    if !links.runpath.is_empty() {
        links.rpath.clear();
    }
    Ok(links)
}

/// The offsets of a chain of records from `first`, each of which says at `next_field` how far on the next is.
fn chain(table: &[u8], first: u64, next_field: u64) -> Result<Vec<u64>> {
    /// The index of a version has 15 bits.
    const MOST_RECORDS: usize = 1 << 15;
    let mut offsets = vec![first];
    while offsets.len() < MOST_RECORDS {
        let last = offsets[offsets.len() - 1];
        match table.u32_at(add(last, next_field)?)? {
            0 => return Ok(offsets),
            step => offsets.push(add(last, step.into())?),
        }
    }
    Err(damaged("its versions do not end"))
}

/// Each needed version's library and name, by its index.
fn versions_needed<'a>(
    table: &[u8],
    strings: &Strings<'a>,
) -> Result<HashMap<u16, (&'a str, &'a str)>> {
    let [file, first_version, next] = [4, 8, 12];
    let [index, name] = [6, 8];
    let mut versions = HashMap::new();
    for need in chain(table, 0, next)? {
        let library = strings.text(table.u32_at(need + file)?.into())?;
        for version in chain(
            table,
            need + u64::from(table.u32_at(need + first_version)?),
            next,
        )? {
            let named = strings.text(table.u32_at(version + name)?.into())?;
            if versions
                .insert(table.u16_at(version + index)?, (library, named))
                .is_some()
            {
                return Err(damaged("two versions have one index"));
            }
        }
    }
    Ok(versions)
}

/// Each defined version's name, by its index. The first only names the file.
fn versions_defined<'a>(table: &[u8], strings: &Strings<'a>) -> Result<HashMap<u16, &'a str>> {
    let [index, first_name, next] = [4, 12, 16];
    let definition = |offset: u64| {
        let name = table.u32_at(offset + u64::from(table.u32_at(offset + first_name)?))?;
        Ok((table.u16_at(offset + index)?, strings.text(name.into())?))
    };
    chain(table, 0, next)?
        .into_iter()
        .skip(1)
        .map(definition)
        .collect()
}

/// Adds the symbols and their versions, unless any of their tables is damaged.
fn add_symbols(tables: &Tables<'_>, strings: &Strings<'_>, links: &mut Links) -> Result<()> {
    let Some(table) = &tables.symbols else {
        return Ok(());
    };
    let needed = tables
        .versions_needed
        .as_ref()
        .map(|table| versions_needed(table, strings));
    let defined = tables
        .versions_defined
        .as_ref()
        .map(|table| versions_defined(table, strings));
    let (needed, defined) = (
        needed.transpose()?.unwrap_or_default(),
        defined.transpose()?.unwrap_or_default(),
    );
    let [name, info, section] = [0, 4, 6];
    let mut symbols = Symbols::default();
    // Names may overlap, so a small table could otherwise ask for gigabytes.
    let mut bytes_left = 4 * strings.0.len() + (1 << 20);
    for (position, symbol) in table.chunks_exact(SYMBOL_SIZE).enumerate().skip(1) {
        let name = strings.bytes(symbol.u32_at(name)?.into())?;
        bytes_left = bytes_left
            .checked_sub(name.len())
            .ok_or_else(|| damaged("its names overlap"))?;
        let version = tables
            .version_indexes
            .as_ref()
            .map(|indexes| indexes.u16_at(2 * position as u64));
        let version = version.transpose()?.unwrap_or_default() & !elf::VERSYM_HIDDEN.0;
        let is_defined = symbol.u16_at(section)? != 0;
        match elf::SymbolBind(symbol[info as usize] >> 4) {
            elf::STB_LOCAL => {}
            _ if is_defined => {
                let own = defined.get(&version).copied().unwrap_or_default();
                symbols.export(name, (!defined.is_empty()).then_some(own));
            }
            elf::STB_WEAK => {}
            _ => {
                let (library, version) = needed.get(&version).copied().unzip();
                symbols.import(name, library, version);
            }
        }
    }
    symbols.add_to(links);
    links.versions = defined.into_values().map(str::to_owned).collect();
    links.versions.sort();
    for (library, version) in needed.into_values() {
        let of_library = links.versions_needed.entry(library.to_owned());
        of_library.or_default().insert(version.to_owned());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names in TensorFlow 2.22's libtensorflow_framework take 99 MB.
    #[test]
    fn a_library_whose_names_were_not_kept_is_a_library_of_which_nothing_is_claimed() {
        let tables = Tables {
            dynamic: Some(Cow::Borrowed(&[0; DYNAMIC_ENTRY_SIZE])),
            ..Tables::default()
        };
        assert!(read(&tables).is_some_and(|links| links.exports.is_none()));
        assert!(read(&Tables::default()).is_none());
    }
}

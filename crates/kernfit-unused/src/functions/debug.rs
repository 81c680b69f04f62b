//! What DWARF says about an object: how it was optimised, and where its functions are written.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use gimli::{AttributeValue, DwAt, Reader as _, constants as dw};

use super::{
    debug_sections::{DebugSection, Reader},
    elf::Elf,
};

/// A definition refers to its abstract form, and that to its declaration.
const LONGEST_CHAIN: usize = 4;
/// Clang describes call sites from this version of DWARF on.
const FIRST_WITH_CALL_SITES: u16 = 4;

type Unit<'u, 'a> = gimli::UnitRef<'u, Reader<'a>>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// Which calls the compiler may have removed from an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Inlining {
    None,
    /// GCC with `-fPIC` keeps every call to a function that another library could replace.
    ExceptPreemptible,
    Any,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Written {
    pub file: Arc<str>,
    pub line: Option<u64>,
    pub is_artificial: bool,
    pub was_inlined: bool,
}

#[derive(Debug, Default)]
pub(super) struct DebugInfo {
    /// `None` where it does not say.
    pub inlining: Option<Inlining>,
    /// Those that were asked for, by [`super::elf::address`].
    pub functions: HashMap<u64, Written>,
}

/// `None` where the debug information is damaged, which leaves the same as having none.
pub(super) fn read(file: &Elf<'_>, wanted: &HashSet<u64>) -> Option<DebugInfo> {
    use gimli::SectionId as Id;
    let sections = gimli::DwarfSections::load(|id| match id {
        Id::DebugInfo
        | Id::DebugAbbrev
        | Id::DebugStr
        | Id::DebugStrOffsets
        | Id::DebugAddr
        | Id::DebugLine
        | Id::DebugLineStr
        | Id::DebugRanges
        | Id::DebugRngLists => DebugSection::read(file, id.name()).ok_or(()),
        _ => Ok(DebugSection::empty(file)),
    });
    let sections = sections.ok()?;
    let dwarf = sections.borrow(DebugSection::reader);
    let (mut info, mut headers) = (DebugInfo::default(), dwarf.units());
    while let Some(header) = headers.next().ok()? {
        let unit = dwarf.unit(header).ok()?;
        read_unit(unit.unit_ref(&dwarf), wanted, &mut info).ok()?;
    }
    Some(info)
}

fn read_unit(unit: Unit<'_, '_>, wanted: &HashSet<u64>, info: &mut DebugInfo) -> gimli::Result<()> {
    let (mut producer, mut describes_calls, mut has_functions) = (String::new(), false, false);
    let (mut entries, mut files) = (unit.entries_raw(None)?, HashMap::default());
    while !entries.is_empty() {
        let offset = entries.next_offset();
        let Some(form) = entries.read_abbreviation()? else {
            continue;
        };
        entries.skip_attributes(form.attributes())?;
        // A class only declares its members. Where it says how far they go, they are passed over.
        if matches!(
            form.tag(),
            dw::DW_TAG_class_type | dw::DW_TAG_structure_type
        ) && form.has_children()
            && let Some(AttributeValue::UnitRef(next)) =
                unit.entry(offset)?.attr_value(dw::DW_AT_sibling)
            && next > offset
        {
            entries = unit.entries_raw(Some(next))?;
            continue;
        }
        // Nearly all entries are types and declarations, which have neither code nor a producer.
        let telling = [dw::DW_AT_low_pc, dw::DW_AT_ranges, dw::DW_AT_producer];
        let mut attributes = form.attributes().iter();
        if !attributes.any(|attribute| telling.contains(&attribute.name())) {
            continue;
        }
        let entry = &unit.entry(offset)?;
        if let Some(name) = entry.attr_value(dw::DW_AT_producer) {
            producer = text(unit, name)?;
        }
        if entry.tag() != dw::DW_TAG_subprogram {
            continue;
        }
        let Some(range) = unit.die_ranges(entry)?.next()? else {
            continue;
        };
        has_functions = true;
        let marks = [dw::DW_AT_call_all_calls, dw::DW_AT_GNU_all_call_sites];
        describes_calls |= marks.iter().any(|mark| entry.attr(*mark).is_some());
        if wanted.contains(&range.begin)
            && let Some(written) = written(unit, entry, &mut files)
        {
            info.functions.insert(range.begin, written);
        }
    }
    // Clang records no flags, but describes call sites only when it optimises.
    let is_clang = producer.contains("clang")
        && unit.header.version() >= FIRST_WITH_CALL_SITES
        && has_functions;
    let by_clang = match (is_clang, describes_calls) {
        (true, true) => Some(Inlining::Any),
        (true, false) => Some(Inlining::None),
        (false, _) => None,
    };
    info.inlining = info.inlining.max(by_gcc(&producer).or(by_clang));
    Ok(())
}

fn by_gcc(producer: &str) -> Option<Inlining> {
    if !producer.starts_with("GNU ") || !producer.contains(" -") {
        return None;
    }
    let last = |prefixes: &[&str]| {
        let mut flags = producer.rsplit(' ');
        flags.find(|flag| prefixes.iter().any(|prefix| flag.starts_with(prefix)))
    };
    let is_pic = matches!(
        last(&["-fPI", "-fpi", "-fno-PI", "-fno-pi"]),
        Some("-fPIC" | "-fpic")
    );
    let binds_early = last(&["-fno-semantic-interposition", "-Ofast", "-fwhole-program"]).is_some();
    Some(match last(&["-O"]) {
        None | Some("-O0") => Inlining::None,
        _ if is_pic && !binds_early => Inlining::ExceptPreemptible,
        _ => Inlining::Any,
    })
}

fn written<'a>(
    unit: Unit<'_, 'a>,
    definition: &Entry<'a>,
    files: &mut HashMap<u64, Arc<str>>,
) -> Option<Written> {
    let next = |entry: &Entry<'a>| {
        let links = [dw::DW_AT_abstract_origin, dw::DW_AT_specification];
        match links.iter().find_map(|link| entry.attr_value(*link))? {
            AttributeValue::UnitRef(offset) => unit.entry(offset).ok(),
            _ => None,
        }
    };
    let chain = std::iter::successors(Some(definition.clone()), next);
    let chain: Vec<_> = chain.take(LONGEST_CHAIN).collect();
    let value = |name: DwAt| chain.iter().find_map(|entry| entry.attr_value(name));
    let AttributeValue::FileIndex(index) = value(dw::DW_AT_decl_file)? else {
        return None;
    };
    let file = match files.get(&index) {
        Some(known) => Arc::clone(known),
        None => Arc::clone(files.entry(index).or_insert(file_path(unit, index)?.into())),
    };
    let inlined = [dw::DW_INL_inlined, dw::DW_INL_declared_inlined];
    Some(Written {
        file,
        line: value(dw::DW_AT_decl_line).and_then(|line| line.udata_value()),
        is_artificial: value(dw::DW_AT_artificial).is_some(),
        was_inlined: matches!(value(dw::DW_AT_inline), Some(AttributeValue::Inline(kind)) if inlined.contains(&kind)),
    })
}

fn text<'a>(unit: Unit<'_, 'a>, value: AttributeValue<Reader<'a>>) -> gimli::Result<String> {
    Ok(unit.attr_string(value)?.to_string_lossy()?.into_owned())
}

fn file_path(unit: Unit<'_, '_>, index: u64) -> Option<String> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let name = text(unit, file.path_name()).ok()?;
    let folder = file
        .directory(header)
        .and_then(|value| text(unit, value).ok());
    Some(match folder.as_deref().filter(|_| !name.starts_with('/')) {
        None | Some("" | ".") => name,
        Some(folder) => format!("{folder}/{name}"),
    })
}

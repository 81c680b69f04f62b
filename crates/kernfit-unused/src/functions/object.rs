//! One relocatable ELF object as a graph: its sections cut into atoms, a function or variable
//! each, and the references between them.

use foldhash::{HashMap, HashSet};
use object::{
    Architecture, Object as _, ObjectSection, ObjectSymbol, Relocation, RelocationKind,
    RelocationTarget, SectionIndex, elf,
};

use super::{
    elf::{Allowance, Elf, Section, Symbol, address, has_flag, is_function},
    error::ReadError,
    machine,
};

/// A record of `.eh_frame` has its length, then 0 or the distance to the record that it builds on,
/// and then its function's address.
const FRAME_PARENT_AT: u64 = 4;
const FRAME_FUNCTION_AT: u64 = 8;
/// The size of x86's relative addresses, and the most that an instruction has after one.
const DISPLACEMENT_SIZE: u64 = 4;
const LARGEST_IMMEDIATE: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Binding {
    Local,
    Strong,
    /// Weak, and not in a COMDAT group: a default that may be overridden.
    Weak,
    /// An inline function or a template instance, made in each object that uses it.
    Comdat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub binding: Binding,
    pub is_function: bool,
    /// Whether a shared library may export it.
    pub is_visible: bool,
    /// Whether another library's definition may take its place at run time.
    pub is_preemptible: bool,
    pub size: u64,
    /// As [`address`] makes it.
    pub address: u64,
}

#[derive(Debug, Hash)]
pub(super) struct Defined {
    pub name: Box<str>,
    pub atom: u32,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Link {
    Atom(u32),
    /// A position in [`Object::names`].
    Name(u32),
}

/// The atom that is always reached. It refers to constructors and to whatever else is retained.
pub(super) const ROOT: u32 = 0;

#[derive(Debug, Default, Hash)]
pub(super) struct Object {
    pub atoms: u32,
    pub defined: Vec<Defined>,
    /// The global names that it refers to.
    pub names: Vec<Box<str>>,
    pub links: Vec<(u32, Link)>,
    /// The name of its source file, without folders.
    pub source: String,
    pub looks_unoptimised: bool,
}

impl Object {
    fn link(&mut self, from: u32, to: u32) {
        if from != to {
            self.links.push((from, Link::Atom(to)));
        }
    }
}

/// Where an atom starts in its section.
#[derive(Clone, Copy)]
struct Start {
    offset: u64,
    /// Whether a symbol covers it.
    is_named: bool,
}

/// A section's atoms.
struct Cuts {
    first: u32,
    starts: Vec<Start>,
    is_code: bool,
    /// An atom that stands for all of them, once something needs it.
    whole: Option<u32>,
}

impl Cuts {
    fn position(&self, offset: u64) -> usize {
        self.starts
            .partition_point(|start| start.offset <= offset)
            .saturating_sub(1)
    }

    fn atom(&self, offset: u64) -> u32 {
        self.first + self.position(offset) as u32
    }

    fn starts_at(&self, offset: u64) -> bool {
        self.starts[self.position(offset)].offset == offset
    }
}

struct Reader<'a, 'f> {
    file: &'f Elf<'a>,
    object: Object,
    cuts: HashMap<SectionIndex, Cuts>,
    name_of_symbol: HashMap<usize, u32>,
    allowance: Allowance,
}

pub(super) fn read(file: &Elf<'_>) -> Result<Object, ReadError> {
    let mut reader = Reader {
        file,
        object: Object {
            atoms: ROOT + 1,
            looks_unoptimised: machine::looks_unoptimised(file),
            ..Object::default()
        },
        cuts: HashMap::default(),
        name_of_symbol: HashMap::default(),
        allowance: Allowance::of(file),
    };
    reader.cut();
    reader.define()?;
    for section in file.sections().filter(is_loaded) {
        reader.allowance.spend(section.data()?.len())?;
        if section.name_bytes()? == b".eh_frame" {
            reader.follow_frames(&section)?;
        } else {
            reader.follow(&section)?;
        }
    }
    reader.object.links.sort_unstable();
    reader.object.links.dedup();
    Ok(reader.object)
}

fn is_loaded(section: &Section<'_, '_>) -> bool {
    has_flag(section, elf::SHF_ALLOC)
}

/// Whether the loader, the runtime or a `__start_` symbol reaches a section with no reference to it.
fn is_retained(section: &Section<'_, '_>) -> bool {
    const RUN: [&str; 6] = [
        ".init",
        ".fini",
        ".preinit_array",
        ".ctors",
        ".dtors",
        ".note",
    ];
    let name = section.name().unwrap_or_default();
    has_flag(section, elf::SHF_GNU_RETAIN)
        || RUN.iter().any(|start| name.starts_with(start))
        || !name.starts_with('.')
}

/// Assemblers' own labels, and ARM's marks for code and data.
fn is_label(name: &[u8]) -> bool {
    name.is_empty() || name.starts_with(b".L") || name.starts_with(b"$")
}

impl<'a, 'f> Reader<'a, 'f> {
    fn cut(&mut self) {
        let mut extents: HashMap<_, Vec<_>> = HashMap::default();
        let mut with_unsized_symbols = HashSet::default();
        for symbol in self.file.symbols() {
            let Some(section) = symbol.section_index() else {
                continue;
            };
            if symbol.size() > 0 {
                let start = symbol.address();
                let extent = (start, start.saturating_add(symbol.size()));
                extents.entry(section).or_default().push(extent);
            } else if symbol.elf_symbol().st_type() != elf::STT_SECTION
                && !symbol.name_bytes().is_ok_and(is_label)
            {
                with_unsized_symbols.insert(section);
            }
        }
        for section in self.file.sections().filter(is_loaded) {
            let is_code = has_flag(&section, elf::SHF_EXECINSTR);
            let mut extents = extents.remove(&section.index()).unwrap_or_default();
            // Hand-written assembly may run on from one label into the next.
            if with_unsized_symbols.contains(&section.index())
                || (is_code && !machine::finds_branches(self.file.architecture()))
            {
                extents.clear();
            }
            let cuts = Cuts {
                first: self.object.atoms,
                starts: starts(extents, is_code, section.size()),
                is_code,
                whole: None,
            };
            self.object.atoms += cuts.starts.len() as u32;
            self.cuts.insert(section.index(), cuts);
        }
    }

    fn define(&mut self) -> Result<(), ReadError> {
        for symbol in self.file.symbols() {
            let raw = symbol.elf_symbol();
            if raw.st_type() == elf::STT_FILE && self.object.source.is_empty() {
                let path = self.allowance.name(&symbol)?;
                self.object.source = kernfit_archive::split(&path).1.to_owned();
            }
            let Some((index, cuts)) = self.home(&symbol) else {
                continue;
            };
            let atom = cuts.atom(symbol.address());
            if symbol.is_local() && (symbol.size() == 0 || is_label(symbol.name_bytes()?)) {
                continue;
            }
            let binding = if symbol.is_local() {
                Binding::Local
            } else if raw.st_bind() == elf::STB_GLOBAL {
                Binding::Strong
            } else if has_flag(&self.file.section_by_index(index)?, elf::SHF_GROUP) {
                Binding::Comdat
            } else {
                Binding::Weak
            };
            let is_preemptible = !symbol.is_local() && raw.st_visibility() == elf::STV_DEFAULT;
            let shape = Shape {
                binding,
                is_function: is_function(&symbol),
                is_visible: is_preemptible || raw.st_visibility() == elf::STV_PROTECTED,
                is_preemptible,
                size: symbol.size(),
                address: address(index, symbol.address()),
            };
            let name = self.allowance.name(&symbol)?;
            self.object.defined.push(Defined { name, atom, shape });
        }
        Ok(())
    }

    fn whole(&mut self, section: SectionIndex) -> Option<u32> {
        let (cuts, object) = (self.cuts.get_mut(&section)?, &mut self.object);
        let parts = cuts.first..cuts.first + cuts.starts.len() as u32;
        Some(*cuts.whole.get_or_insert_with(|| {
            let whole = object.atoms;
            object.atoms += 1;
            parts.for_each(|part| object.link(whole, part));
            whole
        }))
    }

    fn follow(&mut self, section: &Section<'a, 'f>) -> Result<(), ReadError> {
        let index = section.index();
        if let Some(whole) = is_retained(section).then(|| self.whole(index)).flatten() {
            self.object.link(ROOT, whole);
        }
        let mut relocated = Vec::new();
        for (offset, relocation) in section.relocations() {
            let cuts = &self.cuts[&index];
            let from = Referrer {
                atom: cuts.atom(offset),
                is_code: cuts.is_code,
                is_named: cuts.starts[cuts.position(offset)].is_named,
            };
            self.refer(from, &relocation)?;
            relocated.push(offset);
        }
        let cuts = &self.cuts[&index];
        if !cuts.is_code || cuts.starts.len() < 2 {
            return Ok(());
        }
        // Within one section the assembler resolves a call itself, and leaves no relocation.
        relocated.sort_unstable();
        let (code, is_plain) = (section.data()?, self.object.looks_unoptimised);
        machine::branches(self.file.architecture(), code, is_plain, |field, to| {
            if cuts.starts_at(to) && relocated.binary_search(&field).is_err() {
                self.object.link(cuts.atom(field), cuts.atom(to));
            }
        });
        Ok(())
    }

    /// An unwind record belongs to its function: it does not keep that function, but the function
    /// keeps the record's exception table. Personality routines are kept outright.
    fn follow_frames(&mut self, section: &Section<'a, 'f>) -> Result<(), ReadError> {
        let mut relocations: Vec<_> = section.relocations().collect();
        relocations.sort_by_key(|(offset, _)| *offset);
        let data = section.data()?;
        let word = |at: u64| {
            let bytes = data.get(usize::try_from(at).ok()?..)?.first_chunk()?;
            Some(u64::from(u32::from_le_bytes(*bytes)))
        };
        let (mut start, mut end, mut owner) = (0, 0, ROOT);
        for (offset, relocation) in relocations {
            while offset >= end {
                let length = word(end).ok_or(ReadError::Frames)?;
                (start, end, owner) = (end, end + FRAME_PARENT_AT + length, ROOT);
            }
            if offset == start + FRAME_FUNCTION_AT && word(start + FRAME_PARENT_AT) != Some(0) {
                owner = self.place(&relocation).unwrap_or(ROOT);
            } else {
                let from = Referrer {
                    atom: owner,
                    is_code: false,
                    is_named: false,
                };
                self.refer(from, &relocation)?;
            }
        }
        Ok(())
    }

    fn symbol(&self, relocation: &Relocation) -> Option<object::Result<Symbol<'a, 'f>>> {
        match relocation.target() {
            RelocationTarget::Symbol(index) => Some(self.file.symbol_by_index(index)),
            _ => None,
        }
    }

    /// The section of a symbol, if that is loaded.
    fn home(&self, symbol: &Symbol<'a, 'f>) -> Option<(SectionIndex, &Cuts)> {
        let section = symbol.section_index()?;
        Some((section, self.cuts.get(&section)?))
    }

    fn place(&self, relocation: &Relocation) -> Option<u32> {
        let symbol = self.symbol(relocation)?.ok()?;
        let (_, cuts) = self.home(&symbol)?;
        Some(cuts.atom(symbol.address().wrapping_add_signed(relocation.addend())))
    }

    fn refer(&mut self, from: Referrer, relocation: &Relocation) -> Result<(), ReadError> {
        self.allowance.spend(1)?;
        let Some(symbol) = self.symbol(relocation).transpose()? else {
            return Ok(());
        };
        if !symbol.is_local() {
            let next = self.object.names.len() as u32;
            let position = *self.name_of_symbol.entry(symbol.index().0).or_insert(next);
            if position == next {
                self.object.names.push(self.allowance.name(&symbol)?);
            }
            self.object.links.push((from.atom, Link::Name(position)));
            return Ok(());
        }
        let Some((section, cuts)) = self.home(&symbol) else {
            return Ok(());
        };
        let offset = symbol.address().wrapping_add_signed(relocation.addend());
        let is_relative = matches!(
            relocation.kind(),
            RelocationKind::Relative | RelocationKind::PltRelative
        );
        let is_x86 = self.file.architecture() == Architecture::X86_64;
        let is_plain = self.object.looks_unoptimised;
        let atoms = if symbol.size() > 0 {
            [cuts.atom(symbol.address()); 2]
        } else if (!cuts.is_code && !is_plain)
            || (is_relative && !from.is_code && (from.is_named || !is_plain))
        {
            // Optimised code reaches data from a neighbour's address, and a table of relative
            // addresses is skewed by a base that the relocation does not name.
            [self.whole(section).unwrap_or(ROOT); 2]
        } else if is_relative && from.is_code && is_x86 {
            // The distance counts from the instruction's end, which an operand may push back.
            let operand = if cuts.is_code { 0 } else { LARGEST_IMMEDIATE };
            [0, operand].map(|extra| cuts.atom(offset.wrapping_add(DISPLACEMENT_SIZE + extra)))
        } else if is_plain
            && cuts.is_code
            && !from.is_code
            && !from.is_named
            && !cuts.starts_at(offset)
        {
            // A jump table, which only its own function uses.
            return Ok(());
        } else {
            [cuts.atom(offset); 2]
        };
        (atoms[0]..=atoms[1]).for_each(|atom| self.object.link(from.atom, atom));
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Referrer {
    atom: u32,
    is_code: bool,
    is_named: bool,
}

/// Cuts a section at its symbols. Overlapping ones share an atom. What lies between them is padding
/// in code, and constants in data.
fn starts(mut extents: Vec<(u64, u64)>, is_code: bool, size: u64) -> Vec<Start> {
    extents.sort_unstable();
    let at = |offset, is_named| Start { offset, is_named };
    let (mut starts, mut covered) = (Vec::new(), 0);
    for (start, end) in extents {
        if start > covered && (!is_code || starts.is_empty()) {
            starts.push(at(covered, false));
        }
        if start >= covered {
            starts.push(at(start, true));
        }
        covered = covered.max(end);
    }
    if starts.is_empty() || (!is_code && covered < size) {
        starts.push(at(covered, false));
    }
    starts
}

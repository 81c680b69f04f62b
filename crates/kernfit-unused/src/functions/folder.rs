//! The objects, archives and linked files of a build folder.

use std::{
    fs,
    io::{self, Read},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use itertools::Itertools;
use kernfit_archive::map;
use object::{
    Endianness, Object as _, ObjectKind, ObjectSymbol, archive, elf, read::archive::ArchiveFile,
};
use walkdir::{DirEntry, WalkDir};

use super::{
    elf::{Allowance, Elf, is_function},
    error::ReadError,
    object::{self as graph, Object},
};

/// Where an object is, so that its debug information can be read when it turns out to matter.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub path: Arc<Path>,
    pub member: Option<(String, Range<u64>)>,
}

/// A program or a shared library.
pub(super) struct Linked {
    /// What it exports, and what it expects of others.
    pub dynamic: Vec<Box<str>>,
    /// The functions in its symbol table; none if it is stripped.
    pub functions: Vec<Box<str>>,
    pub is_program: bool,
}

pub(super) enum Content {
    Object(Object),
    Linked(Linked),
    /// An object whose references cannot be read, and why.
    Opaque(&'static str),
    Other,
}

impl Place {
    pub fn file(path: &Path) -> Self {
        Self {
            path: path.into(),
            member: None,
        }
    }

    pub fn name(&self) -> String {
        match &self.member {
            Some((member, _)) => format!("{}({member})", self.path.display()),
            None => self.path.display().to_string(),
        }
    }

    pub fn with_bytes<T>(
        &self,
        read: impl FnOnce(&[u8]) -> Result<T, ReadError>,
    ) -> Result<T, ReadError> {
        let bytes = map(&fs::File::open(&self.path)?)?;
        let part = match &self.member {
            Some((_, range)) => bytes.get(range.start as usize..range.end as usize),
            None => Some(&bytes[..]),
        };
        read(part.ok_or(ReadError::Truncated)?)
    }
}

/// CMake's and Meson's compiler probes are programs of their own, with a `main`.
fn is_probe(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let folder = entry.path().parent();
    let is_in_cmake = folder.is_some_and(|folder| folder.ends_with("CMakeFiles"));
    let is_cmakes_own = name.starts_with(|first: char| first.is_ascii_digit() || first == '_');
    [".git", "CMakeTmp", "CMakeScratch", "meson-private"].contains(&&*name)
        || (is_in_cmake && is_cmakes_own && !name.ends_with(".dir"))
}

/// Every file below `root`, sorted. Links are followed, since Bazel's output is made of them.
pub(super) fn files(root: &Path) -> Vec<Result<PathBuf, (PathBuf, ReadError)>> {
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
    let entries = walk
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !is_probe(entry));
    let file = |entry: walkdir::Result<DirEntry>| match entry {
        Ok(entry) => entry.file_type().is_file().then(|| Ok(entry.into_path())),
        Err(error) => {
            let (path, depth) = (error.path().unwrap_or(root).to_owned(), error.depth());
            // Links that lead in a circle or nowhere hide no object.
            let cause = error.into_io_error()?;
            (depth == 0 || cause.kind() != io::ErrorKind::NotFound)
                .then(|| Err((path, cause.into())))
        }
    };
    entries.filter_map(file).collect()
}

const BITCODE: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];

fn is_named_object(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "o" || extension == "obj")
}

/// The file itself if it may be an object or linked, or its members if it is an archive.
pub(super) fn places(path: &Path) -> Result<Vec<Place>, ReadError> {
    let (file, mut head) = (fs::File::open(path)?, Vec::new());
    (&file)
        .take(archive::MAGIC.len() as u64)
        .read_to_end(&mut head)?;
    if head != archive::MAGIC && head != archive::THIN_MAGIC {
        let is_wanted = head.starts_with(&elf::ELFMAG) || is_named_object(path);
        return Ok(Vec::from_iter(is_wanted.then(|| Place::file(path))));
    }
    let (bytes, whole) = (map(&file)?, Place::file(path));
    let mut places = Vec::new();
    for member in ArchiveFile::parse(&bytes[..])?.members() {
        let member = member?;
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let (start, size) = member.file_range();
        places.push(if member.is_thin() {
            let outside = path.with_file_name(name);
            if !outside.is_file() {
                return Err(ReadError::MemberMissing(outside));
            }
            Place::file(&outside)
        } else {
            Place {
                member: Some((name, start..start.saturating_add(size))),
                ..whole.clone()
            }
        });
    }
    Ok(places)
}

pub(super) fn read(place: &Place) -> Result<Content, ReadError> {
    let name = place
        .member
        .as_ref()
        .map_or(&*place.path, |(name, _)| Path::new(name));
    place.with_bytes(|bytes| match content(bytes)? {
        Content::Other if is_named_object(name) && !bytes.starts_with(&elf::ELFMAG) => {
            Err(ReadError::NotElf)
        }
        content => Ok(content),
    })
}

pub(super) fn content(bytes: &[u8]) -> Result<Content, ReadError> {
    const LTO: Content = Content::Opaque("only LTO code");
    if BITCODE.iter().any(|magic| bytes.starts_with(magic)) {
        return Ok(LTO);
    }
    if !bytes.starts_with(&elf::ELFMAG) {
        return Ok(Content::Other);
    }
    // These fields are at the same places in every kind of ELF file.
    let (header, _) = object::pod::from_bytes::<elf::FileHeader32<Endianness>>(bytes)
        .map_err(|()| ReadError::Truncated)?;
    if kernfit_code::is_device_elf(bytes) {
        return Ok(Content::Other);
    }
    if (header.e_ident.class, header.e_ident.data) != (elf::ELFCLASS64, elf::ELFDATA2LSB) {
        let is_object = [Endianness::Little, Endianness::Big]
            .iter()
            .any(|order| header.e_type.get(*order) == elf::ET_REL);
        return Ok(match is_object {
            true => Content::Opaque("32-bit or big-endian code"),
            false => Content::Other,
        });
    }
    let file = Elf::parse(bytes)?;
    Ok(match file.kind() {
        ObjectKind::Relocatable if is_gcc_lto(&file) => LTO,
        ObjectKind::Relocatable => Content::Object(graph::read(&file)?),
        ObjectKind::Executable | ObjectKind::Dynamic => Content::Linked(linked(&file)?),
        _ => Content::Other,
    })
}

/// GCC marks an object without machine code by a common symbol.
fn is_gcc_lto(file: &Elf<'_>) -> bool {
    file.symbols()
        .any(|symbol| symbol.is_common() && symbol.name() == Ok("__gnu_lto_slim"))
}

fn linked(file: &Elf<'_>) -> Result<Linked, ReadError> {
    let mut allowance = Allowance::of(file);
    let dynamic = file.dynamic_symbols().filter(|symbol| !symbol.is_local());
    let defined = file.symbols().filter(|symbol| !symbol.is_undefined());
    let functions = defined.filter(is_function);
    Ok(Linked {
        dynamic: dynamic
            .map(|symbol| allowance.name(&symbol))
            .try_collect()?,
        functions: functions
            .map(|symbol| allowance.name(&symbol))
            .try_collect()?,
        is_program: file.kind() == ObjectKind::Executable
            || file.section_by_name(".interp").is_some(),
    })
}

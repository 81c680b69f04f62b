//! LLVM offload binaries, in which clang's new driver keeps an object's device code.

use kernfit_archive::Stream;
use kernfit_target::{Image, Kind, Target, Unit};

use crate::{
    depth::Depth,
    error::{Result, ensure},
    fields::{Fields, add, advance, ahead, until_nul},
    form::{Form, ReadInner},
};

const HEADER_SIZE: u64 = 32;
const ENTRY_SIZE: u64 = 40;
// The offsets of a header's fields, and then those of an entry's.
const VERSION: u64 = 4;
const SIZE: u64 = 8;
const FIRST_ENTRY: u64 = 16;
const ENTRY_COUNT: u64 = 24;
const IMAGE_KIND: u64 = 0;
const STRINGS_OFFSET: u64 = 8;
const STRING_COUNT: u64 = 16;
const IMAGE_OFFSET: u64 = 24;
const IMAGE_SIZE: u64 = 32;
const MOST_STRINGS: u64 = 64;
const IMAGE_BITCODE: u16 = 2;
const IMAGE_PTX: u16 = 5;

pub(crate) fn read(stream: &mut Stream<'_>, depth: Depth, read_inner: ReadInner) -> Result<Unit> {
    let header = ahead(stream, HEADER_SIZE)?;
    let (version, size, first_entry) = (
        header.u32_at(VERSION)?,
        header.u64_at(SIZE)?,
        header.u64_at(FIRST_ENTRY)?,
    );
    ensure(
        matches!(version, 1 | 2) && size > HEADER_SIZE,
        "its version is neither 1 nor 2",
    )?;
    let count = if version == 1 {
        1
    } else {
        header.u64_at(ENTRY_COUNT)?
    };
    let binary = ahead(stream, size)?;
    let mut unit = Unit::new(Vec::new());
    let mut stored = 0;
    for entry in binary
        .range(first_entry, count.saturating_mul(ENTRY_SIZE))?
        .chunks_exact(ENTRY_SIZE as usize)
    {
        let payload = binary.range(entry.u64_at(IMAGE_OFFSET)?, entry.u64_at(IMAGE_SIZE)?)?;
        stored = add(stored, payload.len() as u64)?;
        ensure(stored <= size, "its parts overlap")?;
        let inner = match Form::of(payload).filter(|form| *form != Form::OffloadBinary) {
            Some(form) => read_inner(form, &mut Stream::sequential(payload), depth)?,
            None => None,
        };
        if let Some(inner) = inner {
            unit = Unit {
                images: [unit.images, inner.images].concat(),
                has_kernels: unit.has_kernels || inner.has_kernels,
                ..inner
            };
            continue;
        }
        let (kind, target) = match (entry.u16_at(IMAGE_KIND)?, target(binary, entry, version)?) {
            (IMAGE_BITCODE, target) => (Kind::Bitcode, target),
            (IMAGE_PTX, Target::Sm(arch)) => (Kind::Ptx, Target::Compute(arch)),
            (_, target) => (Kind::Other, target),
        };
        unit.images
            .push(Image::new(kind, target, payload.len() as u64));
    }
    advance(stream, stream.position() + size)?;
    Ok(unit)
}

/// From the entry's `arch` string, or else its `triple`.
fn target(binary: &[u8], entry: &[u8], version: u32) -> Result<Target> {
    let pair_size = if version == 1 { 16 } else { 24 };
    let pairs = binary.range(
        entry.u64_at(STRINGS_OFFSET)?,
        entry.u64_at(STRING_COUNT)?.min(MOST_STRINGS) * pair_size,
    )?;
    let text = |offset| Some(until_nul(binary.get(usize::try_from(offset).ok()?..)?));
    let value = |key: &[u8]| {
        let pair = pairs
            .chunks_exact(pair_size as usize)
            .find(|pair| pair.u64_at(0).ok().and_then(text) == Some(key))?;
        text(pair.u64_at(8).ok()?)
            .filter(|value| !matches!(*value, b"" | b"generic"))
            .map(String::from_utf8_lossy)
    };
    let triple = value(b"triple").unwrap_or_default();
    Ok(Target::from_name(&value(b"arch").unwrap_or(
        triple.split('-').next().unwrap_or_default().into(),
    )))
}

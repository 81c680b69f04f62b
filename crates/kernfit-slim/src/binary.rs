//! Slimming one file: a library, a program, an object or a static archive.

use std::env;

use kernfit_archive::{Format, Stream, ar::Header};
use object::{archive, elf::ELFMAG};

use crate::{
    elf,
    error::Result,
    options::Task,
    outcome::{Outcome, Slimmed, Untouched},
    policy::Policy,
    spool::Bytes,
    static_archive, verify,
};

/// Slims a file in memory, whoever's code it is. What comes back has been read again and held
/// against `bytes`.
pub fn slim_bytes(bytes: &[u8], policy: &Policy) -> Result<Slimmed> {
    let task = Task {
        policy,
        spares_closed_code: false,
        scratch: &env::temp_dir(),
    };
    let Slimmed { bytes, outcome } = slim(bytes, task)?;
    let bytes = bytes.map(|bytes| bytes.to_vec());
    Ok(Slimmed { bytes, outcome })
}

pub(crate) fn slim(bytes: &[u8], task: Task<'_>) -> Result<Slimmed<Bytes>> {
    let is_device_code = kernfit_code::is_device_code(&mut Stream::memory(bytes))?;
    if Format::of(bytes) == Some(Format::Ar) && !is_device_code {
        static_archive::slim(bytes, task.scratch, |member| single(member, task))
    } else {
        single(bytes, task)
    }
}

fn single(bytes: &[u8], task: Task<'_>) -> Result<Slimmed<Bytes>> {
    let Some(code) = verify::read(bytes)?.filter(|code| !code.units.is_empty()) else {
        return Ok(Slimmed::unchanged(Outcome::default()));
    };
    if code.host.is_some() && bytes.starts_with(&ELFMAG) {
        return elf::slim(bytes, &code, task);
    }
    let cause = code.host.as_ref().map(|_| Untouched::Windows);
    Ok(Slimmed::unchanged(Outcome::left_whole(&code, cause)))
}

/// Whether `bytes` are an archive or package, other than a static library.
pub(crate) fn is_archive(bytes: &[u8]) -> bool {
    match Format::of(bytes) {
        Some(Format::Ar) => Header::parse(&bytes[archive::MAGIC.len()..])
            .is_some_and(|first| first.name.starts_with("debian-binary")),
        Some(Format::ThinAr) | None => false,
        Some(_) => true,
    }
}

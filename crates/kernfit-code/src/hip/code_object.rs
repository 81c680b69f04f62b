//! AMD code objects: their target, version and kernels.

use std::collections::HashMap;

use kernfit_target::{
    Target,
    amd::{self, TargetId},
};
use object::{LittleEndian as LE, elf};

use crate::{
    contents::{Contents, kernel},
    elf_file::{self, Elf},
    error::Result,
};

// The fields of the ELF flags, as LLVM's "User Guide for AMDGPU Backend" has them.
const MACHINE_MASK: u32 = 0xff;
const XNACK_SHIFT: u32 = 8;
const SRAMECC_SHIFT: u32 = 10;
const FEATURE_MASK: u32 = 3;
const FEATURE_OFF: u32 = 2;
const FEATURE_ON: u32 = 3;
const XNACK_BEFORE_V4: u32 = 0x100;
const SRAMECC_BEFORE_V4: u32 = 0x200;
/// The code object version that ELF ABI version 0 stands for.
const FIRST_VERSION: u8 = 2;

pub(crate) fn version(header: &[u8]) -> Option<u8> {
    let ident = &elf_file::header(header).ok()?.e_ident;
    (ident.magic == elf::ELFMAG).then(|| ident.abi_version.saturating_add(FIRST_VERSION))
}

pub(crate) fn target(header: &[u8]) -> Result<Target> {
    let flags = elf_file::header(header)?.e_flags.get(LE).0;
    let Some(processor) = amd::processors()
        .iter()
        .find(|row| u32::from(row.machine) == flags & MACHINE_MASK)
    else {
        return Ok(Target::Other(format!(
            "gfx-unknown-{:#x}",
            flags & MACHINE_MASK
        )));
    };
    let mut id = TargetId::plain(processor.name);
    if version(header) >= Some(4) {
        let setting = |shift: u32| match flags >> shift & FEATURE_MASK {
            FEATURE_OFF => Some(false),
            FEATURE_ON => Some(true),
            _ => None,
        };
        (id.xnack, id.sramecc) = (setting(XNACK_SHIFT), setting(SRAMECC_SHIFT));
    } else {
        // Before v4 a feature was on or off, never "any".
        id.xnack = processor.xnack.then_some(flags & XNACK_BEFORE_V4 != 0);
        id.sramecc = processor.sramecc.then_some(flags & SRAMECC_BEFORE_V4 != 0);
    }
    Ok(Target::Gfx(id))
}

/// A kernel is a function with a descriptor, `NAME.kd`.
pub(crate) fn contents(bytes: &[u8]) -> Result<Contents> {
    let symbols = Elf::parse(bytes)?.symbols()?;
    let sizes: HashMap<_, _> = symbols
        .iter()
        .filter(|symbol| symbol.is_function)
        .map(|symbol| (symbol.name, symbol.size))
        .collect();
    let names = symbols
        .iter()
        .filter_map(|symbol| symbol.name.strip_suffix(b".kd"));
    Ok(Contents::all(
        names
            .map(|name| kernel(name, sizes.get(name).copied().unwrap_or(0)))
            .collect(),
    ))
}

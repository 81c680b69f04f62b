//! Cubins: their target, toolkit and kernels, under both ELF ABIs.

use std::ops::Range;

use kernfit_target::{
    Version,
    nvidia::{Arch, Capability, Suffix},
};
use memchr::memmem;
use object::{LittleEndian as LE, elf};

use crate::{
    contents::{Contents, MOST_NAMES_READ, kernel},
    depth::Depth,
    elf_file::{self, Elf},
    error::{Result, ensure},
    fields::{Fields, Payload, until_nul},
};

const STO_CUDA_ENTRY: u8 = 0x10;
/// Only kernels have a parameter bank, and its section is named for the kernel.
const PARAMETER_BANK: &[u8] = b"\0.nv.constant0.";
const TOOL_NOTE: &[u8] = b"Cuda compilation tools, release ";
/// Room for the tool's version, build and options after [`TOOL_NOTE`].
const TOOL_NOTE_SIZE: usize = 256;
/// The `.nv.compat` record that marks an `a` target from CUDA 13 on.
const EXACT_RECORD: [u8; 4] = [2, 9, 1, 0];
/// The ABI of CUDA 13, and of Blackwell before that. It has notes, and lays its flags out anew.
const FIRST_ABI_WITH_NOTES: u8 = 8;
const CAPABILITY_MASK: u32 = 0xff;
const NEW_CAPABILITY_SHIFT: u32 = 8;
/// The flags that mark an `a` target.
const OLD_EXACT_FLAG: u32 = 0x800;
const NEW_EXACT_FLAG: u32 = 0x8;
/// Those bits mean something else before Hopper, which is the first to have `a` targets.
const HOPPER: u32 = 90;
/// The older ABI has its toolkit in place of the ELF version: 126 for CUDA 12.6.
const TOOLKIT_STAMPS: Range<u32> = 50..200;
/// After the note's header, the name "NVIDIA Corp", and the versions of the note and the GPU.
const STAMP_IN_NOTE: u64 = 28;

fn release(stamp: u32) -> Version {
    Version::new(stamp / 10, stamp % 10)
}

fn arch_in(flags: u32, has_notes: bool) -> Arch {
    let (capability, exact_flag) = match has_notes {
        true => (
            flags >> NEW_CAPABILITY_SHIFT & CAPABILITY_MASK,
            NEW_EXACT_FLAG,
        ),
        false => (flags & CAPABILITY_MASK, OLD_EXACT_FLAG),
    };
    let is_exact = capability >= HOPPER && flags & exact_flag != 0;
    Arch {
        capability: Capability(capability),
        suffix: if is_exact {
            Suffix::Exact
        } else {
            Suffix::Plain
        },
    }
}

/// Section names and the tool's note come first in a cubin, so short of [`Depth::Kernels`] only
/// its start is unpacked.
pub(crate) fn read(payload: &mut Payload<'_>, depth: Depth) -> Result<(Arch, Contents)> {
    ensure(
        payload.bytes.starts_with(&elf::ELFMAG),
        "a cubin is not an ELF file",
    )?;
    let header = elf_file::header(&payload.bytes)?;
    let has_notes = header.e_ident.abi_version >= FIRST_ABI_WITH_NOTES;
    let mut arch = arch_in(header.e_flags.get(LE).0, has_notes);
    let stamp = header.e_version.get(LE);
    let mut toolkit = (!has_notes && TOOLKIT_STAMPS.contains(&stamp)).then(|| release(stamp));

    let mut note = None;
    let mut searched: usize = 0;
    let mut contents = loop {
        if has_notes && note.is_none() {
            let from = searched.saturating_sub(TOOL_NOTE.len());
            note = memmem::find(&payload.bytes[from..], TOOL_NOTE)
                .map(|found| from + found + TOOL_NOTE.len());
            searched = payload.bytes.len();
        }
        let note_is_read =
            !has_notes || note.is_some_and(|start| start + TOOL_NOTE_SIZE <= payload.bytes.len());
        if note_is_read && depth != Depth::Kernels {
            let kernels = first_kernels(&payload.bytes);
            if depth == Depth::Listing || !kernels.is_empty() {
                break Contents {
                    kernels,
                    ..Contents::default()
                };
            }
        }
        if payload.complete {
            break whole(&payload.bytes, &mut arch, &mut toolkit)?;
        }
        payload.read_more()?;
    };
    if let Some(start) = note {
        let text = String::from_utf8_lossy(
            &payload.bytes[start..payload.bytes.len().min(start + TOOL_NOTE_SIZE)],
        );
        toolkit = text
            .split(',')
            .next()
            .and_then(|release| release.parse().ok())
            .or(toolkit);
        // The options are the only place where a cubin says `f`.
        let stated = text
            .split("-arch sm_")
            .nth(1)
            .and_then(|rest| Arch::parse(rest.split([' ', '\0']).next()?));
        arch = stated
            .filter(|stated| stated.capability == arch.capability && arch.suffix == Suffix::Plain)
            .unwrap_or(arch);
    }
    contents.toolkit = toolkit;
    Ok((arch, contents))
}

fn first_kernels(start: &[u8]) -> Vec<kernfit_target::Kernel> {
    let names = memmem::find_iter(start, PARAMETER_BANK)
        .map(|found| &start[found + PARAMETER_BANK.len()..]);
    names
        .take(MOST_NAMES_READ)
        .filter(|rest| rest.contains(&0))
        .map(|rest| kernel(until_nul(rest), 0))
        .collect()
}

fn whole(bytes: &[u8], arch: &mut Arch, toolkit: &mut Option<Version>) -> Result<Contents> {
    let elf = Elf::parse(bytes)?;
    if elf.section(b".nv.compat").is_some_and(|records| {
        records
            .chunks(EXACT_RECORD.len())
            .any(|record| record == EXACT_RECORD)
    }) {
        arch.suffix = Suffix::Exact;
    }
    if let Some(stamp) = elf
        .section(b".note.nv.cuinfo")
        .and_then(|note| note.u16_at(STAMP_IN_NOTE).ok())
        .map(u32::from)
    {
        *toolkit = Some(release(stamp));
    }
    let symbols = elf.symbols()?;
    let entries = symbols
        .iter()
        .filter(|symbol| symbol.is_function && symbol.other & STO_CUDA_ENTRY != 0);
    Ok(Contents::all(
        entries
            .map(|symbol| kernel(symbol.name, symbol.size))
            .collect(),
    ))
}

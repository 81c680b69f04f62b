//! Cubins: their target, toolkit and kernels, under both ELF ABIs.

use kernfit_target::{
    Version,
    nvidia::{Arch, Capability, Suffix},
};
use memchr::memmem;

use crate::{
    Depth, Result, device_elf,
    error::ensure,
    fields::{Fields, Payload, until_nul},
    piece::{Contents, MOST_NAMES_READ, kernel},
};

const STO_CUDA_ENTRY: u8 = 0x10;
/// Only kernels have a parameter bank, and its section is named for the kernel.
const PARAMETER_BANK: &[u8] = b"\0.nv.constant0.";
const TOOL_NOTE: &[u8] = b"Cuda compilation tools, release ";
/// Room for the tool's version, build and options after [`TOOL_NOTE`].
const TOOL_NOTE_SIZE: usize = 256;
/// The `.nv.compat` record that marks an `a` target from CUDA 13 on.
const EXACT_RECORD: [u8; 4] = [2, 9, 1, 0];

/// Section names and the tool's note come first in a cubin, so short of [`Depth::Kernels`] only
/// its start is unpacked.
pub(crate) fn read(payload: &mut Payload<'_>, depth: Depth) -> Result<(Arch, Contents)> {
    ensure(
        payload.bytes.starts_with(b"\x7fELF"),
        "a cubin is not an ELF file",
    )?;
    let header = payload.bytes.range(0, 64)?;
    let flags = header.u32_at(48)?;
    let has_notes = header[8] >= 8;
    let (capability, exact) = if has_notes {
        (flags >> 8 & 0xff, flags & 0x8)
    } else {
        (flags & 0xff, flags & 0x800)
    };
    // The bit means something else before Hopper, which is the first to have `a` targets.
    let exact = if capability < 90 { 0 } else { exact };
    let mut arch = Arch {
        capability: Capability(capability),
        suffix: if exact == 0 {
            Suffix::Plain
        } else {
            Suffix::Exact
        },
    };
    let stamp = header.u32_at(20)?;
    let mut toolkit =
        (!has_notes && (50..200).contains(&stamp)).then(|| Version::new(stamp / 10, stamp % 10));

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
    let elf = device_elf::Elf::parse(bytes)?;
    if elf
        .section(b".nv.compat")
        .is_some_and(|records| records.chunks(4).any(|record| record == EXACT_RECORD))
    {
        arch.suffix = Suffix::Exact;
    }
    // A note's header and the name "NVIDIA Corp" take 24 bytes.
    if let Some(stamp) = elf
        .section(b".note.nv.cuinfo")
        .and_then(|note| note.u16_at(28).ok())
        .map(u32::from)
    {
        *toolkit = Some(Version::new(stamp / 10, stamp % 10));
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

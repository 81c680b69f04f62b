//! Intel's device ELF files: zebins, the `generic_ir` wrapper, and the older patch-token form.

use kernfit_target::{
    Image, Kind, Target, Unit,
    intel::{self, IpVersion},
};
use object::LittleEndian as LE;

use super::spirv;
use crate::{
    contents::{Contents, kernel},
    depth::Depth,
    elf_file::{self, Elf},
    error::Result,
    fields::Fields,
};

pub(crate) const ET_OPENCL_OBJECTS: u16 = 0xff02;
const ET_OPENCL_EXECUTABLE: u16 = 0xff04;
pub(crate) const ET_ZEBIN_EXE: u16 = 0xff12;
const SHT_SPIRV: u32 = 0xff00_0009;
// The offsets of the fields in a note's header.
const NOTE_NAME_SIZE: u64 = 0;
const NOTE_VALUE_SIZE: u64 = 4;
const NOTE_TYPE: u64 = 8;
const NOTE_HEADER_SIZE: u64 = 12;
const NOTE_PRODUCT_FAMILY: u32 = 1;
const NOTE_IP_VERSION: u32 = 6;
/// The target of native code that does not say which device it is for.
const UNSTATED: &str = "intel-unstated";

fn note(mut notes: &[u8], wanted: u32) -> Option<u32> {
    loop {
        let padded = |offset| {
            notes
                .u32_at(offset)
                .ok()
                .map(|len| u64::from(len).next_multiple_of(4))
        };
        let value = NOTE_HEADER_SIZE + padded(NOTE_NAME_SIZE)?;
        if notes.u32_at(NOTE_TYPE).ok()? == wanted {
            return notes.u32_at(value).ok();
        }
        notes = notes.get(usize::try_from(value + padded(NOTE_VALUE_SIZE)?).ok()?..)?;
    }
}

fn device(elf: &Elf<'_>) -> Option<IpVersion> {
    let notes = elf.section(b".note.intelgt.compat")?;
    note(notes, NOTE_IP_VERSION)
        .filter(|packed| *packed != 0)
        .map(IpVersion::unpack)
        .or_else(|| {
            let family = note(notes, NOTE_PRODUCT_FAMILY)?;
            intel::architectures()
                .iter()
                .find(|row| row.product_family == Some(family))
                .map(|row| row.ip)
        })
}

pub(crate) fn unit(bytes: &[u8], stored: u64) -> Result<Unit> {
    let elf = Elf::parse(bytes)?;
    let ir = elf
        .sections()
        .find(|section| section.kind == SHT_SPIRV)
        .map(|section| spirv::parse(section.contents))
        .transpose()?;
    let has_ir = ir.is_some();
    let ir_kernels = ir.map(|module| module.kernels).unwrap_or_default();
    let kernels = match elf_file::header(bytes)?.e_type.get(LE).0 {
        ET_OPENCL_OBJECTS => {
            return Ok(Contents::all(ir_kernels).into_unit(
                Image::new(Kind::Spirv, Target::GenericIr, stored),
                Depth::Kernels,
            ));
        }
        ET_OPENCL_EXECUTABLE => ir_kernels,
        _ => {
            let code = elf.sections().filter_map(|section| {
                Some((section.name.strip_prefix(b".text.")?, section.contents))
            });
            let kernels = code.filter(|(name, _)| *name != b"Intel_Symbol_Table_Void_Program");
            kernels
                .map(|(name, code)| kernel(name, code.len() as u64))
                .collect()
        }
    };
    let target = device(&elf).map_or_else(|| Target::Other(UNSTATED.to_owned()), Target::Intel);
    let mut unit =
        Contents::all(kernels).into_unit(Image::new(Kind::Zebin, target, stored), Depth::Kernels);
    if has_ir {
        // On another device the driver rebuilds the program from the SPIR-V inside.
        unit.borrowed
            .push(Image::new(Kind::Spirv, Target::GenericIr, 0));
    }
    Ok(unit)
}

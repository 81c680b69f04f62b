//! ELF files that hold device code: cubins, AMD code objects and Intel's zebins.

use kernfit_archive::Stream;
use kernfit_target::{Image, Kind, Target, Unit};
use object::{LittleEndian as LE, elf};

use crate::{
    cuda::cubin,
    depth::Depth,
    elf_file::{self, HEADER_SIZE, SectionRecord, SegmentRecord},
    error::{Result, damaged},
    fields::{Payload, add, advance, ahead, records},
    hip::code_object,
    sycl::zebin,
};

const EM_INTELGT: elf::Machine = elf::Machine(205);

fn kind_of(head: &[u8]) -> Option<Kind> {
    let header = elf_file::header(head).ok()?;
    match (header.e_type.get(LE).0, header.e_machine.get(LE)) {
        (_, elf::EM_CUDA) => Some(Kind::Sass),
        (_, elf::EM_AMDGPU) => Some(Kind::Hsaco),
        (_, EM_INTELGT) | (zebin::ET_OPENCL_OBJECTS..=zebin::ET_ZEBIN_EXE, elf::EM_NONE) => {
            Some(Kind::Zebin)
        }
        _ => None,
    }
}

/// Whether an ELF file, by its first bytes, is for a GPU.
pub fn is_device(head: &[u8]) -> bool {
    kind_of(head).is_some()
}

/// An ELF file does not state its size: it ends with the last of its tables and sections.
fn size(stream: &mut Stream<'_>) -> Result<u64> {
    let header = *elf_file::header(ahead(stream, HEADER_SIZE)?)?;
    let (table, count) = (header.e_shoff.get(LE), u64::from(header.e_shnum.get(LE)));
    let segments_size = size_of::<SegmentRecord>() as u64 * u64::from(header.e_phnum.get(LE));
    let mut end = add(header.e_phoff.get(LE), segments_size)?
        .max(add(table, size_of::<SectionRecord>() as u64 * count)?)
        .max(HEADER_SIZE);
    for section in records::<SectionRecord>(ahead(stream, end)?, table, count)? {
        // Types beyond the standard's may take no room, as a cubin's shared memory does.
        let kind = section.sh_type.get(LE);
        if kind != elf::SHT_NOBITS && !kind.is_proc() {
            end = end.max(add(section.sh_offset.get(LE), section.sh_size.get(LE))?);
        }
    }
    Ok(end)
}

pub(crate) fn read(stream: &mut Stream<'_>, depth: Depth) -> Result<Option<Unit>> {
    if !is_device(stream.peek(HEADER_SIZE as usize)?) {
        return Ok(None);
    }
    let size = size(stream)?;
    let unit = unit(&mut Payload::new(ahead(stream, size)?)?, size, depth)?;
    advance(stream, stream.position() + size)?;
    Ok(Some(unit))
}

/// The unit of one device ELF file that takes `stored` bytes.
pub(crate) fn unit(payload: &mut Payload<'_>, stored: u64, depth: Depth) -> Result<Unit> {
    match kind_of(&payload.bytes) {
        Some(Kind::Sass) => {
            let (arch, contents) = cubin::read(payload, depth)?;
            Ok(contents.into_unit(Image::new(Kind::Sass, Target::Sm(arch), stored), depth))
        }
        Some(Kind::Hsaco) => {
            let mut image = Image::new(Kind::Hsaco, code_object::target(&payload.bytes)?, stored);
            image.needs.code_object = code_object::version(&payload.bytes);
            Ok(code_object::contents(payload.read_all()?)?.into_unit(image, depth))
        }
        Some(_) => zebin::unit(payload.read_all()?, stored),
        None => Err(damaged("it is not GPU code")),
    }
}

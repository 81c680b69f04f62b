//! Bare zstd frames that hold one image: compressed SYCL images, and cuBLASLt's hidden cubins.

use std::io::Read;

use kernfit_archive::{Stream, zstd_decoder};
use kernfit_target::Unit;

use crate::{
    contents::apportion,
    depth::Depth,
    device_elf,
    error::{Result, ensure},
    fields::{Fields, Payload, advance, ahead},
    form::{Form, ReadInner},
    sycl::aot_archive,
};

const LARGEST_BLOCK: u64 = 128 << 10;
const REPEATED_BYTE_BLOCK: u32 = 1;
const RESERVED_BLOCK: u32 = 3;
/// A frame header and one block of the largest size.
const FIRST_BLOCK: usize = LARGEST_BLOCK as usize + 32;

/// The form of the device code in the frame that `head` starts, if it holds any.
pub(crate) fn inner_form(head: &[u8]) -> Option<Form> {
    let mut start = Vec::new();
    // What was unpacked before an error is enough to go by.
    let _ = zstd_decoder(head)
        .ok()?
        .single_frame()
        .take(128)
        .read_to_end(&mut start);
    Form::of(&start).filter(|form| match form {
        Form::DeviceElf => device_elf::is_device(&start),
        Form::AotArchive => aot_archive::is_one(&start),
        form => matches!(form, Form::Spirv | Form::Fatbin | Form::Bundle),
    })
}

/// Walks the block headers, since a frame does not state its stored size. The layout is that of
/// RFC 8878, section 3.1.1.
pub(crate) fn size(stream: &mut Stream<'_>, start: u64) -> Result<u64> {
    let [descriptor] = ahead(stream, start + 5)?.array(start + 4)?;
    let single_segment = u64::from(descriptor >> 5 & 1);
    let content_size = [single_segment, 2, 4, 8][usize::from(descriptor >> 6)];
    let mut end =
        start + 5 + (1 - single_segment) + [0, 1, 2, 4][usize::from(descriptor & 3)] + content_size;
    loop {
        let [low, middle, high] = ahead(stream, end + 3)?.array(end)?;
        let block = u32::from_le_bytes([low, middle, high, 0]);
        let (last, kind, size) = (block & 1 == 1, block >> 1 & 3, u64::from(block >> 3));
        ensure(
            kind != RESERVED_BLOCK && size <= LARGEST_BLOCK,
            "a block's header is not valid",
        )?;
        end += 3 + if kind == REPEATED_BYTE_BLOCK { 1 } else { size };
        if last {
            return Ok(end + if descriptor & 4 == 0 { 0 } else { 4 } - start);
        }
    }
}

pub(crate) fn read(
    stream: &mut Stream<'_>,
    depth: Depth,
    read_inner: ReadInner,
) -> Result<Option<Unit>> {
    let Some(form) = inner_form(stream.peek(FIRST_BLOCK)?) else {
        return Ok(None);
    };
    let size = size(stream, 0)?;
    let mut payload = Payload::new(zstd_decoder(ahead(stream, size)?)?)?;
    let mut unit = match form {
        Form::DeviceElf => Some(device_elf::unit(&mut payload, size, depth)?),
        _ => read_inner(form, &mut Stream::sequential(payload.read_all()?), depth)?,
    };
    drop(payload);
    if let Some(unit) = &mut unit {
        apportion(&mut unit.images, size);
        advance(stream, stream.position() + size)?;
    }
    Ok(unit)
}

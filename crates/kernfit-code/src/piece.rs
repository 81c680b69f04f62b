//! A run of bytes that holds device code, and reading the one that a stream is at.

use std::{collections::HashSet, ops::Range, sync::Arc};

use kernfit_archive::Stream;
use kernfit_target::Unit;

use crate::{
    cuda::{fatbin, ptx},
    depth::Depth,
    device_elf,
    error::Result,
    form::Form,
    hip::bundle,
    offload_binary,
    sycl::{aot_archive, spirv},
    zstd_frame,
};

impl Form {
    /// Reads the piece and moves past it. `None`, with the stream unmoved, if it is not device code.
    pub fn read(self, stream: &mut Stream<'_>, depth: Depth) -> Result<Option<Unit>> {
        match self {
            Self::Fatbin => fatbin::read(stream, depth).map(Some),
            Self::Bundle => bundle::read(stream, depth).map(Some),
            Self::CompressedBundle => bundle::read_compressed(stream, depth).map(Some),
            Self::OffloadBinary => offload_binary::read(stream, depth, Self::read).map(Some),
            Self::DeviceElf => device_elf::read(stream, depth),
            Self::Spirv => spirv::read(stream).map(Some),
            Self::AotArchive => aot_archive::read(stream),
            Self::ZstdFrame => zstd_frame::read(stream, depth, Self::read),
            Self::Ptx => ptx::read_embedded(stream, depth),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Piece {
    pub form: Form,
    pub range: Range<u64>,
    /// Where the zeros after it end.
    pub padded_end: u64,
    pub unit: Unit,
}

impl Piece {
    pub fn read(form: Form, stream: &mut Stream<'_>, depth: Depth) -> Result<Option<Self>> {
        let start = stream.position();
        let Some(mut unit) = form.read(stream, depth)? else {
            return Ok(None);
        };
        unit.offset = start;
        share_names(&mut unit);
        let end = stream.position();
        loop {
            let ahead = stream.peek_at_least(1)?;
            let zeros = ahead.iter().take_while(|byte| **byte == 0).count() as u64;
            if zeros == 0 {
                return Ok(Some(Self {
                    form,
                    range: start..end,
                    padded_end: stream.position(),
                    unit,
                }));
            }
            stream.skip_to(stream.position() + zeros)?;
        }
    }
}

/// Every image names the same kernels, and the names run to kilobytes.
fn share_names(unit: &mut Unit) {
    let mut names: HashSet<Arc<str>> = HashSet::new();
    for kernel in unit
        .images
        .iter_mut()
        .flat_map(|image| image.kernels.iter_mut().flatten())
    {
        match names.get(&kernel.mangled) {
            Some(shared) => kernel.mangled = Arc::clone(shared),
            None => drop(names.insert(Arc::clone(&kernel.mangled))),
        }
    }
}

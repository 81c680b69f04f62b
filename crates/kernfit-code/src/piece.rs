//! A run of bytes that holds device code, and reading the one that a stream is at.

use std::{collections::HashSet, ops::Range, sync::Arc};

use kernfit_archive::Stream;
use kernfit_target::{Image, Kernel, Unit, Version, batch};

use crate::{
    Depth, Result,
    cuda::{fatbin, ptx},
    device_elf,
    hip::bundle,
    offload_binary,
    sycl::{aot_archive, spirv},
    zstd_frame,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Fatbin,
    Bundle,
    CompressedBundle,
    OffloadBinary,
    DeviceElf,
    Spirv,
    AotArchive,
    ZstdFrame,
    Ptx,
}

impl Form {
    pub const ALL: [Self; 9] = [
        Self::Fatbin,
        Self::Bundle,
        Self::CompressedBundle,
        Self::OffloadBinary,
        Self::DeviceElf,
        Self::Spirv,
        Self::AotArchive,
        Self::ZstdFrame,
        Self::Ptx,
    ];

    pub fn magic(self) -> &'static [u8] {
        match self {
            Self::Fatbin => &fatbin::MAGIC,
            Self::Bundle => bundle::MAGIC,
            Self::CompressedBundle => bundle::COMPRESSED_MAGIC,
            Self::OffloadBinary => &[0x10, 0xff, 0x10, 0xad],
            Self::DeviceElf => b"\x7fELF\x02\x01",
            Self::Spirv => &[0x03, 0x02, 0x23, 0x07],
            Self::AotArchive => b"!<arch>\n",
            Self::ZstdFrame => &[0x28, 0xb5, 0x2f, 0xfd],
            Self::Ptx => b".version ",
        }
    }

    pub fn of(head: &[u8]) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|form| head.starts_with(form.magic()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Fatbin => "fatbin container",
            Self::Bundle => "offload bundle",
            Self::CompressedBundle => "compressed offload bundle",
            Self::OffloadBinary => "LLVM offload binary",
            Self::DeviceElf => "device ELF image",
            Self::Spirv => "SPIR-V module",
            Self::AotArchive => "ahead-of-time archive",
            Self::ZstdFrame => "zstd frame",
            Self::Ptx => "PTX module",
        }
    }

    /// Whether it is a loader's whole choice, and not one image.
    pub fn is_container(self) -> bool {
        matches!(self, Self::Fatbin | Self::Bundle | Self::CompressedBundle)
    }

    /// Reads the piece and moves past it. `None`, with the stream unmoved, if it is not device code.
    pub fn read(self, stream: &mut Stream<'_>, depth: Depth) -> Result<Option<Unit>> {
        match self {
            Self::Fatbin => fatbin::read(stream, depth).map(Some),
            Self::Bundle => bundle::read(stream, depth).map(Some),
            Self::CompressedBundle => bundle::read_compressed(stream, depth).map(Some),
            Self::OffloadBinary => offload_binary::read(stream, depth).map(Some),
            Self::DeviceElf => device_elf::read(stream, depth),
            Self::Spirv => spirv::read(stream).map(Some),
            Self::AotArchive => aot_archive::read(stream),
            Self::ZstdFrame => zstd_frame::read(stream, depth),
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

/// The kernel names of a unit that tell its variety.
pub(crate) const MOST_NAMES_READ: usize = 256;

/// What looking inside one image showed.
#[derive(Debug, Default)]
pub(crate) struct Contents {
    pub kernels: Vec<Kernel>,
    /// Whether `kernels` are all of them, with their sizes.
    pub complete: bool,
    pub toolkit: Option<Version>,
}

impl Contents {
    /// A unit keeps one name of each kernel family until its batch has been weighed.
    const MOST_FAMILIES: usize = 64;

    pub fn all(kernels: Vec<Kernel>) -> Self {
        Self {
            kernels,
            complete: true,
            toolkit: None,
        }
    }

    /// Records the contents of `unit.images[position]`.
    pub fn record(self, unit: &mut Unit, position: usize, depth: Depth) {
        unit.toolkit = unit.toolkit.max(self.toolkit);
        if !unit.has_kernels && !self.kernels.is_empty() {
            unit.has_kernels = true;
            let mut families = HashSet::new();
            let names = self
                .kernels
                .iter()
                .take(MOST_NAMES_READ)
                .map(|kernel| &kernel.mangled);
            let firsts = names.filter(|name| families.insert(batch::family(name)));
            unit.samples = firsts.take(Self::MOST_FAMILIES).cloned().collect();
        }
        if self.complete && depth == Depth::Kernels {
            unit.images[position].kernels = Some(self.kernels);
        }
    }

    pub fn into_unit(self, image: Image, depth: Depth) -> Unit {
        let mut unit = Unit::new(vec![image]);
        self.record(&mut unit, 0, depth);
        unit
    }
}

pub(crate) fn kernel(name: &[u8], bytes: u64) -> Kernel {
    Kernel {
        // The strict check is several times as quick, and names run to kilobytes.
        mangled: str::from_utf8(name)
            .map_or_else(|_| String::from_utf8_lossy(name).into(), Arc::from),
        bytes,
    }
}

/// Whether another image of `unit` has to be looked into.
pub(crate) fn wants_contents(unit: &Unit, depth: Depth) -> bool {
    depth == Depth::Kernels || (depth == Depth::Verdict && !unit.has_kernels)
}

/// Divides `stored` bytes among images that were compressed together, by their unpacked sizes.
pub(crate) fn apportion(images: &mut [Image], stored: u64) {
    let mut unpacked: u128 = images.iter().map(|image| u128::from(image.bytes)).sum();
    let mut left = stored;
    for image in images {
        let share = (u128::from(left) * u128::from(image.bytes))
            .checked_div(unpacked)
            .unwrap_or(0) as u64;
        unpacked -= u128::from(image.bytes);
        left -= share;
        image.bytes = share;
    }
}

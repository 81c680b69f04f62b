//! The forms that device code comes in, and their magic numbers.

use kernfit_archive::Stream;
use kernfit_target::Unit;

use crate::{depth::Depth, error::Result};

/// How a fatbin container begins.
pub const FATBIN_MAGIC: [u8; 4] = [0x50, 0xed, 0x55, 0xba];
/// How a plain offload bundle begins.
pub const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// How a compressed offload bundle begins.
pub const COMPRESSED_BUNDLE_MAGIC: &[u8] = b"CCOB";
pub(crate) const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

/// Reads the piece inside one that only wraps it.
pub(crate) type ReadInner = fn(Form, &mut Stream<'_>, Depth) -> Result<Option<Unit>>;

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
            Self::Fatbin => &FATBIN_MAGIC,
            Self::Bundle => BUNDLE_MAGIC,
            Self::CompressedBundle => COMPRESSED_BUNDLE_MAGIC,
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
            Self::DeviceElf => "compiled code",
            Self::Spirv => "SPIR-V module",
            Self::AotArchive => "ahead-of-time archive",
            Self::ZstdFrame => "zstd frame",
            Self::Ptx => "PTX module",
        }
    }

    /// What to say of one at `offset` that does not read.
    pub fn damage(self, offset: u64, cause: &str) -> String {
        format!(
            "its GPU code is damaged in the {} at byte {offset}: {cause}",
            self.name()
        )
    }

    /// Whether it is a loader's whole choice, and not one image.
    pub fn is_container(self) -> bool {
        matches!(self, Self::Fatbin | Self::Bundle | Self::CompressedBundle)
    }
}

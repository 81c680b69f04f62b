//! The header of one entry of a fatbin container.

use kernfit_target::{
    Image, Kind, Target, Version,
    nvidia::{Arch, Capability, Suffix},
};

use crate::{
    contents::apportion,
    error::{Result, ensure},
    fields::{Fields, add},
};

/// Every header has these fields; options may follow.
pub const FIXED_SIZE: u64 = 64;
/// Where a header has the offset and the length of the entry's name.
const NAME_DESCRIPTOR: u64 = 32;
const MAX_HEADER_SIZE: u64 = 16 << 20;

/// The kind of an entry that holds PTX text.
pub const KIND_PTX: u16 = 1;
/// The kind of an entry that holds machine code.
pub const KIND_CUBIN: u16 = 2;
/// The kind of an entry that holds input for link-time optimisation.
pub const KIND_LTO: u16 = 8;
/// The kind of an entry that holds Tile IR.
pub const KIND_TILE_IR: u16 = 0x80;
/// Several images in one compressed stream, from `nvcc --concat`.
pub const KIND_GROUP: u16 = 0x100;

/// The payload is one LZ4 block.
pub const FLAG_LZ4: u64 = 0x2000;
/// The payload is one zstd frame.
pub const FLAG_ZSTD: u64 = 0x8000;
/// The payload is scrambled, and is never decoded.
pub const FLAG_OBFUSCATED: u64 = 0x1_0000;
const FLAG_EXACT: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;

/// The fields of an entry's header.
#[derive(Clone, Debug)]
pub struct Entry {
    /// One of the `KIND_` constants.
    pub kind: u16,
    /// For a member of a group, its offset in the unpacked stream instead.
    pub header_size: u64,
    /// The payload with its padding.
    pub stored_size: u64,
    /// The payload without its padding; 0 unless it is compressed.
    pub compressed_size: u64,
    /// Where in the header the options' descriptor, or a group's table, is.
    pub options_offset: u64,
    /// For PTX, its ISA version.
    pub version: Version,
    /// The architecture that it is for, without its suffix.
    pub capability: Capability,
    /// The `FLAG_` constants, and the target's suffix.
    pub flags: u64,
    /// The size of a compressed payload once it is unpacked.
    pub unpacked_size: u64,
}

impl Entry {
    fn fields(header: &[u8]) -> Result<Self> {
        Ok(Self {
            kind: header.u16_at(0)?,
            header_size: header.u32_at(4)?.into(),
            stored_size: header.u64_at(8)?,
            compressed_size: header.u32_at(16)?.into(),
            options_offset: header.u32_at(20)?.into(),
            version: Version::new(header.u16_at(26)?.into(), header.u16_at(24)?.into()),
            capability: Capability(header.u32_at(28)?),
            flags: header.u64_at(40)?,
            unpacked_size: header.u64_at(56)?,
        })
    }

    /// Reads the first [`FIXED_SIZE`] bytes of an entry.
    pub fn parse(header: &[u8]) -> Result<Self> {
        let entry = Self::fields(header)?;
        let plausible = entry.kind != 0
            && (FIXED_SIZE..=MAX_HEADER_SIZE).contains(&entry.header_size)
            && entry.compressed_size <= entry.stored_size;
        ensure(plausible, "an entry's header is not valid")?;
        add(entry.header_size, entry.stored_size)?;
        Ok(entry)
    }

    /// The header and the payload.
    pub fn size(&self) -> u64 {
        self.header_size + self.stored_size
    }

    /// The members of a group with the place of each one's header, from the group's whole header.
    pub fn members(&self, header: &[u8]) -> Result<Vec<(Self, std::ops::Range<u64>)>> {
        let mut offset = self.options_offset + 8;
        let mut members = Vec::new();
        for _ in 0..header.u32_at(self.options_offset)? {
            let member = Self::fields(header.range(offset, FIXED_SIZE)?)?;
            // A member's header ends after its name and options, each with a NUL.
            let text_end = |descriptor: u64| -> Result<u64> {
                let (start, len) = (
                    header.u32_at(offset + descriptor)?,
                    header.u32_at(offset + descriptor + 4)?,
                );
                Ok(if start == 0 {
                    0
                } else {
                    u64::from(start) + u64::from(len) + 1
                })
            };
            let options_end = match member.options_offset {
                0 => 0,
                descriptor => text_end(descriptor)?.max(descriptor + 8),
            };
            let end = offset
                + FIXED_SIZE
                    .max(options_end)
                    .max(text_end(NAME_DESCRIPTOR)?)
                    .next_multiple_of(8);
            members.push((member, offset..end));
            offset = end;
        }
        Ok(members)
    }

    fn image(&self, bytes: u64) -> Image {
        let suffix = match (self.flags & FLAG_EXACT, self.flags & FLAG_FAMILY) {
            (0, 0) => Suffix::Plain,
            (0, _) => Suffix::Family,
            _ => Suffix::Exact,
        };
        let arch = Arch {
            capability: self.capability,
            suffix,
        };
        let (kind, target) = match self.kind {
            KIND_PTX => (Kind::Ptx, Target::Compute(arch)),
            KIND_CUBIN => (Kind::Sass, Target::Sm(arch)),
            KIND_LTO => (Kind::Lto, Target::Lto(arch)),
            KIND_TILE_IR => (Kind::TileIr, Target::Sm(arch)),
            _ => (Kind::Other, Target::Sm(arch)),
        };
        let mut image = Image::new(kind, target, bytes);
        image.needs.ptx_isa = (kind == Kind::Ptx).then_some(self.version);
        image.needs.zstd = self.flags & FLAG_ZSTD != 0;
        image
    }

    /// The entry's image, or those of its members, from its whole header.
    pub fn images(&self, header: &[u8]) -> Result<Vec<Image>> {
        if self.kind != KIND_GROUP {
            return Ok(vec![self.image(self.size())]);
        }
        let mut images: Vec<_> = self
            .members(header)?
            .iter()
            .map(|(member, _)| member.image(member.stored_size))
            .collect();
        for image in &mut images {
            image.needs.concatenated = true;
            image.needs.zstd = self.flags & FLAG_ZSTD != 0;
        }
        apportion(&mut images, self.size());
        Ok(images)
    }
}

//! Clang offload bundles, plain and compressed.

use std::io::{self, BufRead, Read};

use kernfit_archive::{Stream, zstd_decoder};
use kernfit_target::{Image, Kind, Target, Unit, amd::TargetId};

use super::code_object;
use crate::{
    contents::{Contents, apportion, wants_contents},
    depth::Depth,
    elf_file,
    error::{Error, Result, damaged, ensure},
    fields::{Fields, add, advance, ahead},
    form::{BITCODE_MAGIC, Form},
    sycl::spirv,
};

pub use crate::form::{BUNDLE_MAGIC as MAGIC, COMPRESSED_BUNDLE_MAGIC as COMPRESSED_MAGIC};

/// An entry's offset, its size, and the length of the id that follows.
const ROW_SIZE: u64 = 24;
const MAX_ENTRIES: u64 = 4096;
const MAX_ID: u64 = 1024;

/// A row of a bundle's table.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its kind, triple and target, which [`target_of`] reads.
    pub id: String,
    /// From the start of the bundle.
    pub offset: u64,
    /// The size of its code in bytes.
    pub size: u64,
}

/// The target in an id such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+`. The host's entry has none.
pub fn target_of(id: &str) -> Option<Target> {
    let (kind, triple) = id.split_once('-')?;
    if kind == "host" {
        return None;
    }
    // Generic names hold hyphens, so the name is found by its start.
    let start = ["-gfx", "-amdgcnspirv", "-sm_"]
        .iter()
        .find_map(|prefix| id.find(prefix));
    Some(match start {
        Some(start) => Target::from_name(&id[start + 1..]),
        None => Target::from_name(triple.split('-').next()?),
    })
}

/// Reads the table, leaving `stream` at the bundle's start. Also gives the table's size.
pub fn table(stream: &mut Stream<'_>) -> Result<(Vec<Entry>, u64)> {
    let mut end = MAGIC.len() as u64 + 8;
    let header = ahead(stream, end)?;
    let count = header.u64_at(end - 8)?;
    ensure(
        header.starts_with(MAGIC) && (1..=MAX_ENTRIES).contains(&count),
        "its table is not valid",
    )?;
    let mut entries = Vec::new();
    for _ in 0..count {
        let row = ahead(stream, end + ROW_SIZE)?.range(end, ROW_SIZE)?;
        let (offset, size, id_len) = (row.u64_at(0)?, row.u64_at(8)?, row.u64_at(16)?);
        ensure((1..=MAX_ID).contains(&id_len), "its table is not valid")?;
        end += ROW_SIZE + id_len;
        let id =
            String::from_utf8_lossy(ahead(stream, end)?.range(end - id_len, id_len)?).into_owned();
        entries.push(Entry { id, offset, size });
    }
    Ok((entries, end))
}

pub(crate) fn read(stream: &mut Stream<'_>, depth: Depth) -> Result<Unit> {
    let (unit, end) = read_images(stream, depth, true)?;
    advance(stream, end)?;
    Ok(unit)
}

/// Also gives the bundle's end. Unless `cheap_to_skip`, it stops once it has learnt enough, and
/// takes the remaining code objects to be like the first.
fn read_images(stream: &mut Stream<'_>, depth: Depth, cheap_to_skip: bool) -> Result<(Unit, u64)> {
    let start = stream.position();
    let (mut entries, table_size) = table(stream)?;
    entries.sort_by_key(|entry| entry.offset);
    let mut end = start + table_size;
    let mut unit = Unit::new(Vec::new());
    for entry in entries.iter().filter(|entry| entry.size > 0) {
        let offset = add(start, entry.offset)?;
        ensure(offset >= end, "its entries overlap")?;
        end = add(offset, entry.size)?;
        let Some(target) = target_of(&entry.id) else {
            continue;
        };
        let mut image = Image::new(Kind::of(&target), target, entry.size);
        let like = unit
            .images
            .iter()
            .find(|earlier| earlier.kind == image.kind);
        if let Some(earlier) = like.filter(|_| !cheap_to_skip && !wants_contents(&unit, depth)) {
            image.needs = earlier.needs;
            unit.images.push(image);
            continue;
        }
        advance(stream, offset)?;
        identify(
            &mut image,
            ahead(stream, entry.size.min(elf_file::HEADER_SIZE))?,
        )?;
        let contents = match image.kind {
            _ if !wants_contents(&unit, depth) => None,
            Kind::Hsaco => Some(code_object::contents(ahead(stream, entry.size)?)?),
            Kind::Spirv => Some(Contents::all(
                spirv::parse(ahead(stream, entry.size)?)?.kernels,
            )),
            _ => None,
        };
        unit.images.push(image);
        if let Some(contents) = contents {
            let position = unit.images.len() - 1;
            contents.record(&mut unit, position, depth);
        }
    }
    Ok((unit, end))
}

fn identify(image: &mut Image, head: &[u8]) -> Result<()> {
    image.kind = match Form::of(head) {
        Some(Form::DeviceElf) if image.target.cuda_arch().is_some() => Kind::Sass,
        Some(Form::DeviceElf) => Kind::Hsaco,
        Some(Form::Spirv) => Kind::Spirv,
        _ if head.starts_with(BITCODE_MAGIC) => Kind::Bitcode,
        _ => Kind::Other,
    };
    if image.kind == Kind::Hsaco {
        image.needs.code_object = code_object::version(head);
        // Ids from before code object v4 carry no features; the runtime reads them from the ELF.
        if let (
            Target::Gfx(TargetId {
                xnack: None,
                sramecc: None,
                ..
            }),
            Some(..4),
        ) = (&image.target, image.needs.code_object)
        {
            image.target = code_object::target(head)?;
        }
    }
    Ok(())
}

/// The header of a compressed bundle.
#[derive(Clone, Copy, Debug)]
pub struct CompressedHeader {
    /// From 1 to 3.
    pub version: u16,
    /// Zstd, or else zlib.
    pub zstd: bool,
    /// The bytes before the compressed data.
    pub header_size: u64,
    /// With the header. Version 1 does not state it.
    pub total_size: Option<u64>,
}

impl CompressedHeader {
    /// Reads the first 32 bytes of a compressed bundle.
    pub fn parse(head: &[u8]) -> Result<Self> {
        let (version, method) = (head.u16_at(4)?, head.u16_at(6)?);
        let (header_size, total_size) = match version {
            1 => (20, None),
            2 => (24, Some(head.u32_at(8)?.into())),
            3 => (32, Some(head.u64_at(8)?)),
            _ => {
                return Err(damaged(format!(
                    "its version is {version}, and kernfit reads 1 to 3"
                )));
            }
        };
        ensure(
            method <= 1 && total_size.is_none_or(|total| total > header_size),
            "its header is not valid",
        )?;
        Ok(Self {
            version,
            zstd: method == 1,
            header_size,
            total_size,
        })
    }

    /// The plain bundle, from the bytes after the header.
    pub fn unpack<'a>(&self, stored: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(if self.zstd {
            Box::new(zstd_decoder(stored)?.single_frame())
        } else {
            Box::new(flate2::bufread::ZlibDecoder::new(stored))
        })
    }
}

pub(crate) fn read_compressed(stream: &mut Stream<'_>, depth: Depth) -> Result<Unit> {
    let start = stream.position();
    let header = CompressedHeader::parse(stream.peek(32)?)?;
    advance(stream, start + header.header_size)?;
    let stored = stream.by_ref().take(
        header
            .total_size
            .map_or(u64::MAX, |total| total - header.header_size),
    );
    let mut plain = Stream::sequential(header.unpack(stored)?);
    let read = read_images(&mut plain, depth, false).and_then(|(unit, _)| {
        if header.total_size.is_none() {
            plain.skip_to(u64::MAX)?;
        }
        Ok(unit)
    });
    drop(plain);
    let mut unit = read.map_err(|error| match error {
        Error::Io(cause) => damaged(format!("it does not unpack: {cause}")),
        error => error,
    })?;
    if let Some(total) = header.total_size {
        advance(stream, add(start, total)?)?;
    }
    apportion(
        &mut unit.images,
        stream.position() - start - header.header_size,
    );
    for image in &mut unit.images {
        image.needs.compressed_bundle = Some(header.version);
    }
    Ok(unit)
}

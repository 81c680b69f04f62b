//! Device code in a file of its own.

use std::io::BufRead;

use kernfit_archive::Stream;
use kernfit_model::FileCode;
use kernfit_target::{Image, Kind, Placement, Target, Unit, Vendor};
use memchr::memmem;

use crate::{
    cuda::ptx,
    depth::Depth,
    device_elf,
    error::{Error, Result, damaged},
    form::{BITCODE_MAGIC, Form},
    hip::kpack,
    host::layout::unfinished,
    piece::Piece,
    placement::settle,
    sycl::aot_archive,
    zstd_frame,
};

const LTO_MAGIC: &[u8] = &[0xed, 0x43, 0x4e, 0x7f];
/// More than the last record of a table and its padding take.
const MOST_FINAL_ZEROS: u64 = 256;

/// Whether an `ar` archive or a zstd stream is itself device code, and no container of files.
pub fn is_device_code(stream: &mut Stream<'_>) -> std::io::Result<bool> {
    Ok(match Form::of(stream.peek(8)?) {
        Some(Form::AotArchive) => aot_archive::is_one(stream.peek(128)?),
        Some(Form::ZstdFrame) => zstd_frame::inner_form(stream.peek(132 << 10)?).is_some(),
        _ => false,
    })
}

pub(crate) fn read(stream: &mut Stream<'_>, depth: Depth) -> Result<Option<FileCode>> {
    let mut code = FileCode::default();
    let head = stream.peek(1024)?;
    if head.starts_with(kpack::MAGIC) {
        (code.kpack_keys, code.units) = kpack::read_archive(stream)?.into_iter().unzip();
    } else if head.starts_with(BITCODE_MAGIC) {
        code.units.extend(
            bitcode_target(stream)?
                .map(|target| whole_file(Kind::Bitcode, target, stream.position())),
        );
    } else if let Some(kind) = opaque_kind(head) {
        stream.skip_to(u64::MAX)?;
        code.units.push(whole_file(
            kind,
            Target::Other("nvptx64".to_owned()),
            stream.position(),
        ));
    } else {
        code.units = pieces(stream, depth)?;
    }
    if code.units.is_empty() {
        return Ok(None);
    }
    for unit in &mut code.units {
        unit.placement = Placement::Loose;
        settle(unit, depth);
    }
    stream.skip_to(u64::MAX)?;
    (code.bytes, code.device_bytes) = (stream.position(), stream.position());
    Ok(Some(code))
}

fn pieces(stream: &mut Stream<'_>, depth: Depth) -> Result<Vec<Unit>> {
    let head = stream.peek(4096)?;
    let is_ptx = || memmem::find(head, Form::Ptx.magic()).is_some() && ptx::heading(head).is_some();
    let mut next = Form::of(head)
        .or_else(|| is_ptx().then_some(Form::Ptx))
        .filter(|form| match form {
            Form::DeviceElf => device_elf::is_device(head),
            // Text may begin with these four letters too.
            Form::CompressedBundle => head.get(5) == Some(&0),
            _ => true,
        });
    let (mut units, mut end_of_code) = (Vec::new(), 0);
    while let Some(form) = next {
        let start = stream.position();
        let unit = match form {
            Form::Ptx => ptx::read_loose(stream, depth),
            _ => Piece::read(form, stream, depth).map(|piece| {
                let piece = piece?;
                // Intel's files may end with data, and the others end with a table or with text.
                if !piece.unit.is_for(Vendor::Intel) {
                    end_of_code = piece.range.end;
                }
                Some(piece.unit)
            }),
        };
        let unit = unit.map_err(|error| match error {
            Error::Damaged(cause) => damaged(form.damage(start, &cause)),
            error => error,
        })?;
        let Some(unit) = unit else { break };
        units.push(unit);
        let rest = stream.peek(32)?;
        next = Form::of(rest);
        if next.is_none() && !rest.is_empty() && form.is_container() {
            return Err(damaged(format!(
                "its GPU code is damaged: what follows byte {} is no {}",
                stream.position(),
                form.name()
            )));
        }
    }
    if end_of_code > 0 {
        stream.skip_to(u64::MAX)?;
        let zeros = stream.final_zeros()?;
        if zeros + MOST_FINAL_ZEROS < end_of_code {
            return Err(unfinished(zeros, "GPU code"));
        }
    }
    Ok(units)
}

fn opaque_kind(head: &[u8]) -> Option<Kind> {
    match head {
        _ if head.starts_with(LTO_MAGIC) => Some(Kind::Lto),
        _ => head.starts_with(b"\x7fTileIR\0").then_some(Kind::TileIr),
    }
}

/// Bitcode is a bit stream, but its symbol table spells the triple out. Host bitcode has none of these.
fn bitcode_target(stream: &mut Stream<'_>) -> Result<Option<Target>> {
    const TRIPLES: [&str; 3] = ["nvptx64-nvidia", "amdgcn-amd", "spir64-"];
    const OVERLAP: usize = 16;
    let mut found = None;
    loop {
        let window = stream.peek_at_least(2 * OVERLAP)?;
        found = found.or(TRIPLES
            .into_iter()
            .find(|triple| memmem::find(window, triple.as_bytes()).is_some()));
        let len = window.len();
        if len < 2 * OVERLAP {
            stream.consume(len);
            return Ok(found
                .and_then(|triple| triple.split('-').next())
                .map(Target::from_name));
        }
        stream.consume(len - OVERLAP);
    }
}

fn whole_file(kind: Kind, target: Target, bytes: u64) -> Unit {
    Unit::new(vec![Image::new(kind, target, bytes)])
}

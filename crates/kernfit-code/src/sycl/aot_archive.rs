//! The `ar` archives in which ocloc packs code for several devices.

use kernfit_archive::{Stream, ar};
use kernfit_target::{Target, Unit, intel::IpVersion};

use super::{spirv, zebin};
use crate::{
    error::{Result, damaged},
    fields::{advance, ahead},
    form::Form,
};

const FIRST_MEMBER: usize = 8;

fn belongs(name: &str) -> bool {
    name == "generic_ir" || name.starts_with("pad_") || name.starts_with("64.")
}

pub(crate) fn is_one(head: &[u8]) -> bool {
    head.get(FIRST_MEMBER..)
        .and_then(ar::Header::parse)
        .is_some_and(|header| belongs(header.name.trim_end_matches('/')))
}

pub(crate) fn read(stream: &mut Stream<'_>) -> Result<Option<Unit>> {
    if !is_one(stream.peek(FIRST_MEMBER + ar::Header::SIZE)?) {
        return Ok(None);
    }
    advance(stream, stream.position() + FIRST_MEMBER as u64)?;
    let mut unit = Unit::new(Vec::new());
    while let Some(header) = ar::Header::parse(stream.peek(ar::Header::SIZE)?) {
        let start = stream.position() + ar::Header::SIZE as u64;
        advance(stream, start)?;
        let name = header.name.trim_end_matches('/');
        if !name.starts_with("pad_") {
            let member = member(name, ahead(stream, header.size)?)?;
            unit = Unit {
                images: [unit.images, member.images].concat(),
                has_kernels: unit.has_kernels || member.has_kernels,
                ..member
            };
        }
        advance(stream, start + header.size)?;
        if header.size % 2 == 1 && stream.peek(1)? == b"\n" {
            advance(stream, start + header.size + 1)?;
        }
    }
    // The driver rebuilds from `generic_ir` alone, not from the SPIR-V inside another device's member.
    unit.borrowed.clear();
    Ok(Some(unit))
}

fn member(name: &str, bytes: &[u8]) -> Result<Unit> {
    let mut unit = match Form::of(bytes) {
        Some(Form::DeviceElf) => zebin::unit(bytes, bytes.len() as u64)?,
        Some(Form::Spirv) => spirv::read(&mut Stream::sequential(bytes))?,
        _ => return Err(damaged(format!("its member {name} is not GPU code"))),
    };
    // The driver chooses by the member's name, so the name decides.
    let named = match name.strip_prefix("64.") {
        Some(device) => IpVersion::parse(device).map(Target::Intel),
        None => Some(Target::GenericIr),
    };
    if let (Some(target), [image]) = (named, &mut unit.images[..]) {
        image.target = target;
    }
    Ok(unit)
}

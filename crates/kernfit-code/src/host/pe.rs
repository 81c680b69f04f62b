//! The sections of a Windows program or DLL.

use kernfit_archive::Stream;

use super::{Host, Role, Section};
use crate::{
    Result,
    error::damaged,
    fields::{Fields, until_nul},
    links::pe::{Directories, Mapping},
};

const SECTION_HEADER_SIZE: u64 = 40;
const IMAGE_SCN_MEM_EXECUTE: u32 = 0x2000_0000;

const PE32_PLUS: u16 = 0x20b;

pub(crate) struct Header {
    pub host: Host,
    pub sections: Vec<Section>,
    pub directories: Directories,
}

pub(super) fn read(stream: &mut Stream<'_>) -> Result<Option<Header>> {
    let head = stream.peek(16 << 10)?;
    let Ok(start) = head.u32_at(0x3c).map(u64::from) else {
        return Ok(None);
    };
    if !head
        .range(start, 4)
        .is_ok_and(|signature| signature == b"PE\0\0")
    {
        return Ok(None);
    }
    parse(head, start)
        .map(Some)
        .map_err(|_| damaged("the file is truncated within its PE header"))
}

fn parse(head: &[u8], start: u64) -> Result<Header> {
    let machine = match head.u16_at(start + 4)? {
        0x8664 => "x86_64",
        0xaa64 => "aarch64",
        _ => "other",
    };
    let count = u64::from(head.u16_at(start + 6)?);
    let table = head.range(
        start + 24 + u64::from(head.u16_at(start + 20)?),
        count * SECTION_HEADER_SIZE,
    )?;
    let section = |header: &[u8]| {
        let name = String::from_utf8_lossy(until_nul(header.range(0, 8)?)).into_owned();
        // The stored size is rounded up, and the size in memory may add zeros.
        let size = header.u32_at(8)?.min(header.u32_at(16)?);
        let offset = u64::from(header.u32_at(20)?);
        let plain = if header.u32_at(36)? & IMAGE_SCN_MEM_EXECUTE == 0 {
            Role::Data
        } else {
            Role::HostOnly
        };
        let role = Role::by_name(&name, true).unwrap_or(plain);
        Ok(Section {
            name,
            range: offset..offset + u64::from(size),
            role,
        })
    };
    let sections = table
        .chunks_exact(SECTION_HEADER_SIZE as usize)
        .map(section)
        .collect::<Result<Vec<Section>>>()?;
    Ok(Header {
        host: Host {
            format: "pe".to_owned(),
            machine: machine.to_owned(),
            linked: true,
            near_bytes: sections
                .iter()
                .map(|section| section.range.end)
                .max()
                .unwrap_or(0),
        },
        directories: directories(head, start + 24, table, &sections).unwrap_or_default(),
        sections,
    })
}

/// `optional` is where the optional header starts, and `table` is the section table.
fn directories(
    head: &[u8],
    optional: u64,
    table: &[u8],
    sections: &[Section],
) -> Result<Directories> {
    if head.u16_at(optional)? != PE32_PLUS {
        return Ok(Directories::default());
    }
    let [count, first] = [optional + 108, optional + 112];
    let address = |index: u32| match index < head.u32_at(count)? {
        true => head.u32_at(first + 8 * u64::from(index)).map(u64::from),
        false => Ok(0),
    };
    let mapping = |(header, section): (&[u8], &Section)| {
        let start = u64::from(header.u32_at(12)?);
        Ok(Mapping {
            addresses: start..start + (section.range.end - section.range.start),
            offset: section.range.start,
        })
    };
    let headers = table.chunks_exact(SECTION_HEADER_SIZE as usize);
    Ok(Directories {
        exports: address(0)?,
        imports: address(1)?,
        delay_imports: address(13)?,
        sections: headers.zip(sections).map(mapping).collect::<Result<_>>()?,
    })
}

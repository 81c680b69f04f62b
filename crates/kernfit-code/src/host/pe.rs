//! The sections of a Windows program or DLL.

use kernfit_archive::Stream;
use kernfit_model::HostFile;
use object::{LittleEndian as LE, pe};

use super::layout::{Role, Section};
use crate::{
    error::{Result, damaged},
    fields::{record, records, until_nul},
    links::pe::{Directories, Mapping},
};

const SIGNATURE: &[u8] = b"PE\0\0";
/// Enough for the headers and the section table.
const HEAD_BYTES: usize = 16 << 10;
/// A directory that lists nothing may take this many bytes, nearly all of them zeros.
const EMPTY_DIRECTORY: u64 = 20;

pub(crate) struct Header {
    pub host: HostFile,
    pub sections: Vec<Section>,
    pub directories: Directories,
    /// The parts that are never zeros, each with an offset at or after which it has another byte.
    contents: Vec<(u64, &'static str)>,
}

impl Header {
    /// The first part that lies in the file's final `zeros`.
    pub fn part_lost_to(&self, zeros: u64) -> Option<&'static str> {
        let lost = self.contents.iter().filter(|(offset, _)| zeros <= *offset);
        lost.min().map(|(_, part)| *part)
    }
}

pub(super) fn read(stream: &mut Stream<'_>) -> Result<Option<Header>> {
    let head = stream.peek(HEAD_BYTES)?;
    let start = record::<pe::ImageDosHeader>(head).map(|stub| stub.e_lfanew.get(LE) as usize);
    let headers = start
        .ok()
        .and_then(|start| head.get(start..)?.strip_prefix(SIGNATURE));
    headers
        .map(parse)
        .transpose()
        .map_err(|_| damaged("the file is truncated within its PE header"))
}

/// `headers` are the file header, the optional one and the section table.
fn parse(headers: &[u8]) -> Result<Header> {
    let file = record::<pe::ImageFileHeader>(headers)?;
    let machine = match file.machine.get(LE) {
        pe::IMAGE_FILE_MACHINE_AMD64 => "x86_64",
        pe::IMAGE_FILE_MACHINE_ARM64 => "aarch64",
        _ => "other",
    };
    let optional = &headers[size_of_val(file)..];
    let table = records(
        optional,
        file.size_of_optional_header.get(LE).into(),
        file.number_of_sections.get(LE).into(),
    )?;
    let sections: Vec<_> = table.iter().map(section).collect();
    let mappings = mappings(table, &sections);
    let listed = listed_directories(optional).unwrap_or_default();
    let address = |index: usize| {
        listed
            .get(index)
            .map_or(0, |directory| directory.virtual_address.get(LE).into())
    };
    Ok(Header {
        host: HostFile {
            format: "pe".to_owned(),
            machine: machine.to_owned(),
            linked: true,
            near_bytes: sections
                .iter()
                .map(|section| section.range.end)
                .max()
                .unwrap_or(0),
        },
        contents: contents(listed, &mappings, &sections),
        directories: Directories {
            exports: address(pe::IMAGE_DIRECTORY_ENTRY_EXPORT),
            imports: address(pe::IMAGE_DIRECTORY_ENTRY_IMPORT),
            delay_imports: address(pe::IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT),
            sections: mappings,
        },
        sections,
    })
}

fn section(header: &pe::ImageSectionHeader) -> Section {
    let name = String::from_utf8_lossy(until_nul(&header.name)).into_owned();
    // The stored size is rounded up, and the size in memory may add zeros.
    let size = header
        .virtual_size
        .get(LE)
        .min(header.size_of_raw_data.get(LE));
    let offset = u64::from(header.pointer_to_raw_data.get(LE));
    let plain = match header
        .characteristics
        .get(LE)
        .contains(pe::IMAGE_SCN_MEM_EXECUTE)
    {
        true => Role::HostOnly,
        false => Role::Data,
    };
    Section {
        role: Role::by_name(&name, true).unwrap_or(plain),
        name,
        range: offset..offset + u64::from(size),
    }
}

/// `optional` begins with the optional header. No GPU toolkit of today targets a 32-bit host.
fn listed_directories(optional: &[u8]) -> Result<&[pe::ImageDataDirectory]> {
    let header = record::<pe::ImageOptionalHeader64>(optional)?;
    if header.magic.get(LE) != pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC {
        return Ok(&[]);
    }
    let count = u64::from(header.number_of_rva_and_sizes.get(LE))
        .min(pe::IMAGE_NUMBEROF_DIRECTORY_ENTRIES as u64);
    records(optional, size_of_val(header) as u64, count)
}

fn mappings(table: &[pe::ImageSectionHeader], sections: &[Section]) -> Vec<Mapping> {
    let mapping = |(header, section): (&pe::ImageSectionHeader, &Section)| {
        let start = u64::from(header.virtual_address.get(LE));
        Mapping {
            addresses: start..start + (section.range.end - section.range.start),
            offset: section.range.start,
        }
    };
    table.iter().zip(sections).map(mapping).collect()
}

/// Linkers put the relocations after all else that is loaded, and any file with GPU code has some.
fn contents(
    listed: &[pe::ImageDataDirectory],
    mappings: &[Mapping],
    sections: &[Section],
) -> Vec<(u64, &'static str)> {
    let content = |(index, part): (usize, &'static str)| {
        let directory = listed.get(index)?;
        let address = u64::from(directory.virtual_address.get(LE));
        let size = u64::from(directory.size.get(LE));
        let section = (mappings.iter()).find(|section| section.addresses.contains(&address))?;
        let within = match index {
            // The last of them may be followed by one of zeros, to fill four bytes.
            pe::IMAGE_DIRECTORY_ENTRY_BASERELOC if size > EMPTY_DIRECTORY => size - 4,
            pe::IMAGE_DIRECTORY_ENTRY_BASERELOC if size > 0 => 0,
            _ if size > EMPTY_DIRECTORY => 0,
            _ => return None,
        };
        let offset = section.offset + address - section.addresses.start;
        Some((offset + within, part))
    };
    let directories = [
        (pe::IMAGE_DIRECTORY_ENTRY_EXPORT, "exports"),
        (pe::IMAGE_DIRECTORY_ENTRY_IMPORT, "imports"),
        (pe::IMAGE_DIRECTORY_ENTRY_RESOURCE, "resources"),
        (pe::IMAGE_DIRECTORY_ENTRY_BASERELOC, "relocations"),
    ];
    let starts = sections.iter().map(|section| section.range.start);
    let first_section = match starts.filter(|start| *start > 0).min() {
        Some(start) => (start, "sections"),
        None => (u64::MAX, "section table"),
    };
    (directories.into_iter().filter_map(content))
        .chain([first_section])
        .collect()
}

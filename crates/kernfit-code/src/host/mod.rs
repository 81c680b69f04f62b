//! Host files: the libraries, programs and objects for the CPU that hold device code.

mod dynamic;
mod elf;
pub(crate) mod layout;
mod pe;

use kernfit_archive::Stream;
use kernfit_model::Links;
use layout::{Layout, truncated, unfinished};

use crate::{depth::Depth, error::Result, links};

/// What the start of a host file says.
pub(crate) enum Header {
    Elf(elf::Header),
    Pe(pe::Header),
}

impl Header {
    /// `None` if this is no host file. Asks `stream` to keep what [`Self::layout`] will need.
    pub fn read(stream: &mut Stream<'_>, depth: Depth) -> Result<Option<Self>> {
        let header = match stream.peek(4)? {
            b"\x7fELF" => elf::Header::read(stream)?.map(Self::Elf),
            [b'M', b'Z', ..] => pe::read(stream)?.map(Self::Pe),
            _ => None,
        };
        let tables = match header.as_ref().filter(|_| depth > Depth::Listing) {
            Some(Self::Elf(header)) => header.dynamic_tables.clone(),
            Some(Self::Pe(header)) => header
                .directories
                .windows()
                .iter()
                .map(|window| window.in_file())
                .collect(),
            None => Vec::new(),
        };
        tables.into_iter().for_each(|range| stream.keep(range));
        Ok(header)
    }

    /// What the file needs and gives as a library, once `stream` has passed it.
    pub fn links(&self, stream: &Stream<'_>, file_size: u64) -> Option<Links> {
        match self {
            Self::Elf(header) => links::elf::read(&header.tables(stream, file_size)?),
            Self::Pe(header) => links::pe::read(&header.directories, stream),
        }
    }

    pub fn layout(&self, stream: &Stream<'_>, file_size: u64) -> Result<Layout> {
        let mut layout = match self {
            Self::Elf(header) => header.layout(stream, file_size)?,
            Self::Pe(header) => Layout {
                host: header.host.clone(),
                sections: header.sections.clone(),
            },
        };
        layout.sections.retain(|section| !section.range.is_empty());
        layout.sections.sort_by_key(|section| section.range.start);
        let mut sections = layout.sections.iter();
        if let Some(section) = sections.find(|section| section.range.end > file_size) {
            let part = format!("section {}", section.name);
            return Err(truncated(file_size, &part, section.range.end));
        }
        let zeros = stream.final_zeros()?;
        let lost = match self {
            _ if zeros == file_size => None,
            Self::Elf(header) => header.part_lost_to(zeros, stream, file_size)?,
            Self::Pe(header) => header.part_lost_to(zeros),
        };
        lost.map_or(Ok(layout), |part| Err(unfinished(zeros, part)))
    }
}

//! Finding the containers of an ELF file in the sections that hold nothing else.

use kernfit_code::{cuda::fatbin, hip::bundle};
use kernfit_model::FileCode;
use kernfit_target::Placement;

use super::{
    file::Elf,
    references::{self, References, Site},
};
use crate::{container::Container, error::Result};

const CONTAINER_SECTIONS: [&[u8]; 3] = [b".nv_fatbin", b"__nv_relfatbin", b".hip_fatbin"];

/// A unit in a section that holds nothing else.
pub struct Located<'data> {
    /// Its position among the file's units.
    pub unit: usize,
    pub site: Site,
    pub container: Container<'data>,
}

/// In file order. A section that holds anything but containers is left out whole.
pub fn locate<'data>(elf: &Elf<'data>, code: &FileCode) -> Result<Vec<Located<'data>>> {
    let mut units: Vec<_> = code.units.iter().map(|unit| unit.offset).zip(0..).collect();
    units.sort_unstable();
    let mut sections: Vec<_> = elf.sections.iter().enumerate().collect();
    sections.retain(|(_, section)| {
        CONTAINER_SECTIONS.contains(&elf.name(section)) && section.is_loaded()
    });
    sections.sort_by_key(|(_, section)| section.offset);
    let mut located = Vec::new();
    'sections: for (index, section) in sections {
        let (range, contents) = (section.range(), elf.contents(section));
        let mut own = Vec::new();
        let mut next = 0;
        while let Some(zeros) = contents[next..].iter().position(|byte| *byte != 0) {
            let start = next + zeros;
            let magics = [&fatbin::MAGIC, bundle::MAGIC, bundle::COMPRESSED_MAGIC];
            if !magics
                .iter()
                .any(|magic| contents[start..].starts_with(magic))
            {
                continue 'sections;
            }
            let container = Container::parse(&contents[start..])?;
            next = start + container.bytes().len();
            let offset = range.start + start as u64;
            let Ok(found) = units.binary_search_by_key(&offset, |(offset, _)| *offset) else {
                continue 'sections;
            };
            let addresses = section.address + start as u64..section.address + next as u64;
            let (_, position) = units[found];
            let unit = &code.units[position];
            own.push(Located {
                unit: position,
                site: Site {
                    section: index,
                    addresses,
                    may_hold_kernels: unit.has_kernels || unit.placement != Placement::Registered,
                },
                container,
            });
        }
        located.extend(own);
    }
    Ok(located)
}

pub fn find_references(elf: &Elf<'_>, located: &[Located<'_>]) -> Result<Vec<References>> {
    let sites: Vec<_> = located.iter().map(|located| located.site.clone()).collect();
    references::find(elf, &sites)
}

//! Rewriting a file's containers, and laying them end to end in their sections.

use std::{
    collections::BTreeSet,
    io::{Seek, Write},
    ops::Range,
    sync::{Mutex, PoisonError},
};

use kernfit_model::FileCode;
use kernfit_target::{Kind, Placement, Unit};
use object::elf::ET_REL;
use rayon::prelude::*;

use super::{
    edit::Edit,
    file::{Elf, Tables, WORD},
    locate::Located,
    references::{Hold, References},
    shrink::Freed,
};
use crate::{
    error::Result,
    options::Task,
    policy::Policy,
    spool::{self, Bytes},
};

pub struct Rewritten {
    /// For each unit of the file, one flag per image.
    pub keeps: Vec<Vec<bool>>,
    /// The containers that changed, in any order.
    contents: Bytes,
    /// For each located container, where it is in `contents`. `None` if it is unchanged.
    ranges: Vec<Option<Range<usize>>>,
}

impl Rewritten {
    /// `None` if no container changes.
    pub fn all(
        elf: &Elf<'_>,
        located: &[Located<'_>],
        code: &FileCode,
        stays_whole: impl Fn(usize) -> bool + Sync,
        task: Task<'_>,
    ) -> Result<Option<Self>> {
        let contents = Mutex::new(spool::new(task.scratch));
        // The driver links relocatable PTX at first use, in place of the code that was linked from
        // it. That code's container then serves a GPU for which it holds nothing.
        let has_ptx = |unit: &Unit| unit.images.iter().any(|image| image.kind == Kind::Ptx);
        let links_at_first_use = (code.units.iter())
            .any(|unit| unit.placement == Placement::Relocatable && has_ptx(unit));
        let for_registered = Policy {
            empty_containers: task.policy.empty_containers && !links_at_first_use,
            ..task.policy.clone()
        };
        let rewrite = |located: &Located<'_>| -> Result<_> {
            if stays_whole(located.unit) {
                return Ok(None);
            }
            let unit = &code.units[located.unit];
            let keep = match unit.placement {
                Placement::Registered => for_registered.select(unit),
                _ => task.policy.select(unit),
            };
            // An object's relocatable code goes to a device linker, which may be older than zstd.
            let for_a_linker = elf.kind == ET_REL && unit.placement == Placement::Relocatable;
            let compress = task.policy.compress && !for_a_linker;
            if compress {
                task.policy.allow_compression(unit)?;
            }
            let bytes = located.container.rewrite(&keep, compress)?;
            // What was packed harder than kernfit packs may come out larger, with less in it.
            if bytes.len() >= located.container.bytes().len() {
                return Ok(None);
            }
            let mut contents = contents.lock().unwrap_or_else(PoisonError::into_inner);
            let start = contents.stream_position()? as usize;
            contents.write_all(&bytes)?;
            Ok(Some((keep, start..start + bytes.len())))
        };
        let results: Vec<_> = located.par_iter().map(rewrite).collect();
        let whole = code.units.iter().map(|unit| vec![true; unit.images.len()]);
        let (mut keeps, mut ranges) = (whole.collect::<Vec<_>>(), Vec::new());
        for (located, result) in located.iter().zip(results) {
            let (keep, range) = result?.unzip();
            if let Some(keep) = keep {
                keeps[located.unit] = keep;
            }
            ranges.push(range);
        }
        if ranges.iter().all(Option::is_none) {
            return Ok(None);
        }
        let contents = contents
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        Ok(Some(Self {
            keeps,
            contents: Bytes::of_spool(contents)?,
            ranges,
        }))
    }

    /// Lets go of the containers, once they are in the output.
    pub fn into_keeps(self) -> Vec<Vec<bool>> {
        self.keeps
    }

    /// Lays each section's containers end to end, but for those that must keep their address.
    /// Gives the freed bytes in file order, and why some containers have a gap before them.
    pub fn pack<'a>(
        &'a self,
        elf: &Elf<'_>,
        located: &[Located<'a>],
        references: &[References],
        tables: &mut Tables,
        edit: &mut Edit<'a>,
    ) -> (Vec<Freed>, BTreeSet<&'static str>) {
        let (mut freed, mut obstacles) = (Vec::new(), BTreeSet::new());
        let mut details = references.iter().zip(&self.ranges);
        for own in located.chunk_by(|first, second| first.site.section == second.site.section) {
            let index = own[0].site.section;
            let section = &elf.sections[index];
            edit.zero(section.range());
            let mut next = section.address;
            for (located, (references, range)) in own.iter().zip(details.by_ref()) {
                let bytes = match range {
                    Some(range) => &self.contents[range.clone()],
                    None => located.container.bytes(),
                };
                let old = located.site.addresses.start;
                let alignment = 1 << (old | section.alignment.max(WORD)).trailing_zeros();
                let packed = next.next_multiple_of(alignment);
                let address = match references.hold {
                    Hold::Address(cause) | Hold::Contents(cause) if packed < old => {
                        obstacles.insert(cause);
                        old
                    }
                    _ => packed,
                };
                let size = bytes.len() as u64;
                next = address + size;
                edit.write(section.offset + (address - section.address), bytes);
                for slot in &references.slots {
                    edit.write_word(*slot, address);
                }
                for symbol in &references.symbols {
                    let within = (symbol.value - old).min(size - 1);
                    edit.write_word(symbol.slot, address + within);
                    edit.write_word(symbol.slot + WORD, symbol.size.min(size - within));
                }
            }
            let size = next - section.address;
            tables.sections[index].size = size;
            freed.push(Freed {
                section: index,
                range: section.offset + size..section.range().end,
            });
        }
        (freed, obstacles)
    }
}

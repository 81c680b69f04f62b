//! Reading a slimmed ELF file as the dynamic linker will, and holding it against its input.

use kernfit_model::FileCode;
use object::elf::{ET_REL, SHT_DYNAMIC, SHT_DYNSYM, SHT_SYMTAB};
use rayon::prelude::*;

use super::{
    file::{Elf, Section, Segment},
    locate::{Located, find_references, locate},
    record::is_record,
    references::{Hold, References},
};
use crate::error::{Result, confirm, mismatch};

pub(super) fn layout(
    input: &Elf<'_>,
    located: &[Located<'_>],
    references: &[References],
    keeps: &[Vec<bool>],
    output: &[u8],
    code: &FileCode,
) -> Result<()> {
    let reread = || -> Result<_> {
        let elf = Elf::parse(output)?;
        let located = locate(&elf, code)?;
        let references = find_references(&elf, &located)?;
        Ok((elf, located, references))
    };
    let (output, relocated, new_references) = reread().map_err(mismatch)?;
    confirm!(
        relocated.len() == located.len(),
        "a fatbin or bundle is missing"
    );

    let pairs = located
        .par_iter()
        .zip(references)
        .zip(relocated.par_iter().zip(&new_references));
    pairs.try_for_each(|((old, old_references), (new, new_references))| {
        let address = old.site.addresses.start;
        let intact = new.container.holds(&old.container, &keeps[old.unit])?;
        confirm!(intact, "the GPU code at address {address:#x} has changed");
        let stayed = address == new.site.addresses.start;
        let reached = old_references.slots.len() == new_references.slots.len()
            && (stayed || old_references.hold == Hold::Free);
        confirm!(
            reached,
            "the GPU code at address {address:#x} has lost a pointer"
        );
        Ok(())
    })?;

    for segment @ Segment { address, .. } in output.loads() {
        let alignment = segment.alignment.max(1);
        let is_aligned = segment.offset % alignment == address % alignment;
        confirm!(
            is_aligned,
            "the segment at address {address:#x} is not aligned"
        );
    }
    let mut slots: Vec<_> = references.iter().flat_map(|found| &found.slots).collect();
    slots.sort_unstable();
    let is_patched = |section: &Section| {
        let range = section.range();
        let first = slots.get(slots.partition_point(|slot| **slot < range.start));
        first.is_some_and(|slot| range.contains(slot))
            || matches!(section.kind, SHT_SYMTAB | SHT_DYNSYM | SHT_DYNAMIC)
            || is_record(input, section)
    };
    let mut repacked = vec![false; input.sections.len()];
    located
        .iter()
        .for_each(|located| repacked[located.site.section] = true);
    for (index, (old, new)) in input.sections.iter().zip(&output.sections).enumerate() {
        let name = String::from_utf8_lossy(input.name(old));
        let may_differ = repacked[index] || index == input.names_index || is_patched(old);
        confirm!(
            may_differ || input.contents(old) == output.contents(new),
            "section {name} changed"
        );
        if input.kind != ET_REL && old.is_loaded() && !old.range().is_empty() {
            let is_mapped = output.offset_of(new.address, new.size) == Some(new.offset);
            confirm!(is_mapped, "section {name} is not loaded at its address");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Policy, slim_bytes, verify::read};

    const LIBRARY: &[u8] = include_bytes!("../../../../tests/fixtures/cuda/libops.so");

    /// Verifies a slimmed library in which the byte at `damage` has been changed.
    fn verdict(damage: impl Fn(&Elf<'_>, &[References]) -> Option<u64>) -> Result<()> {
        let policy = Policy {
            fleet: vec!["H100".parse().unwrap()],
            ..Policy::default()
        };
        let (input, code) = (Elf::parse(LIBRARY)?, read(LIBRARY)?.unwrap());
        let mut output = slim_bytes(LIBRARY, &policy)?.bytes.unwrap();
        let after = read(&output)?.unwrap();
        let slimmed = Elf::parse(&output)?;
        if let Some(offset) = damage(
            &slimmed,
            &find_references(&slimmed, &locate(&slimmed, &after)?)?,
        ) {
            output[offset as usize] ^= 0x10;
        }
        let located = locate(&input, &code)?;
        let keeps: Vec<_> = code.units.iter().map(|unit| policy.select(unit)).collect();
        layout(
            &input,
            &located,
            &find_references(&input, &located)?,
            &keeps,
            &output,
            &after,
        )
    }

    fn start(elf: &Elf<'_>, name: &[u8]) -> Option<u64> {
        elf.named(name).map(|section| section.offset)
    }

    #[test]
    fn a_changed_image_pointer_or_instruction_is_caught() {
        verdict(|_, _| None).unwrap();
        for (result, expected) in [
            (
                verdict(|elf, _| Some(start(elf, b".nv_fatbin")? + 1000)),
                "has changed",
            ),
            (
                verdict(|_, references| references[1].slots.first().copied()),
                "has lost a pointer",
            ),
            (
                verdict(|elf, _| start(elf, b".text")),
                "section .text changed",
            ),
        ] {
            let error = result.unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}

//! Slimming one ELF file: rewrite its containers, pack them, patch their pointers, cut the rest.

mod assemble;
mod code_references;
mod edit;
mod file;
mod header_room;
mod locate;
mod pack;
mod record;
mod references;
mod shrink;
mod verify;

use self::{
    edit::Edit,
    file::{Elf, Tables},
    locate::{find_references, locate},
    pack::Rewritten,
    record::Record,
    references::Hold,
};
use itertools::Itertools;
use kernfit_code::slim_record::SlimRecord;
use kernfit_model::FileCode;
use kernfit_target::Unit;
use object::elf::{EM_AARCH64, EM_X86_64};

use crate::{
    container::flagged,
    error::Result,
    licence,
    options::Task,
    outcome::{Outcome, Slimmed, Untouched},
    spool::Bytes,
};

/// The slimmed file, already read again and verified, unless nothing changes.
pub(crate) fn slim(bytes: &[u8], code: &FileCode, task: Task<'_>) -> Result<Slimmed<Bytes>> {
    let left_whole = |cause| Ok(Slimmed::unchanged(Outcome::left_whole(code, Some(cause))));
    let Ok(elf) = Elf::parse(bytes) else {
        return left_whole(Untouched::IrregularTables);
    };
    if let Some(obstacle) = obstacle(&elf) {
        return left_whole(obstacle);
    }
    let located = locate(&elf, code)?;
    let references = match located.is_empty() {
        true => Vec::new(),
        false => find_references(&elf, &located)?,
    };

    let mut outcome = Outcome::unchanged(code);
    let mut causes = code.units.iter().map(Untouched::of).map(Some).collect_vec();
    let closed_libraries = licence::linked_in(&code.units);
    for (located, references) in located.iter().zip(&references) {
        let (unit, library) = (&code.units[located.unit], closed_libraries[located.unit]);
        causes[located.unit] = if matches!(references.hold, Hold::Contents(_)) {
            Some(Untouched::ReadInside)
        } else if let Some(library) = library {
            let saving = removable_bytes(unit, task);
            if saving > 0 || task.policy.compress {
                *outcome.linked_in.entry(library).or_default() += saving;
            }
            task.spares_closed_code.then_some(Untouched::Proprietary)
        } else {
            None
        };
    }
    for (unit, cause) in code.units.iter().zip(&causes) {
        cause.inspect(|cause| outcome.leave(*cause, unit));
    }
    let stays_whole = |unit: usize| causes[unit].is_some();
    let Some(rewritten) = Rewritten::all(&elf, &located, code, stays_whole, task)? else {
        return Ok(Slimmed::unchanged(outcome));
    };

    let mut edit = Edit::default();
    let mut tables = Tables {
        segments: elf.segments.clone(),
        sections: elf.sections.clone(),
    };
    let (mut freed, obstacles) =
        rewritten.pack(&elf, &located, &references, &mut tables, &mut edit);
    outcome.in_place = obstacles;
    let record = record(code, &rewritten.keeps, task);
    let record = Record::place(&elf, record, &mut freed, &mut tables, &mut edit);
    (outcome.in_place).extend(shrink::cut(&elf, freed, &mut tables, &mut edit)?);
    let output = assemble::assemble(&elf, tables, edit, &record, task.scratch)?;

    let keeps = rewritten.into_keeps();
    let after = crate::verify::units(code, &keeps, &output, task.policy)?;
    verify::layout(&elf, &located, &references, &keeps, &output, &after)?;
    outcome.compare(code, &after, task.policy);
    let bytes = Some(output);
    Ok(Slimmed { bytes, outcome })
}

fn removable_bytes(unit: &Unit, task: Task<'_>) -> u64 {
    let images = unit.images.iter().zip(task.policy.select(unit));
    let removed = images.filter(|(_, is_kept)| !is_kept);
    removed.map(|(image, _)| image.bytes).sum()
}

fn record(code: &FileCode, keeps: &[Vec<bool>], task: Task<'_>) -> Vec<u8> {
    let kept = code.units.iter().zip(keeps).map(|(unit, keep)| {
        let targets = flagged(&unit.images, keep).map(|image| image.target.clone());
        (unit, targets.collect())
    });
    SlimRecord::new(task.policy.architectures(), kept).to_bytes()
}

fn obstacle(elf: &Elf<'_>) -> Option<Untouched> {
    if !matches!(elf.machine, EM_X86_64 | EM_AARCH64) {
        Some(Untouched::OtherMachine)
    } else if elf.names_index == 0 {
        Some(Untouched::NoSections)
    } else {
        let mut rest = elf.bytes.iter().skip(elf.described_end() as usize);
        rest.any(|byte| *byte != 0)
            .then_some(Untouched::AppendedData)
    }
}

//! Holding the output against the input, by the readers and rules that `check` uses.

use itertools::Itertools;
use kernfit_archive::Stream;
use kernfit_code::Depth;
use kernfit_judge::{Graph, Member, Scope, weigh};
use kernfit_model::{FileCode, Inventory};
use kernfit_target::{Device, Gpu, Placement, Route, Target, Unit, route};

use crate::{
    container::flagged,
    error::{Result, confirm, mismatch, unreadable},
    policy::Policy,
};

/// `None` if `bytes` are neither a host file nor device code.
pub(crate) fn read(bytes: &[u8]) -> Result<Option<FileCode>> {
    let mut code = kernfit_code::read(&mut Stream::memory(bytes), Depth::Verdict)?;
    code.iter_mut().for_each(weigh);
    match code.as_ref().and_then(|code| code.damage.as_ref()) {
        Some(cause) => Err(unreadable(cause)),
        None => Ok(code),
    }
}

/// Reads `output`, which must have the flagged images of each unit, and the same routes and roles.
pub(crate) fn units(
    before: &FileCode,
    keeps: &[Vec<bool>],
    output: &[u8],
    policy: &Policy,
) -> Result<FileCode> {
    let after = read(output).map_err(mismatch)?.unwrap_or_default();
    let (had, has) = (before.units.len(), after.units.len());
    confirm!(
        had == has,
        "it has {has} fatbins or bundles, and the input has {had}"
    );
    let role = |unit: &Unit| (unit.breadth(), unit.variety(), unit.is_own());
    for ((old, keep), new) in before.units.iter().zip(keeps).zip(&after.units) {
        let code = format_args!("the GPU code at offset {}", old.offset);
        let planned = flagged(&old.images, keep).map(|image| (image.kind, &image.target));
        let as_planned = planned.eq(new.images.iter().map(|image| (image.kind, &image.target)));
        confirm!(
            as_planned && old.placement == new.placement,
            "{code} has other targets than planned"
        );
        if old.placement != Placement::Registered {
            continue;
        }
        confirm!(
            role(old) == role(new),
            "{code} would no longer be judged as it was"
        );
        for Gpu { name, device, .. } in &policy.fleet {
            let is_alike = choice(old, device) == choice(new, device);
            confirm!(is_alike, "{code} would be loaded differently on the {name}");
        }
    }
    Ok(after)
}

fn choice(unit: &Unit, device: &Device) -> (Route, Vec<Target>) {
    // The last member of a group becomes a plain entry, which only asks less of the driver.
    let mut unit = unit.clone();
    unit.images
        .iter_mut()
        .for_each(|image| image.needs.concatenated = false);
    let choice = route(&unit, device);
    let target = |position: &usize| Some(unit.candidates().nth(*position)?.target.clone());
    (
        choice.route,
        choice.images.iter().filter_map(target).collect(),
    )
}

/// `after` is the whole output, read from disk.
pub(crate) fn verdicts(before: &Graph, after: &Inventory, policy: &Policy) -> Result<()> {
    if let Some(problem) = after.problems.first() {
        return Err(mismatch(format!("it does not read: {}", problem.cause)));
    }
    let after = &Graph::of(after);
    for gpu in &policy.fleet {
        let verdict = |package: &Member| {
            (
                package.name.clone(),
                package.judge(gpu, Scope::Package).verdict,
            )
        };
        let verdicts = |graph: &Graph| graph.packages().iter().map(verdict).sorted().collect_vec();
        let (old, new) = (verdicts(before), verdicts(after));
        if old != new {
            let changed = old.iter().find(|verdict| !new.contains(verdict));
            let name = changed.map_or("a package", |(name, _)| name);
            return Err(mismatch(format!(
                "{name} has another verdict on the {}",
                gpu.name
            )));
        }
    }
    Ok(())
}

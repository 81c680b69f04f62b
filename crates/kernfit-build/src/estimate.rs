//! What each compile costs with the kept targets and with all, from those that were measured.

use itertools::Itertools;
use kernfit_target::Target;

use crate::folder::{Cost, Seen};

/// The share of a target's time that nvcc's front end takes. `kernfit time` shows about this on the benchmark's projects.
const FRONT_END: f64 = 0.65;

/// How much compiling a list is, in targets.
fn work(targets: &[Target]) -> f64 {
    let of = |target: &Target| match target {
        Target::Compute(arch) if targets.contains(&Target::Sm(*arch)) => 0.0,
        Target::Compute(_) => FRONT_END,
        _ => 1.0,
    };
    targets.iter().map(of).sum::<f64>().max(FRONT_END)
}

/// Files of one kind have names that begin alike, so those of the nearest measured ones stand for it.
fn cost_of(seen: &Seen, all: &[Seen]) -> Option<Cost> {
    let likeness = |other: &&Seen| {
        let pairs = other.file.chars().zip(seen.file.chars());
        pairs.take_while(|(one, other)| one == other).count()
    };
    let measured = all.iter().filter(|other| other.cost.is_some());
    let nearest = measured.max_set_by_key(likeness);
    let share = 1.0 / nearest.len() as f64;
    let parts = nearest.iter().filter_map(|other| {
        let Cost { shared, device } = other.cost?;
        Some((
            shared * share,
            device * share * work(&seen.built) / work(&other.built),
        ))
    });
    let (shared, device) = parts.reduce(|sum, part| (sum.0 + part.0, sum.1 + part.1))?;
    Some(Cost { shared, device })
}

/// For each compile, its CPU seconds as it is built, and with all its targets.
pub fn seconds(all: &[Seen]) -> Vec<Option<(f64, f64)>> {
    let more_work = |seen: &Seen| work(&seen.asked) - work(&seen.built);
    // Targets differ in what they cost, which the one file that was compiled in full shows.
    let weight = all.iter().find_map(|seen| {
        let (cost, full) = seen.cost.zip(seen.full_cost)?;
        let expected = cost.device / work(&seen.built) * more_work(seen);
        (expected > 0.0).then(|| (full.seconds() - cost.seconds()).max(0.0) / expected)
    });
    let both = |seen: &Seen| {
        let cost = seen.cost.or_else(|| cost_of(seen, all))?;
        let more = cost.device / work(&seen.built) * more_work(seen) * weight.unwrap_or(1.0);
        Some((cost.seconds(), cost.seconds() + more))
    };
    all.iter().map(both).collect()
}

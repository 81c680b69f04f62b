//! What another list of targets does to each compiled file.
//!
//! A file need not have all of the build's targets. Where it loses the only one that serves a GPU of
//! the new list, it has to be compiled for another, and that time is not saved.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use kernfit_target::{Gpu, Route, Target, Unit, products, route};

use crate::record::{Compile, Pass};

/// A target that a file has to gain, for one that it loses.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Replacement {
    pub new: Target,
    pub old: Target,
    /// The architectures for which the file would otherwise have no code, or only PTX.
    pub gpus: Vec<Target>,
}

/// The targets that a file has, or could have at no cost.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    own: Vec<Target>,
    /// The PTX that its front ends give for nothing.
    free: Vec<Target>,
}

fn offer(compile: &Compile) -> Offer {
    let front_end = |pass: &Pass| pass.front_end.clone();
    Offer {
        own: compile.own_targets(),
        free: compile.passes.iter().filter_map(front_end).collect(),
    }
}

/// A new list, and the replacements for each set of targets that some file has.
pub(crate) struct Change {
    pub list: Vec<Target>,
    replacements: BTreeMap<Offer, Vec<Replacement>>,
}

impl Compile {
    /// The targets that its own source was compiled for, sorted.
    pub(crate) fn own_targets(&self) -> Vec<Target> {
        let passes = self.passes.iter().filter(|pass| !pass.link);
        let targets = passes.flat_map(|pass| &pass.targets);
        targets.sorted().dedup().cloned().collect()
    }
}

/// The target that `gpu` would load, and whether that is machine code.
fn loaded<'a>(targets: &'a [Target], gpu: &Gpu) -> Option<(&'a Target, bool)> {
    let choice = route(&Unit::planned(targets, None), &gpu.device);
    let target = choice.images.first().filter(|_| choice.route.exists())?;
    Some((&targets[*target], choice.route == Route::Native))
}

fn replacements(Offer { own, free }: &Offer, list: &[Target], gpus: &[Gpu]) -> Vec<Replacement> {
    let is_offered = |target: &&Target| own.contains(target) || free.contains(target);
    let kept = list.iter().filter(is_offered).cloned().collect_vec();
    let mut found: BTreeMap<&Target, Replacement> = BTreeMap::new();
    for gpu in gpus {
        let (Some((old, was_native)), Some((new, is_native))) =
            (loaded(own, gpu), loaded(list, gpu))
        else {
            continue;
        };
        let is_served =
            loaded(&kept, gpu).is_some_and(|(_, natively)| natively || !(was_native && is_native));
        if !is_served {
            let replacement = found.entry(new).or_insert_with(|| Replacement {
                new: new.clone(),
                old: old.clone(),
                gpus: Vec::new(),
            });
            replacement.gpus.push(gpu.device.own_target());
        }
    }
    found.into_values().collect()
}

impl Change {
    /// The change from what `compiles` were built for to `list`.
    pub fn new<'a>(list: Vec<Target>, compiles: impl IntoIterator<Item = &'a Compile>) -> Self {
        let gpus = products::one_per_architecture();
        let lists: BTreeSet<_> = compiles.into_iter().map(offer).collect();
        let with_replacements = |own: Offer| {
            let found = replacements(&own, &list, &gpus);
            (!found.is_empty()).then_some((own, found))
        };
        let replacements = lists.into_iter().filter_map(with_replacements).collect();
        Self { list, replacements }
    }

    /// What `compile` has to gain, each with the time of what it replaces.
    pub fn replacements<'a>(
        &'a self,
        compile: &'a Compile,
    ) -> impl Iterator<Item = (&'a Replacement, f64)> {
        let found = match self.replacements.is_empty() {
            true => None,
            false => self.replacements.get(&offer(compile)),
        };
        found.into_iter().flatten().map(move |replacement| {
            let old = std::slice::from_ref(&replacement.old);
            let passes = compile.passes.iter().filter(|pass| pass.is_needed_by(old));
            let dropped = passes.filter(|pass| !pass.is_needed_by(&self.list));
            (replacement, dropped.map(|pass| pass.seconds).sum())
        })
    }

    /// What `compile` would take.
    pub fn seconds(&self, compile: &Compile) -> f64 {
        let replacing: f64 = self.replacements(compile).map(|(_, seconds)| seconds).sum();
        compile.seconds_for(&self.list) + replacing
    }
}

//! What a GPU gives up when an older or a generic target serves it.

use std::collections::BTreeSet;

use kernfit_report::{Finding, rules, words};
use kernfit_target::{Gpu, Target, Toolkits, route};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    consumer::is_generic,
    cover::{own_target, unit_for},
    table::{has, rows},
};

/// A GPU that runs code which was compiled for less than it can do.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Forgone {
    /// The GPU's name.
    pub gpu: String,
    /// The target whose code it loads.
    pub target: Target,
    /// The target that is exactly this GPU.
    pub own_target: Target,
    /// What that code cannot use. Empty where kernfit knows of nothing.
    pub gives_up: Vec<&'static str>,
}

fn abilities(loaded: &Target, own: &Target) -> Vec<&'static str> {
    let capability = |target: &Target| Some(target.cuda_arch()?.capability);
    let is_lost = |[target, gpus, _, _instruction, _source]: &[&str; 5]| {
        let target = Target::from_name(target);
        let is_between = match capability(&target) {
            None => target == *loaded,
            since => capability(loaded) < since && since <= capability(own),
        };
        is_between && (gpus.is_empty() || has(gpus, &own.to_string()))
    };
    let lost = rows(include_str!("../data/abilities.tsv")).filter(is_lost);
    lost.map(|[_, _, ability, ..]| ability).collect()
}

/// One for each GPU of `fleet` that `targets` serve with another target than its own.
pub(crate) fn forgone(targets: &[Target], fleet: &[Gpu], toolkits: Toolkits) -> Vec<Forgone> {
    let of_gpu = |gpu: &Gpu| {
        let choice = route(&unit_for(targets, gpu, toolkits), &gpu.device);
        let target = &targets[*choice.images.first().filter(|_| choice.route.exists())?];
        let own = own_target(gpu, toolkits);
        let is_older = match (target.cuda_arch(), own.cuda_arch()) {
            (Some(loaded), Some(own)) => loaded.capability < own.capability,
            _ => is_generic(target),
        };
        is_older.then(|| Forgone {
            gpu: gpu.name.clone(),
            target: target.clone(),
            gives_up: abilities(target, &own),
            own_target: own,
        })
    };
    fleet.iter().filter_map(of_gpu).collect()
}

/// One note for all that give up something known.
pub(crate) fn finding(forgone: &[Forgone], is_planned: bool) -> Option<Finding> {
    let losers = forgone.iter().filter(|gpu| !gpu.gives_up.is_empty());
    let line = |loser: &Forgone| {
        let (gpu, target, lost) = (&loser.gpu, &loser.target, words::list(&loser.gives_up));
        format!("{gpu} runs the code for {target}, which does not use {lost}.")
    };
    let mut lines: Vec<_> = losers.clone().map(line).collect();
    let message = match lines.len() {
        0 => return None,
        1 => lines.remove(0),
        many => format!("{many} GPUs will run code that does not use all of their features."),
    };
    let own = words::list(BTreeSet::from_iter(losers.map(|gpu| &gpu.own_target)));
    let how = match is_planned {
        true => "add --prefer speed, which builds for",
        false => "add",
    };
    let fix = format!("If your kernels would gain from those features, {how} {own}.");
    Some(Finding::new(rules::OLDER_TARGET, message, fix).with_details(lines))
}

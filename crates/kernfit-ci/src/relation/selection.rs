//! Chooses the pairs to report, so that following all the advice still leaves every cover in place.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashSet},
};

use rayon::prelude::*;

use super::{
    coverage::{Coverage, Relation},
    nearest::{Builder, Placed, neighbours},
    pair::compare,
};
use crate::{
    actions::job::{Job, is_about_the_repository},
    arguments::spelt,
    platform::is_hosted,
};

/// How many overlaps are kept for each job.
const MOST_OVERLAPS: usize = 5;
/// An overlap with more obstacles than this is only in the JSON, unless everything is asked for.
const FEW_OBSTACLES: usize = 3;

/// By the positions of a job and of its cover.
type Pairs = BTreeMap<[usize; 2], Coverage>;

/// The pairs by job, and each job's nearest first.
pub fn find(jobs: &[Job]) -> Vec<Coverage> {
    let builders: Vec<_> = jobs.par_iter().filter_map(Builder::of).collect();
    let compare = |[own, other]: [usize; 2]| compare(&builders[own], &builders[other]);
    let rows = neighbours(&builders).into_par_iter().enumerate();
    let keys = rows.flat_map_iter(|(own, others)| others.into_iter().map(move |by| [own, by]));
    let pairs: Pairs = keys.filter_map(|key| Some((key, compare(key)?))).collect();
    let removed = removable(&pairs);
    let traits_of = |own: usize| builders[own].builds.iter().flat_map(traits);
    let kept = (0..builders.len()).filter(|own| !removed.contains(own));
    let provided: BTreeSet<_> = kept.flat_map(traits_of).collect();
    let mut found = Vec::new();
    for own in 0..builders.len() {
        let (mut covers, mut overlaps) = (Vec::new(), Vec::new());
        for (&[_, other], pair) in pairs.range([own, 0]..[own + 1, 0]) {
            // Where the other is covered by this one, an overlap says nothing more.
            if !pair.is_cover() && !pairs.get(&[other, own]).is_some_and(Coverage::is_cover) {
                overlaps.push(pair);
            } else if pair.is_cover() && removed.contains(&own) && !removed.contains(&other) {
                let (mut pair, reverse) = (pair.clone(), compare([other, own]));
                let is_plain = |pair: &Coverage| pair.relation == Relation::Covered;
                if is_plain(&pair) && reverse.as_ref().is_some_and(is_plain) {
                    pair.relation = Relation::Identical;
                }
                pair.only_here = Vec::from_iter(&BTreeSet::from_iter(traits_of(own)) - &provided);
                covers.push(pair);
            }
        }
        covers.sort_by_key(Coverage::distance);
        overlaps.sort_by_key(|pair| pair.distance());
        found.extend(covers);
        found.extend(overlaps.into_iter().take(MOST_OVERLAPS).cloned());
    }
    found
}

/// The jobs that can all go together: each has a cover that stays.
fn removable(pairs: &Pairs) -> HashSet<usize> {
    let mut claims: Vec<_> = pairs.iter().filter(|(_, pair)| pair.is_cover()).collect();
    let covered: HashSet<_> = claims.iter().map(|([own, _], _)| *own).collect();
    // Covers that nothing covers come first. Of two equal jobs the earlier stays.
    claims.sort_by_key(|([own, by], pair)| {
        let merit = (covered.contains(by), pair.distance());
        (merit, *by, Reverse(*own))
    });
    let (mut removed, mut staying) = (HashSet::new(), HashSet::new());
    for ([own, other], _) in claims {
        if !staying.contains(own) && !removed.contains(other) && removed.insert(*own) {
            staying.insert(*other);
        }
    }
    removed
}

/// What would be lost with a build, if no build that stays has it too.
fn traits(Placed { build, cell, .. }: &Placed) -> Vec<String> {
    let mut traits = vec![match build.toolkit.vendor {
        None => "with no sign of a GPU toolkit".to_owned(),
        Some(_) => format!("with {}", build.toolkit),
    }];
    if is_hosted(&cell.work.runner) {
        traits.push("on a GitHub-hosted runner".to_owned());
        let mut conditions = cell.conditions.iter();
        if !conditions.any(|own| is_about_the_repository(own)) {
            traits.push("that runs on forks".to_owned());
        }
    }
    traits.extend(build.choices().map(|own| format!("with {}", spelt(own))));
    let only = |what| format!("the only build of `{}` {what}", build.source);
    traits.into_iter().map(only).collect()
}

/// Each job's nearest pair, once for the two directions of an overlap.
pub fn worth_a_finding(pairs: &[Coverage], all: bool) -> impl Iterator<Item = &Coverage> {
    let (mut jobs, mut told) = (HashSet::new(), HashSet::new());
    pairs.iter().filter(move |pair| {
        let own = (&pair.workflow, &pair.job);
        let by = (&pair.by_workflow, &pair.by_job);
        let is_near = all || pair.obstacles <= FEW_OBSTACLES && !pair.has_other_purpose;
        jobs.insert(own) && (pair.is_cover() || is_near && told.insert([own.min(by), own.max(by)]))
    })
}

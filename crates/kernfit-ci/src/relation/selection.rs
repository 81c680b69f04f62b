//! Chooses the pairs to report, so that following all the advice still leaves every cover in place.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashSet},
};

use rayon::prelude::*;

use super::{
    coverage::{Coverage, Relation},
    losses::traits,
    nearest::{Builder, neighbours},
    pair::compare,
};
use crate::actions::job::Job;

/// How many pairs are kept for each job.
const MOST_PAIRS: usize = 5;

/// The pairs by job, and each job's nearest first.
pub fn find(jobs: &[Job]) -> Vec<Coverage> {
    let builders: Vec<_> = jobs.par_iter().filter_map(Builder::of).collect();
    let row = |(own, others): (usize, Vec<usize>)| -> Vec<_> {
        let pair = |other: usize| Some(((own, other), compare(&builders[own], &builders[other])?));
        others.into_iter().filter_map(pair).collect()
    };
    let pairs: BTreeMap<_, _> = neighbours(&builders)
        .into_par_iter()
        .enumerate()
        .flat_map_iter(row)
        .collect();
    let removed = removable(&pairs);
    let kept = builders
        .iter()
        .enumerate()
        .filter(|(index, _)| !removed.contains(index));
    let provided: HashSet<_> = kept
        .flat_map(|(_, builder)| &builder.builds)
        .flat_map(traits)
        .collect();
    let mut found = Vec::new();
    for (own, builder) in builders.iter().enumerate() {
        let mut row = Vec::new();
        for (&(_, other), coverage) in pairs.range((own, 0)..(own + 1, 0)) {
            let (mut coverage, reverse) = (
                coverage.clone(),
                pairs.get(&(other, own)).map(|pair| pair.relation),
            );
            if coverage.relation == Relation::Overlap {
                // Where the other is covered by this one, that says it all.
                row.extend(
                    reverse
                        .is_none_or(|reverse| reverse == Relation::Overlap)
                        .then_some(coverage),
                );
            } else if removed.contains(&own) && !removed.contains(&other) {
                let reverse =
                    reverse.or_else(|| Some(compare(&builders[other], builder)?.relation));
                if coverage.relation == Relation::Covered && reverse == Some(Relation::Covered) {
                    coverage.relation = Relation::Identical;
                }
                let own: BTreeSet<_> = builder.builds.iter().flat_map(traits).collect();
                coverage
                    .only_here
                    .extend(own.into_iter().filter(|what| !provided.contains(what)));
                row.push(coverage);
            }
        }
        row.sort_by_key(Coverage::distance);
        found.extend(row.into_iter().take(MOST_PAIRS));
    }
    found
}

/// The jobs that can all go together: each has a cover that stays.
fn removable(pairs: &BTreeMap<(usize, usize), Coverage>) -> HashSet<usize> {
    let mut claims: Vec<_> = pairs
        .iter()
        .filter(|(_, pair)| pair.relation != Relation::Overlap)
        .collect();
    let covered: HashSet<_> = claims.iter().map(|((own, _), _)| *own).collect();
    // Covers that nothing covers come first. Of two equal jobs the one with more to lose stays; then the earlier.
    claims.sort_by_key(|((own, other), pair)| {
        (
            covered.contains(other),
            pair.distance(),
            pair.only_here.len(),
            *other,
            Reverse(*own),
        )
    });
    let (mut removed, mut staying) = (HashSet::new(), HashSet::new());
    for ((own, other), _) in claims {
        if !staying.contains(own) && !removed.contains(other) && removed.insert(*own) {
            staying.insert(*other);
        }
    }
    removed
}

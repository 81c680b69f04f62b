//! Finds the jobs and builds that are worth comparing, so that the work grows with the number of jobs.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{
    actions::job::{Cell, Job},
    builds::model::Build,
    text::hash,
    trace::Kind,
};

/// How many jobs are looked at for each job, and how many of those are compared in full.
const MOST_CANDIDATES: usize = 64;
const MOST_COMPARED: usize = 8;

/// A build in its cell.
pub struct Placed<'a> {
    pub build: &'a Build,
    pub cell: &'a Cell,
    /// Hashes of its settings and surroundings, sorted.
    pub features: Vec<u64>,
    /// Equal for builds that no comparison tells apart, but by their triggers.
    pub key: u64,
}

/// A job with its distinct builds on each trigger but the manual one.
pub struct Builder<'a> {
    pub job: &'a Job,
    pub builds: Vec<Placed<'a>>,
    features: Vec<u64>,
}

impl<'a> Placed<'a> {
    fn new(build: &'a Build, cell: &'a Cell) -> Self {
        let kind = hash((&build.tool, &build.source, build.platform));
        let mut features = BTreeSet::from([
            kind,
            hash((kind, &cell.work.runner)),
            hash((kind, &build.image)),
            hash((kind, build.toolkit)),
        ]);
        features.extend(build.choices().map(|choice| hash((kind, choice))));
        features.extend(build.products.iter().map(|product| hash((kind, product))));
        features.extend(build.tests.iter().map(|test| hash((kind, test))));
        features.extend(
            cell.work
                .acts
                .iter()
                .filter(|act| act.kind != Kind::Aid)
                .map(|act| hash((kind, act))),
        );
        let key = hash((
            &features,
            &cell.conditions,
            &cell.work.acts,
            &cell.work.gaps,
            cell.work.fingerprint,
            build.is_conditional,
            build.may_fail,
        ));
        Self {
            build,
            cell,
            features: Vec::from_iter(features),
            key,
        }
    }
}

impl<'a> Builder<'a> {
    /// `None` for a job that builds nothing unless a person starts it.
    pub fn of(job: &'a Job) -> Option<Self> {
        let cells = job.cells.iter().filter(|cell| !cell.trigger.is_manual());
        let builds = cells.flat_map(|cell| {
            cell.work
                .builds
                .iter()
                .map(move |build| Placed::new(build, cell))
        });
        let mut seen = HashSet::new();
        let builds: Vec<_> = builds
            .filter(|placed| seen.insert((&placed.cell.trigger, placed.key)))
            .collect();
        let features: BTreeSet<_> = builds
            .iter()
            .flat_map(|placed| placed.features.iter().copied())
            .collect();
        (!builds.is_empty()).then(|| Self {
            job,
            builds,
            features: Vec::from_iter(features),
        })
    }
}

/// How many of `own` features the other lacks, and then how many it has.
pub fn distance(own: &[u64], other: &[u64]) -> (usize, usize) {
    (
        own.iter()
            .filter(|feature| other.binary_search(feature).is_err())
            .count(),
        other.len(),
    )
}

/// For each job, the others that share the most with it. A cover has its rarest features too.
pub fn neighbours(builders: &[Builder]) -> Vec<Vec<usize>> {
    let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
    let whole = |builder: &Builder| hash(&builder.features);
    for (index, builder) in builders.iter().enumerate() {
        for feature in builder.features.iter().copied().chain([whole(builder)]) {
            holders.entry(feature).or_default().push(index);
        }
    }
    let near = |(index, builder): (usize, &Builder)| {
        let mut lists: Vec<_> = builder
            .features
            .iter()
            .chain([&whole(builder)])
            .map(|feature| &holders[feature])
            .collect();
        lists.sort_by_key(|list| list.len());
        let mut seen = HashSet::from([index]);
        let others = lists
            .into_iter()
            .flatten()
            .copied()
            .filter(|other| seen.insert(*other));
        let mut others: Vec<_> = others.take(MOST_CANDIDATES).collect();
        others.sort_by_cached_key(|other| {
            (
                distance(&builder.features, &builders[*other].features),
                *other,
            )
        });
        others.truncate(MOST_COMPARED);
        others
    };
    builders.iter().enumerate().map(near).collect()
}

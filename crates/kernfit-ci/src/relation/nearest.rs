//! Finds the jobs and builds that are worth comparing, so that the work grows with the number of jobs.

use std::collections::{BTreeSet, HashMap, HashSet};

use kernfit_report::words::shorten;

use crate::actions::job::{Cell, Job};
use crate::{builds::model::Build, text::hash, trace::Kind};

/// How many others are looked at for each job.
const MOST_CANDIDATES: usize = 64;
/// How many of those are compared in full, if the jobs are too many to compare every possible cover.
const MOST_COMPARED: usize = 8;

/// Hashes of a build's settings and surroundings.
pub type Features = BTreeSet<u64>;

/// A build in its cell.
pub struct Placed<'a> {
    pub build: &'a Build,
    pub cell: &'a Cell,
    pub features: Features,
    /// The build in words, with its matrix values.
    pub label: String,
    /// Equal for builds that no comparison tells apart, but by their triggers.
    pub key: u64,
}

/// A job with its distinct builds on each trigger but the manual one.
pub struct Builder<'a> {
    pub job: &'a Job,
    pub builds: Vec<Placed<'a>>,
}

impl<'a> Placed<'a> {
    fn new(build: &'a Build, cell: &'a Cell) -> Self {
        let (work, command) = (&cell.work, &build.command);
        let mut own = vec![0, hash(&work.runner), hash(build.image())];
        own.push(hash(build.toolkit));
        own.extend(build.choices().map(hash));
        own.extend(build.products.iter().map(hash));
        own.extend(build.tests.iter().map(hash));
        let acts = work.acts.iter().filter(|act| act.kind != Kind::Aid);
        own.extend(acts.map(hash));
        let kind = hash((&build.tool, &build.source, command.platform));
        let features: Features = own.iter().map(|feature| feature ^ kind).collect();
        let steps = (&work.acts, &work.gaps, work.fingerprint);
        let doubts = (&cell.conditions, command.is_conditional, command.may_fail);
        let label = match cell.label.as_str() {
            "" => build.to_string(),
            values => format!("{build} [{}]", shorten(values, 60)),
        };
        Self {
            build,
            cell,
            label,
            key: hash((&features, steps, doubts)),
            features,
        }
    }
}

impl<'a> Builder<'a> {
    /// `None` for a job that builds nothing unless a person starts it.
    pub fn of(job: &'a Job) -> Option<Self> {
        let (mut builds, mut seen) = (Vec::new(), HashSet::new());
        for cell in job.cells.iter().filter(|cell| !cell.trigger.is_manual()) {
            let placed = cell.work.builds.iter().map(|own| Placed::new(own, cell));
            builds.extend(placed.filter(|placed| seen.insert((&cell.trigger, placed.key))));
        }
        (!builds.is_empty()).then_some(Self { job, builds })
    }

    /// What it does beside building, which a cover has to do too.
    fn duties(&self) -> Features {
        let acts = self.builds.iter().flat_map(|placed| &placed.cell.work.acts);
        acts.filter(|act| act.kind != Kind::Aid).map(hash).collect()
    }

    fn features(&self) -> Features {
        let features = self.builds.iter().flat_map(|placed| &placed.features);
        features.copied().collect()
    }
}

/// Smaller where `other` lacks fewer of `own` features, and then where it has fewer of its own.
pub fn distance(own: &Features, other: &Features) -> impl Ord + use<> {
    (own.difference(other).count(), other.len())
}

/// For each job, the others that share the most with it. A cover has its rarest features too.
pub fn neighbours(builders: &[Builder]) -> Vec<Vec<usize>> {
    let all: Vec<_> = builders.iter().map(Builder::features).collect();
    let duties: Vec<_> = builders.iter().map(Builder::duties).collect();
    // The whole set counts as one more feature, by which equal jobs find each other.
    let keys = |own: &Features| Vec::from_iter(own.iter().copied().chain([hash(own)]));
    let mut holders: HashMap<u64, Vec<usize>> = HashMap::new();
    for (index, own) in all.iter().enumerate() {
        for key in keys(own) {
            holders.entry(key).or_default().push(index);
        }
    }
    let near = |(index, own): (usize, &Features)| {
        let mut lists: Vec<_> = keys(own).iter().map(|key| &holders[key]).collect();
        lists.sort_by_key(|list| list.len());
        let (mut seen, others) = (HashSet::from([index]), lists.into_iter().flatten().copied());
        let others = others.filter(|other| seen.insert(*other));
        let mut others: Vec<_> = others.take(MOST_CANDIDATES).collect();
        others.sort_by_cached_key(|other| (distance(own, &all[*other]), *other));
        let far = others
            .split_off(others.len().min(MOST_COMPARED))
            .into_iter();
        let may_cover = |other: &usize| duties[index].is_subset(&duties[*other]);
        others.extend(far.filter(|other| all.len() <= MOST_CANDIDATES && may_cover(other)));
        others
    };
    all.iter().enumerate().map(near).collect()
}

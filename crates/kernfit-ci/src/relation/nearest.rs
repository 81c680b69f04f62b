//! Finds the jobs and builds that are worth comparing, so that the work grows with the number of jobs.

use std::collections::BTreeSet;

use itertools::Itertools;
use kernfit_report::words::shorten;

use crate::{
    actions::job::{Cell, Job},
    builds::{
        model::{Build, Work},
        options::selects,
    },
    text::hash,
    trace::Kind,
};

/// How many others are looked at for each job.
const MOST_CANDIDATES: usize = 64;
/// How many of those are compared in full, beside all that could be a cover.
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

/// What a cover is sure to have too: the acts and the options that cannot differ harmlessly.
fn duties<'a>(build: &'a Build, work: &'a Work) -> impl Iterator<Item = u64> {
    let acts = work.acts.iter().filter(|act| act.kind != Kind::Aid);
    let options = build.choices().filter(|own| selects(*own));
    let options = options.map(|(name, _)| hash((name, build.value_of(name))));
    options.chain(acts.map(hash))
}

impl<'a> Placed<'a> {
    fn new(build: &'a Build, cell: &'a Cell) -> Self {
        let (work, command) = (&cell.work, &build.command);
        let mut own = vec![0, hash(&work.runner)];
        own.extend([hash(build.image()), hash(build.toolkit)]);
        own.extend(build.choices().map(hash));
        own.extend(build.products.iter().map(hash));
        own.extend(build.tests.iter().map(hash));
        own.extend(duties(build, work));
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
        let cells = job.cells.iter().filter(|cell| !cell.trigger.is_manual());
        let placed = |cell: &'a Cell| cell.work.builds.iter().map(|own| Placed::new(own, cell));
        let builds = cells.flat_map(placed);
        let builds = Vec::from_iter(builds.unique_by(|own| (&own.cell.trigger, own.key)));
        (!builds.is_empty()).then_some(Self { job, builds })
    }
}

/// Smaller where `other` lacks fewer of `own` features, and then where it has fewer of its own.
pub fn distance(own: &Features, other: &Features) -> impl Ord + use<> {
    (own.difference(other).count(), other.len())
}

/// For each job, the others that share the most with it. A cover has its rarest features too.
pub fn neighbours(builders: &[Builder]) -> Vec<Vec<usize>> {
    let sets = |builder: &Builder| {
        let each = || builder.builds.iter();
        let features = Features::from_iter(each().flat_map(|own| own.features.clone()));
        let duties = each().flat_map(|own| duties(own.build, &own.cell.work));
        (features, Features::from_iter(duties))
    };
    let (all, duties): (Vec<_>, Vec<_>) = builders.iter().map(sets).unzip();
    // The whole set counts as one more feature, by which equal jobs find each other.
    let keys = |job: usize| all[job].iter().copied().chain([hash(&all[job])]);
    let held = (0..all.len()).flat_map(|job| keys(job).map(move |key| (key, job)));
    let holders = held.into_group_map();
    let near = |own: usize| {
        let lists = keys(own).map(|key| &holders[&key]);
        let others = lists.sorted_by_key(|list| list.len()).flatten().copied();
        let others = others.filter(|by| *by != own).unique();
        let nearness = |by: &usize| (distance(&all[own], &all[*by]), *by);
        let mut others = others.take(MOST_CANDIDATES).sorted_by_cached_key(nearness);
        let mut chosen = others.by_ref().take(MOST_COMPARED).collect_vec();
        chosen.extend(others.filter(|by| duties[own].is_subset(&duties[*by])));
        chosen
    };
    (0..all.len()).map(near).collect()
}

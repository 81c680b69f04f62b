//! From Ninja's log, and its graph where there is one, to steps that can be replayed.

use std::collections::HashMap;

use itertools::{Itertools, chain};
use kernfit_archive::normalise;

use crate::{
    logs::{
        ninja_file::Graph,
        ninja_log::{Entry, Log},
    },
    record::{Ninja, Step, is_object},
};

/// Finds what was filed under an output, by that path or by a longer one that ends in it.
pub(crate) struct ByOutput<T>(HashMap<String, T>);

fn key(path: &str) -> String {
    normalise(&path.replace('\\', "/"))
}

impl<'a, T> FromIterator<(&'a String, T)> for ByOutput<T> {
    fn from_iter<I: IntoIterator<Item = (&'a String, T)>>(items: I) -> Self {
        let items = items.into_iter().map(|(path, item)| (key(path), item));
        Self(items.collect())
    }
}

impl<T> ByOutput<T> {
    /// How many leading folders a path may have beyond the one that was filed.
    const MAX_FOLDERS: usize = 64;

    fn exactly(&self, path: &str) -> Option<&T> {
        self.0.get(&key(path))
    }

    pub fn find(&self, path: &str) -> Option<&T> {
        if self.0.is_empty() {
            return None;
        }
        let path = key(path);
        std::iter::successors(Some(&*path), |rest| Some(rest.split_once('/')?.1))
            .take(Self::MAX_FOLDERS)
            .find_map(|rest| self.0.get(rest))
    }
}

pub(crate) fn steps(log: &Log, graph: Option<&Graph>) -> Ninja {
    let by_graph = graph.map(|graph| ordered_by_graph(log, graph));
    // A graph that has none of the log's steps is another build's.
    let fits = |ninja: &Ninja| ninja.steps.iter().any(|step| step.ran.is_some());
    Ninja {
        one_run: log.one_run,
        ..by_graph.filter(fits).unwrap_or_else(|| ordered_by_log(log))
    }
}

fn ordered_by_graph(log: &Log, graph: &Graph) -> Ninja {
    let edges = graph.edges.iter().enumerate();
    let makers: ByOutput<_> = edges
        .flat_map(|(position, edge)| edge.outputs.iter().map(move |output| (output, position)))
        .collect();
    let limited = graph.pools.iter().filter(|(_, size)| **size > 0);
    let (pool_names, pools): (Vec<&String>, Vec<usize>) =
        limited.sorted().map(|(name, size)| (name, *size)).unzip();
    let mut steps: Vec<_> = (graph.edges.iter())
        .map(|edge| Step {
            output: edge.invocation.output.clone(),
            after: (edge.inputs.iter())
                .filter_map(|input| makers.exactly(input).copied())
                .collect(),
            pool: pool_names.binary_search(&&edge.pool).ok(),
            ..Step::default()
        })
        .collect();
    for entry in &log.entries {
        if let Some(position) = makers.exactly(&entry.output) {
            steps[*position].ran = Some((entry.start, entry.seconds));
        }
    }
    Ninja {
        steps,
        pools,
        from_graph: true,
        ..Ninja::default()
    }
}

/// Takes objects to wait for nothing, and any other step for all that had ended when it began.
fn ordered_by_log(log: &Log) -> Ninja {
    let mut steps: Vec<_> = (log.entries.iter())
        .map(|entry| Step {
            output: entry.output.clone(),
            ran: Some((entry.start, entry.seconds)),
            ..Step::default()
        })
        .collect();
    let count = steps.len();

    // Step `count + n` stands for the end of the first `n + 1` steps, which keeps the edges few.
    steps.extend((0..count).map(|position| Step {
        after: chain([position], (position > 0).then(|| count + position - 1)).collect(),
        ..Step::default()
    }));

    for (position, entry) in log.entries.iter().enumerate() {
        let has_ended =
            |step: &Entry| !log.one_run || step.start + step.seconds <= entry.start + 1e-6;
        let ended = log.entries[..position].partition_point(has_ended);
        if ended > 0 && !is_object(&entry.output) {
            steps[position].after.push(count + ended - 1);
        }
    }
    Ninja {
        steps,
        ..Ninja::default()
    }
}

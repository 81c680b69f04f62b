//! Running Ninja's steps again on paper, with other durations and another number of jobs.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range};

use itertools::Itertools;

use crate::{
    change::Change,
    costs::ratio,
    record::{Compile, Ninja, Step},
};

type Queue<T> = BinaryHeap<Reverse<T>>;

/// Whole microseconds, since those can be ordered.
fn ticks(seconds: f64) -> u64 {
    (seconds * 1e6).round() as u64
}

/// When a step would start and end, in seconds.
pub(crate) type Slot = Range<f64>;

/// When each step would run. Steps that are ready start in the order in which
/// they did. `None` if steps wait for each other.
fn schedule(ninja: &Ninja, durations: &[f64], jobs: usize) -> Option<Vec<Slot>> {
    let steps = &ninja.steps;
    let mut waits: Vec<_> = steps.iter().map(|step| step.after.len()).collect();
    let mut followers = vec![Vec::new(); steps.len()];
    for (position, step) in steps.iter().enumerate() {
        for earlier in &step.after {
            followers[*earlier].push(position);
        }
    }
    let turn = |at: usize| Reverse((steps[at].ran.map(|(start, _)| ticks(start)), at));
    let mut ready: Queue<_> = waits
        .iter()
        .positions(|count| *count == 0)
        .map(turn)
        .collect();
    let empty_pool = |size: &usize| (*size, Queue::new());
    let mut pools = ninja.pools.iter().map(empty_pool).collect_vec();
    let mut running = Queue::new();
    let (mut now, mut free, mut times) = (0_u64, jobs, vec![None; steps.len()]);
    loop {
        // A step that did not run takes no job, and sorts first.
        while let Some(Reverse((ran, at))) = ready.peek().copied()
            && (ran.is_none() || free > 0)
        {
            ready.pop();
            if ran.is_some() {
                match steps[at].pool.map(|pool| &mut pools[pool]) {
                    Some((0, waiting)) => {
                        waiting.push(turn(at));
                        continue;
                    }
                    Some((room, _)) => *room -= 1,
                    None => {}
                }
                free -= 1;
            }
            let end = now.saturating_add(ticks(durations[at]));
            times[at] = Some(now as f64 / 1e6..end as f64 / 1e6);
            running.push(Reverse((end, at)));
        }
        let Some(Reverse((end, at))) = running.pop() else {
            break;
        };
        now = end;
        if steps[at].ran.is_some() {
            free += 1;
            if let Some((room, waiting)) = steps[at].pool.map(|pool| &mut pools[pool]) {
                *room += 1;
                ready.extend(waiting.pop());
            }
        }
        for follower in &followers[at] {
            waits[*follower] -= 1;
            ready.extend((waits[*follower] == 0).then(|| turn(*follower)));
        }
    }
    // Old generators write phony steps that wait for themselves, which Ninja lets pass.
    let settled =
        |(time, step): (Option<_>, &Step)| time.or(step.ran.is_none().then(Slot::default));
    times.into_iter().zip(steps).map(settled).collect()
}

/// A build's steps, with its calibrated compiles.
#[derive(Clone, Copy)]
pub(crate) struct Replay<'a> {
    pub ninja: &'a Ninja,
    pub compiles: &'a [Compile],
    pub overload: Option<f64>,
    pub jobs: usize,
}

impl Replay<'_> {
    /// With a free core for each job. Without a change, for the targets that were built.
    pub fn times(self, change: Option<&Change>) -> Option<Vec<Slot>> {
        let steps = self.ninja.steps.iter();
        let durations: Vec<_> = steps.map(|step| self.duration(step, change)).collect();
        schedule(self.ninja, &durations, self.jobs)
    }

    pub fn wall_seconds(self, change: Option<&Change>) -> Option<f64> {
        let ends = self.times(change)?.into_iter().map(|slot| slot.end);
        Some(ends.fold(0.0, f64::max))
    }

    fn duration(self, step: &Step, change: Option<&Change>) -> f64 {
        let measured = step.ran.map_or(0.0, |(_, seconds)| seconds);
        let Some(compile) = step.compile.map(|position| &self.compiles[position]) else {
            return measured / self.overload.unwrap_or(1.0);
        };
        let whole = compile.seconds();
        let wall = self.overload.map_or(measured, |_| measured.min(whole));
        let Some(change) = change else {
            return wall;
        };
        let in_proportion = wall * ratio(change.seconds(compile), whole);
        // With --threads the targets ran side by side, and the slowest that stays sets the pace.
        let each_alone = change.list.chunks(1).map(|list| compile.seconds_for(list));
        in_proportion.max(each_alone.fold(0.0, f64::max).min(wall))
    }
}

//! When each compile ran, for the HTML report and for Perfetto.

use std::{cmp::Reverse, collections::BinaryHeap};

use itertools::Itertools;
use kernfit_report::Span;
use serde_json::json;

use crate::{
    costs::ratio,
    record::{Compile, Record},
    replay::{Replay, Slot},
};

/// A page with more bars than this is slow, and has no pixel for most of them.
const MOST_BARS: usize = 20_000;

#[derive(Debug)]
struct Job {
    start: f64,
    seconds: f64,
    lane: usize,
    /// Its position among the compiles, or the output of another step.
    work: Result<usize, String>,
}

#[derive(Debug, Default)]
pub(crate) struct Timeline {
    jobs: Vec<Job>,
    /// The compiles that the jobs refer to, handed over once nothing else needs them.
    pub compiles: Vec<Compile>,
    /// Whether the start times were measured.
    pub is_measured: bool,
}

/// Puts each job on the lowest free lane, and returns the number of lanes.
fn lay_out(jobs: &mut [Job]) -> usize {
    jobs.sort_by(|a, b| a.start.total_cmp(&b.start));
    let milliseconds = |seconds: f64| (seconds * 1e3).round() as u64;
    let (mut busy, mut free) = (BinaryHeap::new(), BinaryHeap::new());
    for job in jobs {
        while let Some(Reverse((end, lane))) = busy.peek().copied()
            && end <= milliseconds(job.start)
        {
            busy.pop();
            free.push(Reverse(lane));
        }
        job.lane = free.pop().map_or(busy.len(), |Reverse(lane)| lane);
        busy.push(Reverse((milliseconds(job.start + job.seconds), job.lane)));
    }
    busy.len() + free.len()
}

fn job(start: f64, seconds: f64, work: Result<usize, String>) -> Job {
    Job {
        start,
        seconds,
        lane: 0,
        work,
    }
}

/// The steps that ran: in their `replayed` slots, or else when they did.
fn steps_at(record: &Record, replayed: Option<&[Slot]>) -> Vec<Job> {
    let steps = record.steps().iter().enumerate();
    let jobs = steps.filter_map(|(at, step)| {
        let measured = step.ran?;
        let slot = replayed.map(|slots| &slots[at]);
        let (start, seconds) = slot.map_or(measured, |slot| (slot.start, slot.end - slot.start));
        let work = step.compile.ok_or_else(|| step.output.clone());
        Some(job(start, seconds, work))
    });
    jobs.collect()
}

/// The most steps that Ninja ran at once.
pub(crate) fn most_jobs(record: &Record) -> usize {
    lay_out(&mut steps_at(record, None)).max(1)
}

impl Timeline {
    /// Takes Ninja's times, or else the launcher's, or else puts the compiles end to end.
    pub fn new(record: &Record, replay: Option<Replay<'_>>) -> Self {
        let compiles = record.compiles.iter().enumerate();
        let finished = compiles.filter(|(_, compile)| compile.finished);
        let launch = |(at, compile): (usize, &Compile)| Some((at, compile.usage?));
        let launches: Option<Vec<_>> = finished.clone().map(launch).collect();
        let (mut jobs, is_measured) = match (replay, launches) {
            (Some(replay), _) if replay.ninja.one_run => (steps_at(record, None), true),
            (Some(replay), _) => (steps_at(record, replay.times(None).as_deref()), false),
            (None, Some(launches)) => {
                let starts = launches.iter().map(|(_, usage)| usage.started);
                let first = starts.fold(f64::MAX, f64::min);
                let launches = launches.into_iter();
                let jobs = launches
                    .map(|(at, usage)| job(usage.started - first, usage.wall_seconds, Ok(at)));
                (jobs.collect(), true)
            }
            (None, None) => {
                let jobs = finished.scan(0.0, |end, (at, compile)| {
                    let start = std::mem::replace(end, *end + compile.seconds());
                    Some(job(start, compile.seconds(), Ok(at)))
                });
                (jobs.collect(), false)
            }
        };
        lay_out(&mut jobs);
        Self {
            jobs,
            compiles: Vec::new(),
            is_measured,
        }
    }

    fn whole(&self, job: &Job) -> Span {
        let (label, group) = match &job.work {
            Ok(position) => (self.compiles[*position].name(), "GPU compiles"),
            Err(output) => (output.as_str(), "other steps"),
        };
        Span {
            lane: job.lane,
            start: job.start,
            seconds: job.seconds,
            label: label.to_owned(),
            group: group.to_owned(),
        }
    }

    /// A compile's bar, divided by its targets' shares. The logs have no start times for those.
    fn parts(&self, job: &Job) -> Vec<Span> {
        let Ok(compile) = job.work.as_ref().map(|position| &self.compiles[*position]) else {
            return Vec::new();
        };
        let mut parts = Vec::new();
        let (stretch, mut start) = (ratio(job.seconds, compile.seconds()), job.start);
        let mut add = |group: String, seconds: f64| {
            if seconds > 0.0 {
                parts.push(Span {
                    lane: job.lane,
                    start,
                    seconds: seconds * stretch,
                    label: format!("{}, {group}", compile.name()),
                    group,
                });
                start += seconds * stretch;
            }
        };
        for (target, seconds) in compile.by_target() {
            add(target.to_string(), seconds);
        }
        add("unattributed".to_owned(), compile.untargeted_seconds());
        add("shared".to_owned(), compile.shared_seconds);
        parts
    }

    /// The longest jobs, as far as a page can hold them.
    pub fn bars(&self) -> Vec<Span> {
        let longest_first = |a: &&Job, b: &&Job| b.seconds.total_cmp(&a.seconds);
        let jobs = self.jobs.iter().sorted_by(longest_first);
        let bars = jobs.flat_map(|job| match self.parts(job) {
            parts if parts.is_empty() => vec![self.whole(job)],
            parts => parts,
        });
        bars.take(MOST_BARS).collect()
    }

    /// In Chrome's trace event format: a slice for each job, and below it one for each target.
    pub fn chrome_trace(&self) -> String {
        let event = |span: &Span, name: &str| {
            // Rounding both ends keeps a part within its job.
            let [start, end] = [span.start, span.start + span.seconds]
                .map(|seconds| (seconds * 1e6).round() as u64);
            json!({
                "name": name, "cat": span.group, "ph": "X", "pid": 1, "tid": span.lane + 1,
                "ts": start, "dur": end - start,
            })
            .to_string()
        };
        let mut events = Vec::new();
        for job in &self.jobs {
            let whole = self.whole(job);
            events.push(event(&whole, &whole.label));
            events.extend(self.parts(job).iter().map(|part| event(part, &part.group)));
        }
        format!("{{\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
    }
}

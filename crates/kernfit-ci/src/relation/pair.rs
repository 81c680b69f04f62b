//! Compares two jobs: on each trigger, each build of one with the nearest build of the other.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use kernfit_report::words::list;

use super::{
    coverage::{Coverage, Match, Relation},
    differences::{
        Differences,
        Weight::{Extra, Obstacle, Purpose, Remark},
    },
    nearest::{Builder, Placed, distance},
};
use crate::{
    actions::{job::Job, trigger::Trigger},
    trace::{Act, Kind},
};

/// How many of the nearest builds are compared in full.
const MOST_COMPARED: usize = 3;

fn triggers<'a>(builder: &Builder<'a>) -> BTreeSet<&'a Trigger> {
    BTreeSet::from_iter(builder.builds.iter().map(|placed| &placed.cell.trigger))
}

/// Whether the two build the same thing on the same event.
fn are_alike(here: &Placed, there: &Placed) -> bool {
    let (own, other) = (here.build, there.build);
    let platform = own.command.platform;
    (&own.tool, &own.source, platform) == (&other.tool, &other.source, other.command.platform)
        && (!platform.system.is_empty() || here.cell.work.runner == there.cell.work.runner)
        && here.cell.trigger.event == there.cell.trigger.event
}

/// What is found while two jobs are compared.
#[derive(Default)]
struct Comparison {
    all: Differences,
    matches: Vec<Match>,
    unmatched: BTreeSet<String>,
    /// By the keys of two builds, since the same two meet on each trigger.
    known: HashMap<[u64; 2], Option<Differences>>,
}

/// `None` if no build of `own` is near one of `by`.
pub fn compare(own: &Builder, by: &Builder) -> Option<Coverage> {
    // A job of a reusable workflow is one job, however many ways lead to it.
    let is_itself = |job: &Job| job.at == job.definition;
    if own.job.definition == by.job.definition && (is_itself(own.job) || is_itself(by.job)) {
        return None;
    }
    let (mut found, own_triggers) = (Comparison::default(), triggers(own));
    for trigger in &own_triggers {
        found.on_trigger(trigger, own, by);
    }
    found.matches.first()?;
    for wide in triggers(by) {
        if !own_triggers.iter().any(|narrow| narrow.contains(wide)) {
            found.all.add(Extra, format!("runs on {wide}"));
        }
    }
    found.other_cells(own, by.job);
    Some(found.coverage(own.job, by.job))
}

impl Comparison {
    fn on_trigger(&mut self, trigger: &Trigger, own: &Builder, by: &Builder) {
        let mut wider = triggers(by);
        wider.retain(|wide| wide.contains(trigger));
        let is_narrower = |there: &Placed| !wider.contains(&there.cell.trigger);
        let (mut taken, mut runs_alone) = (HashMap::new(), wider.is_empty());
        for here in own.builds.iter().filter(|own| own.cell.trigger == *trigger) {
            let Some((there, differences)) = self.nearest(here, by, is_narrower) else {
                let build = format!("{} at {}", here.label, here.build.command.at);
                self.unmatched.extend((!wider.is_empty()).then_some(build));
                continue;
            };
            self.all.found.extend(differences.found);
            runs_alone |= is_narrower(there);
            if !is_narrower(there) && trigger.cron != there.cell.trigger.cron {
                let sentence = format!("there, it runs on {}", there.cell.trigger);
                self.all.add(Remark, sentence);
            }
            if *taken.entry(there.key).or_insert(here.key) != here.key {
                let sentence = "several builds here have the same nearest build there";
                self.all.add(Obstacle, sentence);
            }
            self.matches.push(Match {
                build: here.label.clone(),
                at: here.build.command.at.clone(),
                step: here.build.command.step.clone(),
                by_at: there.build.command.at.clone(),
                by_step: there.build.command.step.clone(),
            });
        }
        if runs_alone {
            let sentence = format!("only here: it runs on {trigger}");
            self.all.add(Obstacle, sentence);
        }
    }

    fn nearest<'a>(
        &mut self,
        here: &Placed,
        by: &'a Builder,
        is_narrower: impl Fn(&Placed) -> bool,
    ) -> Option<(&'a Placed<'a>, Differences)> {
        let mut alike = Vec::from_iter(by.builds.iter().filter(|there| are_alike(here, there)));
        alike.sort_by_cached_key(|there| {
            let distance = distance(&here.features, &there.features);
            (is_narrower(there), there.key != here.key, distance)
        });
        let compared = alike.into_iter().take(MOST_COMPARED).filter_map(|there| {
            let slot = self.known.entry([here.key, there.key]);
            let differences = slot.or_insert_with(|| Differences::between(here, there));
            Some((there, differences.clone()?))
        });
        compared.min_by_key(|(there, all)| (is_narrower(there), all.obstacles(), all.found.len()))
    }

    /// What the job does in the cells that were not compared: those without a build, and manual runs.
    fn other_cells(&mut self, Builder { job, builds }: &Builder, by: &Job) {
        let all = &mut self.all;
        let is_manual = |job: &Job| job.cells.iter().any(|cell| cell.trigger.is_manual());
        if is_manual(job) && !is_manual(by) {
            all.add(Remark, "only here: it can be started by hand");
        }
        if job.has_other_callers {
            all.add(Obstacle, "only here: other workflows call it too");
        }
        let is_compared = |act| builds.iter().any(|own| own.cell.work.acts.contains(act));
        for work in job.cells.iter().map(|cell| &cell.work) {
            let weighty = work.acts.iter().filter(|act| act.kind >= Kind::Check);
            for Act { what, .. } in weighty.filter(|act| !is_compared(*act)) {
                all.add(Obstacle, format!("only here, in some runs: it {what}"));
            }
        }
        // It hands them its results, or spares their runners when it fails.
        if !job.needed_by.is_empty() {
            let sentence = format!("only here: it is needed by {}", list(&job.needed_by));
            all.add(Obstacle, sentence);
        }
    }

    fn coverage(self, job: &Job, by: &Job) -> Coverage {
        let (obstacles, mut found) = (self.all.obstacles(), self.all.found);
        let has_other_purpose = matches!(found.first(), Some((Purpose, _)));
        let extras = found.split_off(&(Extra, String::new()));
        let sentences = |all: BTreeSet<_>| all.into_iter().map(|(_, own)| own).collect_vec();
        let key = |pair: &Match| (pair.at.clone(), pair.build.clone());
        let matches = self.matches.into_iter().unique_by(key).sorted_by_key(key);
        Coverage {
            workflow: job.workflow.clone(),
            job: job.id.clone(),
            by_workflow: by.workflow.clone(),
            by_job: by.id.clone(),
            relation: match obstacles + self.unmatched.len() {
                0 if found.is_empty() => Relation::Covered,
                0 => Relation::CoveredWithDifferences,
                _ => Relation::Overlap,
            },
            differences: sentences(found),
            at: job.at.clone(),
            by_at: by.at.clone(),
            matches: matches.collect(),
            unmatched: Vec::from_iter(self.unmatched),
            extras: sentences(extras),
            only_here: Vec::new(),
            minutes: job.minutes,
            obstacles,
            has_other_purpose,
        }
    }
}

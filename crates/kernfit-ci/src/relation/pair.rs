//! Compares two jobs: on each trigger, each build of one with the nearest build of the other.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use kernfit_report::words::{list, shorten};

use super::{
    coverage::{Coverage, Match, Relation},
    differences::{Differences, Weight},
    nearest::{Builder, Placed, distance},
};
use crate::{actions::job::Cell, platform::is_hosted, trace::Kind};

/// How many of the nearest builds are compared in full.
const MOST_COMPARED: usize = 3;

fn label(placed: &Placed) -> String {
    match placed.cell.label.as_str() {
        "" => placed.build.summary(),
        values => format!("{} [{}]", placed.build.summary(), shorten(values, 60)),
    }
}

/// The builds of the same thing that `by` makes on the same event, the most promising first.
fn candidates<'a>(
    here: &Placed,
    by: &'a Builder,
    is_contained: impl Fn(&Placed) -> bool,
) -> Vec<&'a Placed<'a>> {
    let own = here.build;
    let is_alike = |there: &&Placed| {
        let other = there.build;
        let is_same_platform = own.platform == other.platform
            && (own.platform.system.is_some() || here.cell.work.runner == there.cell.work.runner);
        own.tool == other.tool
            && own.source == other.source
            && is_same_platform
            && here.cell.trigger.event == there.cell.trigger.event
    };
    let mut candidates: Vec<_> = by.builds.iter().filter(is_alike).collect();
    candidates.sort_by_cached_key(|there| {
        (
            !is_contained(there),
            there.key != here.key,
            distance(&here.features, &there.features),
        )
    });
    candidates.truncate(MOST_COMPARED);
    candidates
}

/// `None` if no build of `own` is near one of `by`.
pub fn compare(own: &Builder, by: &Builder) -> Option<Coverage> {
    // A workflow that can also be called is one job, however many ways lead to it.
    let is_direct = |builder: &Builder| {
        builder
            .job
            .definition
            .file
            .ends_with(&format!("/{}", builder.job.workflow))
    };
    if own.job.definition == by.job.definition && (is_direct(own) || is_direct(by)) {
        return None;
    }
    let triggers = |builder: &'_ Builder| -> BTreeSet<_> {
        builder
            .builds
            .iter()
            .map(|placed| placed.cell.trigger.clone())
            .collect()
    };
    let (own_triggers, other_triggers) = (triggers(own), triggers(by));
    let (mut all, mut matches, mut unmatched) =
        (Differences::default(), BTreeMap::new(), BTreeSet::new());
    let (mut compared, mut taken) = (HashMap::new(), HashMap::new());
    for trigger in &own_triggers {
        let wider: HashSet<_> = other_triggers
            .iter()
            .filter(|wide| wide.contains(trigger))
            .collect();
        if wider.is_empty() {
            all.add(Weight::Obstacle, format!("only here: it runs on {trigger}"));
        }
        for here in own
            .builds
            .iter()
            .filter(|here| here.cell.trigger == *trigger)
        {
            let is_contained = |there: &Placed| wider.contains(&there.cell.trigger);
            let options = candidates(here, by, is_contained)
                .into_iter()
                .filter_map(|there| {
                    let differences = compared
                        .entry((here.key, there.key))
                        .or_insert_with(|| Differences::between(here, there));
                    Some((there, differences.clone()?))
                });
            let Some((there, differences)) = options.min_by_key(|(there, differences)| {
                (
                    !is_contained(there),
                    differences.obstacles(),
                    differences.found.len(),
                )
            }) else {
                unmatched.extend(
                    (!wider.is_empty()).then(|| format!("{} at {}", label(here), here.build.at)),
                );
                continue;
            };
            all.found.extend(differences.found);
            if !is_contained(there) {
                all.add(Weight::Obstacle, format!("only here: it runs on {trigger}"));
            } else if here.cell.trigger.cron != there.cell.trigger.cron {
                all.add(
                    Weight::Remark,
                    format!("there, it runs on {}", there.cell.trigger),
                );
            }
            if *taken.entry((trigger, there.key)).or_insert(here.key) != here.key {
                all.add(
                    Weight::Obstacle,
                    "several builds here have the same nearest build there".to_owned(),
                );
            }
            let (build, other) = (here.build, there.build);
            let pair = Match {
                build: label(here),
                at: build.at.clone(),
                step: build.step.clone(),
                by_at: other.at.clone(),
                by_step: other.step.clone(),
            };
            matches
                .entry((pair.at.clone(), pair.build.clone()))
                .or_insert(pair);
        }
    }
    let further = other_triggers
        .iter()
        .filter(|wide| !own_triggers.iter().any(|narrow| narrow.contains(wide)));
    further.for_each(|trigger| all.add(Weight::Extra, format!("runs on {trigger}")));
    other_cells(own, by, &mut all);
    (!matches.is_empty()).then(|| {
        coverage(
            own,
            by,
            &all,
            matches.into_values().collect(),
            Vec::from_iter(unmatched),
        )
    })
}

/// What the job does in the cells that were not compared: those without a build, and manual runs.
fn other_cells(own: &Builder, by: &Builder, all: &mut Differences) {
    let is_manual = |builder: &Builder| {
        builder
            .job
            .cells
            .iter()
            .any(|cell| cell.trigger.is_manual())
    };
    if is_manual(own) && !is_manual(by) {
        all.add(
            Weight::Remark,
            "only here: it can be started by hand".to_owned(),
        );
    }
    // Artifacts, outputs and a machine of its own belong to one run, so no other job can stand in.
    let hands_over = |cell: &Cell| {
        !is_hosted(&cell.work.runner) || cell.work.acts.iter().any(|act| act.kind == Kind::Delivery)
    };
    if !own.job.needed_by.is_empty() && own.job.cells.iter().any(hands_over) {
        all.add(
            Weight::Obstacle,
            format!(
                "only here: it may hand its results to {}",
                list(&own.job.needed_by)
            ),
        );
    }
    let compared: HashSet<_> = own
        .builds
        .iter()
        .flat_map(|placed| &placed.cell.work.acts)
        .collect();
    let cells = own
        .job
        .cells
        .iter()
        .filter(|cell| cell.trigger.is_manual() || cell.work.builds.is_empty());
    for act in cells
        .flat_map(|cell| &cell.work.acts)
        .filter(|act| matches!(act.kind, Kind::Check | Kind::Delivery) && !compared.contains(act))
    {
        all.add(
            Weight::Obstacle,
            format!(
                "only here, in some runs: it {}",
                shorten(act.what.shown(), 120)
            ),
        );
    }
}

fn coverage(
    own: &Builder,
    by: &Builder,
    all: &Differences,
    matches: Vec<Match>,
    unmatched: Vec<String>,
) -> Coverage {
    let sentences = |are_extras: bool| -> Vec<_> {
        let chosen = all
            .found
            .iter()
            .filter(|(weight, _)| (*weight == Weight::Extra) == are_extras);
        chosen.map(|(_, sentence)| sentence.clone()).collect()
    };
    let (job, differences) = (own.job, sentences(false));
    Coverage {
        workflow: job.workflow.clone(),
        job: job.id.clone(),
        by_workflow: by.job.workflow.clone(),
        by_job: by.job.id.clone(),
        relation: match () {
            () if all.obstacles() > 0 || !unmatched.is_empty() => Relation::Overlap,
            () if differences.is_empty() => Relation::Covered,
            () => Relation::CoveredWithDifferences,
        },
        differences,
        at: job.at.clone(),
        by_at: by.job.at.clone(),
        matches,
        unmatched,
        extras: sentences(true),
        only_here: Vec::from_iter(
            (!job.needed_by.is_empty())
                .then(|| format!("it is needed by {}", list(&job.needed_by))),
        ),
        minutes: None,
        obstacles: all.obstacles(),
        has_other_purpose: all
            .found
            .iter()
            .any(|(weight, _)| *weight == Weight::Purpose),
    }
}

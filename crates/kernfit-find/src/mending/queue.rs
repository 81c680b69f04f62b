//! Trying the moves, the cheapest first.

use std::{collections::BTreeMap, rc::Rc};

use kernfit_catalogue::ReadError;
use kernfit_judge::Graph;
use kernfit_model::{Package, PackageKind, Requirement, canonical};
use kernfit_packaging::Locked;
use kernfit_target::statements;

use super::{
    moves::{Direction, Move, Trouble, cost, helping_preloads, troubles},
    outcome::Mending,
    stack::Case,
    state::{State, version_in},
};
use crate::{Error, search::source::Source};

/// After judging so many stacks for one error, it is left as it is.
pub(super) const MOST_STATES: usize = 60;

/// A stack that has been reached, and the error or the addition that is seen to next.
pub(super) struct Reached {
    pub state: State,
    pub cost: u32,
    pub troubles: Vec<Trouble>,
    /// The key of the error that its moves have to end.
    pub goal: Option<String>,
}

/// Some releases of one package, the nearest first.
pub(super) struct Series {
    pub releases: Vec<Locked>,
    pub replaces: String,
    pub is_of_the_vendor: bool,
    /// False on the side where only a slip of the publisher would help.
    pub is_likely: bool,
}

pub(super) enum Step {
    Arrive,
    Move(Move),
    /// `reads` counts the downloads before it. One that `is_weighed` has been put off for what it would drag along.
    Release {
        series: Rc<Series>,
        position: usize,
        reads: u32,
        is_weighed: bool,
    },
    Tolerate,
}

pub(super) struct Queue<'a> {
    pub case: &'a Case<'a>,
    pub source: Source,
    /// By cost, and then in the order in which they came.
    steps: BTreeMap<(u32, usize), (Rc<Reached>, Step)>,
    count: usize,
    pub judged: usize,
    /// The stacks that have been gone on from. Several ways may lead to one.
    visited: Vec<Rc<Reached>>,
    fewest_troubles: usize,
    first: Rc<Reached>,
    /// The sentences on what a plain install of an addition would have done.
    pub averted: Vec<String>,
}

/// The keys of the errors that were predicted, and that loading has shown to be none. No changed stack can be
/// loaded during the search, so each would seem to bring them back.
fn disproved(case: &Case<'_>, found: &[Trouble]) -> Vec<String> {
    let trials = case.stack.host.iter().flat_map(|host| &host.trials);
    let trials = trials.flatten().filter(|one| one.loaded == Some(true));
    let loaded = Vec::from_iter(trials.map(|one| canonical(&one.package)));
    if loaded.is_empty() {
        return Vec::new();
    }
    let mut inventory = case.stack.inventory.clone();
    let host = (case.host)(&mut inventory);
    troubles(&Graph::new(&inventory, host.as_ref()), &case.question.gpus)
        .into_iter()
        .filter(|one| loaded.contains(&one.obstacle.package))
        .map(|one| one.key)
        .filter(|key| found.iter().all(|one| one.key != *key))
        .collect()
}

/// The least change that ends the errors of the stack, or as many as can be ended.
pub fn mend(case: &Case<'_>) -> Result<Mending, Error> {
    let inventory = &case.stack.inventory;
    let found = troubles(
        &Graph::new(inventory, case.stack.host.as_ref()),
        &case.question.gpus,
    );
    let installed = || {
        inventory
            .all_packages()
            .filter(|one| matches!(one.kind, PackageKind::Python | PackageKind::Conda))
    };
    let culprit = found.iter().find_map(|trouble| {
        installed().find(|one| canonical(&one.name) == trouble.obstacle.package)
    });
    let mut state = State::new(inventory, culprit.or(installed().next()));
    state.preload(case.preloads);
    // What was in doubt before is no reason to change anything.
    state.tolerated.extend(
        found
            .iter()
            .filter(|one| !one.is_error)
            .map(|one| one.key.clone()),
    );
    state.tolerated.extend(disproved(case, &found));
    let first = Rc::new(Reached {
        state,
        cost: 0,
        troubles: found,
        goal: None,
    });
    let source = Source::for_mending(case.question, case.reader)?;
    let mut queue = Queue {
        case,
        source,
        steps: BTreeMap::new(),
        count: 0,
        judged: 0,
        visited: Vec::new(),
        fewest_troubles: first.troubles.len(),
        first: Rc::clone(&first),
        averted: Vec::new(),
    };
    match case.preloads {
        [] => queue.push(0, &first, Step::Arrive),
        _ => queue.arrive(&first, 0, first.state.clone()),
    }
    let mut last = queue
        .run()?
        .map(|last| (last.state.clone(), last.troubles.clone()));
    // A package that is being mended should then work whatever the program imports first.
    if let Some((state, _)) = last.as_mut().filter(|(state, _)| {
        case.folder.is_some() && (!state.changes.is_empty() || !state.preloads.is_empty())
    }) {
        let is_meant = |name: &str| {
            state.chosen.contains(name)
                || first
                    .troubles
                    .iter()
                    .any(|one| one.is_error && one.obstacle.package == name)
        };
        let preloads = helping_preloads(
            &Graph::of(&state.inventory),
            &case.question.gpus[0],
            is_meant,
        );
        state.preload(&preloads);
    }
    let mending = Mending::new(
        case,
        &queue.source,
        (&first.state, &first.troubles),
        last.as_ref().map(|(state, left)| (state, &left[..])),
    );
    Ok(Mending {
        averted: queue.averted,
        installing: queue.source.installing(),
        ..mending
    })
}

impl Queue<'_> {
    pub fn push(&mut self, cost: u32, from: &Rc<Reached>, step: Step) {
        self.count += 1;
        self.steps
            .insert((cost, self.count), (Rc::clone(from), step));
    }

    /// Series of releases can use up any allowance. So the moves that add a library have some of their own,
    /// and so have those from the stacks that have come furthest.
    fn most_states(&self, from: &Reached, step: &Step) -> usize {
        let left = from.troubles.len();
        match step {
            _ if self.case.is_hurried => MOST_STATES / 4,
            _ if left == self.fewest_troubles && left < self.first.troubles.len() => {
                MOST_STATES * 2
            }
            Step::Move(Move::Supply(_) | Move::Preload(_)) => MOST_STATES * 2,
            _ => MOST_STATES,
        }
    }

    fn run(&mut self) -> Result<Option<Rc<Reached>>, Error> {
        while let Some(((cost, _), (from, step))) = self.steps.pop_first() {
            let taken = match step {
                Step::Arrive if !self.branch(&from) => return Ok(Some(from)),
                Step::Arrive => Ok(()),
                Step::Tolerate => {
                    let mut state = from.state.clone();
                    state.tolerated.extend(from.goal.clone());
                    self.steps
                        .retain(|_, (_, step)| matches!(step, Step::Tolerate));
                    self.judged = 0;
                    self.push(
                        cost,
                        &Rc::new(Reached {
                            state,
                            cost,
                            troubles: from.troubles.clone(),
                            goal: None,
                        }),
                        Step::Arrive,
                    );
                    Ok(())
                }
                _ if self.judged > self.most_states(&from, &step) => Ok(()),
                Step::Move(next) => self.make(&from, cost, next),
                Step::Release {
                    series,
                    position,
                    reads,
                    is_weighed,
                } => self.release(&from, cost, (&series, position), reads, is_weighed),
            };
            match taken {
                // One damaged wheel is no reason to give up, and being cancelled is.
                Err(Error::Read(ReadError::Unreadable(_)))
                    if self
                        .case
                        .reader
                        .options()
                        .scan
                        .progress
                        .ensure_running()
                        .is_ok() => {}
                other => other?,
            }
        }
        Ok(None)
    }

    /// Queues the moves for the next thing that `at` lacks. False if there is none.
    fn branch(&mut self, at: &Rc<Reached>) -> bool {
        let state = &at.state;
        if self.visited.iter().any(|one| one.state.is_like(state)) {
            return true;
        }
        self.visited.push(Rc::clone(at));
        self.fewest_troubles = self.fewest_troubles.min(at.troubles.len());
        if let Some(addition) = self
            .case
            .additions
            .iter()
            .find(|one| !state.chosen.contains(&one.name))
        {
            let (name, replaces) = (addition.name.clone(), String::new());
            let from = Rc::new(Reached {
                state: state.clone(),
                cost: at.cost,
                troubles: Vec::new(),
                goal: None,
            });
            self.push(
                at.cost,
                &from,
                Step::Move(Move::Releases {
                    name,
                    replaces,
                    direction: Direction::Older,
                    is_likely: true,
                }),
            );
            return true;
        }
        let Some(trouble) = at
            .troubles
            .iter()
            .find(|one| !state.tolerated.contains(&one.key))
        else {
            return false;
        };
        let from = Rc::new(Reached {
            state: state.clone(),
            cost: at.cost,
            troubles: at.troubles.clone(),
            goal: Some(trouble.key.clone()),
        });
        for (cost, next) in &trouble.moves {
            self.push(at.cost + cost, &from, Step::Move(next.clone()));
        }
        // A change may leave an error that was there, and never brings one.
        if !self.case.is_hurried && self.first.troubles.iter().any(|one| one.key == trouble.key) {
            self.push(at.cost + cost::TOLERATING, &from, Step::Tolerate);
        }
        true
    }

    /// Judges `state`, and queues it if the error that it was made for is gone.
    pub fn arrive(&mut self, from: &Reached, cost: u32, mut state: State) {
        self.judged += 1;
        let host = (self.case.host)(&mut state.inventory);
        let found = troubles(
            &Graph::new(&state.inventory, host.as_ref()),
            &self.case.question.gpus,
        );
        if found.iter().all(|one| Some(&one.key) != from.goal.as_ref()) {
            let cost = cost + self.side_effects(&from.state, &state);
            self.push(
                cost,
                &Rc::new(Reached {
                    state,
                    cost,
                    troubles: found,
                    goal: None,
                }),
                Step::Arrive,
            );
        }
    }

    /// What the packages cost that a move has dragged along.
    fn side_effects(&mut self, before: &State, after: &State) -> u32 {
        let (old, new) = (before.packages(), after.packages());
        let cost = |(name, package): (&String, &&Package)| {
            let now = new.get(name).filter(|now| now.version != package.version)?;
            let is_dragged = !after.chosen.contains(name);
            let is_pinned = |pin: &Requirement| {
                pin.name == *name
                    && version_in(now).is_some_and(|version| !pin.versions.contains(&version))
            };
            let costs = [
                (
                    is_dragged && self.case.question.wanted.iter().any(is_pinned),
                    cost::PIN,
                ),
                (
                    is_dragged
                        && statements::framework_named(name).is_some()
                        && after
                            .chosen
                            .iter()
                            .all(|one| statements::framework_named(one).is_none()),
                    cost::FRAMEWORK,
                ),
                (
                    !package.files.is_empty()
                        && now.files.is_empty()
                        && package.binaries.iter().all(|one| one.library().is_none()),
                    cost::LOST_KERNELS,
                ),
            ];
            Some(
                costs
                    .iter()
                    .filter(|(applies, _)| *applies)
                    .map(|(_, cost)| cost)
                    .sum::<u32>(),
            )
        };
        old.iter().filter_map(cost).sum()
    }
}

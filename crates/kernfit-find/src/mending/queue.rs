//! Trying the moves, the cheapest first.

use std::{collections::BTreeMap, rc::Rc};

use itertools::Itertools;
use kernfit_catalogue::{self as catalogue, ReadError, declared};
use kernfit_judge::Graph;
use kernfit_model::{Package, PackageKind, Requirement, canonical};
use kernfit_packaging::{CondaChange, Locked};
use kernfit_target::statements;

use super::{
    moves::{Direction, Move, Trouble, cost, helping_preloads, troubles},
    outcome::Mending,
    settling::Settling,
    stack::Case,
    state::{State, version_in},
};
use crate::{
    Error,
    search::{exclusions::version_of, obstacle, source::Source},
    vendor,
};

/// After judging so many stacks for one error, it is left as it is. Real cases take fewer than twenty.
const MOST_STATES: usize = 60;
/// So many wheels of one package are downloaded on one side of its release, in steps that double.
const MOST_READS: u32 = 7;
const LARGE_BYTES: u64 = 100_000_000;
const MOST_RELEASES: usize = 60;

/// A stack that has been reached, and the error or the addition that is seen to next.
struct Reached {
    state: State,
    cost: u32,
    troubles: Vec<Trouble>,
    /// The key of the error that its moves have to end.
    goal: Option<String>,
}

/// Some releases of one package, the nearest first.
struct Series {
    releases: Vec<Locked>,
    replaces: String,
    is_of_the_vendor: bool,
    /// False on the side where only a slip of the publisher would help.
    is_likely: bool,
}

enum Step {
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

struct Queue<'a> {
    case: &'a Case<'a>,
    source: Source,
    /// By cost, and then in the order in which they came.
    steps: BTreeMap<(u32, usize), (Rc<Reached>, Step)>,
    count: usize,
    judged: usize,
    first: Rc<Reached>,
    /// The sentences on what a plain install of an addition would have done.
    averted: Vec<String>,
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
    fn push(&mut self, cost: u32, from: &Rc<Reached>, step: Step) {
        self.count += 1;
        self.steps
            .insert((cost, self.count), (Rc::clone(from), step));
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
                _ if self.judged
                    > if self.case.is_hurried {
                        MOST_STATES / 4
                    } else {
                        MOST_STATES
                    } =>
                {
                    Ok(())
                }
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
    fn arrive(&mut self, from: &Reached, cost: u32, mut state: State) {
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

    fn settle(
        &mut self,
        from: &Reached,
        cost: u32,
        state: State,
        wanted: &[Requirement],
        restored: &[String],
    ) -> Result<(), Error> {
        let of_vendor = state
            .build
            .map(|(build, is_declared)| self.source.of_build(build, is_declared))
            .transpose()?;
        let settling = Settling {
            case: self.case,
            source: of_vendor.as_ref().unwrap_or(&self.source),
            before: &from.state,
            wanted,
            restored,
        };
        if let Some(state) = settling
            .settle(state)?
            .filter(|state| state.changes != from.state.changes)
        {
            self.arrive(from, cost, state);
        }
        Ok(())
    }

    fn make(&mut self, from: &Rc<Reached>, cost: u32, next: Move) -> Result<(), Error> {
        let packages = from.state.packages();
        match next {
            Move::Restore(names) => self.settle(from, cost, from.state.clone(), &[], &names),
            Move::Supply(wanted)
                if wanted.iter().any(|one| {
                    !self.source.knows(&one.name) || from.state.chosen.contains(&one.name)
                }) =>
            {
                Ok(())
            }
            Move::Supply(wanted) => self.settle(from, cost, from.state.clone(), &wanted, &[]),
            Move::Preload(preloads) => {
                let mut state = from.state.clone();
                state.preload(&preloads);
                // Where kernfit cannot make it last, a near release is worth more.
                self.arrive(
                    from,
                    cost + u32::from(self.case.folder.is_none()) * cost::PACKAGE * 2,
                    state,
                );
                Ok(())
            }
            Move::Part(pairs) => {
                let mut state = from.state.clone();
                for (gone, kept) in pairs {
                    let version = packages.get(&kept).and_then(|one| one.version.as_deref());
                    let releases = self.source.releases(&kept, version)?;
                    let Some(release) = releases
                        .iter()
                        .find(|one| one.version.as_deref() == version)
                    else {
                        return Ok(());
                    };
                    state.remove(&gone, PackageKind::Python);
                    state.install(
                        release,
                        self.case.reader.alone(release)?,
                        PackageKind::Python,
                    );
                    state.stood_in_for.insert(gone, kept);
                }
                self.arrive(from, cost, state);
                Ok(())
            }
            Move::Releases { replaces, .. } | Move::Builds(replaces)
                if from.state.chosen.contains(&replaces) =>
            {
                Ok(())
            }
            Move::Releases {
                name,
                replaces,
                direction,
                is_likely,
            } => {
                let own = packages.get(&replaces).and_then(|one| version_in(one));
                let is_on_its_side = |release: &Locked| {
                    let Some((own, version)) = own.clone().zip(version_of(release)) else {
                        let mut additions =
                            self.case.additions.iter().filter(|one| one.name == name);
                        return version_of(release).is_some_and(|version| {
                            additions.all(|one| one.versions.contains(&version))
                        });
                    };
                    let is_another_build = name != replaces || version != own;
                    match version.without_local().cmp(&own.without_local()) {
                        std::cmp::Ordering::Equal => is_another_build,
                        order => order.is_gt() == (direction == Direction::Newer),
                    }
                };
                let mut releases = self.source.releases(&name, None)?;
                releases.retain(is_on_its_side);
                if direction == Direction::Newer {
                    releases.reverse();
                }
                self.begin(
                    from,
                    cost,
                    Series {
                        releases,
                        replaces,
                        is_of_the_vendor: false,
                        is_likely,
                    },
                );
                Ok(())
            }
            Move::Builds(name) => {
                let Some(own) = packages.get(&name).and_then(|one| version_in(one)) else {
                    return Ok(());
                };
                let all = catalogue::releases(&name)
                    .iter()
                    .filter(|one| one.is_for_python(self.case.question.python.as_deref()))
                    .collect_vec();
                let place = all.partition_point(|one| one.version > own.clone().without_local());
                let near = all
                    .iter()
                    .enumerate()
                    .sorted_by_key(|(position, _)| position.abs_diff(place));
                self.begin(
                    from,
                    cost,
                    Series {
                        releases: near.map(|(_, one)| one.locked()).collect(),
                        replaces: name,
                        is_of_the_vendor: true,
                        is_likely: true,
                    },
                );
                Ok(())
            }
            Move::Conda(specs) => self.conda(from, cost, specs),
        }
    }

    fn begin(&mut self, from: &Rc<Reached>, cost: u32, series: Series) {
        let own = from
            .state
            .packages()
            .get(&series.replaces)
            .and_then(|one| version_in(one))
            .map(|own| own.without_local());
        let is_the_same = series
            .releases
            .first()
            .and_then(version_of)
            .map(|first| first.without_local())
            == own;
        let step = Step::Release {
            series: Rc::new(series),
            position: 0,
            reads: 0,
            is_weighed: false,
        };
        self.push(cost + u32::from(!is_the_same) * cost::STEP, from, step);
    }

    /// What its version and its metadata show that `release` would cost. `None` where it cannot be taken.
    fn weigh(&mut self, from: &Reached, release: &Locked) -> Result<Option<u32>, Error> {
        let (packages, version) = (from.state.packages(), version_of(release));
        let mut pins = self
            .case
            .question
            .wanted
            .iter()
            .filter(|pin| pin.name == release.name);
        let mut weight = u32::from(pins.any(|pin| {
            version
                .as_ref()
                .is_some_and(|own| !pin.versions.contains(own))
        })) * cost::PIN;
        let Some(requirements) = self
            .source
            .requirements(release, &self.case.question.conditions())?
        else {
            return Ok(None);
        };
        for required in requirements {
            let rules_out = |one: &&&Package| {
                version_in(one).is_some_and(|own| !required.versions.contains(&own))
            };
            match packages.get(&required.name).filter(rules_out) {
                Some(_) if from.state.chosen.contains(&required.name) => return Ok(None),
                // An addition leaves all GPU code as it is, if any release of it can.
                Some(installed)
                    if statements::framework_named(&release.name).is_none()
                        && (statements::framework_named(&required.name).is_some()
                            || (from.goal.is_none() && !installed.files.is_empty())) =>
                {
                    weight += cost::FRAMEWORK * if from.goal.is_none() { 3 } else { 1 };
                    if from.goal.is_none() && self.averted.is_empty() {
                        let version = release.version.as_deref().unwrap_or_default();
                        self.averted.push(format!("A plain install would have taken {} {version}, which requires {required}, and so replaced {}.", release.name, installed.label()));
                    }
                }
                _ => {}
            }
        }
        Ok(Some(weight))
    }

    fn release(
        &mut self,
        from: &Rc<Reached>,
        cost: u32,
        (series, position): (&Rc<Series>, usize),
        reads: u32,
        is_weighed: bool,
    ) -> Result<(), Error> {
        let Some(release) = series
            .releases
            .get(position)
            .filter(|_| position < MOST_RELEASES && reads < MOST_READS)
        else {
            return Ok(());
        };
        let step = |position, reads, is_weighed| Step::Release {
            series: Rc::clone(series),
            position,
            reads,
            is_weighed,
        };
        let is_a_download = !series.is_of_the_vendor
            && release
                .wheel
                .iter()
                .all(|wheel| self.case.reader.entry_for(wheel).is_none());
        if !is_weighed {
            let weight = self.weigh(from, release)?;
            let reads = reads + u32::from(is_a_download && weight.is_some());
            let stride = if is_a_download && weight == Some(0) {
                1 << reads.saturating_sub(2)
            } else {
                1
            };
            let reads = if weight == Some(0) {
                reads
            } else {
                reads.min(MOST_READS - 2)
            };
            let is_enough_for_now = !series.is_likely && is_a_download && reads == 2;
            self.push(
                cost + cost::STEP * stride as u32 + u32::from(is_enough_for_now) * cost::FRAMEWORK,
                from,
                step(position + stride, reads, false),
            );
            match weight {
                Some(0) => {}
                Some(weight) => {
                    self.push(cost + weight, from, step(position, 0, true));
                    return Ok(());
                }
                None => return Ok(()),
            }
            if is_a_download
                && from.goal.is_some()
                && release
                    .wheel
                    .iter()
                    .any(|wheel| wheel.size > Some(LARGE_BYTES))
            {
                self.push(cost + cost::LARGE_DOWNLOAD, from, step(position, 0, true));
                return Ok(());
            }
        }
        // Downloads count against the same limit as stacks, or a long series would fetch without end.
        self.judged += usize::from(is_a_download) * 2;
        let mut state = from.state.clone();
        state.chosen.insert(release.name.clone());
        if series.is_of_the_vendor {
            return self.build(from, cost, state, release);
        }
        let (gpus, wheel) = (&self.case.question.gpus, self.case.reader.alone(release)?);
        if obstacle::of_wheel(&wheel, gpus)
            .iter()
            .any(|one| from.goal.is_some() || one.way != obstacle::Way::OtherBuild)
        {
            return Ok(());
        }
        if release.name != series.replaces && !series.replaces.is_empty() {
            // Anybody can register a name that looks like a twin's.
            let (old, new) = (
                from.state.packages()[&series.replaces],
                wheel.all_packages().next(),
            );
            let shares = |new: &Package| {
                new.python_code
                    .modules
                    .iter()
                    .any(|one| old.python_code.modules.contains(one))
                    || old.python_code.modules.is_empty()
            };
            if !new.is_some_and(|new| {
                new.is_about_gpus()
                    && (shares(new) || catalogue::covers(&release.name) || !new.files.is_empty())
            }) {
                return Ok(());
            }
            state.remove(&series.replaces, PackageKind::Python);
            state
                .stood_in_for
                .insert(series.replaces.clone(), release.name.clone());
        }
        state.install(release, wheel, PackageKind::Python);
        let goal = from
            .troubles
            .iter()
            .find(|one| Some(&one.key) == from.goal.as_ref());
        if let Some(goal) = goal.filter(|goal| {
            goal.is_in_the_code
                && goal.obstacle.way != obstacle::Way::Older
                && goal.obstacle.way != obstacle::Way::Newer
        }) && troubles(&Graph::of(&state.inventory), gpus)
            .iter()
            .any(|one| one.key == goal.key)
        {
            self.judged += 1;
            return Ok(());
        }
        self.settle(from, cost, state, &[], &[])
    }

    /// The vendor's build of `lead`, with that of each installed package that is made for it.
    fn build(
        &mut self,
        from: &Reached,
        cost: u32,
        mut state: State,
        lead: &Locked,
    ) -> Result<(), Error> {
        let (Some(index), Some(version)) = (declared::index_of(&lead.name), version_of(lead))
        else {
            return Ok(());
        };
        let Some(build) = vendor::best_build(index, &version, self.case.question) else {
            return Ok(());
        };
        let source = self.source.of_build(build, false)?;
        let is_declared = !self.source.reaches(build)?;
        let installed = from.state.packages();
        for line in vendor::made_together(index, &version) {
            let Some((name, version)) = line
                .split_once("==")
                .filter(|(name, _)| installed.contains_key(*name))
            else {
                continue;
            };
            let built = Some(format!("{version}+{}", build.label));
            let (release, wheel) = match (is_declared, version.parse()) {
                (true, Ok(version)) => (
                    Locked {
                        name: name.to_owned(),
                        version: built,
                        ..Locked::default()
                    },
                    build.inventory(name, &version),
                ),
                _ => match source
                    .releases(name, None)?
                    .into_iter()
                    .find(|one| one.version == built)
                {
                    Some(release) => (release.clone(), self.case.reader.alone(&release)?),
                    None => return Ok(()),
                },
            };
            state.install(&release, wheel, PackageKind::Python);
            state.chosen.insert(name.to_owned());
        }
        // A pin on a companion is the user's as much as one on the lead.
        let packages = state.packages();
        let breaks = |pin: &&Requirement| {
            pin.name != lead.name
                && state.chosen.contains(&pin.name)
                && packages
                    .get(&pin.name)
                    .and_then(|one| version_in(one))
                    .is_some_and(|own| !pin.versions.contains(&own))
        };
        let cost =
            cost + cost::PIN * self.case.question.wanted.iter().filter(breaks).count() as u32;
        state.build = Some((build, is_declared));
        if is_declared {
            self.arrive(from, cost, state);
            return Ok(());
        }
        self.settle(from, cost, state, &[], &[])
    }

    /// conda's own solver says what the specifications would change.
    fn conda(&mut self, from: &Reached, cost: u32, specs: Vec<String>) -> Result<(), Error> {
        let (Some(folder), Source::Uv(_)) = (self.case.folder, &self.source) else {
            return Ok(());
        };
        let mut state = from.state.clone();
        state.specs.extend(specs);
        let Ok(change) = CondaChange::of(folder, &state.specs, self.case.reader.options()) else {
            return Ok(());
        };
        for name in &change.removed {
            state.remove(&canonical(name), PackageKind::Conda);
        }
        for (release, mut package) in change
            .added
            .iter()
            .zip(self.case.reader.each(&change.added)?)
        {
            kernfit_packaging::vouch_for_other_libraries(&mut package);
            state.install(release, package, PackageKind::Conda);
        }
        state
            .chosen
            .extend(state.specs.iter().map(|spec| canonical(spec)));
        self.judged += MOST_STATES / 10;
        self.arrive(from, cost, state);
        Ok(())
    }
}

//! Going through the releases of one package, the nearest first.

use std::rc::Rc;

use kernfit_catalogue::{self as catalogue, declared};
use kernfit_judge::Graph;
use kernfit_model::{Package, PackageKind, Requirement};
use kernfit_packaging::Locked;
use kernfit_target::statements::{self, Fact};

use super::{
    moves::{cost, troubles},
    queue::{Queue, Reached, Series, Step},
    state::{State, version_in},
    twins,
};
use crate::{
    Error,
    search::{exclusions::version_of, obstacle},
    vendor,
};

/// So many wheels of one package are downloaded on one side of its release, in steps that double.
const MOST_READS: u32 = 7;
const LARGE_BYTES: u64 = 100_000_000;
const MOST_RELEASES: usize = 60;

impl Queue<'_> {
    pub fn begin(&mut self, from: &Rc<Reached>, cost: u32, series: Series) {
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
        let stated = statements::about(&release.name, release.version.as_deref());
        let unstated = stated.iter().filter_map(|one| match one.fact {
            Fact::MadeFor(requirement) => requirement.parse().ok(),
            _ => None,
        });
        for required in requirements.into_iter().chain(unstated) {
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

    pub fn release(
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
        let mut wanted = Vec::new();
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
            let Some(new) = new.filter(|new| {
                (new.is_about_gpus() || !old.is_about_gpus())
                    && (shares(new) || catalogue::covers(&release.name) || !new.files.is_empty())
            }) else {
                return Ok(());
            };
            state.remove(&series.replaces, PackageKind::Python);
            let question = self.case.question;
            wanted = twins::hand_over_extras(
                &mut state,
                (old, new),
                &question.wanted,
                &question.conditions(),
            );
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
                && release.name == series.replaces
                && goal.obstacle.way != obstacle::Way::Older
                && goal.obstacle.way != obstacle::Way::Newer
        }) && troubles(&Graph::of(&state.inventory), gpus)
            .iter()
            .any(|one| one.key == goal.key)
        {
            self.judged += 1;
            return Ok(());
        }
        self.settle(from, cost, state, &wanted, &[])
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
}

//! Which releases uv may choose among.
//!
//! It is always offered the final releases that have a wheel. A pre-release, a yanked release or one
//! that is only source code is added where it is the installer's first choice for what is required.
//! Otherwise uv would get out of every conflict by way of some old source release, which may not
//! state what it requires, and has to be downloaded whole to tell.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kernfit_model::Requirement;
use pep440_rs::{Version, VersionSpecifiers};

use super::needs::{self, Needs};
use crate::{
    index::{Candidate, Indexes, Listed},
    requirement::{Supply, Wanted},
};

/// What is asked for. Every marker has been evaluated.
#[derive(Default)]
pub(crate) struct Problem {
    pub requirements: Vec<Wanted>,
    pub constraints: Vec<Wanted>,
    pub overrides: Vec<Wanted>,
    /// The packages that are skipped or built from named source code, and so never looked up.
    pub left_out: BTreeSet<String>,
    /// Those of them that may have to come from an index that cannot be reached, each with that index.
    pub out_of_reach: BTreeMap<String, String>,
    /// The packages of which only releases with a wheel will do.
    pub wheels_only: BTreeSet<String>,
    /// The packages that are installed already, and whose own requirements are not followed.
    pub held: BTreeSet<String>,
    pub no_deps: bool,
}

/// What has been learned of one package.
#[derive(Default)]
pub(super) struct Known {
    /// The versions and the extras that any release which uv has looked at requires.
    pub demands: Vec<VersionSpecifiers>,
    extras: BTreeSet<String>,
    /// The wheel that a requirement names, which stands in the place of the indexes.
    named: Option<Candidate>,
    pub listed: Option<Arc<Listed>>,
    pub unlocked: BTreeSet<Version>,
    /// Each with the rest of a sentence on why.
    pub barred: BTreeMap<Version, String>,
    pub needs: BTreeMap<Version, Arc<Needs>>,
    /// What uv was offered in this run, if it asked.
    pub offered: Option<Vec<Candidate>>,
}

impl Known {
    pub fn offered_as(&self, version: &Version) -> Option<&Candidate> {
        let mut offered = self.offered.iter().flatten();
        offered.find(|release| release.version == *version)
    }
}

#[derive(Default)]
pub(super) struct State {
    pub packages: BTreeMap<String, Known>,
    /// Something that the relay could not answer in this run.
    pub failure: Option<String>,
    /// Whether every source release is offered, since nothing else has helped.
    pub is_last_resort: bool,
}

pub(super) struct Offers {
    pub indexes: Arc<Indexes>,
    pub problem: Problem,
    state: Mutex<State>,
}

impl Offers {
    pub fn new(indexes: Arc<Indexes>, problem: Problem) -> Result<Self, String> {
        let offers = Self {
            indexes,
            problem,
            state: Mutex::default(),
        };
        for requirement in offers.problem.stated() {
            offers.note(&mut offers.state(), requirement)?;
        }
        Ok(offers)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_for_uv(&self, requirement: &Wanted) -> bool {
        !requirement.is_source() && !self.problem.left_out.contains(&requirement.name)
    }

    /// Notes that `requirement` may come to hold, and with it those of the extras that it names.
    fn note(&self, state: &mut State, requirement: &Wanted) -> Result<(), String> {
        let known = state.packages.entry(requirement.name.clone()).or_default();
        if let (Supply::Wheel(wheel), None) = (&requirement.supply, &known.named) {
            known.named = Some(Candidate::named(wheel, &self.indexes.target)?);
        }
        if !known.demands.contains(&requirement.versions) {
            known.demands.push(requirement.versions.clone());
        }
        let mut extras = requirement.extras.clone();
        extras.retain(|extra| known.extras.insert(extra.clone()));
        let releases = known.needs.values().filter(|_| !extras.is_empty());
        for needs in Vec::from_iter(releases.cloned()) {
            for extra in &extras {
                for further in needs.get(&Some(extra.clone())).into_iter().flatten() {
                    self.note(state, further)?;
                }
            }
        }
        Ok(())
    }

    /// The user's own requirements and constraints on `name`.
    pub fn stated<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Wanted> {
        self.problem
            .stated()
            .filter(move |requirement| requirement.name == name)
    }

    /// The digests of which the file of `name` has to have one, if any are stated.
    pub fn hashes(&self, name: &str) -> Option<Vec<String>> {
        let lists = self.stated(name).map(|stated| stated.hashes.clone());
        lists
            .filter(|list| !list.is_empty())
            .reduce(|mut common, list| {
                common.retain(|hash| list.contains(hash));
                common
            })
    }

    /// The file that the installer would take of each release, the highest first.
    pub fn releases<'a>(&self, name: &str, known: &'a Known) -> Vec<&'a Candidate> {
        let mut files: Vec<_> = match (&known.named, &known.listed) {
            (None, Some(listed)) => listed.candidates.iter().collect(),
            (named, _) => named.iter().collect(),
        };
        let may_be_source = !self.problem.wheels_only.contains(name);
        files.retain(|file| {
            (may_be_source || file.is_wheel()) && !known.barred.contains_key(&file.version)
        });
        let hashes = self.hashes(name).unwrap_or_default();
        let has_its_hash = |file: &&Candidate| {
            file.link
                .sha256
                .as_ref()
                .is_some_and(|own| hashes.contains(own))
        };
        if files.iter().any(has_its_hash) {
            files.retain(|file| has_its_hash(file) || file.link.sha256.is_none());
        }
        files.dedup_by_key(|file| &file.version);
        files
    }

    /// Where uv is the installer, it is offered the pre-releases, and treats them by its own rules.
    pub fn is_uvs(&self) -> bool {
        !self.indexes.is_pips()
    }

    fn takes_pre_releases(&self, name: &str, bounds: &[&VersionSpecifiers]) -> Option<bool> {
        let settings = &self.indexes.settings;
        let mut bounds = bounds.iter().flat_map(|bounds| bounds.iter());
        let names_one = !self.is_uvs() && bounds.any(|one| one.any_prerelease());
        settings.pre_releases.of(name).or(names_one.then_some(true))
    }

    /// Those of `releases` that the installer would consider under `bounds`, in its order.
    pub fn considered<'a>(
        &self,
        name: &str,
        releases: &[&'a Candidate],
        bounds: &[&VersionSpecifiers],
    ) -> Vec<&'a Candidate> {
        let mut fitting = releases.to_vec();
        fitting.retain(|release| {
            bounds
                .iter()
                .all(|bounds| bounds.contains(&release.version))
        });
        let is_pinned = bounds.iter().any(|bounds| Requirement::pins(bounds));
        let drop_yanked = |fitting: &mut Vec<&Candidate>| {
            if !is_pinned || fitting.iter().any(|release| !release.link.is_yanked) {
                fitting.retain(|release| !release.link.is_yanked);
            }
        };
        // To pip, even a yanked release keeps the pre-releases away.
        if self.is_uvs() {
            drop_yanked(&mut fitting);
        }
        let is_final = |release: &&Candidate| !release.version.any_prerelease();
        let has_final = fitting.iter().any(is_final);
        if !self.takes_pre_releases(name, bounds).unwrap_or(!has_final) {
            fitting.retain(is_final);
        }
        drop_yanked(&mut fitting);
        let prefers_wheels = self.indexes.settings.prefers_wheels;
        fitting.sort_by_key(|release| (release.tier, prefers_wheels && !release.is_wheel()));
        fitting
    }

    /// The releases of `name` that uv may choose among, after all that is known now.
    pub fn offer(&self, name: &str, known: &mut Known, is_last_resort: bool) -> Vec<Candidate> {
        let releases = self.releases(name, known);
        let stated: Vec<_> = self.stated(name).map(|stated| &stated.versions).collect();
        let takes_pre_releases = self
            .takes_pre_releases(name, &stated)
            .unwrap_or(self.is_uvs());
        let is_usual = |release: &Candidate| {
            let is_plain = release.is_wheel() && release.tier == 0;
            let is_final = takes_pre_releases || !release.version.any_prerelease();
            known.named.is_some()
                || ((is_plain || is_last_resort) && is_final && !release.link.is_yanked)
        };
        let mut unlocked = known.unlocked.clone();
        let first = self.considered(name, &releases, &stated);
        unlocked.extend(first.first().map(|release| release.version.clone()));
        for demand in &known.demands {
            let considered = self.considered(name, &releases, &[&stated[..], &[demand]].concat());
            if !considered.iter().any(|release| is_usual(release)) {
                unlocked.extend(considered.first().map(|release| release.version.clone()));
            }
        }
        let is_offered =
            |release: &&Candidate| is_usual(release) || unlocked.contains(&release.version);
        let offer = releases.into_iter().filter(is_offered).cloned().collect();
        known.unlocked = unlocked;
        offer
    }

    fn noting_failure<T>(&self, result: Result<T, String>) -> Option<T> {
        let note = |cause: &String| self.state().failure = Some(cause.clone());
        result.inspect_err(note).ok()
    }

    /// What uv is told that the index has of `name`. `None` where that could not be found out.
    pub fn versions(&self, name: &str) -> Option<Vec<Version>> {
        // Only what a requirement has named is looked up.
        let is_named = self.state().packages.get(name)?.named.is_some();
        let listed = (!is_named).then(|| self.indexes.listed(name)).transpose();
        let listed = self.noting_failure(listed)?;
        let state = &mut *self.state();
        let known = state.packages.get_mut(name)?;
        known.listed = listed;
        let offer = self.offer(name, known, state.is_last_resort);
        let offered = known.offered.get_or_insert(offer).iter();
        Some(offered.map(|release| release.version.clone()).collect())
    }

    /// What an offered release requires. The error is for one that the installer would pass over.
    pub fn needs(&self, name: &str, version: &Version) -> Option<Result<Arc<Needs>, ()>> {
        let release = {
            let state = self.state();
            let known = state.packages.get(name)?;
            if let Some(needs) = known.needs.get(version) {
                return Some(Ok(Arc::clone(needs)));
            }
            known.offered_as(version)?.clone()
        };
        let is_settled = self.problem.held.contains(name)
            || (self.problem.no_deps && release.link.requires_python.is_some());
        let metadata = match is_settled {
            true => Arc::default(),
            false => self.noting_failure(self.indexes.metadata(&release))?,
        };
        let needs = needs::of(&metadata, &self.indexes).map(|needs| Arc::new(self.adjusted(needs)));
        let state = &mut *self.state();
        let noted = needs.and_then(|needs| self.note_release(state, name, version, needs));
        let barred = &mut state.packages.get_mut(name)?.barred;
        Some(noted.map_err(|why| drop(barred.insert(version.clone(), why))))
    }

    fn adjusted(&self, mut needs: Needs) -> Needs {
        for required in needs.values_mut() {
            required.retain(|_| !self.problem.no_deps);
            *required = self.problem.overridden(required);
            if !self.is_uvs() {
                required.sort_by(|first, second| first.name.cmp(&second.name));
                needs::in_pips_order(required);
            }
        }
        needs
    }

    fn note_release(
        &self,
        state: &mut State,
        name: &str,
        version: &Version,
        needs: Arc<Needs>,
    ) -> Result<Arc<Needs>, String> {
        let known = state.packages.entry(name.to_owned()).or_default();
        known.needs.insert(version.clone(), Arc::clone(&needs));
        let is_asked_for = |extra: &Option<String>| {
            extra
                .as_ref()
                .is_none_or(|extra| known.extras.contains(extra))
        };
        let active = needs.iter().filter(|(extra, _)| is_asked_for(extra));
        let active: Vec<_> = active.flat_map(|(_, required)| required).collect();
        if let Some(first) = &self.indexes.first
            && let mut packages = first.packages()
            && packages.contains(name)
        {
            packages.extend(active.iter().map(|required| required.name.clone()));
        }
        let mut active = active.into_iter();
        let noted = active.try_for_each(|required| self.note(state, required));
        noted.map_err(|cause| format!("cannot be installed, since {cause}"))?;
        Ok(needs)
    }
}

impl Problem {
    fn stated(&self) -> impl Iterator<Item = &Wanted> {
        self.requirements.iter().chain(&self.constraints)
    }

    /// `requirements`, with those that an override is about replaced by it.
    pub fn overridden(&self, requirements: &[Wanted]) -> Vec<Wanted> {
        let replace = |requirement: &Wanted| {
            let mut overrides = self.overrides.clone();
            overrides.retain(|other| other.name == requirement.name);
            match overrides.is_empty() {
                true => vec![requirement.clone()],
                false => overrides,
            }
        };
        requirements.iter().flat_map(replace).collect()
    }
}

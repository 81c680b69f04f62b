//! Having uv choose a version of each package, among the files that the installer could take.

mod needs;
mod offers;
mod relay;
mod telling;
mod uv;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use offers::{Offers, State};
use pep440_rs::{Version, VersionSpecifiers};
use relay::Relay;

use super::{
    error::ResolveError,
    index::{Candidate, Indexes},
    locked::{Locked, Source},
    requirement::{Supply, Wanted},
    source_code::is_plain,
};

pub(super) use needs::of as needs_of;
pub(super) use offers::Problem;
pub(super) use uv::SealedUv;
pub use uv::program as uv_program;

/// Nearly every question takes one, and each further one has something new to offer.
const MOST_RUNS: usize = 30;

type Pins = BTreeMap<String, Version>;
/// By name, all that the user and the chosen releases require of each package.
type Required = BTreeMap<String, Vec<Wanted>>;

/// What the installer would take, in the order of the names.
pub(super) fn solve(
    indexes: &Arc<Indexes>,
    mut problem: Problem,
    uv: &SealedUv,
) -> Result<Vec<Locked>, ResolveError> {
    if indexes.is_pips() {
        needs::in_pips_order(&mut problem.requirements);
    }
    let offers = Offers::new(Arc::clone(indexes), problem).map_err(ResolveError::BadQuestion)?;
    let offers = Arc::new(offers);
    let for_uv =
        |all: &[Wanted]| Vec::from_iter(all.iter().filter(|one| offers.is_for_uv(one)).cloned());
    let relay = Relay::start(&offers).map_err(|error| {
        ResolveError::Failed(format!(
            "uv is answered on the loopback address, which cannot be used: {error}"
        ))
    })?;
    let mut requirements = for_uv(&offers.problem.requirements);
    let (mut first_explanation, mut put_first) = (None, BTreeSet::new());
    for _ in 0..MOST_RUNS {
        let outcome = uv.solve(&uv::Question {
            index: &relay.address(),
            requirements: &requirements,
            constraints: &for_uv(&offers.problem.constraints),
            resolution: indexes.settings.resolution,
            takes_any_pre_release: !offers.is_uvs()
                || indexes.settings.pre_releases.of("") == Some(true),
        });
        let state = &mut *offers.state();
        match (outcome, state.failure.take()) {
            (Ok(pins), _) => {
                let required = required(&offers, state, &pins);
                reconsider(&offers, state, &pins, &required);
                if !has_news(&offers, state) {
                    let mut names = required.keys().filter(|name| !put_first.contains(*name));
                    let Some(name) =
                        names.find(|name| pip_takes_a_later(name, &offers, state, &pins))
                    else {
                        return locked(&offers, state, &pins, &required);
                    };
                    requirements.splice(..0, Wanted::parse(name));
                    put_first.insert(name.clone());
                }
            }
            (Err(_), Some(cause)) => return Err(ResolveError::Failed(cause)),
            (Err(ResolveError::NoSolution(_)), None) if has_news(&offers, state) => {}
            (Err(ResolveError::NoSolution(explanation)), None) => {
                let explanation = first_explanation.get_or_insert(explanation);
                state.is_last_resort = true;
                if !has_news(&offers, state) {
                    return Err(telling::failure(&offers, state, explanation));
                }
            }
            (Err(error), None) => return Err(error),
        }
        for known in state.packages.values_mut() {
            known.offered = None;
        }
    }
    Err(ResolveError::Failed(format!(
        "the choice of releases did not settle in {MOST_RUNS} runs of uv"
    )))
}

fn required(offers: &Offers, state: &State, pins: &Pins) -> Required {
    let (mut required, mut followed) = (Required::new(), BTreeSet::new());
    let mut waiting: Vec<_> = offers.problem.requirements.iter().collect();
    while let Some(requirement) = waiting.pop() {
        let name = &requirement.name;
        required
            .entry(name.clone())
            .or_default()
            .push(requirement.clone());
        let Some((known, version)) = state.packages.get(name).zip(pins.get(name)) else {
            continue;
        };
        for extra in requirement.extras.iter().cloned().map(Some).chain([None]) {
            let needs = known.needs.get(version).and_then(|needs| needs.get(&extra));
            if followed.insert((name, extra)) {
                waiting.extend(needs.into_iter().flatten());
            }
        }
    }
    required
}

fn bounds<'a>(
    offers: &'a Offers,
    required: &'a Required,
    name: &'a str,
) -> Vec<&'a VersionSpecifiers> {
    let all = offers
        .stated(name)
        .chain(required.get(name).into_iter().flatten());
    all.map(|requirement| &requirement.versions).collect()
}

/// Holds each chosen release against what the installer would try first, now that all bounds are known.
fn reconsider(offers: &Offers, state: &mut State, pins: &Pins, required: &Required) {
    for (name, known) in &mut state.packages {
        let Some(chosen) = pins.get(name) else {
            continue;
        };
        let releases = offers.releases(name, known);
        let considered = offers.considered(name, &releases, &bounds(offers, required, name));
        let first = considered.first().map(|release| release.version.clone());
        let is_left_to_uv = offers.is_uvs() && chosen.any_prerelease();
        if first.is_some()
            && !is_left_to_uv
            && considered.iter().all(|release| release.version != *chosen)
        {
            let why = "is yanked or a pre-release, and nothing asks for just that one";
            known.barred.insert(chosen.clone(), why.to_owned());
        }
        known.unlocked.extend(first);
    }
}

/// uv holds a package back rather than change a version that it has chosen already. pip changes that
/// version, as long as no requirement stands in the way.
fn pip_takes_a_later(name: &str, offers: &Offers, state: &State, pins: &Pins) -> bool {
    let Some((known, chosen)) = state.packages.get(name).zip(pins.get(name)) else {
        return false;
    };
    let mut others = pins.clone();
    others.remove(name);
    let required = required(offers, state, &others);
    let considered = |name: &str, more: Option<&VersionSpecifiers>| {
        let releases = offers.releases(name, state.packages.get(name)?);
        let bounds = [bounds(offers, &required, name), Vec::from_iter(more)].concat();
        Some(offers.considered(name, &releases, &bounds))
    };
    let requirements = required.get(name).into_iter().flatten();
    let extras = requirements.flat_map(|one| one.extras.iter().cloned());
    let extras: Vec<_> = extras.map(Some).chain([None]).collect();
    let later = considered(name, None).into_iter().flatten();
    let later = later.take_while(|release| !offers.is_uvs() && release.version != *chosen);
    later
        .filter_map(|release| known.needs.get(&release.version))
        .any(|needs| {
            let needs = extras.iter().filter_map(|extra| needs.get(extra)).flatten();
            let is_unmet = |need: &&Wanted| {
                pins.get(&need.name)
                    .is_some_and(|pin| !need.versions.contains(pin))
            };
            let can_be_met = |need: &Wanted| {
                considered(&need.name, Some(&need.versions)).is_some_and(|all| !all.is_empty())
            };
            let unmet: Vec<_> = needs.filter(is_unmet).collect();
            !unmet.is_empty() && unmet.into_iter().all(can_be_met)
        })
}

/// Whether uv would be offered other files if it ran again.
fn has_news(offers: &Offers, state: &mut State) -> bool {
    let is_last_resort = state.is_last_resort;
    state.packages.iter_mut().any(|(name, known)| {
        let files = |all: &[Candidate]| Vec::from_iter(all.iter().map(|one| one.wheel().ok()));
        let before = known.offered.as_deref().map(files);
        before.is_some_and(|before| before != files(&offers.offer(name, known, is_last_resort)))
    })
}

fn locked(
    offers: &Offers,
    state: &State,
    pins: &Pins,
    required: &Required,
) -> Result<Vec<Locked>, ResolveError> {
    let mut all = Vec::new();
    for (name, requirements) in required {
        let named_source = |requirement: &Wanted| match &requirement.supply {
            Supply::Source(Source::Named) => Some(Source::of_folder(requirement.folder.as_deref())),
            Supply::Source(source) => Some(source.clone()),
            _ => offers
                .problem
                .out_of_reach
                .get(name)
                .cloned()
                .map(Source::OutOfReach),
        };
        if let Some(source) = requirements
            .iter()
            .filter_map(named_source)
            .min_by_key(|one| matches!(one, Source::OutOfReach(_)))
        {
            all.push(Locked {
                name: name.clone(),
                source,
                ..Locked::default()
            });
            continue;
        } else if offers.problem.left_out.contains(name) {
            continue;
        }
        let lost = || ResolveError::Failed(format!("uv's answer has no known release of {name}"));
        let (known, pin) = state
            .packages
            .get(name)
            .zip(pins.get(name))
            .ok_or_else(lost)?;
        let release = known.offered_as(pin).ok_or_else(lost)?;
        let mut wheel = release.wheel().map_err(ResolveError::Failed)?;
        let files = known.listed.iter().flat_map(|listed| &listed.candidates);
        wheel.among(
            files
                .filter(|one| one.version == release.version)
                .map(|one| &*one.link.file_name),
        );
        if let Some(hashes) =
            hashes(offers, name, requirements).map_err(ResolveError::BadQuestion)?
        {
            if wheel.sha256.is_empty() && !hashes.is_empty() {
                wheel.sha256 = hashes;
            } else if !wheel.sha256.iter().any(|stated| hashes.contains(stated)) {
                return Err(ResolveError::BadQuestion(format!(
                    "{} has none of the digests that --hash allows for {name}",
                    wheel.file_name
                )));
            }
        }
        let bounds = bounds(offers, required, name);
        all.push(Locked {
            name: name.clone(),
            version: Some(release.version.to_string()),
            archive: (!release.is_wheel()).then(|| wheel.clone()),
            wheel: release.is_wheel().then_some(wheel),
            source: match offers.indexes.settings.wheels_only.of(name) {
                _ if !release.is_wheel()
                    && offers
                        .indexes
                        .metadata(release)
                        .is_ok_and(|summary| is_plain(&summary)) =>
                {
                    Source::Plain
                }
                Some(false) => Source::Demanded,
                _ => Source::Release,
            },
            other_choice: telling::other_choice(offers, name, known, release, &bounds),
        });
    }
    Ok(all)
}

/// Those of `--hash`. To pip, one hash anywhere means that every package needs one, and a pin.
fn hashes(
    offers: &Offers,
    name: &str,
    requirements: &[Wanted],
) -> Result<Option<Vec<String>>, String> {
    let (settings, hashes) = (&offers.indexes.settings, offers.hashes(name));
    let mut stated = offers.problem.requirements.iter();
    let is_implied = !offers.is_uvs() && stated.any(|one| !one.hashes.is_empty());
    let has_own_digest = requirements
        .iter()
        .any(|one| matches!(&one.supply, Supply::Wheel(wheel) if !wheel.sha256.is_empty()));
    let is_pinned = offers.stated(name).any(|one| one.is_pinned());
    match settings.requires_hashes.unwrap_or(is_implied) && !has_own_digest {
        true if hashes.is_none() || !is_pinned => Err(format!(
            "{} would refuse it: where hashes are required, {name} too needs a version with == and a --hash",
            settings.installer
        )),
        _ => Ok(hashes),
    }
}

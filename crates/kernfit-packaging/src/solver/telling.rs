//! What uv cannot say, since it sees only what it is offered: why a release was not among that, and
//! where the other installer would take another file.

use kernfit_report::words;
use pep440_rs::VersionSpecifiers;

use super::offers::{Known, Offers, State};
use crate::{error::ResolveError, index::Candidate, settings::Index};

/// An index that may have hidden a package makes the answer unknown, and no "there is none".
pub(super) fn failure(offers: &Offers, state: &State, explanation: &str) -> ResolveError {
    let mut sentences = vec![explanation.to_owned()];
    for (name, known) in &state.packages {
        let (Some(offered), listed) = (&known.offered, known.listed.as_deref()) else {
            continue;
        };
        let is_unmet = |demand: &&VersionSpecifiers| {
            !offered
                .iter()
                .any(|release| demand.contains(&release.version))
        };
        let Some(demand) = known.demands.iter().find(is_unmet) else {
            continue;
        };
        if let Some(doubt) = listed.and_then(|listed| listed.doubt.clone()) {
            return ResolveError::Failed(doubt);
        }
        let candidates = listed.iter().flat_map(|listed| &listed.candidates);
        let left_aside = candidates.map(|release| match release {
            _ if release.link.is_yanked => (&release.version, "is yanked"),
            _ if !release.is_wheel() => (&release.version, "is only source code"),
            _ => (&release.version, "is a pre-release"),
        });
        let unfit = listed.iter().flat_map(|listed| &listed.unfit);
        let unfit = unfit.map(|(version, why)| (version, &**why));
        let barred = known.barred.iter().map(|(version, why)| (version, &**why));
        let reasons = left_aside.chain(unfit).chain(barred);
        let reasons = reasons.filter(|(version, _)| demand.contains(version));
        let asked = listed.iter().flat_map(|listed| &listed.asked);
        let links = offers.indexes.settings.links.iter().map(Index::to_string);
        let asked: Vec<_> = asked.map(|(index, _)| index.clone()).chain(links).collect();
        sentences.push(match reasons.max_by_key(|(version, _)| *version) {
            Some((version, why)) => format!("{name} {version} {why}."),
            None if asked.is_empty() => format!("The settings leave no index to ask for {name}."),
            None => format!("{name} was looked for in {}.", words::list(asked)),
        });
    }
    ResolveError::NoSolution(sentences.join(" "))
}

/// A sentence on what the other installer would take in the place of `chosen`, if it may differ.
pub(super) fn other_choice(
    offers: &Offers,
    name: &str,
    known: &Known,
    chosen: &Candidate,
    bounds: &[&VersionSpecifiers],
) -> Option<String> {
    let listed = known.listed.as_deref()?;
    let (version, index) = (&chosen.version, &listed.asked.get(chosen.index?)?.0);
    if offers.is_uvs() {
        let others = words::list(&listed.unasked);
        return (!listed.unasked.is_empty()).then(|| {
            format!("uv takes {name} {version} from {index}, and pip would also look in {others}.")
        });
    }
    let first = listed.asked.iter().position(|(_, has_it)| *has_it);
    let first = first.filter(|first| Some(*first) != chosen.index)?;
    let is_there = |file: &&Candidate| file.index == Some(first);
    let there: Vec<_> = listed.candidates.iter().filter(is_there).collect();
    let there = offers.considered(name, &there, bounds);
    let is_the_same = |file: &&Candidate| {
        let digests = file.link.sha256.as_ref().zip(chosen.link.sha256.as_ref());
        file.link.file_name == chosen.link.file_name && digests.is_none_or(|(own, its)| own == its)
    };
    let theirs = match there.first() {
        Some(file) if is_the_same(file) => return None,
        Some(file) => format!("take {}", file.version),
        None => "find no release that fits".to_owned(),
    };
    let other = &listed.asked[first].0;
    Some(format!(
        "pip takes {name} {version} from {index}, and uv would {theirs} in {other}."
    ))
}

//! Making one move.

use std::{collections::BTreeMap, rc::Rc};

use itertools::Itertools;
use kernfit_catalogue as catalogue;
use kernfit_model::{Package, PackageKind, Requirement, canonical};
use kernfit_packaging::{CondaChange, Locked};
use kernfit_target::statements;

use super::{
    moves::{Direction, Move, cost},
    queue::{MOST_STATES, Queue, Reached, Series},
    settling::Settling,
    state::{State, version_in},
};
use crate::{
    Error,
    search::{exclusions::version_of, source::Source},
    unbuilt,
};

/// Whether the publisher says that `release` fails beside one of the `installed` packages.
fn is_bound_to_another(release: &Locked, installed: &BTreeMap<String, &Package>) -> bool {
    let version = release.version.as_deref();
    let stated = statements::about(&release.name, version);
    let mut bindings = stated.iter().filter_map(|one| one.fact.binding(version));
    bindings.any(|(name, versions)| {
        let own = installed.get(name).and_then(|one| version_in(one));
        own.is_some_and(|own| !versions.contains(&own))
    })
}

impl Queue<'_> {
    pub fn settle(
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

    pub fn make(&mut self, from: &Rc<Reached>, cost: u32, next: Move) -> Result<(), Error> {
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
            Move::Contemporary { name, user } => {
                let published = |release: &Locked| release.wheel.as_ref()?.uploaded;
                let version = packages.get(&user).and_then(|one| one.version.as_deref());
                let own = self.source.releases(&user, version)?;
                let own = own.iter().find(|one| one.version.as_deref() == version);
                let then = own.and_then(published);
                let was_there = |one: &&Locked| published(one).is_some() && published(one) <= then;
                let releases = self.source.releases(&name, None)?;
                let pin = releases
                    .iter()
                    .find(was_there)
                    .and_then(|one| format!("{name}=={}", one.version.as_ref()?).parse().ok());
                pin.map_or(Ok(()), |pin| self.make(from, cost, Move::Supply(vec![pin])))
            }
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
                let asked_for = self.case.additions.iter().find(|one| one.name == name);
                let exact =
                    asked_for.and_then(|one| one.versions.first().filter(|_| one.is_pinned()));
                if let Some(version) = exact.map(|exact| exact.version()).or(own.as_ref()) {
                    let version = version.clone().without_local().to_string();
                    releases.extend(unbuilt::of_publisher(&self.source, &name, &version));
                    releases.sort_by_key(|release| std::cmp::Reverse(version_of(release)));
                }
                let torch = packages.get("torch").filter(|_| name != "torch");
                releases.retain(|release| {
                    !torch.is_some_and(|torch| unbuilt::is_for_another(release, torch))
                });
                releases.retain(is_on_its_side);
                if name != replaces {
                    // Twins number their releases alike, so what is required of one holds for the other.
                    let edges = from.state.edges(&[], &self.case.question.conditions());
                    for edge in edges.iter().filter(|edge| edge.required.name == replaces) {
                        let versions = &edge.required.versions;
                        releases.retain(|one| {
                            version_of(one).is_some_and(|own| versions.contains(&own))
                        });
                    }
                }
                if direction == Direction::Newer {
                    releases.reverse();
                }
                // The one that is made for what is installed may be many releases away.
                releases.sort_by_cached_key(|release| is_bound_to_another(release, &packages));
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

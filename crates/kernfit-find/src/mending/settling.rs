//! Bringing the other packages in line with those that a move has changed.
//!
//! A package is opened to the resolver only if a requirement between it and a changed one is not met. So
//! what was inconsistent before, or is on no index, stays as it is.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use kernfit_model::{Package, PackageKind, Requirement, canonical};
use kernfit_packaging::{Locked, Source as Origin};
use kernfit_target::statements;

use super::{
    stack::Case,
    state::{Edge, State, version_in},
    twins,
};
use crate::{
    Error,
    search::{exclusions::version_of, source::Source},
};

/// Each round follows requirements one step further.
const MOST_ROUNDS: usize = 12;

pub(super) struct Settling<'a> {
    pub case: &'a Case<'a>,
    pub source: &'a Source,
    /// The state before the move.
    pub before: &'a State,
    /// What the move asks for beside the packages that it has placed.
    pub wanted: &'a [Requirement],
    /// The packages whose requirements have to be met although they have not changed.
    pub restored: &'a [String],
}

fn is_met(required: &Requirement, packages: &BTreeMap<String, &Package>, state: &State) -> bool {
    let admits = |package: &&Package| {
        version_in(package).is_none_or(|version| required.versions.contains(&version))
    };
    let is_source = || {
        state
            .changes
            .get(&required.name)
            .is_some_and(Option::is_some)
    };
    state.stood_in_for.contains_key(&required.name)
        || packages.get(&required.name).map_or_else(is_source, admits)
}

impl Settling<'_> {
    fn edges(&self, state: &State) -> Vec<Edge> {
        let asked = [&self.case.question.wanted, self.case.additions, self.wanted].concat();
        let mut edges = state.edges(&asked, &self.case.question.conditions());
        edges.extend(self.pins_of_extras(state));
        edges
    }

    /// No installer records which extras were asked for. One that pins a GPU package at just the installed
    /// release very likely was, so that package moves along with the one that has the extra.
    fn pins_of_extras(&self, state: &State) -> Vec<Edge> {
        let (packages, earlier) = (state.packages(), self.before.packages());
        let mut edges = Vec::new();
        for user in state.changes.keys() {
            let Some((now, then)) = packages.get(user).zip(earlier.get(user)) else {
                continue;
            };
            let was_followed = |pin: &&Requirement| {
                pin.is_pinned()
                    && earlier
                        .get(&pin.name)
                        .is_some_and(|one| one.is_about_gpus())
                    && is_met(pin, &earlier, self.before)
                    && then.requirements.iter().all(|one| one.name != pin.name)
            };
            for pin in then.extra_requirements.iter().filter(was_followed) {
                let is_its_successor =
                    |one: &&Requirement| one.name == pin.name && one.marker == pin.marker;
                let successor = now.extra_requirements.iter().find(is_its_successor);
                edges.extend(successor.map(|one| Edge {
                    user: user.clone(),
                    required: Requirement {
                        versions: one.versions.clone(),
                        ..Requirement::any(&one.name)
                    },
                }));
            }
        }
        edges
    }

    fn has_changed(&self, name: &str, state: &State) -> bool {
        state.changes.get(name) != self.before.changes.get(name)
    }

    /// `None` where no releases fit.
    pub fn settle(&self, mut state: State) -> Result<Option<State>, Error> {
        let earlier = self.before.packages();
        let was_met = |required: &Requirement| is_met(required, &earlier, self.before);
        let mut open: BTreeMap<_, _> = self
            .wanted
            .iter()
            .map(|one| (one.name.clone(), vec![one.clone()]))
            .collect();
        let mut is_resolved = open.is_empty();
        for _ in 0..MOST_ROUNDS {
            // What is required by a twin that will go, or by an extra that it asks for, no longer counts.
            let parted = self.without_losers(state.clone());
            let (packages, edges) = (state.packages(), self.edges(&parted));
            let touched = self.touched(&state, &edges);
            let is_unmet = |Edge { user, required }: &&Edge| {
                let matters = touched.contains(user)
                    || (self.has_changed(&required.name, &state)
                        && packages.contains_key(&required.name)
                        && was_met(required));
                (matters && (state.is_an_environment() || packages.contains_key(&required.name)))
                    && !is_met(required, &packages, &state)
                    && self.source.knows(&required.name)
            };
            for Edge { user, required } in edges.iter().filter(is_unmet) {
                let is_fixed = |name: &String| {
                    state.chosen.contains(name)
                        || packages
                            .get(name)
                            .is_some_and(|one| one.kind == PackageKind::Conda)
                };
                let comes_first =
                    self.has_changed(&required.name, &state) && !touched.contains(user);
                let line = match is_fixed(&required.name) || comes_first {
                    false => required.clone(),
                    true if is_fixed(user) || !self.source.knows(user) => return Ok(None),
                    // It goes the same way, since an ancient release may merely not state its bounds.
                    true => {
                        let version = |all: &BTreeMap<String, &Package>, name| {
                            all.get(name).and_then(|one| version_in(one))
                        };
                        let sign = if version(&packages, &required.name)
                            >= version(&earlier, &required.name)
                        {
                            ">"
                        } else {
                            "<"
                        };
                        let own = version(&earlier, user)
                            .map(|own| format!("{user}{sign}{}", own.without_local()));
                        own.and_then(|line| line.parse().ok())
                            .unwrap_or_else(|| Requirement::any(user))
                    }
                };
                let lines = open.entry(line.name.clone()).or_default();
                let line = if line.name == required.name
                    && !state.chosen.contains(user)
                    && self.has_changed(user, &state)
                {
                    // The resolver sees this requirement by itself, and may yet change its user.
                    Requirement::any(&line.name)
                } else {
                    line
                };
                is_resolved &= lines.contains(&line);
                lines.push(line);
            }
            if is_resolved {
                let is_stuck = edges.iter().any(|edge| is_unmet(&edge));
                return Ok((!is_stuck).then_some(parted));
            }
            let staying = edges.iter().filter(|edge| {
                !open.contains_key(&edge.user) && is_met(&edge.required, &packages, &state)
            });
            let limits = staying
                .filter(|edge| {
                    !self.has_changed(&edge.user, &state) || state.chosen.contains(&edge.user)
                })
                .map(|edge| edge.required.clone())
                .collect_vec();
            if !self.resolve(&mut state, &open, limits)? {
                return Ok(None);
            }
            is_resolved = true;
        }
        Ok(None)
    }

    /// The packages all of whose requirements count.
    fn touched(&self, state: &State, edges: &[Edge]) -> BTreeSet<String> {
        let changed = state
            .changes
            .keys()
            .filter(|name| self.has_changed(name, state));
        let mut waiting = changed.chain(self.restored).cloned().collect_vec();
        let mut touched = BTreeSet::new();
        while let Some(name) = waiting.pop() {
            let follows = |edge: &&Edge| {
                let leads_on = !edge.required.extras.is_empty()
                    || (!self.restored.is_empty() && !self.has_changed(&name, state));
                edge.user == name && leads_on
            };
            if touched.insert(name.clone()) {
                waiting.extend(
                    edges
                        .iter()
                        .filter(follows)
                        .map(|edge| edge.required.name.clone()),
                );
            }
        }
        touched
    }

    /// Installs a release of each `open` package. The user's pins and the `limits` of the packages that stay
    /// are given up only if nothing fits them, and so are the installed frameworks.
    fn resolve(
        &self,
        state: &mut State,
        open: &BTreeMap<String, Vec<Requirement>>,
        limits: Vec<Requirement>,
    ) -> Result<bool, Error> {
        let (packages, earlier) = (state.packages(), self.before.packages());
        // What an earlier round has brought is resolved anew.
        let stays = |name: &&String| {
            !open.contains_key(*name)
                && (earlier.contains_key(*name) || state.chosen.contains(*name))
        };
        let line = |required: &Requirement| {
            Requirement {
                extras: BTreeSet::new(),
                marker: None,
                ..required.clone()
            }
            .to_string()
        };
        let is_in_question = |required: &&Requirement| {
            !required.versions.is_empty()
                && (open.contains_key(&required.name) || !packages.contains_key(&required.name))
        };
        let limits = limits.iter().filter(is_in_question).map(line).collect_vec();
        let pins = self
            .case
            .question
            .wanted
            .iter()
            .filter(is_in_question)
            .map(line)
            .collect_vec();
        let wanted = open
            .values()
            .flatten()
            .map(Requirement::to_string)
            .unique()
            .collect_vec();
        let mut set = None;
        let attempts = [
            ([&limits[..], &pins].concat(), true),
            (pins, true),
            (Vec::new(), true),
            (Vec::new(), false),
        ];
        for (bounds, holds_frameworks) in attempts.into_iter().dedup() {
            let is_held = |name: &&String| {
                state.chosen.contains(*name)
                    || (holds_frameworks
                        && statements::framework_named(name) == Some(name.as_str()))
            };
            let (held, present): (BTreeSet<_>, BTreeSet<_>) = packages
                .keys()
                .filter(stays)
                .cloned()
                .partition(|name| is_held(&name));
            let exact = held.iter().filter_map(|name| {
                Some(format!(
                    "{name}=={}",
                    version_in(packages[name])?.without_local()
                ))
            });
            let constraints = bounds.into_iter().chain(exact).collect_vec();
            if let Ok(found) = self.source.beside(&wanted, &constraints, &held, &present)? {
                set = Some(
                    found
                        .into_iter()
                        .filter(|one| !held.contains(&one.name))
                        .collect_vec(),
                );
                break;
            }
        }
        // Where no release fits, the resolver takes a pre-release, which is often only an empty placeholder.
        let is_a_stopgap = |one: &Locked| {
            let own = earlier.get(&one.name).and_then(|own| version_in(own));
            own.zip(version_of(one)).is_some_and(|(own, new)| {
                new < own && new.any_prerelease() && !own.any_prerelease()
            })
        };
        let is_usable = |one: &Locked| {
            (one.wheel.is_some() || one.source == Origin::Plain) && !is_a_stopgap(one)
        };
        let Some(mut set) = set.filter(|set| set.iter().all(is_usable)) else {
            return Ok(false);
        };
        let is_left_over = |name: &&String| {
            !earlier.contains_key(*name)
                && !state.chosen.contains(*name)
                && set.iter().all(|one| one.name != **name)
        };
        let left_over = packages.keys().filter(is_left_over).cloned().collect_vec();
        set.retain(|one| {
            packages
                .get(&one.name)
                .is_none_or(|own| own.version != one.version)
        });
        for name in left_over {
            state.remove(&name, PackageKind::Python);
            state.changes.remove(&name);
        }
        for (release, wheel) in set.iter().zip(self.case.reader.each(&set)?) {
            state.install(release, wheel, PackageKind::Python);
        }
        Ok(true)
    }

    /// Of two twins with the same files one has to go. The old one does if a move chose the new one, or if
    /// all that required it have moved on or go too. This gives each that goes, with the one that stays.
    fn losers(&self, state: &State) -> Vec<(String, String)> {
        let (packages, earlier) = (state.packages(), self.before.packages());
        let is_shared = |module: &String| {
            let has_it = |one: &&&Package| one.python_code.modules.contains(module);
            packages.values().filter(has_it).count() > 2
        };
        let (old, new): (Vec<_>, Vec<_>) = packages
            .keys()
            .partition(|name| earlier.contains_key(*name));
        let mut pairs = old.into_iter().cartesian_product(new).collect_vec();
        pairs.retain(|(old, new)| {
            twins::collide((old, packages[*old]), (new, packages[*new]), is_shared)
        });
        let (mut now, then) = (self.edges(state), self.edges(self.before));
        let requires =
            |edges: &[Edge], name: &String| edges.iter().any(|edge| edge.required.name == *name);
        let gives_way = |(old, new): &(&String, &String), now: &[Edge]| {
            let [was_of_gpus, is_of_gpus] = [*old, *new].map(|name| packages[name].is_about_gpus());
            let has_moved_on = requires(&then, old) && !requires(now, old) && is_of_gpus;
            state.chosen.contains(*new) || has_moved_on || !was_of_gpus
        };
        let mut losers = Vec::new();
        while let Some(position) = pairs.iter().position(|pair| gives_way(pair, &now)) {
            let (old, new) = pairs.remove(position);
            now.retain(|edge| edge.user != *old);
            losers.push((old.clone(), new.clone()));
        }
        losers.extend(
            pairs
                .into_iter()
                .map(|(old, new)| (new.clone(), old.clone())),
        );
        losers
    }

    fn without_losers(&self, mut state: State) -> State {
        let earlier = self.before.packages();
        for (loser, winner) in self.losers(&state) {
            state.remove(&loser, PackageKind::Python);
            if !earlier.contains_key(&loser) {
                state.changes.remove(&loser);
            }
            state.stood_in_for.insert(canonical(&loser), winner);
        }
        state
    }
}

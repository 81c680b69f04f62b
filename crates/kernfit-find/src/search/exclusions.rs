//! The releases that are ruled out for good, because they fail whatever is installed beside them.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_catalogue::{self as catalogue, Reader, declared};
use kernfit_model::Requirement;
use kernfit_packaging::Locked;
use pep440_rs::Version;
use rayon::prelude::*;

use super::{
    bisection::count_too_new,
    obstacle::{self, Obstacle, Way},
    source::Source,
};
use crate::{Error, Question};

/// After this many releases in a row that predate the GPU, still older ones are not read.
const MOST_TOO_OLD: usize = 3;

/// A release that was ruled out.
#[derive(Clone, Debug)]
pub(crate) struct Excluded {
    pub obstacle: Obstacle,
    /// False where it lies between two releases that fail, and was not read itself.
    pub was_judged: bool,
    /// Whether this obstacle is the only kind that it has.
    pub is_the_only_one: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Exclusions {
    pub releases: Vec<Excluded>,
    /// As lines of a constraints file.
    pub constraints: Vec<String>,
    screened: BTreeSet<String>,
    too_old: BTreeMap<String, usize>,
    /// Bounds from the catalogue, which hold once a release that is newer than it is too new as well.
    known_bounds: BTreeMap<String, String>,
}

pub(crate) fn version_of(package: &Locked) -> Option<Version> {
    package.version.as_ref()?.parse().ok()
}

impl Exclusions {
    /// Whether every constraint admits every package of `set`.
    pub fn admit(&self, set: &[Locked]) -> bool {
        let admits_all = |bound: Requirement| {
            let meant = set.iter().filter(|package| package.name == bound.name);
            meant
                .filter_map(version_of)
                .all(|version| bound.versions.contains(&version))
        };
        self.constraints
            .iter()
            .filter_map(|line| line.parse().ok())
            .all(admits_all)
    }

    fn add(&mut self, obstacles: &[Obstacle], version: &str, was_judged: bool) {
        let obstacle = Obstacle {
            version: version.to_owned(),
            ..obstacles[0].clone()
        };
        self.constraints
            .push(format!("{}!={version}", obstacle.package));
        self.releases.push(Excluded {
            is_the_only_one: obstacles
                .iter()
                .all(|other| other.reason == obstacle.reason),
            obstacle,
            was_judged,
        });
    }

    /// Rules out every catalogued release of `package` that fails, which takes no download. That is
    /// left undone where the index has other builds of it than the catalogue.
    pub fn screen(&mut self, package: &Locked, question: &Question, reader: &Reader) {
        let (name, Some(version), Some(wheel)) =
            (&package.name, version_of(package), &package.wheel)
        else {
            return;
        };
        let is_another_build = version.is_local()
            || (catalogue::release(name, &version).is_some()
                && catalogue::entry_for(wheel).is_none());
        let is_described =
            reader.uses_catalogue() && question.system == Some("linux") && !is_another_build;
        if !is_described || !catalogue::covers(name) || !self.screened.insert(name.clone()) {
            return;
        }
        let mut ways = Vec::new();
        let judge = |release: &'static catalogue::Release| {
            (
                release,
                obstacle::of_wheel(release.inventory(), &question.gpus),
            )
        };
        for (release, obstacles) in catalogue::releases(name)
            .par_iter()
            .map(judge)
            .collect::<Vec<_>>()
        {
            if !obstacles.is_empty() {
                self.add(&obstacles, &release.version.to_string(), true);
            }
            ways.push((
                &release.version,
                obstacles.into_iter().next().map(|first| first.way),
            ));
        }
        // The releases between two that have left the GPU behind have done so too.
        let newest = ways.iter().take_while(|(_, way)| *way == Some(Way::Older));
        if let Some((first_too_new, _)) = newest.last() {
            let bound = format!("{name}<{first_too_new}");
            match version <= *ways[0].0 {
                true => self.constraints.push(bound),
                false => drop(self.known_bounds.insert(name.clone(), bound)),
            }
        }
        let is_hopeless =
            |(_, way): &&(_, Option<Way>)| matches!(way, Some(Way::Newer | Way::OtherBuild));
        let oldest: Vec<_> = ways.iter().rev().take_while(is_hopeless).collect();
        if ways.iter().all(|(_, way)| *way == Some(Way::OtherBuild)) {
            self.constraints.push(format!("{name}<0"));
        } else if let Some((newest, _)) = oldest.last().filter(|_| oldest.len() >= MOST_TOO_OLD) {
            self.constraints.push(format!("{name}>{newest}"));
        }
    }

    /// Rules out the release that `obstacles` are about, and those that can be told to fail like it.
    /// One that `is_pinned` moves only with the package that pins it, so its others are not read.
    pub fn rule_out(
        &mut self,
        obstacles: &[Obstacle],
        is_pinned: bool,
        question: &Question,
        source: &Source,
        reader: &Reader,
    ) -> Result<(), Error> {
        let Obstacle {
            package: name,
            version,
            way,
            ..
        } = &obstacles[0];
        self.add(obstacles, version, true);
        if *way == Way::Older {
            let stated = obstacles[0]
                .since
                .as_ref()
                .map(|first| format!("{name}<{first}"));
            if let Some(bound) = stated.or_else(|| self.known_bounds.remove(name)) {
                self.constraints.push(bound);
                return Ok(());
            }
            return match is_pinned {
                true => Ok(()),
                false => self.rule_out_too_new(obstacles, question, source, reader),
            };
        }
        let most = match way {
            Way::OtherBuild if declared::index_of(name).is_some() => 1,
            _ => MOST_TOO_OLD,
        };
        let failures = self.too_old.entry(name.clone()).or_default();
        *failures += 1;
        if *failures >= most {
            self.constraints.push(format!("{name}>{}", public(version)));
        }
        Ok(())
    }

    fn rule_out_too_new(
        &mut self,
        first: &[Obstacle],
        question: &Question,
        source: &Source,
        reader: &Reader,
    ) -> Result<(), Error> {
        let name = &first[0].package;
        let wanted = [question
            .wanted(name)
            .cloned()
            .unwrap_or_else(|| Requirement::any(name))];
        let mut older: Vec<Locked> = Vec::new();
        let mut judged = BTreeMap::new();
        let count = count_too_new(|position| {
            while older.len() <= position {
                let last = older.last().and_then(|package| package.version.as_ref());
                let below = format!("{name}<{}", public(last.unwrap_or(&first[0].version)));
                let constraints = [&self.constraints[..], &[below]].concat();
                match source
                    .resolve(&wanted, &constraints, true)?
                    .map(|mut set| set.pop())
                {
                    Ok(Some(package)) => older.push(package),
                    _ => return Ok::<_, Error>(None),
                }
            }
            let obstacles = obstacle::of_wheel(&reader.alone(&older[position])?, &question.gpus);
            let is_too_new = obstacles
                .first()
                .is_some_and(|obstacle| obstacle.way == Way::Older);
            judged.insert(position, obstacles);
            Ok(Some(is_too_new))
        })?;
        for (position, package) in older.iter().enumerate().take(count) {
            let (read_at, obstacles) = judged
                .range(position..)
                .next()
                .expect("the last that is too new was read");
            self.add(
                obstacles,
                package.version.as_deref().unwrap_or_default(),
                *read_at == position,
            );
        }
        Ok(())
    }
}

/// A version without its local part, which a bound may not have.
pub(crate) fn public(version: &str) -> &str {
    version.split('+').next().unwrap_or(version)
}

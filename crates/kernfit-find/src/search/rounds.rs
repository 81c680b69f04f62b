//! The rounds of the search.

use kernfit_catalogue::{self as catalogue, Reader};
use kernfit_judge::{Extent, Graph, Problem, judge};
use kernfit_model::{Inventory, Requirement};
use kernfit_packaging::Locked;
use kernfit_target::Verdict;
use pep440_rs::Version;

use super::{
    exclusions::{Exclusions, public, version_of},
    obstacle::{self, Obstacle, Way},
    source::Source,
};
use crate::{Error, Question};

/// Real questions take fewer than ten.
const MOST_ROUNDS: usize = 60;
/// How many releases back a release with machine code still counts as recent.
const RECENT_RELEASES: usize = 3;

/// A set that passes.
pub(crate) struct Found {
    pub set: Vec<Locked>,
    pub inventory: Inventory,
    /// The constraints that led to it.
    pub constraints: Vec<String>,
}

pub(crate) struct Search<'a> {
    question: &'a Question,
    source: Source,
    reader: &'a Reader,
    /// The named packages that have a wheel.
    wanted: Vec<Requirement>,
    /// The newest release of each named package, by itself.
    pub newest: Vec<Locked>,
    pub exclusions: Exclusions,
    /// What kept sets from passing whose packages each pass alone.
    pub mismatches: Vec<Obstacle>,
    /// The releases that work, and were passed over for one with machine code.
    pub compiled_first: Vec<Locked>,
    /// uv's words, where the requirements do not resolve even before anything is ruled out.
    pub unresolved: Option<String>,
}

/// A way to part packages that do not fit together.
struct Branch {
    constraints: Vec<String>,
    set: Option<Vec<Locked>>,
}

/// What judging a set brought.
enum Round {
    Passed(Inventory),
    /// More releases have been ruled out for good.
    Narrowed,
    Blocked(Obstacle),
}

impl<'a> Search<'a> {
    pub fn new(question: &'a Question, source: Source, reader: &'a Reader) -> Self {
        Self {
            question,
            source,
            reader,
            wanted: question.wanted.clone(),
            newest: Vec::new(),
            exclusions: Exclusions::default(),
            mismatches: Vec::new(),
            compiled_first: Vec::new(),
            unresolved: None,
        }
    }

    /// The named packages that an installer would build from source.
    pub fn without_wheel(&self) -> impl Iterator<Item = &Locked> {
        self.newest.iter().filter(|package| package.wheel.is_none())
    }

    /// The newest set that passes and meets `constraints`, with machine code if a recent one has it.
    pub fn run(&mut self, constraints: &[String]) -> Result<Option<Found>, Error> {
        match self.source.newest(&self.wanted)? {
            Ok(newest) => self.newest = newest,
            Err(explanation) => self.unresolved = Some(explanation),
        }
        let has_wheel = |wanted: &Requirement| {
            self.newest
                .iter()
                .any(|package| package.name == wanted.name && package.wheel.is_some())
        };
        self.wanted = self
            .wanted
            .iter()
            .filter(|wanted| has_wheel(wanted))
            .cloned()
            .collect();
        for package in &self.newest {
            self.exclusions.screen(package, self.question, self.reader);
        }
        if self.wanted.is_empty() {
            return Ok(None);
        }
        let Some(found) = self.newest_passing(constraints)? else {
            return Ok(None);
        };
        Ok(Some(self.with_machine_code(&found)?.unwrap_or(found)))
    }

    fn newest_passing(&mut self, constraints: &[String]) -> Result<Option<Found>, Error> {
        let mut open = vec![Branch {
            constraints: constraints.to_vec(),
            set: None,
        }];
        for _ in 0..MOST_ROUNDS {
            self.resolve(&mut open)?;
            let best = (0..open.len()).max_by_key(|position| self.newness(&open[*position]));
            let Some(Branch {
                constraints,
                set: Some(set),
            }) = best.map(|best| open.remove(best))
            else {
                return Ok(None);
            };
            match self.round(&set)? {
                Round::Passed(inventory) => {
                    return Ok(Some(Found {
                        set,
                        inventory,
                        constraints,
                    }));
                }
                Round::Narrowed => open.push(Branch {
                    constraints,
                    set: None,
                }),
                Round::Blocked(obstacle) => {
                    if let Way::Apart(ways) = &obstacle.way {
                        let branch = |way: &String| Branch {
                            constraints: [&constraints[..], std::slice::from_ref(way)].concat(),
                            set: None,
                        };
                        open.extend(
                            ways.iter()
                                .filter(|way| !constraints.contains(way))
                                .map(branch),
                        );
                    }
                    self.mismatches.push(obstacle);
                }
            }
        }
        Err(Error::Usage(format!(
            "no set passed in {MOST_ROUNDS} tries. Narrow the search with versions, such as 'torch<2.8'"
        )))
    }

    /// Gives each branch a set that is not ruled out, and drops those that have none.
    fn resolve(&mut self, open: &mut Vec<Branch>) -> Result<(), Error> {
        for branch in open.iter_mut() {
            if branch
                .set
                .as_ref()
                .is_none_or(|set| !self.exclusions.admit(set))
            {
                let constraints = [&self.exclusions.constraints[..], &branch.constraints].concat();
                let resolution = self.source.resolve(&self.wanted, &constraints, false)?;
                if constraints.is_empty() {
                    self.unresolved = resolution.clone().err();
                }
                branch.set = resolution.ok();
            }
        }
        let mut seen = Vec::new();
        open.retain(|branch| {
            let is_new = branch.set.is_some() && !seen.contains(&branch.set);
            seen.push(branch.set.clone());
            is_new
        });
        Ok(())
    }

    fn newness(&self, branch: &Branch) -> Vec<Option<Version>> {
        let version = |wanted: &Requirement| {
            version_of(
                branch
                    .set
                    .iter()
                    .flatten()
                    .find(|package| package.name == wanted.name)?,
            )
        };
        self.wanted.iter().map(version).collect()
    }

    /// Judges what costs least first: the catalogue, then the named wheels, and then the whole.
    fn round(&mut self, set: &[Locked]) -> Result<Round, Error> {
        let (question, reader) = (self.question, self.reader);
        for package in set {
            self.exclusions.screen(package, question, reader);
        }
        if !self.exclusions.admit(set) {
            return Ok(Round::Narrowed);
        }
        for package in set
            .iter()
            .filter(|package| question.wanted(&package.name).is_some())
        {
            let inventory = reader.alone(package)?;
            let obstacles = obstacle::of_wheel(&inventory, &question.gpus);
            if let Some(first) = obstacles.first() {
                if first.way == Way::Nowhere {
                    return Ok(Round::Blocked(first.clone()));
                }
                self.exclusions
                    .rule_out(&obstacles, false, question, &self.source, reader)?;
                return Ok(Round::Narrowed);
            }
            if let Some(bound) = before_its_gpu_code(package, &inventory) {
                self.exclusions.constraints.push(bound);
                return Ok(Round::Narrowed);
            }
        }
        let inventory = reader.environment(set, &question.names())?;
        let mut obstacles = obstacle::of_set(&inventory, &question.gpus);
        let is_its_own =
            |obstacle: &&Obstacle| !matches!(obstacle.way, Way::Apart(_) | Way::Nowhere);
        let Some(culprit) = obstacles
            .iter()
            .find(is_its_own)
            .map(|obstacle| obstacle.package.clone())
        else {
            return Ok(obstacles
                .into_iter()
                .next()
                .map_or(Round::Passed(inventory), Round::Blocked));
        };
        obstacles.retain(|obstacle| obstacle.package == culprit && is_its_own(&obstacle));
        let is_pinned = is_pinned(&inventory, &culprit);
        self.exclusions
            .rule_out(&obstacles, is_pinned, question, &self.source, reader)?;
        Ok(Round::Narrowed)
    }

    /// A recent set with machine code, where `found` has dropped that for an old GPU.
    fn with_machine_code(&mut self, found: &Found) -> Result<Option<Found>, Error> {
        let Some(mut package) = self.compiled_for_an_old_gpu(found) else {
            return Ok(None);
        };
        let wanted = [self
            .question
            .wanted(&package.name)
            .cloned()
            .unwrap_or_else(|| Requirement::any(&package.name))];
        let mut passed_over = Vec::new();
        for _ in 0..RECENT_RELEASES {
            let below = format!(
                "{}<{}",
                package.name,
                public(package.version.as_deref().unwrap_or_default())
            );
            let constraints = [&found.constraints[..], &[below]].concat();
            let Ok(Some(older)) = self
                .source
                .resolve(&wanted, &constraints, true)?
                .map(|mut set| set.pop())
            else {
                break;
            };
            passed_over.push(std::mem::replace(&mut package, older));
            if self.is_native(&self.reader.alone(&package)?) {
                let native = self
                    .newest_passing(&constraints)?
                    .filter(|other| self.is_native(&other.inventory));
                self.compiled_first
                    .extend(passed_over.into_iter().filter(|_| native.is_some()));
                return Ok(native);
            }
        }
        Ok(None)
    }

    fn is_native(&self, inventory: &Inventory) -> bool {
        let (graph, mut gpus) = (Graph::of(inventory), self.question.gpus.iter());
        gpus.all(|gpu| judge(&graph, gpu, Extent::Code).verdict == Verdict::Native)
    }

    /// An older release has no machine code for a GPU that is newer than all of this one's.
    fn compiled_for_an_old_gpu(&self, found: &Found) -> Option<Locked> {
        let graph = Graph::of(&found.inventory);
        let culprit = self.question.gpus.iter().find_map(|gpu| {
            let answer = judge(&graph, gpu, Extent::Code);
            answer.causes.iter().find_map(|cause| match &cause.problem {
                Problem::JitOnly(units)
                    if cause.verdict == Verdict::Jit && obstacle::has_newer_target(units, gpu) =>
                {
                    Some(cause.package?.canonical.clone())
                }
                _ => None,
            })
        })?;
        found
            .set
            .iter()
            .find(|package| package.name == culprit)
            .cloned()
    }
}

/// Whether another package of `inventory` requires exactly one release of `name`.
pub(crate) fn is_pinned(inventory: &Inventory, name: &str) -> bool {
    let mut requirements = inventory
        .all_packages()
        .flat_map(|package| &package.requirements);
    requirements.any(|required| required.name == name && required.is_pinned())
}

/// A resolver may escape a conflict by going back to a release from before the package had GPU code.
/// That passes, and is not what anybody wants.
fn before_its_gpu_code(package: &Locked, inventory: &Inventory) -> Option<String> {
    let oldest_known = catalogue::releases(&package.name).last()?;
    let version = version_of(package).filter(|version| *version < oldest_known.version)?;
    let has_lost_it = inventory.files().next().is_none()
        && Graph::of(oldest_known.inventory())
            .packages()
            .iter()
            .any(|package| package.has_own_kernels);
    has_lost_it.then(|| format!("{}>{}", package.name, version.without_local()))
}

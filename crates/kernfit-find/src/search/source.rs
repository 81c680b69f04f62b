//! Where resolved sets come from: uv, or without a network the catalogue.

use std::collections::BTreeSet;

use kernfit_catalogue::{self as catalogue, Reader, Release, declared::Build, with_dependencies};
use kernfit_model::{Requirement, marker::Conditions};
use kernfit_packaging::{Installing, Locked, ResolveError, Resolver};

use crate::{Error, Question};

#[derive(Clone)]
pub(crate) enum Source {
    Uv(Resolver),
    /// The catalogued releases that have a wheel for this Python.
    Catalogue(Option<String>),
    /// Without a network, on a system that the catalogue has no whole sets for.
    Nothing,
}

/// The packages that an installer would take, or else why there are none.
pub(crate) type Resolution = Result<Vec<Locked>, String>;

impl Source {
    /// The index, unless the network is forbidden.
    pub fn for_mending(question: &Question, reader: &Reader) -> Result<Self, Error> {
        Ok(match reader.options().offline {
            true if question.system == Some("linux") => Self::Catalogue(question.python.clone()),
            true => Self::Nothing,
            false => Self::Uv(Resolver::new(reader.options())?),
        })
    }

    pub fn installing(&self) -> Option<Installing> {
        match self {
            Self::Uv(resolver) => Some(resolver.installing()),
            _ => None,
        }
    }

    /// The same, but the index of `build` is asked first, unless that `is_out_of_reach`.
    pub fn of_build(&self, build: &Build, is_out_of_reach: bool) -> Result<Self, Error> {
        Ok(match self {
            Self::Uv(resolver) if !is_out_of_reach => {
                Self::Uv(resolver.asking_first(&build.address(), &build.index.packages, false)?)
            }
            _ => self.clone(),
        })
    }

    /// Whether the index of `build` answers. Where it lacks the build, the next one is asked, whose releases have no such label.
    pub fn reaches(&self, build: &Build) -> Result<bool, Error> {
        let Self::Uv(resolver) = self else {
            return Ok(false);
        };
        let probe = resolver.asking_first(&build.address(), &build.index.packages, true)?;
        let is_of_the_build = |package: &Locked| {
            package
                .version
                .iter()
                .any(|own| own.ends_with(&format!("+{}", build.label)))
        };
        Ok(probe
            .releases(build.index.lead(), None)
            .is_ok_and(|all| all.iter().any(is_of_the_build)))
    }

    /// Whether it can say anything of the package `name`. The catalogue leaves plain packages to the installer.
    pub fn knows(&self, name: &str) -> bool {
        match self {
            Self::Uv(_) => true,
            Self::Catalogue(_) => !catalogue::releases(name).is_empty(),
            Self::Nothing => false,
        }
    }

    /// Those with a wheel, the newest first. The `installed` one is among them even if it is yanked.
    pub fn releases(&self, name: &str, installed: Option<&str>) -> Result<Vec<Locked>, Error> {
        Ok(match self {
            Self::Uv(resolver) => resolver.releases(name, installed)?,
            Self::Catalogue(python) => {
                let all = catalogue::releases(name).iter();
                all.filter(|one| one.is_for_python(python.as_deref()))
                    .map(Release::locked)
                    .collect()
            }
            Self::Nothing => Vec::new(),
        })
    }

    /// What `release` requires, without a download of its wheel. `None` where no installer would take it.
    pub fn requirements(
        &self,
        release: &Locked,
        conditions: &Conditions,
    ) -> Result<Option<Vec<Requirement>>, Error> {
        match (release.wheel.as_ref().and_then(catalogue::entry_for), self) {
            (None, Self::Uv(resolver)) => Ok(outcome(resolver.requirements(release))?.ok()),
            (entry, _) => {
                let all = entry.iter().flat_map(|entry| &entry.package().requirements);
                Ok(Some(
                    all.filter(|one| conditions.meet(one.marker.as_deref()) == Ok(true))
                        .cloned()
                        .collect(),
                ))
            }
        }
    }

    /// What `wanted` adds to an environment that has the `held` packages as `constraints` pin them, and the `present` ones.
    pub fn beside(
        &self,
        wanted: &[String],
        constraints: &[String],
        held: &BTreeSet<String>,
        present: &BTreeSet<String>,
    ) -> Result<Resolution, Error> {
        if let Self::Uv(resolver) = self {
            return outcome(resolver.resolve_beside(wanted, constraints, held, present));
        }
        let named = held
            .iter()
            .filter(|name| catalogue::covers(name))
            .chain(wanted);
        let wanted: Vec<_> = named.flat_map(|line| line.parse::<Requirement>()).collect();
        let is_new = |one: &Locked| {
            !present.contains(&one.name) && wanted.iter().any(|own| own.name == one.name)
        };
        let lookup = Lookup::new(&wanted, constraints, self.python(), Ties::BetweenTheNamed);
        Ok(lookup
            .set(&wanted)
            .map(|set| set.into_iter().filter(is_new).collect()))
    }

    fn python(&self) -> Option<&str> {
        match self {
            Self::Catalogue(python) => python.as_deref(),
            _ => None,
        }
    }

    /// The newest release of each, with no regard to the others. One that is only source code has no wheel.
    pub fn newest(&self, wanted: &[Requirement]) -> Result<Resolution, Error> {
        match self {
            Self::Uv(resolver) => outcome(resolver.resolve(&lines(wanted), true)),
            _ => self.resolve(wanted, &[], true),
        }
    }

    /// The newest wheels that fit together and meet `constraints`.
    pub fn resolve(
        &self,
        wanted: &[Requirement],
        constraints: &[String],
        no_deps: bool,
    ) -> Result<Resolution, Error> {
        if let Self::Uv(resolver) = self {
            return outcome(resolver.resolve_wheels(&lines(wanted), constraints, no_deps));
        }
        let ties = if no_deps { Ties::None } else { Ties::All };
        Ok(Lookup::new(wanted, constraints, self.python(), ties).set(wanted))
    }
}

fn lines(wanted: &[Requirement]) -> Vec<String> {
    wanted.iter().map(Requirement::to_string).collect()
}

fn outcome<T>(result: Result<T, ResolveError>) -> Result<Result<T, String>, Error> {
    match result {
        Ok(set) => Ok(Ok(set)),
        Err(ResolveError::NoSolution(explanation)) => Ok(Err(explanation)),
        Err(error) => Err(error.into()),
    }
}

/// Which requirements a lookup follows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ties {
    None,
    BetweenTheNamed,
    All,
}

/// Pairs up the few packages that the catalogue covers. All the rest is what uv once chose for those.
struct Lookup<'a> {
    bounds: Vec<Requirement>,
    python: Option<&'a str>,
    ties: Ties,
}

impl<'a> Lookup<'a> {
    fn new(
        wanted: &[Requirement],
        constraints: &[String],
        python: Option<&'a str>,
        ties: Ties,
    ) -> Self {
        let constraints = constraints.iter().flat_map(|line| line.parse());
        Self {
            bounds: wanted.iter().cloned().chain(constraints).collect(),
            python,
            ties,
        }
    }

    fn set(&self, wanted: &[Requirement]) -> Resolution {
        let has_a_release = |one: &Requirement| {
            catalogue::releases(&one.name)
                .iter()
                .any(|release| self.admits(release))
        };
        let names = wanted.iter().map(|one| one.name.as_str()).collect();
        let set = wanted
            .iter()
            .all(has_a_release)
            .then(|| self.complete(Vec::new(), names))
            .flatten();
        let set = set.ok_or("no releases in kernfit's catalogue fit together")?;
        Ok(set.iter().map(|release| release.locked()).collect())
    }

    fn admits(&self, release: &Release) -> bool {
        let mut bounds = self
            .bounds
            .iter()
            .filter(|bound| bound.name == release.name);
        release.is_for_python(self.python)
            && bounds.all(|bound| bound.versions.contains(&release.version))
    }

    /// `chosen` with a release of each of the `open` packages, and of what those require.
    fn complete(
        &self,
        chosen: Vec<&'static Release>,
        mut open: Vec<&str>,
    ) -> Option<Vec<&'static Release>> {
        open.retain(|name| chosen.iter().all(|release| release.name != *name));
        let Some(name) = open.first() else {
            let set = if self.ties != Ties::All {
                chosen
            } else {
                with_dependencies(chosen)
            };
            return set
                .iter()
                .all(|release| self.admits(release))
                .then_some(set);
        };
        let fits = |release: &&Release| {
            let fits_beside = |other: &&Release| {
                release.admits(other.name, &other.version)
                    && other.admits(release.name, &release.version)
            };
            self.admits(release) && (self.ties == Ties::None || chosen.iter().all(fits_beside))
        };
        catalogue::releases(name)
            .iter()
            .filter(fits)
            // Libraries hardly limit each other, and trying every combination of them would never end.
            .take(if catalogue::covers(name) {
                usize::MAX
            } else {
                1
            })
            .find_map(|release| {
                let required = release.brings().map(|brought| brought.name);
                let required =
                    required.filter(|name| self.ties == Ties::All && catalogue::covers(name));
                self.complete(
                    [&chosen[..], &[release]].concat(),
                    open.iter().copied().chain(required).collect(),
                )
            })
    }
}

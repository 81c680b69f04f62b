//! Where resolved sets come from: uv, or without a network the catalogue.

use kernfit_catalogue::{self as catalogue, Release, with_dependencies};
use kernfit_model::Requirement;
use kernfit_packaging::{Locked, ResolveError, Resolver};

use crate::Error;

#[derive(Clone)]
pub(crate) enum Source {
    Uv(Resolver),
    /// The catalogued releases that have a wheel for this Python.
    Catalogue(Option<String>),
}

/// The packages that an installer would take, or else why there are none.
pub(crate) type Resolution = Result<Vec<Locked>, String>;

impl Source {
    /// The newest release of each, with no regard to the others. One that is only source code has no wheel.
    pub fn newest(&self, wanted: &[Requirement]) -> Result<Resolution, Error> {
        match self {
            Self::Uv(resolver) => outcome(resolver.resolve(&lines(wanted), true)),
            Self::Catalogue(_) => self.resolve(wanted, &[], true),
        }
    }

    /// The newest wheels that fit together and meet `constraints`.
    pub fn resolve(
        &self,
        wanted: &[Requirement],
        constraints: &[String],
        no_deps: bool,
    ) -> Result<Resolution, Error> {
        let python = match self {
            Self::Uv(resolver) => {
                return outcome(resolver.resolve_wheels(&lines(wanted), constraints, no_deps));
            }
            Self::Catalogue(python) => python.as_deref(),
        };
        let mut bounds = wanted.to_vec();
        bounds.extend(
            constraints
                .iter()
                .filter_map(|line| line.parse::<Requirement>().ok()),
        );
        let lookup = Lookup {
            bounds,
            python,
            no_deps,
        };
        let names = wanted.iter().map(|wanted| wanted.name.as_str()).collect();
        let set = lookup
            .complete(Vec::new(), names)
            .map(|set| set.iter().map(|release| release.locked()).collect());
        Ok(set.ok_or_else(|| "no releases in kernfit's catalogue fit together".to_owned()))
    }
}

fn lines(wanted: &[Requirement]) -> Vec<String> {
    wanted.iter().map(Requirement::to_string).collect()
}

fn outcome(result: Result<Vec<Locked>, ResolveError>) -> Result<Resolution, Error> {
    match result {
        Ok(set) => Ok(Ok(set)),
        Err(ResolveError::NoSolution(explanation)) => Ok(Err(explanation)),
        Err(error) => Err(error.into()),
    }
}

/// Pairs up the few packages that the catalogue covers. All the rest is what uv once chose for those.
struct Lookup<'a> {
    bounds: Vec<Requirement>,
    python: Option<&'a str>,
    no_deps: bool,
}

impl Lookup<'_> {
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
            let set = if self.no_deps {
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
            self.admits(release) && (self.no_deps || chosen.iter().all(fits_beside))
        };
        catalogue::releases(name)
            .iter()
            .filter(fits)
            .find_map(|release| {
                let required = release.brings().map(|brought| brought.name);
                let required = required.filter(|name| !self.no_deps && catalogue::covers(name));
                self.complete(
                    [&chosen[..], &[release]].concat(),
                    open.iter().copied().chain(required).collect(),
                )
            })
    }
}

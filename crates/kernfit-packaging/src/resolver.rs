//! From requirements to the files that an installer would take.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use itertools::Itertools;
use kernfit_model::{Requirement, canonical};
use kernfit_report::{Finding, rules, secrets::without_secrets};
use kernfit_scan::Progress;

use crate::{
    error::ResolveError,
    index::{Candidate, Fetcher, FirstIndex, Indexes},
    locked::{Locked, RemoteWheel},
    options::Options,
    requirement::Wanted,
    settings::{Index, Installing, Origin},
    solver::{self, Problem, SealedUv},
};

/// Resolves requirements for one Python and platform, with one installer's settings. It asks each
/// index for a package only once.
#[derive(Clone)]
pub struct Resolver {
    indexes: Arc<Indexes>,
    skip: Vec<String>,
    program: Option<PathBuf>,
    /// It is started when it is first needed, and has one folder to work in.
    uv: Arc<OnceLock<Result<Mutex<SealedUv>, ResolveError>>>,
    progress: Arc<Progress>,
}

impl Resolver {
    /// For the target of `options`, with the settings of the user's installer.
    pub fn new(options: &Options) -> Result<Self, ResolveError> {
        Ok(Self {
            indexes: Arc::new(Indexes::of(options)?),
            skip: options.skip.iter().map(|name| canonical(name)).collect(),
            program: options.uv.clone(),
            uv: Arc::default(),
            progress: Arc::clone(&options.scan.progress),
        })
    }

    /// The same, but the index at `address` is asked first for `packages` and for what those require.
    /// No other name is sent there. One that `is_impatient` gives up at the first failure.
    pub fn asking_first(
        &self,
        address: &str,
        packages: &[&str],
        is_impatient: bool,
    ) -> Result<Self, ResolveError> {
        let index = Index::new(address, Path::new(""), &Origin::Flag);
        let mut index = index.map_err(ResolveError::BadQuestion)?;
        index.ignored_statuses.push(403);
        let own = &self.indexes;
        let fetcher = Fetcher {
            is_impatient,
            ..own.fetcher.clone()
        };
        let mut settings = own.settings.clone();
        settings.trust(&index);
        let mut indexes = Indexes::new(settings, own.target.clone(), fetcher);
        let packages = Mutex::new(packages.iter().map(|name| canonical(name)).collect());
        indexes.first = Some(FirstIndex { index, packages });
        Ok(Self {
            indexes: Arc::new(indexes),
            ..self.clone()
        })
    }

    /// One that sees only the files which the page at `address` links to, and gives up at the first failure.
    pub fn only_at(&self, address: &str) -> Result<Self, ResolveError> {
        let mut page =
            Index::new(address, Path::new(""), &Origin::Flag).map_err(ResolveError::BadQuestion)?;
        let own = &self.indexes;
        let fetcher = Fetcher {
            is_impatient: true,
            ..own.fetcher.clone()
        };
        let mut settings = own.settings.clone();
        settings.trust(&page);
        page.is_flat = true;
        (settings.links, settings.has_no_index) = (vec![page], true);
        Ok(Self {
            indexes: Arc::new(Indexes::new(settings, own.target.clone(), fetcher)),
            ..self.clone()
        })
    }

    /// The further indexes that the answers so far have had to do without.
    pub(crate) fn unreached(&self) -> Vec<String> {
        self.indexes
            .unreached()
            .into_iter()
            .map(Index::to_string)
            .collect()
    }

    /// Every file of the package `name`, whichever Python and platform it is for.
    pub fn files(&self, name: &str) -> Result<Vec<RemoteWheel>, ResolveError> {
        let settings = &self.indexes.settings;
        let indexes = [settings.indexes(), settings.links.clone()].concat();
        self.indexes
            .files(name, &indexes)
            .map_err(ResolveError::Failed)
    }

    /// What a command needs so that it installs from the same indexes.
    pub fn installing(&self) -> Installing {
        self.indexes.settings.installing()
    }

    /// A note on the settings that had no effect, and on the files of `set` that the other installer
    /// may not choose.
    pub fn note(&self, set: &[Locked]) -> Option<Finding> {
        let settings = &self.indexes.settings;
        let choices = set
            .iter()
            .filter_map(|package| package.other_choice.clone());
        let mut sentences: Vec<_> = settings.remarks.iter().cloned().chain(choices).collect();
        let (own, other) = (settings.installer, settings.installer.other());
        let first = (!sentences.is_empty()).then(|| sentences.remove(0))?;
        let message = format!("The answer is about the files that {own} would install. {first}");
        let fix = format!("If you install with {other}, add --installer {other}.");
        Some(Finding::new(rules::INSTALLER_CHOICE, message, fix).with_details(sentences))
    }

    /// What an installer would take for these names with versions, in the order of the names. What a
    /// package without a wheel requires is among them as far as its source code states that.
    pub fn resolve(
        &self,
        requirements: &[String],
        no_deps: bool,
    ) -> Result<Vec<Locked>, ResolveError> {
        self.resolve_parsed(&parsed(requirements)?, no_deps)
    }

    pub(crate) fn resolve_parsed(
        &self,
        requirements: &[Wanted],
        no_deps: bool,
    ) -> Result<Vec<Locked>, ResolveError> {
        self.solve(self.problem(requirements, &[], no_deps)?)
    }

    /// Like [`Self::resolve`], but the packages of `requirements` and `constraints` must have wheels,
    /// if need be those of older releases.
    pub fn resolve_wheels(
        &self,
        requirements: &[String],
        constraints: &[String],
        no_deps: bool,
    ) -> Result<Vec<Locked>, ResolveError> {
        let (requirements, constraints) = (parsed(requirements)?, parsed(constraints)?);
        let mut problem = self.problem(&requirements, &constraints, no_deps)?;
        let named = requirements.into_iter().chain(constraints);
        problem.wheels_only = named.map(|requirement| requirement.name.clone()).collect();
        self.solve(problem)
    }

    /// What `wanted` adds to an environment. Of that, the `held` packages are there in the releases that
    /// `constraints` pin, and the `present` ones are not looked at.
    pub fn resolve_beside(
        &self,
        wanted: &[String],
        constraints: &[String],
        held: &BTreeSet<String>,
        present: &BTreeSet<String>,
    ) -> Result<Vec<Locked>, ResolveError> {
        let mut problem = self.problem(&parsed(wanted)?, &parsed(constraints)?, false)?;
        problem.left_out.extend(present.iter().cloned());
        problem.wheels_only = wanted.iter().map(|line| canonical(line)).collect();
        problem.held.clone_from(held);
        self.solve(problem)
    }

    /// The releases of `name` that have a wheel for the target, the newest first. A yanked one or a
    /// pre-release is among them only if it is the `installed` one.
    pub fn releases(
        &self,
        name: &str,
        installed: Option<&str>,
    ) -> Result<Vec<Locked>, ResolveError> {
        let listed = self.indexes.listed(name).map_err(ResolveError::Failed)?;
        let is_offered = |file: &&Candidate| {
            let is_usual = !file.link.is_yanked && !file.version.any_prerelease();
            file.is_wheel() && (is_usual || installed == Some(&file.version.to_string()))
        };
        let locked = |file: &Candidate| {
            let mut wheel = file.wheel().map_err(ResolveError::Failed)?;
            let siblings = listed
                .candidates
                .iter()
                .filter(|one| one.version == file.version);
            wheel.among(siblings.map(|one| &*one.link.file_name));
            Ok(Locked {
                name: name.to_owned(),
                version: Some(file.version.to_string()),
                wheel: Some(wheel),
                ..Locked::default()
            })
        };
        let files = listed.candidates.iter().filter(is_offered);
        files
            .dedup_by(|one, other| one.version == other.version)
            .map(locked)
            .collect()
    }

    /// What one of those requires without any extra. That takes only its metadata.
    pub fn requirements(&self, release: &Locked) -> Result<Vec<Requirement>, ResolveError> {
        let listed = self
            .indexes
            .listed(&release.name)
            .map_err(ResolveError::Failed)?;
        let is_it = |file: &&Candidate| {
            release
                .wheel
                .iter()
                .any(|wheel| wheel.file_name == file.link.file_name)
        };
        let metadata = listed
            .candidates
            .iter()
            .find(is_it)
            .map(|file| self.indexes.metadata(file));
        let metadata = metadata
            .transpose()
            .map_err(ResolveError::Failed)?
            .unwrap_or_default();
        let needs = solver::needs_of(&metadata, &self.indexes).map_err(ResolveError::NoSolution)?;
        Ok(needs
            .get(&None)
            .into_iter()
            .flatten()
            .map(|one| Requirement::clone(one))
            .collect())
    }

    fn problem(
        &self,
        requirements: &[Wanted],
        constraints: &[Wanted],
        no_deps: bool,
    ) -> Result<Problem, ResolveError> {
        let settings = &self.indexes.settings;
        let conditions = self.indexes.target.conditions(BTreeSet::new());
        let applying = |lists: &[&[Wanted]]| {
            let mut applying = Vec::new();
            for requirement in lists.iter().copied().flatten() {
                let applies = requirement.applies(&conditions);
                if applies.map_err(ResolveError::BadQuestion)? {
                    applying.push(requirement.clone());
                }
            }
            Ok(applying)
        };
        let mut problem = Problem {
            constraints: applying(&[constraints, &settings.constraints])?,
            overrides: applying(&[&settings.overrides])?,
            left_out: self.skip.iter().cloned().collect(),
            no_deps,
            ..Problem::default()
        };
        // A constraint that names source code says where that package comes from, like an override.
        let sources = problem.constraints.extract_if(.., |one| one.is_source());
        problem.overrides.extend(sources);
        problem.requirements = problem.overridden(&applying(&[requirements, &settings.further])?);
        let sources = problem.requirements.iter().filter(|one| one.is_source());
        problem
            .left_out
            .extend(sources.map(|source| source.name.clone()));
        problem.out_of_reach = self.indexes.out_of_reach(&problem.requirements);
        problem.out_of_reach.retain(|name, _| {
            let mut own = problem.requirements.iter().filter(|one| one.name == *name);
            !problem.left_out.contains(name) && own.all(Wanted::is_from_an_index)
        });
        problem
            .left_out
            .extend(problem.out_of_reach.keys().cloned());
        Ok(problem)
    }

    fn solve(&self, problem: Problem) -> Result<Vec<Locked>, ResolveError> {
        let cache = self.indexes.fetcher.cache.as_ref();
        let start = || {
            let spare = cache.and_then(|cache| cache.folder().parent());
            SealedUv::new(self.program.as_deref(), spare, &self.progress).map(Mutex::new)
        };
        let uv = self.uv.get_or_init(start).as_ref().map_err(Clone::clone)?;
        let uv = uv.lock().unwrap_or_else(PoisonError::into_inner);
        let solved = solver::solve(&self.indexes, problem, &uv);
        let _ = cache.map(kernfit_scan::Cache::prune);
        solved
    }
}

pub(crate) fn parsed(lines: &[impl AsRef<str>]) -> Result<Vec<Wanted>, ResolveError> {
    let parse = |line: &str| {
        let wanted = Requirement::of_argument(line).and_then(Wanted::new);
        wanted.map_err(|cause| format!("`{}` is not understood: {cause}", without_secrets(line)))
    };
    let all: Result<_, _> = lines.iter().map(AsRef::as_ref).map(parse).collect();
    all.map_err(ResolveError::BadQuestion)
}

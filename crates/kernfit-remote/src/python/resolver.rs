//! Resolving requirements with uv, and telling which packages an installer would build from source.
//!
//! Held to wheels, uv fails where a package has none, and goes back to any older release that has
//! one. Either way the package is taken out of the question, and comes back without a wheel.

use std::{collections::BTreeSet, path::PathBuf};

use kernfit_scan::canonical;

use super::{
    error::ResolveError,
    locked::Locked,
    requirements::{self, Wanted},
    settings::Resolver,
    target::{self, Target},
    uv::{self, Question, Solution},
};
use crate::http::without_secrets;

impl Resolver {
    /// Its Python version and platform.
    pub fn target(&self) -> Result<Target, ResolveError> {
        let python = self
            .python
            .clone()
            .or_else(|| target::version_in(&self.environment()));
        let python =
            python.ok_or_else(|| ResolveError::BadQuestion(target::NO_PYTHON.to_owned()))?;
        Target::new(Some(&python), self.platform.as_deref()).map_err(ResolveError::BadQuestion)
    }

    /// The folders that hold the packages of its interpreter, or else of the active environment.
    pub fn environment(&self) -> Vec<PathBuf> {
        let named = self.interpreter.as_deref();
        named.map_or_else(
            kernfit_scan::active_environment,
            kernfit_scan::environment_of,
        )
    }

    /// What an installer would take, in the order of the names. What a package without a wheel
    /// requires is not known, and so is not among them.
    pub fn resolve(
        &self,
        requirements: &[String],
        constraints: &[String],
        no_deps: bool,
    ) -> Result<Vec<Locked>, ResolveError> {
        let target = &self.target()?;
        let (requirements, mut from_source) = split_off_source(requirements, target)?;
        let names = self
            .skip
            .iter()
            .chain(from_source.iter().map(|package| &package.name));
        let is_a_name = |name: &&String| {
            name.starts_with(char::is_alphanumeric) && !name.contains(['/', '\\', '+'])
        };
        let mut question = Question {
            resolver: self,
            target,
            requirements,
            constraints: split_off_source(constraints, target)?.0,
            excluded: names
                .filter(is_a_name)
                .map(|name| canonical(name))
                .collect(),
            no_deps,
        };
        let mut packages = Vec::new();
        if !question.requirements.is_empty() {
            question.ensure_builds_nothing()?;
            let left_out = question.excluded.clone();
            packages = solve(&mut question)?;
            from_source.extend(question.excluded.difference(&left_out).map(|name| Locked {
                name: name.clone(),
                version: pinned_version(name, &question.requirements),
                wheel: None,
                is_the_project: false,
            }));
        }
        packages.extend(from_source);
        packages.sort_by(|first, second| first.name.cmp(&second.name));
        Ok(packages)
    }

    /// Like [`Self::resolve`], but the packages of `requirements` and `constraints` must have wheels,
    /// if need be those of older releases. The lines are names with versions, and nothing else.
    pub fn resolve_wheels(
        &self,
        requirements: &[String],
        constraints: &[String],
        no_deps: bool,
    ) -> Result<Vec<Locked>, ResolveError> {
        let mut question = Question {
            resolver: self,
            target: &self.target()?,
            requirements: requirements.to_vec(),
            constraints: constraints.to_vec(),
            excluded: self.skip.iter().map(|name| canonical(name)).collect(),
            no_deps,
        };
        question.ensure_builds_nothing()?;
        let named: BTreeSet<_> = requirements
            .iter()
            .chain(constraints)
            .map(|line| canonical(line))
            .collect();
        let mut from_source = Vec::new();
        loop {
            let explanation = match question.ask() {
                Ok(solution) => return Ok([solution.packages, from_source].concat()),
                Err(ResolveError::NoSolution(explanation)) => explanation,
                Err(error) => return Err(error),
            };
            let mut blamed = uv::blamed(&explanation);
            blamed.retain(|name| !named.contains(name) && question.excluded.insert(name.clone()));
            if blamed.is_empty() {
                return Err(ResolveError::NoSolution(explanation));
            }
            from_source.extend(blamed.into_iter().map(|name| Locked {
                name,
                version: None,
                wheel: None,
                is_the_project: false,
            }));
        }
    }
}

fn split_off_source(
    lines: &[String],
    target: &Target,
) -> Result<(Vec<String>, Vec<Locked>), ResolveError> {
    let (mut resolvable, mut from_source) = (Vec::new(), Vec::new());
    for line in lines {
        let wanted = requirements::classify(line.trim(), target);
        match wanted.map_err(|cause| ResolveError::BadQuestion(without_secrets(&cause)))? {
            Wanted::Resolvable => resolvable.push(line.clone()),
            Wanted::Source(package) => from_source.push(package),
            Wanted::Nothing => {}
        }
    }
    Ok((resolvable, from_source))
}

fn pinned_version(name: &str, requirements: &[String]) -> Option<String> {
    let line = requirements.iter().find(|line| canonical(line) == name)?;
    let version = line.split(';').next()?.split_once("==")?.1.trim();
    version
        .parse::<pep440_rs::Version>()
        .is_ok()
        .then(|| version.to_owned())
}

/// Adds to the excluded packages of `question` until the rest resolves as it would for an installer.
fn solve(question: &mut Question<'_>) -> Result<Vec<Locked>, ResolveError> {
    let mut cleared = BTreeSet::new();
    loop {
        let from_source = match question.ask() {
            Ok(solution) => {
                let suspects: Vec<_> = solution
                    .passed_over
                    .iter()
                    .filter(|name| {
                        !question.excluded.contains(*name) && cleared.insert(name.to_string())
                    })
                    .collect();
                let mut from_source = Vec::new();
                for name in suspects {
                    from_source
                        .extend(is_held_back(name, question, &solution)?.then(|| name.clone()));
                }
                if from_source.is_empty() {
                    return Ok(solution.packages);
                }
                from_source
            }
            Err(ResolveError::NoSolution(text)) => {
                let mut blamed = uv::blamed(&text);
                blamed.retain(|name| !question.excluded.contains(name));
                if blamed.is_empty() {
                    return Err(ResolveError::NoSolution(text));
                }
                blamed
            }
            Err(error) => return Err(error),
        };
        question.excluded.extend(from_source);
    }
}

/// Whether `solution` has an old release of `name`, or avoids it, only for want of a wheel.
fn is_held_back(
    name: &str,
    question: &Question<'_>,
    solution: &Solution,
) -> Result<bool, ResolveError> {
    let mut changed = question.clone();
    let chosen = solution
        .packages
        .iter()
        .find(|package| package.name == name);
    let version = chosen.and_then(|package| package.version.as_ref()?.split('+').next());
    let newer = version.map(|version| format!("{name}>{version}"));
    match &newer {
        Some(newer) => changed.constraints.push(newer.clone()),
        None => drop(changed.excluded.insert(name.to_owned())),
    }
    match changed.ask() {
        Ok(other) => Ok(chosen.is_none() && other.packages != solution.packages),
        Err(ResolveError::NoSolution(text)) => {
            let lacks_wheel = uv::blamed(&text).iter().any(|blamed| blamed == name);
            match newer.filter(|_| lacks_wheel) {
                Some(newer) => Ok(!question.is_for_later_python(newer)?),
                None => Ok(lacks_wheel),
            }
        }
        Err(error) => Err(error),
    }
}

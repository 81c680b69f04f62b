//! What GPU packages ask of each other, and what they have done to each other's files.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use kernfit_model::Requirement;
use kernfit_report::Severity;
use kernfit_target::{
    Gpu, Vendor, Verdict, nvidia,
    statements::{Fact, release_of},
};
use pep440_rs::{Operator, Version, VersionSpecifier, VersionSpecifiers};

use crate::{Cause, Graph, Held, Member, Problem, Role, Scope, standing::Standings};

/// The requirements of `package` that rule out an installed GPU package. Where it `is_proven` to load
/// with that package all the same, they are warnings.
pub(crate) fn conflicts<'a>(
    package: &'a Member,
    graph: &'a Graph,
    is_proven: impl Fn(&Member) -> bool,
) -> Vec<Cause<'a>> {
    // A name stands on several lines where its versions depend on a platform that is not known.
    let mut wanted: BTreeMap<&str, Vec<VersionSpecifiers>> = BTreeMap::new();
    for Requirement { name, versions, .. } in package.applying_requirements() {
        wanted.entry(name).or_default().push(versions.clone());
    }
    // An extra is the only place where some frameworks say which release they were built with.
    let has_a_floor = |other: &Member| other.facts().contains(&Fact::NeverOlderThanBuilt);
    for Requirement { name, versions, .. } in &package.extra_requirements {
        if graph.named(name).any(has_a_floor) {
            wanted.entry(name).or_insert(vec![versions.clone()]);
        }
    }
    let mut exact = Vec::new();
    for fact in package.facts() {
        if let Some((name, versions)) = fact.binding(package.version.as_deref()) {
            wanted.insert(name, vec![versions]);
            exact.push(name);
        }
    }
    let conflict = |(name, ranges): (&str, Vec<VersionSpecifiers>)| {
        let installed = outside_of(&ranges, name, package, graph)?;
        let is_too_old = has_a_floor(installed) && is_of_an_earlier_minor(installed, &ranges[0]);
        let is_required = package.requirements.iter().any(|one| one.name == name);
        let severity = if exact.contains(&name) || is_too_old {
            Severity::Error
        } else if !is_required {
            return None;
        } else if (installed.framework.is_some() || installed.is_toolkit) && is_proven(installed) {
            Severity::Warning
        } else {
            gravity(installed, &ranges[0])?
        };
        let versions = ranges[0].clone();
        let problem = Problem::Conflict {
            installed,
            versions,
            is_too_old,
        };
        Some(Cause::new(problem).with_severity(severity))
    };
    wanted.into_iter().filter_map(conflict).collect()
}

/// A package without native code may still check another's release as it is imported.
pub(crate) fn refused_release<'a>(package: &'a Member, graph: &'a Graph) -> Option<Cause<'a>> {
    let name = package.facts().find_map(|fact| match fact {
        Fact::InsistsOn(name) => Some(*name),
        _ => None,
    })?;
    let required = package
        .applying_requirements()
        .find(|one| one.name == name)?;
    let ranges = [required.versions.clone()];
    let problem = Problem::Conflict {
        installed: outside_of(&ranges, name, package, graph)?,
        versions: required.versions.clone(),
        is_too_old: false,
    };
    Some(Cause::new(problem).of(package))
}

/// The package called `name` that `user` would get, if no release that it can see is within `ranges`.
fn outside_of<'a>(
    ranges: &[VersionSpecifiers],
    name: &str,
    user: &Member,
    graph: &'a Graph,
) -> Option<&'a Member> {
    let is_meant = |other: &&Member| other.is_installable() && graph.can_see(user, other);
    let mut candidates = graph.named(name).filter(is_meant);
    let first = candidates.clone().next();
    first.filter(|_| !candidates.any(|other| is_within(other, ranges)))
}

/// Whether `range` asks for a later minor release within the major one that is installed.
fn is_of_an_earlier_minor(installed: &Member, range: &VersionSpecifiers) -> bool {
    let start = |version: &Version| {
        version
            .release()
            .iter()
            .copied()
            .chain([0])
            .next_tuple::<(_, _)>()
    };
    let own = installed
        .version
        .as_deref()
        .and_then(release_of)
        .as_ref()
        .and_then(start);
    let lower = range.iter().filter(|bound| {
        !matches!(
            bound.operator(),
            Operator::LessThan
                | Operator::LessThanEqual
                | Operator::NotEqual
                | Operator::NotEqualStar
        )
    });
    lower
        .filter_map(|bound| own.zip(start(bound.version())))
        .any(|(own, bound)| own.0 == bound.0 && own.1 < bound.1)
}

/// The builds of other packages that `package` refuses, because another CUDA release made them.
pub(crate) fn other_toolkits<'a>(
    package: &'a Member,
    gpu: &Gpu,
    graph: &'a Graph,
) -> Vec<Cause<'a>> {
    let toolkit = |package: &Member| {
        let code = package.judge(gpu, Scope::Package);
        let core = code.units.iter().filter(|judged| judged.role == Role::Core);
        core.filter_map(|judged| judged.unit.toolkit).max()
    };
    let refused = |fact: &Fact| {
        let (Fact::SameToolkitAs(name) | Fact::SameCudaMajorAs(name)) = fact else {
            return None;
        };
        let mut candidates = graph
            .named(name)
            .filter(|other| graph.can_see(package, other));
        let (installed, its) = candidates.find_map(|other| Some((other, toolkit(other)?)))?;
        // A toolkit may be known only by its PTX version, which CUDA 12.5 and 12.6 share.
        let is_exact = matches!(fact, Fact::SameToolkitAs(_));
        let own = toolkit(package).filter(|own| {
            own.major != its.major || (is_exact && nvidia::ptx_of(*own) != nvidia::ptx_of(its))
        })?;
        Some(Cause::new(Problem::OtherToolkit {
            installed,
            own,
            its,
        }))
    };
    package.facts().filter_map(refused).collect()
}

/// A package may take its kernels from another, of which an index may have only a placeholder.
pub(crate) fn kernels_absent<'a>(package: &'a Member, graph: &Graph) -> Option<Cause<'a>> {
    let has_kernels = |build: &Member| build.has_own_kernels || !build.compiles.is_empty();
    let name = package.facts().find_map(|fact| match fact {
        Fact::KernelsIn(name) if !graph.named(name).any(has_kernels) => Some(*name),
        _ => None,
    })?;
    let cause = Cause::new(Problem::KernelsAbsent(name)).of(package);
    let cause = cause.with_severity(Severity::Warning);
    Some(cause.at_best(Verdict::Partial))
}

/// A nightly or a vendor's build such as `2.5.0a0+872d972` counts as the release that it leads to.
fn is_within(package: &Member, ranges: &[VersionSpecifiers]) -> bool {
    let Some(version) = &package.version else {
        return true;
    };
    let readings = Vec::from_iter(release_of(version).into_iter().chain(version.parse()));
    let admits = |range: &VersionSpecifiers| readings.iter().any(|one| range.contains(one));
    readings.is_empty() || ranges.iter().any(admits)
}

/// Pins are often tighter than they need be. A framework keeps its interface within a minor release,
/// and a toolkit's library works with what was built for an earlier one of its major release.
fn gravity(installed: &Member, range: &VersionSpecifiers) -> Option<Severity> {
    let version = release_of(installed.version.as_deref()?)?;
    let part = |version: &Version, position: usize| *version.release().get(position).unwrap_or(&0);
    let is_of_its_major = |bound: &&VersionSpecifier| part(bound.version(), 0) == part(&version, 0);
    let broken = range.iter().filter(|bound| !bound.contains(&version));
    let mut near = broken.filter(is_of_its_major);
    let is_pinned_in_its_minor = near.clone().any(|bound| {
        part(bound.version(), 1) == part(&version, 1) && *bound.operator() != Operator::LessThan
    });
    let is_newer_than_its_pin = near.any(|bound| *bound.version() < version);
    let is_harmless = match installed.framework {
        Some(_) => is_pinned_in_its_minor,
        None if installed.is_toolkit => is_pinned_in_its_minor || is_newer_than_its_pin,
        None if installed.has_own_kernels || !installed.compiles.is_empty() => true,
        None => return None,
    };
    Some(if is_harmless {
        Severity::Warning
    } else {
        Severity::Error
    })
}

/// By the package that loses them, the libraries that two packages have, with the name of the other.
/// Installers do not say which wheel they write last, so the one with GPU code is taken to lose.
fn losses(graph: &Graph) -> BTreeMap<(crate::PackageId, &str), Vec<&str>> {
    let size = |package: &Member, path: &str| {
        let file = package.files.iter().find(|file| file.relative == path);
        file.map(|file| file.code.bytes)
    };
    let (mut owners, mut losses) = (HashMap::new(), BTreeMap::<_, Vec<_>>::new());
    let mut lose = |loser: &Member, by, file| losses.entry((loser.id, by)).or_default().push(file);
    for later in graph.members().iter().filter(|one| one.site.is_some()) {
        for lost in &later.overwritten {
            lose(later, &*lost.by, &*lost.file);
        }
        for path in later.binaries.iter().map(|binary| &*binary.path) {
            let differs = |earlier: &&Member| {
                size(earlier, path).is_none_or(|own| Some(own) != size(later, path))
            };
            match owners.insert((&later.site, path), later).filter(differs) {
                Some(earlier) if earlier.files.is_empty() => lose(later, &earlier.name, path),
                Some(earlier) => lose(earlier, &later.name, path),
                None => {}
            }
        }
    }
    losses
}

/// The GPU builds whose libraries another package has written over. `found` are the other causes.
pub(crate) fn overwritten<'a>(
    graph: &'a Graph,
    vendor: Vendor,
    found: &[Cause<'a>],
) -> Vec<Cause<'a>> {
    const OF_GPUS: &[&str] = &["gpu", "cuda", "rocm", "cu1"];
    let has_word = |name: &str, starts: &[&str]| {
        let mut words = name.split(['-', '_']);
        words.any(|word| starts.iter().any(|start| word.starts_with(start)))
    };
    let mut causes = Vec::new();
    for ((loser, by), files) in losses(graph) {
        let loser = graph.member(loser);
        let uses_a_gpu = |other: &Member| {
            other.has_own_kernels
                || other.is_toolkit
                || !other.compiles.is_empty()
                || has_word(&other.canonical, OF_GPUS)
        };
        let by_gpu_build = graph.named(&kernfit_model::canonical(by)).any(uses_a_gpu);
        // Where all its GPU code is gone, only the two names still tell what it was.
        let was_gpu_build = loser.has_code_for(vendor)
            || has_word(&loser.canonical, OF_GPUS)
            || has_word(by, &["cpu"]);

        // Before they are installed, nobody knows which of the two will win.
        let is_installed = !loser.overwritten.is_empty();
        let breaks_it = !by_gpu_build || found.iter().any(|cause| is_due_to(cause, &files));
        let cause = Cause::new(Problem::Overwritten {
            files,
            by,
            by_gpu_build,
        });
        causes.extend(was_gpu_build.then(|| {
            cause
                .error_if(is_installed && breaks_it, Severity::Warning)
                .of(loser)
        }));
    }
    causes
}

/// Whether `cause` is an error that the overwritten `files` bring about.
pub(crate) fn is_due_to(cause: &Cause<'_>, files: &[&str]) -> bool {
    let is_lost = |held: &Held<'_>| files.contains(&&*held.binary.path);
    cause.severity == Severity::Error
        && match &cause.problem {
            Problem::Symbols { user, provider, .. } => is_lost(user) || is_lost(provider),
            Problem::Libraries { missing, .. } => {
                missing.iter().flat_map(|one| &one.needed_by).any(is_lost)
            }
            _ => false,
        }
}

/// A CPU-only build beside packages that have code for the GPU.
pub(crate) fn cpu_only<'a>(
    package: &'a Member,
    standings: &Standings<'a>,
    graph: &Graph,
) -> Cause<'a> {
    let extends_it = |other: &&Member| {
        let is_built_on = |framework| {
            graph.requires(other, package)
                || (other.built_on.contains(framework) && other.is_extension())
        };
        other.has_own_kernels
            && package.framework.is_some_and(is_built_on)
            && graph.can_see(other, package)
    };
    let extensions: Vec<_> = standings.main.iter().copied().filter(extends_it).collect();
    let is_alone = extensions.is_empty();
    let cause = Cause::new(Problem::CpuOnly { extensions }).of(package);
    match is_alone {
        false => cause.with_severity(Severity::Error),
        true if !package.built_on.is_empty() || standings.has_a_main_twin(package, graph) => {
            cause.at_best(Verdict::Partial)
        }
        true => cause.with_severity(Severity::Note),
    }
}

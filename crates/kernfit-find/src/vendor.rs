//! Answers from a vendor's own index: read where it can be reached, and else as it is declared.

use kernfit_catalogue::{
    self as catalogue, Reader,
    declared::{self, Build, VendorIndex},
};
use kernfit_judge::{Extent, Graph, judge};
use kernfit_model::{Requirement, as_environment};
use kernfit_packaging::Locked;
use kernfit_target::{Gpu, Verdict};
use pep440_rs::Version;

use crate::{
    Error, Question,
    search::{Found, Search, exclusions::version_of, is_pinned, source::Source},
};

/// An old release that does not resolve with the other requirements is not worth more calls of uv.
const MOST_RESOLUTIONS: usize = 8;

/// A set from one build of a vendor's index.
pub(crate) struct VendorAnswer {
    pub build: &'static Build,
    pub found: Found,
    /// False where the wheels were read.
    pub is_declared: bool,
}

fn verdict(build: &Build, release: &Version, gpus: &[Gpu]) -> Option<Verdict> {
    let graph = Graph::of(&build.inventory(build.index.lead(), release));
    gpus.iter()
        .map(|gpu| judge(&graph, gpu, Extent::Code).verdict)
        .max()
}

/// The build of `release` that is declared to serve the GPUs best.
pub(crate) fn best_build(
    index: &VendorIndex,
    release: &Version,
    question: &Question,
) -> Option<&'static Build> {
    let judged = index
        .builds(release, question.system?)
        .filter_map(|build| Some((verdict(build, release, &question.gpus)?, build)));
    let passing = judged.filter(|(verdict, _)| matches!(verdict, Verdict::Native | Verdict::Jit));
    passing
        .min_by_key(|(verdict, _)| *verdict)
        .map(|(_, build)| build)
}

/// The newest set that a vendor declares to pass, among the releases that `is_of_interest`.
///
/// Other compiled packages are built for the configured index's build, so there is no answer with them.
pub(crate) fn declared_answer(
    question: &Question,
    newest: &[Locked],
    source: &Source,
    is_of_interest: impl Fn(&VendorIndex, &Version) -> bool,
) -> Result<Option<VendorAnswer>, Error> {
    for index in declared::indexes() {
        let is_indifferent = |name: &str| {
            let is_pure = |package: &Locked| {
                package.name == name
                    && package
                        .wheel
                        .as_ref()
                        .is_some_and(|wheel| wheel.file_name.ends_with("-any.whl"))
            };
            index.packages.contains(&name)
                || catalogue::is_plain(name)
                || (newest.iter().any(is_pure) && !catalogue::covers(name))
        };
        if !question.names().into_iter().all(is_indifferent) {
            continue;
        }
        let lead = index.lead();
        let releases = catalogue::releases(lead).iter().filter(|release| {
            release.is_for_python(question.python.as_deref())
                && is_of_interest(index, &release.version)
        });
        let builds = releases.filter_map(|release| {
            let build = match question.wanted(lead).and_then(pinned_label) {
                Some(label) => index
                    .builds(&release.version, question.system?)
                    .find(|build| {
                        build.label == label
                            && verdict(build, &release.version, &question.gpus)
                                <= Some(Verdict::Jit)
                    })?,
                None => best_build(index, &release.version, question)?,
            };
            let version = format!("{}+{}", release.version, build.label)
                .parse()
                .ok()?;
            question
                .wanted(lead)
                .is_none_or(|wanted| wanted.versions.contains(&version))
                .then_some((&release.version, build))
        });
        // The configured index has the same releases with the same ties between them.
        let mut wanted = question.wanted.clone();
        wanted.retain(|wanted| pinned_label(wanted).is_none());
        wanted.extend(question.wanted(lead).map(|_| Requirement::any(lead)));
        for (release, build) in builds.take(MOST_RESOLUTIONS) {
            match source.resolve(&wanted, &made_together(index, release), false)? {
                Ok(set) if set.iter().any(|package| package.name == lead) => {
                    return Ok(Some(as_declared(build, release, set, question)));
                }
                Ok(_) => break,
                Err(_) => {}
            }
        }
    }
    Ok(None)
}

/// Constraints for `release` of the lead package, and for the releases that were made for just that one.
pub(crate) fn made_together(index: &VendorIndex, release: &Version) -> Vec<String> {
    let companion = |name: &&str| {
        let mut entries = catalogue::releases(name).iter();
        let entry = entries.find(|entry| {
            is_pinned(entry.inventory(), index.lead()) && entry.admits(index.lead(), release)
        })?;
        Some(format!("{name}=={}", entry.version))
    };
    let companions = index.packages[1..].iter().filter_map(companion);
    companions
        .chain([format!("{}=={release}", index.lead())])
        .collect()
}

/// The build that a requirement such as `torch==2.7.1+cu128` asks for.
fn pinned_label(wanted: &Requirement) -> Option<String> {
    let versions = wanted.versions.to_string();
    versions.split_once('+').map(|(_, label)| label.to_owned())
}

fn as_declared(
    build: &'static Build,
    release: &Version,
    mut set: Vec<Locked>,
    question: &Question,
) -> VendorAnswer {
    let index = build.index;
    set.retain(|package| {
        index.packages.contains(&&*package.name) || question.wanted(&package.name).is_some()
    });
    let mut wheels = Vec::new();
    for package in set
        .iter_mut()
        .filter(|package| index.packages.contains(&&*package.name))
    {
        let Some(version) = version_of(package) else {
            continue;
        };
        wheels.push(build.inventory(&package.name, &version));
        // A package that fits any release of the lead is not built again for each of its builds.
        if package.name == index.lead()
            || catalogue::release(&package.name, &version)
                .is_some_and(|entry| is_pinned(entry.inventory(), index.lead()))
        {
            package.version = Some(format!("{version}+{}", build.label));
        }
    }
    let found = Found {
        set,
        inventory: as_environment("this set", None, wheels),
        constraints: vec![format!("{}=={release}", index.lead())],
    };
    VendorAnswer {
        build,
        found,
        is_declared: true,
    }
}

/// `declared`, as reading its index shows it. It stays as it is where that cannot be reached.
pub(crate) fn confirmed(
    declared: VendorAnswer,
    question: &Question,
    source: &Source,
    reader: &Reader,
) -> Result<Option<VendorAnswer>, Error> {
    let build = declared.build;
    if !source.reaches(build)? {
        return Ok(Some(declared));
    }
    let lead = build.index.lead();
    let is_declared_to_fail = |release: &&catalogue::Release| {
        let mut rows = build
            .index
            .builds(&release.version, question.system.unwrap_or_default());
        let row = rows.find(|row| row.label == build.label);
        row.is_some_and(|row| {
            verdict(row, &release.version, &question.gpus) == Some(Verdict::Fails)
        })
    };
    let failing = catalogue::releases(lead).iter().filter(is_declared_to_fail);
    let constraints: Vec<_> = failing
        .map(|release| format!("{lead}!={}", release.version))
        .collect();
    let found = Search::new(question, source.of_build(build, false)?, reader).run(&constraints)?;
    Ok(found.map(|found| VendorAnswer {
        build,
        found,
        is_declared: false,
    }))
}

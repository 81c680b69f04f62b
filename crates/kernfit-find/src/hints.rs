//! Where no set passes: what stands in the way, and the least change that would help.

use kernfit_catalogue::{self as catalogue, Release, declared};
use kernfit_model::Requirement;
use kernfit_report::{Finding, rules, words};
use kernfit_target::Vendor;
use pep440_rs::Version;

use crate::{
    Question,
    search::{
        Search,
        exclusions::Excluded,
        obstacle::{self, Obstacle, Way},
    },
    vendor,
};

pub(crate) fn no_working_set(question: &Question, search: &Search<'_>) -> Finding {
    let is_asked_for = |excluded: &&Excluded| {
        let (wanted, version) = (
            question.wanted(&excluded.obstacle.package),
            excluded.obstacle.version.parse::<Version>(),
        );
        wanted
            .zip(version.ok())
            .is_none_or(|(wanted, version)| wanted.versions.contains(&version))
    };
    let excluded: Vec<_> = search
        .exclusions
        .releases
        .iter()
        .filter(is_asked_for)
        .collect();
    let mut obstacles: Vec<_> = search
        .mismatches
        .iter()
        .chain(excluded.iter().map(|excluded| &excluded.obstacle))
        .collect();
    obstacles.sort_by_key(|obstacle| {
        (
            obstacle.way != Way::Nowhere,
            question.wanted(&obstacle.package).is_none(),
        )
    });
    let message = match (&search.unresolved, obstacles.first()) {
        (Some(explanation), _) => {
            format!("The requirements cannot be met on any GPU. {explanation}")
        }
        (_, Some(first)) if first.package.is_empty() => format!("The newest set {}.", first.reason),
        (_, Some(first)) => format!(
            "{} {} {}, and no other release for this Python and system works either.",
            first.package, first.version, first.reason
        ),
        (_, None) => "No releases that pass fit together.".to_owned(),
    };
    let mut changes: Vec<_> = question
        .wanted
        .iter()
        .flat_map(|wanted| other_release(wanted, question))
        .collect();
    changes.extend(
        question
            .wanted
            .iter()
            .filter_map(|wanted| other_cuda(wanted, question)),
    );
    changes.extend(newer_driver(&excluded, question));
    changes.extend(one_gpu_at_a_time(&obstacles));
    changes.extend(obstacles.iter().find_map(|obstacle| {
        Some(format!(
            "Build {} from source with {}, under `kernfit build`.",
            obstacle.package,
            obstacle.build_setting.as_ref()?
        ))
    }));
    changes.extend(
        obstacles
            .first()
            .and_then(|first| last_resort(first, question)),
    );
    if changes.is_empty() {
        changes.push("Loosen the versions that you ask for, or leave a package out.".to_owned());
    }
    let least = changes.remove(0);
    let others = changes
        .into_iter()
        .map(|change| format!("Another way: {change}"));
    Finding::new(rules::NO_WORKING_SET, message, least).with_details(others.collect())
}

/// The package's build for another CUDA release, where that is published under another name.
fn other_cuda(wanted: &Requirement, question: &Question) -> Option<String> {
    let works =
        |release: &Release| obstacle::of_wheel(release.inventory(), &question.gpus).is_empty();
    catalogue::CUDA_MAJORS.into_iter().find_map(|major| {
        let other = catalogue::for_other_cuda(&wanted.name, major)?;
        let has_a_release = catalogue::releases(&other).iter().any(works);
        has_a_release
            .then(|| format!("Ask for {other}, which is the same package for CUDA {major}."))
    })
}

/// The nearest known release that works, and that the versions asked for or the Python rule out.
pub(crate) fn other_release(wanted: &Requirement, question: &Question) -> Option<String> {
    let in_own_index = |release: &Release| {
        vendor::best_build(
            declared::index_of(release.name).filter(|index| index.lead() == release.name)?,
            &release.version,
            question,
        )
    };
    let in_configured_index = |release: &Release| {
        question.system == Some("linux")
            && obstacle::of_wheel(release.inventory(), &question.gpus).is_empty()
    };
    let releases = catalogue::releases(&wanted.name).iter();
    let working: Vec<_> = releases
        .filter(|release| in_configured_index(release) || in_own_index(release).is_some())
        .collect();
    let has_wheel = |release: &Release| release.is_for_python(question.python.as_deref());
    let admitted: Vec<_> = working
        .iter()
        .filter(|release| wanted.versions.contains(&release.version))
        .collect();
    if admitted.iter().any(|release| has_wheel(release)) {
        return None;
    }
    if let Some(release) = admitted.first() {
        let pythons = &release.pythons;
        return Some(format!(
            "Use Python {}. {} {} works on this hardware, and has wheels only for Python {}.",
            pythons.last()?,
            release.name,
            release.version,
            words::list(pythons)
        ));
    }
    let bound = wanted.versions.first()?.version();
    let usable = || working.iter().filter(|release| has_wheel(release));
    let nearest = usable()
        .rfind(|release| release.version >= *bound)
        .or_else(|| usable().next())?;
    Some(format!(
        "Allow {} {}, which is the nearest release that works on this hardware.",
        nearest.name, nearest.version
    ))
}

fn newer_driver(excluded: &[&Excluded], question: &Question) -> Option<String> {
    let lifted = excluded.iter().filter(|excluded| excluded.is_the_only_one);
    let (floor, obstacle) = lifted
        .filter_map(|excluded| Some((excluded.obstacle.floor?, &excluded.obstacle)))
        .min_by_key(|(floor, _)| floor.version)?;
    let is_amd = question
        .gpus
        .iter()
        .any(|gpu| gpu.name == obstacle.gpu && gpu.vendor() == Vendor::Amd);
    let what = if is_amd { "ROCm" } else { "driver" };
    Some(format!(
        "Install {what} {} or later, with which {} {} runs.",
        floor.number(),
        obstacle.package,
        obstacle.version
    ))
}

fn one_gpu_at_a_time(obstacles: &[&Obstacle]) -> Option<String> {
    let first = obstacles.first()?;
    let other = obstacles.iter().find(|other| other.gpu != first.gpu)?;
    Some(format!(
        "Ask for each GPU by itself. {} and {} may need different releases.",
        first.gpu, other.gpu
    ))
}

fn last_resort(obstacle: &Obstacle, question: &Question) -> Option<String> {
    match (&obstacle.way, obstacle.floor) {
        (Way::Nowhere, Some(floor)) => Some(format!("Install driver {} or later.", floor.number())),
        (Way::Nowhere, _) if obstacle.reason == "has no GPU code" => Some(
            "Name the extra or the package that brings the GPU code, such as 'jax[cuda12]'."
                .to_owned(),
        ),
        (Way::OtherBuild, _) => Some(format!(
            "Look in the documentation of {} for a {} build, which may have another name or another index.",
            obstacle.package,
            question
                .gpus
                .iter()
                .find(|gpu| gpu.name == obstacle.gpu)?
                .vendor()
                .platform()
        )),
        _ => None,
    }
}

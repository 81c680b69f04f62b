//! What GPU packages ask of each other, and what they have done to each other's files.

use std::collections::BTreeMap;

use kernfit_report::Severity;
use kernfit_scan::{Inventory, Package, PackageKind, canonical};
use kernfit_target::{
    Gpu, Vendor, Verdict, nvidia,
    roles::Role,
    statements::{Fact, release_of},
    verdict::Scope,
};
use pep440_rs::{Version, VersionSpecifiers};

use crate::{Cause, Problem, loader::Loader, needs, standing};

/// The requirements of `package` that rule out an installed GPU package. Where it `is_proven` to load
/// with that package all the same, they are warnings.
pub(crate) fn conflicts<'a>(
    package: &'a Package,
    inventory: &'a Inventory,
    loader: &Loader<'a>,
    is_proven: impl Fn(&Package) -> bool,
) -> Vec<Cause<'a>> {
    // A name stands on several lines where its versions depend on the platform.
    let mut wanted: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for required in &package.requirements {
        wanted
            .entry(&required.name)
            .or_default()
            .push(required.versions.clone());
    }
    let mut exact = Vec::new();
    for fact in package.facts() {
        if let (Fact::SameVersionAs(name), Some(own)) =
            (fact, package.version.as_deref().and_then(release_of))
        {
            wanted.insert(name, vec![format!("=={own}")]);
            exact.push(*name);
        }
    }
    let conflict = |(name, ranges): (&str, Vec<String>)| {
        let is_meant = |other: &&Package| {
            matches!(other.kind, PackageKind::Python | PackageKind::Conda)
                && other.answers_to(name)
                && loader.can_see(package, other)
        };
        let candidates: Vec<_> = inventory.all_packages().filter(is_meant).collect();
        let ranges: Vec<VersionSpecifiers> = ranges
            .iter()
            .map(|range| range.parse().ok())
            .collect::<Option<_>>()?;
        let installed = *candidates
            .first()
            .filter(|_| !candidates.iter().any(|other| is_within(other, &ranges)))?;
        let severity = if exact.contains(&name) {
            Severity::Error
        } else if installed.framework().is_some() && is_proven(installed) {
            Severity::Warning
        } else {
            gravity(installed, &ranges[0])?
        };
        let versions = ranges[0].to_string().replace(' ', "");
        Some(
            Cause::new(Problem::Conflict {
                installed,
                versions,
            })
            .with_severity(severity),
        )
    };
    wanted.into_iter().filter_map(conflict).collect()
}

/// The builds of other packages that `package` refuses, because another CUDA release made them.
pub(crate) fn other_toolkits<'a>(
    package: &'a Package,
    gpu: &Gpu,
    inventory: &'a Inventory,
    loader: &Loader<'a>,
) -> Vec<Cause<'a>> {
    let toolkit = |package: &Package| {
        let code = package.judge(gpu, Scope::Package);
        let core = code.units.iter().filter(|judged| judged.role == Role::Core);
        core.filter_map(|judged| judged.unit.toolkit).max()
    };
    let refused = |fact: &Fact| {
        let Fact::SameToolkitAs(name) = fact else {
            return None;
        };
        let mut candidates = inventory
            .packages
            .iter()
            .filter(|other| other.answers_to(name) && loader.can_see(package, other));
        let (installed, its) = candidates.find_map(|other| Some((other, toolkit(other)?)))?;
        // A toolkit may be known only by its PTX version, which CUDA 12.5 and 12.6 share.
        let ptx = |release| {
            nvidia::toolkits()
                .iter()
                .find(|row| row.version == release)
                .map(|row| row.ptx_isa)
        };
        let own = toolkit(package).filter(|own| ptx(*own) != ptx(its))?;
        Some(Cause::new(Problem::OtherToolkit {
            installed,
            own,
            its,
        }))
    };
    package.facts().filter_map(refused).collect()
}

/// A nightly or a vendor's build such as `2.5.0a0+872d972` counts as the release that it leads to.
fn is_within(package: &Package, ranges: &[VersionSpecifiers]) -> bool {
    let Some(version) = &package.version else {
        return true;
    };
    let readings: Vec<Version> = version
        .parse()
        .ok()
        .into_iter()
        .chain(release_of(version))
        .collect();
    readings.is_empty()
        || ranges
            .iter()
            .any(|range| readings.iter().any(|reading| range.contains(reading)))
}

/// Pins are often tighter than they need be. A framework keeps its interface within a minor release,
/// and a toolkit's library works with what was built for an earlier one of its major release.
fn gravity(installed: &Package, range: &VersionSpecifiers) -> Option<Severity> {
    let version = release_of(installed.version.as_deref()?)?;
    let shares = |parts: usize| {
        let start = move |version: &Version| {
            version
                .release()
                .iter()
                .chain(&[0])
                .take(parts)
                .copied()
                .collect::<Vec<_>>()
        };
        let version = version.clone();
        move |bound: &&pep440_rs::VersionSpecifier| {
            !bound.contains(&version) && start(bound.version()) == start(&version)
        }
    };
    let is_pinned_in = |parts| {
        range
            .iter()
            .filter(shares(parts))
            .any(|bound| bound.operator().to_string() != "<")
    };
    let is_newer_than_its_pin = range
        .iter()
        .filter(shares(1))
        .any(|bound| *bound.version() < version);
    let is_harmless = match installed.framework() {
        Some(_) => is_pinned_in(2),
        None if standing::is_toolkit(installed) => is_pinned_in(2) || is_newer_than_its_pin,
        None if installed.has_own_kernels() || !installed.compiles.is_empty() => true,
        None => return None,
    };
    Some(if is_harmless {
        Severity::Warning
    } else {
        Severity::Error
    })
}

/// The GPU builds whose libraries another package has written over.
pub(crate) fn overwritten(inventory: &Inventory, vendor: Vendor) -> Vec<Cause<'_>> {
    let has_word = |name: &str, is_it: fn(&str) -> bool| canonical(name).split('-').any(is_it);
    let says_gpu = |word: &str| {
        word == "gpu"
            || word.starts_with("cuda")
            || word.starts_with("rocm")
            || word.starts_with("cu1")
    };
    let mut causes = Vec::new();
    for loser in inventory.all_packages() {
        let mut by_winner: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        loser
            .overwritten
            .iter()
            .for_each(|lost| by_winner.entry(&lost.by).or_default().push(lost));
        for (winner, files) in by_winner {
            let uses_a_gpu =
                |other: &Package| other.has_own_kernels() || standing::is_toolkit(other);
            let by_gpu_build = has_word(winner, says_gpu)
                || inventory
                    .all_packages()
                    .any(|other| other.name == winner && uses_a_gpu(other));
            let was_gpu_build = loser.has_code_for(vendor)
                || has_word(&loser.name, says_gpu)
                || has_word(winner, |word| word == "cpu");
            let severity = if by_gpu_build {
                Severity::Warning
            } else {
                Severity::Error
            };
            let cause = Cause::new(Problem::Overwritten {
                files,
                by_gpu_build,
            })
            .with_severity(severity);
            causes.extend(was_gpu_build.then(|| cause.of(loser)));
        }
    }
    causes
}

/// A CPU-only build beside packages that have code for the GPU.
pub(crate) fn cpu_only<'a>(
    package: &'a Package,
    main: &[&'a Package],
    loader: &Loader<'a>,
) -> Cause<'a> {
    let extends_it = |other: &&Package| {
        let is_built_on_it = other.requires(package)
            || (other.uses_torch && package.uses_torch && needs::is_extension(other));
        package.framework().is_some()
            && is_built_on_it
            && other.has_own_kernels()
            && loader.can_see(other, package)
    };
    let extensions: Vec<_> = main.iter().copied().filter(extends_it).collect();
    let has_a_gpu_twin = main.iter().any(|other| other.name == package.name);
    let is_alone = extensions.is_empty();
    let cause = Cause::new(Problem::CpuOnly { extensions }).of(package);
    match is_alone {
        false => cause.with_severity(Severity::Error),
        true if package.uses_torch || has_a_gpu_twin => cause.at_best(Verdict::Partial),
        true => cause.with_severity(Severity::Note),
    }
}

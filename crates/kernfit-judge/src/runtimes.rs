//! The CUDA, ROCm and oneAPI releases that are installed in an environment.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_model::{Binary, Package, paths::split};
use kernfit_target::{Vendor, Version};

fn leading_version(text: &str) -> Option<Version> {
    let is_other = |letter: char| !letter.is_ascii_digit() && letter != '.';
    let digits = text.split(is_other).next()?.trim_end_matches('.');
    digits.contains('.').then(|| digits.parse().ok())?
}

/// The release of the runtime library at `path`, from its name or else its package's version.
fn runtime_library(path: &str, package_version: Option<&str>) -> Option<(Vendor, Version)> {
    let name = split(path).1;
    let on_windows = || name.strip_suffix(".dll")?.split_once('_');
    let (stem, numbers) = name.split_once(".so.").or_else(on_windows)?;
    let vendor = match stem {
        "libcudart" | "cudart64" => Vendor::Nvidia,
        "libamdhip64" | "amdhip64" => Vendor::Amd,
        "libsycl" => {
            return Some((
                Vendor::Intel,
                leading_version(package_version?).filter(|version| version.major > 2000)?,
            ));
        }
        _ => return None,
    };
    // Only a package with the library's own major version is the runtime's package.
    let packaged = package_version
        .and_then(leading_version)
        .filter(|version| numbers.split('.').next() == Some(&version.major.to_string()));
    Some((vendor, packaged.or_else(|| leading_version(numbers))?))
}

/// Those that its `packages` state, and for any other vendor the one release that it has libraries of.
pub(crate) fn among<'a>(
    packages: impl Iterator<Item = &'a Package> + Clone,
) -> BTreeMap<Vendor, Version> {
    let mut libraries: BTreeMap<Vendor, BTreeSet<Version>> = BTreeMap::new();
    for package in packages.clone() {
        let paths = package.binaries.iter().flat_map(Binary::paths);
        for path in paths.chain(package.other_libraries.iter().map(String::as_str)) {
            if let Some((vendor, release)) = runtime_library(path, package.version.as_deref()) {
                libraries.entry(vendor).or_default().insert(release);
            }
        }
    }
    libraries.retain(|_, releases| releases.len() == 1);
    let sole = libraries
        .iter()
        .filter_map(|(vendor, releases)| Some((*vendor, *releases.first()?)));
    sole.chain(packages.flat_map(|package| package.stated_runtimes.clone()))
        .collect()
}

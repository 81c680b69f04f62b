//! The releases of the catalogue that is in use. Where nothing else is said, they are those of packages
//! that bear on GPUs, by their wheels for Linux on x86-64.

use kernfit_http::Location;
use kernfit_model::WheelName;
use kernfit_packaging::RemoteWheel;
use kernfit_target::statements;
use lazy_regex::regex;
use pep440_rs::Version;

use crate::{catalogue::in_use, release::Release};

/// Those of any kind and platform.
fn wheels_of(name: &str) -> &'static [Release] {
    in_use().packages.get(name).map_or(&[], Vec::as_slice)
}

/// Every release of every package.
pub fn all() -> impl Iterator<Item = &'static Release> {
    in_use().packages.keys().flat_map(|name| releases(name))
}

/// The releases of the package with this canonical name, the newest first.
pub fn releases(name: &str) -> &'static [Release] {
    let all = wheels_of(name);
    &all[..all.partition_point(|release| release.is_usual)]
}

/// One release, if it is there.
pub fn release(name: &str, version: &Version) -> Option<&'static Release> {
    let mut releases = releases(name).iter();
    releases.find(|release| release.version == *version)
}

/// Whether the package is there for its own sake, and not only as another's dependency.
pub fn covers(name: &str) -> bool {
    let mut releases = releases(name).iter();
    releases.any(|release| !release.pythons.is_empty())
}

/// Whether the package's catalogued wheels have nothing to do with GPUs. That says nothing of any other wheel of it.
pub fn is_plain(name: &str) -> bool {
    let all = wheels_of(name);
    !all.is_empty() && all.iter().all(|release| release.is_plain)
}

/// The CUDA major releases that stand in the names of packages, the newest first.
pub const CUDA_MAJORS: [u32; 3] = [13, 12, 11];

/// The same package for another major release of CUDA, where that is part of its name.
pub fn for_other_cuda(name: &str, major: u32) -> Option<String> {
    let in_name = regex!(r"-(cu|cuda)1\d(x?\b)");
    let other = in_name.replace(name, format!("-${{1}}{major}${{2}}"));
    (other != name && covers(&other)).then(|| other.into_owned())
}

/// The entry of `wheel` itself, or else of the same release's wheel for another Python. A file of
/// this machine has none, since it is at hand and may not have the digest that is stated for it.
pub fn entry_for(wheel: &RemoteWheel) -> Option<&'static Release> {
    if matches!(&wheel.location, Location::File(path) if !path.as_os_str().is_empty()) {
        return None;
    }
    let (name, _) = WheelName::release(&wheel.file_name)?;
    let mut releases = wheels_of(&name).iter();
    releases.find(|release| release.is(wheel) || release.is_sibling_of(wheel))
}

/// Adds what each release brings itself, and not through a package that is chosen in its own right.
pub fn with_dependencies(mut set: Vec<&'static Release>) -> Vec<&'static Release> {
    let mut chosen = set.clone();
    chosen.sort_by_key(|release| statements::framework_named(release.name).is_none());
    for release in chosen {
        let covered: Vec<_> = release
            .brings()
            .filter(|brought| covers(brought.name))
            .collect();
        let comes_through_another = |brought: &Release| {
            covered
                .iter()
                .flat_map(|other| other.brings())
                .any(|theirs| theirs.name == brought.name)
        };
        for brought in release.brings() {
            let is_new = set.iter().all(|present| present.name != brought.name);
            if is_new && !covers(brought.name) && !comes_through_another(brought) {
                set.push(brought);
            }
        }
    }
    set
}

impl Release {
    /// The GPU packages that an installer took with it when it was catalogued.
    pub fn brings(&self) -> impl Iterator<Item = &'static Release> + use<> {
        self.brings.split_whitespace().filter_map(|pin| {
            let (name, version) = pin.split_once("==")?;
            release(name, &version.parse().ok()?)
        })
    }
}

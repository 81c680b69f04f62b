//! The inventories of well-known wheels, which `scripts/catalogue` makes and the program carries.
//!
//! Each package has a table of its releases, and their inventories without symbol tables. All are of
//! the wheels for Linux on x86-64.

use std::{
    collections::{BTreeMap, HashMap},
    io::Read,
    sync::{LazyLock, OnceLock},
};

use flate2::read::MultiGzDecoder;
use kernfit_http::Location;
use kernfit_model::{Inventory, WheelName, saved};
use kernfit_packaging::{Locked, RemoteWheel};
use kernfit_target::statements;
use lazy_regex::regex;
use pep440_rs::Version;
use serde::Deserialize;
use serde_json::value::RawValue;

struct Shard {
    name: &'static str,
    releases: &'static str,
    inventories: &'static [u8],
}

static SHARDS: &[Shard] = include!(concat!(env!("OUT_DIR"), "/shards.rs"));

/// One release of a package, by one of its wheels.
#[derive(Debug)]
pub struct Release {
    /// The package's canonical name.
    pub name: &'static str,
    /// Its version.
    pub version: Version,
    /// The wheel that was read.
    pub file: &'static str,
    /// That wheel's hash, in hexadecimal.
    pub sha256: &'static str,
    /// The versions of Python that it has a wheel for. Empty for a package that is only a dependency.
    pub pythons: Vec<&'static str>,
    /// The GPU packages that uv chose for it, as `name==version`.
    brings: &'static str,
    /// The hashes of the wheels that its publisher built from the same source for other Pythons.
    siblings: &'static str,
    inventory: OnceLock<Inventory>,
}

struct Package {
    /// The newest first.
    releases: Vec<Release>,
    packed: &'static [u8],
    /// The text of each inventory, by the hash of its wheel.
    unpacked: OnceLock<HashMap<String, Box<RawValue>>>,
}

fn packages() -> &'static BTreeMap<&'static str, Package> {
    static PACKAGES: LazyLock<BTreeMap<&str, Package>> = LazyLock::new(|| {
        let package = |shard: &Shard| {
            let rows = shard.releases.lines();
            let mut releases: Vec<_> = rows.map(|row| Release::new(shard.name, row)).collect();
            releases.sort_by(|first, second| second.version.cmp(&first.version));
            Package {
                releases,
                packed: shard.inventories,
                unpacked: OnceLock::new(),
            }
        };
        let named = SHARDS.iter().map(|shard| (shard.name, package(shard)));
        named.collect()
    });
    &PACKAGES
}

impl Package {
    fn inventory_text(&self, sha256: &str) -> &str {
        #[derive(Deserialize)]
        struct Entry {
            sha256: String,
            inventory: Box<RawValue>,
        }
        let unpack = || {
            let mut text = String::new();
            MultiGzDecoder::new(self.packed)
                .read_to_string(&mut text)
                .expect("a built-in shard is whole");
            let entry = |line| serde_json::from_str::<Entry>(line).expect("an entry is JSON");
            let entries = text.lines().map(entry);
            entries
                .map(|entry| (entry.sha256, entry.inventory))
                .collect()
        };
        self.unpacked.get_or_init(unpack)[sha256].get()
    }
}

/// Every release of every package.
pub fn all() -> impl Iterator<Item = &'static Release> {
    packages().values().flat_map(|package| &package.releases)
}

/// The releases of the package with this canonical name, the newest first.
pub fn releases(name: &str) -> &'static [Release] {
    let package = packages().get(name);
    package.map_or(&[], |package| &package.releases)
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

/// Whether it is a dependency that was read, and has nothing to do with GPUs.
pub fn has_no_gpu_code(name: &str) -> bool {
    let mut names = include_str!("../catalogue/without-gpu-code.txt").lines();
    names.any(|listed| listed == name)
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
    let mut releases = releases(&name).iter();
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
    fn new(name: &'static str, row: &'static str) -> Self {
        let cells: Vec<_> = row.split('\t').collect();
        let [version, file, sha256, pythons, brings, siblings] = cells[..] else {
            panic!("a built-in row has every column");
        };
        Self {
            name,
            version: version.parse().expect("a built-in version is well formed"),
            file,
            sha256,
            pythons: pythons.split_whitespace().collect(),
            brings,
            siblings,
            inventory: OnceLock::new(),
        }
    }

    /// What reading the wheel gave.
    pub fn inventory(&self) -> &Inventory {
        self.inventory.get_or_init(|| {
            let text = packages()[self.name].inventory_text(self.sha256);
            saved::load(text).expect("a built-in inventory opens")
        })
    }

    /// The package in that inventory.
    pub fn package(&self) -> &kernfit_model::Package {
        let mut packages = self.inventory().all_packages();
        packages.next().expect("a wheel is a package")
    }

    /// The GPU packages that an installer took with it when it was catalogued.
    pub fn brings(&self) -> impl Iterator<Item = &'static Release> + use<> {
        self.brings.split_whitespace().filter_map(|pin| {
            let (name, version) = pin.split_once("==")?;
            release(name, &version.parse().ok()?)
        })
    }

    /// Whether it has a wheel for this version of Python, such as `3.12`.
    pub fn is_for_python(&self, python: Option<&str>) -> bool {
        self.pythons.is_empty() || python.is_none_or(|python| self.pythons.contains(&python))
    }

    /// Whether its metadata lets `other` be installed beside it.
    pub fn admits(&self, other: &str, version: &Version) -> bool {
        let requirements = self.package().requirements.iter();
        let mut ranges = requirements
            .filter(|required| required.name == other)
            .map(|required| &required.versions)
            .peekable();
        // A name stands on several lines where its versions depend on the platform.
        ranges.peek().is_none() || ranges.any(|range| range.contains(version))
    }

    /// As a resolver would give it, with no address.
    pub fn locked(&self) -> Locked {
        Locked {
            name: self.name.to_owned(),
            version: Some(self.version.to_string()),
            wheel: Some(RemoteWheel {
                location: Location::File(Default::default()),
                file_name: self.file.to_owned(),
                size: None,
                has_pure_sibling: false,
                sha256: vec![self.sha256.to_owned()],
            }),
            ..Locked::default()
        }
    }

    /// Whether `wheel` is the very file that was read.
    pub fn is(&self, wheel: &RemoteWheel) -> bool {
        match &wheel.sha256[..] {
            [stated] => stated == self.sha256,
            allowed => wheel.file_name == self.file && allowed.iter().any(|one| one == self.sha256),
        }
    }

    /// Only its digest shows that `wheel` is the publisher's own build for another Python.
    fn is_sibling_of(&self, wheel: &RemoteWheel) -> bool {
        let mut siblings = self.siblings.split_whitespace();
        matches!(&wheel.sha256[..], [stated] if siblings.any(|sibling| sibling == stated))
    }
}

//! One wheel of a catalogue.

use std::{
    collections::BTreeMap,
    io::Read,
    sync::{Arc, LazyLock, OnceLock},
};

use kernfit_http::Location;
use kernfit_model::{Inventory, Package, WheelName, saved};
use kernfit_packaging::{Locked, RemoteWheel};
use lazy_regex::regex;
use pep440_rs::Version;

/// Half of a digest tells wheels apart as well as all of it, and siblings are most of the index.
pub(crate) const SIBLING_DIGITS: usize = 32;
/// The largest package unpacks to a tenth of this.
const MOST_UNPACKED_BYTES: u64 = 1 << 30;

/// The saved inventories of one package. Each line has a wheel's digest, a space, and the JSON.
#[derive(Debug)]
pub(crate) struct Entries {
    pub packed: Option<&'static [u8]>,
    text: OnceLock<String>,
}

impl Entries {
    pub fn packed(bytes: &'static [u8]) -> Self {
        Self {
            packed: Some(bytes),
            text: OnceLock::new(),
        }
    }

    pub fn of_text(text: String) -> Self {
        Self {
            packed: None,
            text: text.into(),
        }
    }

    fn line(&self, sha256: &str) -> &str {
        let unpack = || {
            let mut text = String::new();
            let decoder = zstd::Decoder::new(self.packed.unwrap_or_default());
            // What is lacking then does not open as an inventory.
            let _ = decoder
                .and_then(|decoder| decoder.take(MOST_UNPACKED_BYTES).read_to_string(&mut text));
            text
        };
        let mut lines = self.text.get_or_init(unpack).split_inclusive('\n');
        lines
            .find(|line| line.starts_with(sha256))
            .unwrap_or_default()
    }
}

/// One release of a package, by one of its wheels.
#[derive(Clone, Debug)]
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
    /// Whether nothing in it bears on GPUs.
    pub(crate) is_plain: bool,
    /// Whether it does bear on them, and serves Linux on x86-64.
    pub(crate) is_usual: bool,
    /// The GPU packages that uv chose for it, as `name==version`.
    pub(crate) brings: &'static str,
    /// The beginnings of the hashes of the wheels that its publisher built from the same source for other Pythons.
    pub(crate) siblings: &'static str,
    pub(crate) entries: Arc<Entries>,
    inventory: OnceLock<Inventory>,
}

impl Release {
    pub(crate) fn of_row(
        row: &'static str,
        entries: &BTreeMap<&str, Arc<Entries>>,
    ) -> Option<Self> {
        let [name, file, sha256, kind, pythons, brings, siblings] =
            row.split('\t').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let is_plain = kind == "plain";
        Some(Self {
            name,
            version: WheelName::release(file)?.1,
            file,
            sha256,
            pythons: pythons.split_whitespace().collect(),
            is_plain,
            is_usual: !is_plain && regex!(r"(-any|linux\w*_x86_64)\.whl$").is_match(file),
            brings,
            siblings,
            entries: Arc::clone(entries.get(name)?),
            inventory: OnceLock::new(),
        })
    }

    pub(crate) fn row(&self) -> String {
        let kind = if self.is_plain { "plain" } else { "gpu" };
        [
            self.name,
            self.file,
            self.sha256,
            kind,
            &self.pythons.join(" "),
            self.brings,
            self.siblings,
        ]
        .join("\t")
            + "\n"
    }

    pub(crate) fn entry(&self) -> &str {
        self.entries.line(self.sha256)
    }

    /// What reading the wheel gave.
    pub fn inventory(&self) -> &Inventory {
        self.inventory.get_or_init(|| {
            let json = self.entry().get(self.sha256.len()..).unwrap_or_default();
            let damaged = |cause| {
                Inventory::unreadable(
                    self.file,
                    format!("its entry in the catalogue is damaged: {cause}"),
                )
            };
            saved::load(json).unwrap_or_else(damaged)
        })
    }

    /// The package in that inventory.
    pub fn package(&self) -> &Package {
        static NONE: LazyLock<Package> = LazyLock::new(Package::default);
        self.inventory().all_packages().next().unwrap_or(&NONE)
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
                uploaded: None,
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
    pub(crate) fn is_sibling_of(&self, wheel: &RemoteWheel) -> bool {
        let mut siblings = self.siblings.split_whitespace();
        matches!(&wheel.sha256[..], [stated] if siblings.any(|sibling| stated.get(..SIBLING_DIGITS) == Some(sibling)))
    }
}

//! The file name of a wheel.

use pep440_rs::Version;

use crate::requirement::canonical;

/// The parts of a name such as `ops-1.0-cp312-abi3-linux_x86_64.whl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WheelName<'a> {
    /// The package, as the file spells it.
    pub name: &'a str,
    /// Its version.
    pub version: &'a str,
    /// What tells builds of one release apart.
    pub build: Option<&'a str>,
    /// The tags of its Pythons, its interfaces and its platforms. Dots part those of one kind.
    pub tags: [&'a str; 3],
}

impl<'a> WheelName<'a> {
    /// `None` for any other name.
    pub fn parse(file_name: &'a str) -> Option<Self> {
        let parts: Vec<_> = file_name.strip_suffix(".whl")?.split('-').collect();
        let (start, tags) = parts.split_last_chunk()?;
        let ([name, version] | [name, version, _]) = *start else {
            return None;
        };
        Some(Self {
            name,
            version,
            build: start.get(2).copied(),
            tags: *tags,
        })
    }

    /// The one version of Python that it is for, such as `3.12`.
    pub fn python(&self) -> Option<String> {
        let minor = self.tags[1]
            .strip_prefix("cp3")?
            .trim_end_matches(char::is_alphabetic);
        Some(format!("3.{minor}"))
    }

    /// The canonical name and the version that `file_name` states.
    pub fn release(file_name: &'a str) -> Option<(String, Version)> {
        let wheel = Self::parse(file_name)?;
        Some((canonical(wheel.name), wheel.version.parse().ok()?))
    }
}

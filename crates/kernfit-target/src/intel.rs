//! Intel's IP versions and device names, and which code runs where.

use std::{fmt, str::FromStr, sync::LazyLock};

use crate::{
    Fit,
    table::{cell, optional_cell, rows},
};

/// A graphics IP version such as 12.60.7.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IpVersion {
    /// The generation: 12 of 12.60.7.
    pub major: u32,
    /// The chip within the generation.
    pub minor: u32,
    /// The chip's stepping.
    pub revision: u32,
}

impl IpVersion {
    /// From the packed form in a zebin's note.
    pub fn unpack(packed: u32) -> Self {
        Self {
            major: packed >> 22,
            minor: packed >> 14 & 0xff,
            revision: packed & 0x3f,
        }
    }

    /// Reads `12.60.7`, `pvc`, `bmg-g21` or `intel_gpu_bmg_g21`.
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix("intel_gpu_").unwrap_or(text);
        let name = bare.replace('_', "-");
        let named = architectures()
            .iter()
            .find(|row| row.names.contains(&name.as_str()));
        named
            .map(|row| row.ip)
            .or_else(|| bare.replace('_', ".").parse().ok())
    }

    /// Steppings of one chip share a row.
    pub fn row(self) -> Option<&'static Architecture> {
        architectures().iter().find(|row| row.ip.same_chip(self))
    }

    fn same_chip(self, other: Self) -> bool {
        (self.major, self.minor) == (other.major, other.minor)
    }

    /// The name that ocloc's `-device` takes.
    pub fn device_name(self) -> String {
        let exact = self.row().filter(|row| row.ip == self);
        exact.map_or_else(|| self.to_string(), |row| row.names[0].to_owned())
    }

    /// How ahead-of-time code for this version serves `device`.
    pub(crate) fn fit(self, device: Self) -> Fit {
        if self == device {
            return Fit::Native;
        }
        let Some(row) = device.row() else {
            return Fit::Unsure;
        };
        // The driver's table names one stepping of each chip, the one that is sold.
        match row.also_runs.contains(&self) {
            true if row.ip == device => Fit::Native,
            false if !self.same_chip(device) => Fit::No,
            _ => Fit::Unsure,
        }
    }
}

impl FromStr for IpVersion {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let parts: Result<Vec<u32>, _> = text.split('.').map(str::parse).collect();
        match parts.as_deref() {
            Ok(&[major, minor, revision]) => Ok(Self {
                major,
                minor,
                revision,
            }),
            _ => Err(()),
        }
    }
}

impl fmt::Display for IpVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.revision)
    }
}

/// A row of `data/intel-architectures.tsv`.
#[derive(Debug)]
pub struct Architecture {
    /// The version of the stepping that is sold.
    pub ip: IpVersion,
    /// The names that ocloc takes for it, the usual one first.
    pub names: Vec<&'static str>,
    /// The names under which ocloc builds for it, with others or on their behalf.
    pub groups: Vec<&'static str>,
    /// How zebins from before the IP version note name the device.
    pub product_family: Option<u32>,
    /// The other versions whose code the driver accepts for it.
    also_runs: Vec<IpVersion>,
}

/// Every Intel architecture that kernfit knows.
pub fn architectures() -> &'static [Architecture] {
    static TABLE: LazyLock<Vec<Architecture>> = LazyLock::new(|| {
        rows(crate::table::text("intel-architectures"))
            .map(
                |[ip, names, groups, product_family, also_runs, _source]| Architecture {
                    ip: cell(ip),
                    names: names.split(' ').collect(),
                    groups: groups.split(' ').collect(),
                    product_family: optional_cell(product_family),
                    also_runs: also_runs.split_whitespace().map(cell).collect(),
                },
            )
            .collect()
    });
    &TABLE
}

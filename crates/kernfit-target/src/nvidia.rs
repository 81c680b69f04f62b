//! NVIDIA's compute capabilities and toolkits.

use std::{fmt, sync::LazyLock};

use crate::{
    Version,
    table::{cell, optional_cell, rows},
};

/// A compute capability as targets spell it: 90 for 9.0, 121 for 12.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Capability(pub u32);

/// Thor has two numbers: 10.1 through CUDA 12.9, and 11.0 from CUDA 13.
pub const THOR_BEFORE_13: Capability = Capability(101);
/// Thor's number from CUDA 13 on.
pub const THOR: Capability = Capability(110);

impl Capability {
    /// The 8 of 8.9.
    pub fn major(self) -> u32 {
        self.0 / 10
    }

    /// The 9 of 8.9.
    pub fn minor(self) -> u32 {
        self.0 % 10
    }

    /// Reads `8.9` or `89`.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = match text.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
            Some(_) => return None,
            None => text.to_owned(),
        };
        let plausible =
            (2..=3).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_digit());
        digits.parse().ok().filter(|_| plausible).map(Self)
    }

    /// What the table says of it.
    pub fn architecture(self) -> Option<&'static Architecture> {
        architectures().iter().find(|row| row.capability == self)
    }

    /// Whether it is a Jetson's.
    pub fn is_tegra(self) -> bool {
        self.architecture().is_some_and(|row| row.tegra)
    }

    fn under_todays_name(self) -> Self {
        if self == THOR_BEFORE_13 { THOR } else { self }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major(), self.minor())
    }
}

/// The letter after a target's number, which narrows the GPUs that it serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Suffix {
    /// No letter: the usual rules hold.
    Plain,
    /// `f`: this and later members of the family.
    Family,
    /// `a`: this capability alone.
    Exact,
}

impl fmt::Display for Suffix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain => "",
            Self::Family => "f",
            Self::Exact => "a",
        })
    }
}

/// What follows `sm_` or `compute_` in a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    /// The number.
    pub capability: Capability,
    /// The letter after the number.
    pub suffix: Suffix,
}

impl Arch {
    /// The capability with no letter after it.
    pub fn plain(capability: Capability) -> Self {
        Self {
            capability,
            suffix: Suffix::Plain,
        }
    }

    /// Reads `90a` or `9.0a`.
    pub fn parse(text: &str) -> Option<Self> {
        let (number, suffix) = match (text.strip_suffix('a'), text.strip_suffix('f')) {
            (Some(number), _) => (number, Suffix::Exact),
            (_, Some(number)) => (number, Suffix::Family),
            _ => (text, Suffix::Plain),
        };
        Some(Self {
            capability: Capability::parse(number)?,
            suffix,
        })
    }

    /// `9.0a`, as PyTorch writes it.
    pub fn dotted(self) -> String {
        format!("{}{}", self.capability, self.suffix)
    }

    /// The first CUDA release that builds it.
    pub(crate) fn first_cuda(self) -> Option<Version> {
        let suffix = match self.suffix {
            Suffix::Plain => Version::default(),
            Suffix::Exact => Version::new(12, 0),
            Suffix::Family => Version::new(12, 9),
        };
        Some(self.capability.architecture()?.first_toolkit.max(suffix))
    }

    /// Whether any nvcc takes this suffix on this number.
    pub fn has_valid_suffix(self) -> bool {
        match self.suffix {
            Suffix::Plain => true,
            Suffix::Exact => self.capability.major() >= 9,
            Suffix::Family => self.capability.major() >= 10,
        }
    }

    /// Whether the suffix and the number allow `gpu`. `across_majors` is PTX's privilege.
    pub fn admits(self, gpu: Capability, across_majors: bool) -> bool {
        let (code, gpu) = (self.capability.under_todays_name(), gpu.under_todays_name());
        match self.suffix {
            Suffix::Exact => code == gpu,
            Suffix::Plain if across_majors => code <= gpu,
            Suffix::Plain | Suffix::Family => code.major() == gpu.major() && code <= gpu,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.capability.0, self.suffix)
    }
}

/// A row of `data/nvidia-architectures.tsv`.
#[derive(Debug)]
pub struct Architecture {
    /// Its number.
    pub capability: Capability,
    /// Its generation's name, such as Ampere.
    pub name: &'static str,
    /// Whether it is a Jetson's.
    pub tegra: bool,
    /// The first CUDA release that builds for it.
    pub first_toolkit: Version,
    /// The first CUDA release that no longer does.
    pub dropped_in: Option<Version>,
    /// The last driver branch that supports it.
    pub last_driver: Option<u32>,
}

impl Architecture {
    /// The driver branch that came with the first toolkit for it. Jetson drivers are numbered apart.
    pub fn first_driver(&self) -> Option<u32> {
        let toolkit = toolkits()
            .iter()
            .find(|row| row.version == self.first_toolkit)?;
        toolkit
            .driver
            .filter(|_| !self.tegra && self.capability >= Capability(75))
    }
}

/// Every NVIDIA architecture that kernfit knows, the oldest first.
pub fn architectures() -> &'static [Architecture] {
    static TABLE: LazyLock<Vec<Architecture>> = LazyLock::new(|| {
        rows(crate::table::text("nvidia-architectures"))
            .map(
                |[
                    capability,
                    name,
                    tegra,
                    first,
                    dropped,
                    last_driver,
                    _source,
                ]| Architecture {
                    capability: Capability(cell(capability)),
                    name,
                    tegra: !tegra.is_empty(),
                    first_toolkit: cell(first),
                    dropped_in: optional_cell(dropped),
                    last_driver: optional_cell(last_driver),
                },
            )
            .collect()
    });
    &TABLE
}

/// A row of `data/cuda-toolkits.tsv`.
#[derive(Debug)]
pub struct Toolkit {
    /// The CUDA release.
    pub version: Version,
    /// The PTX version that it writes.
    pub ptx_isa: Version,
    /// The driver branch released with it, where that is published.
    pub driver: Option<u32>,
}

/// Every CUDA release that kernfit knows, the oldest first.
pub fn toolkits() -> &'static [Toolkit] {
    static TABLE: LazyLock<Vec<Toolkit>> = LazyLock::new(|| {
        rows(crate::table::text("cuda-toolkits"))
            .map(|[version, ptx_isa, driver, _source]| Toolkit {
                version: cell(version),
                ptx_isa: cell(ptx_isa),
                driver: optional_cell(driver),
            })
            .collect()
    });
    &TABLE
}

/// The newest driver branch in the table.
pub fn newest_driver() -> u32 {
    toolkits()
        .iter()
        .filter_map(|row| row.driver)
        .max()
        .unwrap_or_default()
}

/// The oldest toolkit that reads this PTX version.
pub fn toolkit_for_ptx(isa: Version) -> Option<&'static Toolkit> {
    toolkits().iter().find(|row| row.ptx_isa >= isa)
}

/// The version of the PTX that a CUDA release writes.
pub fn ptx_of(release: Version) -> Option<Version> {
    let row = toolkits().iter().find(|row| row.version == release)?;
    Some(row.ptx_isa)
}

/// The newest toolkit whose PTX this driver branch compiles.
pub fn toolkit_for_driver(branch: u32) -> Option<&'static Toolkit> {
    toolkits()
        .iter()
        .rfind(|row| row.driver.is_some_and(|own| own <= branch))
}

/// The last release of the driver branch that came with `cuda`.
pub(crate) fn branch_for(cuda: Version) -> Option<Version> {
    let toolkit = toolkits().iter().find(|row| row.version >= cuda);
    if toolkit.is_some_and(|row| row.version != cuda) {
        return None;
    }
    let published = toolkit.and_then(|row| row.driver);
    let branch = published.unwrap_or_else(|| newest_driver() + 1);
    Some(Version::new(branch, u32::MAX))
}

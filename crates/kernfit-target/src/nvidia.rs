//! NVIDIA's compute capabilities and toolkits, and which code runs where.

use std::{fmt, sync::LazyLock};

use crate::{
    Fit, Version,
    jetson::{ORIN, Releases},
    table::{cell, optional_cell, rows},
};

/// A compute capability as targets spell it: 90 for 9.0, 121 for 12.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Capability(pub u32);

/// Thor has two numbers: 10.1 through CUDA 12.9, and 11.0 from CUDA 13.
pub const THOR_BEFORE_13: Capability = Capability(101);
pub const THOR: Capability = Capability(110);
/// Toolkits build it, but no product or binary rule for it is published.
const UNDOCUMENTED: Capability = Capability(88);

impl Capability {
    pub fn major(self) -> u32 {
        self.0 / 10
    }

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

    pub fn architecture(self) -> Option<&'static Architecture> {
        architectures().iter().find(|row| row.capability == self)
    }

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Suffix {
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
    pub capability: Capability,
    pub suffix: Suffix,
}

impl Arch {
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

    /// How machine code for this target serves `gpu`.
    pub(crate) fn machine_code_fit(self, gpu: Capability, releases: Releases) -> Fit {
        let code = self.capability;
        if code == gpu {
            return Fit::Native;
        }
        if gpu.architecture().is_none() {
            return Fit::Unsure;
        }
        if !self.admits(gpu, false) {
            return Fit::No;
        }
        if gpu == ORIN {
            return releases.server_code_on_orin();
        }
        if code == THOR_BEFORE_13 && releases.is_before_cuda_13() {
            return Fit::Native;
        }
        let outside_the_rule = |side: Capability| side.is_tegra() || side == UNDOCUMENTED;
        if outside_the_rule(gpu) || outside_the_rule(code) {
            Fit::Unsure
        } else {
            Fit::Native
        }
    }

    /// How PTX for this target serves `gpu`.
    pub(crate) fn ptx_fit(self, gpu: Capability, releases: Releases) -> Fit {
        let gpu =
            if gpu == THOR && self.capability == THOR_BEFORE_13 && releases.is_before_cuda_13() {
                THOR_BEFORE_13
            } else {
                gpu
            };
        let involves_old_thor = (self.capability == THOR_BEFORE_13) != (gpu == THOR_BEFORE_13);
        if self.capability == gpu {
            Fit::Jit
        } else if gpu.architecture().is_none() {
            Fit::Unsure
        } else if !self.admits(gpu, true) {
            Fit::No
        } else if involves_old_thor && self.capability > Capability(100) {
            // No single toolkit knows both names, so no vendor tool can confirm the pairing.
            Fit::Unsure
        } else {
            Fit::Jit
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.capability.0, self.suffix)
    }
}

#[derive(Debug)]
pub struct Architecture {
    pub capability: Capability,
    pub name: &'static str,
    pub tegra: bool,
    pub first_toolkit: Version,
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

pub fn architectures() -> &'static [Architecture] {
    static TABLE: LazyLock<Vec<Architecture>> = LazyLock::new(|| {
        rows(include_str!("../data/nvidia-architectures.tsv"))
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

#[derive(Debug)]
pub struct Toolkit {
    pub version: Version,
    pub ptx_isa: Version,
    /// The driver branch released with it, where that is published.
    pub driver: Option<u32>,
}

/// Oldest first.
pub fn toolkits() -> &'static [Toolkit] {
    static TABLE: LazyLock<Vec<Toolkit>> = LazyLock::new(|| {
        rows(include_str!("../data/cuda-toolkits.tsv"))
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
pub(crate) fn newest_driver() -> u32 {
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

/// The newest toolkit whose PTX this driver branch compiles.
pub fn toolkit_for_driver(branch: u32) -> Option<&'static Toolkit> {
    toolkits()
        .iter()
        .rfind(|row| row.driver.is_some_and(|own| own <= branch))
}

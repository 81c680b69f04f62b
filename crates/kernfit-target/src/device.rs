//! A GPU's vendor and architecture, with the driver or runtime that it has.

use crate::{
    Driver, Target, Vendor, Version,
    amd::TargetId,
    intel::IpVersion,
    nvidia::{self, Arch, Capability},
};

/// Each vendor has its own facts, so that no NVIDIA rule can reach an AMD device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Device {
    /// An NVIDIA GPU.
    Nvidia {
        /// Its architecture.
        capability: Capability,
        /// Its driver, if that is known.
        driver: Option<Driver>,
        /// The CUDA runtime that was stated for it.
        cuda: Option<Version>,
    },
    /// An AMD GPU.
    Amd {
        /// Its processor and features.
        id: TargetId,
        /// The ROCm release that was stated for it.
        rocm: Option<Version>,
    },
    /// An Intel GPU.
    Intel {
        /// Its architecture.
        ip: IpVersion,
    },
}

impl Device {
    /// An NVIDIA GPU whose driver is not known.
    pub fn nvidia(capability: Capability) -> Self {
        Self::Nvidia {
            capability,
            driver: None,
            cuda: None,
        }
    }

    /// An AMD GPU whose ROCm is not known.
    pub fn amd(id: TargetId) -> Self {
        Self::Amd { id, rocm: None }
    }

    /// Reads `sm_89`, `8.9`, `gfx90a:xnack+`, `bmg-g21` or `12.60.7`, in lower case.
    pub(crate) fn from_architecture(text: &str) -> Option<Self> {
        let number = ["sm_", "sm-", "sm", "compute_", "cc"]
            .iter()
            .find_map(|prefix| text.strip_prefix(prefix));
        let arch = Arch::parse(number.unwrap_or(text).trim());
        // Bare digits are a capability only if there is one: 580 is a Radeon.
        let meant = |arch: &Arch| {
            number.is_some() || text.contains('.') || arch.capability.architecture().is_some()
        };
        arch.filter(meant)
            .map(|arch| Self::nvidia(arch.capability))
            .or_else(|| {
                TargetId::parse(text.trim_start_matches("amdgcn-amd-amdhsa--")).map(Self::amd)
            })
            .or_else(|| IpVersion::parse(text).map(|ip| Self::Intel { ip }))
    }

    /// Who made it.
    pub fn vendor(&self) -> Vendor {
        match self {
            Self::Nvidia { .. } => Vendor::Nvidia,
            Self::Amd { .. } => Vendor::Amd,
            Self::Intel { .. } => Vendor::Intel,
        }
    }

    /// The target that is exactly this device, which also names its architecture.
    pub fn own_target(&self) -> Target {
        match self {
            Self::Nvidia { capability, .. } => Target::Sm(Arch::plain(*capability)),
            Self::Amd { id, .. } => Target::Gfx(id.clone()),
            Self::Intel { ip } => Target::Intel(*ip),
        }
    }

    /// Whether the tables have this architecture.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Nvidia { capability, .. } => capability.architecture().is_some(),
            Self::Amd { id, .. } => id.row().is_some(),
            Self::Intel { ip } => ip.row().is_some(),
        }
    }

    /// The CUDA or ROCm release that was stated for it.
    pub fn runtime(&self) -> Option<Version> {
        match self {
            Self::Nvidia { cuda, .. } => *cuda,
            Self::Amd { rocm, .. } => *rocm,
            Self::Intel { .. } => None,
        }
    }

    /// The version that floors are held against: NVIDIA's driver, or ROCm. A Jetson counts as the
    /// desktop branch that came with its CUDA.
    pub fn loader_version(&self) -> Option<Version> {
        match self {
            Self::Nvidia {
                capability,
                driver,
                cuda,
            } if capability.is_tegra() => match driver {
                Some(driver) => Some(driver.version_on_jetson()),
                None => Some(Driver::for_cuda((*cuda)?).ok()?.version()),
            },
            Self::Nvidia { driver, .. } => driver.as_ref().map(Driver::version),
            _ => self.runtime(),
        }
    }

    fn toolkit_of_driver(&self) -> Option<&'static nvidia::Toolkit> {
        nvidia::toolkit_for_driver(self.loader_version()?.major)
    }

    /// Whether the tables know no later driver than the stated one, and so not all that this one does.
    pub fn has_the_last_known_driver(&self) -> bool {
        let last = nvidia::toolkit_for_driver(u32::MAX).map(|toolkit| toolkit.version);
        self.newest_cuda() == last
    }

    /// The newest CUDA release that its stated driver knows.
    pub fn newest_cuda(&self) -> Option<Version> {
        Some(self.toolkit_of_driver()?.version)
    }

    /// The CUDA release of a Jetson's JetPack: the stated one, or else the one that its driver carries.
    pub fn jetson_cuda(&self) -> Option<Version> {
        let Self::Nvidia {
            capability, cuda, ..
        } = self
        else {
            return None;
        };
        if !capability.is_tegra() {
            return None;
        }
        match (*cuda, self.newest_cuda()) {
            // An earlier runtime of the same major release runs on the JetPack that the driver shows.
            (Some(stated), Some(carried)) if stated.major == carried.major => {
                Some(stated.max(carried))
            }
            (stated, carried) => stated.or(carried),
        }
    }

    /// The last NVIDIA driver branch that supports it. `None` where that is still to come, and for Jetson.
    pub fn last_driver_branch(&self) -> Option<u32> {
        match self {
            Self::Nvidia { capability, .. } => capability.architecture()?.last_driver,
            _ => None,
        }
    }

    /// Whether the stated driver is of a branch that no longer supports it.
    pub fn is_dropped_by_its_driver(&self) -> bool {
        // On Windows a branch has several numbers: 475.14 belongs to R470, and 582.28 to R580.
        let branch = self.toolkit_of_driver().and_then(|toolkit| toolkit.driver);
        self.last_driver_branch()
            .is_some_and(|last| branch > Some(last))
    }

    /// Why no such device can exist. Unknown future architectures can.
    pub(crate) fn impossibility(&self) -> Option<String> {
        match self {
            Self::Nvidia { capability, .. } if !self.is_known() && capability.major() < 10 => Some(
                format!("NVIDIA has no compute capability {capability} that kernfit knows"),
            ),
            Self::Amd { id, .. } if id.is_generic() => {
                Some("a generic target stands for several GPUs; name one of them".to_owned())
            }
            Self::Amd { id, .. }
                if !self.is_known() && id.numbers().is_none_or(|(major, ..)| major < 9) =>
            {
                Some("AMD has no such processor".to_owned())
            }
            Self::Amd { id, .. } => id
                .unsupported_feature()
                .map(|feature| format!("{} has no {feature} setting", id.processor)),
            Self::Intel { ip } if !(8..100).contains(&ip.major) => {
                Some("Intel has no such IP version".to_owned())
            }
            _ => None,
        }
    }
}

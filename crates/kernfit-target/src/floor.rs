//! The lowest NVIDIA driver or ROCm release that can load an image, and why.

use std::fmt;

use crate::{Device, Image, Kind, Target, Unit, Version, amd::TargetId, jetson, nvidia};

/// What asks for a newer driver or ROCm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// The GPU itself needs it.
    Hardware,
    /// The code is compressed with zstd.
    Zstd,
    /// The code was joined by `nvcc --concat`.
    Concatenated,
    /// The PTX has this version.
    Ptx(Version),
    /// This major CUDA release made the code.
    CudaMajor(u32),
    /// The AMD code object has this version.
    CodeObject(u8),
    /// The compressed bundle around the code has this version.
    CompressedBundle(u16),
    /// The code is for one of AMD's generic targets.
    GenericTarget,
    /// The code is SPIR-V for AMD.
    AmdSpirv,
    /// The file is linked to this major ROCm release.
    LinkedToRocm(u32),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hardware => f.write_str("the first release that knows this GPU"),
            Self::Zstd => f.write_str("zstd-compressed code"),
            Self::Concatenated => f.write_str("entries joined by nvcc --concat"),
            Self::Ptx(isa) => write!(f, "PTX {isa}"),
            Self::CudaMajor(major) => write!(f, "a CUDA {major} build"),
            Self::CodeObject(version) => write!(f, "code object v{version}"),
            Self::CompressedBundle(version) => write!(f, "compressed bundle v{version}"),
            Self::GenericTarget => f.write_str("a generic target"),
            Self::AmdSpirv => f.write_str("amdgcnspirv"),
            Self::LinkedToRocm(major) => write!(f, "a link to ROCm {major}'s libamdhip64"),
        }
    }
}

/// What is known on each side of a floor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// Above it the image loads; below it nobody has said.
    Sufficient,
    /// Below it the image does not load; above it the tables end.
    Necessary,
    /// From it on the image loads, and below it the image does not.
    Exact,
}

/// The lowest driver or ROCm release that loads an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Floor {
    /// The driver's version, or the ROCm release.
    pub version: Version,
    /// On which sides of it the outcome is established.
    pub certainty: Certainty,
    /// What asks for it.
    pub reason: Reason,
}

impl Floor {
    fn exact(major: u32, minor: u32, reason: Reason) -> Self {
        Self {
            version: Version::new(major, minor),
            certainty: Certainty::Exact,
            reason,
        }
    }

    fn beyond_known_drivers(reason: Reason) -> Self {
        Self {
            certainty: Certainty::Necessary,
            ..Self::exact(nvidia::newest_driver() + 1, 0, reason)
        }
    }

    /// Whether `stated` loads the image: `None` where that is not established.
    pub fn is_met_by(&self, stated: Version) -> Option<bool> {
        match (stated >= self.version, self.certainty) {
            (true, Certainty::Necessary) | (false, Certainty::Sufficient) => None,
            (met, _) => Some(met),
        }
    }

    /// `580` for a driver branch, `6.4` for ROCm.
    pub fn number(&self) -> String {
        let is_branch = self.version.major >= 100 && self.version.minor == 0;
        if is_branch {
            self.version.major.to_string()
        } else {
            self.version.to_string()
        }
    }
}

/// Every floor that loading `image` on `device` has to clear.
pub(crate) fn floors(image: &Image, unit: &Unit, device: &Device) -> Vec<Floor> {
    match device {
        Device::Nvidia { capability, .. } => driver_floors(image, unit, *capability),
        Device::Amd { id, rocm } => rocm_floors(image, unit, processor_floor(id, *rocm)),
        Device::Intel { .. } => Vec::new(),
    }
}

fn driver_floors(image: &Image, unit: &Unit, gpu: nvidia::Capability) -> Vec<Floor> {
    let hardware = gpu
        .architecture()
        .and_then(nvidia::Architecture::first_driver);
    let ptx = image
        .needs
        .ptx_isa
        .filter(|_| image.kind == Kind::Ptx)
        .map(
            |isa| match nvidia::toolkit_for_ptx(isa).and_then(|row| row.driver) {
                Some(branch) => Floor::exact(branch, 0, Reason::Ptx(isa)),
                None => Floor::beyond_known_drivers(Reason::Ptx(isa)),
            },
        );
    // NVIDIA publishes no floor for it. The option is newer than CUDA 13.2, and 13.4 reads it.
    let concatenated = Floor {
        certainty: Certainty::Sufficient,
        ..Floor::exact(615, 0, Reason::Concatenated)
    };
    let floors = [
        hardware.map(|branch| Floor::exact(branch, 0, Reason::Hardware)),
        unit.toolkit.and_then(|toolkit| toolkit_floor(toolkit, gpu)),
        image.needs.zstd.then(|| Floor::exact(550, 0, Reason::Zstd)),
        image.needs.concatenated.then_some(concatenated),
        ptx,
    ];
    floors.into_iter().flatten().collect()
}

/// From CUDA 11 on, a driver of the same major release is enough for machine code.
fn toolkit_floor(toolkit: Version, gpu: nvidia::Capability) -> Option<Floor> {
    let reason = Reason::CudaMajor(toolkit.major);
    let driver_of = |version| {
        nvidia::toolkits()
            .iter()
            .find(|row| row.version == version)?
            .driver
    };
    match toolkit.major {
        ..=10 => driver_of(toolkit).map(|branch| Floor::exact(branch, 0, reason)),
        11 if toolkit.minor > 0 => Some(Floor::exact(450, 80, reason)),
        13 if gpu == jetson::ORIN => {
            driver_of(jetson::ORIN_JOINS_SERVERS).map(|branch| Floor::exact(branch, 0, reason))
        }
        major => Some(match driver_of(Version::new(major, 0)) {
            Some(branch) => Floor::exact(branch, 0, reason),
            None => Floor::beyond_known_drivers(reason),
        }),
    }
}

/// A mere lower bound can rule a release out, but is not the release to ask for.
fn processor_floor(gpu: &TargetId, stated: Option<Version>) -> Option<Floor> {
    let row = gpu.row()?;
    let (version, certainty) = match (row.first_rocm, row.not_before) {
        (Some(first), _) => (first, Certainty::Exact),
        (None, Some(bound)) if stated? < bound => (bound, Certainty::Necessary),
        _ => return None,
    };
    Some(Floor {
        version,
        certainty,
        reason: Reason::Hardware,
    })
}

fn rocm_floors(image: &Image, unit: &Unit, hardware: Option<Floor>) -> Vec<Floor> {
    let beyond = |reason| Floor {
        certainty: Certainty::Necessary,
        ..Floor::exact(7, 1, reason)
    };
    let code_object = image.needs.code_object.and_then(|version| {
        let reason = Reason::CodeObject(version);
        match version {
            ..=3 => None,
            4 => Some(Floor::exact(4, 1, reason)),
            // The default from 5.7; the first loader that took it is not established.
            5 => Some(Floor {
                certainty: Certainty::Sufficient,
                ..Floor::exact(5, 7, reason)
            }),
            6 => Some(Floor::exact(6, 4, reason)),
            _ => Some(beyond(reason)),
        }
    });
    let bundle = image.needs.compressed_bundle.map(|version| {
        let reason = Reason::CompressedBundle(version);
        match version {
            2 => Floor::exact(6, 2, reason),
            3 => Floor::exact(7, 1, reason),
            // Version 1 crashed ROCm 6.2.3, and no release is known to take it.
            ..=1 => Floor {
                certainty: Certainty::Necessary,
                ..Floor::exact(6, 2, reason)
            },
            _ => beyond(reason),
        }
    });
    let target = match &image.target {
        Target::Gfx(id) if id.is_generic() => Some(Floor::exact(6, 4, Reason::GenericTarget)),
        Target::AmdSpirv => Some(Floor::exact(6, 4, Reason::AmdSpirv)),
        _ => None,
    };
    let linked = unit
        .toolkit
        .map(|rocm| Floor::exact(rocm.major, 0, Reason::LinkedToRocm(rocm.major)));
    [hardware, code_object, bundle, target, linked]
        .into_iter()
        .flatten()
        .collect()
}

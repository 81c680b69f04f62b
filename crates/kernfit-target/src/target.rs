//! What code is compiled for.

use std::{convert::Infallible, fmt, str::FromStr};

use itertools::Itertools;

use crate::{
    Vendor,
    amd::TargetId,
    intel::IpVersion,
    nvidia::{Arch, Suffix},
    table::stored_as_text,
};

/// What a piece of GPU code is compiled for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    /// `sm_90a`: machine code only.
    Sm(Arch),
    /// `compute_90`: PTX only.
    Compute(Arch),
    /// `lto_90`: input of link-time optimisation.
    Lto(Arch),
    /// `gfx90a:xnack+`, `gfx11-generic`.
    Gfx(TargetId),
    /// `amdgcnspirv`: SPIR-V that ROCm compiles at run time.
    AmdSpirv,
    /// `12.60.7`: ahead-of-time code for one Intel GPU.
    Intel(IpVersion),
    /// `spir64`: SPIR-V that Intel's driver compiles at run time.
    Spir64,
    /// `generic_ir`: the SPIR-V that travels with ahead-of-time code.
    GenericIr,
    /// Anything else, by the name that the file gave it.
    Other(String),
}

impl Target {
    /// Reads the spelling that [`fmt::Display`] writes. Every other name is [`Target::Other`].
    pub fn from_name(name: &str) -> Self {
        let cuda = |prefix| name.strip_prefix(prefix).and_then(Arch::parse);
        match name {
            "amdgcnspirv" => Self::AmdSpirv,
            "spir64" => Self::Spir64,
            "generic_ir" => Self::GenericIr,
            _ => cuda("sm_")
                .map(Self::Sm)
                .or_else(|| cuda("compute_").map(Self::Compute))
                .or_else(|| cuda("lto_").map(Self::Lto))
                .or_else(|| TargetId::parse(name).map(Self::Gfx))
                .or_else(|| name.parse().ok().map(Self::Intel))
                .unwrap_or_else(|| Self::Other(name.to_owned())),
        }
    }

    /// Whose GPUs it is for, if its name tells.
    pub fn vendor(&self) -> Option<Vendor> {
        match self {
            Self::Sm(_) | Self::Compute(_) | Self::Lto(_) => Some(Vendor::Nvidia),
            Self::Gfx(_) | Self::AmdSpirv => Some(Vendor::Amd),
            Self::Intel(_) | Self::Spir64 | Self::GenericIr => Some(Vendor::Intel),
            Self::Other(name) if name.starts_with("gfx") => Some(Vendor::Amd),
            Self::Other(name) if name.starts_with("sm_") => Some(Vendor::Nvidia),
            Self::Other(name) if name.starts_with("intel") => Some(Vendor::Intel),
            Self::Other(_) => None,
        }
    }

    /// The architecture of a CUDA target, whatever the form of the code.
    pub fn cuda_arch(&self) -> Option<Arch> {
        match self {
            Self::Sm(arch) | Self::Compute(arch) | Self::Lto(arch) => Some(*arch),
            _ => None,
        }
    }

    /// The same kind of CUDA code for another architecture.
    #[must_use]
    pub fn with_arch(&self, arch: Arch) -> Self {
        match self {
            Self::Compute(_) => Self::Compute(arch),
            Self::Lto(_) => Self::Lto(arch),
            _ => Self::Sm(arch),
        }
    }

    /// The first CUDA release that builds it.
    pub fn first_cuda(&self) -> Option<crate::Version> {
        self.cuda_arch()?.first_cuda()
    }

    /// Whether this is an `a` or `f` target.
    pub fn is_suffixed(&self) -> bool {
        self.cuda_arch()
            .is_some_and(|arch| arch.suffix != Suffix::Plain)
    }

    /// NVIDIA's major version, or AMD's gfx9, 10, 11 or 12.
    pub fn generation(&self) -> Option<u32> {
        match self {
            Self::Gfx(id) => id.numbers().map(|(major, ..)| major),
            _ => self.cuda_arch().map(|arch| arch.capability.major()),
        }
    }

    /// Each of `targets` once, in the order for people.
    pub fn in_order<'a>(targets: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let distinct = targets.into_iter().unique().cloned();
        distinct.sorted_by_key(Self::display_order).collect()
    }

    /// Orders targets for people: gfx908 before gfx1030, which plain text order gets wrong.
    pub fn display_order(&self) -> impl Ord + use<> {
        let numbers = if let Self::Gfx(id) = self {
            id.numbers()
        } else {
            None
        };
        (
            self.vendor(),
            *self == Self::AmdSpirv,
            numbers,
            self.clone(),
        )
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sm(arch) => write!(f, "sm_{arch}"),
            Self::Compute(arch) => write!(f, "compute_{arch}"),
            Self::Lto(arch) => write!(f, "lto_{arch}"),
            Self::Gfx(id) => id.fmt(f),
            Self::AmdSpirv => f.write_str("amdgcnspirv"),
            Self::Intel(ip) => ip.fmt(f),
            Self::Spir64 => f.write_str("spir64"),
            Self::GenericIr => f.write_str("generic_ir"),
            Self::Other(name) => f.write_str(name),
        }
    }
}

impl FromStr for Target {
    type Err = Infallible;

    fn from_str(name: &str) -> Result<Self, Infallible> {
        Ok(Self::from_name(name))
    }
}

stored_as_text!(Target);

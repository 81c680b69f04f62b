//! The makers of GPUs.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who made a GPU.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    /// NVIDIA, whose code is built with CUDA.
    Nvidia,
    /// AMD, whose code is built with ROCm.
    Amd,
    /// Intel, whose code is built with SYCL.
    Intel,
}

impl Vendor {
    /// Every vendor, in the order in which reports list them.
    pub const ALL: [Self; 3] = [Self::Nvidia, Self::Amd, Self::Intel];

    /// What its builds are called.
    pub fn platform(self) -> &'static str {
        match self {
            Self::Nvidia => "CUDA",
            Self::Amd => "ROCm",
            Self::Intel => "SYCL",
        }
    }
}

impl FromStr for Vendor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "nvidia" | "cuda" => Ok(Self::Nvidia),
            "amd" | "rocm" | "hip" => Ok(Self::Amd),
            "intel" | "sycl" | "xpu" => Ok(Self::Intel),
            _ => Err(format!("`{text}` is no vendor; write nvidia, amd or intel")),
        }
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nvidia => "NVIDIA",
            Self::Amd => "AMD",
            Self::Intel => "Intel",
        })
    }
}

//! The GPU on which a trace was recorded.

use std::fmt;

use kernfit_target::{Device, Gpu, Target, Vendor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A kind of GPU that ran a trace's kernels, as far as the trace tells.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct TraceDevice {
    /// Its name in the trace.
    pub name: Option<String>,
    /// Null where the trace does not say.
    pub vendor: Option<Vendor>,
    /// Null where the trace does not settle it: AMD's "9.0" is gfx900, gfx906, gfx908 or gfx90a.
    pub architecture: Option<Target>,
}

/// An entry of Kineto's `deviceProperties`, or of the older `computeProperties`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Properties {
    pub id: Option<i64>,
    pub name: Option<String>,
    #[serde(alias = "major")]
    pub compute_major: Option<u32>,
    #[serde(alias = "minor")]
    pub compute_minor: Option<u32>,
    pub warp_size: Option<u32>,
    pub gcn_arch_name: Option<String>,
}

fn vendor_in(name: &str) -> Option<Vendor> {
    let mut words = name.split(|sign: char| !sign.is_ascii_alphanumeric());
    words.find_map(|word| match word.to_lowercase().as_str() {
        "amd" | "radeon" | "instinct" => Some(Vendor::Amd),
        "nvidia" | "tesla" | "geforce" | "quadro" => Some(Vendor::Nvidia),
        "intel" => Some(Vendor::Intel),
        _ => None,
    })
}

fn device(name: &str) -> Option<Device> {
    name.parse::<Gpu>().ok().map(|gpu| gpu.device)
}

impl Properties {
    /// ROCm fills in CUDA's fields, so the vendor is decided first and never by the numbers.
    pub fn identify(&self, profiler: Option<Vendor>) -> TraceDevice {
        let name = self.name.as_deref().unwrap_or_default();
        let named = self.gcn_arch_name.as_deref().and_then(device);
        let named = named.or_else(|| device(name));
        let vendor = (self.warp_size == Some(64))
            .then_some(Vendor::Amd)
            .or_else(|| vendor_in(name))
            .or(profiler)
            .or(named.as_ref().map(Device::vendor));
        let numbered = match (vendor, self.compute_major, self.compute_minor) {
            (Some(Vendor::Nvidia), Some(major), Some(minor)) => device(&format!("{major}.{minor}")),
            _ => None,
        };
        let known = numbered
            .or(named)
            .filter(|device| Some(device.vendor()) == vendor);
        TraceDevice {
            name: self.name.clone(),
            vendor,
            architecture: known.map(|device| device.own_target()),
        }
    }
}

impl TraceDevice {
    /// Whether `gpu` is certainly of this kind. AMD's feature settings do not change what is launched.
    pub fn is(&self, gpu: &Gpu) -> bool {
        match (&self.architecture, gpu.device.own_target()) {
            (Some(Target::Gfx(own)), Target::Gfx(other)) => own.processor == other.processor,
            (own, other) => *own == Some(other),
        }
    }
}

impl fmt::Display for TraceDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.vendor, &self.architecture) {
            (Some(name), _, Some(architecture)) => write!(f, "{name} ({architecture})"),
            (Some(name), Some(vendor), None) => {
                write!(f, "{name} ({vendor}, architecture not stated)")
            }
            (Some(name), None, None) => write!(f, "{name} (vendor not stated)"),
            (None, Some(vendor), Some(architecture)) => {
                write!(f, "an {vendor} GPU ({architecture})")
            }
            (None, Some(vendor), None) => write!(f, "an {vendor} GPU"),
            (None, None, _) => f.write_str("an unnamed GPU"),
        }
    }
}

//! A GPU that someone wants to run on.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    str::FromStr,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Brand, Device, Driver, GpuError, Target, Vendor, Version, amd::TargetId, fault::Fault,
    instances, nvidia, product_names, product_table::Product,
};

/// A device, and the name under which its owner knows it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gpu {
    /// What reports call it.
    pub name: String,
    /// Its architecture, with its driver or runtime.
    pub device: Device,
    /// The fleet entries or nodes that have it.
    pub hosts: Vec<String>,
    /// The host's CPU, where it is known: `x86_64`, `aarch64` or `ppc64`.
    pub processor: Option<String>,
    /// Whether it was found in this machine.
    pub is_local: bool,
    /// Whether it is from a saved machine whose libraries are known.
    pub has_saved_host: bool,
    /// What keeps a process on its machine from using it.
    pub fault: Option<Fault>,
    /// Whether its machine's container runtime holds an image to `NVIDIA_REQUIRE_CUDA`, if that is known.
    pub enforces_requirements: Option<bool>,
}

/// A GPU as a file holds it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SavedGpu {
    /// What reports call it.
    pub name: String,
    /// Its own target.
    pub architecture: Target,
    /// Its NVIDIA driver.
    pub driver: Option<Driver>,
    /// The CUDA or ROCm release that was stated for it.
    pub runtime: Option<Version>,
}

impl From<&Gpu> for SavedGpu {
    fn from(Gpu { name, device, .. }: &Gpu) -> Self {
        Self {
            name: name.clone(),
            architecture: device.own_target(),
            driver: match device {
                Device::Nvidia { driver, .. } => driver.clone(),
                _ => None,
            },
            runtime: device.runtime(),
        }
    }
}

impl TryFrom<SavedGpu> for Gpu {
    type Error = GpuError;

    fn try_from(saved: SavedGpu) -> Result<Self, GpuError> {
        let bare: Self = saved.architecture.to_string().parse()?;
        Ok(Self::new(saved.name, bare.device).with_versions(
            saved.driver.as_ref(),
            saved.runtime,
            saved.runtime,
        ))
    }
}

impl Gpu {
    /// A GPU of which only the name and the device are known.
    pub fn new(name: impl Into<String>, device: Device) -> Self {
        Self {
            name: name.into(),
            device,
            hosts: Vec::new(),
            processor: None,
            is_local: false,
            has_saved_host: false,
            fault: None,
            enforces_requirements: None,
        }
    }

    /// Whether the libraries of its machine can be known.
    pub fn has_known_host(&self) -> bool {
        self.is_local || self.has_saved_host
    }

    /// The same once its machine's driver has been mended.
    #[must_use]
    pub fn mended(self) -> Self {
        Self {
            fault: None,
            ..self
        }
    }

    /// A GPU that is known by its architecture alone.
    pub fn unnamed(device: Device) -> Self {
        Self::new(device.own_target().to_string(), device)
    }

    /// A GPU for which a tool gave both the name and the architecture. The table adds what it knows.
    pub fn reported(name: impl Into<String>, device: Device) -> Self {
        let mut gpu = Self::new(name, device);
        gpu.processor = gpu
            .product()
            .and_then(|product| product.host)
            .map(str::to_owned);
        gpu
    }

    /// The GPU that `text` names, if any. For text that is mostly something else, since it looks
    /// for no near matches.
    pub fn recognised(text: &str) -> Option<Self> {
        let product = text.split(':').next()?;
        let may_name_one = Device::from_architecture(&text.to_lowercase()).is_some()
            || instances::find(text).is_some()
            || !product_names::called(product).is_empty();
        may_name_one.then(|| text.parse().ok())?
    }

    /// The GPU of a cloud's instance type, under the product's name.
    pub fn in_instance(instance_type: &str) -> Option<Self> {
        let instance = instances::find(instance_type)?;
        Some(Self {
            processor: Some(instance.host.to_owned()),
            ..Self::new(instance.gpu, instance.product.device.clone())
        })
    }

    /// Counts equal GPUs once, with the hosts of them all.
    pub fn merge(gpus: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut merged: Vec<Self> = Vec::new();
        let (mut positions, mut seen) = (HashMap::new(), HashSet::new());
        for mut gpu in gpus {
            let mut hosts = std::mem::take(&mut gpu.hosts);
            let position = *positions.entry(gpu).or_insert_with_key(|gpu| {
                merged.push(gpu.clone());
                merged.len() - 1
            });
            hosts.retain(|host| seen.insert((position, host.clone())));
            merged[position].hosts.extend(hosts);
        }
        merged
    }

    /// The table's row for its name, if that row is of the same architecture.
    fn product(&self) -> Option<&'static Product> {
        if Device::from_architecture(&self.name.to_lowercase()).is_some() {
            return None;
        }
        let mut named = product_names::called(&self.name).into_iter();
        named.find(|product| product.device.own_target() == self.device.own_target())
    }

    /// NVIDIA's product line. `None` for a bare architecture, and for other vendors.
    pub fn brand(&self) -> Option<Brand> {
        if self.vendor() != Vendor::Nvidia {
            return None;
        }
        let name = self.name.to_lowercase();
        // The RTX PRO cards have a Server Edition, which is also the one that clouds rent out.
        if name.contains("server") || instances::find(&name).is_some() {
            return Some(Brand::DataCentre);
        }
        match self.product() {
            Some(product) => product.brand,
            None => name.contains("geforce").then_some(Brand::Consumer),
        }
    }

    /// Who made it.
    pub fn vendor(&self) -> Vendor {
        self.device.vendor()
    }

    /// States the versions that concern this GPU's vendor, and ignores the others.
    #[must_use]
    pub fn with_versions(
        mut self,
        new_driver: Option<&Driver>,
        new_cuda: Option<Version>,
        new_rocm: Option<Version>,
    ) -> Self {
        match &mut self.device {
            Device::Nvidia { driver, cuda, .. } => {
                *driver = new_driver.cloned().or(driver.take());
                *cuda = new_cuda.or(*cuda);
            }
            Device::Amd { rocm, .. } => *rocm = new_rocm.or(*rocm),
            Device::Intel { .. } => {}
        }
        self
    }
}

impl FromStr for Gpu {
    type Err = GpuError;

    fn from_str(text: &str) -> Result<Self, GpuError> {
        let name = text.trim();
        let architecture = Device::from_architecture(&name.to_lowercase());
        if !architecture.as_ref().is_some_and(Device::is_known) {
            refuse_version(name)?;
        }
        let gpu = match (architecture, Self::in_instance(name)) {
            (Some(device), _) => Self::new(name, device),
            (None, Some(gpu)) => Self {
                name: name.to_owned(),
                ..gpu
            },
            (None, None) if instances::has_no_fixed_gpu(name) => {
                return Err(GpuError::Instance(name.to_owned()));
            }
            (None, None) => Self::reported(name, named_device(name)?),
        };
        match gpu.device.impossibility() {
            Some(why) => Err(GpuError::Impossible {
                name: name.to_owned(),
                why,
            }),
            None => Ok(gpu),
        }
    }
}

/// A version beside a GPU's name must not become a second GPU: 570 is also a Radeon, and
/// 570.133.20 and 12.4 have the forms of architectures.
fn refuse_version(name: &str) -> Result<(), GpuError> {
    if !name.chars().all(|c| c.is_ascii_digit() || c == '.') {
        return Ok(());
    }
    let is_cuda = |toolkit: &nvidia::Toolkit| {
        toolkit.version.minor > 0 && toolkit.version.to_string() == name
    };
    if name
        .parse()
        .is_ok_and(|driver: Driver| driver.is_plausible())
    {
        Err(GpuError::Driver(name.to_owned()))
    } else if nvidia::toolkits().iter().any(is_cuda) {
        Err(GpuError::Cuda(name.to_owned()))
    } else {
        Ok(())
    }
}

/// A product name, which for AMD may carry features: `MI250X:xnack+`.
fn named_device(name: &str) -> Result<Device, GpuError> {
    let Some((product, features)) = name.split_once(':') else {
        return Ok(product_names::find(name)?.device.clone());
    };
    let stated = match &product_names::find(product)?.device {
        Device::Amd { id, .. } => {
            TargetId::parse(&format!("{}:{}", id.processor, features.to_lowercase())).map(
                |stated| TargetId {
                    sramecc: stated.sramecc.or(id.sramecc),
                    ..stated
                },
            )
        }
        _ => None,
    };
    stated.map(Device::amd).ok_or_else(|| GpuError::Impossible {
        name: name.to_owned(),
        why: "only AMD GPUs take features, which are xnack+, xnack-, sramecc+ and sramecc-"
            .to_owned(),
    })
}

/// `H100 (sm_90, driver 570.133.20)`.
impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let architecture = match &self.device {
            Device::Intel { ip } => ip.device_name(),
            device => device.own_target().to_string(),
        };
        let product = instances::find(&self.name).map(|instance| instance.gpu.to_owned());
        let architecture = (architecture != self.name).then_some(architecture);
        let mut facts: Vec<_> = product.into_iter().chain(architecture).collect();
        match &self.device {
            Device::Nvidia {
                driver: Some(driver),
                ..
            } => facts.push(format!("driver {driver}")),
            Device::Amd {
                rocm: Some(rocm), ..
            } => facts.push(format!("ROCm {rocm}")),
            _ => {}
        }
        f.write_str(&self.name)?;
        if facts.is_empty() {
            Ok(())
        } else {
            write!(f, " ({})", facts.join(", "))
        }
    }
}

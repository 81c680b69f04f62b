//! The driver's library, and the files that stand in for it.

use serde::{Deserialize, Serialize};

use crate::{Brand, Device, Driver, Gpu, fault::Shadow};

/// A file that answers to `libcuda.so.1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Libcuda {
    /// Its own path, with links followed.
    pub path: String,
    /// Whether it links nothing at all, as only the stub does.
    pub is_stub: bool,
    /// The branches of the kernel's driver that its ELF note lists.
    pub branches: Vec<u32>,
}

impl Libcuda {
    /// The version in its name.
    pub fn driver(&self) -> Option<Driver> {
        let driver: Driver = self.path.rsplit_once("libcuda.so.")?.1.parse().ok()?;
        driver.is_plausible().then_some(driver)
    }

    /// Whether it is from a `cuda-compat` package, and so meant for another release of the kernel's driver.
    pub fn is_compat(&self) -> bool {
        let mut folders = self.path.split('/');
        folders.any(|folder| folder.ends_with("compat")) || !self.branches.is_empty()
    }

    /// Whether it is newer than the driver of `gpu`, and made to work above that. This is the
    /// container toolkit's test (`UseCompat`), which takes a file without the note by its branch alone.
    pub fn is_made_for(&self, gpu: &Gpu) -> bool {
        let Some((own, kernels)) = self.driver().zip(gpu.device.loader_version()) else {
            return false;
        };
        match self.branches.is_empty() {
            true => own.version().major > kernels.major,
            false => own.version() > kernels && self.branches.contains(&kernels.major),
        }
    }

    /// Why it would not work on `gpu`, if it were loaded. Within one branch, that is not established.
    pub fn shadow(&self, gpu: &Gpu) -> Option<Shadow> {
        if self.is_stub {
            return Some(Shadow::Stub);
        }
        let is_tegra =
            matches!(gpu.device, Device::Nvidia { capability, .. } if capability.is_tegra());
        let own = self.driver().filter(|_| !is_tegra)?;
        match own.version().major.cmp(&gpu.device.loader_version()?.major) {
            std::cmp::Ordering::Equal => None,
            std::cmp::Ordering::Less => Some(Shadow::Older(own)),
            _ if gpu.brand() == Some(Brand::Consumer) => Some(Shadow::OnGeForce(own)),
            _ if self.is_made_for(gpu) => None,
            _ => Some(Shadow::OtherBranch(own, self.branches.clone())),
        }
    }
}

//! Why a process cannot use a GPU that is in its machine.

use serde::{Deserialize, Serialize};

use crate::{Brand, Device, Driver, Gpu};

/// What lies between a program and a GPU, whatever the program's packages are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// No kernel driver has the card.
    NoDriver {
        /// Whether the driver's libraries are there all the same.
        is_installed: bool,
    },
    /// This kernel driver has the card, and offers no computing.
    OtherDriver(String),
    /// The kernel module is of the kind that cannot drive this GPU.
    WrongModule {
        /// Whether the loaded one is the open kind.
        is_open: bool,
    },
    /// The kernel module and the library are of different releases. These are their versions, where they are known.
    Mismatch(Option<(String, String)>),
    /// The process is in a container that was not given the GPU.
    NotInContainer,
    /// This device node cannot be opened.
    Node {
        /// Its path.
        path: String,
        /// What came of opening it.
        access: Access,
        /// Whether the process is in a container.
        in_container: bool,
    },
    /// The kernel's driver works, and `libcuda` is not found.
    NoLibrary {
        /// Whether the process is in a container.
        in_container: bool,
    },
    /// This setting, such as `CUDA_VISIBLE_DEVICES=-1`, hides every GPU.
    Hidden(String),
    /// The driver offers no GPU, and says this.
    Silent(String),
    /// The `libcuda` at this path would be loaded, and does not work.
    Shadowed(String, Shadow),
}

/// What came of opening a device node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    /// It opens.
    Open,
    /// It is not there.
    Missing,
    /// Its mode is against this user. This is the number of its group.
    Denied(u32),
    /// A cgroup forbids it.
    Forbidden,
    /// The driver refuses, with these words.
    Failing(String),
}

/// What is wrong with a `libcuda`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shadow {
    /// It is the toolkit's stub, which is only for linking.
    Stub,
    /// It is a compat library of this version, which is older than the kernel's driver: error 803.
    Older(Driver),
    /// It is one of this version, and serves only these branches: error 803.
    OtherBranch(Driver, Vec<u32>),
    /// It is one of this version, and the GPU is a GeForce: error 804.
    OnGeForce(Driver),
    /// It is that of a driver for Linux, under WSL.
    UnderWsl,
}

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

//! Why a process cannot use a GPU that is in its machine.

use serde::{Deserialize, Serialize};

use crate::Driver;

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

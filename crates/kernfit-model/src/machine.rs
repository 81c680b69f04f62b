//! What one process sees of its machine's GPUs and drivers. This is a stored format: fields may be added.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_target::{
    SavedGpu, Vendor, fault::Access, libcuda::Libcuda, statements::Tool, toolchain::Toolchain,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A machine, with no name, address or serial number of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Machine {
    /// Its kind of CPU.
    pub processor: String,
    /// Whether the process is in a container.
    pub in_container: bool,
    /// Whether the system is WSL, with a GPU from Windows.
    pub is_wsl: bool,
    /// The display controllers on its PCI bus.
    pub cards: Vec<Card>,
    /// The GPUs that the drivers list, without those that a variable hides, unless it hides them all.
    pub gpus: Vec<SavedGpu>,
    /// The setting that hides all GPUs of a vendor.
    pub hidden_by: BTreeMap<Vendor, String>,
    /// Whether `/dev` was there to be looked at.
    pub sees_dev: bool,
    /// What came of opening each device node.
    pub nodes: BTreeMap<String, Access>,
    /// NVIDIA's driver.
    pub nvidia: Nvidia,
    /// What its loader finds. Only `kernfit gpus` gathers this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<System>,
}

/// A display controller.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Card {
    /// Who made it.
    pub vendor: Vendor,
    /// Its PCI device id, in hexadecimal.
    pub id: String,
    /// The kernel driver that has it.
    pub driver: Option<String>,
    /// Its node for rendering, such as `/dev/dri/renderD128`.
    pub render_node: Option<String>,
}

/// The parts of NVIDIA's driver.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Nvidia {
    /// The version of the loaded kernel module.
    pub module: Option<String>,
    /// Whether that is the open kind, where the module says so.
    pub is_open: Option<bool>,
    /// Whether the process can have a missing device node made: it is root, or `nvidia-modprobe` is installed.
    pub can_make_nodes: bool,
    /// The `libcuda.so.1` that would be loaded.
    pub libcuda: Option<Libcuda>,
    /// Whether the management library is installed.
    pub has_nvml: bool,
    /// Why that lists no GPU.
    pub refusal: Option<String>,
    /// Whether the reason is that it and the module differ in version.
    pub differs_from_module: bool,
}

/// The libraries and tools that a machine has outside any environment.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct System {
    /// The names of the libraries in the folders of `LD_LIBRARY_PATH`.
    pub library_path: BTreeSet<String>,
    /// The names of those in the system's folders.
    pub libraries: BTreeSet<String>,
    /// The symbol versions that its C and C++ runtimes define.
    pub versions: BTreeMap<String, Vec<String>>,
    /// Its tools for building code.
    pub tools: BTreeSet<Tool>,
    /// Its nvcc and host compiler.
    pub toolchain: Option<Toolchain>,
}

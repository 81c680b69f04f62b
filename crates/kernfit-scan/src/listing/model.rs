//! The fields of `inspect`'s result.

use kernfit_code::{Host, KpackLink};
use kernfit_report::Finding;
use kernfit_target::{Kind, Placement, Target};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::groups::UnitGroup;
use crate::{
    inventory::{Input, Problem},
    package::Package,
    side_files::SideFiles,
};

/// Which GPU code an input holds. Saved as JSON, it stands in for the input in `diff` and `check`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// The version of this format.
    pub schema: u32,
    /// What reading the inputs brought up.
    #[serde(skip_deserializing)]
    pub findings: Vec<Finding>,
    /// What was given to be read.
    pub inputs: Vec<Input>,
    /// Those with GPU code or a compiler, and CPU-only builds of GPU software.
    pub packages: Vec<Package>,
    /// Packages without GPU code that have or link a GPU library, or compile while they run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub neighbours: Vec<Package>,
    /// The files with GPU code.
    pub files: Vec<FileListing>,
    /// The folders of files that ROCm's libraries load for each GPU.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub side_files: Vec<SideFiles>,
    /// What could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub(super) subject: String,
    /// Whether a document shows every file and kernel, and not just the largest.
    #[serde(skip)]
    pub(super) all: bool,
}

/// One file with GPU code.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileListing {
    /// The file on disk: the file itself, or the package or image that holds it.
    pub path: String,
    /// Its path inside that package or image.
    pub member: Option<String>,
    /// Its path from the root of the folder, package or image; alone, its file name.
    pub name: String,
    /// A position in `packages`.
    pub package: usize,
    /// The file's size: that of `code`, plus `padding_bytes` and `host_bytes`.
    pub bytes: u64,
    /// Container headers, alignment and empty space among the device code.
    pub padding_bytes: u64,
    /// The code and data for the CPU.
    pub host_bytes: u64,
    /// The library, program or object around the GPU code; null for a file of GPU code alone.
    pub host: Option<Host>,
    /// Its GPU code, by placement, kind and target.
    pub code: Vec<CodeRow>,
    /// The units, with equal ones counted together.
    pub units: Vec<UnitGroup>,
    /// Where its GPU code was moved to, if it was split off into kpack archives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kpack: Option<KpackLink>,
    /// Its kernels, the largest first; only with `--kernels`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernels: Option<Vec<KernelRow>>,
    /// The sets of images that hold kernels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_shapes: Vec<UnitGroup>,
}

/// All of a file's code with one placement, kind and target.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CodeRow {
    /// The form of the code.
    pub kind: Kind,
    /// What it is compiled for.
    pub target: Target,
    /// How it gets to the GPU.
    pub placement: Placement,
    /// How many pieces of code these are.
    pub images: usize,
    /// What they take in the file.
    pub bytes: u64,
}

/// One kernel of a file, over all its targets.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct KernelRow {
    /// Its name in C++.
    pub name: String,
    /// Its name as the compiler wrote it.
    pub mangled: String,
    /// Its code in all images, unpacked.
    pub bytes: u64,
    /// Its share of the bytes that those images take in the file.
    pub stored_bytes: u64,
    /// The number of units that hold it.
    pub copies: usize,
    /// Positions in the file's `kernel_shapes`.
    pub shapes: Vec<usize>,
}

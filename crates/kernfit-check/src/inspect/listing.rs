//! The fields of `inspect`'s result.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
};

use kernfit_judge::Compiling;
use kernfit_model::{Input, Package, Problem, SideFiles, saved::FileListing};
use kernfit_report::Finding;
use kernfit_target::{Vendor, Version};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which GPU code an input holds. Saved as JSON, it stands in for the input in `diff` and `check`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// The version of this format.
    pub schema: u32,
    /// Which facts it has within that version. The first releases did not write this.
    #[serde(default)]
    pub revision: u32,
    /// What reading the inputs brought up.
    #[serde(skip_deserializing)]
    pub findings: Vec<Finding>,
    /// What was given to be read.
    pub inputs: Vec<InputListing>,
    /// Those with GPU code or a compiler, and CPU-only builds of GPU software.
    pub packages: Vec<PackageListing>,
    /// Packages without GPU code that have or link a GPU library, or compile while they run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub neighbours: Vec<PackageListing>,
    /// The packages that have nothing to do with GPUs, and the libraries that belong to none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<PackageListing>,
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

/// A package's facts, with what kernfit draws from them. Only the facts are read back.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PackageListing {
    #[serde(flatten)]
    pub(super) package: Package,
    /// Whether it is a toolkit's library or an optional part that another installed package requires.
    pub vendor_dependency: bool,
    /// Whether it is the CPU-only build of software that has GPU builds.
    pub cpu_only: bool,
    /// Whether it is PyTorch or built against it.
    pub uses_torch: bool,
    /// The CUDA, ROCm or oneAPI releases that are installed beside it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub runtimes: BTreeMap<Vendor, Version>,
    /// Whether another installed package requires it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_required: bool,
    /// How it makes GPU code while it runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub compiles: Vec<Compiling>,
}

impl Deref for PackageListing {
    type Target = Package;

    fn deref(&self) -> &Package {
        &self.package
    }
}

/// One of the paths that were given.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct InputListing {
    #[serde(flatten)]
    pub(super) input: Input,
    /// What a wheel is to the others in an environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wheel: Option<WheelTraits>,
}

impl Deref for InputListing {
    type Target = Input;

    fn deref(&self) -> &Input {
        &self.input
    }
}

/// What a wheel is to the others in an environment.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct WheelTraits {
    /// The names of all that it requires, with any extra too.
    pub requires: BTreeSet<String>,
    /// Whether it is a part of a GPU vendor's toolkit.
    pub is_from_gpu_vendor: bool,
}

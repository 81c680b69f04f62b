//! What the reading of one file gives.

use std::sync::Arc;

use kernfit_target::{Unit, Version};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::links::Links;

/// The device code of one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileCode {
    /// The size of the whole file.
    pub bytes: u64,
    /// `None` for a loose device file.
    pub host: Option<HostFile>,
    /// Its device code, in the file's order.
    pub units: Vec<Unit>,
    /// The images' bytes, and the headers and padding around them.
    pub device_bytes: u64,
    /// What it needs and gives as a library. `None` for an object, and where that was not read.
    pub links: Option<Arc<Links>>,
    /// The newest "Cuda compilation tools, release" that it mentions: a compiler's own version.
    pub cuda_release: Option<Version>,
    /// Where a kpack-split library's code has gone.
    pub kpack: Option<KpackLink>,
    /// For a kpack archive, the `library#index` of each unit.
    pub kpack_keys: Vec<String>,
    /// Why some device code could not be read. The rest is in `units`.
    pub damage: Option<String>,
}

/// The file around the device code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HostFile {
    /// `elf` or `pe`.
    pub format: String,
    /// `x86_64`, `aarch64`, `ppc64` or `other`.
    pub machine: String,
    /// False for an object file, which has yet to be linked before it runs.
    pub linked: bool,
    /// The bytes of the loaded sections that 32-bit offsets have to span.
    #[serde(default)]
    pub near_bytes: u64,
}

/// What a split library knows of its archives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KpackLink {
    /// The library's name in the archives' tables.
    #[serde(alias = "kernel_name")]
    pub name: String,
    /// Relative to the library's folder; `@GFXARCH@` stands for a target.
    #[serde(alias = "kpack_search_paths")]
    pub search_paths: Vec<String>,
}

impl KpackLink {
    /// What stands for a target in a search path.
    pub const PLACEHOLDER: &str = "@GFXARCH@";
}

//! All that the dynamic loader reads of a file.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::exports::Exports;

/// What the dynamic loader reads of a file, and the GPU libraries that it opens by itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Links {
    /// The name under which it is known once it is loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soname: Option<String>,
    /// The libraries that are loaded with it, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needed: Vec<String>,
    /// The folders of `DT_RPATH`, which come before `LD_LIBRARY_PATH` and serve what it loads too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rpath: Vec<String>,
    /// The folders of `DT_RUNPATH`, which come after it and serve this file alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub runpath: Vec<String>,
    /// The known GPU libraries that its data names, and its delay imports.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub opened: BTreeSet<String>,
    /// The symbols that it cannot be loaded without, other than the system's and Python's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<Imports>,
    /// `None` where its symbol table could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exports: Option<Exports>,
    /// The symbol versions that it needs of each library, those of the C and C++ runtimes too.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub versions_needed: BTreeMap<String, BTreeSet<String>>,
    /// The symbol versions that it defines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<String>,
    /// Whether Python imports it as a module.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_python_module: bool,
    /// The functions of run-time compilers that it names.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub calls: BTreeSet<Call>,
    /// For NVIDIA's `libcuda`, the branches of the kernel's driver that it works above.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub driver_branches: Vec<u32>,
}

impl Links {
    /// The hash of every export that could answer one of its imports.
    pub fn asks_for(&self, hashes: &mut HashSet<u32>) {
        for Imports {
            version, symbols, ..
        } in &self.imports
        {
            for symbol in symbols {
                let versions = [None, version.as_deref(), Some("")];
                hashes.extend(versions.map(|version| Exports::hash(symbol.as_bytes(), version)));
            }
        }
    }

    /// Whether it defines `symbol`, in `version` if one is asked for. False if that is not known.
    pub fn defines(&self, symbol: &str, version: Option<&str>) -> bool {
        let has = |version| {
            self.exports
                .as_ref()
                .is_some_and(|exports| exports.contains(symbol, version))
        };
        match version {
            // A definition without a version serves a reference to any.
            Some(version) if !self.versions.is_empty() => has(Some(version)) || has(Some("")),
            _ => has(None),
        }
    }
}

/// Symbols that a file takes from one place.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Imports {
    /// The library that must have them. ELF names it only for a versioned symbol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// The symbol version that they must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Their mangled names.
    pub symbols: Vec<String>,
}

/// Whether this is a library of the C and C++ runtimes or of Python, which every system has and
/// whose symbols are no business of a GPU check.
pub fn is_system_library(name: &str) -> bool {
    const STARTS: [&str; 20] = [
        "ld-linux",
        "ld64.",
        "libc.so",
        "libdl.so",
        "libm.so",
        "libmvec.so",
        "libpthread.so",
        "librt.so",
        "libutil.so",
        "libresolv.so",
        "libz.so",
        "libgcc_s",
        "libstdc++",
        "libgomp",
        "libatomic",
        "libpython",
        "api-ms-win-",
        "kernel32",
        "msvcp",
        "vcruntime",
    ];
    let name = name.to_ascii_lowercase();
    STARTS.iter().any(|start| name.starts_with(start)) || name.starts_with("python3")
}

/// A function of a run-time compiler.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Call {
    /// Compiling CUDA C++ with NVRTC.
    NvrtcCompile,
    /// NVRTC's output as PTX, which the driver has to compile.
    NvrtcPtx,
    /// NVRTC's output as machine code.
    NvrtcCubin,
    /// Which GPUs NVRTC knows, so that a newer one can be given PTX for an older one.
    NvrtcArchitectures,
    /// Compiling NVVM IR with libNVVM.
    NvvmCompile,
    /// Compiling HIP with hipRTC.
    HiprtcCompile,
    /// Building an OpenCL program.
    OpenClBuild,
}

impl Call {
    /// The one whose symbol has this name.
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"nvrtcCompileProgram" => Self::NvrtcCompile,
            b"nvrtcGetPTX" => Self::NvrtcPtx,
            b"nvrtcGetCUBIN" => Self::NvrtcCubin,
            b"nvrtcGetSupportedArchs" => Self::NvrtcArchitectures,
            b"nvvmCompileProgram" => Self::NvvmCompile,
            b"hiprtcCompileProgram" => Self::HiprtcCompile,
            b"clBuildProgram" => Self::OpenClBuild,
            _ => return None,
        })
    }
}

//! The symbols that a file takes from other libraries.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    const STARTS: [&str; 19] = [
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

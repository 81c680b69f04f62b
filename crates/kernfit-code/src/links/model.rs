//! All that the dynamic loader reads of a file.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{exports::Exports, imports::Imports, mentions::Call};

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
    /// The symbol versions that it defines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<String>,
    /// Whether Python imports it as a module.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_python_module: bool,
    /// The functions of run-time compilers that it names.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub calls: BTreeSet<Call>,
}

impl Links {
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

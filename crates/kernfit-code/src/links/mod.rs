//! What a library or program needs from others, and what it gives them.

pub(crate) mod elf;
mod exports;
pub(crate) mod mentions;
pub(crate) mod pe;

use std::collections::{BTreeMap, BTreeSet};

pub use exports::Exports;
pub use mentions::Call;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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

/// Symbols that a file takes from one place.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Imports {
    /// The library that must have them. ELF names it only for a versioned symbol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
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

/// Gathers a file's symbols as its tables are walked.
#[derive(Default)]
struct Symbols<'a> {
    imports: BTreeMap<(Option<&'a str>, Option<&'a str>), Vec<String>>,
    exports: Vec<u32>,
    calls: BTreeSet<Call>,
    is_python_module: bool,
}

impl<'a> Symbols<'a> {
    fn import(&mut self, name: &[u8], library: Option<&'a str>, version: Option<&'a str>) {
        self.calls.extend(Call::named(name));
        let is_pythons = name.starts_with(b"Py") || name.starts_with(b"_Py");
        if !is_pythons && !library.is_some_and(is_system_library) {
            let symbols = self.imports.entry((library, version)).or_default();
            symbols.push(String::from_utf8_lossy(name).into_owned());
        }
    }

    /// `version` is `None` in a file without versions, and empty for a symbol without one.
    fn export(&mut self, name: &[u8], version: Option<&str>) {
        // A compiler or the OpenCL loader may be linked in.
        self.calls.extend(Call::named(name));
        self.is_python_module |= name.starts_with(b"PyInit_");
        self.exports.push(exports::hash(name, None));
        self.exports
            .extend(version.map(|version| exports::hash(name, Some(version))));
    }

    fn add_to(self, links: &mut Links) {
        let imports = |((library, version), symbols): ((Option<&str>, Option<&str>), _)| Imports {
            library: library.map(str::to_owned),
            version: version.map(str::to_owned),
            symbols,
        };
        links.imports = self.imports.into_iter().map(imports).collect();
        links.exports = Some(Exports::new(self.exports));
        links.calls = self.calls;
        links.is_python_module = self.is_python_module;
    }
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

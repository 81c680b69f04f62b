//! `unused functions`: reachability over the symbols and relocations of each configuration.
//!
//! Where a reference is in doubt it is followed, so that a dead function may be missed but a
//! needed one is not claimed.

mod build;
mod claims;
mod debug;
mod document;
mod folder;
mod machine;
mod naming;
mod object;
mod version_script;

use std::{io, path::PathBuf};

use build::Build;
use kernfit_report::{Finding, SCHEMA};
use schemars::JsonSchema;
use serde::Serialize;
pub use version_script::{ScriptError, VersionScript};
pub use wildmatch::WildMatch;

/// Which functions other software may call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exports {
    /// Those that the version scripts or the linked files show; else all that are visible.
    #[default]
    Auto,
    /// Also the visible ones that the linked files do not export, as for a static library.
    Visible,
    /// None, as for a program.
    None,
}

#[derive(Debug, Default)]
pub struct Options {
    pub exports: Exports,
    pub scripts: Vec<VersionScript>,
    /// More roots, by mangled name, demangled name, or name without parameters.
    pub keep: Vec<WildMatch>,
    /// Whether a document shows every row.
    pub all: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is damaged: {0}")]
    Damaged(#[from] ::object::Error),
    #[error("it is truncated")]
    Truncated,
    #[error("it is damaged: its sections or names overlap")]
    Overlapping,
    #[error("it is damaged: a relocation lies outside its unwind tables")]
    Frames,
    #[error("it is not an ELF object; Mach-O and COFF are not read")]
    NotElf,
    #[error("its member {} is missing", .0.display())]
    MemberMissing(PathBuf),
    #[error("it holds no ELF object or static archive")]
    NoObjects,
}

/// The functions that nothing in the given builds reaches.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FunctionsReport {
    /// The version of this report's form.
    pub schema: u32,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// In the order given.
    pub configurations: Vec<Configuration>,
    /// Unreachable in every configuration that defines them, and safe to delete together. The largest first.
    pub unused: Vec<Function>,
    /// Needed by some configurations only.
    pub sometimes_unused: Vec<Function>,
    /// Unreachable as far as the objects show, but not claimed.
    pub uncertain: Vec<Function>,
    #[serde(skip)]
    all: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Configuration {
    pub path: String,
    /// The number of distinct objects that were read.
    pub objects: usize,
    /// The programs and shared libraries beside them.
    pub linked: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Function {
    pub name: String,
    pub mangled: String,
    /// Its largest size in a configuration that does not reach it.
    pub bytes: u64,
    /// An object that defines it.
    pub object: String,
    /// Its source file, where there is debug information.
    pub file: Option<String>,
    pub line: Option<u64>,
    /// The configurations that define it and do not reach it.
    pub unused_in: Vec<String>,
    pub used_in: Vec<String>,
    /// Up to 20 functions of the same name that are reached.
    pub live_overloads: Vec<String>,
    /// Why it is not claimed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
    /// The definition that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    /// Its object may be optimised, and a call that was inlined leaves no reference.
    MaybeInlined,
    /// Some objects could not be read, and may call it.
    CallersUnreadable,
    /// Something unreachable that is not claimed refers to it, such as a virtual table.
    Held,
}

impl FunctionsReport {
    /// Each folder is one configuration.
    pub fn new(folders: &[PathBuf], options: &Options) -> Self {
        let builds: Vec<_> = folders.iter().map(|it| Build::read(it, options)).collect();
        Self::of(&builds, options)
    }

    /// One object as a configuration of its own, with its debug information read and dropped.
    pub fn of_object(bytes: &[u8], options: &Options) -> Result<Self, ReadError> {
        let build = Build::of_bytes(bytes, options)?;
        let addresses = build
            .definitions
            .iter()
            .map(|it| it.shape.address)
            .collect();
        drop(object::Elf::parse(bytes).map(|file| debug::read(&file, &addresses)));
        Ok(Self::of(&[build], options))
    }

    fn of(builds: &[Build], options: &Options) -> Self {
        let claims = claims::claims(builds);
        let findings = document::findings(builds, &claims, options);
        let configurations = builds.iter().map(|build| Configuration {
            path: build.name.clone(),
            objects: build.members.len(),
            linked: build.linked.clone(),
        });
        Self {
            schema: SCHEMA,
            findings,
            configurations: configurations.collect(),
            unused: claims.unused,
            sometimes_unused: claims.sometimes_unused,
            uncertain: claims.uncertain,
            all: options.all,
        }
    }
}

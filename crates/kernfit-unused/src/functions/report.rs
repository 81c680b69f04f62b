//! The fields of the report, as its JSON has them.

use kernfit_report::Finding;
use schemars::JsonSchema;
use serde::Serialize;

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
    /// Unreachable as far as the objects show, but perhaps not safe to delete.
    pub uncertain: Vec<Function>,
    #[serde(skip)]
    pub(super) all: bool,
}

/// One build folder.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Configuration {
    /// As it was given.
    pub path: String,
    /// The number of distinct objects that were read.
    pub objects: usize,
    /// The programs and shared libraries beside them.
    pub linked: Vec<String>,
}

/// A function that some configuration does not reach.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Function {
    /// As it is written in C++, with its parameters.
    pub name: String,
    /// Its symbol.
    pub mangled: String,
    /// Its largest size in a configuration that does not reach it.
    pub bytes: u64,
    /// An object that defines it.
    pub object: String,
    /// Its source file, where there is debug information.
    pub file: Option<String>,
    /// Its line in that file.
    pub line: Option<u64>,
    /// The configurations that define it and do not reach it.
    pub unused_in: Vec<String>,
    /// The configurations that reach it.
    pub used_in: Vec<String>,
    /// Up to 20 functions of the same name that are reached.
    pub live_overloads: Vec<String>,
    /// Why it may not be safe to delete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
    /// The definition that stays, and refers to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<String>,
}

/// Why an unreachable function may not be safe to delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    /// Its object may be optimised, and a call that was inlined leaves no reference.
    MaybeInlined,
    /// Some objects could not be read, and may call it.
    CallersUnreadable,
    /// Something that stays refers to it, such as a virtual table, so deleting it would break the link.
    Held,
}

//! The fields of the report, as its JSON has them.

use kernfit_report::Finding;
use schemars::JsonSchema;
use serde::Serialize;

use crate::trace::{Precision, TraceDevice};

/// The kernels that traces show, and the others. Not observed does not mean dead: another input,
/// shape or GPU launches other kernels.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct KernelsReport {
    /// The version of this report's form.
    pub schema: u32,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// In the order given.
    pub traces: Vec<TraceRow>,
    /// By file, then by mangled name.
    pub observed: Vec<KernelRow>,
    /// In the same order.
    pub not_observed: Vec<KernelRow>,
    /// The names in the traces that match no kernel.
    pub unmatched: Vec<String>,
    /// The kernels by template, those with the most bytes not observed first.
    pub families: Vec<Tally>,
    /// The kernels by file, in the same order.
    pub files: Vec<Tally>,
    /// The compiled source files of which no kernel was launched; the largest first.
    pub untouched_units: Vec<UnitRow>,
    #[serde(skip)]
    pub(super) subject: String,
    #[serde(skip)]
    pub(super) all: bool,
}

/// One trace.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TraceRow {
    /// As it was given.
    pub path: String,
    /// The number of launches in it.
    pub launches: u64,
    /// The number of distinct kernel names.
    pub names: usize,
    /// The kinds of GPU that ran them.
    pub devices: Vec<TraceDevice>,
}

/// One kernel of one file.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct KernelRow {
    /// As it is written in C++.
    pub name: String,
    /// Its symbol.
    pub mangled: String,
    /// Its name without template arguments or parameters.
    pub family: String,
    /// The file that holds it.
    pub file: String,
    /// Its code for all GPUs together, unpacked.
    pub bytes: u64,
    /// What that code takes in the file, where it may be compressed.
    pub stored_bytes: u64,
    /// The launches that may have been its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launches: Option<u64>,
    /// How closely a name in a trace picks it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched: Option<Precision>,
}

/// The kernels of one template or one file. Bytes are as stored.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Tally {
    /// The template's name, or the file's path.
    pub name: String,
    /// The number of its kernels that were launched.
    pub observed: usize,
    /// The number of the others.
    pub not_observed: usize,
    /// The size of those that were launched.
    pub observed_bytes: u64,
    /// The size of the others.
    pub not_observed_bytes: u64,
}

/// The GPU code of one compiled source file.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UnitRow {
    /// The library that holds it.
    pub file: String,
    /// Where it starts in that file.
    pub offset: u64,
    /// Its code for all GPUs together, as stored.
    pub bytes: u64,
    /// The number of its kernels.
    pub kernels: usize,
    /// The family of its largest kernel.
    pub family: String,
}

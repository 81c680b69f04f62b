//! Verdicts as people read them.

mod facts;
mod fleet;
mod headlines;
mod selection;
mod tables;
mod verdicts;

pub use facts::tone;
pub(crate) use headlines::summary;
pub(crate) use selection::findings;
pub(crate) use tables::gpu_table;

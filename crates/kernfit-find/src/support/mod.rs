//! Which GPUs, from which driver: for a file, or for each release of a package.

mod document;
mod emit;
mod releases;
mod report;
mod row;

pub use emit::{SupportForm, emit};
pub use releases::{rows_of_releases, worked_out_line};
pub use report::SupportReport;
pub use row::{GpuSupport, Row};

//! Why a trace could not be read.

use std::io;

/// The longest event or row. Real ones have a few kilobytes.
pub(super) const LONGEST_RECORD: usize = 64_000_000;

/// Each message follows the name of its file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file could not be read or unpacked.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// A JSON trace is cut short or damaged.
    #[error("it is not a whole JSON trace: {0}")]
    Json(String),
    /// A table is not valid CSV.
    #[error("{0}")]
    Csv(#[from] csv::Error),
    /// A row of a table is cut short, or too long.
    #[error("line {line} has {found} fields, but its table has {expected} columns")]
    Row {
        /// Counted from 1.
        line: u64,
        /// The number of the row's fields.
        found: usize,
        /// The number of the table's columns.
        expected: usize,
    },
    /// It is in no known format.
    #[error(
        "it is neither a PyTorch profiler trace nor a comma-separated table of kernels. Export one \
         with `nsys stats --report cuda_gpu_kern_sum --format csv`, `ncu --csv` or `rocprofv3 --kernel-trace \
         --output-format csv`"
    )]
    Unknown,
    /// It is a trace, but not of a GPU.
    #[error(
        "it records no kernel launch. Profile the GPU too (in PyTorch, with ProfilerActivity.CUDA)"
    )]
    NoLaunches,
    /// It has more names than any real workload.
    #[error("its distinct kernel names take more than the limit of 200 MB")]
    TooManyNames,
}

pub(super) fn too_long() -> io::Error {
    io::Error::other("one of its records is longer than the limit of 64 MB")
}

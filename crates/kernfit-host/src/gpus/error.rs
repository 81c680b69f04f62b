//! Why a file is no fleet.

/// Why a file is no fleet.
#[derive(Debug, thiserror::Error)]
pub enum FleetError {
    /// One line cannot be understood.
    #[error("line {line}: {cause}")]
    Line {
        /// Counted from 1.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// It is a binary file.
    #[error("it is not text. {WHAT_TO_SAVE}")]
    NotText,
    /// It names no GPU at all.
    #[error("it lists no GPU. {WHAT_TO_SAVE}")]
    Empty,
}

impl FleetError {
    pub(super) fn at(line: usize, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self::Line { line, cause }
    }
}

pub(super) const WHAT_TO_SAVE: &str = "Save the output of `nvidia-smi --query-gpu=name,compute_cap,driver_version --format=csv`, `rocminfo`, `amd-smi static --json`, `sycl-ls`, `scontrol show nodes` or `kubectl get nodes -o json`, or write one GPU on each line";

//! What a release lost or gained: GPUs, kernels and bytes.

mod bytes;
mod document;
mod gpus;
mod kernels;
mod pairing;
mod report;

pub use report::{DiffReport, Options, diff};

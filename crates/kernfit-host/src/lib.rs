//! Machines: the GPUs of this one and of others, and this one's libraries and active Python.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod active;
pub mod gpus;
mod libraries;
mod python_path;
mod searching;
mod system;
mod toolchain;
mod trying;

pub use active::{
    active_environment, environment_of, interpreter_named_by, is_environment, python_on_path,
};
pub use libraries::{add_linked, host_of};
pub use python_path::{leave_out_shadowed, python_path};
pub use system::system;
pub use toolchain::nvcc_at;
pub use trying::{Python, interpreter_in};

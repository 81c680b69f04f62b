//! Functions that no configuration calls, and kernels that no trace launches.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

pub mod functions;
pub mod kernels;
mod tables;
pub mod trace;

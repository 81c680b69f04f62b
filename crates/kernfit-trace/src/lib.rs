//! Profiler traces, and matching their kernel names.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod device;
mod error;
mod kineto;
mod matching;
mod reading;
mod spelling;
mod table;
mod trace;

pub use device::TraceDevice;
pub use error::Error;
pub use matching::{Index, Match, Naming, Precision};
pub use trace::Trace;

//! Profiler traces, and matching their kernel names.

mod device;
mod error;
mod kineto;
mod launches;
mod matching;
mod reading;
mod spelling;
mod table;

pub use device::TraceDevice;
pub use error::Error;
pub use launches::Trace;
pub use matching::{Index, Match, Precision};

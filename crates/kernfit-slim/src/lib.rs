//! The same library, wheel, environment or container image with only the GPU code that a fleet loads.
//!
//! [`slim`] reads the input, refuses it if a fleet GPU cannot run it as it is, writes the output
//! under a passing name, reads that again, and only then gives it its name. [`slim_bytes`] does the
//! work on one file in memory.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod admission;
mod binary;
mod container;
mod destination;
mod elf;
mod error;
mod folder;
mod image;
mod job;
mod licence;
mod options;
mod outcome;
mod policy;
mod record;
mod report;
mod run;
mod scratch;
mod source;
mod spool;
mod static_archive;
mod verify;
mod wheel;

pub use binary::slim_bytes;
pub use error::{Error, Result};
pub use options::Options;
pub use outcome::{Change, Outcome, Slimmed, Tally, Untouched};
pub use policy::Policy;
pub use report::SlimReport;
pub use run::slim;
pub use scratch::clean_up_on_interrupt;

//! Which releases work on which GPUs: `find`, `support`, and the command that mends a failing `check`.
//!
//! [`catalogue`] holds the inventories of well-known wheels, and `declared` what vendors say of the
//! builds in their own indexes. `search` lets uv resolve, judges its answer and rules out what fails.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

pub mod catalogue;
mod declared;
mod error;
mod find;
mod hints;
mod install;
pub mod pasted;
mod question;
mod reader;
mod remedy;
mod report;
mod search;
pub mod support;
mod vendor;
mod wanted;

pub use error::Error;
pub use find::find;
pub use install::Installer;
pub use question::Question;
pub use reader::{Notify, Reader};
pub use remedy::{Arguments, add_commands, add_commands_for};
pub use report::{Alternative, Basis, FindReport, PassedOver, Pin, PinFile};

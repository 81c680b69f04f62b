//! Which releases work on which GPUs: `find`, `support`, and the command that mends a failing `check`.
//!
//! `search` lets uv resolve, judges its answer and rules out what fails.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod error;
mod find;
mod flags;
mod hints;
mod install;
pub mod mending;
pub mod pasted;
mod question;
mod remedy;
mod report;
mod search;
pub mod support;
mod unbuilt;
mod vendor;

pub use error::Error;
pub use find::find;
pub use install::{installer_of, installer_with};
pub use question::{Question, movable, requirement};
pub use remedy::{Setting, remedy};
pub use report::{Alternative, Basis, FindReport, PassedOver, Pin, PinFile};

//! Any input of a command to an inventory: paths, `-`, URLs, requirements, lock files and images
//! in a registry. Only an input that is remote uses the network.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod arguments;
mod registry;

pub use arguments::{is_requirement, read};
pub use registry::{full_image_name, pull_image};

//! Any input of a command to an inventory: paths, `-`, URLs, requirements, lock files and images
//! in a registry. Only an input that is remote uses the network.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod arguments;
mod files;
mod http;
mod location;
mod options;
mod python;
mod registry;
mod sets;
mod threads;

pub use arguments::{is_requirement, read};
pub use files::read_wheel;
pub use http::Address;
pub use location::Location;
pub use options::{KnownWheels, Options};
pub use python::{
    IndexFlag, Installer, Installing, Locked, RemoteWheel, ResolveError, Resolver, Source, Target,
};
pub use registry::{full_image_name, pull_image};
pub use sets::{Inputs, read_wheels};

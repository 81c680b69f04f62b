//! Python's packaging: which wheels an installer would take for requirements or a lock file, and fetching those.
//!
//! `settings` says where the installer looks, `index` asks there, and `solver` has uv choose among
//! the releases that were found.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod conda;
mod error;
mod files;
mod given;
mod index;
mod locked;
mod locks;
mod options;
mod platform;
mod projects;
mod requirement;
mod requirements_file;
mod resolver;
mod sets;
mod settings;
mod solver;
mod source_code;
mod target;
mod variables;

pub use conda::{
    solving::{CondaChange, conda_channels, conda_program},
    vouch_for_other_libraries,
};
pub use error::ResolveError;
pub use files::{read_url, read_wheel};
pub use given::file_of_project;
pub use locked::{Locked, RemoteWheel, Source};
pub use options::{KnownWheels, Options};
pub use projects::Project;
pub use requirement::cannot_be_a_path;
pub use resolver::Resolver;
pub use sets::{Inputs, read_requirements, read_wheels, requirements_in};
pub use settings::{IndexFlag, Installer, Installing};
pub use solver::uv_program;
pub use target::Target;

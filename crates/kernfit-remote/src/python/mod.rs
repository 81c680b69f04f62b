//! Which wheels an installer would take for some requirements or a lock file.
//!
//! `settings` says where the installer looks, `index` asks there, and `solver` has uv choose among
//! the releases that were found.

mod error;
mod index;
mod locked;
pub(crate) mod locks;
mod platform;
pub(crate) mod requirement;
pub(crate) mod requirements_file;
pub(crate) mod resolver;
pub(crate) mod settings;
mod solver;
pub(crate) mod target;
mod variables;

pub use error::ResolveError;
pub use locked::{Locked, RemoteWheel, Source};
pub use resolver::Resolver;
pub use settings::{IndexFlag, Installer, Installing};
pub use target::Target;

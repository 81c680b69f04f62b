//! `kernfit.toml`, and `[tool.kernfit]` in `pyproject.toml`.
//!
//! Internal to kernfit: this interface may change in any release.

#![warn(missing_docs)]

mod error;
mod file;
mod location;
mod pattern;
mod policy;
mod settings;
mod starter;
mod values;

pub use error::ConfigError;
pub use file::ConfigFile;
pub use pattern::{Pattern, matches_name, matches_path};
pub use policy::Policy;
pub use settings::{Allowance, Budget, Build, Component, Config, FILE_NAME, Prefer, variable};
pub use starter::{Existing, Part, starter};

//! Reads a runner's commands: which are builds and tests, and what the others amount to.

mod cmake;
pub mod model;
pub mod options;
mod presets;
mod programs;
pub mod project;
mod python;
pub mod reader;

//! A bug report's pasted text, as the GPUs and the environment that it describes.

mod environment;
mod errors;
mod gpus;
mod plain;
mod text;

pub use environment::Environment;
pub use errors::{Reported, known_errors};
pub use text::{Listed, Pasted, WITH_DRIVER, WITH_GPU};

//! A bug report's pasted text, as the GPUs and the environment that it describes.

mod environment;
mod errors;
mod text;

pub use environment::Environment;
pub use errors::{errors_in, explain, known_errors};
pub use text::{Listed, Pasted};

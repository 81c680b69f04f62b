//! What a library or program needs from others, and what it gives them.

pub(crate) mod elf;
mod exports;
mod imports;
pub(crate) mod mentions;
pub(crate) mod model;
pub(crate) mod pe;
mod symbols;

pub use exports::Exports;
pub use imports::{Imports, is_system_library};
pub use mentions::Call;
pub use model::Links;

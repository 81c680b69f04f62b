//! What a library or program needs from others, and what it gives them.

pub(crate) mod elf;
pub(crate) mod mentions;
pub(crate) mod pe;
mod symbols;

//! Follows shell text without running it, and hands the commands that it would start to `builds`.
//!
//! It interprets a small part of bash. Any other value is a hole, any other condition is undecided,
//! and any other statement is recorded as not understood.

mod builtins;
mod cibuildwheel;
mod condition;
mod docker;
mod dockerfile;
mod expand;
mod filters;
pub mod flow;
mod grammar;
mod launch;
pub mod machine;
mod replay;
mod source;
pub mod state;
mod syntax;
pub mod windows;

//! The command line. It parses the arguments, calls one function of [`crate::commands`], and prints.

mod arguments;
mod cache;
mod catalogue;
mod fix;
mod generate;
mod output;
mod progress;
mod run;

pub use run::main;

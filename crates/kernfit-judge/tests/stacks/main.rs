//! The judge, on stacks that are written in a few lines.
#![allow(clippy::unwrap_used)]

mod counting;
mod fixes;
mod loading;
mod main_code;
mod notation;

//! The newest set that passes: let uv resolve, judge its answer, rule out what fails, and resolve again.

mod bisection;
pub(crate) mod exclusions;
pub(crate) mod obstacle;
mod rounds;
pub(crate) mod source;

pub(crate) use rounds::{Found, Search, is_pinned};

//! The verdict on a whole stack for one GPU, with typed causes. It makes no English.
//!
//! [`judge`] sorts the packages into those that decide and their dependencies (`standing`), judges
//! each one's code (`code`), and then what that code needs: libraries (`needs`), symbols
//! (`symbols`), other packages (`requirements`), compilers (`compilers`) and a machine (`host`).
//! `check`, `diff`, `plan` and `slim` all ask it.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod answer;
mod cause;
mod code;
mod compilers;
mod folding;
mod host;
mod image_requirement;
mod loader;
mod needs;
mod requirements;
mod side_files;
mod stack;
mod standing;
mod symbols;

pub use answer::{Answer, PackageAnswer, Unchecked};
pub use cause::{Cause, CompilerFault, Held, Missing, Problem, Shortage};
pub use code::judge_list;
pub use stack::{Extent, judge};

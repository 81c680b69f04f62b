//! The verdict on a whole stack for one GPU, with typed causes and fixes. It makes no English.
//!
//! [`Graph::new`] puts a stack together, once for all GPUs: what each package is (`member`), and why
//! one needs another. [`judge`] then sorts the packages into those that decide and their dependencies
//! (`standing`), judges each one's code (`code`), and then what that code needs: libraries (`needs`),
//! symbols (`symbols`), other packages (`requirements`), compilers (`compilers`) and a machine (`host`).
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod answer;
mod cause;
mod code;
mod compilers;
mod compiling;
mod fix;
mod folding;
mod graph;
mod host;
mod image_requirement;
mod loader;
mod loading;
mod machine;
mod member;
mod needs;
mod python;
mod requirements;
mod roots;
mod runtimes;
mod side_files;
mod standing;
mod symbols;
mod trials;
mod verdict;

pub use answer::{Answer, PackageAnswer, Tried, Unchecked};
pub use cause::{Cause, CompilerFault, Doubt, Help, Missing, Problem, Shortage};
pub use code::{
    batches::{UNNAMED_MAKER, weigh},
    causes::judge_list,
    roles::Role,
    rule::{JudgedUnit, Judgement, Scope, Selection, judge_units},
};
pub use compiling::Compiling;
pub use fix::{Action, Misfit, Supplier};
pub use graph::{Graph, Why};
pub use machine::{fault, rule_of};
pub use member::{Held, Member, PackageId};
pub use verdict::{Extent, judge, judge_in_doubt};

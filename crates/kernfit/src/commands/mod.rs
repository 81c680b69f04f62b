//! A function for each command of the program, and its options.
//!
//! Start from the options' `Default`, and set the fields that you need. Each field is a flag of the
//! program. [`crate::render`] turns a report into text, and [`crate::CommandReport::status`] gives its
//! exit status.

mod build;
mod cache;
mod catalogue;
mod check;
mod check_options;
mod ci;
mod diff;
mod find;
mod fix;
mod gpus;
mod init;
mod inspect;
mod judging;
mod monitored;
mod pasted;
mod plan;
mod rules;
mod slim;
mod support;
mod time;
mod traces;
mod trying;
mod unused;

pub use build::{BuildOptions, build};
pub use cache::{Removed, cache_folder, clean_cache};
pub use catalogue::{
    CatalogueOptions, WrittenCatalogue, add_to_catalogue, export_catalogue, import_catalogue,
    use_own_catalogue,
};
pub use check::check;
pub use check_options::CheckOptions;
pub use ci::{CiOptions, ci};
pub use diff::{DiffOptions, diff};
pub use find::{FindOptions, find};
pub use fix::{Consent, FixOptions, fix};
pub use gpus::{GpusOptions, gpus};
pub use init::{InitOptions, Starter, init};
pub use inspect::{InspectOptions, inspect};
pub(crate) use judging::judged;
pub use plan::{PlanOptions, plan};
pub use rules::{RulesOptions, rules};
pub use slim::{SlimOptions, slim};
pub use support::{SupportOptions, support};
pub use time::{TimeOptions, Timed, launch_compiler, time};
pub use unused::{
    Exports, UnusedFunctionsOptions, UnusedKernelsOptions, unused_functions, unused_kernels,
};

//! The program as users run it, on fixtures that real compilers made. One module per command.
#![allow(clippy::unwrap_used)]

mod cache;
mod cancelling;
mod check;
mod ci;
mod containers;
mod damage;
mod diff;
mod docs;
mod environments;
mod fleets;
mod gpus;
mod inspect;
mod limits;
mod locks;
mod making;
mod plan;
mod policy;
mod project;
mod real_packages;
mod registries;
mod rules;
mod server;
mod slim;
mod slim_packages;
mod stacks;
mod support;
mod time;
mod time_files;
mod unused;
mod urls;
mod windows;

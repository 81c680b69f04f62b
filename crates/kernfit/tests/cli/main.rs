//! The program as users run it, on fixtures that real compilers made. One module per command.
#![allow(clippy::unwrap_used)]
#![cfg_attr(
    not(target_os = "linux"),
    allow(unused, reason = "some tests, and so their helpers, need Linux")
)]

mod agreement;
mod answers;
mod cache;
mod cancelling;
mod catalogue;
mod check;
mod ci;
mod clusters;
mod containers;
mod damage;
mod diff;
mod docs;
mod drivers;
mod environments;
mod find;
mod fleets;
mod gpus;
mod imports;
mod inspect;
mod limits;
mod locks;
mod machines;
mod making;
mod pasted;
mod plan;
mod policy;
mod project;
mod real_packages;
mod registries;
mod released_interface;
mod rules;
mod secrets;
mod server;
mod several_stacks;
mod slim;
mod slim_images;
mod slim_outputs;
mod slim_packages;
mod stacks;
mod support;
mod support_tables;
mod time;
mod time_files;
mod unused;
mod urls;
mod windows;

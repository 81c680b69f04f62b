//! Tests that build with the real compilers and compare with the vendors' tools. `cargo test` lists
//! them as ignored; `scripts/toolchain-tests` installs the tools and runs them. A missing tool fails.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod build;
mod catalogue;
mod ci;
mod drivers;
mod find;
mod fix;
mod gpu_bundle;
mod homes;
mod html;
mod indexes;
mod installers;
mod loader;
#[allow(dead_code, reason = "shared with the command-line tests")]
#[path = "../cli/making.rs"]
mod making;
mod plan;
mod projects;
mod remote;
mod requirements;
#[allow(dead_code, reason = "shared with the command-line tests")]
#[path = "../cli/server.rs"]
mod server;
mod slim;
mod slim_images;
mod slim_links;
mod slim_packaging;
#[allow(dead_code, reason = "shared with the command-line tests")]
#[path = "../cli/support.rs"]
mod support;
mod time;
mod time_advice;
mod tools;
mod traps;
mod trying;
mod twins;
mod unused;

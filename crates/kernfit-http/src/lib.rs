//! Files on servers.
//!
//! Internal to kernfit: this interface may change in any release.

mod access;
mod address;
mod client;
mod download;
pub mod location;
mod logins;
mod ranges;
mod threads;

pub use access::Access;
pub use address::Address;
pub use client::{Client, Request, Response};
pub use download::{Download, Verified};
pub use location::Location;
pub use logins::basic;
pub use ranges::{Opened, Start, open, whole};
pub use threads::with_waiting_threads;

/// Why nothing is fetched with `--offline`.
pub fn forbidden() -> std::io::Error {
    std::io::Error::other("it is not in the cache, and --offline forbids the network")
}

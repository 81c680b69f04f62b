//! Files on servers.

mod access;
mod address;
mod client;
mod download;
mod logins;
mod ranges;

pub(crate) use access::Access;
pub use address::Address;
pub(crate) use client::{Client, Request, Response};
pub(crate) use download::{Download, Verified};
pub(crate) use logins::basic;
pub(crate) use ranges::{Opened, Start, open, whole};

/// Why nothing is fetched with `--offline`.
pub(crate) fn forbidden() -> std::io::Error {
    std::io::Error::other("it is not in the cache, and --offline forbids the network")
}

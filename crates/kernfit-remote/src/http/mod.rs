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

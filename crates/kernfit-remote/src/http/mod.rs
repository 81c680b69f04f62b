//! Files on servers.

mod address;
mod client;
mod download;
mod logins;
mod ranges;

pub use address::without_secrets;
pub(crate) use address::{Address, encode, file_name, local_path};
pub(crate) use client::{Client, Request, Response};
pub(crate) use download::{Download, Verified};
pub(crate) use logins::basic;
pub(crate) use ranges::{Opened, open};

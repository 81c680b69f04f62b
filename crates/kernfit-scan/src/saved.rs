//! Telling a saved inventory from other files.

use std::io;

use kernfit_archive::{HEAD, Stream};
use kernfit_model::saved::NOT_ONE;

/// With its kernels, the inventory of a whole PyTorch environment takes 300 MB.
const MOST_MEGABYTES: u64 = 2_000;

/// The text of an input that is JSON, and so meant as a saved inventory. Other JSON is refused by
/// its first key, which may be any of an inventory's once a tool has sorted them.
pub(crate) fn read(stream: &mut Stream<'_>, size: Option<u64>) -> io::Result<Option<String>> {
    const KEYS: [&str; 5] = ["schema", "files", "findings", "inputs", "packages"];
    let head = kernfit_archive::text(stream.peek(HEAD)?);
    let Some(fields) = head.trim_start().strip_prefix('{') else {
        return Ok(None);
    };
    if !fields
        .split('"')
        .nth(1)
        .is_some_and(|key| KEYS.contains(&key))
    {
        return Err(io::Error::other(NOT_ONE));
    }
    kernfit_archive::ensure_within(size.unwrap_or(0), MOST_MEGABYTES)?;
    kernfit_archive::read_text(stream, MOST_MEGABYTES).map(Some)
}

//! What both formats of lock file have in common.

use serde::de::DeserializeOwned;

/// The error gives the line and does not quote it, since it may hold a login.
pub(super) fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let before = text
            .as_bytes()
            .get(..error.span().map_or(0, |span| span.start))
            .unwrap_or_default();
        let line = before.iter().filter(|byte| **byte == b'\n').count() + 1;
        format!(
            "the lock file is damaged in line {line}: {}",
            error.message().trim()
        )
    })
}

/// Fails on the first of `chosen` that the lock file does not have.
pub(super) fn ensure_offered<'a>(
    chosen: &[String],
    offered: impl Iterator<Item = &'a String>,
) -> Result<(), String> {
    let offered: std::collections::BTreeSet<_> =
        offered.map(|name| kernfit_scan::canonical(name)).collect();
    match chosen
        .iter()
        .find(|name| !offered.contains(&kernfit_scan::canonical(name)))
    {
        Some(name) if offered.is_empty() => Err(format!(
            "it has no extra or group {name}, and no other either"
        )),
        Some(name) => Err(format!(
            "it has no extra or group {name}, only {}",
            Vec::from_iter(offered).join(", ")
        )),
        None => Ok(()),
    }
}

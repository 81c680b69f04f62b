//! Paths of this machine as an inventory writes them: with `/`, and `/C:/` for a Windows drive.

use std::path::{MAIN_SEPARATOR, Path};

/// Whether `path` begins as `C:\` or `C:/` does.
pub fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// `path` with slashes, and with one before its drive.
pub fn written(path: &str) -> String {
    match has_drive(path) {
        true => format!(
            "/{}{}",
            path[..1].to_uppercase(),
            path[1..].replace('\\', "/")
        ),
        false => path.replace(MAIN_SEPARATOR, "/"),
    }
}

/// The reverse of [`written`].
pub fn on_disk(path: &str) -> &Path {
    let from_drive = path
        .strip_prefix('/')
        .filter(|rest| cfg!(windows) && has_drive(rest));
    Path::new(from_drive.unwrap_or(path))
}

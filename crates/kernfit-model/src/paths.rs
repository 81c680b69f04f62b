//! Paths inside a container, which have `/` between their parts on every system.

/// Resolves `.` and `..` in a path inside a container, which no path can leave.
pub fn normalise(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    parts.join("/")
}

/// The folder and the name of a path inside a container.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Where `relative` leads from the folder that holds `path`.
pub fn beside(path: &str, relative: &str) -> String {
    let folder = if relative.starts_with('/') {
        ""
    } else {
        split(path).0
    };
    normalise(&format!("{folder}/{relative}"))
}

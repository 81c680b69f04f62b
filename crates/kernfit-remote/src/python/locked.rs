//! The packages of a resolved set.

use std::path::Path;

use crate::http;

/// A package of a resolved set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Locked {
    /// As the lock file or the index spells it.
    pub name: String,
    /// `None` where only building it would tell.
    pub version: Option<String>,
    /// The one that an installer would pick. `None` where it would build the package from source.
    pub wheel: Option<RemoteWheel>,
    /// Whether it is the source folder of the project that the requirements are for.
    pub is_the_project: bool,
}

/// Where a wheel is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteWheel {
    /// A URL, or the path of a file on this machine.
    pub url: String,
    /// Such as `ops-1.0-py3-none-any.whl`.
    pub file_name: String,
    /// In bytes, where that is stated.
    pub size: Option<u64>,
    /// In hexadecimal.
    pub sha256: Option<String>,
}

impl RemoteWheel {
    /// At a URL, or at a path that is relative to `folder`.
    pub(super) fn at(place: &str, folder: &Path, size: Option<u64>, sha256: Option<&str>) -> Self {
        Self {
            url: match place.contains("://") {
                true => place.to_owned(),
                false => folder.join(place).to_string_lossy().into_owned(),
            },
            file_name: http::file_name(place),
            size,
            sha256: sha256.map(str::to_lowercase),
        }
    }
}

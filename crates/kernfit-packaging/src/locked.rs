//! The packages of a resolved set.

use std::path::Path;

use kernfit_http::{Location, location};

/// A package of a resolved set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Locked {
    /// As the lock file or the index spells it.
    pub name: String,
    /// `None` where only building it would tell.
    pub version: Option<String>,
    /// The one that an installer would pick. `None` where it would build the package from source.
    pub wheel: Option<RemoteWheel>,
    /// The archive of its source code, if it has no wheel.
    pub archive: Option<RemoteWheel>,
    /// What it would be built from, if it has no wheel.
    pub source: Source,
    /// A sentence on what the other installer would take, where that may be another file.
    pub other_choice: Option<String>,
}

/// What a package without a wheel is built from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Source {
    /// The source archive of a release that has no fitting wheel.
    #[default]
    Release,
    /// That of a release whose wheels a `no-binary` setting forbids.
    Demanded,
    /// A folder, an archive or a repository that is named by its path or address.
    Named,
    /// The folder of the project that the requirements are for.
    TheProject,
    /// Something that shows no sign of GPU code, and so need not be read.
    Plain,
    /// Whatever this index has, which cannot be reached.
    OutOfReach(String),
}

impl Source {
    /// That of source code that is named, and that may lie in `folder`.
    pub(crate) fn of_folder(folder: Option<&Path>) -> Self {
        match folder.is_some_and(crate::source_code::is_a_plain_folder) {
            true => Self::Plain,
            false => Self::Named,
        }
    }
}

/// Where a wheel is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteWheel {
    /// On a server or on this machine.
    pub location: Location,
    /// Such as `ops-1.0-py3-none-any.whl`.
    pub file_name: String,
    /// In bytes, where that is stated.
    pub size: Option<u64>,
    /// When it was published, where its index states that.
    pub uploaded: Option<jiff::Timestamp>,
    /// It has to have one of these digests, if there are any. They are in lower-case hexadecimal.
    pub sha256: Vec<String>,
    /// Whether it is compiled, and its release also has a wheel for any system.
    pub has_pure_sibling: bool,
}

impl RemoteWheel {
    /// Notes what the `names` of all the files of its release show.
    pub(crate) fn among<'a>(&mut self, mut names: impl Iterator<Item = &'a str>) {
        let is_pure = |name: &str| name.ends_with("-none-any.whl");
        self.has_pure_sibling = !is_pure(&self.file_name) && names.any(is_pure);
    }

    /// At a URL, or at a path that is relative to `folder`.
    pub(crate) fn at(
        place: &str,
        folder: &Path,
        size: Option<u64>,
        sha256: Option<&str>,
    ) -> Result<Self, String> {
        let file_name = location::file_name(place);
        let sha256 = sha256.or_else(|| location::in_fragment(place, "sha256"));
        Ok(Self {
            has_pure_sibling: false,
            location: Location::parse(place, folder).map_err(|error| error.to_string())?,
            file_name,
            size,
            uploaded: None,
            sha256: sha256.map(str::to_lowercase).into_iter().collect(),
        })
    }
}

/// The file name of a source archive without its ending.
pub(crate) fn stem_of_source(file_name: &str) -> Option<&str> {
    let endings = [".tar.gz", ".zip", ".tar.bz2", ".tgz", ".tar.xz", ".tar"];
    endings.iter().find_map(|end| file_name.strip_suffix(end))
}

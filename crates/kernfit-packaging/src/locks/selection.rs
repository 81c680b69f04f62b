//! The platform, extras and groups that a lock file is read for.

use std::{collections::BTreeSet, path::Path};

use kernfit_model::canonical;

use crate::{locked::RemoteWheel, target::Target};

/// A file that a lock file lists for a package.
pub(super) struct LockedFile<'a> {
    pub name: String,
    /// Its address or its path.
    pub place: String,
    pub size: Option<u64>,
    pub sha256: Option<&'a str>,
}

/// Which of a lock file's packages are meant.
pub(crate) struct Selection<'a> {
    pub target: &'a Target,
    /// The extras and dependency groups beside the default ones.
    pub extras: &'a [String],
    /// The default groups that are left out.
    pub without_groups: &'a [String],
    /// Where the lock file's relative paths begin.
    pub folder: &'a Path,
}

impl Selection<'_> {
    /// Fails on the first extra or group that is named and that the lock file does not have.
    pub(super) fn ensure_offered<'a>(
        &self,
        offered: impl Iterator<Item = &'a String>,
    ) -> Result<(), String> {
        let offered: BTreeSet<_> = offered.map(|name| canonical(name)).collect();
        let mut named = self.extras.iter().chain(self.without_groups);
        match named.find(|name| !offered.contains(&canonical(name))) {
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

    /// The one of a `package`'s `files` that an installer would take.
    pub(super) fn wheel<'a>(
        &self,
        package: &str,
        files: impl Iterator<Item = LockedFile<'a>>,
    ) -> Result<Option<RemoteWheel>, String> {
        let files = Vec::from_iter(files);
        let ranked = files
            .iter()
            .filter_map(|file| Some((self.target.rank(&file.name)?, file)));
        let Some((_, file)) = ranked.min_by_key(|(rank, _)| *rank) else {
            return Ok(None);
        };
        let mut wheel = RemoteWheel::at(&file.place, self.folder, file.size, file.sha256)
            .map_err(|cause| format!("the wheel of {package}: {cause}"))?;
        wheel.file_name.clone_from(&file.name);
        wheel.among(files.iter().map(|file| &*file.name));
        Ok(Some(wheel))
    }

    pub(super) fn takes(&self, name: &str, is_default: bool) -> bool {
        let is_in = |names: &[String]| names.iter().any(|own| canonical(own) == canonical(name));
        is_in(self.extras) || (is_default && !is_in(self.without_groups))
    }
}

//! The platform, extras and groups that a lock file is read for.

use std::{collections::BTreeSet, path::Path};

use kernfit_model::canonical;

use crate::{
    locked::{Locked, RemoteWheel, stem_of_source},
    options::Options,
    target::Target,
};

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

impl<'s> Selection<'s> {
    pub(crate) fn new(target: &'s Target, folder: &'s Path, options: &'s Options) -> Self {
        Self {
            target,
            extras: &options.extras,
            without_groups: &options.without_groups,
            folder,
        }
    }

    /// Fails on the first extra or group that is named and that the lock file does not have.
    pub(crate) fn ensure_offered<'a>(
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

    /// Gives `package` the one of its `files` that an installer would take.
    pub(super) fn choose<'a>(
        &self,
        package: &mut Locked,
        files: impl Iterator<Item = LockedFile<'a>>,
    ) -> Result<(), String> {
        let files = Vec::from_iter(files);
        let remote = |file: &LockedFile<'_>| {
            let mut remote = RemoteWheel::at(&file.place, self.folder, file.size, file.sha256)
                .map_err(|cause| format!("the file of {}: {cause}", package.name))?;
            remote.file_name.clone_from(&file.name);
            remote.among(files.iter().map(|file| &*file.name));
            Ok::<_, String>(remote)
        };
        let ranked = files
            .iter()
            .filter_map(|file| Some((self.target.rank(&file.name)?, file)));
        let wheel = ranked.min_by_key(|(rank, _)| *rank).map(|(_, file)| file);
        let archive = files
            .iter()
            .find(|file| wheel.is_none() && stem_of_source(&file.name).is_some());
        (package.wheel, package.archive) = (
            wheel.map(remote).transpose()?,
            archive.map(remote).transpose()?,
        );
        Ok(())
    }

    pub(crate) fn takes(&self, name: &str, is_default: bool) -> bool {
        let is_in = |names: &[String]| names.iter().any(|own| canonical(own) == canonical(name));
        is_in(self.extras) || (is_default && !is_in(self.without_groups))
    }
}

//! The platform, extras and groups that a lock file is read for.

use std::collections::BTreeSet;

use kernfit_model::canonical;

use crate::target::Target;

/// Which of a lock file's packages are meant.
pub(crate) struct Selection<'a> {
    pub target: &'a Target,
    /// The extras and dependency groups beside the default ones.
    pub extras: &'a [String],
    /// The default groups that are left out.
    pub without_groups: &'a [String],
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

    pub(super) fn takes(&self, name: &str, is_default: bool) -> bool {
        let is_in = |names: &[String]| names.iter().any(|own| canonical(own) == canonical(name));
        is_in(self.extras) || (is_default && !is_in(self.without_groups))
    }
}

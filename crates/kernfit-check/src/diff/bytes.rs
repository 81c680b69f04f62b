//! Bytes before and after, by target and by file.

use std::collections::BTreeMap;

use kernfit_model::File;
use kernfit_target::Target;
use schemars::JsonSchema;
use serde::Serialize;

use super::pairing::{Pair, Side};

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct TargetChange {
    pub target: Target,
    pub bytes_before: u64,
    pub bytes_after: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct FileChange {
    /// Null for a file that is new.
    pub before: Option<String>,
    /// Null for a file that is gone, or has no GPU code any more.
    pub after: Option<String>,
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub targets: Vec<TargetChange>,
}

impl FileChange {
    pub fn of(pair: &Pair<'_>) -> Self {
        let [old, new] = [pair.old, pair.new].map(|side: Side<'_>| side.map(|(_, file)| file));
        Self {
            before: old.map(|file| file.name().to_owned()),
            after: new.map(|file| file.name().to_owned()),
            bytes_before: old.map_or(0, |file| file.code.bytes),
            bytes_after: new.map_or(0, |file| file.code.bytes),
            targets: by_target(old.into_iter(), new.into_iter()),
        }
    }
}

pub(super) fn by_target<'a>(
    old: impl Iterator<Item = &'a File>,
    new: impl Iterator<Item = &'a File>,
) -> Vec<TargetChange> {
    let mut sums: BTreeMap<&Target, [u64; 2]> = BTreeMap::new();
    for (side, file) in old.map(|file| (0, file)).chain(new.map(|file| (1, file))) {
        for image in file.code.units.iter().flat_map(|unit| &unit.images) {
            let sum = &mut sums.entry(&image.target).or_default()[side];
            *sum = sum.saturating_add(image.bytes);
        }
    }
    let change = |(target, [bytes_before, bytes_after]): (&Target, [u64; 2])| TargetChange {
        target: target.clone(),
        bytes_before,
        bytes_after,
    };
    let mut changes: Vec<_> = sums.into_iter().map(change).collect();
    changes.sort_by_key(|change| change.target.display_order());
    changes
}

//! What only a covered job provides.

use std::collections::BTreeSet;

use super::{differences::is_about_the_repository, nearest::Placed};
use crate::{arguments::spelt, platform::is_hosted};

/// What is true of a build, each as a sentence that starts "the only build of".
pub fn traits(placed: &Placed) -> BTreeSet<String> {
    let Placed { build, cell, .. } = placed;
    let mut traits = vec![match build.toolkit.vendor {
        None => "with no sign of a GPU toolkit".to_owned(),
        Some(_) => format!("with {}", build.toolkit),
    }];
    if is_hosted(&cell.work.runner) {
        traits.push("on a GitHub-hosted runner".to_owned());
        let is_kept_home = cell
            .conditions
            .iter()
            .any(|condition| is_about_the_repository(condition));
        traits.extend((!is_kept_home).then(|| "that runs on forks".to_owned()));
    }
    traits.extend(
        build
            .choices()
            .map(|(name, value)| format!("with {}", spelt(name, value))),
    );
    let folder = if build.source.is_empty() {
        "the repository's root"
    } else {
        &build.source
    };
    traits
        .into_iter()
        .map(|what| format!("the only build of {folder} {what}"))
        .collect()
}

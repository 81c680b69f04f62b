//! Libraries that an installer recorded and that are not there. Without this, a package that has
//! lost its GPU code would pass as one that never had any.

use super::metadata::Record;
use crate::{
    search_paths,
    tree::{Content, Members, Unread},
};

/// The first such library of `record`, and a sentence about it. `was_removed` tells the files that
/// are gone on purpose.
pub(super) fn library(
    record: &Record,
    members: &Members,
    was_removed: &dyn Fn(&str) -> bool,
) -> Option<Unread> {
    let fault = |path: &String| {
        let found = members.get(&search_paths::resolve(members, path));
        match found.map(|node| &*node.content) {
            Some(Content::Empty) => Some("is empty"),
            Some(_) => None,
            None => (!was_removed(path)).then_some("is missing, or a link that leads nowhere"),
        }
    };
    let mut faulty = (record.libraries.iter()).filter_map(|path| Some((path, fault(path)?)));
    let (path, fault) = faulty.next()?;
    let others = match faulty.count() {
        0 => String::new(),
        count => format!(", and {count} more of its libraries are missing or empty"),
    };
    let cause = format!(
        "this library was installed with {}, but it {fault}{others}",
        record.package.name
    );
    Some(Unread {
        path: path.clone(),
        cause,
    })
}

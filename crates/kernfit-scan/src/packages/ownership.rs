//! Which installed package each file belongs to, where several list it or none does.

use std::collections::HashMap;

use kernfit_model::{Overwritten, PackageKind, canonical};

use super::metadata::{Record, is_library};
use crate::{
    editable,
    search_paths::Root,
    tree::{Content, Members, text_at},
};

pub(super) struct Ownership<'a> {
    /// Positions in the records, by path.
    pub owners: HashMap<&'a str, usize>,
    /// The libraries that each record has lost to another.
    pub lost: Vec<Vec<Overwritten>>,
}

/// A later record has the stronger claim to a file. But installers let one distribution write over
/// another's files, and then the size in each RECORD tells whose bytes these are.
pub(super) fn of<'a>(members: &'a Members, records: &'a [Record], root: &Root) -> Ownership<'a> {
    let mut owners: HashMap<&str, usize> = HashMap::new();
    let mut lost = vec![Vec::new(); records.len()];
    for (index, record) in records.iter().enumerate() {
        for path in &record.paths {
            let content = members.get(path).map(|node| &*node.content);
            if let Some(earlier) = owners.insert(path, index).filter(|_| is_library(path))
                && let Some(Content::Code(code)) = content
                && let Some([winner, loser]) = by_size(records, [earlier, index], path, code.bytes)
            {
                owners.insert(path, winner);
                lost[loser].push(Overwritten {
                    file: path.clone(),
                    by: records[winner].package.name.clone(),
                });
            }
            if let Some(Content::Symlink(target)) = content {
                owners.entry(target).or_insert(index);
            }
        }
        for pointer in record
            .paths
            .iter()
            .filter(|path| editable::is_pointer(path))
        {
            for target in editable::targets(pointer, text_at(members, pointer).unwrap_or_default())
            {
                for path in editable::members_below(members, pointer, &root.place(&target)) {
                    owners.entry(path).or_insert(index);
                }
            }
        }
    }
    Ownership { owners, lost }
}

/// The winner and the loser, if just one of two different distributions lists `path` at this size.
fn by_size(
    records: &[Record],
    [first, second]: [usize; 2],
    path: &str,
    size: u64,
) -> Option<[usize; 2]> {
    let are_rivals = [first, second]
        .iter()
        .all(|index| records[*index].package.kind == PackageKind::Python)
        && canonical(&records[first].package.name) != canonical(&records[second].package.name);
    let fits = |index: usize| records[index].sizes.get(path).map(|listed| *listed == size);
    match (fits(first)?, fits(second)?) {
        (true, false) if are_rivals => Some([first, second]),
        (false, true) if are_rivals => Some([second, first]),
        _ => None,
    }
}

//! Which file of the new release is which of the old.

use std::collections::HashMap;

use kernfit_archive::split;
use kernfit_judge::Graph;
use kernfit_model::{File, Package};
use lazy_regex::regex;

pub(super) type Side<'a> = Option<(&'a Package, &'a File)>;

#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub old: Side<'a>,
    pub new: Side<'a>,
}

/// Without the hashes of auditwheel and delvewheel, Python's tags, and version numbers.
fn unversioned(path: &str) -> String {
    let changing = regex!(
        r"-[0-9a-f]{32}\b|-[0-9a-f]{8}\b|\.(cpython-|cp3|pypy|abi3)[^./]*|[-_.]?\d+(\.\d+)+|\.\d+$"
    );
    changing.replace_all(path, "").into_owned()
}

/// From the surest to the loosest.
const KEYS: [fn(&str) -> String; 4] = [
    str::to_owned,
    unversioned,
    |path| unversioned(split(path).1),
    |path| unversioned(split(path).1).replace(|c: char| c.is_ascii_digit(), ""),
];

pub(super) fn pair<'a>(old: &'a Graph, new: &'a Graph) -> Vec<Pair<'a>> {
    let files = |graph: &'a Graph| -> Vec<Side<'a>> {
        let packages = graph.packages().iter().map(|member| &**member);
        packages
            .flat_map(|package| package.files.iter().map(move |file| Some((package, file))))
            .collect()
    };
    let (mut old, mut new) = (files(old), files(new));
    if let ([old], [new]) = (&old[..], &new[..]) {
        return vec![Pair {
            old: *old,
            new: *new,
        }];
    }
    let mut pairs = Vec::new();
    for key in KEYS {
        let mut holders: HashMap<String, [Vec<usize>; 2]> = HashMap::new();
        for (side, files) in [&old, &new].into_iter().enumerate() {
            for (position, (_, file)) in files
                .iter()
                .enumerate()
                .filter_map(|(at, side)| Some((at, (*side)?)))
            {
                holders.entry(key(file.name())).or_default()[side].push(position);
            }
        }
        for [in_old, in_new] in holders.into_values() {
            if let ([before], [after]) = (&in_old[..], &in_new[..]) {
                pairs.push(Pair {
                    old: old[*before].take(),
                    new: new[*after].take(),
                });
            }
        }
    }
    pairs.extend(old.into_iter().flatten().map(|side| Pair {
        old: Some(side),
        new: None,
    }));
    pairs.extend(new.into_iter().flatten().map(|side| Pair {
        old: None,
        new: Some(side),
    }));
    pairs.sort_by_key(|pair| {
        pair.new
            .or(pair.old)
            .map(|(_, file)| (file.name(), &file.path))
    });
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_changes_between_releases_is_left_out() {
        for (old, new) in [
            (
                "a.libs/libfaiss-1a2b3c4d.so.1.12.0",
                "a.libs/libfaiss-99ffee00.so.1.13.2",
            ),
            ("_C.cpython-311-x86_64-linux-gnu.so", "_C.abi3.so"),
            ("ops-1.0.data/libops.so.1", "ops-1.10.data/libops.so.2"),
            ("ops-0123456789abcdef0123456789abcdef.dll", "ops.dll"),
        ] {
            assert_eq!(unversioned(old), unversioned(new));
        }
        assert_ne!(unversioned("lib_cuda126.so"), unversioned("lib_cuda128.so"));
    }
}

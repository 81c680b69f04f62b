//! What lies in an environment, and what its Python can never import.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashSet},
};

use kernfit_archive::split;

use crate::{
    host_paths,
    search_paths::{self, Root},
    tree::{Members, text_at},
};

/// `members` without pip's abandoned folders, and without the packages of a former Python.
pub(super) fn remove<'a>(members: &'a Members, root: &Root) -> Cow<'a, Members> {
    let paths = || members.keys().map(String::as_str);
    let prefixes: BTreeSet<_> = paths().filter_map(environment_marked_by).collect();
    let stale: Vec<_> = (prefixes.iter())
        .flat_map(|prefix| of_former_pythons(members, prefix, root))
        .collect();
    let sites: HashSet<_> = (paths().map(|path| split(path).0))
        .filter(|folder| folder.ends_with(".dist-info"))
        .map(|folder| split(folder).0)
        .collect();
    let is_left_over = |path: &str| {
        is_set_aside_by_pip(path, &sites) || stale.iter().any(|folder| path.starts_with(folder))
    };
    if !paths().any(is_left_over) {
        return Cow::Borrowed(members);
    }
    let mut kept = members.clone();
    kept.retain(|path, _| !is_left_over(path));
    Cow::Owned(kept)
}

/// pip gives a folder a name that begins with `~` before it deletes it, and may not get further.
fn is_set_aside_by_pip(path: &str, sites: &HashSet<&str>) -> bool {
    let mut stashes = split(path).0.match_indices('~').map(|(at, _)| &path[..at]);
    stashes.any(|above| {
        let mut folders = above
            .match_indices('/')
            .map(|(end, _)| &above[..end])
            .chain([""]);
        (above.is_empty() || above.ends_with('/'))
            && folders.any(|folder| sites.contains(folder) || split(folder).1 == "site-packages")
    })
}

/// The prefix, with its final slash, of the venv or conda environment that has `path` as a mark.
/// Elsewhere, as in `/usr/local`, several Pythons may be in use.
fn environment_marked_by(path: &str) -> Option<&str> {
    let (folder, name) = split(path);
    let prefix = match name {
        "pyvenv.cfg" => path.strip_suffix(name),
        _ => folder.strip_suffix("conda-meta"),
    };
    prefix.filter(|prefix| prefix.is_empty() || prefix.ends_with('/'))
}

/// The major and minor version that `text` begins with.
fn release(text: &str) -> Option<(u32, u32)> {
    let (major, rest) = text.split_once('.')?;
    let minor = rest.split(|letter: char| !letter.is_ascii_digit()).next()?;
    major.parse().ok().zip(minor.parse().ok())
}

/// That of an interpreter or a folder which is named like `python3.12`.
fn release_in_name(path: &str) -> Option<(u32, u32)> {
    release(split(path).1.strip_prefix("python")?)
}

/// What follows `start` in each path that begins with it.
fn after(members: &Members, start: String) -> impl Iterator<Item = &str> {
    let paths = members.range(start.clone()..);
    paths.map_while(move |(path, _)| path.strip_prefix(&start))
}

fn stated_release(members: &Members, prefix: &str) -> Option<(u32, u32)> {
    let settings = text_at(members, &format!("{prefix}pyvenv.cfg")).unwrap_or_default();
    let pairs = settings.lines().filter_map(|line| line.split_once('='));
    let versions = pairs.filter(|(key, _)| matches!(key.trim(), "version" | "version_info"));
    (versions.map(|(_, version)| version.trim()))
        .chain(after(members, format!("{prefix}conda-meta/python-")))
        .find_map(release)
}

/// The release of each interpreter, by where its links lead. Making a venv again with another Python
/// rewrites `pyvenv.cfg` and keeps the old links, so neither that file nor a link's name is proof.
fn interpreters(members: &Members, prefix: &str, root: &Root) -> Vec<Option<(u32, u32)>> {
    let start = format!("{prefix}bin/python");
    let is_version = |end: &&str| end.bytes().all(|byte| b"0123456789.t".contains(&byte));
    let release_of = |end| {
        let path = format!("{start}{end}");
        let target = match root {
            Root::Folder(folder) => dunce::canonicalize(host_paths::on_disk(folder).join(&path))
                .map(|target| host_paths::written(&target.to_string_lossy()))
                .unwrap_or_default(),
            _ => search_paths::resolve(members, &path),
        };
        release_in_name(&target).or(release_in_name(&path))
    };
    let ends = after(members, start.clone()).filter(is_version);
    ends.map(release_of).collect()
}

/// The folders such as `lib/python3.10/` that no interpreter of the environment looks into.
fn of_former_pythons(members: &Members, prefix: &str, root: &Root) -> Vec<String> {
    let stated = stated_release(members, prefix);
    let mut releases = interpreters(members, prefix, root);
    if releases.is_empty() {
        releases.push(None);
    }
    let releases = releases.into_iter().map(|release| release.or(stated));
    let Some(releases) = releases.collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let mut folders = BTreeSet::new();
    for start in ["lib", "lib64"].map(|lib| format!("{prefix}{lib}/python")) {
        let ends: BTreeSet<_> = (after(members, start.clone()))
            .filter_map(|rest| rest.split('/').next())
            .collect();
        folders.extend(ends.iter().map(|end| format!("{start}{end}")));
    }
    let (used, unused): (Vec<_>, Vec<_>) = (folders.iter())
        .filter_map(|folder| Some((folder, release_in_name(folder)?)))
        .partition(|(_, release)| releases.contains(release));
    // The links of an environment that is mounted from another machine lead to this one's Python.
    if used.is_empty() && stated.is_none_or(|stated| !releases.contains(&stated)) {
        return Vec::new();
    }
    let sites: Vec<_> = (used.iter())
        .map(|(folder, _)| search_paths::resolve(members, &format!("{folder}/site-packages")))
        .collect();
    (unused.iter().map(|(folder, _)| format!("{folder}/")))
        .filter(|folder| !sites.iter().any(|site| site.starts_with(folder)))
        .collect()
}

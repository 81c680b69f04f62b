//! The folders in which the dynamic loader looks, as paths within an input.

use std::collections::BTreeMap;

use kernfit_archive::{normalise, split};
use wildmatch::WildMatch;

use crate::{
    host_paths,
    tree::{Content, Members, text_at},
};

pub(crate) const LOADER_CONFIGURATION: &str = "etc/ld.so.conf";
/// Linux gives up on a path after this many links.
const MOST_LINKS: usize = 40;
/// Real configurations include one folder of files.
const MOST_INCLUDED_FILES: usize = 200;
const DEFAULT_FOLDERS: [&str; 8] = [
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib/aarch64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
];

/// What an absolute path means within an input.
#[derive(Clone, Debug)]
pub enum Root {
    /// The input is a whole file system.
    Image,
    /// The input is this folder of the machine.
    Folder(String),
    /// The input is a file or package, and absolute paths lead out of it.
    Elsewhere,
}

impl Root {
    /// That of the folder at `path`, if it is there.
    pub fn of_folder(path: &str) -> Self {
        dunce::canonicalize(path).map_or(Self::Elsewhere, |path| {
            Self::Folder(host_paths::written(&path.to_string_lossy()))
        })
    }

    /// An absolute path from the input's root if it lies within, and else with its leading slash.
    pub fn place(&self, absolute: &str) -> String {
        let path = normalise(&host_paths::written(absolute));
        match self {
            Self::Image => path,
            Self::Folder(root) => match format!("/{path}").strip_prefix(root.as_str()) {
                Some(rest) if rest.is_empty() || rest.starts_with('/') => normalise(rest),
                _ => format!("/{path}"),
            },
            Self::Elsewhere => format!("/{path}"),
        }
    }
}

/// `path` with the symbolic links among `members` followed.
pub(crate) fn resolve(members: &Members, path: &str) -> String {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let mut ends = path
            .match_indices('/')
            .map(|(end, _)| end)
            .chain([path.len()]);
        let link = ends.find_map(|end| match &*members.get(&path[..end])?.content {
            Content::Symlink(target) => Some(format!("{target}{}", &path[end..])),
            _ => None,
        });
        match link {
            Some(followed) => path = followed,
            None => break,
        }
    }
    path
}

/// The folders of an RPATH or RUNPATH in the file at `path`. A relative one depends on where the
/// program is started, and is left out.
pub(crate) fn expand(
    folders: &[String],
    path: &str,
    root: &Root,
    members: &Members,
) -> Vec<String> {
    let expand = |folder: &String| {
        let from_origin = folder
            .strip_prefix("$ORIGIN")
            .or(folder.strip_prefix("${ORIGIN}"));
        let placed = match from_origin {
            Some(rest) if path.starts_with('/') => root.place(&format!("{}{rest}", split(path).0)),
            Some(rest) => normalise(&format!("{}{rest}", split(path).0)),
            None if folder.starts_with('/') => root.place(folder),
            None => return None,
        };
        Some(resolve(members, &placed))
    };
    folders.iter().filter_map(expand).collect()
}

/// Reads the files that match an absolute pattern, in order.
pub type ReadMatching<'a> = &'a dyn Fn(&str) -> Vec<String>;

/// The absolute folders of `ld.so.conf` and the files that it includes, and then the default ones.
pub fn system_folders(read: ReadMatching<'_>) -> Vec<String> {
    fn follow(
        pattern: &str,
        read: ReadMatching<'_>,
        files_left: &mut usize,
        folders: &mut Vec<String>,
    ) {
        for text in read(pattern) {
            let Some(left) = files_left.checked_sub(1) else {
                return;
            };
            *files_left = left;
            for line in text
                .lines()
                .map(|line| line.split('#').next().unwrap_or_default().trim())
            {
                match line.strip_prefix("include").map(str::trim) {
                    Some(pattern) if pattern.starts_with('/') => {
                        follow(pattern, read, files_left, folders)
                    }
                    Some(pattern) => follow(&format!("/etc/{pattern}"), read, files_left, folders),
                    None if line.starts_with('/') => folders.push(line.to_owned()),
                    None => {}
                }
            }
        }
    }
    let mut folders = Vec::new();
    follow(
        &format!("/{LOADER_CONFIGURATION}"),
        read,
        &mut { MOST_INCLUDED_FILES },
        &mut folders,
    );
    folders.extend(DEFAULT_FOLDERS.map(str::to_owned));
    folders
}

/// An image's `LD_LIBRARY_PATH`, and its system folders.
pub(crate) fn of_image(
    members: &Members,
    variables: &BTreeMap<String, String>,
) -> (Vec<String>, Vec<String>) {
    let read = |pattern: &str| {
        let pattern = WildMatch::new(&normalise(pattern));
        let candidates = members
            .range(LOADER_CONFIGURATION.to_owned()..)
            .map(|(path, _)| path);
        let candidates = candidates.take_while(|path| path.starts_with(LOADER_CONFIGURATION));
        let matching = candidates.filter(|path| pattern.matches(path));
        matching
            .filter_map(|path| text_at(members, &resolve(members, path)).map(str::to_owned))
            .collect()
    };
    let stated = variables.get("LD_LIBRARY_PATH").map_or("", String::as_str);
    let stated: Vec<_> = stated.split([':', ';']).map(str::to_owned).collect();
    let placed = |folders: &[String]| expand(folders, "", &Root::Image, members);
    (placed(&stated), placed(&system_folders(&read)))
}

//! Listing a folder and all below it, on every core.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use rayon::prelude::*;

use crate::{
    entry::{Entry, Link},
    text::name_of,
};

/// What the names of one file share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    device: u64,
    inode: u64,
}

/// What changes whenever a file's bytes or permissions do.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    identity: Option<Identity>,
    size: u64,
    modified: Duration,
    /// When the file or its metadata last changed, which no program can set back.
    changed: Duration,
}

impl Stamp {
    /// That of the file with this metadata.
    pub fn of(metadata: &fs::Metadata) -> Self {
        let since_1970 = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).ok();
        let modified = metadata.modified().ok().and_then(since_1970);
        let modified = modified.unwrap_or_default();
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
        };
        #[cfg(not(unix))]
        let changed = (metadata.created().ok().and_then(since_1970))
            .map_or(modified, |created| created.max(modified));
        Self {
            identity: identity(metadata),
            size: metadata.len(),
            modified,
            changed,
        }
    }

    /// Whether a write after `now` would change it. File systems count time in steps.
    pub fn is_settled(&self, now: SystemTime) -> bool {
        let step = match self.changed.subsec_nanos() {
            0 => Duration::from_secs(2),
            _ => Duration::from_millis(20),
        };
        SystemTime::UNIX_EPOCH + self.changed + step < now
    }

    /// All that it holds, for a hash.
    pub fn numbers(&self) -> [u64; 5] {
        let Identity { device, inode } = self.identity.unwrap_or_default();
        let [modified, changed] = [self.modified, self.changed].map(|time| time.as_nanos() as u64);
        [device, inode, self.size, modified, changed]
    }

    pub(crate) fn identity(&self) -> Option<Identity> {
        self.identity
    }
}

/// That of the file with this metadata. Only Unix tells it without opening the file.
#[cfg(unix)]
pub fn identity(metadata: &fs::Metadata) -> Option<Identity> {
    use std::os::unix::fs::MetadataExt;
    Some(Identity {
        device: metadata.dev(),
        inode: metadata.ino(),
    })
}

/// That of the file with this metadata. Only Unix tells it without opening the file.
#[cfg(not(unix))]
pub fn identity(_: &fs::Metadata) -> Option<Identity> {
    None
}

/// A file or link, or what could not be looked at.
pub(crate) struct Found {
    pub entry: Entry,
    pub path: PathBuf,
    pub stamp: io::Result<Option<Stamp>>,
}

pub(crate) struct Walk<'a> {
    /// With its links resolved.
    pub root: &'a Path,
    pub skip: &'a (dyn Fn(&str) -> bool + Sync),
}

impl Walk<'_> {
    /// Everything below `folder`, which goes by `prefix`, in the order of the names. `entered` are
    /// the targets of the links that led here.
    pub fn below(&self, folder: &Path, prefix: &str, entered: &[&Path]) -> io::Result<Vec<Found>> {
        let mut children = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        children.sort_by_cached_key(fs::DirEntry::file_name);
        let look = |child: fs::DirEntry| {
            let own_name = child.file_name();
            let name = [prefix, &name_of(own_name.as_encoded_bytes())].concat();
            self.child(&child, &name, entered).unwrap_or_else(|error| {
                vec![Found {
                    entry: Entry::file(name, 0),
                    path: child.path(),
                    stamp: Err(error),
                }]
            })
        };
        let parts: Vec<_> = children.into_par_iter().map(look).collect();
        Ok(parts.into_iter().flatten().collect())
    }

    fn child(&self, child: &fs::DirEntry, name: &str, entered: &[&Path]) -> io::Result<Vec<Found>> {
        let (kind, mut path) = (child.file_type()?, child.path());
        let link = |link| {
            Ok(vec![Found {
                entry: Entry {
                    link: Some(link),
                    ..Entry::file(name.to_owned(), 0)
                },
                path: PathBuf::new(),
                stamp: Ok(None),
            }])
        };
        let enter = |folder: &Path, entered: &[&Path]| match (self.skip)(name) {
            true => Ok(Vec::new()),
            false => self.below(folder, &format!("{name}/"), entered),
        };
        if kind.is_dir() {
            return enter(&path, entered);
        }
        let metadata = if kind.is_symlink() {
            let target = match fs::canonicalize(&path) {
                Ok(target) => target,
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
                Err(_) => return link(Link::Dangling),
            };
            // The walk reaches a target within the root anyway.
            if let Ok(inside) = target.strip_prefix(self.root) {
                let inside = inside.iter().map(|part| name_of(part.as_encoded_bytes()));
                return link(Link::Symbolic(inside.collect::<Vec<_>>().join("/")));
            }
            let metadata = fs::metadata(&target)?;
            let is_a_loop = (entered.iter().copied().chain([self.root, &path]))
                .any(|above| above.starts_with(&target));
            if metadata.is_dir() && !is_a_loop {
                return enter(&target, &[entered, &[&target]].concat());
            }
            path = target;
            metadata
        } else {
            child.metadata()?
        };
        let file = metadata.is_file().then(|| Found {
            entry: Entry::file(name.to_owned(), metadata.len()),
            path,
            stamp: Ok(Some(Stamp::of(&metadata))),
        });
        Ok(file.into_iter().collect())
    }
}

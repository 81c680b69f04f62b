//! Containers whose members can be read in any order, and so side by side.

use std::{
    collections::HashMap,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use zip::ZipArchive;

use crate::{Entry, Link, Slice, Stream, ensure_room, invalid, normalise};

enum Place {
    Disk(PathBuf),
    Range(Slice),
    Zip(usize),
    /// The folder could not be listed.
    Unreadable(String),
}

#[derive(Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    places: Vec<Place>,
    zip: Option<ZipArchive<Slice>>,
}

impl Listing {
    fn push(&mut self, entry: Entry, place: Place) -> io::Result<()> {
        ensure_room(self.entries.len())?;
        self.entries.push(entry);
        self.places.push(place);
        Ok(())
    }

    pub fn zip(file: Slice) -> io::Result<Self> {
        let archive = ZipArchive::new(file).map_err(|error| {
            invalid(format!("the zip archive is damaged or truncated: {error}"))
        })?;
        let mut listing = Self::default();
        for index in 0..archive.len() {
            let member = archive.by_index_data(index)?;
            if !member.is_dir() {
                let path =
                    normalise(&String::from_utf8_lossy(member.name_raw()).replace('\\', "/"));
                listing.push(Entry::file(path, member.size()), Place::Zip(index))?;
            }
        }
        Ok(Self {
            zip: Some(archive),
            ..listing
        })
    }

    /// `None` if it has to be read in order, by [`crate::tar::for_each`].
    pub fn tar(file: &Slice) -> io::Result<Option<Self>> {
        Ok(crate::tar::index(file)?.map(|members| {
            let (entries, places) = members
                .into_iter()
                .map(|(entry, bytes)| (entry, Place::Range(bytes)))
                .unzip();
            Self {
                entries,
                places,
                zip: None,
            }
        }))
    }

    /// Everything below `root`, but for the folders that `skip` names. Each file's bytes are listed
    /// once: its other names are links, and a link that leads out of `root` is read as the file.
    pub fn folder(root: &Path, skip: impl Fn(&str) -> bool) -> io::Result<Self> {
        let root = fs::canonicalize(root)?;
        let relative = |path: &Path| {
            path.strip_prefix(&root).ok().map(|path| {
                path.to_string_lossy()
                    .replace(std::path::MAIN_SEPARATOR, "/")
            })
        };
        let mut listing = Self::default();
        let mut first_names = HashMap::new();
        // A link within the root is not entered, since the walk reaches its target anyway.
        let inner_target = |found: &walkdir::DirEntry| {
            found
                .path_is_symlink()
                .then(|| relative(&fs::canonicalize(found.path()).ok()?))?
        };
        let mut walk = walkdir::WalkDir::new(&root)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        while let Some(found) = walk.next() {
            let found = match found {
                Ok(found) => found,
                // Loops and dangling links lead to no bytes.
                Err(error) if error.path().is_some_and(Path::is_symlink) => continue,
                Err(error) => {
                    let path = error.path().and_then(relative).unwrap_or_default();
                    let cause = error
                        .io_error()
                        .map_or_else(|| error.to_string(), ToString::to_string);
                    listing.push(Entry::file(path, 0), Place::Unreadable(cause))?;
                    continue;
                }
            };
            let path = relative(found.path()).unwrap_or_default();
            let mut link = inner_target(&found).map(Link::Symbolic);
            if found.file_type().is_dir() {
                let leads_above = found.path_is_symlink()
                    && fs::canonicalize(found.path()).is_ok_and(|target| root.starts_with(target));
                if found.depth() > 0 && (link.is_some() || leads_above || skip(&path)) {
                    walk.skip_current_dir();
                }
                // A search path may lead through it.
                if link.is_some() && found.depth() > 0 {
                    listing.push(
                        Entry {
                            path,
                            size: 0,
                            link,
                        },
                        Place::Disk(found.into_path()),
                    )?;
                }
                continue;
            }
            let Some(metadata) = found.metadata().ok().filter(fs::Metadata::is_file) else {
                continue;
            };
            if let (None, Some(identity)) = (&link, identity(&metadata)) {
                let first = first_names.entry(identity).or_insert(listing.entries.len());
                link = listing
                    .entries
                    .get(*first)
                    .map(|first| Link::Hard(first.path.clone()));
            }
            let size = if link.is_some() { 0 } else { metadata.len() };
            listing.push(Entry { path, size, link }, Place::Disk(found.into_path()))?;
        }
        Ok(listing)
    }

    /// The size of all its members, unpacked.
    pub fn bytes(&self) -> u64 {
        let sizes = self.entries.iter().map(|entry| entry.size);
        sizes.fold(0, u64::saturating_add)
    }

    /// Gives `read` the bytes of `entries[index]`.
    pub fn read<T>(&self, index: usize, read: impl FnOnce(&mut Stream<'_>) -> T) -> io::Result<T> {
        match (&self.places[index], &self.zip) {
            (Place::Disk(path), _) => Ok(read(&mut Stream::file(Slice::open(path)?))),
            (Place::Range(bytes), _) => Ok(read(&mut Stream::file(bytes.clone()))),
            (Place::Zip(index), Some(archive)) => {
                let mut archive = archive.clone();
                let member = archive.by_index(*index)?;
                // A member that unpacks to more than it says is cut off just past that, and fails its checksum.
                let limit = member.size().saturating_add(1);
                Ok(read(&mut Stream::sequential(member.take(limit))))
            }
            (Place::Zip(_), None) => Err(invalid("it is not in a zip archive")),
            (Place::Unreadable(cause), _) => Err(io::Error::other(cause.clone())),
        }
    }
}

/// What the names of one file share, where the platform says.
#[cfg(unix)]
pub fn identity(metadata: &fs::Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    Some((metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
pub fn identity(_: &fs::Metadata) -> Option<(u64, u64)> {
    None
}

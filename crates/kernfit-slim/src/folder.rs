//! A folder or an environment: a copy of the whole tree, with its libraries and wheels slimmed.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    fs, io,
    path::{Component, Path, PathBuf},
};

use itertools::Itertools;
use kernfit_archive::name_of;
use rayon::prelude::*;

use crate::{
    error::{Result, unreadable},
    job::Job,
    outcome::{Change, Untouched},
    record::{self, Row},
    spool::Bytes,
    wheel::Wheel,
};

struct Entry {
    /// From the root.
    path: PathBuf,
    metadata: fs::Metadata,
}

impl Entry {
    /// As the inventory writes it.
    fn name(&self) -> String {
        let parts = self.path.iter().map(OsStr::as_encoded_bytes);
        parts.map(name_of).join("/")
    }
}

/// What became of a file with one or more names.
struct Written {
    /// Of its first name; a slimmed wheel has a new one.
    path: PathBuf,
    new_size: Option<u64>,
}

/// Returns the sizes of the files that changed, before and after. Without a `copy`, only counts.
pub(crate) fn slim(job: &Job<'_>, root: &Path, copy: Option<&Path>) -> Result<Change<u64>> {
    let entries = entries(root)?;
    let folders = || entries.iter().filter(|entry| entry.metadata.is_dir());
    if let Some(copy) = copy {
        folders().try_for_each(|folder| fs::create_dir(copy.join(&folder.path)))?;
    }
    let files = by_identity(&entries, |entry| job.holds_code(&entry.name()));
    let written: Vec<_> = files
        .par_iter()
        .map(|names| write(job, root, names, copy))
        .collect();
    let written = written.into_iter().collect::<Result<Vec<_>>>()?;

    let seen: HashSet<_> = files.iter().flatten().map(|entry| entry.name()).collect();
    job.leave_rest_whole(|name| seen.contains(name), Untouched::BehindLink);
    let mut sizes = Change::default();
    for (names, written) in files.iter().zip(&written) {
        if let Some(size) = written.new_size {
            sizes.before += names[0].metadata.len();
            sizes.after += size;
        }
    }
    let Some(copy) = copy else {
        return Ok(sizes);
    };

    for (names, written) in files.iter().zip(&written) {
        for other in &names[1..] {
            fs::hard_link(copy.join(&written.path), copy.join(&other.path))?;
        }
    }
    let real_root = fs::canonicalize(root)?;
    for link in entries.iter().filter(|entry| entry.metadata.is_symlink()) {
        symlink(
            &link_target(&real_root, &link.path)?,
            &copy.join(&link.path),
        )?;
    }
    let mut new_rows = HashMap::new();
    for (names, written) in files.iter().zip(&written) {
        if written.new_size.is_some() {
            let row = Row::of(String::new(), &Bytes::of_file(&copy.join(&written.path))?);
            new_rows.extend(names.iter().map(|entry| (entry.name(), row.clone())));
        }
    }
    for entry in files.iter().flatten() {
        update_record(copy, entry, &new_rows)?;
    }
    // Last and innermost first, since a folder may be read-only.
    // The root has to stay writable to be moved.
    let can_be_set = |folder: &&Entry| {
        folder.path.parent().is_some() || !folder.metadata.permissions().readonly()
    };
    for folder in folders().rev().filter(can_be_set) {
        fs::set_permissions(copy.join(&folder.path), folder.metadata.permissions())?;
    }
    Ok(sizes)
}

/// Parents first. Links are not followed.
fn entries(root: &Path) -> Result<Vec<Entry>> {
    let entry = |found: walkdir::Result<walkdir::DirEntry>| {
        let found = found.map_err(unreadable)?;
        let metadata = match found.depth() {
            0 => fs::metadata(root).map_err(unreadable)?,
            _ => found.metadata().map_err(unreadable)?,
        };
        let path = found.path().strip_prefix(root).map_err(unreadable)?.into();
        Ok(Entry { path, metadata })
    };
    let walk = walkdir::WalkDir::new(root).sort_by_file_name();
    walk.into_iter().map(entry).collect()
}

/// Each file's names, with the one under which it was read first.
fn by_identity(entries: &[Entry], was_read: impl Fn(&Entry) -> bool) -> Vec<Vec<&Entry>> {
    let mut files: Vec<Vec<_>> = Vec::new();
    let mut positions = HashMap::new();
    for entry in entries.iter().filter(|entry| entry.metadata.is_file()) {
        let identity = kernfit_archive::identity(&entry.metadata);
        let position = identity.map_or(files.len(), |identity| {
            *positions.entry(identity).or_insert(files.len())
        });
        match files.get_mut(position) {
            Some(names) if was_read(entry) => names.insert(0, entry),
            Some(names) => names.push(entry),
            None => files.push(vec![entry]),
        }
    }
    files
}

/// `links` are the names of one file.
fn write(job: &Job<'_>, root: &Path, links: &[&Entry], copy: Option<&Path>) -> Result<Written> {
    let entry = links[0];
    let (source, name) = (root.join(&entry.path), entry.name());
    let may_be_wheel = name.to_lowercase().ends_with(".whl") && job.holds_code(&name);
    let wheel = may_be_wheel.then(|| Wheel::open(&source)).transpose();
    if let Some(wheel) = wheel.map_err(|error| error.within(&name))?.flatten() {
        let scratch = tempfile::tempdir_in(job.scratch)?;
        let slimmed = wheel.slim(job, &name, scratch.path())?;
        let path = entry
            .path
            .with_file_name(slimmed.file_name().unwrap_or_default());
        let new_size = Some(fs::metadata(&slimmed)?.len());
        if path != entry.path && root.join(&path).exists() {
            let cause = format!(
                "its slimmed form would replace {}; move one of them away",
                path.display()
            );
            return Err(unreadable(cause).within(&name));
        }
        copy.map(|copy| fs::rename(slimmed, copy.join(&path)))
            .transpose()?;
        return Ok(Written { path, new_size });
    }
    let target = copy.map(|copy| copy.join(&entry.path));
    let names: Vec<_> = links.iter().map(|link| link.name()).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let new_size = job.file(&source, &names, &name, target.as_deref())?;
    Ok(Written {
        path: entry.path.clone(),
        new_size,
    })
}

/// A link within the tree stays within the copy, and one that leaves it still leads where it did.
fn link_target(root: &Path, link: &Path) -> io::Result<PathBuf> {
    let target = fs::read_link(root.join(link))?;
    let depth = link.components().count() - 1;
    if let Ok(inside) = target.strip_prefix(root) {
        return Ok(std::iter::repeat_n(Path::new(".."), depth)
            .chain([Path::new("."), inside])
            .collect());
    }
    let climbs = target
        .components()
        .take_while(|part| *part == Component::ParentDir)
        .count();
    Ok(match root.join(link).ancestors().nth(climbs + 1) {
        Some(start) if climbs > depth => {
            start.join(target.components().skip(climbs).collect::<PathBuf>())
        }
        _ => target,
    })
}

#[cfg(unix)]
fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(windows)]
fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(target, link)
}

/// If `entry` is an installed distribution's RECORD, gives its slimmed files their new hashes.
fn update_record(copy: &Path, entry: &Entry, new_rows: &HashMap<String, Row>) -> Result<()> {
    let (name, path) = (entry.name(), copy.join(&entry.path));
    if record::is_record(&name)
        && let Some(bytes) = record::updated(&name, &fs::read(&path)?, |file| new_rows.get(file))?
    {
        // It may be read-only, or have other names.
        fs::remove_file(&path)?;
        fs::write(&path, bytes)?;
        fs::set_permissions(path, entry.metadata.permissions())?;
    }
    Ok(())
}

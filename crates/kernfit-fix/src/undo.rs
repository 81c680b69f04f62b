//! What was there before a fix, kept until the fix is proven.
//!
//! Installers replace a file and do not write into it, so a hard link keeps the old one at no cost in
//! space. Putting back needs neither the network nor an installer, and can be interrupted and begun again.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::writing::replace;

const FOLDER: &str = ".kernfit-undo";
/// It is written last, so without it nothing has been changed.
const RECORD: &str = "record.json";
const EXPLANATION: &str = "`kernfit fix` keeps here what was there before it began. If it was killed, `kernfit fix --undo`, with the same \
    environment or file, puts that back. To keep things as they are now, delete this folder.\n";

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// Whether `tree` has all of the folder that this one lies in.
    has_tree: bool,
    /// A project's files. The bytes of each that existed are in a file that is named by its position.
    files: Vec<PathBuf>,
}

/// The saved state of an environment, or of a project's files.
pub struct Undo {
    root: PathBuf,
    folder: PathBuf,
    lock: fs::File,
}

/// All below `root`, a folder before what is in it. conda's base also holds other environments and its cache.
fn entries(root: &Path) -> impl Iterator<Item = walkdir::Result<DirEntry>> + use<> {
    let is_conda = root.join("conda-meta").is_dir();
    let is_own = move |entry: &DirEntry| {
        let name = entry.file_name();
        entry.depth() > 1 || !(name == FOLDER || (is_conda && (name == "envs" || name == "pkgs")))
    };
    WalkDir::new(root)
        .min_depth(1)
        .into_iter()
        .filter_entry(is_own)
}

fn below(entry: &DirEntry, from: &Path, to: &Path) -> PathBuf {
    to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()))
}

/// A link to a link is a link to the same place.
fn duplicate(entry: &DirEntry, to: &Path) -> io::Result<()> {
    let name = entry.file_name().to_string_lossy();
    // These few are written to where they are.
    let is_appended_to = name.ends_with(".pth") || name == "history" || name == "INSTALLER";
    match entry.file_type() {
        kind if kind.is_dir() => fs::create_dir_all(to),
        kind if kind.is_file() && is_appended_to => fs::copy(entry.path(), to).map(drop),
        kind => fs::hard_link(entry.path(), to).or_else(|error| match kind.is_file() {
            true => fs::copy(entry.path(), to).map(drop),
            false => Err(error),
        }),
    }
}

fn is_the_same(one: &fs::Metadata, other: &fs::Metadata) -> bool {
    let stamp = |own: &fs::Metadata| (own.len(), own.modified().ok(), own.created().ok());
    one.file_type() == other.file_type() && (one.is_dir() || stamp(one) == stamp(other))
}

impl Undo {
    fn open(root: &Path) -> io::Result<Self> {
        let folder = root.join(FOLDER);
        let lock = fs::OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .open(folder.join("lock"))?;
        lock.try_lock().map_err(|_| {
            io::Error::other("another fix, or a tool that it started, is still changing it")
        })?;
        Ok(Self {
            root: root.to_owned(),
            folder,
            lock,
        })
    }

    /// Whether a fix has begun to change `root`, and has not ended.
    pub fn is_pending(root: &Path) -> bool {
        root.join(FOLDER).join(RECORD).exists()
    }

    /// That of a fix which has not ended.
    pub fn pending(root: &Path) -> io::Result<Option<Self>> {
        Self::is_pending(root).then(|| Self::open(root)).transpose()
    }

    /// Saves `files`, and all of `root` if that `is_an_environment`.
    pub fn save(root: &Path, is_an_environment: bool, files: Vec<PathBuf>) -> io::Result<Self> {
        fs::create_dir_all(root.join(FOLDER))?;
        let undo = Self::open(root)?;
        if Self::is_pending(root) {
            return Err(io::Error::other("another fix has begun to change it"));
        }
        let tree = undo.folder.join("tree");
        let _ = fs::remove_dir_all(&tree);
        fs::write(undo.folder.join("README.txt"), EXPLANATION)?;
        fs::create_dir(&tree)?;
        for entry in entries(root).take_while(|_| is_an_environment) {
            let entry = entry?;
            duplicate(&entry, &below(&entry, root, &tree))?;
        }
        let files: Vec<_> = files
            .iter()
            .map(std::path::absolute)
            .collect::<Result<_, _>>()?;
        for (position, file) in files.iter().enumerate() {
            let copy = undo.folder.join(position.to_string());
            let _ = fs::remove_file(&copy);
            if file.exists() {
                fs::copy(file, &copy)?;
            }
        }
        let record = Record {
            version: 1,
            has_tree: is_an_environment,
            files,
        };
        replace(
            &undo.folder.join(RECORD),
            &serde_json::to_vec_pretty(&record)?,
        )?;
        Ok(undo)
    }

    pub(crate) fn lock(&self) -> io::Result<fs::File> {
        self.lock.try_clone()
    }

    /// Makes everything as it was saved.
    pub fn put_back(self) -> io::Result<()> {
        let record: Record = serde_json::from_slice(&fs::read(self.folder.join(RECORD))?)?;
        let tree = self.folder.join("tree");
        if record.has_tree {
            let is_saved = |entry: &DirEntry| {
                let saved = below(entry, &self.root, &tree).symlink_metadata();
                saved.is_ok_and(|saved| entry.metadata().is_ok_and(|own| is_the_same(&own, &saved)))
            };
            let present: Vec<_> = entries(&self.root).collect::<Result<_, _>>()?;
            for entry in present.iter().rev().filter(|entry| !is_saved(entry)) {
                match entry.file_type().is_dir() {
                    true => fs::remove_dir_all(entry.path())?,
                    false => fs::remove_file(entry.path())?,
                }
            }
            for entry in entries(&tree) {
                let entry = entry?;
                let place = below(&entry, &tree, &self.root);
                if place.symlink_metadata().is_err() {
                    duplicate(&entry, &place)?;
                }
            }
        }
        for (position, file) in record.files.iter().enumerate() {
            match fs::read(self.folder.join(position.to_string())) {
                Ok(bytes) => replace(file, &bytes)?,
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                Err(_) if file.exists() => fs::remove_file(file)?,
                Err(_) => {}
            }
        }
        self.forget()
    }

    /// Leaves everything as it is now.
    pub fn forget(self) -> io::Result<()> {
        fs::remove_file(self.folder.join(RECORD))?;
        drop(self.lock);
        fs::remove_dir_all(&self.folder)
    }
}

//! Inventories that earlier runs made, and the pages of indexes that they saw, kept in the user's cache folder.
//!
//! Each is one file, which is written under another name and then renamed, so runs need no lock and
//! a kill leaves no half of one. The cache only saves time: whatever goes wrong with it is a miss.

use std::{
    cmp::Reverse,
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use kernfit_model::{File, Inventory, Package};
use sha2::{Digest, Sha256};

const DEFAULT_MEGABYTES: u64 = 500;
const FINISHED: &str = ".inventory";
const UNFINISHED: &str = ".partial";
/// The ending of the answers that the Python package's `require_gpu` keeps here.
const START_UP_ANSWER: &str = ".start-up";
/// No run takes this long to write an entry, so the one that began it was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// The folder in the cache that holds the installers' caches of `kernfit build`.
pub const BUILDS: &str = "kernfit-builds";
/// What the entries of this build begin with: a hash of the sources that read inputs.
const READER: &str = env!("KERNFIT_READER");
/// Another release's entries are never read. They stay this long, in case it is still in use.
const OTHERS_KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

/// Bytes in hexadecimal, as digests are written.
pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// All that an inventory depends on, other than the program that read it.
#[derive(Clone, Default)]
pub struct Key(Sha256);

impl Key {
    /// Adds one more thing that the inventory depends on.
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        self.0.update(part.as_ref().len().to_le_bytes());
        self.0.update(part);
        self
    }
}

/// All of `inventory` but its problems.
pub(crate) fn encoded(inventory: &Inventory) -> io::Result<Vec<u8>> {
    let Inventory {
        inputs,
        packages,
        neighbours,
        side_files,
        ..
    } = inventory;
    let files = Vec::from_iter(packages.iter().map(|package| &package.files));
    rmp_serde::to_vec_named(&(inputs, packages, files, neighbours, side_files))
        .map_err(io::Error::other)
}

/// A folder of inventories.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    most_bytes: u64,
}

impl Cache {
    /// The user's, if the environment says where that is.
    pub fn of_user() -> Option<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let below = |name, folder| Some(Path::new(&variable(name)?).join(folder));
        let in_home = match cfg!(target_os = "macos") {
            true => "Library/Caches/kernfit",
            false => ".cache/kernfit",
        };
        let folder = (variable("KERNFIT_CACHE_DIR").map(PathBuf::from))
            .or_else(|| below("XDG_CACHE_HOME", "kernfit"))
            .or_else(|| below("LOCALAPPDATA", "kernfit"))
            .or_else(|| below("HOME", in_home))?;
        let megabytes = variable("KERNFIT_CACHE_MEGABYTES");
        let megabytes = megabytes.and_then(|text| text.to_str()?.parse::<f64>().ok());
        Some(Self {
            folder: folder.join("inventories"),
            most_bytes: (megabytes.unwrap_or(DEFAULT_MEGABYTES as f64) * 1e6) as u64,
        })
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Removes every entry, and says how many those were and how many bytes they took.
    pub fn clean(&self) -> io::Result<(usize, u64)> {
        let entries = match self.entries() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            entries => entries?,
        };
        for (name, _) in &entries {
            match fs::remove_file(self.folder.join(name)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        let builds = self.folder.join(BUILDS);
        let of_builds = walkdir::WalkDir::new(&builds)
            .into_iter()
            .flatten()
            .flat_map(|entry| entry.metadata());
        let files = entries
            .into_iter()
            .map(|(_, metadata)| metadata)
            .chain(of_builds);
        let sizes = Vec::from_iter(files.filter(fs::Metadata::is_file).map(|file| file.len()));
        if builds.is_dir() {
            fs::remove_dir_all(builds)?;
        }
        Ok((sizes.len(), sizes.iter().sum()))
    }

    fn path(&self, key: &Key) -> PathBuf {
        let hash = hexadecimal(&key.0.clone().finalize());
        self.folder.join(format!("{READER}-{hash}{FINISHED}"))
    }

    pub(crate) fn load(&self, key: &Key) -> Option<Inventory> {
        let (inputs, packages, files, neighbours, side_files): (_, Vec<Package>, Vec<_>, _, _) =
            rmp_serde::from_slice(&self.load_bytes(key)?).ok()?;
        let with_files = |(package, files): (Package, Vec<File>)| Package { files, ..package };
        Some(Inventory {
            inputs,
            packages: packages.into_iter().zip(files).map(with_files).collect(),
            neighbours,
            side_files,
            problems: Vec::new(),
        })
    }

    pub(crate) fn store(&self, key: &Key, inventory: &Inventory) -> io::Result<()> {
        self.store_bytes(key, &encoded(inventory)?)?;
        self.prune()
    }

    /// What was stored under `key`.
    pub fn load_bytes(&self, key: &Key) -> Option<Vec<u8>> {
        let path = self.path(key);
        let bytes = zstd::decode_all(fs::File::open(&path).ok()?).ok()?;
        // The entries that were used last are the ones that stay.
        let file = fs::File::options().write(true).open(path);
        let _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        Some(bytes)
    }

    /// Keeps `bytes` in a file that only its owner can read. [`Self::prune`] makes room afterwards.
    pub fn store_bytes(&self, key: &Key, bytes: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let file = tempfile::Builder::new()
            .suffix(UNFINISHED)
            .tempfile_in(&self.folder)?;
        let mut encoder = zstd::Encoder::new(file, 1)?;
        encoder.include_checksum(true)?;
        encoder.write_all(bytes)?;
        encoder.finish()?.persist(self.path(key))?;
        Ok(())
    }

    /// The files that a cache has made, and no others.
    fn entries(&self) -> io::Result<Vec<(String, fs::Metadata)>> {
        let described = |entry: fs::DirEntry| {
            Some((
                entry.file_name().into_string().ok()?,
                entry.metadata().ok()?,
            ))
        };
        let files = fs::read_dir(&self.folder)?.flatten().filter_map(described);
        let is_ours = |name: &str| {
            [FINISHED, UNFINISHED, START_UP_ANSWER]
                .iter()
                .any(|end| name.ends_with(end))
        };
        Ok(files.filter(|(name, _)| is_ours(name)).collect())
    }

    /// Removes the entries that were used longest ago, until the rest fit.
    pub fn prune(&self) -> io::Result<()> {
        let mut entries = self.entries()?;
        entries.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
        let mut bytes = 0;
        for (name, metadata) in entries {
            let unused_for = metadata.modified()?.elapsed().unwrap_or_default();
            let stays = if name.ends_with(UNFINISHED) {
                unused_for < ABANDONED_AFTER
            } else {
                (name.starts_with(READER) || unused_for < OTHERS_KEPT_FOR) && {
                    bytes += metadata.len();
                    bytes <= self.most_bytes
                }
            };
            if !stays {
                let _ = fs::remove_file(self.folder.join(name));
            }
        }
        Ok(())
    }
}

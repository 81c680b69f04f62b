//! The repository's files, each read once. Nothing outside the repository is opened.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use crate::yaml;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// What was made from each path, shared between threads.
pub struct Cache<V>(Mutex<HashMap<String, V>>);

impl<V> Default for Cache<V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<V: Clone> Cache<V> {
    /// The value for `key`, made on first use.
    pub fn get(&self, key: &str, make: impl FnOnce() -> V) -> V {
        let entries = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = entries().get(key).cloned();
        known.unwrap_or_else(|| {
            let value = make();
            entries().insert(key.into(), value.clone());
            value
        })
    }
}

/// Paths are relative to the root, with `/` between their parts. An `Err` is a cause in words.
#[derive(Default)]
pub struct Repository {
    root: PathBuf,
    texts: Cache<Result<Arc<str>, String>>,
    documents: Cache<Result<yaml::Node, String>>,
}

impl Repository {
    /// The checkout at `root`.
    pub fn open(root: &Path) -> io::Result<Self> {
        let root = root.canonicalize()?;
        Ok(Self {
            root,
            ..Self::default()
        })
    }

    /// The files in `.github/workflows`, sorted.
    pub fn workflows(&self) -> io::Result<Vec<String>> {
        let mut paths = Vec::new();
        if self.has_folder(".github/workflows") {
            for entry in fs::read_dir(self.root.join(".github/workflows"))? {
                let name = entry?.file_name().to_string_lossy().into_owned();
                if name.ends_with(".yml") || name.ends_with(".yaml") {
                    paths.push(format!(".github/workflows/{name}"));
                }
            }
        }
        paths.sort();
        Ok(paths)
    }

    /// Whether `owner/name` may be this repository. Its files do not say, but a clone's folder has its name.
    pub fn is_called(&self, full_name: &str) -> bool {
        let name = kernfit_archive::split(full_name).1;
        self.root
            .file_name()
            .is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether `path` is a folder.
    pub fn has_folder(&self, path: &str) -> bool {
        self.root.join(path).is_dir()
    }

    /// A file's text, with its lines ending in LF.
    pub fn text(&self, path: &str) -> Result<Arc<str>, String> {
        let path = kernfit_archive::normalise(path);
        self.texts.get(&path, || {
            self.read(&path).map_err(|error| error.to_string())
        })
    }

    fn read(&self, path: &str) -> io::Result<Arc<str>> {
        let path = self.root.join(path).canonicalize()?;
        let metadata = path.metadata()?;
        let refusal = match () {
            () if !path.starts_with(&self.root) => "it is a link that leaves the repository",
            () if !metadata.is_file() => "it is not a regular file",
            () if metadata.len() > MAX_FILE_BYTES => "it is larger than the limit of 4 MiB",
            () => {
                return Ok(kernfit_archive::text(&fs::read(path)?)
                    .replace("\r\n", "\n")
                    .into());
            }
        };
        Err(io::Error::other(refusal))
    }

    /// A file's first YAML document.
    pub fn yaml(&self, path: &str) -> Result<yaml::Node, String> {
        self.documents.get(path, || {
            yaml::parse(&self.text(path)?).map_err(|error| error.to_string())
        })
    }
}

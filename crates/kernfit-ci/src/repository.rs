//! The repository's files, each read and parsed once. Nothing outside the repository is opened.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, PoisonError, RwLock},
};

pub use kernfit_report::Place;

use crate::{builds::project::Project, shell::syntax::Script, yaml};

const MAX_FILE_BYTES: u64 = 4 << 20;

struct Cache<V>(RwLock<HashMap<String, V>>);

impl<V> Default for Cache<V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<V: Clone> Cache<V> {
    fn get(&self, key: &str, make: impl FnOnce() -> V) -> V {
        if let Some(value) = self
            .0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(key)
        {
            return value.clone();
        }
        let value = make();
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        entries.entry(key.into()).or_insert(value).clone()
    }
}

/// Paths are relative to the root, with `/` between their parts. An `Err` is a cause in words.
#[derive(Default)]
pub struct Repository {
    root: PathBuf,
    texts: Cache<Result<Arc<str>, String>>,
    documents: Cache<Result<yaml::Node, String>>,
    scripts: Cache<Arc<Script>>,
    script_files: Cache<Result<Arc<Script>, String>>,
    projects: Cache<Arc<Project>>,
}

impl Repository {
    pub fn open(root: &Path) -> io::Result<Self> {
        Ok(Self {
            root: root.canonicalize()?,
            ..Self::default()
        })
    }

    /// The files in `.github/workflows`, sorted.
    pub fn workflows(&self) -> io::Result<Vec<String>> {
        let mut paths = Vec::new();
        for entry in fs::read_dir(self.root.join(".github/workflows"))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name.ends_with(".yml") || name.ends_with(".yaml") {
                paths.push(format!(".github/workflows/{name}"));
            }
        }
        paths.sort();
        Ok(paths)
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.root.join(path).is_file()
    }

    pub fn has_folder(&self, path: &str) -> bool {
        self.root.join(path).is_dir()
    }

    pub fn text(&self, path: &str) -> Result<Arc<str>, String> {
        self.texts
            .get(path, || self.read(path).map_err(|error| error.to_string()))
    }

    fn read(&self, path: &str) -> io::Result<Arc<str>> {
        let path = self.root.join(path).canonicalize()?;
        if !path.starts_with(&self.root) {
            return Err(io::Error::other("it is a link that leaves the repository"));
        }
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if metadata.len() > MAX_FILE_BYTES {
            return Err(io::Error::other("it is larger than the limit of 4 MiB"));
        }
        Ok(kernfit_archive::text(&fs::read(path)?)
            .replace("\r\n", "\n")
            .into())
    }

    pub fn yaml(&self, path: &str) -> Result<yaml::Node, String> {
        self.documents.get(path, || {
            yaml::parse(&self.text(path)?).map_err(|error| error.to_string())
        })
    }

    /// Parses shell text. Matrix cells mostly repeat each other's.
    pub fn script(&self, text: &str) -> Arc<Script> {
        self.scripts.get(text, || Arc::new(Script::parse(text)))
    }

    pub fn script_file(&self, path: &str) -> Result<Arc<Script>, String> {
        self.script_files
            .get(path, || Ok(self.script(&self.text(path)?)))
    }

    pub fn project(&self, folder: &str) -> Arc<Project> {
        self.projects
            .get(folder, || Arc::new(Project::read(self, folder)))
    }
}

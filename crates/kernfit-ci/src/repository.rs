//! The repository's files, each read once. Nothing outside the repository is opened.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use crate::yaml;

const FOLDER: &str = ".github/workflows";
const MAX_FILE_BYTES: u64 = 4 << 20;

/// Paths are relative to the root, with `/` between their parts. An `Err` is a cause in words.
#[derive(Default)]
pub struct Repository {
    root: PathBuf,
    /// What was made from each path: its text, its YAML, its script or its CMake project.
    made: Mutex<HashMap<(TypeId, String), Box<dyn Any + Send>>>,
}

impl Repository {
    /// The checkout at `root`, and the files in its `.github/workflows`, sorted.
    pub fn open(root: &Path) -> io::Result<(Self, Vec<String>)> {
        let (root, made) = (root.canonicalize()?, Mutex::default());
        let (folder, mut workflows) = (root.join(FOLDER), Vec::new());
        if folder.is_dir() {
            for entry in fs::read_dir(folder)? {
                workflows.push(format!("{FOLDER}/{}", entry?.file_name().display()));
            }
        }
        workflows.retain(|path| path.ends_with(".yml") || path.ends_with(".yaml"));
        workflows.sort();
        Ok((Self { root, made }, workflows))
    }

    /// Whether `owner/name` may be this repository. Its files do not say, but a clone's folder has its name.
    pub fn is_called(&self, full_name: &str) -> bool {
        let (own, (_, name)) = (self.root.file_name(), kernfit_archive::split(full_name));
        own.is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether `path` is a folder.
    pub fn has_folder(&self, path: &str) -> bool {
        self.root.join(path).is_dir()
    }

    /// What `make` makes of `path`. All jobs share the first result of each type.
    pub fn cached<T: Any + Clone + Send>(&self, path: &str, make: impl FnOnce() -> T) -> T {
        let key = (TypeId::of::<T>(), path.to_owned());
        let made = || self.made.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = made().get(&key).and_then(|known| known.downcast_ref()) {
            return T::clone(known);
        }
        let value = make();
        made().insert(key, Box::new(value.clone()));
        value
    }

    /// A file's text, with LF in the place of CRLF.
    pub fn text(&self, path: &str) -> Result<Arc<str>, String> {
        let path = kernfit_archive::normalise(path);
        let read = || self.read(&path).map_err(|error| error.to_string());
        self.cached(&path, read)
    }

    fn read(&self, path: &str) -> io::Result<Arc<str>> {
        let path = self.root.join(path).canonicalize()?;
        let refuse = |cause| Err(io::Error::other(cause));
        let text = match path.metadata()? {
            _ if !path.starts_with(&self.root) => refuse("it is a link that leaves the repository"),
            file if !file.is_file() => refuse("it is not a regular file"),
            file if file.len() > MAX_FILE_BYTES => refuse("it is larger than the limit of 4 MiB"),
            _ => fs::read(path),
        }?;
        Ok(kernfit_archive::text(&text).replace("\r\n", "\n").into())
    }

    /// A file's first YAML document.
    pub fn yaml(&self, path: &str) -> Result<yaml::Node, String> {
        self.cached(path, || yaml::parse(&self.text(path)?, path))
    }
}

//! Finding the configuration's file, and reading it.

use std::path::{Path, PathBuf};

use crate::{
    Config, ConfigError, FILE_NAME,
    file::{self, PYPROJECT},
};

/// A configuration is a few kilobytes.
const MOST_MEGABYTES: u64 = 10;

fn read(path: &Path) -> Result<String, ConfigError> {
    let text = kernfit_archive::read_text_file(path, MOST_MEGABYTES);
    text.map_err(|cause| ConfigError::Unreadable {
        path: path.to_owned(),
        cause,
    })
}

impl Config {
    /// `path` decides whether `text` is a `pyproject.toml`, and is named in errors.
    pub fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        file::parse(text, path)?.ok_or_else(|| ConfigError::NoTable(path.to_owned()))
    }

    /// Reads the file at `path`.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(&read(path)?, path)
    }

    /// The nearest configuration at or above `folder`, within its repository; else an empty one.
    pub fn find(folder: &Path) -> Result<Self, ConfigError> {
        let mut above = PathBuf::new();
        for folder in folder.ancestors() {
            // Messages name the file as the user would, from where they stand.
            let (own, pyproject) = (folder.join(FILE_NAME), folder.join(PYPROJECT));
            if own.is_file() {
                return Self::parse(&read(&own)?, &above.join(FILE_NAME));
            }
            // Someone else's broken pyproject.toml is not kernfit's to complain about.
            if pyproject.is_file()
                && let text = read(&pyproject)?
                && text.contains("kernfit")
                && let Some(config) = file::parse(&text, &above.join(PYPROJECT))?
            {
                return Ok(config);
            }
            if folder.join(".git").exists() {
                break;
            }
            above.push("..");
        }
        Ok(Self::default())
    }
}

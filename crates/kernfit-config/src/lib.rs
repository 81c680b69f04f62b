//! `kernfit.toml`, and `[tool.kernfit]` in `pyproject.toml`.
//!
//! Internal to kernfit: this interface may change in any release.

mod file;
mod pattern;
mod policy;
mod starter;
mod values;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use file::ConfigFile;
use kernfit_target::{
    Gpu, Target, Toolkits,
    list::{self, Dialect, ListError, TargetList},
};
pub use pattern::{Pattern, matches_name, matches_path};
pub use policy::Policy;
use schemars::JsonSchema;
use serde::Deserialize;
pub use starter::starter;

pub const FILE_NAME: &str = "kernfit.toml";
const PYPROJECT: &str = "pyproject.toml";
/// A configuration is a few kilobytes.
const MOST_MEGABYTES: u64 = 10;

#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The file that it was read from.
    pub path: Option<PathBuf>,
    /// In the file's order.
    pub fleet: Vec<Gpu>,
    pub build: Build,
    pub components: Vec<Component>,
    pub budget: Budget,
    pub allowances: Vec<Allowance>,
}

#[derive(Clone, Debug, Default)]
pub struct Build {
    /// As written, since flags may change the dialect and toolkit that decide its meaning.
    pub targets: Option<String>,
    pub dialect: Option<Dialect>,
    pub toolkits: Toolkits,
    pub prefer: Prefer,
    pub ptx: bool,
}

impl Build {
    pub fn list(&self) -> Result<Option<TargetList>, ListError> {
        let parse = |text| list::parse(text, self.dialect, self.toolkits.cuda);
        self.targets.as_deref().map(parse).transpose()
    }
}

/// What a list that is planned from a fleet aims at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Prefer {
    /// The fewest targets that serve every GPU natively.
    #[default]
    Size,
    /// Each GPU's own target.
    Speed,
}

#[derive(Clone, Debug, Default)]
pub struct Component {
    pub name: String,
    /// `None` supports everything.
    pub supports: Option<Vec<Pattern>>,
    pub excludes: Vec<Pattern>,
    /// The lowest target of each vendor that it names.
    pub min_targets: Vec<Target>,
    pub min_toolkits: Toolkits,
    pub files: Vec<String>,
}

impl Component {
    /// Its name as a part of a variable's: `ck-sdpa` is `CK_SDPA`.
    pub fn variable(&self) -> String {
        variable(&self.name)
    }
}

pub fn variable(name: &str) -> String {
    name.to_uppercase().replace(['-', '.'], "_")
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub artifact: Option<u64>,
    pub gpu_code: Option<u64>,
}

/// Findings that are accepted, and why.
#[derive(Clone, Debug)]
pub struct Allowance {
    pub rule: String,
    /// A GPU, or the name of a fleet entry.
    pub gpu: Option<String>,
    pub package: Option<String>,
    pub file: Option<String>,
    pub reason: String,
    pub line: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}:{line}: {cause}\n    {excerpt}", path.display())]
    Invalid {
        path: PathBuf,
        line: usize,
        cause: String,
        excerpt: String,
    },
    #[error("{} has no [tool.kernfit] table; add one, or run `kernfit init`", .0.display())]
    NoTable(PathBuf),
}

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

    /// What to call it in a sentence.
    pub fn name(&self) -> String {
        let path = self.path.as_deref().unwrap_or(Path::new(FILE_NAME));
        path.display().to_string()
    }
}

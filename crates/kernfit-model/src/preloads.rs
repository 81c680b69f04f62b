//! The list of libraries that `kernfit fix` has an environment load by their paths.
//!
//! It lies in the folder of packages. Each line has a package's name, the modules whose import sets
//! the loading off, and the library's path from that folder, with tabs between them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    package::{Binary, Package},
    paths::{beside, split},
    requirement::canonical,
};

/// A library that is loaded before a package is imported.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Preload {
    /// The package's canonical name.
    pub package: String,
    /// The names under which that is imported. With none, the library is loaded as Python starts.
    pub modules: Vec<String>,
    /// The library's path from the root of the input.
    pub file: String,
}

impl Preload {
    /// The name of the list's file.
    pub const LIST: &str = "kernfit_libraries.txt";

    /// Those that load `library` of `provider` for `user`. One such as cuDNN has several files, of which the first opens the others.
    pub fn with_its_parts(user: &Package, provider: &Package, library: &Binary) -> Vec<Self> {
        let identity = |one: &Binary| {
            (
                one.library().map(|file| (file.library.name, file.major)),
                split(&one.path).0.to_owned(),
            )
        };
        let is_a_part = |one: &&Binary| {
            one.path == library.path
                || (library.library().is_some() && identity(one) == identity(library))
        };
        let preload = |one: &Binary| Self {
            package: canonical(&user.name),
            modules: user.python_code.modules.clone(),
            file: one.path.clone(),
        };
        provider
            .binaries
            .iter()
            .filter(is_a_part)
            .map(preload)
            .collect()
    }

    /// Those in `text`, which is that of the list at `path`.
    pub fn listed(path: &str, text: &str) -> Vec<Self> {
        let preload = |line: &str| {
            let [package, modules, file] = Vec::from_iter(line.split('\t'))[..] else {
                return None;
            };
            Some(Self {
                package: package.to_owned(),
                modules: modules.split_whitespace().map(str::to_owned).collect(),
                file: beside(path, file),
            })
        };
        text.lines().filter_map(preload).collect()
    }

    /// Its line in the list at `path`. It holds also where the environment is moved.
    pub fn line(&self, path: &str) -> String {
        let folder = split(path).0;
        let upwards = || "../".repeat(folder.split('/').count()) + &self.file;
        let file = self
            .file
            .strip_prefix(&format!("{folder}/"))
            .map_or_else(upwards, str::to_owned);
        format!("{}\t{}\t{file}\n", self.package, self.modules.join(" "))
    }
}

//! What a source folder's CMake files say: the defaults of options, and what `all` builds.

use std::collections::{BTreeMap, BTreeSet};

use lazy_regex::{Lazy, Regex, lazy_regex};

use crate::repository::Repository;

const MAX_CMAKE_FILES: usize = 500;
/// A comment of either kind, a string, a parenthesis or a word.
static TOKENS: Lazy<Regex> =
    lazy_regex!(r##"#\[=*\[(?s:.*?)(?:\]=*\]|$)|#[^\r\n]*|"(?s:[^"\\]|\\.)*"?|[()]|[^\s()#"]+"##);

/// A source folder.
#[derive(Debug, Default)]
pub struct Project {
    /// `None` where the default is computed, or declared twice with different values.
    pub defaults: BTreeMap<String, Option<String>>,
    /// Libraries and programs that CMake's `all` includes.
    pub default_targets: BTreeSet<String>,
    files: BTreeSet<String>,
}

impl Project {
    /// Reads `CMakeLists.txt` and what it includes by name.
    pub fn read(repository: &Repository, folder: &str) -> Self {
        let mut project = Self::default();
        project.include(repository, folder, "CMakeLists.txt");
        project
    }

    fn include(&mut self, repository: &Repository, folder: &str, file: &str) {
        // Of `${CMAKE_CURRENT_SOURCE_DIR}/options.cmake`, the variable is taken to be the folder.
        let file = file.rsplit('}').next().unwrap_or(file);
        let path = kernfit_archive::normalise(&format!("{folder}/{file}"));
        if self.files.len() >= MAX_CMAKE_FILES || !self.files.insert(path.clone()) {
            return;
        }
        let text = repository.text(&path).unwrap_or_default();
        let tokens = TOKENS.find_iter(&text).map(|token| token.as_str());
        let tokens = tokens.filter(|token| !token.starts_with('#'));
        let tokens: Vec<_> = tokens.map(|token| token.trim_matches('"')).collect();
        for command in tokens.split(|token| *token == ")") {
            let [name, "(", arguments @ ..] = command else {
                continue;
            };
            match (name.to_lowercase().as_str(), arguments) {
                _ if arguments.contains(&"EXCLUDE_FROM_ALL") => {}
                ("option", [name, _]) => self.declare(name, "OFF"),
                ("option", [name, _, value]) => self.declare(name, value),
                ("set", [name, value, "CACHE", ..]) => self.declare(name, value),
                ("include", [file, ..]) => self.include(repository, folder, file),
                ("add_subdirectory", [below, ..]) => {
                    self.include(repository, &format!("{folder}/{below}"), "CMakeLists.txt");
                }
                ("add_library" | "add_executable", [name, ..]) => {
                    self.default_targets.insert((*name).to_owned());
                }
                _ => {}
            }
        }
    }

    fn declare(&mut self, name: &str, value: &str) {
        let value = (!value.contains("${")).then(|| value.to_owned());
        let slot = self.defaults.entry(name.to_owned());
        let default = slot.or_insert(value.clone());
        default.take_if(|known| Some(&*known) != value.as_ref());
    }
}

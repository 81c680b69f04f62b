//! What a source folder's CMake files say: the defaults of options, and what `all` builds.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use kernfit_archive::normalise;
use regex_lite::Regex;

use crate::repository::Repository;

const MAX_CMAKE_FILES: usize = 500;

/// A source folder.
#[derive(Debug, Default)]
pub struct Project {
    /// `None` where the default is computed, or declared twice with different values.
    pub defaults: BTreeMap<String, Option<String>>,
    /// Libraries and programs that CMake's `all` includes.
    pub default_targets: BTreeSet<String>,
}

impl Project {
    /// Reads `CMakeLists.txt` and what it includes by name.
    pub fn read(repository: &Repository, folder: &str) -> Self {
        let (mut project, mut seen) = (Self::default(), BTreeSet::new());
        let mut pending = vec![(folder.to_owned(), "CMakeLists.txt".to_owned())];
        while let Some((folder, name)) = pending.pop().filter(|_| seen.len() < MAX_CMAKE_FILES) {
            let path = normalise(&format!("{folder}/{name}"));
            if let (true, Ok(text)) = (seen.insert(path.clone()), repository.text(&path)) {
                pending.extend(project.read_cmake(&text, &folder));
            }
        }
        project
    }

    /// Returns the files that it includes, each with its source folder.
    fn read_cmake(&mut self, text: &str, folder: &str) -> Vec<(String, String)> {
        let mut included = Vec::new();
        for (command, arguments) in cmake_commands(text) {
            let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
            match (command.as_str(), arguments.as_slice()) {
                _ if arguments.contains(&"EXCLUDE_FROM_ALL") => {}
                ("option", [name, _]) => self.declare(name, "OFF"),
                ("option", [name, _, value]) | ("set", [name, value, "CACHE", ..]) => {
                    self.declare(name, value)
                }
                ("add_subdirectory", [below, ..]) => {
                    included.push((format!("{folder}/{below}"), "CMakeLists.txt".into()))
                }
                ("include", [file, ..]) => included.push((
                    folder.into(),
                    file.rsplit('}').next().unwrap_or(file).into(),
                )),
                ("add_library" | "add_executable", [name, ..]) => {
                    _ = self.default_targets.insert((*name).to_owned())
                }
                _ => {}
            }
        }
        included
    }

    fn declare(&mut self, name: &str, value: &str) {
        let value = (!value.contains("${")).then(|| value.to_owned());
        let known = self
            .defaults
            .entry(name.to_owned())
            .or_insert(value.clone());
        known.take_if(|known| Some(&*known) != value.as_ref());
    }
}

/// The commands of a CMake file, in lower case, with their arguments unquoted.
fn cmake_commands(text: &str) -> Vec<(String, Vec<String>)> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r##"#\[=*\[(?s:.*?)(?:\]=*\]|$)|#.*|"(?s:[^"\\]|\\.)*"?|[()]|[^\s()#"]+"##)
            .expect("the pattern is valid")
    });
    let mut commands: Vec<(String, Vec<String>)> = Vec::new();
    let mut depth = 0usize;
    for token in TOKEN
        .find_iter(text)
        .map(|token| token.as_str())
        .filter(|token| !token.starts_with('#'))
    {
        match (token, commands.last_mut()) {
            ("(", _) => depth += 1,
            (")", _) => depth = depth.saturating_sub(1),
            (_, Some((_, arguments))) if depth > 0 => {
                arguments.push(token.trim_matches('"').to_owned())
            }
            _ => commands.push((token.to_lowercase(), Vec::new())),
        }
    }
    commands
}

//! `CMakePresets.json`, with its includes, inheritance and macros.

use kernfit_archive::beside;
use serde_json::{Map, Value};

use crate::{
    repository::Repository,
    text::Text,
    trace::{Command, Variables, join},
};

const MAX_FILES: usize = 32;
const MAX_ANCESTORS: usize = 64;
const FIELDS: [(&str, &str); 4] = [
    ("CMAKE_GENERATOR", "generator"),
    ("CMAKE_TOOLCHAIN_FILE", "toolchainFile"),
    ("CMAKE_GENERATOR_PLATFORM", "architecture"),
    ("CMAKE_GENERATOR_TOOLSET", "toolset"),
];

/// The presets of one source folder, as one command sees them.
pub struct Presets<'a> {
    files: Vec<Value>,
    command: &'a Command,
    source: String,
}

fn strings(value: &Value) -> impl DoubleEndedIterator<Item = &str> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}

impl<'a> Presets<'a> {
    /// `None` if a file is missing or is not JSON.
    pub fn read(repository: &Repository, command: &'a Command, source: &Text) -> Option<Self> {
        let (mut pending, mut files) = (
            vec![format!("{}/CMakePresets.json", command.locate(source)?)],
            Vec::new(),
        );
        while let Some(path) = pending.pop().filter(|_| files.len() < MAX_FILES) {
            let file: Value = serde_json::from_str(&repository.text(&path).ok()?).ok()?;
            pending.extend(strings(&file["include"]).map(|included| beside(&path, included)));
            files.push(file);
        }
        let source = join(&command.folder, source);
        Some(Self {
            files,
            command,
            source,
        })
    }

    /// A preset with what it inherits. The first parent wins over later ones.
    fn preset(&self, kind: &str, name: &str) -> Option<Value> {
        let (mut merged, mut pending) = (Map::new(), vec![name]);
        for _ in 0..MAX_ANCESTORS {
            let Some(name) = pending.pop() else {
                return Some(merged.into());
            };
            let mut all = self
                .files
                .iter()
                .filter_map(|file| file[kind].as_array())
                .flatten();
            let found = all.find(|preset| preset["name"] == name)?;
            pending.extend(strings(&found["inherits"]).rev());
            for (key, value) in found.as_object()? {
                if let (Value::Object(own), Value::Object(inherited)) =
                    (merged.entry(key).or_insert_with(|| value.clone()), value)
                {
                    for (name, value) in inherited {
                        own.entry(name).or_insert_with(|| value.clone());
                    }
                }
            }
        }
        None
    }

    fn expanded(&self, value: &Value, preset: &str) -> Option<Text> {
        let mut rest = match value.get("value").unwrap_or(value) {
            Value::Bool(true) => "ON",
            Value::Bool(false) => "OFF",
            value => value.as_str()?,
        };
        let mut text = Text::default();
        while let Some((before, (name, after))) = rest
            .split_once('$')
            .and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        {
            let value = match name.split_once('{')? {
                ("", "sourceDir") => Some(self.source.as_str().into()),
                ("", "presetName") => Some(preset.into()),
                ("env" | "penv", variable) => self.command.variables.get(variable).cloned(),
                _ => None,
            };
            text.push(
                &value
                    .unwrap_or_else(|| Text::unknown(&format!("${}", name.replace('{', "."))))
                    .within(before, ""),
            );
            rest = after;
        }
        Some(text.within("", rest))
    }

    /// The build folder and the options of a configure preset.
    pub fn configuration(&self, name: &str) -> Option<(Option<String>, Variables)> {
        let preset = self.preset("configurePresets", name)?;
        let members = |key: &str| preset[key].as_object().into_iter().flatten();
        let cache = members("cacheVariables").map(|(name, value)| (name.clone(), value));
        let environment = members("environment").map(|(name, value)| (format!("${name}"), value));
        let settings = cache
            .chain(environment)
            .chain(FIELDS.map(|(name, key)| (name.to_owned(), &preset[key])));
        let folder = self
            .expanded(&preset["binaryDir"], name)
            .map(|folder| self.command.name_of(&join(&self.source, &folder).into()));
        Some((
            folder,
            settings
                .filter_map(|(option, value)| Some((option, self.expanded(value, name)?)))
                .collect(),
        ))
    }

    /// The build folder and the targets of a build or test preset.
    pub fn use_of(&self, kind: &str, name: &str) -> Option<(String, Vec<Text>)> {
        let preset = self.preset(kind, name)?;
        let folder = self.configuration(preset["configurePreset"].as_str()?)?.0?;
        Some((
            folder,
            strings(&preset["targets"]).map(Text::from).collect(),
        ))
    }

    /// The kind and the preset of each step of a workflow preset.
    pub fn workflow(&self, name: &str) -> Option<Vec<(String, String)>> {
        let step = |step: &Value| {
            Some((
                step["type"].as_str()?.to_owned(),
                step["name"].as_str()?.to_owned(),
            ))
        };
        self.preset("workflowPresets", name)?["steps"]
            .as_array()?
            .iter()
            .map(step)
            .collect()
    }
}

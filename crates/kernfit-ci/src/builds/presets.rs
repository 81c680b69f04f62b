//! `CMakePresets.json`, with its includes, inheritance and macros.

use kernfit_archive::beside;
use serde_json::Value;

use crate::trace::{Command, Variables, join};
use crate::{repository::Repository, text::Text};

/// Of files, and of the ancestors of one preset.
const MOST_VISITS: usize = 64;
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
    let items = value.as_array().into_iter().flatten();
    items.chain([value]).filter_map(Value::as_str)
}

impl<'a> Presets<'a> {
    /// `None` if a file is missing or is not JSON.
    pub fn read(repository: &Repository, command: &'a Command, source: &Text) -> Option<Self> {
        let mut pending = vec![format!("{}/CMakePresets.json", command.locate(source)?)];
        let mut files = Vec::new();
        while let Some(path) = pending.pop().filter(|_| files.len() < MOST_VISITS) {
            let file: Value = serde_json::from_str(&repository.text(&path).ok()?).ok()?;
            pending.extend(strings(&file["include"]).map(|included| beside(&path, included)));
            files.push(file);
        }
        Some(Self {
            files,
            command,
            source: join(&command.folder, source),
        })
    }

    /// A preset and its ancestors, each before those that it beats.
    fn lineage(&self, kind: &str, name: &str) -> Option<Vec<&Value>> {
        let (mut lineage, mut pending) = (Vec::new(), vec![name]);
        while let Some(name) = pending.pop() {
            let lists = self.files.iter().filter_map(|file| file[kind].as_array());
            let found = lists.flatten().find(|preset| preset["name"] == name);
            let found = found.filter(|_| lineage.len() < MOST_VISITS)?;
            pending.extend(strings(&found["inherits"]).rev());
            lineage.push(found);
        }
        Some(lineage)
    }

    /// A value with its macros filled in. Any but the commonest is a hole.
    fn expanded(&self, value: &Value, preset: &str) -> Option<Text> {
        let text = match value.get("value").unwrap_or(value) {
            Value::Bool(is_on) => is_on.to_string(),
            value => value.as_str()?.replace("${presetName}", preset),
        };
        let text = text.replace("${sourceDir}", &self.source);
        let (known, rest) = text.split_at(text.find('$').unwrap_or(text.len()));
        Some(match rest {
            "" => known.into(),
            _ => Text::unknown(rest).after(known),
        })
    }

    /// The build folder and the options of a configure preset.
    pub fn configuration(&self, name: &str) -> Option<(String, Variables)> {
        let (mut folder, mut options) = (Text::from("."), Variables::new());
        for preset in self.lineage("configurePresets", name)?.into_iter().rev() {
            let members = |key: &str| preset[key].as_object().into_iter().flatten();
            let mut all = Vec::from(FIELDS.map(|(option, key)| (option.to_owned(), &preset[key])));
            all.extend(members("cacheVariables").map(|(key, value)| (key.clone(), value)));
            all.extend(members("environment").map(|(key, value)| (format!("${key}"), value)));
            for (option, value) in all {
                options.extend(self.expanded(value, name).map(|value| (option, value)));
            }
            folder = self.expanded(&preset["binaryDir"], name).unwrap_or(folder);
        }
        let folder = join(&self.source, &folder);
        Some((self.command.name_of(&folder.into()), options))
    }

    /// The build folder of a build preset, and the words that it stands for.
    pub fn build(&self, name: &str) -> Option<(String, Vec<Text>)> {
        let lineage = self.lineage("buildPresets", name)?;
        let field = |key: &str| lineage.iter().find_map(|preset| preset.get(key));
        let (folder, _) = self.configuration(field("configurePreset")?.as_str()?)?;
        let mut words = Vec::new();
        for (key, flag) in [("targets", "--target"), ("configuration", "--config")] {
            let values = field(key).into_iter().flat_map(strings);
            words.extend(values.map(|value| format!("{flag}={value}").into()));
        }
        Some((folder, words))
    }
}

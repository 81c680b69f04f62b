//! `CMakePresets.json`, with its includes, inheritance and macros.

use kernfit_archive::beside;

use super::{cmake::FLAGS, reader::Reader};
use crate::{
    text::Text,
    trace::{Command, Variables, join},
    yaml::{Content, Node},
};

/// Of files, and of the ancestors of one preset.
const MOST_VISITS: usize = 64;

/// A value with its macros filled in. Any but the commonest is a hole.
fn expanded(value: &Node, preset: &str, source: &str) -> Option<Text> {
    let text = value.get("value").or(value).text();
    let text = text.replace("${presetName}", preset);
    let text = text.replace("${sourceDir}", source);
    let (known, rest) = text.split_at(text.find('$').unwrap_or(text.len()));
    value.exists().then(|| match rest {
        "" => known.into(),
        _ => Text::unknown(rest).after(known),
    })
}

impl Reader {
    /// A preset and its ancestors, each before those that it beats. `None` if a file is missing or is not JSON.
    fn lineage(&self, folder: &str, kind: &str, name: &str) -> Option<Vec<Node>> {
        let (mut files, mut paths) = (Vec::new(), vec![format!("{folder}/CMakePresets.json")]);
        while let Some(path) = paths.pop().filter(|_| files.len() < MOST_VISITS) {
            let file = self.repository.yaml(&path).ok()?;
            paths.extend(file.texts("include").map(|own| beside(&path, own)));
            files.push(file);
        }
        let (mut lineage, mut pending) = (Vec::new(), vec![name]);
        while let Some(name) = pending.pop() {
            let mut presets = files.iter().flat_map(|file| file.get(kind).items());
            let found = presets.find(|preset| preset.get("name").text() == name);
            let found = found.filter(|_| lineage.len() < MOST_VISITS)?;
            pending.extend(found.get("inherits").items().iter().rev().map(Node::text));
            lineage.push(found.clone());
        }
        Some(lineage)
    }

    /// The build folder and the options of a configure preset.
    pub fn preset(&self, command: &Command, at: &Text, name: &str) -> Option<(String, Variables)> {
        let lineage = self.lineage(&command.locate(at)?, "configurePresets", name)?;
        let source = join(&command.folder, at);
        let (mut folder, mut options) = (Text::from("."), Variables::new());
        for preset in lineage.iter().rev() {
            let mut all = Vec::from(FLAGS.map(|(_, option, key)| (option.into(), preset.get(key))));
            for (key, start) in [("cacheVariables", ""), ("environment", "$")] {
                let entries = preset.get(key).entries();
                all.extend(entries.map(|[key, value]| (start.to_owned() + key.text(), value)));
            }
            for (option, value) in all {
                // In a preset, `null` takes back what an ancestor set.
                if matches!(&value.content, Content::Plain(text) if &**text == "null") {
                    options.remove(&option);
                } else {
                    options.extend(expanded(value, name, &source).map(|value| (option, value)));
                }
            }
            folder = expanded(preset.get("binaryDir"), name, &source).unwrap_or(folder);
        }
        Some((command.name_of(&join(&source, &folder).into()), options))
    }

    /// The build folder of a build preset, and the words that it stands for.
    pub fn build_preset(&self, command: &Command, name: &str) -> Option<(String, Vec<Text>)> {
        let lineage = self.lineage(&command.locate(&".".into())?, "buildPresets", name)?;
        let holder = |key| lineage.iter().find(|preset| preset.get(key).exists());
        let configuration = holder("configurePreset")?.get("configurePreset").text();
        let mut words = Vec::new();
        for (key, flag) in [("targets", "--target"), ("configuration", "--config")] {
            let values = holder(key).into_iter().flat_map(|own| own.texts(key));
            words.extend(values.map(|value| format!("{flag}={value}").into()));
        }
        Some((self.preset(command, &".".into(), configuration)?.0, words))
    }
}

//! cibuildwheel: the commands that its configuration makes it run, in its container on Linux.

use std::rc::Rc;

use toml::{Table, Value};

use super::state::{DONE, Flow, Shell, State};
use crate::{
    arguments::Arguments,
    text::Text,
    trace::{Event, GapKind, Variables, join},
};

/// The settings in force: a `CIBW_` variable beats the file, and a platform's own beats the general.
struct Settings {
    file: Table,
    variables: Variables,
    platform: &'static str,
}

impl Settings {
    /// In the form that the variable has. An array's items are joined by `separator`.
    fn get(&self, key: &str, separator: &str) -> Option<Text> {
        let variable = |key: &str| {
            self.variables
                .get(&format!("CIBW_{}", key.to_uppercase().replace('-', "_")))
        };
        let in_file = || {
            let general = self.file.get("tool")?.get("cibuildwheel")?;
            let value = general
                .get(self.platform)
                .and_then(|own| own.get(key))
                .or(general.get(key))?;
            Some(spelt(value, separator).into())
        };
        variable(&format!("{key}-{}", self.platform))
            .or(variable(key))
            .cloned()
            .or_else(in_file)
    }
}

fn spelt(value: &Value, separator: &str) -> String {
    let parts: Vec<_> = match value {
        Value::Array(items) => items.iter().map(|item| spelt(item, separator)).collect(),
        Value::Table(table) => table
            .iter()
            .map(|(name, value)| format!("{name}=\"{}\"", spelt(value, " ")))
            .collect(),
        _ => vec![
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned),
        ],
    };
    parts.join(separator)
}

impl Shell<'_> {
    /// The words after `cibuildwheel`.
    pub fn cibuildwheel(&mut self, words: &[Text]) -> Option<Flow> {
        let line = Arguments::parse(
            words,
            "--output-dir --config-file --platform --archs --only",
        );
        let package = line
            .operands
            .first()
            .filter(|_| !line.has("--print-build-identifiers"))
            .cloned()
            .unwrap_or(".".into());
        let file = line.value("--config-file").map_or_else(
            || package.within("", "/pyproject.toml"),
            |file| file.map(|text| text.replace("{package}", package.shown())),
        );
        let command = self.command(&["cibuildwheel".into(), package.clone()]);
        let parsed = self.read_file(&file).known().map(str::parse::<Table>);
        if let Some(Err(_)) = parsed {
            self.gap(
                GapKind::NotUnderstood,
                &format!("{file}, which is not TOML"),
            );
        }
        let settings = Settings {
            file: parsed.and_then(Result::ok).unwrap_or_default(),
            variables: command.variables.clone(),
            platform: match self.platform.system {
                Some("Windows") => "windows",
                Some("macOS") => "macos",
                _ => "linux",
            },
        };
        // Its selection of Pythons and its overrides are compared as they are written.
        self.emit(Event::Call(
            command,
            line.others("--output-dir").into_iter().collect(),
        ));
        let mut inside = self.state.child();
        if settings.platform == "linux" {
            let processor = self.platform.processor().unwrap_or("x86_64");
            inside = State::of_image(
                &settings
                    .get(&format!("manylinux-{processor}-image"), "")
                    .unwrap_or("manylinux".into()),
            );
            inside.folder = "/project".to_owned();
            Rc::make_mut(&mut inside.site).mount(&self.state.site, &self.state.folder, "/project");
            for name in settings
                .get("environment-pass", " ")
                .unwrap_or_default()
                .split(" \n")
            {
                if let Some(value) = settings.variables.get(name.shown()) {
                    inside.export(name.shown(), value.clone());
                }
            }
        }
        let (project, package) = (inside.folder.clone(), join(&inside.folder, &package));
        Some(self.subshell(|shell| {
            shell.state = inside;
            shell.build_wheel(&settings, &project, &package);
            DONE
        }))
    }

    fn build_wheel(&mut self, settings: &Settings, project: &str, package: &str) {
        for assignment in self.fields_of(&settings.get("environment", " ").unwrap_or_default()) {
            if let Some((name, value)) = assignment.setting() {
                self.see_variable(name, &value);
                self.state.export(name, value);
            }
        }
        let run = |shell: &mut Self, key| {
            let commands = settings.get(key, " && ").unwrap_or_default();
            let commands = commands.map(|text| {
                text.replace("{project}", project)
                    .replace("{package}", package)
            });
            shell.subshell(|shell| shell.evaluate(&commands));
        };
        run(self, "before-all");
        run(self, "before-build");
        let mut build = ["pip", "wheel", package].map(Text::from).to_vec();
        let options = self.fields_of(&settings.get("config-settings", " ").unwrap_or_default());
        build.extend(
            options
                .iter()
                .map(|option| option.within("--config-settings=", "")),
        );
        self.launch(&build);
        run(self, "before-test");
        run(self, "test-command");
    }
}

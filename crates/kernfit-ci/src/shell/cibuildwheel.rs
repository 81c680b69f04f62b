//! cibuildwheel: the commands that its configuration makes it run, in its container on Linux.

use toml::{Table, Value};

use super::machine::Shell;
use super::state::{DONE, Flow, State};
use crate::trace::{GapKind, Variables};
use crate::{arguments::Arguments, text::Text};

/// The settings in force: a `CIBW_` variable beats the file, and a platform's own beats the general.
struct Settings {
    file: Table,
    variables: Variables,
    platform: String,
}

impl Settings {
    /// In the form that the variable has. An array's items are joined by `separator`.
    fn get(&self, key: &str, separator: &str) -> Text {
        let variable = |name| format!("CIBW_{name}").to_uppercase().replace('-', "_");
        let names = [format!("{key}_{}", self.platform), key.to_owned()].map(variable);
        let in_file = || {
            let general = self.file.get("tool")?.get("cibuildwheel")?;
            let own = general.get(&self.platform).and_then(|own| own.get(key));
            Some(spelt(own.or(general.get(key))?, separator).into())
        };
        let given = names.iter().find_map(|name| self.variables.get(name));
        given.cloned().or_else(in_file).unwrap_or_default()
    }
}

fn spelt(value: &Value, separator: &str) -> String {
    let setting = |(name, value)| format!("{name}=\"{}\"", spelt(value, " "));
    let parts: Vec<_> = match value {
        Value::Array(items) => items.iter().map(|item| spelt(item, separator)).collect(),
        Value::Table(table) => table.iter().map(setting).collect(),
        Value::String(text) => vec![text.clone()],
        _ => vec![value.to_string()],
    };
    parts.join(separator)
}

impl Shell {
    /// The words after `cibuildwheel`.
    pub fn cibuildwheel(&mut self, words: &[Text]) -> Flow {
        let valued = "--output-dir --config-file --platform --archs --only";
        let given = Arguments::parse(words, valued);
        let package = given.operands.first().cloned().unwrap_or(".".into());
        let file = match given.value("--config-file") {
            Some(file) => file.replace("{package}", package.shown()),
            None => package.and("/pyproject.toml"),
        };
        let parsed = self.read_file(&file).known().unwrap_or("").parse();
        if parsed.is_err() {
            self.gap(GapKind::NotUnderstood, format!("{file}, which is not TOML"));
        }
        let system = Some(self.platform.system).filter(|system| !system.is_empty());
        let settings = Settings {
            file: parsed.unwrap_or_default(),
            variables: self.state.environment(),
            platform: system.unwrap_or("linux").to_lowercase(),
        };
        // Its selection of Pythons and its overrides are compared as they are written.
        self.opaque("cibuildwheel", &package, given.others("--output-dir"));
        self.subshell(|shell| {
            shell.state.become_child();
            if settings.platform == "linux" {
                shell.enter_manylinux(&settings);
            }
            shell.build_wheel(&settings, &shell.absolute(&package));
            DONE
        })
    }

    fn enter_manylinux(&mut self, settings: &Settings) {
        let [_, processor] = self.platform.uname().unwrap_or(["Linux", "x86_64"]);
        let image = settings.get(&format!("manylinux-{processor}-image"), "");
        let image = Some(image).filter(|image| !image.shown().is_empty());
        let inside = State::of_image(&image.unwrap_or("manylinux".into()));
        let State { site, folder, .. } = std::mem::replace(&mut self.state, inside);
        self.state.folder = "/project".to_owned();
        self.state.site().mount(&site, &folder, "/project");
        let passed = settings.get("environment-pass", " ").replace("\n", " ");
        for (name, value) in settings.variables.clone() {
            if crate::names::is_among(&name, passed.shown()) {
                self.state.export(&name, value);
            }
        }
    }

    fn build_wheel(&mut self, settings: &Settings, package: &str) {
        let environment = self.fields_of(&settings.get("environment", " "));
        for (name, value) in environment.iter().filter_map(Text::setting) {
            self.export(name, value);
        }
        let mut build = ["pip", "wheel", package].map(Text::from).to_vec();
        let options = self.fields_of(&settings.get("config-settings", " "));
        build.extend(options.iter().map(|option| option.after("-C")));
        for key in ["before-all", "before-build", "before-test", "test-command"] {
            let commands = settings.get(key, " && ").replace("{package}", package);
            let commands = commands.replace("{project}", &self.state.folder);
            self.subshell(|shell| shell.evaluate(&commands));
            if key == "before-build" {
                self.launch(&build);
            }
        }
    }
}

//! cibuildwheel: the commands that its configuration makes it run, in its container on Linux.

use toml::{Table, Value};

use super::{
    machine::Shell,
    state::{DONE, Flow, State},
};
use crate::{
    arguments::Arguments,
    text::Text,
    trace::{GapKind, Variables},
};

const COMMANDS: [&str; 4] = ["before-all", "before-build", "before-test", "test-command"];

/// The settings in force: a `CIBW_` variable beats the file, and a platform's own beats the general.
fn in_force(file: &Table, variables: &Variables, platform: &str, key: &str) -> Option<Text> {
    let variable = |name| format!("CIBW_{name}").to_uppercase().replace('-', "_");
    let names = [format!("{key}_{platform}"), key.to_owned()].map(variable);
    if let Some(given) = names.iter().find_map(|name| variables.get(name)) {
        return Some(given.clone());
    }
    let general = file.get("tool")?.get("cibuildwheel")?;
    let own = general.get(platform).and_then(|own| own.get(key));
    let separator = if COMMANDS.contains(&key) { " && " } else { " " };
    Some(spelt(own.or(general.get(key))?, separator).into())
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
        let platform = system.unwrap_or("linux").to_lowercase();
        let (file, variables) = (parsed.unwrap_or_default(), self.state.environment());
        let setting = |key: &str| in_force(&file, &variables, &platform, key).unwrap_or_default();
        // Its selection of Pythons and its overrides are compared as they are written.
        self.opaque("cibuildwheel", &package, given.others("--output-dir"));
        self.subshell(|shell| {
            shell.state.become_child();
            if platform == "linux" {
                shell.enter_manylinux(setting);
            }
            shell.build_wheel(setting, &shell.absolute(&package));
            DONE
        })
    }

    fn enter_manylinux(&mut self, setting: impl Fn(&str) -> Text) {
        let [_, processor] = self.platform.uname().unwrap_or(["Linux", "x86_64"]);
        let image = setting(&format!("manylinux-{processor}-image"));
        let image = Some(image).filter(|image| !image.shown().is_empty());
        let inside = State::of_image(&image.unwrap_or("manylinux".into()));
        let host = std::mem::replace(&mut self.state, inside);
        self.state.folder = "/project".to_owned();
        self.state
            .site()
            .mount(&host.site, &host.folder, "/project");
        let mut passed = host.environment();
        for name in setting("environment-pass").words(" \n") {
            if let Some(value) = passed.remove(name.shown()) {
                self.state.export(name.shown(), value);
            }
        }
    }

    fn build_wheel(&mut self, setting: impl Fn(&str) -> Text, package: &str) {
        let environment = self.fields_of(&setting("environment"));
        for (name, value) in environment.iter().filter_map(Text::setting) {
            self.export(name, value);
        }
        let mut build = ["pip", "wheel", package].map(Text::from).to_vec();
        let options = self.fields_of(&setting("config-settings"));
        build.extend(options.iter().map(|option| option.after("-C")));
        for key in COMMANDS {
            let commands = setting(key).replace("{package}", package);
            let commands = commands.replace("{project}", &self.state.folder);
            self.subshell(|shell| shell.evaluate(&commands));
            if key == "before-build" {
                self.launch(&build);
            }
        }
    }
}

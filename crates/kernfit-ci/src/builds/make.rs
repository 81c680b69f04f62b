//! `make`, `ninja` and `msbuild`: in a folder that CMake configured, or on their own.

use super::{
    cmake::{Request, without_parallelism},
    model::ALL,
    reader::{Reader, option},
};
use crate::{
    arguments::{Arguments, is_among},
    text::Text,
    trace::{Command, Kind, Variables},
};

impl Reader<'_> {
    /// The words after `make` or `ninja`.
    pub fn make(&mut self, command: &Command, tool: &str, words: &[Text]) {
        let line = Arguments::parse(&without_parallelism(words), "-C --directory -f --file");
        let folder = command.name_of(line.value("-C --directory").unwrap_or(&".".into()));
        let (settings, targets): (Vec<_>, Vec<_>) = line
            .operands
            .iter()
            .cloned()
            .partition(|word| word.setting().is_some());
        let mut options: Variables = settings.iter().map(option).collect();
        options.extend(line.others("-C --directory -s --silent -v"));
        if targets == ["clean".into()] {
            return self.runs(Kind::Change, command);
        }
        let request = Request {
            folder: folder.clone(),
            targets: targets.clone(),
            options: options.clone(),
        };
        if self.build_in(command, request).is_none()
            && let Some(index) = self.build(command, tool, &folder, options)
            && !targets.is_empty()
        {
            self.work.builds[index].products = targets.iter().map(Text::to_string).collect();
        }
    }

    /// The words after `msbuild`. `None` unless it builds a project that CMake wrote.
    pub fn msbuild(&mut self, command: &Command, words: &[Text]) -> Option<()> {
        let mut request = Request::default();
        for word in without_parallelism(words) {
            let (folder, name) = kernfit_archive::split(word.shown());
            let (name_of_option, value) = word
                .setting()
                .unwrap_or_else(|| (word.shown(), word.clone()));
            match name.rsplit_once('.') {
                Some((stem, kind)) if is_among(kind, "vcxproj sln") => {
                    request.folder = command.name_of(&folder.into());
                    request
                        .targets
                        .push(if kind == "sln" { ALL } else { stem }.into());
                }
                _ if name_of_option.to_lowercase().ends_with(":configuration") => {
                    drop(request.options.insert("--config".into(), value))
                }
                _ => drop(request.options.insert(name_of_option.into(), value)),
            }
        }
        request.targets.first()?;
        self.build_in(command, request)
    }
}

//! Command lines that install packages.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kernfit_remote::{IndexFlag, Installer as Tool, Installing};

/// The program that installs into an environment, and the way to aim it at that environment and
/// at the indexes that were asked.
#[derive(Clone, Debug, Default)]
pub struct Installer {
    tool: Tool,
    /// `None` for the active environment.
    environment: Option<PathBuf>,
    pub(crate) flags: Vec<IndexFlag>,
}

impl Installer {
    /// That of the environment in `folder`.
    pub fn of(folder: &Path) -> Self {
        let is_prefix = folder.join("pyvenv.cfg").is_file() || folder.join("conda-meta").is_dir();
        // An environment that is merely lying in the current folder is not the one that pip would change.
        let is_activated = |variable| {
            let active = std::env::var_os(variable).and_then(|path| fs::canonicalize(path).ok());
            active.is_some() && active == fs::canonicalize(folder).ok()
        };
        let is_active = ["VIRTUAL_ENV", "CONDA_PREFIX"]
            .into_iter()
            .any(is_activated);
        Self {
            tool: Tool::of(folder),
            environment: (is_prefix && !is_active).then(|| folder.to_owned()),
            flags: Vec::new(),
        }
    }

    /// The same, with the program and the indexes that requirements were resolved with.
    #[must_use]
    pub fn with(self, installing: &Installing) -> Self {
        Self {
            tool: installing.installer,
            flags: installing.flags.clone(),
            ..self
        }
    }

    /// The start of a line that runs pip's `subcommand`.
    pub(crate) fn pip(&self, subcommand: &str) -> String {
        match (&self.environment, self.tool == Tool::Uv) {
            (None, false) => format!("pip {subcommand}"),
            (None, true) => format!("uv pip {subcommand}"),
            (Some(folder), true) => format!("uv pip {subcommand} --python {}", quoted_path(folder)),
            (Some(folder), false) => {
                let on_windows = folder.join("Scripts/python.exe");
                let python = if on_windows.exists() {
                    on_windows
                } else {
                    folder.join("bin/python")
                };
                format!("{} -m pip {subcommand}", quoted_path(&python))
            }
        }
    }

    /// `command` with the flags that name the indexes.
    fn with_indexes(&self, command: String) -> String {
        let flags = self.flags.iter().map(IndexFlag::for_shell);
        Vec::from_iter([command].into_iter().chain(flags)).join(" ")
    }

    /// The line that has kernfit search the same indexes, in the same way.
    pub(crate) fn find(&self, arguments: &[String]) -> String {
        let is_order_needed = self.tool == Tool::Uv && !self.flags.is_empty();
        let installer = if is_order_needed {
            " --installer uv"
        } else {
            ""
        };
        self.with_indexes(line("kernfit find", arguments) + installer)
    }

    /// The line that installs `requirements`.
    pub(crate) fn install(&self, requirements: &[String]) -> String {
        self.with_indexes(line(&self.pip("install"), requirements))
    }

    /// The same from a vendor's index too. One that `has_them_all` can be the only one.
    pub(crate) fn install_from(
        &self,
        requirements: &[String],
        index: &str,
        has_them_all: bool,
    ) -> String {
        let mut own = self.clone();
        let name = match (self.tool, has_them_all) {
            // uv's own settings would count for more than the other two flags.
            (Tool::Uv, _) if !has_them_all || !self.flags.is_empty() => "--index",
            (_, false) => "--extra-index-url",
            (_, true) => {
                own.flags.clear();
                "--index-url"
            }
        };
        own.flags.splice(..0, IndexFlag::of(name, index));
        own.install(requirements)
    }

    /// The line that installs these specifications from conda-forge.
    pub(crate) fn conda(&self, specifications: &[String]) -> String {
        let prefix = self
            .environment
            .iter()
            .map(|folder| format!(" -p {}", quoted_path(folder)));
        line(
            &format!("conda install{} -c conda-forge", prefix.collect::<String>()),
            specifications,
        )
    }

    /// A command that is written for plain pip or conda, as this environment needs it.
    pub(crate) fn adapt(&self, command: &str) -> String {
        let adapted = |step: &str| {
            if let Some(rest) = step.strip_prefix("pip install") {
                self.with_indexes(self.pip("install") + rest)
            } else if let Some(rest) = step.strip_prefix("pip uninstall -y") {
                self.pip("uninstall") + if self.tool == Tool::Uv { "" } else { " -y" } + rest
            } else if let Some(rest) = step.strip_prefix("conda install -c conda-forge") {
                self.conda(&[]) + rest
            } else {
                step.to_owned()
            }
        };
        Vec::from_iter(command.split(" && ").map(adapted)).join(" && ")
    }
}

/// `start`, and then each of `arguments` as one word of a shell.
fn line(start: &str, arguments: &[String]) -> String {
    let words = arguments
        .iter()
        .map(|word| kernfit_report::words::quoted(word));
    Vec::from_iter([start.to_owned()].into_iter().chain(words)).join(" ")
}

/// A path that begins with `-` would be an option.
fn quoted_path(path: &Path) -> String {
    let text = path.to_string_lossy();
    let start = if text.starts_with('-') { "./" } else { "" };
    kernfit_report::words::quoted(&format!("{start}{text}"))
}

//! Command lines that install packages.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The program that installs into an environment, and the way to aim it at that environment.
#[derive(Clone, Debug, Default)]
pub struct Installer {
    is_uv: bool,
    /// `None` for the active environment.
    environment: Option<PathBuf>,
}

impl Installer {
    /// That of the environment in `folder`. One that uv made has no pip.
    pub fn of(folder: &Path) -> Self {
        let settings = fs::read_to_string(folder.join("pyvenv.cfg")).unwrap_or_default();
        let is_prefix = !settings.is_empty() || folder.join("conda-meta").is_dir();
        // An environment that is merely lying in the current folder is not the one that pip would change.
        let is_activated = |variable| {
            let active = std::env::var_os(variable).and_then(|path| fs::canonicalize(path).ok());
            active.is_some() && active == fs::canonicalize(folder).ok()
        };
        let is_active = ["VIRTUAL_ENV", "CONDA_PREFIX"]
            .into_iter()
            .any(is_activated);
        Self {
            is_uv: settings.lines().any(|line| line.starts_with("uv = ")),
            environment: (is_prefix && !is_active).then(|| folder.to_owned()),
        }
    }

    /// The line that runs pip's `subcommand` with these arguments.
    pub(crate) fn pip(&self, subcommand: &str, arguments: &[String]) -> String {
        let start = match (&self.environment, self.is_uv) {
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
        };
        line(&start, arguments)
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
        let uninstall = self.pip("uninstall", &[]) + if self.is_uv { "" } else { " -y" };
        let starts = [
            ("pip install", self.pip("install", &[])),
            ("pip uninstall -y", uninstall),
            ("conda install -c conda-forge", self.conda(&[])),
        ];
        let adapted = |step: &str| {
            let rest = starts
                .iter()
                .find_map(|(plain, own)| Some(own.clone() + step.strip_prefix(plain)?));
            rest.unwrap_or_else(|| step.to_owned())
        };
        Vec::from_iter(command.split(" && ").map(adapted)).join(" && ")
    }
}

/// `start`, and then each of `arguments` as one word of a shell.
pub(crate) fn line(start: &str, arguments: &[String]) -> String {
    let words = arguments
        .iter()
        .map(|word| kernfit_report::words::quoted(word));
    Vec::from_iter([start.to_owned()].into_iter().chain(words)).join(" ")
}

fn quoted_path(path: &Path) -> String {
    kernfit_report::words::quoted(&path.to_string_lossy())
}

//! The one place where the actions of a fix become a command line.

use std::path::{self, Path, PathBuf};

use itertools::Itertools;
use kernfit_judge::Action;
use kernfit_report::{
    shell::{Shell, quoted},
    words::is_a_package,
};

/// The program that installs into an environment, and the way to aim it at that environment and
/// at the indexes that were asked.
#[derive(Clone, Debug, Default)]
pub struct Installer {
    /// Whether it is uv, and not pip.
    pub is_uv: bool,
    /// `None` for the active environment.
    pub environment: Option<PathBuf>,
    /// The options that name indexes, each with its value, as words of a shell.
    pub flags: Vec<String>,
}

impl Installer {
    /// `None` where there is nothing to do, or a name is none that an installer takes.
    pub fn command(&self, actions: &[Action]) -> Option<String> {
        let steps: Option<Vec<_>> = actions.iter().map(|action| self.step(action)).collect();
        Some(steps?.join(Shell::HERE.and_then())).filter(|line| !line.is_empty())
    }

    fn step(&self, action: &Action) -> Option<String> {
        let flags = match action {
            Action::Install { index, .. } => self.indexes(index.as_ref()),
            Action::Build { .. } => self.flags.clone(),
            Action::Search(..) | Action::Mend(_) => {
                let installer =
                    (self.is_uv && !self.flags.is_empty()).then(|| "--installer uv".to_owned());
                installer.into_iter().chain(self.flags.clone()).collect()
            }
            Action::MakeReachable(folders) => {
                let folders = quoted(&absolute(folders).join(":"));
                return Some(format!(
                    "export LD_LIBRARY_PATH={folders}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
                ));
            }
            _ => Vec::new(),
        };
        let line = Shell::HERE.line(&self.words(action)?);
        Some([line].into_iter().chain(flags).join(" "))
    }

    /// The program that does `action`, with its arguments but for those that name indexes.
    pub fn words(&self, action: &Action) -> Option<Vec<String>> {
        let owned = |words: &[&str]| words.iter().map(|word| word.to_string()).collect_vec();
        let flag = |word: &str, is_given: bool| Vec::from_iter(is_given.then(|| word.to_owned()));
        let parts = match action {
            Action::Install {
                requirements,
                replaces_a_build,
                is_exact,
                ..
            } => {
                vec![
                    self.pip("install"),
                    flag("--no-deps", *is_exact),
                    flag("--force-reinstall", *replaces_a_build),
                    packages(requirements)?,
                ]
            }
            Action::Remove(names) => vec![
                self.pip("uninstall"),
                flag("-y", !self.is_uv),
                packages(names)?,
            ],
            Action::InstallWithConda(specifications) => {
                let prefix = self
                    .environment
                    .iter()
                    .flat_map(|folder| ["-p".to_owned(), path_word(folder)]);
                vec![
                    owned(&["conda", "install"]),
                    prefix.collect(),
                    owned(&["-c", "conda-forge"]),
                    packages(specifications)?,
                ]
            }
            Action::Search(requirements, flags) => vec![
                owned(&["kernfit", "find"]),
                packages(requirements)?,
                flags.clone(),
            ],
            Action::Mend(arguments) => vec![owned(&["kernfit", "fix"]), arguments.clone()],
            // An extension has to be built against the installed framework, and a cached wheel may be for another.
            Action::Build {
                gpus,
                what,
                is_again,
            } => vec![
                owned(&["kernfit", "build"]),
                gpus.clone(),
                owned(&["--"]),
                self.pip("install"),
                owned(&["--no-build-isolation", "--no-cache-dir"]),
                flag("--no-deps", *is_again),
                flag("--force-reinstall", *is_again),
                what.clone(),
            ],
            Action::MakeReachable(_) => return None,
        };
        Some(parts.concat())
    }

    /// The first words of a line that runs pip's `subcommand`.
    fn pip(&self, subcommand: &str) -> Vec<String> {
        let python = |folder: &Path| {
            let on_windows = ["Scripts/python.exe", "python.exe"].map(|name| folder.join(name));
            path_word(
                &on_windows
                    .into_iter()
                    .find(|path| path.exists())
                    .unwrap_or_else(|| folder.join("bin/python")),
            )
        };
        match (&self.environment, self.is_uv) {
            (None, false) => ["pip", subcommand].map(str::to_owned).to_vec(),
            (None, true) => ["uv", "pip", subcommand].map(str::to_owned).to_vec(),
            (Some(folder), true) => ["uv", "pip", subcommand, "--python", &path_word(folder)]
                .map(str::to_owned)
                .to_vec(),
            (Some(folder), false) => [&python(folder), "-m", "pip", subcommand]
                .map(str::to_owned)
                .to_vec(),
        }
    }

    /// A vendor's index that has all the packages can be the only one.
    fn indexes(&self, of_vendor: Option<&(String, bool)>) -> Vec<String> {
        let Some((address, has_them_all)) = of_vendor else {
            return self.flags.clone();
        };
        let (name, others) = match (self.is_uv, has_them_all) {
            // uv's own settings would count for more than the other two flags.
            (true, _) if !has_them_all || !self.flags.is_empty() => ("--index", &self.flags[..]),
            (_, false) => ("--extra-index-url", &self.flags[..]),
            (_, true) => ("--index-url", &[][..]),
        };
        [&[format!("{name} {}", quoted(address))], others].concat()
    }
}

/// A name from a package's metadata must not become an option.
pub fn packages(requirements: &[String]) -> Option<Vec<String>> {
    let word = |text: &String| {
        let name = text.split(['<', '>', '=', '!', '~', '[', ' ']).next()?;
        is_a_package(name).then(|| text.clone())
    };
    requirements.iter().map(word).collect()
}

/// Each folder once, and from the root unless it only stands for one.
pub(crate) fn absolute(folders: &[String]) -> Vec<String> {
    let mut all = Vec::new();
    for folder in folders {
        let is_real = !folder.starts_with("SITE_PACKAGES/") && !folder.starts_with('/');
        let whole = path::absolute(folder).ok().filter(|_| is_real);
        let whole = whole.map_or(folder.clone(), |path| path.display().to_string());
        all.extend((!all.contains(&whole)).then_some(whole));
    }
    all
}

/// A path that begins with `-` would be an option.
pub fn path_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    let start = if text.starts_with('-') { "./" } else { "" };
    format!("{start}{text}")
}

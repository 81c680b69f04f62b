//! The one place where the actions of a fix become a command line.

use std::path::{self, Path, PathBuf};

use kernfit_judge::Action;
use kernfit_report::words::{is_a_package, quoted};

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
        Some(steps?.join(" && ")).filter(|line| !line.is_empty())
    }

    fn step(&self, action: &Action) -> Option<String> {
        let words = match action {
            Action::Install {
                requirements,
                index,
                replaces_a_build,
            } => {
                let forcing = replaces_a_build.then(|| "--force-reinstall".to_owned());
                [
                    vec![self.pip("install")],
                    Vec::from_iter(forcing),
                    packages(requirements)?,
                    self.indexes(index.as_ref()),
                ]
                .concat()
            }
            Action::Remove(names) => {
                let start = self.pip("uninstall") + if self.is_uv { "" } else { " -y" };
                [vec![start], packages(names)?].concat()
            }
            Action::InstallWithConda(specifications) => {
                let prefix = self
                    .environment
                    .iter()
                    .map(|folder| format!(" -p {}", quoted_path(folder)));
                let start = format!("conda install{} -c conda-forge", prefix.collect::<String>());
                [vec![start], packages(specifications)?].concat()
            }
            Action::Search(requirements, gpus) => {
                let mut flags: Vec<_> = gpus.iter().map(|word| quoted(word)).collect();
                flags.extend(
                    (self.is_uv && !self.flags.is_empty()).then(|| "--installer uv".to_owned()),
                );
                [
                    vec!["kernfit find".to_owned()],
                    packages(requirements)?,
                    flags,
                    self.flags.clone(),
                ]
                .concat()
            }
            Action::MakeReachable(folders) => {
                let folders = quoted(&absolute(folders).join(":"));
                vec![format!(
                    "export LD_LIBRARY_PATH={folders}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
                )]
            }
        };
        Some(words.join(" "))
    }

    /// The start of a line that runs pip's `subcommand`.
    fn pip(&self, subcommand: &str) -> String {
        match (&self.environment, self.is_uv) {
            (None, false) => format!("pip {subcommand}"),
            (None, true) => format!("uv pip {subcommand}"),
            (Some(folder), true) => format!("uv pip {subcommand} --python {}", quoted_path(folder)),
            (Some(folder), false) => {
                let on_windows =
                    Some(folder.join("Scripts/python.exe")).filter(|path| path.exists());
                let python = on_windows.unwrap_or_else(|| folder.join("bin/python"));
                format!("{} -m pip {subcommand}", quoted_path(&python))
            }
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

/// Each as one word of a shell. A name from a package's metadata must not become an option.
fn packages(requirements: &[String]) -> Option<Vec<String>> {
    let word = |text: &String| {
        let name = text.split(['<', '>', '=', '!', '~', '[']).next()?;
        is_a_package(name).then(|| quoted(text))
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
fn quoted_path(path: &Path) -> String {
    let text = path.to_string_lossy();
    let start = if text.starts_with('-') { "./" } else { "" };
    quoted(&format!("{start}{text}"))
}

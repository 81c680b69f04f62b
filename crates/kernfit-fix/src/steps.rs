//! One step of a fix, and doing it.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use kernfit_model::Preload;
use kernfit_packaging::{IndexFlag, Installing};
use kernfit_report::{secrets::without_secrets, words};
use kernfit_scan::Progress;

use crate::{undo::Undo, writing::replace};

const POLL_EVERY: Duration = Duration::from_millis(20);
const MOST_LINES_SHOWN: usize = 12;

pub(crate) enum Work {
    /// A program with its arguments, the folder that it runs in, and the indexes that it is told of.
    Run(Vec<String>, Option<PathBuf>, Option<Installing>),
    /// Gives the file its new text.
    Edit(PathBuf, Box<dyn Fn(&str) -> String>),
    /// The environment's folder, its folder of packages from there, and what is added to its list.
    Preload(PathBuf, String, Vec<Preload>),
}

pub(crate) struct Step {
    /// As a line for a shell, or else as a comment that says what it does.
    pub shown: String,
    pub work: Work,
}

impl Step {
    /// `uv` is the program of that name.
    pub fn run(&self, uv: &Path, undo: &Undo, progress: &Progress) -> io::Result<()> {
        match &self.work {
            Work::Edit(path, edit) => replace(path, edit(&fs::read_to_string(path)?).as_bytes()),
            Work::Preload(root, folder, preloads) => {
                let list = format!("{folder}/{}", Preload::LIST);
                let path = root.join(&list);
                let mut text = fs::read_to_string(&path).unwrap_or_default();
                text.extend(preloads.iter().map(|preload| preload.line(&list)));
                replace(&path, text.as_bytes())?;
                replace(
                    &path.with_extension("py"),
                    include_bytes!("kernfit_libraries.py"),
                )?;
                replace(&path.with_extension("pth"), b"import kernfit_libraries\n")
            }
            Work::Run(words, folder, installing) => {
                let mut command = Command::new(if words[0] == "uv" {
                    uv
                } else {
                    Path::new(&words[0])
                });
                command.args(&words[1..]);
                if let Some(Installing { installer, flags }) = installing {
                    IndexFlag::give(flags, &mut command, *installer);
                }
                if let Some(folder) = folder {
                    command.current_dir(folder);
                }
                run(&mut command, undo, progress)
            }
        }
    }
}

fn run(command: &mut Command, undo: &Undo, progress: &Progress) -> io::Result<()> {
    let log = tempfile::NamedTempFile::new()?;
    let output = log.reopen()?;
    // With the lock as its input, the tool holds that for as long as it runs, also if kernfit is killed.
    let mut child = command
        .stdin(undo.lock()?)
        .stdout(output.try_clone()?)
        .stderr(output)
        .spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if let Err(cancelled) = progress.pause(POLL_EVERY) {
            return child.kill().and(child.wait()).and(Err(cancelled));
        }
    };
    if status.success() {
        return Ok(());
    }
    let said = without_secrets(&String::from_utf8_lossy(&fs::read(log.path())?));
    let lines: Vec<_> = said
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let last = lines[lines.len().saturating_sub(MOST_LINES_SHOWN)..].join(" ");
    Err(io::Error::other(format!(
        "it ended with {status}, and said: {}",
        words::shorten(&last, 900)
    )))
}

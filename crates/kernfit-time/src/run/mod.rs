//! Watching a whole build, or one compile, through the variables that the compilers read.

mod launcher;
mod process;
mod wrapper;

use std::{
    env,
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    process::Command,
};

pub use launcher::{keep, launch, measure};
pub use process::Ended;
use tempfile::TempDir;
pub use wrapper::Watch;

use crate::Evidence;

/// Names the wrapper's folder to the launchers below it.
const FOLDER: &str = "KERNFIT_TIME_FOLDER";
const NVCC_FLAGS: &str = "NVCC_APPEND_FLAGS";
const NVCC_LOG: &str = "nvcc.csv";
const CLANG_LOG: &str = "clang.csv";
const LAUNCHES: &str = "launches.json";

/// Why a command could not be measured.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No command was given.
    #[error("there is no command to run after `--`")]
    NoCommand,
    /// This program could not be started.
    #[error("cannot run {0}")]
    Run(String, #[source] io::Error),
    /// This file or folder could not be written.
    #[error("cannot write {0}")]
    Write(PathBuf, #[source] io::Error),
    /// The folder for temporary files has a space in its path.
    #[error(
        "nvcc cannot log to {0}, which has a space; set TMPDIR (TMP on Windows) to a folder without one"
    )]
    Space(PathBuf),
}

fn command(words: &[OsString]) -> Result<Command, Error> {
    let (program, arguments) = words.split_first().ok_or(Error::NoCommand)?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

/// Runs `command` to its end, and passes on the signals that are meant for it.
pub fn run(command: &mut Command) -> Result<process::Ended, Error> {
    process::run(command)
        .map_err(|cause| Error::Run(command.get_program().display().to_string(), cause))
}

fn texts(words: &[OsString]) -> Vec<String> {
    words
        .iter()
        .map(|word| word.display().to_string())
        .collect()
}

fn time_flag(folder: &Path) -> String {
    format!("--time={}", folder.join(NVCC_LOG).display())
}

/// A folder for the compilers' logs, which is removed with this.
struct Logs(TempDir);

impl Logs {
    /// Makes the compilers that `command` runs log here.
    fn attach(command: &mut Command) -> Result<Self, Error> {
        let folder = tempfile::Builder::new().prefix("kernfit-time-").tempdir();
        let folder = folder.map_err(|cause| Error::Write(env::temp_dir(), cause))?;
        let flag = time_flag(folder.path());
        // nvcc splits the variable at spaces, and knows no quotes.
        if flag.contains(char::is_whitespace) {
            return Err(Error::Space(env::temp_dir()));
        }
        let given = command.get_envs().find(|(name, _)| *name == NVCC_FLAGS);
        let flags = given.map_or(env::var_os(NVCC_FLAGS), |(_, value)| value.map(Into::into));
        let mut flags = flags.unwrap_or_default();
        // nvcc warns of a second --time.
        if let (Some(outer), Some(text)) = (env::var_os(FOLDER), flags.to_str()) {
            flags = text.replace(&time_flag(outer.as_ref()), "").into();
        }
        flags.push(if flags.is_empty() { "" } else { " " });
        flags.push(flag);
        command
            .env(NVCC_FLAGS, flags)
            .env("CC_PRINT_PROC_STAT", "1");
        command.env("CC_PRINT_PROC_STAT_FILE", folder.path().join(CLANG_LOG));
        Ok(Self(folder))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self) -> Evidence {
        let mut evidence = Evidence::default();
        for path in [NVCC_LOG, CLANG_LOG, LAUNCHES].map(|name| self.path(name)) {
            if path.metadata().is_ok_and(|file| file.len() > 0) {
                evidence.add_file(&path);
            }
        }
        evidence
    }
}

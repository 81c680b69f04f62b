//! A whole build, with no change to it.

use std::{
    collections::{HashMap, HashSet},
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use itertools::Itertools;
use kernfit_target::{Target, list};

use super::{Error, FOLDER, Logs, NVCC_FLAGS, command, run, texts};
use crate::{
    Evidence,
    evidence::read_text,
    logs::ninja_log,
    record::{Build, file_name, is_gpu_file},
};

const NINJA_LOG: &str = ".ninja_log";
const CCACHE_LOG: &str = "CCACHE_STATSLOG";

/// A build that is about to be watched.
pub struct Watch {
    /// Its output goes to standard error.
    pub command: Command,
    words: Vec<String>,
    folder: Option<PathBuf>,
    logs: Logs,
}

impl Watch {
    /// `folder` is the one that it builds in, if that is known.
    pub fn new(words: &[OsString], folder: Option<PathBuf>) -> Result<Self, Error> {
        let mut command = command(words)?;
        let logs = Logs::attach(&mut command)?;
        command.env(FOLDER, logs.0.path()).stdout(io::stderr());
        if env::var_os(CCACHE_LOG).is_none() {
            command.env(CCACHE_LOG, logs.path("ccache.log"));
        }
        Ok(Self {
            command,
            words: texts(words),
            folder,
            logs,
        })
    }

    /// Runs it. Returns its exit status, and what it left.
    pub fn run(self) -> Result<(u8, Evidence), Error> {
        let Self {
            mut command,
            words,
            folder,
            logs,
        } = self;
        let folders = || match &folder {
            Some(folder) => vec![folder.clone()],
            None => likely_folders(&words),
        };
        let ninja_log = |folder: &Path| read_text(&folder.join(NINJA_LOG)).unwrap_or_default();
        let with_log = |folder: PathBuf| (folder.clone(), ninja_log(&folder));
        let before: HashMap<_, _> = folders().into_iter().map(with_log).collect();

        let ended = run(&mut command)?;

        let mut evidence = logs.read();
        let folders = folders();
        evidence.folder = folders.iter().find(|folder| folder.is_dir()).cloned();
        for folder in &folders {
            let before = before.get(folder).map_or("", String::as_str);
            // Ninja may have rewritten its log, so the new lines need not be the last ones.
            let (old, now): (HashSet<_>, _) = (before.lines().collect(), ninja_log(folder));
            let new = now.lines().filter(|line| !old.contains(line)).join("\n");
            let read = ninja_log::parse(&new);
            if !read.found.entries.is_empty() {
                if let Some(cause) = read.damage {
                    evidence.complain(&folder.join(NINJA_LOG), &cause);
                }
                (evidence.log, evidence.folder) = (Some(read.found), Some(folder.clone()));
                break;
            }
        }
        let record = &mut evidence.record;
        let hits = ccache_hits(&read_text(&logs.path("ccache.log")).unwrap_or_default());
        record.cached.extend(hits);
        record.cached.sort();
        record.cached.dedup();
        record.asked = asked(&words);
        record.build = Some(Build {
            program: file_name(&words[0]).to_owned(),
            status: ended.status,
            usage: ended.usage,
        });
        Ok((ended.status, evidence))
    }
}

/// The folders that `ninja -C`, `make -C`, `cmake --build` and `cmake -B` name, then the usual ones.
fn likely_folders(words: &[String]) -> Vec<PathBuf> {
    // The command may be a shell's line.
    let within = words.iter().flat_map(|word| word.split_whitespace());
    let words: Vec<_> = words.iter().map(String::as_str).chain(within).collect();
    let named = words.iter().enumerate().filter_map(|(at, word)| {
        let flags = ["-C", "-B", "--build"];
        match flags.iter().find_map(|flag| word.strip_prefix(flag))? {
            "" => words.get(at + 1).copied(),
            folder => Some(folder),
        }
    });
    // setuptools and CMake's presets build one level further down.
    let below = fs::read_dir("build").into_iter().flatten().flatten();
    let below = below.map(|entry| entry.path()).filter(|path| path.is_dir());
    let usual = named.chain([".", "build"]).map(PathBuf::from);
    usual.chain(below.sorted()).collect()
}

/// The targets of the usual variables, from the command or else from the environment.
fn asked(words: &[String]) -> Vec<Target> {
    let of = |name: &str, value: &str| {
        let list = list::parse(&format!("{name}={value}"), None, None);
        list.map_or_else(|_| Vec::new(), |list| list.targets)
    };
    let names = list::VARIABLES.iter().map(|(name, _)| *name);
    let names: Vec<_> = names.filter(|name| *name != NVCC_FLAGS).collect();
    let in_command = words.iter().filter_map(|word| {
        let (name, value) = word.trim_start_matches("-D").split_once('=')?;
        let name = name.split(':').next()?;
        names.contains(&name).then(|| of(name, value))
    });
    let in_command: Vec<_> = in_command.flatten().collect();
    if !in_command.is_empty() {
        return in_command;
    }
    let set = |name: &&str| Some(of(name, &env::var(name).ok()?));
    names.iter().filter_map(set).flatten().collect()
}

/// ccache logs `# SOURCE`, and below it the counters that the compile raised.
fn ccache_hits(log: &str) -> Vec<String> {
    let (mut source, mut hits) = ("", Vec::new());
    for line in log.lines() {
        if let Some(next) = line.strip_prefix("# ") {
            source = next;
        } else if line.ends_with("_cache_hit") && is_gpu_file(source) {
            hits.push(source.to_owned());
        }
    }
    hits
}

//! Compiler command lines, and `compile_commands.json`.

use kernfit_target::{Target, list};
use serde::Deserialize;

use crate::record::{MAX_PASSES, is_gpu_file};

/// What a command line says of a GPU compile.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invocation {
    /// The file that is compiled.
    pub source: String,
    /// As the compiler was given it, which is how its log spells it.
    pub output: String,
    /// The targets that its flags name.
    pub targets: Vec<Target>,
}

const TARGET_FLAGS: [&str; 9] = [
    "-gencode",
    "--generate-code",
    "-arch",
    "--gpu-architecture",
    "-code",
    "--gpu-code",
    "--offload-arch",
    "--amdgpu-target",
    "--cuda-gpu-arch",
];

impl Invocation {
    /// Reads a command line that is already split into words.
    pub fn of_words<S: AsRef<str>>(words: &[S]) -> Self {
        let (mut invocation, mut flags) = (Self::default(), Vec::new());
        let mut words = words.iter().map(S::as_ref);
        while let Some(word) = words.next() {
            let (flag, value) = word.split_once('=').unzip();
            if TARGET_FLAGS.contains(&flag.unwrap_or(word)) {
                flags.push(word);
                if value.is_none() {
                    flags.extend(words.next());
                }
            } else if word == "-o" {
                invocation.output = words.next().unwrap_or_default().to_owned();
            } else if is_source(word) {
                invocation.source = word.to_owned();
            }
        }
        // `native`, or Apple's `-arch arm64`, names no target.
        if !flags.is_empty()
            && let Ok(list) = list::parse(&flags.join(" "), None, None)
            && list.targets.len() <= MAX_PASSES
        {
            invocation.targets = list.targets;
        }
        invocation
    }

    /// Reads a command line as a shell would split it.
    pub fn of_line(line: &str) -> Self {
        // A Windows path's backslashes are no escapes.
        let line = line.replace("\\\"", "").replace('\\', "/");
        Self::of_words(&shlex::split(&line).unwrap_or_default())
    }
}

fn is_source(word: &str) -> bool {
    let ending = word.rsplit_once('.').map_or("", |(_, ending)| ending);
    !word.starts_with('-')
        && (is_gpu_file(&format!(".{ending}")) || ["cpp", "cc", "cxx", "c"].contains(&ending))
}

#[derive(Deserialize)]
struct Entry {
    file: String,
    command: Option<String>,
    #[serde(default)]
    arguments: Vec<String>,
}

/// The entries that name a target.
pub fn parse(text: &str) -> Result<Vec<Invocation>, String> {
    let entries: Vec<Entry> = serde_json::from_str(text)
        .map_err(|error| format!("it is no compile_commands.json: {error}"))?;
    let invocations = entries.into_iter().map(|entry| Invocation {
        source: entry.file,
        ..match entry.command {
            Some(line) => Invocation::of_line(&line),
            None => Invocation::of_words(&entry.arguments),
        }
    });
    Ok(invocations
        .filter(|invocation| !invocation.targets.is_empty())
        .collect())
}

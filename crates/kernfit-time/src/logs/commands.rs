//! Compiler command lines, and `compile_commands.json`.

use std::ops::Range;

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

/// A flag that names targets.
pub struct TargetFlag<'a> {
    /// As it was spelt.
    pub name: &'a str,
    /// What follows it.
    pub value: &'a str,
    /// The positions of its one or two words.
    pub place: Range<usize>,
}

/// The flags among `words` that name targets.
pub fn target_flags<S: AsRef<str>>(words: &[S]) -> Vec<TargetFlag<'_>> {
    let word = |at: usize| words.get(at).map(S::as_ref);
    let flags = (0..words.len()).filter_map(|at| {
        let (name, value, length) = match word(at)?.split_once('=') {
            Some((name, value)) => (name, value, 1),
            None => (word(at)?, word(at + 1)?, 2),
        };
        // `-Xptxas -arch=sm_80` is for another tool.
        let is_passed_on =
            at > 0 && word(at - 1)?.starts_with("-X") && !word(at - 1)?.contains('=');
        let place = at..at + length;
        (TARGET_FLAGS.contains(&name) && !is_passed_on).then_some(TargetFlag { name, value, place })
    });
    flags.collect()
}

impl Invocation {
    /// Reads a command line that is already split into words.
    pub fn of_words<S: AsRef<str>>(words: &[S]) -> Self {
        let mut invocation = Self::default();
        let flags = target_flags(words).into_iter();
        let flags: Vec<_> = flags
            .map(|flag| format!("{} {}", flag.name, flag.value))
            .collect();
        let mut words = words.iter().map(S::as_ref);
        while let Some(word) = words.next() {
            if matches!(word, "-o" | "--output-file") {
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

//! One call of a compiler: what it does, which targets it asks for, and the same call with fewer.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use itertools::Itertools;
use kernfit_target::{Target, Version, list};
use kernfit_time::{
    logs::commands::{Invocation, TargetFlag, target_flags},
    record::is_probe,
};
use lazy_regex::regex_captures;

/// nvcc adds the words of these to its command line.
const NVCC_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];
/// Files of options may name one another in a circle.
const MOST_NESTING: usize = 8;

/// One target of a call, with the flag that asks for it alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Asked {
    pub target: Target,
    /// The virtual architecture from which nvcc makes it.
    pub source: Option<Target>,
    pub flag: String,
}

impl Asked {
    fn from_ptx(source: &str, code: &str) -> Option<Self> {
        let flag = format!("-gencode=arch={source},code={code}");
        let target = list::parse(&flag, None, None).ok()?.targets.pop()?;
        Some(Self {
            target,
            source: Some(Target::from_name(source)),
            flag,
        })
    }

    /// `target` as nvcc or clang would be asked for it.
    pub fn plainly(target: &Target, is_nvcc: bool) -> Option<Self> {
        match is_nvcc {
            true => Self::from_ptx(
                &format!("compute_{}", target.cuda_arch()?),
                &target.to_string(),
            ),
            false => Some(Self {
                target: target.clone(),
                source: None,
                flag: format!("--offload-arch={target}"),
            }),
        }
    }
}

pub struct Call {
    words: Vec<OsString>,
    /// All that the compiler reads as its arguments, from files and variables too.
    pub arguments: Vec<String>,
    pub source: String,
    /// The file that it writes.
    pub output: PathBuf,
    name: String,
}

fn texts(words: &[OsString]) -> Vec<String> {
    words
        .iter()
        .map(|word| word.display().to_string())
        .collect()
}

/// `words` with the contents of each file of options that `is_wanted`.
fn expanded(words: &[OsString], is_wanted: fn(&[String]) -> bool, depth: usize) -> Vec<OsString> {
    let (mut all, mut rest) = (Vec::new(), words);
    while let [first, after @ ..] = rest {
        let text = first.to_string_lossy();
        let (flag, value) = text.split_once('=').unzip();
        let (files, length) = match (flag.unwrap_or(&text), after.first()) {
            ("--options-file" | "-optf", _) if value.is_some() => (value.map(str::to_owned), 1),
            ("--options-file" | "-optf", Some(next)) => (Some(next.display().to_string()), 2),
            _ => (text.strip_prefix('@').map(str::to_owned), 1),
        };
        let read = |file: &str| shlex::split(&fs::read_to_string(file).ok()?);
        let within = files.filter(|_| depth < MOST_NESTING).and_then(|files| {
            let within: Option<Vec<_>> = files.split(',').map(read).collect();
            let within = within?.concat().into_iter().map(OsString::from);
            Some(expanded(&within.collect_vec(), is_wanted, depth + 1))
        });
        match within.filter(|within| is_wanted(&texts(within))) {
            Some(within) => all.extend(within),
            None => all.extend_from_slice(&rest[..length]),
        }
        rest = &rest[length..];
    }
    all
}

fn without_targets<T: Clone>(words: &[T], texts: &[String]) -> Vec<T> {
    let flags = target_flags(texts);
    let is_kept = |at: &usize| !flags.iter().any(|flag| flag.place.contains(at));
    (0..words.len())
        .filter(is_kept)
        .map(|at| words[at].clone())
        .collect()
}

fn words_of(variable: &str) -> Vec<String> {
    let value = env::var(variable).unwrap_or_default();
    value.split_whitespace().map(str::to_owned).collect()
}

impl Call {
    /// `words` begin with the compiler.
    pub fn new(words: &[OsString]) -> Self {
        let program = Path::new(words.first().map_or("".as_ref(), OsString::as_os_str));
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let name = name.trim_end_matches(".exe").to_owned();
        let own = texts(&expanded(words.get(1..).unwrap_or_default(), |_| true, 0));
        let [before, after] = NVCC_VARIABLES.map(|variable| match name == "nvcc" {
            true => words_of(variable),
            false => Vec::new(),
        });
        let arguments = [before, own, after].concat();
        let Invocation { source, output, .. } = Invocation::of_words(&arguments);
        let mut call = Self {
            words: words.to_vec(),
            arguments,
            source,
            output: output.into(),
            name,
        };
        if call.output.as_os_str().is_empty() {
            let object = Path::new(&call.source).with_extension("o");
            let object = object.file_name().filter(|_| !call.links());
            call.output = object.unwrap_or("a.out".as_ref()).into();
        }
        call
    }

    pub fn program(&self) -> &Path {
        self.words[0].as_ref()
    }

    pub fn has(&self, flags: &[&str]) -> bool {
        self.arguments.iter().any(|word| flags.contains(&&**word))
    }

    /// The last value that one of `flags` is given.
    pub fn value_of(&self, flags: &[&str]) -> Option<&str> {
        let values =
            self.arguments
                .iter()
                .enumerate()
                .filter_map(|(at, word)| match word.split_once('=') {
                    Some((flag, value)) => flags.contains(&flag).then_some(value),
                    None => flags
                        .contains(&&**word)
                        .then(|| self.arguments.get(at + 1))?
                        .map(|next| &**next),
                });
        values.into_iter().next_back()
    }

    pub fn is_nvcc(&self) -> bool {
        self.name == "nvcc"
    }

    pub fn is_ninja(&self) -> bool {
        self.name == "ninja"
    }

    /// Whether it only adds flags, and then calls the real compiler.
    pub fn is_wrapper(&self) -> bool {
        self.is_ninja()
            || ["hipcc", "amdclang", "mpi"]
                .iter()
                .any(|start| self.name.starts_with(start))
    }

    /// Whether it writes no code: it lists, preprocesses, or is a part of clang.
    pub fn is_question(&self) -> bool {
        let asks = |word: &String| word.starts_with("-cc1") || word.starts_with("-print-");
        let is_input = |word: &String| !word.starts_with('-');
        self.has(&[
            "-E",
            "-M",
            "-MM",
            "--preprocess",
            "--version",
            "-V",
            "-###",
            "-",
        ]) || self.arguments.iter().any(asks)
            || !self.arguments.iter().any(is_input)
    }

    /// Whether it writes the code of one target as a file of its own, which is that file's whole point.
    pub fn writes_loose_code(&self) -> bool {
        let is_loose = |word: &String| {
            ["cubin", "ptx", "optix-ir", "ltoir"].contains(&word.trim_start_matches('-'))
        };
        self.arguments
            .iter()
            .any(|word| word.starts_with('-') && is_loose(word))
    }

    pub fn links(&self) -> bool {
        let stops = [
            "-c",
            "--compile",
            "-S",
            "-dc",
            "--device-c",
            "-dw",
            "--device-w",
            "-fatbin",
            "--fatbin",
        ];
        let others = [
            "-dlink",
            "--device-link",
            "--cuda-device-only",
            "--offload-device-only",
            "-fsyntax-only",
        ];
        !self.has(&stops) && !self.has(&others) && !self.writes_loose_code()
    }

    /// Whether its device code is linked to that of other files.
    pub fn is_relocatable(&self) -> bool {
        self.source.is_empty()
            || self.has(&["-dc", "--device-c", "-fgpu-rdc"])
            || self.value_of(&["-rdc", "--relocatable-device-code"]) == Some("true")
    }

    /// Whether the build system only tries the compiler out.
    pub fn is_probe(&self) -> bool {
        let output = std::path::absolute(&self.output).unwrap_or_default();
        is_probe(&self.source) || is_probe(&output.to_string_lossy())
    }

    /// The targets that it asks for. `None` where they are not known, such as for `-arch=native`.
    pub fn asked(&self, cuda: Option<Version>) -> Option<Vec<Asked>> {
        let flags = target_flags(&self.arguments);
        let names = |value: &'_ str| -> Vec<String> {
            let names = value.split(|letter: char| ",[]\"\\ ".contains(letter));
            names
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect()
        };
        let values = |spellings: [&str; 2]| {
            let named = flags.iter().filter(|flag| spellings.contains(&flag.name));
            named.map(|flag| flag.value).collect_vec()
        };
        let mut asked = Vec::new();
        if !self.is_nvcc() {
            let is_clangs = |flag: &&TargetFlag<'_>| flag.name.starts_with("--");
            for name in flags
                .iter()
                .filter(is_clangs)
                .flat_map(|flag| names(flag.value))
            {
                let target = Target::from_name(&name);
                asked.push(target.vendor().and(Asked::plainly(&target, false)));
            }
            let takes_back = |word: &String| word.starts_with("--no-offload-arch");
            asked.extend(self.arguments.iter().any(takes_back).then_some(None));
            return asked.into_iter().collect();
        }
        for value in values(["-gencode", "--generate-code"]) {
            let (_, source, codes) = regex_captures!(r"arch=(\w+),code=(.*)", value)?;
            asked.extend(
                names(codes)
                    .iter()
                    .map(|code| Asked::from_ptx(source, code)),
            );
        }
        let codes = values(["-code", "--gpu-code"])
            .into_iter()
            .flat_map(names)
            .collect_vec();
        match values(["-arch", "--gpu-architecture"]).last() {
            // With -dlto, nvcc refuses the long spelling.
            Some(_) if self.has(&["-dlto", "--dlink-time-opt"]) => return None,
            Some(all) if all.starts_with("all") && cuda.is_none() => return None,
            Some(arch) if codes.is_empty() => {
                let list = list::parse(&format!("-arch={arch}"), None, cuda).ok()?;
                asked.extend(
                    list.targets
                        .iter()
                        .map(|target| Asked::plainly(target, true)),
                );
            }
            Some(source) => asked.extend(codes.iter().map(|code| Asked::from_ptx(source, code))),
            None => {}
        }
        asked.into_iter().collect()
    }

    /// The call as it was made.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program());
        command.args(&self.words[1..]);
        command
    }

    /// The call for only `targets` if there are any, and into `output` if that is given.
    pub fn changed(&self, targets: Option<&[Asked]>, output: Option<&Path>) -> Command {
        let mut command = Command::new(self.program());
        let mut words = self.words[1..].to_vec();
        if let Some(targets) = targets {
            words = expanded(&words, |within| !target_flags(within).is_empty(), 0);
            words = without_targets(&words, &texts(&words));
            // These go first, since clang takes all after `--` for files.
            command.args(targets.iter().map(|asked| &asked.flag).unique());
            if self.is_nvcc() {
                for variable in NVCC_VARIABLES {
                    let flags = words_of(variable);
                    command.env(variable, without_targets(&flags, &flags).join(" "));
                }
            } else {
                // A flag may be meant for a target that is gone.
                words.push("-Wno-unused-command-line-argument".into());
            }
        }
        if let Some(output) = output {
            match words.iter().position(|word| word == "-o") {
                Some(at) if at + 1 < words.len() => words[at + 1] = output.into(),
                _ => words.extend(["-o".into(), output.into()]),
            }
        }
        command.args(words);
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(line: &str) -> Call {
        Call::new(&line.split(' ').map(OsString::from).collect_vec())
    }

    /// The meanings are those of "Options for Steering GPU Code Generation" in nvcc's manual.
    #[test]
    fn each_spelling_gives_its_targets_with_their_sources() {
        for (flags, expected) in [
            (
                "-gencode arch=compute_80,code=sm_86",
                Some("compute_80:sm_86"),
            ),
            (
                "--generate-code=arch=compute_80,code=[compute_80,sm_80]",
                Some("compute_80:compute_80 compute_80:sm_80"),
            ),
            (
                r#"-gencode=arch=compute_90a,code=\"sm_90a\""#,
                Some("compute_90a:sm_90a"),
            ),
            (
                "-arch=compute_80 -code=sm_80,sm_89",
                Some("compute_80:sm_80 compute_80:sm_89"),
            ),
            (
                "-arch sm_75",
                Some("compute_75:sm_75 compute_75:compute_75"),
            ),
            ("-arch=native", None),
            ("-arch=all", None),
            ("-O3", Some("")),
        ] {
            let pair = |asked: &Asked| {
                format!(
                    "{}:{}",
                    asked.source.as_ref().expect("it is nvcc's"),
                    asked.target
                )
            };
            let asked = call(&format!("nvcc -c a.cu {flags}")).asked(None);
            assert_eq!(
                asked.map(|all| all.iter().map(pair).join(" ")).as_deref(),
                expected,
                "{flags}"
            );
        }
    }
}

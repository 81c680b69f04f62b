//! What one build measured. This is a stored format: fields may be added, and never change meaning.
//!
//! A file holds one record a line, so that many launchers can append to it.

use itertools::Itertools;
use kernfit_target::Target;
use serde::{Deserialize, Serialize};

/// The version of the format that this kernfit writes and reads.
pub const VERSION: u32 = 1;
/// The field that holds the version, and by which a record is known.
pub(crate) const MARK: &str = "kernfit_time_record";
/// Three years. With every time below this, no sum overflows.
const LONGEST: f64 = 1e8;
/// nvcc knows some 50 targets, and makes two passes for each.
pub(crate) const MAX_PASSES: usize = 1_000;

/// What was measured of one build, or of one compile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The command, if one was wrapped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<Build>,
    /// The targets that the build was given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub asked: Vec<Target>,
    /// Every GPU compile that was logged.
    pub compiles: Vec<Compile>,
    /// What the compilers logged for CMake's probes, which only shows how busy the machine was.
    pub probe_seconds: f64,
    /// The steps of the whole build, if Ninja ran it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ninja: Option<Ninja>,
    /// Files for which no compiler ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cached: Vec<String>,
    /// What could not be read, a sentence each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
}

/// The command that was wrapped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    /// Without its arguments, which may hold secrets.
    pub program: String,
    /// Its exit status.
    pub status: u8,
    /// The time that it took.
    pub usage: Usage,
}

/// What a process and its children took.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Seconds since 1970.
    pub started: f64,
    /// From its start to its end.
    pub wall_seconds: f64,
    /// Windows does not report it.
    pub cpu_seconds: Option<f64>,
}

/// What a compiler's own figures count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Clock {
    /// The time that passed, as nvcc logs it.
    #[default]
    Wall,
    /// The time that a CPU worked, as clang logs it.
    Cpu,
}

/// One source file through a GPU compiler, or one device link.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Compile {
    /// The file that was compiled. Empty if the log does not name it.
    pub source: String,
    /// The file that was made.
    pub output: String,
    /// What its seconds count.
    pub clock: Clock,
    /// Whether it ran to its end.
    pub finished: bool,
    /// What any list of targets would take.
    pub shared_seconds: f64,
    /// The work that depends on the targets.
    pub passes: Vec<Pass>,
    /// clang's device passes in its order, until their targets are known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unnamed_seconds: Vec<f64>,
    /// Work for all targets that the compiler reports as one.
    pub unattributed_seconds: f64,
    /// From the launcher.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The memory that its largest process took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_bytes: Option<u64>,
}

/// Work that is done for as long as one of its targets is in the list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    /// The targets that need it.
    pub targets: Vec<Target>,
    /// The virtual architecture, if this is nvcc's front end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub front_end: Option<Target>,
    /// Whether it links device code that other compiles made.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub link: bool,
    /// How long it took.
    pub seconds: f64,
}

/// A build's steps, which can be replayed with other durations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ninja {
    /// Steps refer to each other by their positions here.
    pub steps: Vec<Step>,
    /// How many steps each pool admits.
    pub pools: Vec<usize>,
    /// Whether the order is `build.ninja`'s, and not inferred from the log.
    pub from_graph: bool,
    /// Whether the steps come from one run, so that their start times compare.
    pub one_run: bool,
}

/// One step of a Ninja build.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    /// The first file that it makes.
    pub output: String,
    /// When it started, and how long it took. A step that did not run only passes on its order.
    pub ran: Option<(f64, f64)>,
    /// Positions of the steps that it waits for.
    pub after: Vec<usize>,
    /// The position of the pool that limits it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<usize>,
    /// The targets on its command line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<Target>,
    /// Its position among the record's compiles.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile: Option<usize>,
}

impl Pass {
    pub(crate) fn new(target: Target, seconds: f64) -> Self {
        Self {
            targets: vec![target],
            front_end: None,
            link: false,
            seconds,
        }
    }
}

impl Compile {
    /// What to call it: its source, or else its output.
    pub fn name(&self) -> &str {
        if self.source.is_empty() {
            &self.output
        } else {
            &self.source
        }
    }

    pub(crate) fn untargeted_seconds(&self) -> f64 {
        self.unattributed_seconds + self.unnamed_seconds.iter().sum::<f64>()
    }

    /// Whether it finished with device passes whose targets are not known.
    pub(crate) fn is_unnamed(&self) -> bool {
        self.finished && !self.unnamed_seconds.is_empty()
    }

    /// How long it took in all.
    pub fn seconds(&self) -> f64 {
        let passes: f64 = self.passes.iter().map(|pass| pass.seconds).sum();
        self.shared_seconds + self.untargeted_seconds() + passes
    }

    /// clang compiles for its targets in the order of their names. Does nothing unless they are as
    /// many as its passes.
    pub(crate) fn name_passes(&mut self, targets: &[Target]) {
        let is_amd = |target: &&Target| target.vendor() == Some(kernfit_target::Vendor::Amd);
        let mut targets: Vec<_> = targets.iter().filter(is_amd).cloned().collect();
        targets.sort_by_cached_key(Target::to_string);
        targets.dedup();
        if targets.len() == self.unnamed_seconds.len() {
            for (target, seconds) in targets.into_iter().zip(self.unnamed_seconds.drain(..)) {
                self.passes.push(Pass::new(target, seconds));
            }
        }
    }

    /// Whether the build system made it to learn about the compiler.
    pub(crate) fn is_probe(&self) -> bool {
        is_probe(&self.source) || is_probe(&self.output)
    }

    fn is_sound(&self) -> bool {
        let passes = self.passes.iter().map(|pass| &pass.seconds);
        let own = [&self.shared_seconds, &self.unattributed_seconds];
        let mut all = passes.chain(own).chain(&self.unnamed_seconds);
        let has_targets = |pass: &Pass| (1..=MAX_PASSES).contains(&pass.targets.len());
        all.all(|seconds| is_duration(*seconds))
            && self.passes.len() <= MAX_PASSES
            && self.passes.iter().all(has_targets)
            && self.usage.is_none_or(Usage::is_sound)
    }
}

impl Usage {
    fn is_sound(self) -> bool {
        is_duration(self.wall_seconds)
            && self.cpu_seconds.is_none_or(is_duration)
            && is_duration(self.started / 1e3)
    }
}

pub(crate) fn is_duration(seconds: f64) -> bool {
    (0.0..LONGEST).contains(&seconds)
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Whether CMake, Meson, Autoconf or Cargo's `cc` made the file at `path` to learn about the compiler.
pub fn is_probe(path: &str) -> bool {
    const SIGNS: [&str; 5] = [
        "cmTC_",
        "CMakeScratch",
        "CMakeTmp",
        "meson-private",
        "detect_cuda_",
    ];
    let name = file_name(path);
    (name.starts_with("CMake") && name.contains("Compiler"))
        || ["conftest", "flag_check"]
            .iter()
            .any(|start| name.starts_with(start))
        || SIGNS.iter().any(|sign| path.contains(sign))
}

pub(crate) fn is_object(path: &str) -> bool {
    path.ends_with(".o") || path.ends_with(".obj")
}

/// Whether a source, or an object that is named for it, is CUDA or HIP.
pub fn is_gpu_file(path: &str) -> bool {
    let mut endings = file_name(path).split('.').skip(1);
    endings.any(|ending| matches!(ending, "cu" | "cuda" | "hip"))
}

#[derive(Serialize)]
struct Stored<'a> {
    kernfit_time_record: u32,
    #[serde(flatten)]
    record: &'a Record,
}

impl Record {
    /// Ninja's steps, if it ran the build.
    pub(crate) fn steps(&self) -> &[Step] {
        self.ninja.as_ref().map_or(&[], |ninja| &ninja.steps)
    }

    /// The compiles that ran to their end, which are those that count.
    pub(crate) fn finished(&self) -> impl Iterator<Item = &Compile> {
        self.compiles.iter().filter(|compile| compile.finished)
    }

    /// One line of JSON.
    pub fn to_line(&self) -> String {
        let stored = Stored {
            kernfit_time_record: VERSION,
            record: self,
        };
        serde_json::to_string(&stored).expect("a record has only text keys") + "\n"
    }

    /// Reads every record of a file.
    pub fn parse(text: &str) -> Result<Vec<Self>, String> {
        fn each<T: serde::de::DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
            let values = serde_json::Deserializer::from_str(text).into_iter();
            values
                .try_collect()
                .map_err(|error| format!("the record is damaged: {error}"))
        }
        #[derive(Deserialize)]
        struct Version {
            #[serde(rename = "kernfit_time_record")]
            version: u32,
        }
        // A later format may not read as this one, so the version is asked for alone.
        for Version { version } in each(text)? {
            if version != VERSION {
                return Err(format!(
                    "the record has version {version}, and this kernfit reads version {VERSION}; upgrade kernfit"
                ));
            }
        }
        let records = each::<Self>(text)?;
        if records.iter().all(Self::is_sound) {
            Ok(records)
        } else {
            Err("the record is damaged: a time or a position is out of range".to_owned())
        }
    }

    fn is_sound(&self) -> bool {
        let pools = self.ninja.as_ref().map_or(0, |ninja| ninja.pools.len());
        let is_sound = |step: &Step| {
            let (start, seconds) = step.ran.unwrap_or_default();
            is_duration(start)
                && is_duration(seconds)
                && step.after.iter().all(|at| *at < self.steps().len())
                && step.pool.is_none_or(|at| at < pools)
                && step.compile.is_none_or(|at| at < self.compiles.len())
                && step.targets.len() <= MAX_PASSES
        };
        self.compiles.iter().all(Compile::is_sound)
            && is_duration(self.probe_seconds)
            && self.build.iter().all(|build| build.usage.is_sound())
            && self.steps().iter().all(is_sound)
    }
}

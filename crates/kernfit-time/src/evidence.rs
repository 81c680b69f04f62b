//! Gathers the logs of one build, and joins them by the names of their outputs.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read as _},
    path::{Path, PathBuf},
};

use itertools::{Itertools, chain};
use kernfit_model::Inventory;
use kernfit_scan::{Depth, Options};
use kernfit_target::{Image, Target};

use crate::{
    logs::{
        Kind, Read, clang,
        commands::{self, Invocation},
        ninja_file::{self, Graph},
        ninja_log::{self, Log},
        nvcc,
    },
    record::{Compile, Record, file_name, is_gpu_file, is_object},
    steps::{ByOutput, steps},
};

/// A million of nvcc's rows are 200 MB.
const MAX_MEGABYTES: u64 = 2_000;
/// How many files of a build folder are looked at to find its objects.
const MAX_FILES: usize = 1_000_000;
/// The vendors have some 150 between them.
const MAX_TARGETS: usize = 1_000;
const NO_LOG: &str = "it is none of: a record of kernfit time, the comma-separated table of nvcc --time, clang's process statistics, .ninja_log, compile_commands.json";

/// How much of a file is looked at before the rest is read.
const START_BYTES: u64 = 1 << 16;

pub(crate) fn read_text(path: &Path) -> Result<String, String> {
    read_if(path, |_| true)
}

/// Refuses a file by its size or its start, so that a wheel named by mistake is not read to its end.
fn read_if(path: &Path, may_start: impl Fn(&str) -> bool) -> Result<String, String> {
    let read = || {
        let (mut file, mut start) = (File::open(path)?, Vec::new());
        kernfit_archive::ensure_within(file.metadata()?.len(), MAX_MEGABYTES)?;
        (&mut file).take(START_BYTES).read_to_end(&mut start)?;
        if start.len() as u64 == START_BYTES && !may_start(&kernfit_archive::text(&start)) {
            return Err(io::Error::other(NO_LOG));
        }
        kernfit_archive::read_text(start.as_slice().chain(file), MAX_MEGABYTES)
    };
    read().map_err(|cause| cause.to_string())
}

/// Whether a long file that starts so can be a log. Of JSON arrays, only CMake's kind is one.
fn may_be_a_log(start: &str) -> bool {
    let has_field = |name: &str| start.contains(&format!("\"{name}\""));
    match Kind::of(start) {
        Some(Kind::Commands) => ["directory", "command", "arguments"]
            .into_iter()
            .any(has_field),
        Some(_) => true,
        None => start.trim_start().starts_with('{') && has_field("compiles"),
    }
}

/// The logs of one build, before they are joined into a [`Record`].
#[derive(Debug, Default)]
pub struct Evidence {
    pub(crate) record: Record,
    pub(crate) log: Option<Log>,
    /// Where `build.ninja`, `compile_commands.json` and the objects are looked for.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) invocations: Vec<Invocation>,
}

impl Evidence {
    /// The command that was watched.
    pub fn build(&self) -> Option<&crate::record::Build> {
        self.record.build.as_ref()
    }

    /// Reads the logs at `paths`. `folder` is the build's, and defaults to that of Ninja's log.
    pub fn of_files(paths: &[PathBuf], folder: Option<PathBuf>) -> Self {
        let mut evidence = Self {
            folder,
            ..Self::default()
        };
        for path in paths {
            let had_log = evidence.log.is_some();
            evidence.add_file(path);
            if !had_log && evidence.log.is_some() && evidence.folder.is_none() {
                evidence.folder = path.parent().map(Path::to_owned);
            }
        }
        evidence
    }

    pub(crate) fn add_file(&mut self, path: &Path) {
        if let Err(cause) = read_if(path, may_be_a_log).and_then(|text| self.add(&text)) {
            self.complain(path, &cause);
        }
    }

    pub(crate) fn complain(&mut self, path: &Path, cause: &str) {
        let problem = format!("{}: {cause}", path.display());
        self.record.problems.push(problem);
    }

    /// Reads a log of any kind. After an error, what could be read is kept.
    pub fn add(&mut self, text: &str) -> Result<(), String> {
        let kind = Kind::of(text).ok_or(match text.trim() {
            "" => "it is empty",
            _ => NO_LOG,
        })?;
        let Read { found, damage } = match kind {
            Kind::Nvcc => nvcc::parse(text),
            Kind::Clang => clang::parse(text),
            Kind::Record => {
                return (Record::parse(text)?.into_iter())
                    .try_for_each(|record| self.merge(record));
            }
            Kind::Commands => {
                return commands::parse(text).map(|found| self.invocations.extend(found));
            }
            Kind::NinjaLog => {
                self.refuse_a_second_build(false, true)?;
                let Read { found, damage } = ninja_log::parse(text);
                self.log = Some(found);
                return damage.map_or(Ok(()), Err);
            }
        };
        self.record.compiles.extend(found);
        damage.map_or(Ok(()), Err)
    }

    fn refuse_a_second_build(&self, is_wrapped: bool, has_steps: bool) -> Result<(), String> {
        let had_steps = self.log.is_some() || self.record.ninja.is_some();
        if (is_wrapped && self.record.build.is_some()) || (has_steps && had_steps) {
            return Err("it is a second build; give the logs of one build at a time".to_owned());
        }
        Ok(())
    }

    fn merge(&mut self, other: Record) -> Result<(), String> {
        self.refuse_a_second_build(other.build.is_some(), other.ninja.is_some())?;
        let record = &mut self.record;
        record.build = record.build.take().or(other.build);
        record.ninja = record.ninja.take().or(other.ninja);
        record.asked.extend(other.asked);
        record.compiles.extend(other.compiles);
        record.probe_seconds += other.probe_seconds;
        record.cached.extend(other.cached);
        record.problems.extend(other.problems);
        Ok(())
    }

    /// `asked` is the list that the build was given, where the user states it.
    pub fn join(mut self, asked: Option<Vec<Target>>) -> Record {
        let asked = asked.unwrap_or(self.record.asked).into_iter();
        self.record.asked = asked.unique().take(MAX_TARGETS + 1).collect();
        let compiles = &mut self.record.compiles;
        let probes = compiles.extract_if(.., |compile| compile.is_probe());
        self.record.probe_seconds += probes.map(|probe| probe.seconds()).sum::<f64>();
        let graph = self.read_folder();
        let mut record = self.record;
        if let Some(log) = &self.log {
            record.ninja = Some(steps(log, graph.as_ref()));
        }
        let edges = graph.iter().flat_map(|graph| &graph.edges);
        let invocations = edges.map(|edge| &edge.invocation).chain(&self.invocations);
        let invocations: ByOutput<_> = invocations
            .filter(|invocation| !invocation.targets.is_empty())
            .map(|invocation| (&invocation.output, invocation))
            .collect();

        for compile in &mut record.compiles {
            if let Some(invocation) = invocations.find(&compile.output) {
                compile.name_passes(&invocation.targets);
                if compile.source.is_empty() {
                    compile.source.clone_from(&invocation.source);
                }
            }
        }
        if let Some(folder) = &self.folder {
            name_from_objects(&mut record.compiles, folder);
        }
        for compile in unnamed(&mut record.compiles) {
            compile.name_passes(&record.asked);
        }
        for step in record.ninja.iter_mut().flat_map(|ninja| &mut ninja.steps) {
            if let Some(invocation) = invocations.find(&step.output) {
                step.targets.clone_from(&invocation.targets);
            }
        }
        if has_too_many_targets(&record) {
            let problem = "the logs name more than the limit of 1,000 targets".to_owned();
            return Record {
                problems: vec![problem],
                ..Record::default()
            };
        }
        keep_latest(&mut record);
        link_steps(&mut record);
        record
    }

    fn read_folder(&mut self) -> Option<Graph> {
        let folder = self.folder.clone()?;
        let database = folder.join("compile_commands.json");
        let graph = folder.join("build.ninja");
        if database.is_file() && self.invocations.is_empty() {
            self.add_file(&database);
        }
        if !graph.is_file() {
            return None;
        }
        let include = |name: &str| match folder.join(name) {
            path if path.is_file() => read_text(&path),
            _ => Err(format!("it includes {name}, which is no file")),
        };
        let parsed = read_text(&graph).and_then(|text| ninja_file::parse(&text, &include));
        parsed.map_err(|cause| self.complain(&graph, &cause)).ok()
    }
}

fn has_too_many_targets(record: &Record) -> bool {
    let passes = record.compiles.iter().flat_map(|compile| &compile.passes);
    let of_passes = passes.flat_map(|pass| &pass.targets);
    let of_steps = record.steps().iter().flat_map(|step| &step.targets);
    let mut targets = chain!(of_passes, of_steps, &record.asked).unique();
    targets.nth(MAX_TARGETS).is_some()
}

fn unnamed(compiles: &mut [Compile]) -> impl Iterator<Item = &mut Compile> {
    compiles.iter_mut().filter(|compile| compile.is_unnamed())
}

pub(crate) fn images(inventory: &Inventory) -> impl Iterator<Item = &Image> {
    let units = inventory.files().flat_map(|file| &file.code.units);
    units.flat_map(|unit| &unit.images)
}

/// Reads the targets from the objects, which a recursive make leaves anywhere below `folder`.
fn name_from_objects(compiles: &mut [Compile], folder: &Path) {
    let mut wanted =
        unnamed(compiles).into_group_map_by(|compile| file_name(&compile.output).to_owned());
    if wanted.is_empty() {
        return;
    }
    let files = walkdir::WalkDir::new(folder.join(".")).sort_by_file_name();
    for file in files.into_iter().take(MAX_FILES).flatten() {
        let name = file.file_name().to_str();
        let same_name = name.and_then(|name| wanted.get_mut(name));
        let Some(compiles) = same_name.filter(|_| file.file_type().is_file()) else {
            continue;
        };
        let path = std::path::absolute(file.path()).unwrap_or_default();
        let is_its = |compile: &&mut &mut Compile| {
            compile.is_unnamed() && path.ends_with(compile.output.trim_start_matches("./"))
        };
        if let Some(compile) = compiles.iter_mut().find(is_its) {
            let inventory = kernfit_scan::scan(&[&path], &Options::new(Depth::Listing));
            let targets = images(&inventory).map(|image| image.target.clone());
            compile.name_passes(&targets.collect_vec());
        }
    }
}

/// A log that several builds appended to has a file more than once. Only a path that Ninja or the
/// root anchors tells that: recursive make has many a `kernel.o`.
fn keep_latest(record: &mut Record) {
    let is_anchored =
        |compile: &Compile| record.ninja.is_some() || Path::new(&compile.output).is_absolute();
    let mut seen = HashSet::new();
    let is_latest = |compile: &Compile| {
        !is_anchored(compile) || seen.insert((compile.source.clone(), compile.output.clone()))
    };
    let mut keep: Vec<_> = record.compiles.iter().rev().map(is_latest).collect();
    record.compiles.retain(|_| keep.pop().unwrap_or(true));
}

/// Gives each step its compile, and notes the GPU steps for which no compiler ran.
fn link_steps(record: &mut Record) {
    let Some(ninja) = &mut record.ninja else {
        return;
    };
    let steps = ninja.steps.iter().enumerate();
    let ran = steps.filter(|(_, step)| step.ran.is_some());
    let positions: ByOutput<_> = ran.map(|(at, step)| (&step.output, at)).collect();
    ninja.steps.iter_mut().for_each(|step| step.compile = None);
    for (position, compile) in record.compiles.iter().enumerate() {
        if let Some(step) = positions.find(&compile.output).filter(|_| compile.finished) {
            ninja.steps[*step].compile = Some(position);
        }
    }
    if record.build.is_some() || !record.compiles.is_empty() {
        // A cache names the source, and Ninja the object.
        let stem = |path: &str| file_name(path).split('.').next().map(str::to_owned);
        let known: HashSet<_> = record.cached.iter().map(|source| stem(source)).collect();
        let silent = ninja.steps.iter().filter(|step| {
            (step.ran.is_some() && step.compile.is_none() && is_object(&step.output))
                && (is_gpu_file(&step.output) || !step.targets.is_empty())
                && !known.contains(&stem(&step.output))
        });
        record.cached.extend(silent.map(|step| step.output.clone()));
    }
}

//! `kernfit time`.

use std::{
    ffi::OsString,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use kernfit_scan::Depth;
use kernfit_target::{
    Target,
    list::{self, Dialect},
};
use kernfit_time::{Evidence, Question, TimeReport, run};

use crate::{
    Error, ErrorKind,
    error::Classify,
    files::{file_to_replace, write_whole},
    options::{Reading, Weighing},
};

/// The options of [`time`].
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct TimeOptions {
    /// The build to run and measure; clean it first
    #[arg(last = true, value_name = "COMMAND", group = "source")]
    pub command: Vec<OsString>,
    /// Read a saved record, nvcc's --time table, clang's process statistics, .ninja_log or compile_commands.json
    #[arg(long, value_name = "FILE", num_args = 1.., group = "source")]
    pub log: Vec<PathBuf>,
    /// Predict the build for this list of targets, in any spelling; may be repeated
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub what_if: Vec<String>,
    /// The number of jobs to predict wall time for [default: as many as Ninja ran at once]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// What the build made, for each target's bytes; may be repeated
    #[arg(long, value_name = "PATH")]
    pub artifact: Vec<PathBuf>,
    /// The list that the build was given [default: from TORCH_CUDA_ARCH_LIST, CUDAARCHS and the like]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub targets: Option<String>,
    /// Who reads the lists, where that decides what they mean: torch, torch-cmake, cmake or nvcc
    #[arg(long, value_name = "DIALECT")]
    pub dialect: Option<Dialect>,
    /// The folder with .ninja_log, build.ninja and the objects [default: the one that COMMAND names, . or build]
    #[arg(long, value_name = "FOLDER")]
    pub build_dir: Option<PathBuf>,
    /// Keep the measurements as a record, for --log
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Write the timeline as a Chrome trace, for Perfetto
    #[arg(long, value_name = "FILE")]
    pub chrome_trace: Option<PathBuf>,
    /// Be the compiler launcher: COMMAND is one compile, whose CPU time and memory go to the `kernfit time` around the build
    #[arg(long, conflicts_with_all = [
        "log", "what_if", "jobs", "artifact", "targets", "dialect", "build_dir", "save", "chrome_trace",
    ])]
    pub launcher: bool,
    /// With --launcher, add each compile to this record; give an absolute path
    #[arg(long, value_name = "FILE", requires = "launcher")]
    pub append: Option<PathBuf>,
    /// How the findings are weighed
    #[command(flatten)]
    pub weighing: Weighing,
}

/// A build's measurements.
#[non_exhaustive]
pub struct Timed {
    /// What each target cost.
    pub report: TimeReport,
    /// The exit status of the build, or 0 where only logs were read.
    pub build_status: u8,
    /// Whether the record and the trace were written. The report of a long build is kept either way.
    pub saving: Result<(), Error>,
}

/// What does each target cost in build time, and what would another list cost?
pub fn time(options: &TimeOptions) -> Result<Timed, Error> {
    crate::files::ensure_local(&options.log)?;
    if options.command.is_empty() && options.log.is_empty() {
        return Err(Error::usage(
            "give the command that builds, or a log to read",
        ));
    }
    // A build may take hours, so whatever can be refused is refused before it.
    let what_if = options
        .what_if
        .iter()
        .map(|text| options.list("--what-if", text));
    let what_if = what_if.collect::<Result<_, _>>()?;
    let asked = options
        .targets
        .as_ref()
        .map(|text| options.list("--targets", text))
        .transpose()?;
    options.check_outputs()?;
    let policy = options.weighing.read_policy()?;

    let (build_status, evidence) = match options.log[..] {
        [] => run::Watch::new(&options.command, options.build_dir.clone())
            .and_then(run::Watch::run)
            .of_kind(ErrorKind::Usage)?,
        _ => (
            0,
            Evidence::of_files(&options.log, options.build_dir.clone()),
        ),
    };
    let record = evidence.join(asked);
    let saving = options
        .save
        .iter()
        .try_for_each(|path| write_whole(path, record.to_line().as_bytes()));
    let artifact = (!options.artifact.is_empty())
        .then(|| Reading::default().read(&options.artifact, &[], Depth::Listing));
    let question = Question {
        what_if,
        jobs: options.jobs.map(NonZeroUsize::get),
        artifact: artifact.transpose()?,
    };
    let report = policy.applied_to(kernfit_time::report(record, &question));
    let write_trace = |path: &PathBuf| write_whole(path, report.chrome_trace().as_bytes());
    let saving = saving.and_then(|()| options.chrome_trace.iter().try_for_each(write_trace));
    Ok(Timed {
        report,
        build_status,
        saving,
    })
}

/// Runs the one compile of `options.command`, records its time, and gives its exit status.
pub fn launch_compiler(options: &TimeOptions) -> Result<u8, Error> {
    match kernfit_build::is_within_a_build() {
        true => kernfit_build::launch(&options.command).of_kind(ErrorKind::Usage),
        false => run::launch(&options.command, options.append.clone()).of_kind(ErrorKind::Usage),
    }
}

/// A build may take hours, so a file that it cannot write is refused before it.
pub(super) fn ensure_writable(path: &Path) -> Result<(), Error> {
    let name = path.display();
    if path.is_dir() {
        return Err(Error::new(
            ErrorKind::Output,
            format!("cannot write {name}: it is a folder"),
        ));
    }
    let try_folder = |file: PathBuf| tempfile::tempfile_in(file.with_file_name(""));
    let trial = file_to_replace(path).and_then(|file| file.map(try_folder).transpose());
    trial
        .about(ErrorKind::Output, format!("cannot write {name}"))
        .map(drop)
}

impl TimeOptions {
    fn list(&self, flag: &str, text: &str) -> Result<Vec<Target>, Error> {
        let list = list::parse(text, self.dialect, None).about(ErrorKind::Usage, flag)?;
        match list.targets.is_empty() {
            true => Err(Error::usage(format!("{flag}: the list is empty"))),
            false => Ok(list.targets),
        }
    }

    fn check_outputs(&self) -> Result<(), Error> {
        let inputs = self.log.iter().chain(&self.artifact);
        let inputs: Vec<_> = inputs.flat_map(|path| path.canonicalize()).collect();
        for path in self.save.iter().chain(&self.chrome_trace) {
            let name = path.display();
            if path.canonicalize().is_ok_and(|path| inputs.contains(&path)) {
                return Err(Error::usage(format!(
                    "{name} is an input, and is never written"
                )));
            }
            ensure_writable(path)?;
        }
        Ok(())
    }
}

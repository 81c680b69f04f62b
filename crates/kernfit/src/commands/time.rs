use std::{ffi::OsString, num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, ensure};
use kernfit_scan::Depth;
use kernfit_target::{
    Target,
    list::{self, Dialect},
};
use kernfit_time::{Evidence, Question, run};

use crate::shared::{
    output::{Output, file_to_replace, write_whole},
    reading::Reading,
    weighing::Weighing,
};

/// What does each target cost in build time? What if I drop one?
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").required(true),
    after_help = "\
Examples:
  kernfit time --save build.json -- cmake --build build --clean-first
  kernfit time --what-if 8.0 -- pip wheel .
  kernfit time --log build.json --what-if 8.0 --what-if '8.0;9.0a' -j 32 --artifact dist/some.whl
  kernfit time --log nvcc.csv build/.ninja_log --chrome-trace trace.json
  cmake -B build '-DCMAKE_CUDA_COMPILER_LAUNCHER=kernfit;time;--launcher;--'

A build's output goes to standard error. If it fails, its exit status is kernfit's."
)]
pub struct Args {
    /// The build to run and measure; clean it first
    #[arg(last = true, value_name = "COMMAND", group = "source")]
    command: Vec<OsString>,
    /// Read a saved record, nvcc's --time table, clang's process statistics, .ninja_log or compile_commands.json
    #[arg(long, value_name = "FILE", num_args = 1.., group = "source")]
    log: Vec<PathBuf>,
    /// Predict the build for this list of targets, in any spelling; may be repeated
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    what_if: Vec<String>,
    /// The number of jobs to predict wall time for [default: as many as Ninja ran at once]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// What the build made, for each target's bytes; may be repeated
    #[arg(long, value_name = "PATH")]
    artifact: Vec<PathBuf>,
    /// The list that the build was given [default: from TORCH_CUDA_ARCH_LIST, CUDAARCHS and the like]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    targets: Option<String>,
    /// Who reads the lists, where that decides what they mean: torch, torch-cmake, cmake or nvcc
    #[arg(long, value_name = "DIALECT")]
    dialect: Option<Dialect>,
    /// The folder with .ninja_log, build.ninja and the objects [default: the one that COMMAND names, . or build]
    #[arg(long, value_name = "FOLDER")]
    build_dir: Option<PathBuf>,
    /// Keep the measurements as a record, for --log
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Write the timeline as a Chrome trace, for Perfetto
    #[arg(long, value_name = "FILE")]
    chrome_trace: Option<PathBuf>,
    /// Be the compiler launcher: COMMAND is one compile, whose CPU time and memory go to the `kernfit time` around the build
    #[arg(long, conflicts_with_all = [
        "log", "what_if", "jobs", "artifact", "targets", "dialect", "build_dir", "save", "chrome_trace",
    ])]
    launcher: bool,
    /// With --launcher, add each compile to this record; give an absolute path
    #[arg(long, value_name = "FILE", requires = "launcher")]
    append: Option<PathBuf>,
    #[command(flatten)]
    weighing: Weighing,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        if self.launcher {
            return Ok(run::launch(&self.command, self.append)?);
        }
        // A build may take hours, so whatever can be refused is refused before it.
        let what_if = self.what_if.iter().map(|it| self.list("--what-if", it));
        let what_if = what_if.collect::<Result<_, _>>()?;
        let asked = self.targets.as_ref().map(|it| self.list("--targets", it));
        let asked = asked.transpose()?;
        self.check_outputs()?;
        let policy = self.weighing.read_policy()?;

        let (status, evidence) = match self.log[..] {
            [] => run::wrap(&self.command, self.build_dir)?,
            _ => (0, Evidence::of_files(&self.log, self.build_dir)),
        };
        let record = evidence.join(asked);
        let saved =
            (self.save.iter()).try_for_each(|path| write_whole(path, record.to_line().as_bytes()));
        let question = Question {
            what_if,
            jobs: self.jobs.map(NonZeroUsize::get),
            artifact: (!self.artifact.is_empty())
                .then(|| Reading::default().read(&self.artifact, &[], Depth::Listing)),
        };
        let report = policy.applied_to(kernfit_time::report(record, &question));
        let own_status = self.output.report(&report)?;
        saved?;
        if let Some(path) = &self.chrome_trace {
            write_whole(path, report.chrome_trace().as_bytes())?;
        }
        Ok(if status == 0 { own_status } else { status })
    }

    fn list(&self, flag: &str, text: &str) -> anyhow::Result<Vec<Target>> {
        let list = list::parse(text, self.dialect, None).context(flag.to_owned())?;
        ensure!(!list.targets.is_empty(), "{flag}: the list is empty");
        Ok(list.targets)
    }

    fn check_outputs(&self) -> anyhow::Result<()> {
        let inputs = self.log.iter().chain(&self.artifact);
        let inputs: Vec<_> = inputs.flat_map(|path| path.canonicalize()).collect();
        for path in self.save.iter().chain(&self.chrome_trace) {
            let name = path.display();
            let is_input = path.canonicalize().is_ok_and(|path| inputs.contains(&path));
            ensure!(!is_input, "{name} is an input, and is never written");
            ensure!(!path.is_dir(), "cannot write {name}: it is a folder");
            let try_folder = |file: PathBuf| tempfile::tempfile_in(file.with_file_name(""));
            file_to_replace(path)
                .and_then(|file| file.map(try_folder).transpose())
                .with_context(|| format!("cannot write {name}"))?;
        }
        Ok(())
    }
}

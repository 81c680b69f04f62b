use std::path::{Path, PathBuf};

use anyhow::Context;
use kernfit_scan::Depth;
use kernfit_unused::{
    functions::{self, FunctionsReport, Options, VersionScript, WildMatch},
    kernels::KernelsReport,
};

use crate::shared::{
    output::{Detail, Output},
    reading::{Reading, RequirementFiles},
    traces,
    weighing::Weighing,
};

/// A script that lists every export of a large library has a few megabytes.
const MOST_MEGABYTES: u64 = 100;

/// Which function variants and kernels does nothing use?
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit unused functions build-cuda build-rocm          what no configuration calls
  kernfit unused kernels some.whl --trace profile.json    what a workload did not launch")]
pub struct Args {
    #[command(subcommand)]
    question: Question,
}

#[derive(clap::Subcommand)]
enum Question {
    Functions(Functions),
    Kernels(Kernels),
}

/// The functions that no configuration calls
#[derive(clap::Args)]
#[command(after_help = "\
Build with -O0 -g: a call that was inlined leaves nothing to find.

Examples:
  kernfit unused functions build-cuda build-rocm
  kernfit unused functions tracing-on tracing-off --version-script exports.map --keep 'plugin_*'")]
struct Functions {
    /// A folder of ELF objects and archives for each configuration
    #[arg(value_name = "BUILD_DIR", required = true)]
    folders: Vec<PathBuf>,
    /// The linker version script that says what is exported; repeatable
    #[arg(long = "version-script", value_name = "FILE")]
    scripts: Vec<PathBuf>,
    /// Count the functions that match as used: a mangled or C++ name, with * and ?; repeatable
    #[arg(long, value_name = "PATTERN")]
    keep: Vec<String>,
    /// Which functions other software may call
    #[arg(
        long,
        value_enum,
        default_value = "auto",
        ignore_case = true,
        conflicts_with = "scripts"
    )]
    exports: Exports,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    weighing: Weighing,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Exports {
    /// What the linked files in the folder export; without any, all of default visibility
    Auto,
    /// All of default visibility, as for a static library
    Visible,
    /// None, as for a program
    None,
}

/// The kernels that a workload's traces show, and those that they do not
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit unused kernels some.whl --trace train.json.gz serve.json.gz
  nsys stats --report cuda_gpu_kern_sum --format csv run.nsys-rep | kernfit unused kernels .venv --trace -")]
struct Kernels {
    /// Files, folders, URLs, requirements such as torch==2.7.1, docker://IMAGE, or - for standard input
    #[arg(value_name = "INPUT", required_unless_present = "requirements")]
    paths: Vec<PathBuf>,
    /// PyTorch profiler traces, or kernel CSV files of Nsight Systems or rocprof; - is standard input
    #[arg(long = "trace", value_name = "FILE", required = true, num_args = 1..)]
    traces: Vec<PathBuf>,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    requirements: RequirementFiles,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    weighing: Weighing,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        match self.question {
            Question::Functions(args) => args.run(),
            Question::Kernels(args) => args.run(),
        }
    }
}

fn read_script(path: &Path) -> anyhow::Result<VersionScript> {
    let text = kernfit_archive::read_text_file(path, MOST_MEGABYTES)?;
    Ok(VersionScript::parse(&text)?)
}

impl Functions {
    fn run(self) -> anyhow::Result<u8> {
        let script = |path: &PathBuf| read_script(path).with_context(|| path.display().to_string());
        let options = Options {
            exports: match self.exports {
                Exports::Auto => functions::Exports::Auto,
                Exports::Visible => functions::Exports::Visible,
                Exports::None => functions::Exports::None,
            },
            scripts: self.scripts.iter().map(script).collect::<Result<_, _>>()?,
            keep: self
                .keep
                .iter()
                .map(|it| WildMatch::new(it.trim()))
                .collect(),
            all: self.detail.all,
        };
        let policy = self.weighing.read_policy()?;
        self.output
            .report(&policy.applied_to(FunctionsReport::new(&self.folders, &options)))
    }
}

impl Kernels {
    fn run(self) -> anyhow::Result<u8> {
        let policy = self.weighing.read_policy()?;
        let workload = traces::read(&self.traces)?;
        let inventory = self
            .reading
            .read(&self.paths, &self.requirements.files, Depth::Kernels);
        let report = KernelsReport::new(&inventory, &workload, self.detail.all);
        self.output.report(&policy.applied_to(report))
    }
}

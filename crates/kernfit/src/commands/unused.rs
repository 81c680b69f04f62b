//! `kernfit unused`.

use std::path::PathBuf;

use kernfit_scan::Depth;
use kernfit_unused::{
    functions::{self, FunctionsReport, Options, VersionScript, WildMatch},
    kernels::KernelsReport,
};

use super::traces;
use crate::{
    Error, ErrorKind,
    error::Classify,
    files,
    options::{Reading, Weighing},
};

/// A script that lists every export of a large library has a few megabytes.
const MOST_MEGABYTES: u64 = 100;

/// The options of [`unused_functions`].
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct UnusedFunctionsOptions {
    /// A folder of ELF objects and archives for each configuration
    #[arg(value_name = "BUILD_DIR", required = true)]
    pub folders: Vec<PathBuf>,
    /// The linker version script that says what is exported; repeatable
    #[arg(long = "version-script", value_name = "FILE")]
    pub version_scripts: Vec<PathBuf>,
    /// Count the functions that match as used: a mangled or C++ name, with * and ?; repeatable
    #[arg(long, value_name = "PATTERN")]
    pub keep: Vec<String>,
    /// Which functions other software may call
    #[arg(
        long,
        value_enum,
        default_value_t,
        ignore_case = true,
        conflicts_with = "version_scripts"
    )]
    pub exports: Exports,
    /// Show every finding and row, and not just the telling ones
    #[arg(long)]
    pub all: bool,
    /// How the findings are weighed
    #[command(flatten)]
    pub weighing: Weighing,
}

/// Which functions other software may call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Exports {
    /// What the linked files in the folder export; without any, all of default visibility
    #[default]
    Auto,
    /// All of default visibility, as for a static library
    Visible,
    /// None, as for a program
    None,
}

/// The options of [`unused_kernels`].
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct UnusedKernelsOptions {
    /// Files, folders, URLs, requirements such as torch==2.7.1, docker://IMAGE, or - for standard input
    #[arg(value_name = "INPUT", required_unless_present = "requirements")]
    pub inputs: Vec<PathBuf>,
    /// PyTorch profiler traces, or kernel CSV files of Nsight Systems, Nsight Compute or rocprof; - is standard input
    #[arg(long = "trace", value_name = "FILE", required = true, num_args = 1..)]
    pub traces: Vec<PathBuf>,
    /// Show every finding and row, and not just the telling ones
    #[arg(long)]
    pub all: bool,
    /// A requirements, project or lock file, as the environment that it would make; repeatable
    #[arg(short, long, value_name = "FILE", help_heading = "Inputs")]
    pub requirements: Vec<PathBuf>,
    /// How the inputs are read
    #[command(flatten)]
    pub reading: Reading,
    /// How the findings are weighed
    #[command(flatten)]
    pub weighing: Weighing,
}

/// The functions that no configuration calls.
pub fn unused_functions(options: &UnusedFunctionsOptions) -> Result<FunctionsReport, Error> {
    files::ensure_local(&options.folders)?;
    let script = |path: &PathBuf| {
        VersionScript::parse(&files::read_text(path, MOST_MEGABYTES)?)
            .about(ErrorKind::Input, path.display())
    };
    let question = Options {
        exports: match options.exports {
            Exports::Auto => functions::Exports::Auto,
            Exports::Visible => functions::Exports::Visible,
            Exports::None => functions::Exports::None,
        },
        scripts: options
            .version_scripts
            .iter()
            .map(script)
            .collect::<Result<_, _>>()?,
        keep: options
            .keep
            .iter()
            .map(|pattern| WildMatch::new(pattern.trim()))
            .collect(),
        all: options.all,
    };
    let policy = options.weighing.read_policy()?;
    Ok(policy.applied_to(FunctionsReport::new(&options.folders, &question)))
}

/// The kernels that a workload's traces show, and those that they do not.
pub fn unused_kernels(options: &UnusedKernelsOptions) -> Result<KernelsReport, Error> {
    let policy = options.weighing.read_policy()?;
    let workload = traces::read(&options.traces)?;
    let inventory = options
        .reading
        .read(&options.inputs, &options.requirements, Depth::Kernels)?;
    Ok(policy.applied_to(KernelsReport::new(&inventory, &workload, options.all)))
}

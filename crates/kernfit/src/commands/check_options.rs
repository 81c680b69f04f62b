//! The options of `kernfit check`.

use std::path::PathBuf;

use crate::options::{Building, Fleet, Reading, Weighing};

/// The options of [`check`](super::check).
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CheckOptions {
    /// Files, folders, URLs, requirements such as torch==2.7.1, docker://IMAGE, or - for standard input [default: the active Python environment]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// A file with one input on each line, or the output of kubectl get pods -o json, of which the images that ask for a GPU are taken; - is standard input; repeatable
    #[arg(long, value_name = "FILE", conflicts_with = "pasted")]
    pub inputs_from: Vec<PathBuf>,
    /// Show only what would change with another NVIDIA driver (580) or with one more GPU (B200), and the drivers on which everything works; repeatable
    #[arg(long, value_name = "DRIVER_OR_GPU", conflicts_with_all = ["pasted", "try_loading"])]
    pub what_if: Vec<String>,
    /// Take the GPU, the driver and the packages from a bug report's text: the output of nvidia-smi, pip list, conda list or collect_env; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["inputs", "requirements", "kernels", "traces", "expect"])]
    pub pasted: Option<PathBuf>,
    /// Count only this package, with the framework and the GPU libraries beside it; repeatable
    #[arg(long = "package", value_name = "NAME", value_delimiter = ',')]
    pub packages: Vec<String>,
    /// Count only the kernels whose demangled name holds this text; repeatable
    #[arg(long = "kernel", value_name = "TEXT")]
    pub kernels: Vec<String>,
    /// Count only the kernels that this profiler trace launched (PyTorch, Nsight Systems or rocprof); repeatable
    #[arg(long = "trace", value_name = "FILE")]
    pub traces: Vec<PathBuf>,
    /// The targets that the input should have, in any spelling [default: those of the configuration]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    pub expect: Option<String>,
    /// Also load each GPU package for real, with the environment's own Python. This runs their code
    #[arg(long = "try", conflicts_with_all = ["pasted", "requirements", "kernels", "traces"])]
    pub try_loading: bool,
    /// With --try, how long one package may take [default: 180]
    #[arg(long, value_name = "SECONDS", requires = "try_loading")]
    pub try_seconds: Option<u64>,
    /// Show every finding and row, and not just the telling ones
    #[arg(long)]
    pub all: bool,
    /// Whether the inputs are the folders of one Python, and the packages are one with all that it
    /// requires, of which most have no GPU code. A package's own start-up asks like that.
    #[arg(skip)]
    #[doc(hidden)]
    pub is_start_up: bool,
    /// Whether `fix` asks, which has advice of its own.
    #[arg(skip)]
    #[serde(skip)]
    pub(super) is_before_a_fix: bool,
    /// What decides the meaning of the list
    #[command(flatten)]
    #[serde(flatten)]
    pub building: Building,
    /// A requirements, project or lock file, as the environment that it would make; repeatable
    #[arg(short, long, value_name = "FILE", help_heading = "Inputs")]
    pub requirements: Vec<PathBuf>,
    /// How the inputs are read
    #[command(flatten)]
    #[serde(flatten)]
    pub reading: Reading,
    /// How the findings are weighed
    #[command(flatten)]
    #[serde(flatten)]
    pub weighing: Weighing,
    /// The GPUs
    #[command(flatten)]
    #[serde(flatten)]
    pub fleet: Fleet,
}

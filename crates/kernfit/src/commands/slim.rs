//! `kernfit slim`.

use std::{path::PathBuf, sync::Arc};

use kernfit_slim::{Options, Policy, SlimReport};

use crate::{
    Error, ErrorKind, Monitor,
    options::{Fleet, Weighing},
};

/// The options of [`slim`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[command(group = clap::ArgGroup::new("destination").required(true).multiple(true))]
pub struct SlimOptions {
    /// An ELF library, program or object, a static archive, a wheel, a folder or environment, or a container image: an archive, a layout, docker://NAME or -
    #[arg(value_name = "INPUT")]
    pub input: PathBuf,
    /// The file to write, or a folder to write it into; for a folder, a new or empty one; for an image, NAME.tar or a folder
    #[arg(short, long, value_name = "OUTPUT", group = "destination")]
    pub output: Option<PathBuf>,
    /// Show the saving and the GPUs given up, and write nothing
    #[arg(long, group = "destination")]
    pub dry_run: bool,
    /// Also keep the newest PTX, and amdgcnspirv, from which later GPUs compile their own code
    #[arg(long)]
    pub keep_ptx: bool,
    /// Compress the kept code with zstd, which needs NVIDIA's driver 550 or ROCm 6.2
    #[arg(long)]
    pub compress: bool,
    /// Remove all code of a CUDA source file that serves none of the GPUs, as nvprune does; otherwise its smallest piece stays
    #[arg(long)]
    pub empty_containers: bool,
    /// Also slim NVIDIA's closed code, although its licence forbids modification
    #[arg(long)]
    pub include_proprietary: bool,
    /// The platform or tag to take from a container image that has several, such as linux/arm64
    #[arg(long, value_name = "PLATFORM")]
    pub platform: Option<String>,
    /// Never use the network
    #[arg(long)]
    pub offline: bool,
    /// Shows how far the work has come, and cancels it.
    #[arg(skip)]
    #[serde(skip)]
    pub monitor: Monitor,
    /// How the findings are weighed
    #[command(flatten)]
    #[serde(flatten)]
    pub weighing: Weighing,
    /// The GPUs
    #[command(flatten)]
    #[serde(flatten)]
    pub fleet: Fleet,
}

/// Writes a copy of the input that has only the code for the GPUs. The input is never changed.
pub fn slim(options: &SlimOptions) -> Result<SlimReport, Error> {
    if options.output.is_none() && !options.dry_run {
        return Err(Error::usage("name the output, or ask for a dry run"));
    }
    let config = options
        .fleet
        .narrow_config(options.weighing.configuration.read()?)?;
    let fleet = options.fleet.whole(&config)?;
    if fleet.is_empty() {
        return Err(Error::new(
            ErrorKind::Gpu,
            "name the GPUs to keep code for, with --gpu or a [fleet] in kernfit.toml",
        ));
    }
    let job = Options {
        weighing: options.weighing.policy(&config, &fleet),
        policy: Policy {
            fleet,
            keep_ptx: options.keep_ptx,
            compress: options.compress,
            empty_containers: options.empty_containers,
        },
        output: options.output.clone().filter(|_| !options.dry_run),
        include_proprietary: options.include_proprietary,
        platform: options.platform.clone(),
        offline: options.offline,
        progress: Arc::clone(&options.monitor.progress),
    };
    let report = kernfit_slim::slim(&options.input, &job);
    options.monitor.ensure_running()?;
    report.map_err(|error| match error {
        kernfit_slim::Error::Write(cause) => {
            let place = job.output.unwrap_or_else(std::env::temp_dir);
            Error::new(
                ErrorKind::Output,
                format!("cannot write {}: {cause}", place.display()),
            )
        }
        error => Error::new(ErrorKind::Input, error),
    })
}

//! `kernfit diff`.

use std::path::PathBuf;

use kernfit_check::diff::{DiffReport, Options};
use kernfit_scan::Depth;

use crate::{
    Error,
    options::{Fleet, Reading, Weighing},
};

/// The options of [`diff`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DiffOptions {
    /// The earlier input: a file, folder, URL, requirement, docker://IMAGE or saved inventory
    #[arg(required_unless_present = "requirements")]
    pub old: Option<PathBuf>,
    /// The later one. Files of -r stand for the last one or for both
    #[arg(required_unless_present = "requirements")]
    pub new: Option<PathBuf>,
    /// Unpack all the code, and compare the kernels too
    #[arg(long)]
    pub kernels: bool,
    /// Show every finding and row, and not just the telling ones
    #[arg(long)]
    pub all: bool,
    /// A requirements file, pylock.toml or uv.lock, as the environment that it would make; repeatable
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

/// Which GPUs, kernels and bytes did the later input lose or gain?
pub fn diff(options: &DiffOptions) -> Result<DiffReport, Error> {
    let config = options
        .fleet
        .narrow_config(options.weighing.configuration.read()?)?;
    let mut gpus = options.fleet.whole(&config)?;
    let has_fleet = !gpus.is_empty();
    if !has_fleet {
        gpus = options
            .fleet
            .narrow(kernfit_target::products::one_per_architecture())?;
    }
    let depth = if options.kernels {
        Depth::Kernels
    } else {
        Depth::Verdict
    };
    let arguments = options
        .old
        .iter()
        .chain(&options.new)
        .map(|path| (vec![path.clone()], Vec::new()));
    let files = options
        .requirements
        .iter()
        .map(|path| (Vec::new(), vec![path.clone()]));
    let Ok(sides) = <[_; 2]>::try_from(Vec::from_iter(arguments.chain(files))) else {
        return Err(Error::usage(
            "diff compares two inputs; give the earlier one, and then the later one",
        ));
    };
    let [old, new] =
        sides.map(|(arguments, files)| options.reading.read(&arguments, &files, depth));
    let question = Options {
        gpus: &gpus,
        has_fleet,
        kernels: options.kernels,
        all: options.all,
    };
    let report = kernfit_check::diff::diff(&old?, &new?, question);
    Ok(options.weighing.policy(&config, &gpus).applied_to(report))
}

//! `kernfit init`.

use std::path::PathBuf;

use kernfit_config::{Config, starter};
use kernfit_scan::Depth;
use kernfit_target::{Gpu, Target, Toolkits, products};

use crate::{
    Error, ErrorKind,
    files::write_whole,
    options::{Fleet, Reading, none_here},
};

/// The options of [`init`].
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct InitOptions {
    /// A build whose targets become the list
    #[arg(value_name = "PATH")]
    pub inputs: Vec<PathBuf>,
    /// The CUDA or ROCm release that builds: 12.8, rocm6.4, or one of each
    #[arg(long, value_name = "VERSION")]
    pub toolkit: Option<Toolkits>,
    /// The file to write; - is standard output [default: kernfit.toml]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    pub force: bool,
    /// A requirements, project or lock file, as the environment that it would make; repeatable
    #[arg(short, long, value_name = "FILE", help_heading = "Inputs")]
    pub requirements: Vec<PathBuf>,
    /// How the inputs are read
    #[command(flatten)]
    pub reading: Reading,
    /// The GPUs
    #[command(flatten)]
    pub fleet: Fleet,
}

/// A first configuration.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Starter {
    /// Its text.
    pub text: String,
    /// How many GPUs its fleet has.
    pub gpus: usize,
    /// The file that it was written to. `None` for the output `-`.
    pub path: Option<PathBuf>,
}

/// Writes a first `kernfit.toml`, from named GPUs, this machine's, or an existing build.
pub fn init(options: &InitOptions) -> Result<Starter, Error> {
    let fleet = &options.fleet;
    let output = options
        .output
        .clone()
        .unwrap_or_else(|| kernfit_config::FILE_NAME.into());
    if output.exists() && !options.force {
        let message = format!(
            "{} exists; edit it, or add --force to replace it",
            output.display()
        );
        return Err(Error::new(ErrorKind::Output, message));
    }
    let inventory = options
        .reading
        .read(&options.inputs, &options.requirements, Depth::Verdict)?;
    if let Some(problem) = inventory.problem_findings().first() {
        return Err(Error::new(ErrorKind::Input, &problem.message));
    }
    let targets = fleet
        .narrow_list(
            kernfit_check::shipped_targets(&inventory)
                .into_iter()
                .collect(),
        )
        .targets;
    if !options.inputs.is_empty() && targets.is_empty() {
        let kind = fleet
            .vendor
            .map_or("GPU".to_owned(), |vendor| vendor.to_string());
        return Err(Error::usage(format!(
            "{} has no {kind} kernels to take targets from",
            inventory.subject()
        )));
    }
    let mut gpus = fleet.gpus(&Config::default())?.gpus;
    if gpus.is_empty() && targets.is_empty() {
        let found = fleet.local()?;
        if found.gpus.is_empty() {
            return Err(none_here(&found));
        }
        gpus = found.gpus;
    } else if gpus.is_empty() {
        gpus = kernfit_check::served_gpus(&inventory, fleet.narrow(typical_gpus(&targets))?);
    }
    let text = starter(&gpus, &targets, options.toolkit.unwrap_or_default());
    let path = Some(output).filter(|path| path.as_os_str() != "-");
    path.iter()
        .try_for_each(|path| write_whole(path, text.as_bytes()))?;
    Ok(Starter {
        text,
        gpus: gpus.len(),
        path,
    })
}

/// A familiar product for each architecture that `targets` names.
fn typical_gpus(targets: &[Target]) -> Vec<Gpu> {
    let is_named = |gpu: &Gpu| {
        let own = gpu.device.own_target().to_string();
        let mut names = targets.iter().map(Target::to_string);
        names.any(|name| {
            name.strip_prefix(&own)
                .is_some_and(|rest| ["", "a", "f"].contains(&rest) || rest.starts_with(':'))
        })
    };
    let familiar = |gpu: Gpu| {
        let product = products::examples(&gpu.device)
            .first()
            .and_then(|name| name.parse().ok());
        product.unwrap_or(gpu)
    };
    products::one_per_architecture()
        .into_iter()
        .filter(is_named)
        .map(familiar)
        .collect()
}

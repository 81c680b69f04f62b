use std::path::PathBuf;

use kernfit_check::diff::{Options, diff};
use kernfit_scan::Depth;

use crate::shared::{
    fleet::FleetArgs,
    output::{Detail, Output},
    reading::{Reading, RequirementFiles},
    weighing::Weighing,
};

/// Which GPUs, kernels and bytes did this release lose or gain?
#[derive(clap::Args)]
#[command(after_help = "\
Without a fleet, every known GPU architecture is compared. A lost GPU is exit status 1.

Examples:
  kernfit diff old.whl new.whl
  kernfit diff torch==2.14.0 torch==2.15.0
  kernfit diff -r old/uv.lock -r uv.lock
  kernfit diff inventory.json new.whl --format markdown     after `kernfit inspect old.whl --format json`")]
pub struct Args {
    /// The earlier input: a file, folder, URL, requirement, docker://IMAGE or saved inventory
    #[arg(required_unless_present = "requirements")]
    old: Option<PathBuf>,
    /// The later one. Files of -r stand for the last one or for both
    #[arg(required_unless_present = "requirements")]
    new: Option<PathBuf>,
    /// Unpack every image, and compare the kernels too
    #[arg(long)]
    kernels: bool,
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
    #[command(flatten)]
    fleet: FleetArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let config = self.fleet.narrow_config(self.weighing.config.read()?);
        let mut fleet = self.fleet.whole_fleet(&config)?;
        let has_fleet = !fleet.is_empty();
        if !has_fleet {
            fleet = self
                .fleet
                .narrow(kernfit_target::products::one_per_architecture());
        }
        let depth = if self.kernels {
            Depth::Kernels
        } else {
            Depth::Verdict
        };
        let arguments = self
            .old
            .into_iter()
            .chain(self.new)
            .map(|path| (vec![path], Vec::new()));
        let files = self
            .requirements
            .files
            .into_iter()
            .map(|path| (Vec::new(), vec![path]));
        let Ok(sides) = <[_; 2]>::try_from(arguments.chain(files).collect::<Vec<_>>()) else {
            anyhow::bail!("diff compares two inputs; give the earlier one, and then the later one");
        };
        let [old, new] =
            sides.map(|(arguments, files)| self.reading.read(&arguments, &files, depth));
        let options = Options {
            gpus: &fleet,
            has_fleet,
            kernels: self.kernels,
            all: self.detail.all,
        };
        let policy = self.weighing.policy(&config, &fleet);
        self.output
            .report(&policy.applied_to(diff(&old, &new, options)))
    }
}

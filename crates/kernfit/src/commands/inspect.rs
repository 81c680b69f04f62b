use std::path::PathBuf;

use kernfit_scan::{Depth, listing::Listing};

use crate::shared::{
    output::{Format, Output},
    reading::Reading,
    weighing::Weighing,
};

/// Which GPU code is in here, and where do the bytes go?
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit inspect some.whl
  kernfit inspect libtorch_cuda.so --kernels
  kernfit inspect some.whl --format json > inventory.json     stands in for the wheel in diff and check")]
pub struct Args {
    /// Wheels, libraries, device files, folders, environments, packages or images
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Unpack every image, and list the kernels by size
    #[arg(long)]
    kernels: bool,
    /// Show every file and kernel, and not just the largest
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    weighing: Weighing,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let depth = match (self.kernels, self.output.format) {
            (true, _) => Depth::Kernels,
            // A saved inventory has to hold enough for verdicts.
            (false, Format::Json) => Depth::Verdict,
            (false, _) => Depth::Listing,
        };
        let policy = self.weighing.read_policy()?;
        let inventory = self.reading.scan(&self.paths, depth);
        self.output
            .report(&policy.applied_to(Listing::new(&inventory, self.all)))
    }
}

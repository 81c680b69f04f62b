use std::path::PathBuf;

use kernfit_scan::{Depth, listing::Listing};

use crate::shared::{
    output::{Format, Output},
    reading::{Reading, RequirementFiles},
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
    /// Files, folders, URLs, requirements such as torch==2.7.1, docker://IMAGE, or - for standard input
    #[arg(value_name = "INPUT", required_unless_present = "requirements")]
    paths: Vec<PathBuf>,
    /// Unpack every image, and list the kernels by size
    #[arg(long)]
    kernels: bool,
    /// Show every file and kernel, and not just the largest
    #[arg(long)]
    all: bool,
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
        let depth = match (self.kernels, self.output.format) {
            (true, _) => Depth::Kernels,
            // A saved inventory has to hold enough for verdicts.
            (false, Format::Json) => Depth::Verdict,
            (false, _) => Depth::Listing,
        };
        let policy = self.weighing.read_policy()?;
        let inventory = self
            .reading
            .read(&self.paths, &self.requirements.files, depth);
        self.output
            .report(&policy.applied_to(Listing::new(&inventory, self.all)))
    }
}

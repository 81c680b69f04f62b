use std::path::PathBuf;

use anyhow::{Context, ensure};
use kernfit_slim::{Error, Options, Policy};

use crate::shared::{fleet::FleetArgs, output::Output, reading::with_progress, weighing::Weighing};

/// Can I have the same library with only my fleet's code?
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("destination").required(true).multiple(true),
    after_help = "\
Examples:
  kernfit slim some.whl --gpu H100 --dry-run          the saving, and the GPUs given up
  kernfit slim some.whl --gpu H100 -o dist
  kernfit slim libops.so --gpu A10 --gpu L4 --keep-ptx -o libops-slim.so
  kernfit slim .venv --gpu MI300X --rocm 7.0 --compress -o venv-slim

The input is never changed. Unless the exit status is 0, nothing is written."
)]
pub struct Args {
    /// An ELF library, program or object, a static archive, a wheel, or a folder or environment
    #[arg(value_name = "INPUT")]
    input: PathBuf,
    /// The file to write, or an existing folder to write it into; for a folder, a new or empty one
    #[arg(
        short = 'o',
        long = "output",
        value_name = "OUTPUT",
        group = "destination"
    )]
    path: Option<PathBuf>,
    /// Show the saving and the GPUs given up, and write nothing
    #[arg(long, group = "destination")]
    dry_run: bool,
    /// Also keep the newest PTX, and amdgcnspirv, from which later GPUs compile their own code
    #[arg(long)]
    keep_ptx: bool,
    /// Compress the kept images with zstd, which needs NVIDIA's driver 550 or ROCm 6.2
    #[arg(long)]
    compress: bool,
    /// Empty a CUDA container that serves none of the GPUs, as nvprune does; otherwise its smallest image stays
    #[arg(long)]
    empty_containers: bool,
    /// Also slim NVIDIA's proprietary libraries, although their licence forbids modification
    #[arg(long)]
    include_proprietary: bool,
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
        let fleet = self.fleet.whole_fleet(&config)?;
        ensure!(
            !fleet.is_empty(),
            "name the GPUs to keep code for, with --gpu or a [fleet] in kernfit.toml"
        );
        let options = Options {
            weighing: self.weighing.policy(&config, &fleet),
            policy: Policy {
                fleet,
                keep_ptx: self.keep_ptx,
                compress: self.compress,
                empty_containers: self.empty_containers,
            },
            output: self.path.filter(|_| !self.dry_run),
            include_proprietary: self.include_proprietary,
            ..Options::default()
        };
        let report = match with_progress("slimming", &options.progress, || {
            kernfit_slim::slim(&self.input, &options)
        }) {
            Err(Error::Write(cause)) => {
                let place = options.output.unwrap_or_else(std::env::temp_dir);
                return Err(cause).context(format!("cannot write {}", place.display()));
            }
            report => report?,
        };
        self.output.report(&report)
    }
}

use std::path::PathBuf;

use anyhow::{bail, ensure};
use kernfit_config::{Config, starter};
use kernfit_report::words::{self, printable};
use kernfit_scan::{Depth, gpus};
use kernfit_target::{Gpu, Target, Toolkits, products};

use crate::shared::{
    fleet::{FleetArgs, none_here},
    output::{print, write_whole},
    reading::{Reading, RequirementFiles},
    weighing::ConfigArgs,
};

/// Write a first kernfit.toml, from named GPUs, this machine's, or an existing build
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit init --gpu H100 --driver 570 --gpu MI300X
  kernfit init dist/some.whl         keeps the targets and GPUs of that build")]
pub struct Args {
    /// A build whose targets become the list
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The CUDA or ROCm release that builds: 12.8, rocm6.4, or one of each
    #[arg(long, value_name = "VERSION")]
    toolkit: Option<Toolkits>,
    /// The file to write; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = kernfit_config::FILE_NAME)]
    output: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    requirements: RequirementFiles,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    fleet: FleetArgs,
    // These flags have no effect here, but earlier releases took them.
    #[command(flatten)]
    _config: ConfigArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let name = self.output.display();
        ensure!(
            self.force || !self.output.exists(),
            "{name} exists; edit it, or add --force to replace it"
        );
        let inventory = self
            .reading
            .read(&self.paths, &self.requirements.files, Depth::Verdict);
        if let Some(problem) = inventory.problem_findings().first() {
            bail!("{}", problem.message);
        }
        let shipped = kernfit_check::shipped_targets(&inventory)
            .into_iter()
            .collect();
        let targets = self.fleet.narrow_list(shipped).targets;
        ensure!(
            self.paths.is_empty() || !targets.is_empty(),
            "{} has no {} kernels to take targets from",
            inventory.subject(),
            self.fleet
                .vendor
                .map_or("GPU".to_owned(), |it| it.to_string())
        );
        let mut fleet = self.fleet.fleet(&Config::default())?.gpus;
        if fleet.is_empty() && targets.is_empty() {
            let found = gpus::local();
            fleet = self.fleet.narrow(found.gpus.clone());
            if fleet.is_empty() {
                return Err(none_here(&found));
            }
        } else if fleet.is_empty() {
            fleet =
                kernfit_check::served_gpus(&inventory, self.fleet.narrow(typical_gpus(&targets)));
        }
        let text = starter(&fleet, &targets, self.toolkit.unwrap_or_default());
        if self.output.as_os_str() == "-" {
            print(&text)?;
        } else {
            write_whole(&self.output, text.as_bytes())?;
            let done = format!(
                "Wrote {name}, with {}. Next: kernfit plan",
                words::count(fleet.len(), "GPU")
            );
            print(&(printable(&done) + "\n"))?;
        }
        Ok(0)
    }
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

use kernfit_scan::gpus::GpuList;

use crate::shared::{fleet::Sources, output::Output, weighing::Weighing};

/// Which GPUs does kernfit know, and which are in this machine?
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit gpus 4090
  kernfit gpus sm_120
  kernfit gpus --local
  kubectl get nodes -o json | kernfit gpus --gpus-from -")]
pub struct Args {
    /// Part of a name, or a vendor, chip or architecture
    #[arg(value_name = "TEXT", conflicts_with_all = ["local", "files"])]
    text: Vec<String>,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    weighing: Weighing,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        if !self.sources.are_given() {
            return self.output.report(&GpuList::known(&self.text.join(" "))?);
        }
        let files = self
            .sources
            .files
            .iter()
            .map(|path| path.display().to_string());
        let places = files.chain(self.sources.local.then(|| "this machine".to_owned()));
        let place = kernfit_report::words::list(places);
        let found = self.sources.read()?;
        let policy = self
            .weighing
            .policy(&self.weighing.config.read()?, &found.gpus);
        self.output
            .report(&policy.applied_to(GpuList::found(found, &place)))
    }
}

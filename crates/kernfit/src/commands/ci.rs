use std::{fs::File, path::PathBuf};

use anyhow::Context;
use kernfit_ci::{Minutes, Settings, analyse};

use crate::shared::{
    fleet::FleetArgs,
    output::{Detail, Output},
    weighing::Weighing,
};

/// A job takes about 3 kB.
const MOST_MEGABYTES: u64 = 200;

/// Which GPUs does each CI job build for, and which jobs does another already cover?
///
/// Reads GitHub Actions workflows and follows their scripts, without running anything.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit ci
  kernfit ci ../project --gpu H100 --gpu MI300X       does any job build for these, or test on them?
  gh api --paginate repos/OWNER/NAME/actions/runs/RUN/jobs > jobs.json
  kernfit ci --jobs-json jobs.json                    the dearest findings first
  kernfit ci --format sarif > kernfit.sarif")]
pub struct Args {
    /// The root of a checkout
    #[arg(value_name = "REPOSITORY", default_value = ".")]
    repository: PathBuf,
    /// GitHub's JSON for the jobs of past runs, to rank findings by runner minutes; repeatable
    #[arg(long, value_name = "FILE")]
    jobs_json: Vec<PathBuf>,
    #[command(flatten)]
    weighing: Weighing,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    fleet: FleetArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let mut minutes = Minutes::default();
        for path in &self.jobs_json {
            let mut read = || {
                anyhow::Ok(minutes.read(&kernfit_archive::read_text(
                    File::open(path)?,
                    MOST_MEGABYTES,
                )?)?)
            };
            read().with_context(|| path.display().to_string())?;
        }
        let folder = self
            .repository
            .canonicalize()
            .with_context(|| self.repository.display().to_string())?;
        let config = self
            .fleet
            .narrow_config(self.weighing.config.read_near(&folder)?);
        let settings = Settings {
            fleet: self.fleet.whole_fleet(&config)?,
            minutes,
            all: self.detail.all,
        };
        let report = analyse(&self.repository, &settings)?;
        let policy = self.weighing.policy(&config, &settings.fleet);
        self.output.report(&policy.applied_to(report))
    }
}

//! `kernfit ci`.

use std::path::PathBuf;

use kernfit_ci::{CiReport, Minutes, Settings, analyse};

use crate::{
    Error, ErrorKind,
    error::Classify,
    files,
    options::{Fleet, Weighing},
};

/// A job takes about 3 kB.
const MOST_MEGABYTES: u64 = 200;

/// The options of [`ci`].
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct CiOptions {
    /// The root of a checkout [default: the current folder]
    #[arg(value_name = "REPOSITORY")]
    pub repository: Option<PathBuf>,
    /// GitHub's JSON for the jobs of past runs, to rank findings by runner minutes; repeatable
    #[arg(long, value_name = "FILE")]
    pub jobs_json: Vec<PathBuf>,
    /// Show every finding and row, and not just the telling ones
    #[arg(long)]
    pub all: bool,
    /// How the findings are weighed
    #[command(flatten)]
    pub weighing: Weighing,
    /// The GPUs
    #[command(flatten)]
    pub fleet: Fleet,
}

/// Which GPUs does each CI job build for, and which jobs does another already cover?
pub fn ci(options: &CiOptions) -> Result<CiReport, Error> {
    let mut minutes = Minutes::default();
    for path in &options.jobs_json {
        minutes
            .read(&files::read_text(path, MOST_MEGABYTES)?)
            .about(ErrorKind::Input, path.display())?;
    }
    let repository = options.repository.clone().unwrap_or_else(|| ".".into());
    let folder = repository
        .canonicalize()
        .about(ErrorKind::Input, repository.display())?;
    let config = options
        .fleet
        .narrow_config(options.weighing.configuration.read_near(&folder)?)?;
    let settings = Settings {
        fleet: options.fleet.whole(&config)?,
        minutes,
        all: options.all,
    };
    let report = analyse(&repository, &settings).of_kind(ErrorKind::Input)?;
    Ok(options
        .weighing
        .policy(&config, &settings.fleet)
        .applied_to(report))
}

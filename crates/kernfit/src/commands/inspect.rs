//! `kernfit inspect`.

use std::path::PathBuf;

use kernfit_check::Listing;
use kernfit_report::Report;
use kernfit_scan::Depth;

use crate::{
    Error,
    options::{Reading, Weighing},
};

/// The options of [`inspect`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct InspectOptions {
    /// Files, folders, URLs, requirements such as torch==2.7.1, docker://IMAGE, or - for standard input
    #[arg(value_name = "INPUT", required_unless_present = "requirements")]
    pub inputs: Vec<PathBuf>,
    /// Unpack all the code, and list the kernels by size
    #[arg(long)]
    pub kernels: bool,
    /// Show every file and kernel, and not just the largest
    #[arg(long)]
    pub all: bool,
    /// Read only what a table for people needs. That is faster, but the JSON is then not enough for a verdict.
    #[arg(skip)]
    pub is_only_shown: bool,
    /// A requirements, project or lock file, as the environment that it would make; repeatable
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
}

/// Which GPU code is in the inputs, and where do their bytes go?
pub fn inspect(options: &InspectOptions) -> Result<Listing, Error> {
    let depth = match (options.kernels, options.is_only_shown) {
        (true, _) => Depth::Kernels,
        (false, false) => Depth::Verdict,
        (false, true) => Depth::Listing,
    };
    let policy = options.weighing.read_policy()?;
    let inputs = options
        .reading
        .inputs(&options.inputs, &options.requirements, depth)?;
    let mut listing = Listing::new(&kernfit_model::combine(inputs.parts), options.all);
    listing.findings_mut().extend(inputs.notes);
    Ok(policy.applied_to(listing))
}

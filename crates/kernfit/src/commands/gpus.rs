//! `kernfit gpus`.

use kernfit_host::gpus::GpuList;

use crate::{
    Error, ErrorKind,
    error::Classify,
    options::{GpuSources, Weighing},
};

/// The options of [`gpus`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GpusOptions {
    /// Part of a name, or a vendor, chip or architecture
    #[arg(value_name = "TEXT", conflicts_with_all = ["local", "gpus_from"])]
    pub text: Vec<String>,
    /// Where to find GPUs, instead of listing the known ones
    #[command(flatten)]
    #[serde(flatten)]
    pub sources: GpuSources,
    /// How the findings are weighed
    #[command(flatten)]
    #[serde(flatten)]
    pub weighing: Weighing,
}

/// The GPUs that kernfit knows, or those that are in this machine or in some files.
pub fn gpus(options: &GpusOptions) -> Result<GpuList, Error> {
    let sources = &options.sources;
    if !sources.are_given() {
        return GpuList::known(&options.text.join(" ")).of_kind(ErrorKind::Gpu);
    }
    let files = sources
        .gpus_from
        .iter()
        .map(|path| path.display().to_string());
    let places =
        kernfit_report::words::list(files.chain(sources.local.then(|| "this machine".to_owned())));
    let found = sources.read()?;
    let policy = options
        .weighing
        .policy(&options.weighing.configuration.read()?, &found.gpus);
    Ok(policy.applied_to(GpuList::found(found, &places)))
}

//! `kernfit gpus`.

use kernfit_check::fault_finding;
use kernfit_host::gpus::{self, GpuList};
use kernfit_model::machine::Machine;
use kernfit_report::Severity;

use crate::{
    Error, ErrorKind,
    error::Classify,
    options::{GpuSources, Weighing, unnamed_faults},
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
    // The text does not show it, but a saved report describes this machine to another.
    let with_system = |machine| Machine {
        system: Some(kernfit_host::system()),
        ..machine
    };
    if !sources.are_given() {
        let mut list = GpuList::known(&options.text.join(" ")).of_kind(ErrorKind::Gpu)?;
        list.host = options
            .text
            .is_empty()
            .then(|| gpus::local().machines.pop())
            .flatten()
            .map(with_system);
        return Ok(list);
    }
    let files = sources
        .gpus_from
        .iter()
        .map(|path| path.display().to_string());
    let places =
        kernfit_report::words::list(files.chain(sources.local.then(|| "this machine".to_owned())));
    let mut found = sources.read()?;
    let host = found
        .machines
        .pop()
        .filter(|_| sources.gpus_from.is_empty());
    let named = found.gpus.iter().filter_map(|gpu| {
        Some(fault_finding(
            gpu.vendor(),
            Some(&gpu.name),
            gpu.fault.as_ref()?,
        ))
    });
    // Saving a broken machine is no failure of this command.
    let faults = Vec::from_iter(
        named
            .chain(unnamed_faults(&found))
            .map(|fault| fault.with_severity(Severity::Warning)),
    );
    found.findings.extend(faults);
    let policy = options
        .weighing
        .policy(&options.weighing.configuration.read()?, &found.gpus);
    let mut list = GpuList::found(found, &places);
    list.host = host.map(with_system);
    Ok(policy.applied_to(list))
}

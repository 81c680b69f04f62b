//! Which GPUs a command is about, and the configuration that may name them.

use std::{
    io,
    path::{Path, PathBuf},
};

use kernfit_config::Config;
use kernfit_host::gpus::{self, Found};
use kernfit_report::{Finding, Severity, rules};
use kernfit_target::{Driver, Gpu, Toolkits, Vendor, Version, list::TargetList};

use super::parsed::parsed;
use crate::{Error, ErrorKind, error::Classify, files};

/// `kubectl get nodes -o json` takes about 20 kB for each node.
const MOST_MEGABYTES: u64 = 200;

const NAME_ONE: &str = "Name one with --gpu, like --gpu H100 --driver 570, --gpu \"RTX 4090\" or --gpu gfx942; `kernfit gpus` lists them";

/// Which GPUs a command is about. Where none is named, those of the configuration count.
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[command(next_help_heading = "GPUs")]
#[serde(default)]
#[non_exhaustive]
pub struct Fleet {
    /// A GPU by product name (H100, "RTX 4090", MI300X, "Arc B580"), architecture (sm_89, gfx942) or instance type (g5.xlarge); `all` that the toolkit can build, or `current` for all that are still supported; repeatable
    #[arg(long = "gpu", value_name = "GPU", value_delimiter = ',')]
    pub gpus: Vec<String>,
    /// GPUs that are found, and not named
    #[command(flatten)]
    #[serde(flatten)]
    pub sources: GpuSources,
    /// The NVIDIA driver, as nvidia-smi shows it: 570 or 570.133.20. On a Jetson also "JetPack 6.2" or "L4T 36.4"
    #[arg(long, value_name = "VERSION")]
    pub driver: Option<Driver>,
    /// The NVIDIA driver, by the "CUDA Version" in the corner of nvidia-smi's table: 12.4
    #[arg(long, value_name = "VERSION", conflicts_with = "driver")]
    pub driver_cuda: Option<Version>,
    /// The CUDA runtime, which selects among a package's builds for several
    #[arg(long, value_name = "VERSION")]
    pub cuda: Option<Version>,
    /// The ROCm release
    #[arg(long, value_name = "VERSION")]
    pub rocm: Option<Version>,
    /// The mode of NVIDIA's container runtime on the nodes: legacy holds an image to its NVIDIA_REQUIRE_CUDA, and cdi does not
    #[arg(long, value_name = "MODE", ignore_case = true)]
    pub container_mode: Option<ContainerMode>,
    /// Keep to one vendor's GPUs and targets: nvidia, amd or intel
    #[arg(long, value_name = "VENDOR")]
    #[serde(deserialize_with = "parsed")]
    pub vendor: Option<Vendor>,
}

/// How NVIDIA's container runtime gives a container its GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ContainerMode {
    /// Through its hook, as before version 1.18 of the toolkit.
    Legacy,
    /// Through the Container Device Interface.
    Cdi,
}

/// The GPUs that one value of `--gpu` stands for. A toolkit that is named keeps `all` and `current` to its own vendor.
fn named(name: &str, toolkits: Toolkits) -> Result<Vec<Gpu>, Error> {
    let mut gpus = match name.trim().to_lowercase().as_str() {
        "all" => kernfit_plan::buildable_gpus(toolkits),
        "current" => kernfit_plan::current_gpus(),
        _ => return Ok(vec![name.parse().of_kind(ErrorKind::Gpu)?]),
    };
    gpus.retain(|gpu| toolkits == Toolkits::default() || toolkits.of(gpu.vendor()).is_some());
    Ok(gpus)
}

/// GPUs that are found, and not named.
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GpuSources {
    /// The GPUs in the saved output of nvidia-smi, rocminfo, amd-smi --json, sycl-ls, kubectl get nodes -o json, sinfo, scontrol or kernfit gpus --format json, or in a list; - is standard input; repeatable
    #[arg(long, value_name = "FILE")]
    pub gpus_from: Vec<PathBuf>,
    /// This machine's GPUs
    #[arg(long)]
    pub local: bool,
}

impl GpuSources {
    pub(crate) fn are_given(&self) -> bool {
        self.local || !self.gpus_from.is_empty()
    }

    pub(crate) fn read(&self) -> Result<Found, Error> {
        let mut found = Found::default();
        for path in &self.gpus_from {
            found.absorb(read_fleet(path)?);
        }
        if self.local {
            found.absorb(gpus::local());
        }
        Ok(found)
    }
}

fn read_fleet(path: &Path) -> Result<Found, Error> {
    let mut source = io::BufReader::new(files::open(path)?);
    let read = || -> Result<Found, Box<dyn std::error::Error>> {
        // A wheel that is named by mistake need not be read to its end.
        if kernfit_archive::text(io::BufRead::fill_buf(&mut source)?).contains('\0') {
            return Err(gpus::FleetError::NotText.into());
        }
        Ok(gpus::read_fleet(&kernfit_archive::read_text(
            source,
            MOST_MEGABYTES,
        )?)?)
    };
    read().about(ErrorKind::Input, path.display())
}

/// The findings on the cards whose model cannot be told.
pub(crate) fn unnamed_faults(found: &Found) -> impl Iterator<Item = Finding> {
    found
        .unnamed_faults
        .iter()
        .map(|(vendor, fault)| kernfit_check::fault_finding(*vendor, None, fault))
}

/// The error for a machine without a GPU, with what its search brought up.
pub(crate) fn none_here(found: &Found) -> Error {
    let causes: String = found
        .findings
        .iter()
        .cloned()
        .chain(unnamed_faults(found))
        .map(|finding| format!("\n{} {}", finding.message, finding.fix))
        .collect();
    Error::new(ErrorKind::Gpu, format!("found no GPU. {NAME_ONE}.{causes}"))
}

impl Fleet {
    /// `config` with only the fleet of `--vendor`.
    pub(crate) fn narrow_config(&self, mut config: Config) -> Result<Config, Error> {
        config.fleet = self.narrow(config.fleet)?;
        Ok(config)
    }

    pub(crate) fn names_gpus(&self) -> bool {
        !self.gpus.is_empty() || self.sources.are_given()
    }

    /// Keeps to `--vendor`, and states the versions that were given.
    pub(crate) fn narrow(&self, gpus: Vec<Gpu>) -> Result<Vec<Gpu>, Error> {
        let by_cuda = self
            .driver_cuda
            .map(Driver::for_cuda)
            .transpose()
            .about(ErrorKind::Usage, "--driver-cuda")?;
        let driver = self.driver.as_ref().or(by_cuda.as_ref());
        let wanted = gpus
            .into_iter()
            .filter(|gpu| self.vendor.is_none_or(|vendor| vendor == gpu.vendor()));
        Ok(wanted
            .map(|gpu| Gpu {
                enforces_requirements: self
                    .container_mode
                    .map(|mode| mode == ContainerMode::Legacy),
                ..gpu.with_versions(driver, self.cuda, self.rocm)
            })
            .collect())
    }

    /// A note for each stated version that is for a vendor of which `gpus` has none.
    pub(crate) fn flags_without_effect(&self, gpus: &[Gpu]) -> Vec<Finding> {
        let flags = [
            ("--driver", self.driver.is_some(), Vendor::Nvidia),
            ("--driver-cuda", self.driver_cuda.is_some(), Vendor::Nvidia),
            ("--cuda", self.cuda.is_some(), Vendor::Nvidia),
            ("--rocm", self.rocm.is_some(), Vendor::Amd),
        ];
        let is_idle = |(_, is_given, vendor): &(_, bool, Vendor)| {
            *is_given && gpus.iter().all(|gpu| gpu.vendor() != *vendor)
        };
        let finding = |(flag, _, vendor)| {
            let message = format!(
                "{flag} has no effect on this answer: it is for {vendor} GPUs, and none is being checked."
            );
            Finding::new(
                rules::RUNTIME_UNUSED,
                message,
                "Leave it out, or name such a GPU with --gpu.",
            )
            .with_severity(Severity::Note)
        };
        flags.into_iter().filter(is_idle).map(finding).collect()
    }

    pub(crate) fn narrow_list(&self, mut list: TargetList) -> TargetList {
        list.targets
            .retain(|target| self.vendor.is_none() || target.vendor() == self.vendor);
        list
    }

    /// The GPUs that the options name, or else `config`'s. Possibly none.
    pub(crate) fn gpus(&self, config: &Config) -> Result<Found, Error> {
        if !self.names_gpus() {
            return Ok(Found {
                gpus: config.fleet.clone(),
                ..Found::default()
            });
        }
        let named = self
            .gpus
            .iter()
            .map(|name| named(name, config.build.toolkits));
        let named = named.collect::<Result<Vec<_>, _>>()?.concat();
        let mut found = self.sources.read()?;
        found.gpus = self.narrow([named, found.gpus].concat())?;
        if found.gpus.is_empty() {
            return Err(none_here(&found));
        }
        let unnamed = Vec::from_iter(unnamed_faults(&found));
        found.findings.extend(unnamed);
        Ok(found)
    }

    /// This machine's GPUs. Possibly none.
    pub(crate) fn local(&self) -> Result<Found, Error> {
        let found = gpus::local();
        Ok(Found {
            gpus: self.narrow(found.gpus)?,
            ..found
        })
    }

    /// For commands that would mislead or do harm with a part of the fleet missing. Possibly none.
    pub(crate) fn whole(&self, config: &Config) -> Result<Vec<Gpu>, Error> {
        let found = self.gpus(config)?;
        match found
            .findings
            .iter()
            .find(|finding| finding.is(rules::UNKNOWN_COMPATIBILITY))
        {
            Some(gap) => Err(Error::new(
                ErrorKind::Gpu,
                format!("{} {}", gap.message, gap.fix),
            )),
            None => Ok(found.gpus.into_iter().map(Gpu::mended).collect()),
        }
    }
}

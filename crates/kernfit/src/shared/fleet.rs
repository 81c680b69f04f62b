//! Which GPUs a command is about, and the configuration that may name them.

use std::{
    fs, io,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, bail};
use kernfit_config::Config;
use kernfit_report::{Finding, Severity, rules};
use kernfit_scan::gpus::{self, Found};
use kernfit_target::{
    Driver, Gpu, GpuError, Toolkits, Vendor, Version, VersionError, list::TargetList,
};

/// `kubectl get nodes -o json` takes about 20 kB for each node.
const MOST_MEGABYTES: u64 = 200;

pub const NAME_ONE: &str = "Name one with --gpu, like --gpu H100 --driver 570, --gpu \"RTX 4090\" or --gpu gfx942; `kernfit gpus` lists them";

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "GPUs")]
pub struct FleetArgs {
    /// A GPU by product name (H100, "RTX 4090", MI300X, "Arc B580"), architecture (sm_89, gfx942) or instance type (g5.xlarge); `all` that the toolkit can build, or `current` for all that are still supported; repeatable
    #[arg(long = "gpu", value_name = "GPU", value_delimiter = ',')]
    gpus: Vec<Named>,
    #[command(flatten)]
    sources: Sources,
    /// The NVIDIA driver, as nvidia-smi shows it: 570 or 570.133.20. On a Jetson also "JetPack 6.2" or "L4T 36.4"
    #[arg(long, value_name = "VERSION")]
    driver: Option<Driver>,
    /// The NVIDIA driver, by the "CUDA Version" in the corner of nvidia-smi's table: 12.4
    #[arg(long, value_name = "VERSION", conflicts_with = "driver", value_parser = driver_for_cuda)]
    driver_cuda: Option<Driver>,
    /// The CUDA runtime, which selects among a package's builds for several
    #[arg(long, value_name = "VERSION")]
    cuda: Option<Version>,
    /// The ROCm release
    #[arg(long, value_name = "VERSION")]
    rocm: Option<Version>,
    /// Keep to one vendor's GPUs and targets: nvidia, amd or intel
    #[arg(long, value_name = "VENDOR")]
    pub vendor: Option<Vendor>,
}

/// A value of `--gpu`.
#[derive(Clone, Debug)]
enum Named {
    One(Gpu),
    All,
    Current,
}

impl FromStr for Named {
    type Err = GpuError;

    fn from_str(text: &str) -> Result<Self, GpuError> {
        match text.trim().to_lowercase().as_str() {
            "all" => Ok(Self::All),
            "current" => Ok(Self::Current),
            _ => text.parse().map(Self::One),
        }
    }
}

impl Named {
    /// A toolkit that is named keeps `all` and `current` to its own vendor.
    fn gpus(&self, toolkits: Toolkits) -> Vec<Gpu> {
        let mut gpus = match self {
            Self::One(gpu) => return vec![gpu.clone()],
            Self::All => kernfit_plan::buildable_gpus(toolkits),
            Self::Current => kernfit_plan::current_gpus(),
        };
        gpus.retain(|gpu| toolkits == Toolkits::default() || toolkits.of(gpu.vendor()).is_some());
        gpus
    }
}

fn driver_for_cuda(text: &str) -> Result<Driver, VersionError> {
    Driver::for_cuda(text.parse()?)
}

/// GPUs that are found, and not named.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Sources {
    /// The GPUs in the saved output of nvidia-smi, rocminfo, amd-smi --json, sycl-ls or kubectl get nodes -o json, or in a list; - is standard input; repeatable
    #[arg(long = "gpus-from", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// This machine's GPUs
    #[arg(long)]
    pub local: bool,
}

impl Sources {
    pub fn are_given(&self) -> bool {
        self.local || !self.files.is_empty()
    }

    pub fn read(&self) -> anyhow::Result<Found> {
        let mut found = Found::default();
        for path in &self.files {
            found.absorb(read_fleet(path).with_context(|| path.display().to_string())?);
        }
        if self.local {
            found.absorb(gpus::local());
        }
        Ok(found)
    }
}

fn read_fleet(path: &Path) -> anyhow::Result<Found> {
    let source: Box<dyn io::Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(fs::File::open(path)?),
    };
    // A wheel that is named by mistake need not be read to its end.
    let mut source = io::BufReader::new(source);
    if kernfit_archive::text(io::BufRead::fill_buf(&mut source)?).contains('\0') {
        return Err(gpus::FleetError::NotText.into());
    }
    Ok(gpus::read_fleet(&kernfit_archive::read_text(
        source,
        MOST_MEGABYTES,
    )?)?)
}

/// The error for a machine without a GPU, with what its search brought up.
pub fn none_here(found: &Found) -> anyhow::Error {
    let causes = found.findings.iter().map(|it| format!("\n{}", it.message));
    anyhow::anyhow!("found no GPU. {NAME_ONE}.{}", causes.collect::<String>())
}

impl FleetArgs {
    /// `config` with only the fleet of `--vendor`.
    pub fn narrow_config(&self, mut config: Config) -> Config {
        config.fleet = self.narrow(config.fleet);
        config
    }

    pub fn names_gpus(&self) -> bool {
        !self.gpus.is_empty() || self.sources.are_given()
    }

    /// Keeps to `--vendor`, and states the versions that were given.
    pub fn narrow(&self, gpus: Vec<Gpu>) -> Vec<Gpu> {
        let wanted = gpus
            .into_iter()
            .filter(|gpu| self.vendor.is_none_or(|it| it == gpu.vendor()));
        let driver = self.driver.as_ref().or(self.driver_cuda.as_ref());
        let stated = |gpu: Gpu| gpu.with_versions(driver, self.cuda, self.rocm);
        wanted.map(stated).collect()
    }

    /// A note for each stated version that is for a vendor of which `gpus` has none.
    pub fn flags_without_effect(&self, gpus: &[Gpu]) -> Vec<Finding> {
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

    pub fn narrow_list(&self, mut list: TargetList) -> TargetList {
        list.targets
            .retain(|it| self.vendor.is_none() || it.vendor() == self.vendor);
        list
    }

    /// The GPUs that the flags name, or else `config`'s. Possibly none.
    pub fn fleet(&self, config: &Config) -> anyhow::Result<Found> {
        let mut found = self.sources.read()?;
        if !self.names_gpus() {
            found.gpus.clone_from(&config.fleet);
            return Ok(found);
        }
        let named = self
            .gpus
            .iter()
            .flat_map(|named| named.gpus(config.build.toolkits));
        found.gpus = self.narrow(named.chain(found.gpus).collect());
        if found.gpus.is_empty() {
            return Err(none_here(&found));
        }
        Ok(found)
    }

    /// For commands that would mislead or do harm with a part of the fleet missing. Possibly none.
    pub fn whole_fleet(&self, config: &Config) -> anyhow::Result<Vec<Gpu>> {
        let found = self.fleet(config)?;
        if let Some(gap) = found
            .findings
            .iter()
            .find(|it| it.is(rules::UNKNOWN_COMPATIBILITY))
        {
            bail!("{} {}", gap.message, gap.fix);
        }
        Ok(found.gpus)
    }
}

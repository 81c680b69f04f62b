//! Reading an input once, and asking about it many times. These types hold plain text where the inner crates have types that change.

use std::{fmt, path::Path};

use kernfit_check::{Listing, PlanReport, Question, code_rows};
use kernfit_report::Finding;
use kernfit_scan::{Depth, Options};
use kernfit_target::{Verdict, list::TargetList};

use crate::{Error, ErrorKind, error::Classify};

fn texts(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

fn json(report: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(report).expect("reports have only text as keys")
}

/// A GPU, optionally with its driver or runtime.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu(kernfit_target::Gpu);

impl Gpu {
    /// By product name (`H100`, `RTX 4090`, `MI300X`) or architecture (`sm_89`, `gfx90a:xnack+`).
    pub fn named(name: &str) -> Result<Self, Error> {
        name.parse().map(Self).of_kind(ErrorKind::Gpu)
    }

    /// This machine's GPUs.
    pub fn local() -> Vec<Self> {
        kernfit_host::gpus::local()
            .gpus
            .into_iter()
            .map(Self)
            .collect()
    }

    /// States the NVIDIA driver, like `570` or `570.133.20`. Other vendors' GPUs ignore it.
    pub fn with_driver(self, version: &str) -> Result<Self, Error> {
        let driver = version.parse().of_kind(ErrorKind::Usage)?;
        Ok(Self(self.0.with_versions(Some(&driver), None, None)))
    }

    /// States the CUDA or ROCm release, whichever is this GPU's.
    pub fn with_runtime(self, version: &str) -> Result<Self, Error> {
        let version = Some(version.parse().of_kind(ErrorKind::Usage)?);
        Ok(Self(self.0.with_versions(None, version, version)))
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A `kernfit.toml`. The default is an empty one.
#[derive(Clone, Debug, Default)]
pub struct Config(kernfit_config::Config);

impl Config {
    /// Reads a `kernfit.toml`, or a `pyproject.toml` with `[tool.kernfit]`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        kernfit_config::Config::load(path.as_ref())
            .map(Self)
            .of_kind(ErrorKind::Config)
    }

    /// Reads the text of a `kernfit.toml`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let name = Path::new(kernfit_config::FILE_NAME);
        kernfit_config::Config::parse(text, name)
            .map(Self)
            .of_kind(ErrorKind::Config)
    }

    /// Its GPUs, in the file's order.
    pub fn fleet(&self) -> Vec<Gpu> {
        self.0.fleet.iter().cloned().map(Gpu).collect()
    }

    fn list(&self) -> Option<TargetList> {
        self.0
            .build
            .list()
            .expect("the list was read when the file was")
    }
}

/// The GPU code in some files.
#[derive(Clone, Debug)]
pub struct Inventory(kernfit_model::Inventory);

/// The images of one kind and target in one file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Code {
    /// The package that the file belongs to.
    pub package: String,
    /// The file's path within its package, folder or image.
    pub file: String,
    /// `sass`, `ptx`, `hsaco`, `spirv`, `zebin` and so on, as in the JSON.
    pub kind: String,
    /// Such as `sm_90a`, `compute_80` or `gfx942`.
    pub target: String,
    /// `registered`, `relocatable`, `embedded` or `loose`.
    pub placement: String,
    /// How many images there are.
    pub images: usize,
    /// What they take in the file.
    pub bytes: u64,
}

impl Inventory {
    /// Reads wheels, libraries, folders, environments, packages, images or saved inventories.
    /// It fails if any part of them cannot be read.
    pub fn read<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> Result<Self, Error> {
        let paths: Vec<_> = paths
            .into_iter()
            .map(|path| path.as_ref().to_owned())
            .collect();
        let inventory = kernfit_scan::scan(&paths, &Options::new(Depth::Verdict));
        match inventory.problem_findings().first() {
            Some(problem) => Err(Error::new(ErrorKind::Input, &problem.message)),
            None => Ok(Self(inventory)),
        }
    }

    /// What it holds, file by file.
    pub fn code(&self) -> Vec<Code> {
        let packages = self.0.packages.iter();
        let files =
            packages.flat_map(|package| package.files.iter().map(move |file| (package, file)));
        let rows = files.flat_map(|(package, file)| {
            code_rows(file).into_iter().map(|row| Code {
                package: package.name.clone(),
                file: file.name().to_owned(),
                kind: row.kind.to_string(),
                target: row.target.to_string(),
                placement: row.placement.to_string(),
                images: row.images,
                bytes: row.bytes,
            })
        });
        rows.collect()
    }

    /// What `kernfit inspect --format json` prints, which [`Self::read`] reads back.
    pub fn to_json(&self) -> String {
        json(&Listing::new(&self.0, true))
    }
}

/// How one package fares on one GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PackageResult {
    /// The package's name.
    pub name: String,
    /// Its own verdict.
    pub verdict: Verdict,
}

/// How the whole fares on one GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuResult {
    /// The GPU, by the name that was given.
    pub gpu: String,
    /// The overall verdict.
    pub verdict: Verdict,
    /// The lowest NVIDIA driver or ROCm release that loads its code.
    pub min_driver: Option<String>,
    /// The worst first.
    pub packages: Vec<PackageResult>,
}

/// Verdicts, and the findings behind them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// One for each GPU, in the order given.
    pub results: Vec<GpuResult>,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// The program's exit status: 0 nothing wrong, 1 an error finding, 3 undecided.
    pub status: u8,
    /// What the program prints with `--format json`.
    pub json: String,
}

impl Report {
    fn of(report: &impl kernfit_report::Report, results: &[kernfit_check::GpuResult]) -> Self {
        let package = |judged: &kernfit_check::PackageResult| PackageResult {
            name: judged.name.clone(),
            verdict: judged.verdict,
        };
        let result = |judged: &kernfit_check::GpuResult| GpuResult {
            gpu: judged.gpu.clone(),
            verdict: judged.verdict,
            min_driver: judged.min_driver.clone(),
            packages: judged.packages.iter().map(package).collect(),
        };
        Self {
            results: results.iter().map(result).collect(),
            findings: report.findings().to_vec(),
            status: report.status(),
            json: json(report),
        }
    }
}

fn inner(gpus: &[Gpu]) -> Vec<kernfit_target::Gpu> {
    gpus.iter().map(|gpu| gpu.0.clone()).collect()
}

/// Judges `inventory` for each of `gpus`, and against `config`'s list, budget and allowances.
pub fn check(inventory: &Inventory, gpus: &[Gpu], config: &Config) -> Report {
    let question = Question {
        gpus: inner(gpus),
        expected: config.list(),
        config: config.0.clone(),
        ..Question::default()
    };
    let mut stacks = kernfit_model::stacks(vec![inventory.0.clone()]);
    for stack in stacks
        .iter_mut()
        .filter(|_| gpus.iter().any(|gpu| gpu.0.is_local))
    {
        stack.host = kernfit_host::host_of(
            &mut stack.inventory,
            &question.gpus,
            None,
            &Options::new(Depth::Verdict),
        );
    }
    let report = crate::commands::judged(&stacks, &question, Some(Default::default()), |_| {
        Default::default()
    });
    let report = question.policy(false).applied_to(report);
    Report::of(&report, &report.results)
}

/// What one component is built for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Component {
    /// Its name in the configuration.
    pub name: String,
    /// Whether any target is left for it.
    pub enabled: bool,
    /// Its own list.
    pub targets: Vec<String>,
    /// Why it is off, or why its list is not the whole one.
    pub reason: Option<String>,
}

/// Which targets to build.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// Spelt like `sm_90a`, `compute_90` and `gfx942:xnack+`.
    pub targets: Vec<String>,
    /// In the configuration's order.
    pub components: Vec<Component>,
    /// The verdicts that a build of the list would get, and what is wrong with it.
    pub report: Report,
}

/// Takes `config`'s list, or else plans one for `gpus`, and filters it for each component.
pub fn plan(gpus: &[Gpu], config: &Config) -> Plan {
    let gpus = inner(gpus);
    let plan = kernfit_plan::plan(&gpus, config.list().as_ref(), &config.0);
    let policy = kernfit_config::Policy::new(&config.0, &gpus, false);
    let report = policy.applied_to(PlanReport::new(&plan, &gpus, true));
    let component = |planned: &kernfit_plan::ComponentPlan| Component {
        name: planned.name.clone(),
        enabled: planned.enabled,
        targets: texts(&planned.targets),
        reason: planned.reason.clone(),
    };
    Plan {
        targets: texts(&plan.targets),
        components: plan.components.iter().map(component).collect(),
        report: Report::of(&report, &report.results),
    }
}

//! The one command that mends what `check` found. It comes from the catalogue, and needs no network.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use kernfit_report::{
    Finding, Severity,
    rules::{self, Rule},
    words,
};
use kernfit_scan::{Depth, Input, InputKind, Inventory, Package, PackageKind, canonical};
use kernfit_target::{Device, Gpu, Vendor, Version, nvidia};
use regex_lite::Regex;

use crate::{
    FindReport, Installer, Pin, Question, Reader, catalogue, find, pasted::Pasted,
    search::source::Source, wanted::Wanted,
};

/// The errors that another release of a package may mend, where the package itself is unfit.
const UNFIT: [Rule; 8] = [
    rules::NO_CODE_FOR_GPU,
    rules::DRIVER_TOO_OLD,
    rules::PTX_TOO_NEW,
    rules::WRONG_VENDOR,
    rules::NO_GPU_CODE,
    rules::CPU_ONLY_BUILD,
    rules::COMPILER_DROPPED_GPU,
    rules::COMPILER_TOO_NEW,
];
/// And where it does not fit the packages beside it.
const MISMATCHED: [Rule; 4] = [
    rules::REQUIREMENT_CONFLICT,
    rules::SYMBOL_MISSING,
    rules::LIBRARY_MISSING,
    rules::COMPILER_TOO_OLD,
];
/// A longer list of GPUs is no command that anybody would paste.
const MOST_GPUS: usize = 6;
const LOOK_FOR_ONE: &str = "This command searches the package index for a release that works.";

/// Gives each error of `findings` that other releases would mend the command that installs those,
/// and writes every command for the installer of the environment that was checked.
pub fn add_commands(
    findings: &mut [Finding],
    inventory: &Inventory,
    gpus: &[Gpu],
    arguments: Arguments<'_>,
) {
    // A saved inventory names the folder that it was made of, which may be on another machine.
    let is_here = |input: &&Input| {
        input.kind == InputKind::Environment
            && !input.is_requested
            && arguments
                .inputs
                .iter()
                .any(|path| *path == Path::new(&input.path))
    };
    let environment = inventory.inputs.first().filter(is_here);
    let is_requested = inventory
        .inputs
        .iter()
        .any(|input| input.is_requested || input.kind == InputKind::Package);
    let host = Host {
        installer: match (environment, arguments.installing) {
            (Some(input), _) => Installer::of(Path::new(&input.path)),
            (None, Some(installing)) if is_requested => Installer::default().with(installing),
            _ => Installer::default(),
        },
        fleet_files: arguments.fleet_files.to_vec(),
        ..Host::of(inventory)
    };
    add(findings, inventory, gpus, host);
}

/// What the command that is being answered was given.
#[derive(Clone, Copy, Default)]
pub struct Arguments<'a> {
    /// Its inputs.
    pub inputs: &'a [PathBuf],
    /// The files that the GPUs came from, if all did.
    pub fleet_files: &'a [PathBuf],
    /// How its requirements would be installed, if it has any.
    pub installing: Option<&'a kernfit_remote::Installing>,
}

/// Like [`add_commands`], for the environment of a pasted text, which says more than its files do.
pub fn add_commands_for(
    findings: &mut [Finding],
    inventory: &Inventory,
    gpus: &[Gpu],
    pasted: &Pasted,
) {
    let system = ["linux", "windows"]
        .into_iter()
        .find(|system| *system == pasted.platform);
    add(
        findings,
        inventory,
        gpus,
        Host {
            python: pasted.python.clone(),
            system,
            ..Host::default()
        },
    );
}

/// What an environment's wheels are for.
#[derive(Default)]
struct Host {
    installer: Installer,
    /// The files that list its GPUs.
    fleet_files: Vec<PathBuf>,
    python: Option<String>,
    system: Option<&'static str>,
}

impl Host {
    /// By the names and the formats of its files.
    fn of(inventory: &Inventory) -> Self {
        static TAG: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:python3\.|cpython-3|[.-]cp3)(\d{1,2})\b").expect("the pattern is valid")
        });
        // The catalogue's wheels stand in for those of any Python.
        let binaries = || {
            inventory
                .all_packages()
                .flat_map(|package| &package.binaries)
        };
        let were_read = binaries().filter(|binary| binary.links.exports.is_some());
        let mut paths = were_read
            .map(|binary| &binary.path)
            .chain(inventory.inputs.iter().map(|input| &input.path));
        Self {
            python: paths.find_map(|path| Some(format!("3.{}", &TAG.captures(path)?[1]))),
            system: binaries().next().map_or(Some("linux"), |binary| {
                match (&*binary.format, &*binary.machine) {
                    ("elf", "x86_64") => Some("linux"),
                    ("pe", "x86_64") => Some("windows"),
                    _ => None,
                }
            }),
            ..Self::default()
        }
    }
}

fn add(findings: &mut [Finding], inventory: &Inventory, gpus: &[Gpu], host: Host) {
    let installer = &host.installer;
    let is_mendable = |finding: &Finding| {
        // A library that is merely absent already has the command that installs it.
        let has_its_command = finding.is(rules::LIBRARY_MISSING) && finding.command.is_some();
        finding.severity == Severity::Error
            && finding.follows != Some(rules::IMAGE_REQUIREMENT_UNMET.name)
            && finding.follows != Some(rules::WRONG_HOST.name)
            && UNFIT
                .iter()
                .chain(&MISMATCHED)
                .any(|rule| finding.is(*rule))
            && !has_its_command
    };
    for finding in findings.iter_mut() {
        if let Some(command) = &finding.command {
            let command = installer.adapt(command);
            finding.set_fix(finding.advice().to_owned(), &command);
        }
    }
    // No one set of packages serves the GPUs of two vendors.
    for vendor in Vendor::ALL {
        let gpus: Vec<_> = gpus
            .iter()
            .filter(|gpu| gpu.vendor() == vendor)
            .cloned()
            .collect();
        let is_theirs = |finding: &Finding| {
            gpus.iter()
                .any(|gpu| finding.gpu.as_ref() == Some(&gpu.name))
        };
        let errors: Vec<_> = findings
            .iter_mut()
            .filter(|finding| is_mendable(finding) && is_theirs(finding))
            .collect();
        let case = Case::new(
            &Vec::from_iter(errors.iter().map(|error| &**error)),
            inventory,
            &gpus,
            &host,
        );
        let Some(remedy) = case.and_then(|case| case.remedy(installer)) else {
            continue;
        };
        for error in errors {
            let advice = remedy
                .advice
                .clone()
                .unwrap_or_else(|| format!("{} {LOOK_FOR_ONE}", error.advice()));
            error.set_fix(advice, &remedy.command);
        }
    }
}

struct Remedy {
    /// `None` where the command only looks for releases, and the finding's own advice stays.
    advice: Option<String>,
    command: String,
}

/// The packages that have to move, in one input.
struct Case<'a> {
    host: &'a Host,
    gpus: &'a [Gpu],
    /// The frameworks first.
    tied: Vec<&'a Package>,
    culprits: BTreeSet<String>,
    is_unfit: bool,
}

impl<'a> Case<'a> {
    fn new(
        errors: &[&Finding],
        inventory: &'a Inventory,
        gpus: &'a [Gpu],
        host: &'a Host,
    ) -> Option<Self> {
        let installable = || {
            inventory
                .all_packages()
                .filter(|package| matches!(package.kind, PackageKind::Python | PackageKind::Conda))
        };
        let is_named_by = |package: &Package, error: &Finding| match &error.package {
            Some(name) => *name == package.name,
            None => {
                package.framework().is_some()
                    || (package.has_own_kernels() && !package.vendor_dependency)
            }
        };
        let mut tied: Vec<_> = installable()
            .filter(|package| errors.iter().any(|error| is_named_by(package, error)))
            .collect();
        let culprits = tied
            .iter()
            .map(|package| canonical(&package.name))
            .collect();
        let is_compiled = |package: &Package| {
            let is_pure_python = package.binaries.is_empty() && package.files.is_empty();
            !is_pure_python && !package.vendor_dependency
        };
        let binds = |user: &Package, used: &Package| {
            let is_pinned = user.requirements.iter().any(|required| {
                used.answers_to(&required.name) && required.versions.starts_with("==")
            });
            is_compiled(user)
                && user.site == used.site
                && user.requires(used)
                && (is_pinned || used.framework().is_some() && user.uses_torch)
        };
        loop {
            let is_tied = |other: &&Package| {
                tied.iter().all(|known| !std::ptr::eq(*known, *other))
                    && tied.iter().any(|known| {
                        binds(other, known) || (other.framework().is_some() && binds(known, other))
                    })
            };
            let Some(more) = installable().find(is_tied) else {
                break;
            };
            tied.push(more);
        }
        // A library comes with the package that pins it, itself or through a toolkit's metapackage.
        let users = Vec::from_iter(tied.iter().copied().filter(|package| is_compiled(package)));
        tied.retain(|library| {
            let is_pinned = users.iter().any(|user| binds(user, library));
            let is_indirect = !users.is_empty() && !users.iter().any(|user| user.requires(library));
            !(library.vendor_dependency && (is_pinned || is_indirect))
        });
        tied.sort_by_key(|package| package.framework().is_none());
        let is_unfit = errors
            .iter()
            .any(|error| error.follows.is_none() && UNFIT.iter().any(|rule| error.is(*rule)));
        let is_one_environment = tied
            .iter()
            .all(|package| package.site == tied[0].site && package.artifact.is_none());
        let are_named = tied
            .iter()
            .all(|package| words::is_a_package(&package.name));
        (!tied.is_empty() && is_one_environment && are_named).then_some(Self {
            host,
            gpus,
            tied,
            culprits,
            is_unfit,
        })
    }

    fn remedy(&self, installer: &Installer) -> Option<Remedy> {
        if self
            .tied
            .iter()
            .any(|package| package.kind == PackageKind::Conda)
        {
            return self.for_conda(installer);
        }
        let (covered, others): (Vec<&Package>, Vec<&Package>) = self
            .tied
            .iter()
            .partition(|package| catalogue::covers(&canonical(&package.name)));
        let is_answerable = others.is_empty() && !covered.is_empty();
        // Other packages are built for the framework that is there, so it stays if it can.
        let keeping = (!self.is_unfit).then_some(true).into_iter().chain([false]);
        let mut reports = keeping
            .filter(|_| is_answerable)
            .filter_map(|keeps| self.ask(keeps, installer));
        reports
            .next()
            .map(|report| self.installing(&report, installer))
            .or_else(|| {
                let mut majors = catalogue::CUDA_MAJORS
                    .into_iter()
                    .filter(|_| is_answerable && self.is_unfit);
                majors.find_map(|major| self.swapping(major, installer))
            })
            .or_else(|| self.asking_find())
    }

    /// Replaces the packages that are named after one CUDA release by those for `major`.
    fn swapping(&self, major: u32, installer: &Installer) -> Option<Remedy> {
        let (mut replaced, mut wanted) = (Vec::new(), Vec::new());
        for name in self.tied.iter().map(|package| canonical(&package.name)) {
            let other = catalogue::for_other_cuda(&name, major);
            wanted.push(Wanted::any_release_of(other.as_ref().unwrap_or(&name)));
            replaced.extend(other.map(|_| name));
        }
        replaced.first()?;
        let report = self.answer(wanted, installer)?;
        // Both own the same files, so the old one has to go first.
        let removal = installer.adapt(&format!("pip uninstall -y {}", replaced.join(" ")));
        Some(Remedy {
            advice: Some(format!(
                "Replace {} with the same for CUDA {major}.",
                words::some_of(&replaced, 3)
            )),
            command: format!("{removal} && {}", report.install?),
        })
    }

    fn ask(&self, keeps_frameworks: bool, installer: &Installer) -> Option<FindReport> {
        let wanted = |package: &&Package| match (&package.version, package.framework()) {
            (Some(version), Some(_)) if keeps_frameworks => {
                format!("{}=={version}", package.name).parse().ok()
            }
            _ => Some(Wanted::any_release_of(&package.name)),
        };
        self.answer(
            self.tied.iter().map(wanted).collect::<Option<_>>()?,
            installer,
        )
    }

    fn answer(&self, wanted: Vec<Wanted>, installer: &Installer) -> Option<FindReport> {
        let mut question = Question::about(wanted, self.gpus, self.host.system);
        (question.python, question.installer) = (self.host.python.clone(), installer.clone());
        let mut options = kernfit_remote::Options::new(Depth::Verdict).without_cache();
        options.offline = true;
        let report = find::answer(
            &question,
            &Source::Catalogue(question.python.clone()),
            &Reader::new(options, true, None),
        )
        .ok()?;
        // The catalogue may know less than the files themselves showed.
        report
            .pins
            .iter()
            .any(|pin| self.installed(pin) != Some(&pin.version))
            .then_some(report)
    }

    fn installed(&self, pin: &Pin) -> Option<&String> {
        let mut packages = self.tied.iter();
        packages
            .find(|package| canonical(&package.name) == pin.name)?
            .version
            .as_ref()
    }

    fn installing(&self, report: &FindReport, installer: &Installer) -> Remedy {
        let mut command = report.install.clone().unwrap_or_default();
        // To an installer, 2.7.1+cpu is 2.7.1 already.
        let is_another_build = |pin: &&Pin| {
            self.installed(pin)
                .is_some_and(|own| own.starts_with(&format!("{}+", pin.version)))
        };
        if report.pins.iter().any(|pin| is_another_build(&pin)) {
            let install = installer.pip("install");
            command = command.replacen(&install, &format!("{install} --force-reinstall"), 1);
        }
        let moved = report
            .pins
            .iter()
            .filter(|pin| self.installed(pin) != Some(&pin.version));
        let moved = words::some_of(moved.map(|pin| format!("{} {}", pin.name, pin.version)), 3);
        let advice = match report.index {
            Some(_) => {
                format!("Install {moved}, whose publisher declares support for this hardware.")
            }
            None if self.is_unfit => {
                format!("Install {moved}, the newest that kernfit knows to work here.")
            }
            None => format!("Install {moved}, so that the packages fit together."),
        };
        Remedy {
            advice: Some(advice),
            command,
        }
    }

    fn asking_find(&self) -> Option<Remedy> {
        let mut arguments: Vec<_> = self
            .tied
            .iter()
            .map(|package| match (&package.version, package.framework()) {
                (Some(version), Some(_))
                    if !self.is_unfit
                        && !self.culprits.contains(&canonical(&package.name))
                        && !version.contains('+') =>
                {
                    format!("{}=={version}", package.name)
                }
                _ => package.name.clone(),
            })
            .collect();
        if !self.host.fleet_files.is_empty() {
            let files = self.host.fleet_files.iter();
            arguments.extend(
                files.flat_map(|file| ["--gpus-from".to_owned(), file.display().to_string()]),
            );
            arguments.extend([
                "--vendor".to_owned(),
                self.gpus[0].vendor().to_string().to_lowercase(),
            ]);
        } else if !self.gpus.iter().all(|gpu| gpu.is_local) {
            let names = self.gpus.iter().map(|gpu| match gpu.name.parse::<Gpu>() {
                Ok(named) if named.device.own_target() == gpu.device.own_target() => {
                    gpu.name.clone()
                }
                _ => gpu.device.own_target().to_string(),
            });
            let names = BTreeSet::from_iter(names);
            let gpus = (names.len() <= MOST_GPUS).then_some(names)?;
            arguments.extend(gpus.into_iter().flat_map(|name| ["--gpu".to_owned(), name]));
            let drivers = self.gpus.iter().filter_map(|gpu| match &gpu.device {
                Device::Nvidia { driver, .. } => driver.as_ref(),
                _ => None,
            });
            // The one driver that the line can state must know every GPU in it.
            let architectures = self.gpus.iter().filter_map(|gpu| {
                gpu.device
                    .own_target()
                    .cuda_arch()?
                    .capability
                    .architecture()
            });
            let least = architectures
                .filter_map(|architecture| architecture.first_driver())
                .max();
            let drivers = drivers.filter(|driver| Some(driver.version().major) >= least);
            let oldest = drivers.min_by_key(|driver| driver.version());
            arguments.extend(
                oldest
                    .into_iter()
                    .flat_map(|driver| ["--driver".to_owned(), driver.to_string()]),
            );
        }
        Some(Remedy {
            advice: None,
            command: self.host.installer.find(&arguments),
        })
    }

    /// conda-forge builds each release for several CUDA releases, and `cuda-version` chooses among them.
    fn for_conda(&self, installer: &Installer) -> Option<Remedy> {
        let (mut lowest, mut below) = (None, None::<Version>);
        for gpu in self.gpus {
            let Device::Nvidia { capability, .. } = gpu.device else {
                return None;
            };
            let architecture = capability.architecture()?;
            let driver_knows = gpu
                .device
                .loader_version()
                .and_then(|driver| nvidia::toolkit_for_driver(driver.major));
            let past_the_driver = driver_knows
                .map(|toolkit| Version::new(toolkit.version.major, toolkit.version.minor + 1));
            lowest = lowest.max(Some(architecture.first_toolkit));
            below = [below, architecture.dropped_in, past_the_driver]
                .into_iter()
                .flatten()
                .min();
        }
        let lowest =
            lowest.filter(|lowest| self.is_unfit && below.is_none_or(|below| *lowest < below))?;
        let bound = format!(
            "cuda-version>={lowest}{}",
            below.map_or(String::new(), |below| format!(",<{below}"))
        );
        let named = self
            .tied
            .iter()
            .filter(|package| package.kind == PackageKind::Conda && package.has_own_kernels());
        let specifications: Vec<_> = named
            .map(|package| package.name.clone())
            .chain([bound])
            .collect();
        Some(Remedy {
            advice: Some("Have conda choose the builds for a CUDA release that suits this GPU and its driver, and then check again.".to_owned()),
            command: installer.conda(&specifications),
        })
    }
}

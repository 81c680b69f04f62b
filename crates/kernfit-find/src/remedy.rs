//! The releases that mend what `check` found. They come from the catalogue, which needs no network.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use itertools::Itertools;
use kernfit_catalogue::{self as catalogue, Reader};
use kernfit_check::Remedy;
use kernfit_judge::{Action, Cause, Graph, Member, Misfit, PackageId, Problem};
use kernfit_model::{PackageKind, Requirement};
use kernfit_report::words;
use kernfit_scan::Depth;
use kernfit_target::{Device, Gpu, Version};

use crate::{FindReport, Pin, Question, find, search::source::Source};

/// A longer list of GPUs or packages is no command that anybody would paste.
const MOST_GPUS: usize = 6;
const MOST_PACKAGES: usize = 30;

/// What the command that is being answered says, beyond the stack itself.
#[derive(Clone, Copy, Default)]
pub struct Setting<'a> {
    /// The files that the GPUs came from, if all did.
    pub fleet_files: &'a [PathBuf],
    /// The Python for packages that are not installed, such as `3.12`.
    pub python: Option<&'a str>,
    /// The system, where the stack's files do not show it.
    pub platform: Option<&'a str>,
}

/// The other releases that mend `errors` on `gpus`, which are of one vendor.
pub fn remedy<'a>(
    graph: &Graph,
    gpus: &[Gpu],
    errors: &[&Cause<'a>],
    setting: Setting<'_>,
) -> Option<Remedy> {
    let at_fault = |error: &&Cause<'a>| match error.problem {
        Problem::Compiler { owner, .. } => Some(owner),
        _ => error.package,
    };
    let mut culprits = errors.iter().filter_map(at_fault).collect_vec();
    if errors.iter().any(|error| error.package.is_none()) {
        let decides =
            |one: &&Member| one.framework.is_some() || (one.has_own_kernels && !one.is_helper());
        culprits.extend(graph.members().iter().filter(decides));
    }
    let culprits = culprits.iter().map(|culprit| culprit.id).collect();
    let tied = tied_to(&culprits, graph);
    let site = &tied.first().filter(|_| tied.len() <= MOST_PACKAGES)?.site;
    let is_one_environment = tied
        .iter()
        .all(|package| package.site == *site && package.artifact.is_none());
    let is_unfit = errors
        .iter()
        .any(|error| error.follows.is_none() && error.misfit() == Some(Misfit::Hardware));
    let case = Case {
        graph,
        setting,
        gpus,
        tied,
        culprits,
        is_unfit,
    };
    is_one_environment.then(|| case.remedy())?
}

/// `culprits`, and the packages that have to move with them. The frameworks come first.
fn tied_to<'a>(culprits: &BTreeSet<PackageId>, graph: &'a Graph) -> Vec<&'a Member> {
    let is_compiled = |package: &Member| {
        !(package.is_helper() || package.binaries.is_empty() && package.files.is_empty())
    };
    let binds = |user: &Member, used: &Member| {
        let is_bound =
            graph.pins(user, used) || (used.framework.is_some() && graph.requires(user, used));
        is_bound && is_compiled(user) && user.site == used.site
    };
    let mut waiting = Vec::from_iter(culprits.iter().map(|id| graph.member(*id)));
    let mut tied = BTreeMap::new();
    while let Some(known) = waiting.pop() {
        if known.is_installable() && tied.insert(known.id, known).is_none() {
            let users = graph.users(known).filter(|(user, _)| binds(user, known));
            let frameworks = graph
                .needs(known)
                .filter(|(used, _)| used.framework.is_some() && binds(known, used));
            waiting.extend(users.chain(frameworks).map(|(other, _)| other));
        }
    }
    // A library comes with the package that pins it, itself or through a toolkit's metapackage.
    let has_users = tied.values().any(|package| is_compiled(package));
    let comes_by_itself = |library: &Member| {
        let users = graph.users(library).map(|(user, _)| user);
        let direct = users
            .filter(|user| {
                tied.contains_key(&user.id) && is_compiled(user) && graph.requires(user, library)
            })
            .collect_vec();
        library.is_helper()
            && has_users
            && (direct.is_empty() || direct.iter().any(|user| binds(user, library)))
    };
    let order = |package: &&Member| (package.framework.is_none(), !culprits.contains(&package.id));
    let named = tied.values().copied().filter(|one| !comes_by_itself(one));
    named.sorted_by_key(order).collect()
}

/// The packages that have to move, in one environment.
struct Case<'a> {
    graph: &'a Graph,
    setting: Setting<'a>,
    gpus: &'a [Gpu],
    tied: Vec<&'a Member>,
    culprits: BTreeSet<PackageId>,
    is_unfit: bool,
}

impl Case<'_> {
    fn remedy(&self) -> Option<Remedy> {
        if self
            .tied
            .iter()
            .any(|package| package.kind == PackageKind::Conda)
        {
            return self.for_conda();
        }
        let is_covered = self
            .tied
            .iter()
            .all(|package| catalogue::covers(&package.canonical));
        is_covered
            .then(|| self.by_the_catalogue())
            .flatten()
            .or_else(|| self.asking_find())
    }

    fn by_the_catalogue(&self) -> Option<Remedy> {
        // Other packages are built for the framework that is there, so it stays if it can.
        let mut keeping = (!self.is_unfit).then_some(true).into_iter().chain([false]);
        let mut majors = catalogue::CUDA_MAJORS.into_iter().filter(|_| self.is_unfit);
        let report = keeping.find_map(|keeps| self.ask(keeps));
        report
            .map(|report| self.installing(report))
            .or_else(|| majors.find_map(|major| self.swapping(major)))
    }

    /// Replaces the packages that are named after one CUDA release by those for `major`.
    fn swapping(&self, major: u32) -> Option<Remedy> {
        let (mut replaced, mut wanted) = (Vec::new(), Vec::new());
        for name in self.tied.iter().map(|package| &package.canonical) {
            let other = catalogue::for_other_cuda(name, major);
            wanted.push(Requirement::any(other.as_ref().unwrap_or(name)));
            replaced.extend(other.map(|_| name.clone()));
        }
        replaced.first()?;
        let advice = format!(
            "Replace {} with the same for CUDA {major}.",
            words::some_of(&replaced, 3)
        );
        // Both own the same files, so the old one has to go first.
        let actions = [vec![Action::Remove(replaced)], self.answer(wanted)?.actions].concat();
        Some(Remedy {
            advice: Some(advice),
            actions,
        })
    }

    fn ask(&self, keeps_frameworks: bool) -> Option<FindReport> {
        let wanted = |package: &&Member| match &package.version {
            Some(version) if keeps_frameworks && package.framework.is_some() => {
                format!("{}=={version}", package.name).parse().ok()
            }
            _ => Some(Requirement::any(&package.name)),
        };
        self.answer(self.tied.iter().map(wanted).collect::<Option<_>>()?)
    }

    fn answer(&self, wanted: Vec<Requirement>) -> Option<FindReport> {
        let binary = self.graph.held().next().map(|held| held.binary);
        let built_for = binary.map(|binary| (&*binary.format, &*binary.machine));
        let system = match (self.setting.platform, built_for) {
            (Some("linux"), _) | (None, None | Some(("elf", "x86_64"))) => Some("linux"),
            (Some("windows"), _) | (None, Some(("pe", "x86_64"))) => Some("windows"),
            _ => None,
        };
        let mut question = Question::about(wanted, self.gpus, system);
        let own = self
            .tied
            .iter()
            .find_map(|package| package.python.as_deref());
        let stated = self
            .setting
            .python
            .filter(|_| own.is_none() || self.tied[0].site.is_none());
        question.python = stated.or(own).map(str::to_owned);
        let mut options = kernfit_packaging::Options::new(Depth::Verdict).without_cache();
        options.offline = true;
        let source = Source::Catalogue(question.python.clone());
        let report = find::answer(&question, &source, &Reader::new(options, true, None)).ok()?;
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
            .find(|package| package.canonical == pin.name)?
            .version
            .as_ref()
    }

    fn installing(&self, mut report: FindReport) -> Remedy {
        // To an installer, 2.7.1+cpu is 2.7.1 already.
        let is_another_build = |pin: &Pin| {
            self.installed(pin)
                .is_some_and(|own| own.starts_with(&format!("{}+", pin.version)))
        };
        if let [
            Action::Install {
                replaces_a_build, ..
            },
        ] = &mut report.actions[..]
        {
            *replaces_a_build = report.pins.iter().any(is_another_build);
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
            actions: report.actions,
        }
    }

    fn asking_find(&self) -> Option<Remedy> {
        let stays = |package: &Member| {
            package.framework.is_some() && !self.is_unfit && !self.culprits.contains(&package.id)
        };
        let wanted = |package: &&Member| match &package.version {
            Some(version) if stays(package) && !version.contains('+') => {
                format!("{}=={version}", package.name)
            }
            _ => package.name.clone(),
        };
        let search = Action::Search(self.tied.iter().map(wanted).collect(), self.flags()?);
        Some(Remedy {
            advice: None,
            actions: vec![search],
        })
    }

    /// Those that name the same GPUs and the same Python to `find`.
    fn flags(&self) -> Option<Vec<String>> {
        let mut arguments = Vec::new();
        if !self.setting.fleet_files.is_empty() {
            let files = self.setting.fleet_files.iter();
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
        if let Some(python) = self.setting.python {
            arguments.extend(["--python".to_owned(), python.to_owned()]);
        }
        Some(arguments)
    }

    /// conda-forge builds each release for several CUDA releases, and `cuda-version` chooses among them.
    fn for_conda(&self) -> Option<Remedy> {
        let (mut lowest, mut below) = (None, None::<Version>);
        for gpu in self.gpus {
            let Device::Nvidia { capability, .. } = gpu.device else {
                return None;
            };
            let architecture = capability.architecture()?;
            let driver_knows = gpu.device.newest_cuda();
            let past_the_driver = driver_knows.map(|cuda| Version::new(cuda.major, cuda.minor + 1));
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
            .filter(|package| package.kind == PackageKind::Conda && package.has_own_kernels);
        let specifications: Vec<_> = named
            .map(|package| package.name.clone())
            .chain([bound])
            .collect();
        Some(Remedy {
            advice: Some("Have conda choose the builds for a CUDA release that suits this GPU and its driver, and then check again.".to_owned()),
            actions: vec![Action::InstallWithConda(specifications)],
        })
    }
}

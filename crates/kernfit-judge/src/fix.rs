//! What mends a cause, as typed actions. Only a report spells them for an installer.

use kernfit_model::{Input, PackageKind, Requirement, canonical, paths::split};
use kernfit_report::rules;
use kernfit_target::{Vendor, libraries::LibraryRole};

use crate::{Answer, Cause, Graph, Held, Judgement, Missing, Problem, Shortage};

/// One step of a fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Install Python packages.
    Install {
        /// Each as a command line has it.
        requirements: Vec<String>,
        /// The address of a vendor's index that has some of them, and whether it has them all.
        index: Option<(String, bool)>,
        /// Whether another build of one of these very releases is installed.
        replaces_a_build: bool,
        /// Whether they are all that has to be installed, so that the installer must add nothing.
        is_exact: bool,
    },
    /// Install conda's packages, each with its versions.
    InstallWithConda(Vec<String>),
    /// Remove the Python packages of these names.
    Remove(Vec<String>),
    /// Have the loader search these folders.
    MakeReachable(Vec<String>),
    /// Search the index for releases that work. These are the requirements, and the flags that name the GPUs.
    Search(Vec<String>, Vec<String>),
    /// Have `kernfit fix` work it out. These are its arguments.
    Mend(Vec<String>),
    /// Install a package from its source, under `kernfit build`.
    Build {
        /// The flags that name the GPUs.
        gpus: Vec<String>,
        /// The installer's arguments that name the source.
        what: Vec<String>,
        /// Whether it is installed already, with all that it requires.
        is_again: bool,
    },
}

impl Action {
    /// Installing `requirements` from the usual indexes.
    pub fn install(requirements: Vec<String>) -> Self {
        Self::Install {
            requirements,
            index: None,
            replaces_a_build: false,
            is_exact: false,
        }
    }
}

/// The way in which a release is wrong, so that another may do better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// It does not suit the GPU or its driver.
    Hardware,
    /// It does not suit the packages beside it.
    Neighbours,
}

/// The packages that have a missing library.
pub struct Supplier {
    /// For pip, with its versions where the name does not settle them.
    pub requirement: Option<String>,
    /// For conda, or AMD's repositories.
    pub package: Option<String>,
}

impl Missing<'_> {
    /// Those for the toolkit that made `code`, which is that of the package that needs the library.
    pub fn supplier(&self, code: Option<&Judgement<'_>>) -> Supplier {
        let (library, major) = (self.file.library, self.file.major);
        let toolkits = self.file.toolkits();
        let built_with = code.and_then(|code| code.main().find_map(|judged| judged.unit.toolkit));
        let cuda = built_with
            .map(|toolkit| toolkit.major)
            .filter(|own| toolkits.is_empty() || toolkits.contains(own));
        let pinned = |name: String, sign, is_pinned| match major {
            Some(major) if major > 0 && is_pinned => format!("{name}{sign}{major}.*"),
            _ => name,
        };
        // Only NVIDIA's packages have the major version of their libraries.
        let is_numbered_alike = library.vendor == Some(Vendor::Nvidia);
        let for_pip = library.pip_package(cuda.or(toolkits.last().copied()).unwrap_or(12));
        let for_conda = Some(library.package.to_owned()).filter(|name| !name.is_empty());
        Supplier {
            requirement: for_pip
                .map(|name| pinned(name, "==", toolkits.is_empty() && is_numbered_alike)),
            package: for_conda.map(|name| pinned(name, "=", is_numbered_alike)),
        }
    }

    /// Whether installing it would replace the other version, which other packages need.
    pub fn would_replace(&self, code: Option<&Judgement<'_>>) -> bool {
        let name = self.supplier(code).requirement.map(|text| canonical(&text));
        self.instead.is_some_and(|held| {
            held.package.kind != PackageKind::Python
                || name.as_ref() == Some(&held.package.canonical)
        })
    }
}

impl Graph {
    /// The folder of `held`, as a program in its environment or image would name it.
    pub fn folder_of(&self, held: Held<'_>) -> String {
        self.folder_in(self.input_of(held.package), split(&held.binary.path).0)
    }

    /// The same for a `folder` of `input`.
    pub fn folder_in(&self, input: Option<&Input>, folder: &str) -> String {
        match input.filter(|input| !input.is_resolved) {
            _ if folder.starts_with('/') => folder.to_owned(),
            Some(input) if input.platform.is_some() => format!("/{folder}"),
            Some(input) => format!("{}/{folder}", input.path.trim_end_matches('/')),
            None => format!("SITE_PACKAGES/{folder}"),
        }
    }
}

impl Cause<'_> {
    /// `None` where no other release of a package would mend it.
    pub fn misfit(&self) -> Option<Misfit> {
        let of_hardware = [
            rules::NO_CODE_FOR_GPU,
            rules::DRIVER_TOO_OLD,
            rules::PTX_TOO_NEW,
            rules::WRONG_VENDOR,
            rules::NO_GPU_CODE,
            rules::CPU_ONLY_BUILD,
            rules::COMPILER_DROPPED_GPU,
            rules::COMPILER_TOO_NEW,
        ];
        let of_neighbours = [
            rules::REQUIREMENT_CONFLICT,
            rules::SYMBOL_MISSING,
            rules::LIBRARY_MISSING,
            rules::COMPILER_TOO_OLD,
        ];
        match self.problem.rule() {
            _ if matches!(self.problem, Problem::OtherLibraries { .. }) => None,
            rule if of_hardware.contains(&rule) => Some(Misfit::Hardware),
            rule => of_neighbours.contains(&rule).then_some(Misfit::Neighbours),
        }
    }

    /// The steps that mend it with no search among releases. There are none for most causes.
    pub fn actions(&self, answer: &Answer<'_>, graph: &Graph) -> Vec<Action> {
        let Some(package) = self.package else {
            return Vec::new();
        };
        let code = answer.of(package).map(|judged| &judged.code);
        let action = match &self.problem {
            Problem::Libraries { shortage, missing } => {
                supplying(*shortage, missing, package.kind, code, graph)
            }
            Problem::Conflict {
                installed,
                versions,
                ..
            } if installed.framework.is_none() => {
                let wanted = Requirement {
                    versions: versions.clone(),
                    ..Requirement::any(&installed.name)
                };
                Some(Action::install(vec![wanted.to_string()]))
            }
            Problem::Symbols { user, provider, .. }
                if provider.package.framework.is_none()
                    && !provider.binary.path.starts_with('/') =>
            {
                let pin = user
                    .package
                    .pin_on(provider.package)
                    .or(package.pin_on(provider.package));
                pin.map(|pin| Action::install(vec![pin.to_string()]))
            }
            Problem::Overwritten { by, .. } if !package.overwritten.is_empty() => {
                let version = package.version.iter().map(|version| format!("=={version}"));
                let wanted = [package.name.clone()].into_iter().chain(version).collect();
                return vec![
                    Action::Remove(vec![by.to_string(), package.name.clone()]),
                    Action::install(vec![wanted]),
                ];
            }
            _ => None,
        };
        Vec::from_iter(action)
    }
}

/// Supplies `missing` in the way in which the package of this `kind` was itself installed.
fn supplying(
    shortage: Shortage,
    missing: &[Missing<'_>],
    kind: PackageKind,
    code: Option<&Judgement<'_>>,
    graph: &Graph,
) -> Option<Action> {
    let suppliers = missing.iter().map(|missing| missing.supplier(code));
    let (for_pip, for_conda): (Vec<_>, Vec<_>) =
        suppliers.map(|one| (one.requirement, one.package)).unzip();
    let whole = |names: Vec<Option<String>>| names.into_iter().collect::<Option<_>>();
    let can_stand_beside = |missing: &Missing<'_>| {
        missing.file.library.role != LibraryRole::Framework && !missing.would_replace(code)
    };
    match (shortage, kind) {
        (Shortage::OffPath | Shortage::UntilUsed, _) => {
            let copies = missing.iter().filter_map(|missing| missing.instead);
            let folders =
                copies.map(|held| (held.binary.format == "elf").then(|| graph.folder_of(held)));
            Some(Action::MakeReachable(folders.collect::<Option<_>>()?))
        }
        (Shortage::OtherVersion, _) if !missing.iter().all(can_stand_beside) => None,
        (
            Shortage::OtherToolkit(_)
            | Shortage::UnlessHelped
            | Shortage::NotInstalledYet
            | Shortage::Optional,
            _,
        ) => None,
        (_, PackageKind::Python) => whole(for_pip).map(Action::install),
        (_, PackageKind::Conda) => whole(for_conda).map(Action::InstallWithConda),
        _ => None,
    }
}

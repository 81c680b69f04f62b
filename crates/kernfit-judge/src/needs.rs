//! The libraries that a package's main code needs, and how sure it is that a lack stops it.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use kernfit_model::{InputKind, canonical, is_system_library};
use kernfit_report::Severity;
use kernfit_target::{
    Gpu, Verdict, alternatives,
    libraries::{Library, LibraryFile, LibraryRole},
    statements,
};

use crate::{
    Cause, Graph, Held, Help, Member, Missing, Problem, Shortage,
    loader::{Found, Linkage, Need, Way},
};

/// How much of what the program will have is in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Completeness {
    /// An image, or an environment with the libraries of the machine that has the GPU.
    Whole,
    /// An environment for another machine.
    Environment,
    /// Packages or files that are not installed.
    Loose,
}

pub(crate) fn completeness(package: &Member, gpu: &Gpu, graph: &Graph) -> Completeness {
    match graph.input_of(package).map(|input| input.kind) {
        Some(InputKind::Image) => Completeness::Whole,
        Some(InputKind::Environment)
            if graph.has_its_host && (gpu.has_known_host() || graph.trials.is_some()) =>
        {
            Completeness::Whole
        }
        Some(InputKind::Environment) => Completeness::Environment,
        _ => Completeness::Loose,
    }
}

/// Judges the needs of one package.
pub(crate) struct Needs<'j, 'a> {
    pub package: &'a Member,
    pub gpu: &'j Gpu,
    pub graph: &'a Graph,
    pub completeness: Completeness,
}

impl<'a> Needs<'_, 'a> {
    /// One cause for each kind of shortage.
    pub fn causes(&self, linkage: &Linkage<'a>) -> Vec<Cause<'a>> {
        let mut kinds: BTreeMap<Shortage, Vec<Missing<'a>>> = BTreeMap::new();
        let mut lacking: Vec<_> = linkage
            .needs
            .iter()
            .filter_map(|need| self.lack(need))
            .collect();
        lacking.extend(self.of_plug_ins(linkage));
        lacking.sort_by_key(|(shortage, _)| *shortage);
        let mut named = HashSet::new();
        for (shortage, missing) in lacking {
            if named.insert((missing.file.library.name, missing.file.major)) {
                kinds.entry(shortage).or_default().push(missing);
            }
        }
        // What was not read, or is only declared, may be what loads a library ahead.
        let mut not_read = self.graph.inputs.iter().flat_map(|input| &input.not_read);
        let is_in_doubt = self.graph.has_problems
            || not_read.any(|one| statements::framework_named(&canonical(&one.package)).is_some())
            || self
                .graph
                .frameworks()
                .any(|one| one.binaries.is_empty() && !one.files.is_empty());
        let cause = |(shortage, missing)| {
            let severity = match shortage {
                Shortage::OtherVersion | Shortage::OtherToolkit(_) | Shortage::Absent => {
                    Severity::Error
                }
                Shortage::OffPath if self.completeness != Completeness::Loose && !is_in_doubt => {
                    Severity::Error
                }
                Shortage::OffPath
                | Shortage::UntilUsed
                | Shortage::UnlessHelped
                | Shortage::UpToTheMachine => Severity::Warning,
                Shortage::NotInstalledYet | Shortage::Optional => Severity::Note,
            };
            let cause =
                Cause::new(Problem::Libraries { shortage, missing }).with_severity(severity);
            match shortage {
                Shortage::UntilUsed => cause.at_best(Verdict::Partial),
                Shortage::OffPath if is_in_doubt => cause.at_best(Verdict::Unknown),
                _ => cause,
            }
        };
        kinds
            .into_iter()
            .map(cause)
            .chain(self.other_libraries(linkage))
            .collect()
    }

    /// The linked libraries that are in no table, and that would not be found. Windows has thousands of
    /// its own, so nothing is said of a DLL.
    fn other_libraries(&self, linkage: &Linkage<'a>) -> Vec<Cause<'a>> {
        let is_whole = self.completeness == Completeness::Whole;
        let is_lacking = |need: &&Need<'a>| {
            need.file.is_none() && need.found.is_out_of_reach() && need.user.binary.format == "elf"
        };
        let lacking = linkage
            .needs
            .iter()
            .filter(is_lacking)
            .map(|need| (need.names[0], need.user));
        let mut names = lacking.unique_by(|(name, _)| *name).collect_vec();
        // An image without a dynamic loader only carries files to a system that has one.
        if !is_whole || !(self.graph.has_its_host || self.graph.has_a_dynamic_loader) {
            names.retain(|(name, _)| !is_system_library(name));
        }
        let is_certain = is_whole;
        Vec::from_iter(
            (!names.is_empty()).then(|| Cause::new(Problem::OtherLibraries { names, is_certain })),
        )
    }

    /// Whether installing the package will bring `library` with it.
    fn brings(&self, library: &Library) -> bool {
        self.completeness == Completeness::Loose
            && self
                .package
                .requirements
                .iter()
                .any(|required| Library::supplied_by(&required.name).contains(&library))
    }

    /// The toolkit releases that have the library of `need`, if the stated release is what supplies it.
    fn left_to_the_toolkit(&self, need: &Need<'_>) -> Vec<u32> {
        let file = need
            .file
            .as_ref()
            .filter(|_| matches!(need.found, Found::Absent) && need.is_essential());
        let file = file.filter(|file| {
            file.library.vendor == Some(self.gpu.vendor()) && !self.brings(file.library)
        });
        file.map_or(Vec::new(), LibraryFile::toolkits)
    }

    /// Whether a stated CUDA or ROCm release has been held against any of the needs.
    pub fn consults_the_toolkit(&self, linkage: &Linkage<'_>) -> bool {
        linkage
            .needs
            .iter()
            .any(|need| !self.left_to_the_toolkit(need).is_empty())
    }

    fn lack(&self, need: &Need<'a>) -> Option<(Shortage, Missing<'a>)> {
        let file = need
            .file
            .clone()
            .filter(|file| file.library.role != LibraryRole::Driver)?;
        let user = need.user;
        let is_ours = user.package == self.package
            && user.known.is_none_or(|own| !own.library.is_third_party());
        let is_other_vendors = file
            .library
            .vendor
            .is_some_and(|vendor| vendor != self.gpu.vendor());
        let missing = |instead| Missing {
            name: need.names[0],
            file: file.clone(),
            is_linked: need.way == Way::Linked,
            needed_by: (need.way != Way::Stated).then_some(user),
            instead,
            help: None,
        };
        match need.found {
            Found::Loaded(_) | Found::Fetched(_) | Found::Unread => None,
            _ if need.way != Way::Linked && is_other_vendors => None,
            Found::Absent if !need.is_essential() => (is_ours
                && self.completeness != Completeness::Loose)
                .then(|| (Shortage::Optional, missing(None))),
            Found::OffPath(_) | Found::Helped(..) if !need.is_essential() => None,
            Found::Helped(held, help) => Some((
                if matches!(help, Help::Use(_)) {
                    Shortage::UntilUsed
                } else {
                    Shortage::UnlessHelped
                },
                Missing {
                    help: Some(help),
                    ..missing(Some(held))
                },
            )),
            Found::OffPath(held) => Some((Shortage::OffPath, missing(Some(held)))),
            Found::Absent => {
                let other = self
                    .other_version(&file)
                    .filter(|_| !self.brings(file.library) || !file.library.is_third_party());
                let toolkits = self.left_to_the_toolkit(need);
                let stated = self
                    .gpu
                    .device
                    .runtime()
                    .filter(|stated| !toolkits.is_empty() && !toolkits.contains(&stated.major));
                let shortage = match (other, stated, self.completeness) {
                    (Some(_), ..) => Shortage::OtherVersion,
                    (_, _, Completeness::Whole) => Shortage::Absent,
                    (_, Some(stated), _) => Shortage::OtherToolkit(stated),
                    (_, _, Completeness::Environment) => Shortage::UpToTheMachine,
                    (_, _, Completeness::Loose) => Shortage::NotInstalledYet,
                };
                Some((shortage, missing(other)))
            }
        }
    }

    /// An installed copy of the same library in another major version, or of the same framework.
    fn other_version(&self, wanted: &LibraryFile) -> Option<Held<'a>> {
        let is_other = |held: &Held<'a>| {
            let (owner, file) = (held.package, held.known.filter(|file| !file.is_renamed));
            let majors = file.and_then(|file| file.major).zip(wanted.major);
            let differs = match wanted.library.role {
                LibraryRole::Framework => file.is_some() && owner.framework.is_some(),
                // Another package's private copy says nothing of what the machine has.
                _ => {
                    majors.is_some_and(|(its, wanted)| its != wanted)
                        && (owner.is_toolkit || owner.framework.is_some())
                }
            };
            !wanted.is_renamed && differs && self.graph.can_see(self.package, owner)
        };
        self.graph.files_of(wanted.library).find(is_other)
    }

    /// What the package's other files link and the input lacks.
    fn of_plug_ins(&self, linkage: &Linkage<'a>) -> Vec<(Shortage, Missing<'a>)> {
        let is_a_plug_in = |held: &Held<'a>| {
            self.completeness != Completeness::Loose
                && !linkage.loaded.contains(held)
                && alternatives::tag(&held.binary.path).is_none()
        };
        let matters = |file: &LibraryFile| {
            file.library.role != LibraryRole::Driver
                && file
                    .library
                    .vendor
                    .is_none_or(|vendor| vendor == self.gpu.vendor())
        };
        let mut lacking = Vec::new();
        for held in self.package.held().filter(is_a_plug_in) {
            let names = held.binary.links.needed.iter();
            for name in names.filter(|name| self.graph.files_called(name).next().is_none()) {
                let missing = |file| Missing {
                    name,
                    file,
                    is_linked: true,
                    needed_by: Some(held),
                    instead: None,
                    help: None,
                };
                let missing = LibraryFile::parse(name).filter(matters).map(missing);
                lacking.extend(missing.map(|missing| (Shortage::Optional, missing)));
            }
        }
        lacking
    }
}

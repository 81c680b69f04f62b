//! The GPU libraries that a package's main code needs, and how sure it is that a lack stops it.

use std::collections::{BTreeMap, HashSet};

use kernfit_model::{Binary, Call, InputKind, PackageKind};
use kernfit_report::Severity;
use kernfit_target::{
    Gpu, alternatives,
    libraries::{Library, LibraryFile, LibraryRole},
    statements::{self, RunTimeCompiler},
};

use crate::{
    Cause, Graph, Held, Judgement, Member, Missing, Problem, Shortage,
    loader::{self, Found, Linkage, Need},
    member::frameworks_linked_by,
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
        Some(InputKind::Environment) if graph.has_its_host && gpu.is_local => Completeness::Whole,
        Some(InputKind::Environment) => Completeness::Environment,
        _ => Completeness::Loose,
    }
}

/// Whether `package` is, or cannot do without, this framework.
fn cannot_do_without(package: &Member, framework: &str) -> bool {
    let mut required = package.requirements.iter();
    package.framework == Some(framework)
        || required.any(|required| statements::framework_named(&required.name) == Some(framework))
}

/// Whether it is compiled against a framework that it requires, with or without GPU code of its own.
pub(crate) fn is_extension(package: &Member) -> bool {
    let mut linked = package.binaries.iter().flat_map(frameworks_linked_by);
    !package.built_on.is_empty()
        && package.framework.is_none()
        && !package.has_optional_code()
        && linked.any(|framework| cannot_do_without(package, framework))
}

/// The files that hold the main code or bind it to Python, the bindings first. Any other file of the
/// package is a plug-in, unless one of these links it.
pub(crate) fn roots<'a>(package: &'a Member, code: &Judgement<'_>, gpu: &Gpu) -> Vec<Held<'a>> {
    let main_paths: HashSet<_> = code.main().map(|judged| judged.path).collect();
    let compilers = package.run_time_compilers(gpu.vendor());
    let compiles = |held: &Held<'_>| {
        let ways = [
            (Call::NvrtcCompile, RunTimeCompiler::Nvrtc),
            (Call::HiprtcCompile, RunTimeCompiler::Hiprtc),
        ];
        let calls = &held.binary.links.calls;
        held.known.is_none()
            && ways
                .iter()
                .any(|(call, compiler)| calls.contains(call) && compilers.contains(compiler))
    };
    let links_a_framework = |binary: &Binary, is_needed| {
        !package.built_on.is_empty()
            && frameworks_linked_by(binary)
                .any(|name| cannot_do_without(package, name) == is_needed)
    };
    let is_main = |held: &Held<'_>| match main_paths.is_empty() {
        _ if package.has_optional_code() => false,
        false => main_paths.contains(held.binary.path.as_str()),
        true => compiles(held) || links_a_framework(held.binary, true),
    };
    let mut main: Vec<_> = package.held().filter(is_main).collect();
    // Beside code that stands alone, the operators for some framework are an option.
    let is_an_adapter = |held: &Held<'_>| {
        package.kind != PackageKind::File && links_a_framework(held.binary, false)
    };
    if !main.iter().all(is_an_adapter) {
        main.retain(|held| !is_an_adapter(held));
    }
    let (mut reaching, mut done) = (main.clone(), 0);
    while let Some(linked) = reaching.get(done).map(|held| held.binary) {
        let links_it = |held: &Held<'_>| {
            held.binary
                .links
                .needed
                .iter()
                .any(|name| linked.is_called(name))
        };
        let more = Vec::from_iter(
            package
                .held()
                .filter(|held| links_it(held) && !reaching.contains(held)),
        );
        reaching.extend(more);
        done += 1;
    }
    let bindings = reaching.into_iter().skip(main.len());
    let bindings =
        bindings.filter(|held| held.binary.links.is_python_module && !is_an_adapter(held));
    bindings.chain(main).collect()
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
        let cause = |(shortage, missing)| {
            let severity = match shortage {
                Shortage::OtherVersion | Shortage::OtherToolkit(_) | Shortage::Absent => {
                    Severity::Error
                }
                Shortage::OffPath | Shortage::UpToTheMachine => Severity::Warning,
                Shortage::NotInstalledYet | Shortage::Optional => Severity::Note,
            };
            Cause::new(Problem::Libraries { shortage, missing }).with_severity(severity)
        };
        kinds.into_iter().map(cause).collect()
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
            .filter(|_| matches!(need.found, Found::Absent) && loader::is_essential(need));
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
        let is_ours = need.user.is_none_or(|user| {
            user.package == self.package
                && user.known.is_none_or(|own| !own.library.is_third_party())
        });
        let is_other_vendors = file
            .library
            .vendor
            .is_some_and(|vendor| vendor != self.gpu.vendor());
        let missing = |instead| Missing {
            name: need.name,
            file: file.clone(),
            needed_by: need.user,
            instead,
        };
        match need.found {
            Found::Loaded(_) => None,
            _ if !need.is_linked && is_other_vendors => None,
            Found::Absent if !loader::is_essential(need) => (is_ours
                && self.completeness != Completeness::Loose)
                .then(|| (Shortage::Optional, missing(None))),
            Found::OffPath(_) if !loader::is_essential(need) => None,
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
                    needed_by: Some(held),
                    instead: None,
                };
                let missing = LibraryFile::parse(name).filter(matters).map(missing);
                lacking.extend(missing.map(|missing| (Shortage::Optional, missing)));
            }
        }
        lacking
    }
}

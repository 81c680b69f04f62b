//! The GPU libraries that a package's main code needs, and how sure it is that a lack stops it.

use std::collections::{BTreeMap, HashSet};

use kernfit_code::links::Call;
use kernfit_report::Severity;
use kernfit_scan::{Binary, InputKind, Inventory, Package, PackageKind};
use kernfit_target::{
    Gpu, alternatives,
    libraries::{Library, LibraryFile, LibraryRole},
    statements::{Fact, RunTimeCompiler},
    verdict::Judgement,
};

use crate::{
    Cause, Held, Missing, Problem, Shortage,
    loader::{self, Found, Linkage, Loader, Need},
    standing,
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

pub(crate) fn completeness(package: &Package, gpu: &Gpu, inventory: &Inventory) -> Completeness {
    match inventory.input_of(package) {
        Some(input)
            if input.kind == InputKind::Image || (input.includes_machine && gpu.is_local) =>
        {
            Completeness::Whole
        }
        Some(input) if input.kind == InputKind::Environment => Completeness::Environment,
        _ => Completeness::Loose,
    }
}

fn frameworks_linked_by(binary: &Binary) -> impl Iterator<Item = &'static Library> {
    let linked = binary
        .links
        .needed
        .iter()
        .filter_map(|name| LibraryFile::parse(name));
    linked
        .filter(|file| !file.is_renamed)
        .map(|file| file.library)
        .filter(|library| library.role == LibraryRole::Framework)
}

/// Whether `package` is, or cannot do without, the framework that has `library`.
fn is_built_on(package: &Package, library: &Library) -> bool {
    let mut names = package
        .requirements
        .iter()
        .map(|required| required.name.as_str())
        .chain(package.framework());
    names.any(|name| {
        library.is_supplied_by(name)
            || name
                .strip_prefix("lib")
                .is_some_and(|name| library.is_supplied_by(name))
    })
}

/// Whether it is compiled against a framework that it requires, with or without GPU code of its own.
pub(crate) fn is_extension(package: &Package) -> bool {
    let mut linked = package.binaries.iter().flat_map(frameworks_linked_by);
    package.framework().is_none()
        && !standing::has_optional_code(package)
        && linked.any(|library| is_built_on(package, library))
}

/// The files that hold the main code or bind it to Python, the bindings first. Any other file of the
/// package is a plug-in, unless one of these links it.
pub(crate) fn roots<'a>(package: &'a Package, code: &Judgement<'_>, gpu: &Gpu) -> Vec<Held<'a>> {
    let main_paths: HashSet<_> = code
        .units
        .iter()
        .filter(|judged| judged.role.is_main())
        .map(|judged| judged.path)
        .collect();
    let compilers = standing::run_time_compilers(package, gpu.vendor());
    let compiles = |binary: &Binary| {
        let ways = [
            (Call::NvrtcCompile, RunTimeCompiler::Nvrtc),
            (Call::HiprtcCompile, RunTimeCompiler::Hiprtc),
        ];
        binary.library().is_none()
            && ways.iter().any(|(call, compiler)| {
                binary.links.calls.contains(call) && compilers.contains(compiler)
            })
    };
    let is_main = |binary: &&Binary| match main_paths.is_empty() {
        _ if standing::has_optional_code(package) => false,
        false => main_paths.contains(binary.path.as_str()),
        true => {
            compiles(binary)
                || frameworks_linked_by(binary).any(|library| is_built_on(package, library))
        }
    };
    let mut main: Vec<_> = package.binaries.iter().filter(is_main).collect();
    // Beside code that stands alone, the operators for some framework are an option.
    let is_an_adapter = |binary: &Binary| {
        package.kind != PackageKind::File
            && frameworks_linked_by(binary).any(|library| !is_built_on(package, library))
    };
    if !main.iter().copied().all(is_an_adapter) {
        main.retain(|binary| !is_an_adapter(binary));
    }
    let is_named = |binary: &Binary, name: &String| {
        binary.links.soname.as_ref() == Some(name)
            || kernfit_archive::split(&binary.path)
                .1
                .eq_ignore_ascii_case(name)
    };
    let mut reaching = main.clone();
    loop {
        let links_one = |binary: &&Binary| {
            !reaching.iter().any(|known| std::ptr::eq(*known, *binary))
                && binary
                    .links
                    .needed
                    .iter()
                    .any(|name| reaching.iter().any(|known| is_named(known, name)))
        };
        let more: Vec<_> = package.binaries.iter().filter(links_one).collect();
        if more.is_empty() {
            break;
        }
        reaching.extend(more);
    }
    let bindings = reaching
        .into_iter()
        .skip(main.len())
        .filter(|binary| binary.links.is_python_module && !is_an_adapter(binary));
    bindings
        .collect::<Vec<_>>()
        .into_iter()
        .chain(main)
        .map(|binary| Held { package, binary })
        .collect()
}

/// The libraries that its publisher says that it opens.
pub(crate) fn stated(package: &Package) -> Vec<&'static str> {
    let names = |fact: &'static Fact| match fact {
        Fact::Opens(names) => names.as_slice(),
        _ => &[],
    };
    package.facts().flat_map(names).copied().collect()
}

/// Judges the needs of one package.
pub(crate) struct Needs<'j, 'a> {
    pub package: &'a Package,
    pub gpu: &'j Gpu,
    pub loader: &'j Loader<'a>,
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
                .any(|required| library.is_supplied_by(&required.name))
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
        file.and_then(|file| Some(file.library.toolkits_with(file.major?)))
            .unwrap_or_default()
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
            std::ptr::eq(user.package, self.package)
                && user
                    .binary
                    .library()
                    .is_none_or(|own| !own.library.is_third_party())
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
        let is_other = |(held, file): &&(Held<'a>, LibraryFile)| {
            let differs = match wanted.library.role {
                LibraryRole::Framework => held.package.framework().is_some(),
                // Another package's private copy says nothing of what the machine has.
                _ => {
                    file.major
                        .zip(wanted.major)
                        .is_some_and(|(its, wanted)| its != wanted)
                        && (standing::is_toolkit(held.package)
                            || held.package.framework().is_some())
                }
            };
            file.library == wanted.library
                && !file.is_renamed
                && !wanted.is_renamed
                && differs
                && self.loader.can_see(self.package, held.package)
        };
        self.loader
            .known
            .iter()
            .find(is_other)
            .map(|(held, _)| *held)
    }

    /// What the package's other files link and the input lacks.
    fn of_plug_ins(&self, linkage: &Linkage<'a>) -> Vec<(Shortage, Missing<'a>)> {
        let is_a_plug_in = |held: &&Held<'a>| {
            std::ptr::eq(held.package, self.package)
                && !linkage.loaded.contains(held)
                && alternatives::tag(&held.binary.path).is_none()
        };
        let is_there = |name: &str| {
            self.loader.known.iter().any(|(held, _)| {
                held.binary
                    .links
                    .soname
                    .as_deref()
                    .unwrap_or(kernfit_archive::split(&held.binary.path).1)
                    .eq_ignore_ascii_case(name)
            })
        };
        let mut lacking = Vec::new();
        for held in self
            .loader
            .all
            .iter()
            .filter(is_a_plug_in)
            .filter(|_| self.completeness != Completeness::Loose)
        {
            for name in held
                .binary
                .links
                .needed
                .iter()
                .filter(|name| !is_there(name))
            {
                let file = LibraryFile::parse(name)
                    .filter(|file| file.library.role != LibraryRole::Driver);
                let file = file.filter(|file| {
                    file.library
                        .vendor
                        .is_none_or(|vendor| vendor == self.gpu.vendor())
                });
                lacking.extend(file.map(|file| {
                    (
                        Shortage::Optional,
                        Missing {
                            name,
                            file,
                            needed_by: Some(*held),
                            instead: None,
                        },
                    )
                }));
            }
        }
        lacking
    }
}

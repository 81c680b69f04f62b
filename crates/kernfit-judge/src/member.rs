//! One package of a stack, with what follows from its facts.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
};

use itertools::Itertools;
use kernfit_model::{
    Binary, File, Package, PackageKind, Requirement, canonical, marker::Conditions, paths::split,
};
use kernfit_target::{
    Gpu, Kind, Placement, Unit, Vendor, Version,
    libraries::{Library, LibraryFile, LibraryRole},
    statements::{self, Fact, RunTimeCompiler, Statement},
};

use crate::{
    code::{
        batches,
        roles::CountedFile,
        rule::{self, Judgement, Scope},
    },
    compiling::{self, Compiling},
};

/// A package's place in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PackageId(pub(crate) usize);

/// A package in a graph. Its units have their batches.
#[derive(Debug)]
pub struct Member {
    /// What tells it from every other.
    pub id: PackageId,
    package: Package,
    /// Its name as requirements spell it.
    pub canonical: String,
    /// The framework that it is, or is a part of: `torch` for conda's `libtorch`.
    pub framework: Option<&'static str>,
    /// The frameworks that it is, requires or links.
    pub built_on: BTreeSet<&'static str>,
    /// The frameworks that are imported with it.
    pub(crate) imported_frameworks: BTreeSet<&'static str>,
    /// Whether it has precompiled kernels other than those of the libraries that it bundles.
    pub has_own_kernels: bool,
    /// Whether it has a toolkit's libraries or compilers, and nothing of its own that uses a GPU.
    pub is_toolkit: bool,
    /// Whether it is the CPU-only build of software that has GPU builds.
    pub is_cpu_only: bool,
    /// How it makes GPU code while it runs.
    pub compiles: Vec<Compiling>,
    /// The CUDA, ROCm or oneAPI releases that are installed beside it.
    pub runtimes: BTreeMap<Vendor, Version>,
    /// Whether another package requires it, if only with an extra.
    pub is_required: bool,
    /// Whether the tables say that all which require it work without it.
    pub is_dispensable: bool,
    /// Whether all its users import it, and go on if that fails.
    pub(crate) is_guarded: bool,
    pub(crate) statements: Vec<&'static Statement>,
    /// The known libraries that its own binaries link.
    links_to: Vec<&'static Library>,
    /// The known library that each of its binaries is.
    known_binaries: Vec<Option<LibraryFile>>,
    /// For each of its files, the known library that it is, and the units that stand for its embedded images.
    about_files: Vec<(Option<LibraryFile>, Vec<Unit>)>,
}

impl Deref for Member {
    type Target = Package;

    fn deref(&self) -> &Package {
        &self.package
    }
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

/// A library or program, and its package.
#[derive(Clone, Copy, Debug)]
pub struct Held<'a> {
    /// The package that has it.
    pub package: &'a Member,
    /// The file.
    pub binary: &'a Binary,
    /// The known library that it is.
    pub known: Option<&'a LibraryFile>,
    pub(crate) position: usize,
}

impl PartialEq for Held<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.package.id, self.position) == (other.package.id, other.position)
    }
}

/// The frameworks whose libraries `binary` links.
pub(crate) fn frameworks_linked_by(binary: &Binary) -> impl Iterator<Item = &'static str> {
    let linked = binary.linked_libraries();
    let own = linked.filter(|file| !file.is_renamed && file.library.role == LibraryRole::Framework);
    own.filter_map(|file| statements::framework_named(file.library.package))
}

fn maker(known: &Option<LibraryFile>) -> Option<&'static str> {
    let library = known.as_ref()?.library;
    library.is_third_party().then_some(library.name)
}

impl Member {
    /// What depends on other packages is left for the graph to fill in.
    pub(crate) fn new(id: PackageId, package: &Package) -> Self {
        let mut package = package.clone();
        let about = |file: &mut File| {
            batches::weigh(&mut file.code);
            let pools = Vendor::ALL.map(|vendor| batches::pool(&file.code.units, vendor));
            (
                LibraryFile::parse(file.name()),
                pools.into_iter().flatten().collect(),
            )
        };
        let about_files: Vec<_> = package.files.iter_mut().map(about).collect();
        let (name, stated) = (canonical(&package.name), package.statements());
        let framework = statements::framework_named(&name).filter(|_| !stated.is_empty());
        let required = package.all_requirements().map(|required| &*required.name);
        let required = required.filter_map(statements::framework_named);
        let linked = package.binaries.iter().flat_map(frameworks_linked_by);
        let own = package
            .files
            .iter()
            .zip(&about_files)
            .filter(|(_, (known, _))| maker(known).is_none());
        let mut own_units = own.flat_map(|(file, _)| &file.code.units);
        let own_binaries = package
            .binaries
            .iter()
            .filter(|one| one.library().is_none());
        let links_to = own_binaries
            .flat_map(Binary::linked_libraries)
            .map(|file| file.library);
        let mut member = Self {
            id,
            canonical: name,
            framework,
            built_on: required.chain(linked).chain(framework).collect(),
            has_own_kernels: own_units.any(|unit| package.counts(unit) && unit.is_own()),
            imported_frameworks: BTreeSet::new(),
            is_toolkit: false,
            is_cpu_only: false,
            compiles: compiling::ways(&package, &stated),
            runtimes: BTreeMap::new(),
            is_required: false,
            is_dispensable: false,
            is_guarded: false,
            statements: stated,
            links_to: links_to.unique_by(|library| library.name).collect(),
            known_binaries: package.binaries.iter().map(Binary::library).collect(),
            about_files,
            package,
        };
        member.is_toolkit = (member.libraries().any(Library::is_third_party)
            || !member.compilers.is_empty())
            && !member.has_own_kernels
            && member.links().all(|links| !links.is_python_module)
            && framework.is_none();
        let has_code = Vendor::ALL.iter().any(|one| member.has_code_for(*one));
        member.is_cpu_only = !has_code && member.calls_itself_a_cpu_build();
        member.compiles.retain(|_| !member.is_cpu_only);
        member
    }

    /// It says so in its version or its build string, or has only the `_cpu` one of its libraries for each device.
    fn calls_itself_a_cpu_build(&self) -> bool {
        let has_library = |device: &str| {
            let binaries = self.binaries.iter().map(|binary| split(&binary.path).1);
            let mut names = binaries.chain(self.other_libraries.iter().map(String::as_str));
            let wanted = format!("{}_{device}.", self.canonical.trim_start_matches("lib"));
            names.any(|name| name.trim_start_matches("lib").starts_with(&wanted))
        };
        self.version.iter().any(|version| version.contains("+cpu"))
            || self.build.starts_with("cpu")
            || (has_library("cpu") && !["cuda", "hip", "xpu"].into_iter().any(has_library))
    }

    /// What its publisher states about it.
    pub fn facts(&self) -> impl Iterator<Item = &'static Fact> + '_ {
        self.statements.iter().map(|statement| &statement.fact)
    }

    /// The libraries that its publisher says that it opens.
    pub fn opens(&self) -> impl Iterator<Item = &str> {
        let names = self.facts().flat_map(|fact| match fact {
            Fact::Opens(names) => names.as_slice(),
            _ => &[],
        });
        names.copied()
    }

    /// The function with which a program has it load a toolkit's wheels.
    pub(crate) fn loading_call(&self) -> Option<&'static str> {
        self.facts().find_map(|fact| match fact {
            Fact::LoadsOnCall(function) => Some(*function),
            _ => None,
        })
    }

    /// Whether it is, requires or imports this framework.
    pub(crate) fn cannot_do_without(&self, framework: &str) -> bool {
        let mut required = self
            .requirements
            .iter()
            .map(|one| statements::framework_named(&one.name));
        let mut imported = self
            .python_code
            .imports
            .iter()
            .flat_map(|name| name.split('.').next());
        self.framework == Some(framework)
            || required.contains(&Some(framework))
            || imported.contains(&framework)
    }

    /// Whether it is compiled against such a framework, with or without GPU code of its own.
    pub(crate) fn is_extension(&self) -> bool {
        let mut linked = self.binaries.iter().flat_map(frameworks_linked_by);
        !self.built_on.is_empty()
            && self.framework.is_none()
            && !self.has_optional_code()
            && linked.any(|framework| self.cannot_do_without(framework))
    }

    /// Whether it works without its GPU code, if more slowly.
    pub(crate) fn is_an_optional_accelerator(&self) -> bool {
        ((self.has_pure_wheel || self.is_guarded) && self.has_own_kernels)
            || self.facts().contains(&Fact::OptionalAccelerator)
    }

    /// The libraries of `vendor`, other than its driver, that its own files link.
    pub(crate) fn linked_libraries(&self, vendor: Vendor) -> impl Iterator<Item = &'static str> {
        let linked = self
            .links_to
            .iter()
            .filter(move |one| one.vendor == Some(vendor) && one.role != LibraryRole::Driver);
        linked.map(|library| library.name)
    }

    /// Its requirements that hold where it is installed. One may, if that is not known.
    pub(crate) fn applying_requirements(&self) -> impl Iterator<Item = &Requirement> {
        let binary = self.binaries.first();
        let on_linux = binary.filter(|binary| binary.format == "elf");
        let conditions = Conditions {
            python: self.python.clone(),
            system: on_linux.map(|_| "Linux").or(binary.map(|_| "Windows")),
            machine: on_linux.map(|binary| binary.machine.clone()),
            ..Conditions::default()
        };
        let all = self.requirements.iter();
        all.filter(move |required| conditions.meet(required.marker.as_deref()) != Ok(false))
    }

    /// Whether a requirement of this canonical name means it.
    pub fn answers_to(&self, name: &str) -> bool {
        self.canonical == name || self.framework == Some(name)
    }

    /// Its requirement that admits only one release of `other`.
    pub fn pin_on(&self, other: &Self) -> Option<&Requirement> {
        let mut all = self.requirements.iter();
        all.find(|required| other.answers_to(&required.name) && required.is_pinned())
    }

    /// Whether it is only there for the packages that require it.
    pub fn is_helper(&self) -> bool {
        self.is_dispensable || (self.is_required && self.is_toolkit)
    }

    /// Its libraries and programs.
    pub fn held(&self) -> impl Iterator<Item = Held<'_>> + Clone {
        (0..self.binaries.len()).map(|position| self.binary(position))
    }

    pub(crate) fn binary(&self, position: usize) -> Held<'_> {
        Held {
            package: self,
            binary: &self.binaries[position],
            known: self.known_binaries[position].as_ref(),
            position,
        }
    }

    /// The known libraries that it has under their own names.
    pub fn libraries(&self) -> impl Iterator<Item = &'static Library> + '_ {
        let of_files = self.about_files.iter().map(|(known, _)| known);
        let known = of_files.chain(&self.known_binaries).flatten();
        known
            .filter(|file| !file.is_renamed)
            .map(|file| file.library)
    }

    pub(crate) fn has_optional_code(&self) -> bool {
        self.facts().any(|fact| *fact == Fact::OptionalCode)
    }

    /// The files whose code was moved out into kpack archives.
    pub(crate) fn split_files(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| file.code.kpack.is_some())
    }

    /// The compilers with which it makes its main code for `vendor`, if it has no precompiled main code.
    pub(crate) fn run_time_compilers(&self, vendor: Vendor) -> Vec<RunTimeCompiler> {
        let is_for_others = |fact: &Fact| matches!(fact, Fact::OnlyVendor(only) if *only != vendor);
        let is_precompiled = self.has_own_kernels && !self.has_optional_code();
        if is_precompiled
            || self.is_toolkit
            || self.framework.is_some()
            || self.facts().any(is_for_others)
        {
            return Vec::new();
        }
        let ways = self.compiles.iter().map(|way| way.with);
        ways.filter(|compiler| compiler.serves(vendor)).collect()
    }

    /// `gpu` with the ROCm that is installed beside the package, unless it states its own.
    pub fn as_installed(&self, gpu: &Gpu) -> Gpu {
        let installed = self.runtimes.get(&Vendor::Amd).copied();
        gpu.clone()
            .with_versions(None, None, gpu.device.runtime().or(installed))
    }

    /// Its code on `gpu`. The stated runtime selects among alternatives, else the installed one.
    pub fn judge(&self, gpu: &Gpu, scope: Scope) -> Judgement<'_> {
        let device = self.as_installed(gpu).device;
        let installed = self.runtimes.get(&device.vendor()).copied();
        let runtime = device.runtime().or(installed);
        rule::judge(&self.counted(), &device, runtime, scope)
    }

    /// The files and units that the verdict looks at: its kernels, and the embedded containers that
    /// are built for a whole list as they are. Failing those, the embedded images among which it
    /// chooses by itself; and failing those too, its objects, which do not run as they are.
    pub fn counted(&self) -> Vec<CountedFile<'_>> {
        let is_whole_container = |unit: &Unit| {
            let has_ptx = unit.images.iter().any(|image| image.kind == Kind::Ptx);
            unit.placement == Placement::Embedded && unit.width() + usize::from(has_ptx) > 1
        };
        let is_loaded = |unit: &&Unit| self.counts(unit) || is_whole_container(unit);
        let mut counted =
            self.files_with(false, |units, _| units.iter().filter(is_loaded).collect());
        if counted.is_empty() {
            counted = self.files_with(false, |_, pools| pools.iter().collect());
        }
        if counted.is_empty() {
            counted = self.files_with(true, |units, _| {
                units.iter().filter(|unit| self.counts(unit)).collect()
            });
        }
        counted
    }

    fn files_with<'a>(
        &'a self,
        objects: bool,
        units: impl Fn(&'a [Unit], &'a [Unit]) -> Vec<&'a Unit>,
    ) -> Vec<CountedFile<'a>> {
        let is_object = |file: &File| file.code.host.as_ref().is_some_and(|host| !host.linked);
        let files = self
            .files
            .iter()
            .zip(&self.about_files)
            .filter(|(file, _)| is_object(file) == objects);
        let counted = files.map(|(file, (known, pools))| CountedFile {
            path: file.name(),
            units: units(&file.code.units, pools),
            maker: maker(known),
        });
        counted.filter(|file| !file.units.is_empty()).collect()
    }

    /// Whether an installer of Python's or conda's manages it.
    pub fn is_installable(&self) -> bool {
        matches!(self.kind, PackageKind::Python | PackageKind::Conda)
    }
}

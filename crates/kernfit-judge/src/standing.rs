//! Which packages decide the verdict for a vendor, and which are only there for those.

use kernfit_scan::{Binary, File, Inventory, Package};
use kernfit_target::{
    Vendor,
    libraries::{Library, LibraryFile, LibraryRole},
    statements::{Fact, RunTimeCompiler},
};

/// An input's packages, as one vendor's GPU sees them.
#[derive(Default)]
pub(crate) struct Standings<'a> {
    /// Those that the user's question is about.
    pub main: Vec<&'a Package>,
    /// GPU libraries, compilers and helpers that are there for the main ones.
    pub dependencies: Vec<&'a Package>,
    /// Main packages with code for other vendors only.
    pub foreign: Vec<&'a Package>,
    /// The CPU-only builds of GPU software.
    pub cpu_only: Vec<&'a Package>,
}

/// The known libraries that a package has under their own names.
pub(crate) fn libraries_of(package: &Package) -> impl Iterator<Item = &'static Library> {
    let with_code = package
        .files
        .iter()
        .filter_map(|file| LibraryFile::parse(file.name()));
    with_code
        .chain(package.binaries.iter().filter_map(Binary::library))
        .filter(|file| !file.is_renamed)
        .map(|file| file.library)
}

/// Whether it is one of a toolkit's packages: it has its libraries or compilers, and nothing of its own that uses a GPU.
pub(crate) fn is_toolkit(package: &Package) -> bool {
    let has_a_part =
        libraries_of(package).any(Library::is_third_party) || !package.compilers.is_empty();
    let is_a_program_for_python = package
        .binaries
        .iter()
        .any(|binary| binary.links.is_python_module);
    has_a_part
        && !package.has_own_kernels()
        && !is_a_program_for_python
        && package.framework().is_none()
}

fn is_a_driver(package: &Package) -> bool {
    !package.has_own_kernels()
        && libraries_of(package).any(|library| library.role == LibraryRole::Driver)
}

/// The compilers with which it makes its main code for `vendor`, if it has no precompiled main code.
pub(crate) fn run_time_compilers(package: &Package, vendor: Vendor) -> Vec<RunTimeCompiler> {
    let is_for_others = |fact: &Fact| matches!(fact, Fact::OnlyVendor(only) if *only != vendor);
    let is_precompiled = package.has_own_kernels() && !has_optional_code(package);
    if is_precompiled
        || is_toolkit(package)
        || package.framework().is_some()
        || package.facts().any(is_for_others)
    {
        return Vec::new();
    }
    let ways = package.compiles.iter().map(|way| way.with);
    ways.filter(|compiler| compiler.serves(vendor)).collect()
}

pub(crate) fn has_optional_code(package: &Package) -> bool {
    package.facts().any(|fact| *fact == Fact::OptionalCode)
}

/// The files whose code was moved out into kpack archives.
pub(crate) fn split_files(package: &Package) -> impl Iterator<Item = &File> {
    package
        .files
        .iter()
        .filter(|file| file.code.kpack.is_some())
}

/// How strong a package's claim is to decide the verdict. The strongest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// It has kernels of its own, or is there to compile some.
    Decides,
    /// It is there for other packages, and decides only where those have no GPU code themselves.
    Serves,
    /// Using a GPU is one of its options, as it is for much software with OpenCL.
    MayUse,
}

fn claim(package: &Package, vendor: Vendor, inventory: &Inventory) -> Option<Claim> {
    let has_side_files = vendor == Vendor::Amd
        && inventory
            .side_files
            .iter()
            .any(|folder| folder.is_of(package));
    let compilers = run_time_compilers(package, vendor);
    let is_required = || {
        package.is_required
            || inventory
                .all_packages()
                .any(|other| other.requires(package))
    };
    if !compilers.is_empty() {
        let mut ways = package
            .compiles
            .iter()
            .filter(|way| compilers.contains(&way.with));
        return Some(match ways.any(|way| way.is_its_purpose) {
            false if package.has_own_kernels() => Claim::Serves,
            false => Claim::MayUse,
            true if is_required() => Claim::Serves,
            true => Claim::Decides,
        });
    }
    if !(package.has_code_for(vendor) || has_side_files)
        || (is_a_driver(package) && package.site.is_some())
    {
        return None;
    }
    let is_precompiled = package.has_own_kernels() || split_files(package).next().is_some();
    let serves = package.vendor_dependency
        || is_toolkit(package)
        || (!is_precompiled && (is_required() || package.counted().is_empty()));
    Some(if serves {
        Claim::Serves
    } else {
        Claim::Decides
    })
}

impl<'a> Standings<'a> {
    pub fn new(inventory: &'a Inventory, vendor: Vendor) -> Self {
        let mut standings = Self::default();
        let (mut may_use, mut foreign_helpers) = (Vec::new(), Vec::new());
        for package in inventory.all_packages() {
            let others = Vendor::ALL.into_iter().filter(|other| *other != vendor);
            match claim(package, vendor, inventory) {
                Some(Claim::Decides) => standings.main.push(package),
                Some(Claim::Serves) => standings.dependencies.push(package),
                Some(Claim::MayUse) => may_use.push(package),
                None => match others
                    .filter_map(|other| claim(package, other, inventory))
                    .min()
                {
                    Some(Claim::Decides) => standings.foreign.push(package),
                    Some(_) => foreign_helpers.push(package),
                    None if package.cpu_only => standings.cpu_only.push(package),
                    None => {}
                },
            }
        }
        // One of several wheels of a project may have missed its toolkit.
        let is_a_bare_build = |package: &&Package| {
            package.files.is_empty()
                && !package.cpu_only
                && standings
                    .main
                    .iter()
                    .any(|main| main.name == package.name && !std::ptr::eq(*main, *package))
        };
        let bare_builds: Vec<_> = inventory.packages.iter().filter(is_a_bare_build).collect();
        standings.cpu_only.extend(bare_builds);

        // Triton does not make a CUDA build of PyTorch run on AMD, nor cuBLAS a CPU-only one on NVIDIA.
        let has_cpu_framework = standings
            .cpu_only
            .iter()
            .any(|package| package.framework().is_some());
        if standings.main.is_empty() && standings.foreign.is_empty() && !has_cpu_framework {
            standings.promote(may_use, foreign_helpers);
        }
        standings
    }

    /// Where no package decides, the libraries and helpers are what is being asked about.
    fn promote(&mut self, mut may_use: Vec<&'a Package>, foreign_helpers: Vec<&'a Package>) {
        let has_users = self
            .dependencies
            .iter()
            .any(|package| !is_toolkit(package) && !package.vendor_dependency);
        let is_promoted =
            |package: &&Package| !has_users || !(is_toolkit(package) || package.vendor_dependency);
        (self.main, self.dependencies) = self.dependencies.iter().copied().partition(is_promoted);
        if self.main.is_empty() {
            self.foreign = foreign_helpers;
        }
        if self.main.is_empty() && self.foreign.iter().all(|package| package.files.is_empty()) {
            may_use.retain(|package| !package.is_required);
            self.main = may_use;
        }
    }
}

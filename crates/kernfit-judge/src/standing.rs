//! Which packages decide the verdict for a vendor, and which are only there for those.

use kernfit_target::{Vendor, libraries::LibraryRole};

use crate::{Graph, Member};

/// An input's packages, as one vendor's GPU sees them.
#[derive(Default)]
pub(crate) struct Standings<'a> {
    /// Those that the user's question is about, in the order of their ids.
    pub main: Vec<&'a Member>,
    /// GPU libraries, compilers and helpers that are there for the main ones.
    pub dependencies: Vec<&'a Member>,
    /// Main packages with code for other vendors only.
    pub foreign: Vec<&'a Member>,
    /// The CPU-only builds of GPU software.
    pub cpu_only: Vec<&'a Member>,
}

/// How strong a package's claim is to decide the verdict. The strongest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// It has kernels of its own, or is there to compile some.
    Decides,
    /// It is there for other packages, and decides only where those have no GPU code themselves.
    Serves,
    /// Using a GPU is one of its options, as it is for much software with OpenCL, or it only links GPU libraries.
    MayUse,
}

fn claim(package: &Member, vendor: Vendor, graph: &Graph) -> Option<Claim> {
    let compilers = package.run_time_compilers(vendor);
    if !compilers.is_empty() {
        let mut ways = package
            .compiles
            .iter()
            .filter(|way| compilers.contains(&way.with));
        return Some(match ways.any(|way| way.is_its_purpose) {
            false if package.has_own_kernels => Claim::Serves,
            false => Claim::MayUse,
            true if package.is_required => Claim::Serves,
            true => Claim::Decides,
        });
    }
    let has_side_files =
        || vendor == Vendor::Amd && graph.side_files.iter().any(|folder| folder.is_of(package));
    let is_a_driver = || {
        !package.has_own_kernels
            && package
                .libraries()
                .any(|library| library.role == LibraryRole::Driver)
    };
    if is_a_driver() && package.site.is_some() {
        return None;
    }
    if !package.has_code_for(vendor) && !has_side_files() {
        let links_some = !package.has_own_kernels
            && !package.is_cpu_only
            && package.linked_libraries(vendor).next().is_some();
        return links_some.then_some(Claim::MayUse);
    }
    let is_precompiled = package.has_own_kernels || package.split_files().next().is_some();
    let serves = package.is_dispensable
        || package.is_toolkit
        || (!is_precompiled && (package.is_required || package.counted().is_empty()));
    Some(if serves {
        Claim::Serves
    } else {
        Claim::Decides
    })
}

impl<'a> Standings<'a> {
    pub fn new(graph: &'a Graph, vendor: Vendor) -> Self {
        let mut standings = Self::default();
        let (mut may_use, mut foreign_helpers) = (Vec::new(), Vec::new());
        for package in graph.members() {
            let others = Vendor::ALL.into_iter().filter(|other| *other != vendor);
            match claim(package, vendor, graph) {
                Some(Claim::Decides) => standings.main.push(package),
                Some(Claim::Serves) => standings.dependencies.push(package),
                Some(Claim::MayUse) => may_use.push(package),
                None => match others
                    .filter_map(|other| claim(package, other, graph))
                    .min()
                {
                    Some(Claim::Decides) => standings.foreign.push(package),
                    Some(_) => foreign_helpers.push(package),
                    None if package.is_cpu_only => standings.cpu_only.push(package),
                    None => {}
                },
            }
        }
        // One of several wheels of a project may have missed its toolkit.
        let is_a_bare_build = |package: &&Member| {
            package.files.is_empty()
                && package.site.is_none()
                && !package.is_cpu_only
                && standings.has_a_main_twin(package, graph)
        };
        let bare_builds: Vec<_> = graph.members().iter().filter(is_a_bare_build).collect();
        standings.cpu_only.extend(bare_builds);

        // Triton does not make a CUDA build of PyTorch run on AMD, nor cuBLAS a CPU-only one on NVIDIA.
        let has_cpu_framework = standings
            .cpu_only
            .iter()
            .any(|package| package.framework.is_some());
        if standings.main.is_empty() && standings.foreign.is_empty() && !has_cpu_framework {
            standings.promote(may_use, foreign_helpers);
        }
        standings
    }

    pub fn is_main(&self, package: &Member) -> bool {
        self.main
            .binary_search_by_key(&package.id, |main| main.id)
            .is_ok()
    }

    /// Whether another build of `package` is among the main ones.
    pub fn has_a_main_twin(&self, package: &Member, graph: &Graph) -> bool {
        let mut builds = graph.named(&package.canonical);
        builds.any(|other| other != package && other.name == package.name && self.is_main(other))
    }

    /// Where no package decides, the libraries and helpers are what is being asked about.
    fn promote(&mut self, mut may_use: Vec<&'a Member>, foreign_helpers: Vec<&'a Member>) {
        let is_a_user = |package: &&Member| !package.is_toolkit && !package.is_dispensable;
        let has_users = self.dependencies.iter().any(is_a_user);
        let is_promoted = |package: &&Member| !has_users || is_a_user(package);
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

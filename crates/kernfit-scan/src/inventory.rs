//! What was found: packages, their files, and the device code in each.

use std::collections::BTreeMap;

use kernfit_code::FileCode;
use kernfit_report::{Finding, rules};
use kernfit_target::{
    Gpu, Placement, Unit, Vendor, Version,
    verdict::{CountedFile, Judgement, Scope, judge},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Kernels, side_files::SideFiles};

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub inputs: Vec<Input>,
    /// Those with GPU code or a compiler, and CPU-only builds of GPU software.
    pub packages: Vec<Package>,
    pub side_files: Vec<SideFiles>,
    pub problems: Vec<Problem>,
}

impl Inventory {
    pub(crate) fn absorb(&mut self, other: Self) {
        self.inputs.extend(other.inputs);
        self.packages.extend(other.packages);
        self.side_files.extend(other.side_files);
        self.problems.extend(other.problems);
    }

    /// A package goes by its file's name only where its own would be ambiguous.
    pub(crate) fn tell_namesakes_apart(&mut self) {
        let key = |it: &Package| (it.name.clone(), it.version.clone());
        let mut counts: BTreeMap<_, usize> = BTreeMap::new();
        self.packages
            .iter()
            .for_each(|it| *counts.entry(key(it)).or_default() += 1);
        for package in self.packages.iter_mut().filter(|it| counts[&key(it)] == 1) {
            package.artifact = None;
        }
    }

    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.packages.iter().flat_map(|package| &package.files)
    }

    /// What to call the whole in a sentence.
    pub fn subject(&self) -> String {
        match (&self.inputs[..], &self.packages[..]) {
            ([input], [package]) if input.kind == InputKind::Package => package.label(),
            ([input], _) if input.kind == InputKind::Environment && input.path != "." => {
                input.path.clone()
            }
            ([input], _) => input
                .path
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .filter(|name| name.len() > 2)
                .unwrap_or(&input.path)
                .to_owned(),
            (inputs, _) => format!("the set of {} inputs", inputs.len()),
        }
    }

    pub fn problem_findings(&self) -> Vec<Finding> {
        self.problems.iter().map(Problem::finding).collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InputKind {
    #[default]
    File,
    Package,
    Archive,
    Folder,
    Environment,
    Image,
}

/// One of the paths that were given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    pub path: String,
    pub kind: InputKind,
    /// Its size as it is stored; for a folder, that of its files.
    pub bytes: u64,
    /// The platform that was taken from an image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// An image's other platforms, which were not looked at.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_platforms: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waste: Option<Waste>,
}

/// The files of an image that a later layer deletes or replaces. They are still downloaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Waste {
    pub files: usize,
    pub bytes: u64,
    pub gpu_bytes: u64,
    /// The largest few, with their sizes.
    pub largest: Vec<(String, u64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PackageKind {
    /// A wheel or an installed distribution.
    Python,
    Conda,
    Debian,
    /// A file that belongs to no package, with its alternatives if it has any.
    #[default]
    File,
    /// Side files or kpack archives that belong to no package.
    SideFiles,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Package {
    pub name: String,
    pub version: Option<String>,
    pub kind: PackageKind,
    /// The file that it came as, where another package has the same name and version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact: Option<String>,
    /// The licence as its metadata names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub licence: Option<String>,
    /// Whether it is a GPU vendor's library that another installed package depends on.
    pub vendor_dependency: bool,
    /// Whether it is the CPU-only build of software that has GPU builds.
    pub cpu_only: bool,
    /// Whether it is PyTorch or built against it, which decides how its target list is spelt.
    pub uses_torch: bool,
    /// The CUDA, ROCm or oneAPI releases that are installed beside it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub runtimes: BTreeMap<Vendor, Version>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub compilers: Vec<Compiler>,
    #[serde(skip)]
    pub files: Vec<File>,
}

impl Package {
    pub fn label(&self) -> String {
        match (&self.artifact, &self.version) {
            (Some(artifact), _) => artifact.clone(),
            (None, Some(version)) => format!("{} {version}", self.name),
            (None, None) => self.name.clone(),
        }
    }

    /// `gpu` with the ROCm that is installed beside the package, unless it states its own.
    pub fn as_installed(&self, gpu: &Gpu) -> Gpu {
        let installed = self.runtimes.get(&Vendor::Amd).copied();
        let rocm = gpu.device.runtime().or(installed);
        gpu.clone().with_versions(None, None, rocm)
    }

    /// Its verdict on `gpu`. The stated runtime selects among alternatives, else the installed one.
    pub fn judge(&self, gpu: &Gpu, scope: Scope) -> Judgement<'_> {
        let device = self.as_installed(gpu).device;
        let installed = self.runtimes.get(&device.vendor()).copied();
        judge(
            &self.counted(),
            &device,
            device.runtime().or(installed),
            scope,
        )
    }

    /// Whether the verdict counts `unit`. A loose file counts only as a package of its own.
    pub fn counts(&self, unit: &Unit) -> bool {
        let loaded = unit.placement == Placement::Registered
            || (unit.placement == Placement::Loose && self.kind == PackageKind::File);
        loaded && unit.has_kernels
    }

    /// The files and units that the verdict counts. Objects and static archives do not run as they
    /// are, so they count only where the package has nothing else.
    pub fn counted(&self) -> Vec<CountedFile<'_>> {
        let counted = |objects: bool| -> Vec<_> {
            let files = self
                .files
                .iter()
                .filter(|file| file.is_object() == objects)
                .map(|file| CountedFile {
                    path: file.name(),
                    units: file
                        .code
                        .units
                        .iter()
                        .filter(|unit| self.counts(unit))
                        .collect(),
                });
            files.filter(|file| !file.units.is_empty()).collect()
        };
        Some(counted(false))
            .filter(|linked| !linked.is_empty())
            .unwrap_or_else(|| counted(true))
    }

    /// Whether it holds `vendor`'s code. Bitcode that only a compiler reads is not GPU code yet.
    pub fn has_code_for(&self, vendor: Vendor) -> bool {
        let is_code = |unit: &Unit| {
            let only_for_compilers = unit.placement == Placement::Loose
                && unit.images.iter().all(|image| image.kind.is_link_input());
            unit.is_for(vendor) && (!only_for_compilers || self.kind == PackageKind::File)
        };
        let is_split = |file: &File| vendor == Vendor::Amd && file.code.kpack.is_some();
        self.files
            .iter()
            .any(|file| is_split(file) || file.code.units.iter().any(is_code))
    }
}

/// NVRTC, nvJitLink or ptxas: a compiler that makes GPU code while a program runs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Compiler {
    pub name: String,
    pub release: Version,
    pub file: String,
}

#[derive(Clone, Debug)]
pub struct File {
    /// The file on disk: the file itself, or the package or image that holds it.
    pub path: String,
    /// Its path inside that package or image.
    pub member: Option<String>,
    /// Its path from the root of the folder, package or image; alone, its file name.
    pub relative: String,
    pub code: FileCode,
    /// Only at [`crate::Depth::Kernels`].
    pub kernels: Option<Kernels>,
}

impl File {
    pub fn name(&self) -> &str {
        &self.relative
    }

    fn is_object(&self) -> bool {
        self.code.host.as_ref().is_some_and(|host| !host.linked)
    }

    /// The bytes of its images.
    pub fn gpu_bytes(&self) -> u64 {
        gpu_bytes(&self.code)
    }
}

pub(crate) fn gpu_bytes(code: &FileCode) -> u64 {
    code.units
        .iter()
        .flat_map(|unit| &unit.images)
        .fold(0, |sum, image| sum.saturating_add(image.bytes))
}

/// Something that could not be read.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub path: String,
    pub member: Option<String>,
    pub cause: String,
}

impl Problem {
    fn finding(&self) -> Finding {
        let place = self.member.as_ref().map_or_else(
            || self.path.clone(),
            |member| format!("{}, member {member}", self.path),
        );
        let fix = "Check the path, or download or build the file again. No answer about it can be trusted until it reads.";
        Finding::new(
            rules::UNREADABLE_INPUT,
            format!("{place}: {}", self.cause),
            fix,
        )
        .in_file(&self.path)
    }
}

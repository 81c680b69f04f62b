//! A package: its GPU code, its libraries, and what it says of itself.

use std::collections::BTreeMap;

use kernfit_code::{FileCode, Links};
use kernfit_target::{
    Gpu, Image, Kind, Placement, Unit, Vendor, Version, batch,
    libraries::LibraryFile,
    roles::{self, CountedFile},
    statements::{self, Fact, RunTimeCompiler, Statement},
    verdict::{Judgement, Scope, judge},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kernels::Kernels;

/// Less embedded code than this is a helper of some included library, and not what a package is for.
const LEAST_POOLED_BYTES: u64 = 100_000;

/// Which installer a package is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PackageKind {
    /// A wheel or an installed distribution.
    Python,
    /// A conda package, as a file or installed.
    Conda,
    /// A Debian package, as a file or installed.
    Debian,
    /// A file that belongs to no package, with its alternatives if it has any.
    #[default]
    File,
    /// Side files or kpack archives that belong to no package.
    SideFiles,
}

/// A wheel, an installed distribution, a conda or Debian package, or else a file.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Package {
    /// As its metadata spells it; for a file, its path.
    pub name: String,
    /// As its metadata spells it.
    pub version: Option<String>,
    /// Which installer it is for.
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
    /// The run-time compilers that it brings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub compilers: Vec<Compiler>,
    /// Where it is installed. `None` for a package file, which could be installed beside any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Site>,
    /// Whether another installed package requires it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_required: bool,
    /// The packages that it requires whichever extras are chosen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<Requirement>,
    /// How it makes GPU code while it runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub compiles: Vec<Compiling>,
    /// Its libraries that another package has installed its own over.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overwritten: Vec<Overwritten>,
    /// Its shared libraries and programs, with or without GPU code.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub binaries: Vec<Binary>,
    /// Its files with GPU code.
    #[serde(skip)]
    pub files: Vec<File>,
}

/// The environment that a package is installed in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    /// The path of the folder or image.
    pub input: String,
    /// The environment's folder in there, with a final slash; empty for the root.
    pub prefix: String,
}

/// A package that another one requires.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    /// In lower case, with `-` between its words.
    pub name: String,
    /// As Python writes them: `>=2.1,<3`. Empty for any version, and for conda's and Debian's.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub versions: String,
}

/// A way in which a package makes GPU code while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Compiling {
    /// The compiler that it calls.
    pub with: RunTimeCompiler,
    /// False where much software has this as one option among others, as it does OpenCL. Such a
    /// package counts only if nothing else in the input is for a GPU.
    pub is_its_purpose: bool,
}

/// A file that two packages list, and that holds the other one's bytes.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Overwritten {
    /// Its path from the root of the input.
    pub file: String,
    /// The name of the package that was installed later.
    pub by: String,
}

/// NVRTC, nvJitLink or ptxas: a compiler that makes GPU code while a program runs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Compiler {
    /// Which compiler it is.
    pub name: RunTimeCompiler,
    /// The CUDA release that it is from.
    pub release: Version,
    /// Its path from the root of the input.
    pub file: String,
}

/// A shared library or a program, as the dynamic loader sees it.
///
/// Its path, and the folders in its search paths, start at the root of its input, with symbolic
/// links and `$ORIGIN` resolved. One that begins with a slash is on the machine, outside the input.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Binary {
    /// Where it is.
    pub path: String,
    /// The links that lead to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// `elf` or `pe`.
    pub format: String,
    /// The processor that it is for: `x86_64`, `aarch64`, `ppc64` or `other`.
    pub machine: String,
    /// What it needs from other libraries, and what it gives them.
    #[serde(flatten)]
    pub links: Links,
}

impl Binary {
    /// The known library that it is.
    pub fn library(&self) -> Option<LibraryFile> {
        let by_name = LibraryFile::parse(&self.path)?;
        // `libcudnn.so` may be `libcudnn.so.9` inside.
        let inside = self.links.soname.as_deref().and_then(LibraryFile::parse);
        Some(LibraryFile {
            major: by_name.major.or(inside.and_then(|inside| inside.major)),
            ..by_name
        })
    }
}

/// The form in which pip, conda and dpkg all agree on the name that `requirement` begins with.
pub fn canonical(requirement: &str) -> String {
    let is_outside_a_name =
        |letter: char| !letter.is_ascii_alphanumeric() && !"-_.+".contains(letter);
    let name = requirement.trim_start().split(is_outside_a_name).next();
    name.unwrap_or_default()
        .to_lowercase()
        .replace(['_', '.'], "-")
}

impl Package {
    /// What to call it in a sentence.
    pub fn label(&self) -> String {
        match (&self.artifact, &self.version) {
            (Some(artifact), _) => artifact.clone(),
            (None, Some(version)) => format!("{} {version}", self.name),
            (None, None) => self.name.clone(),
        }
    }

    /// What its publisher states about it. A file's name says nothing of its publisher.
    pub fn statements(&self) -> Vec<&'static Statement> {
        match self.kind {
            PackageKind::File | PackageKind::SideFiles => Vec::new(),
            _ => statements::about(&canonical(&self.name), self.version.as_deref()),
        }
    }

    /// The facts of [`Self::statements`].
    pub fn facts(&self) -> impl Iterator<Item = &'static Fact> + use<> {
        self.statements()
            .into_iter()
            .map(|statement| &statement.fact)
    }

    /// The framework that it is, or is a part of: `torch` for conda's `libtorch`.
    pub fn framework(&self) -> Option<&'static str> {
        self.facts().find_map(|fact| match fact {
            Fact::Framework(family) => Some(*family),
            _ => None,
        })
    }

    /// Whether a requirement of this canonical name means it.
    pub fn answers_to(&self, name: &str) -> bool {
        canonical(&self.name) == name || self.framework() == Some(name)
    }

    /// Whether its metadata requires `other`.
    pub fn requires(&self, other: &Self) -> bool {
        let (name, family) = (canonical(&other.name), other.framework());
        let is_meant =
            |required: &Requirement| required.name == name || Some(&*required.name) == family;
        self.requirements.iter().any(is_meant)
    }

    /// `gpu` with the ROCm that is installed beside the package, unless it states its own.
    pub fn as_installed(&self, gpu: &Gpu) -> Gpu {
        let installed = self.runtimes.get(&Vendor::Amd).copied();
        let rocm = gpu.device.runtime().or(installed);
        gpu.clone().with_versions(None, None, rocm)
    }

    /// Its code on `gpu`. The stated runtime selects among alternatives, else the installed one.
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

    /// Whether `unit` holds kernels that a loader takes. A loose file counts only as a package of its own.
    pub fn counts(&self, unit: &Unit) -> bool {
        let loaded = unit.placement == Placement::Registered
            || (unit.placement == Placement::Loose && self.kind == PackageKind::File);
        loaded && unit.has_kernels
    }

    /// Whether it has precompiled kernels other than those of the libraries that it bundles.
    pub fn has_own_kernels(&self) -> bool {
        let mut own = self.files.iter().filter(|file| file.maker().is_none());
        own.any(|file| {
            file.code
                .units
                .iter()
                .any(|unit| self.counts(unit) && unit.is_own())
        })
    }

    /// The files and units that the verdict looks at: its kernels, and the embedded containers that
    /// are built for a whole list as they are. Failing those, the embedded images among which it
    /// chooses by itself; and failing those too, its objects, which do not run as they are.
    pub fn counted(&self) -> Vec<CountedFile<'_>> {
        let is_whole_container = |unit: &Unit| {
            let has_both_forms =
                roles::width(unit) > 0 && unit.images.iter().any(|image| image.kind == Kind::Ptx);
            unit.placement == Placement::Embedded && (roles::width(unit) > 1 || has_both_forms)
        };
        let is_loaded = |unit: &&Unit| self.counts(unit) || is_whole_container(unit);
        let mut counted = self.files_with(false, |file| {
            file.code.units.iter().filter(is_loaded).collect()
        });
        if counted.is_empty() {
            counted = self.files_with(false, |file| file.pools.iter().collect());
        }
        if counted.is_empty() {
            counted = self.files_with(true, |file| {
                file.code
                    .units
                    .iter()
                    .filter(|unit| self.counts(unit))
                    .collect()
            });
        }
        counted
    }

    fn files_with<'a>(
        &'a self,
        objects: bool,
        units: impl Fn(&'a File) -> Vec<&'a Unit>,
    ) -> Vec<CountedFile<'a>> {
        let files = self.files.iter().filter(|file| file.is_object() == objects);
        let counted = files.map(|file| CountedFile {
            path: file.name(),
            units: units(file),
            maker: file.maker(),
        });
        counted.filter(|file| !file.units.is_empty()).collect()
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

/// A file with GPU code.
#[derive(Clone, Debug)]
pub struct File {
    /// The file on disk: the file itself, or the package or image that holds it.
    pub path: String,
    /// Its path inside that package or image.
    pub member: Option<String>,
    /// Its path from the root of the folder, package or image; alone, its file name.
    pub relative: String,
    /// Its GPU code.
    pub code: FileCode,
    /// Only at [`crate::Depth::Kernels`].
    pub kernels: Option<Kernels>,
    /// For each vendor, one unit that stands for all its embedded single images.
    pools: Vec<Unit>,
    maker: Option<&'static str>,
}

impl File {
    /// Works out what follows from `code`, so that a saved inventory need not hold it.
    pub fn new(path: String, member: Option<String>, relative: String, mut code: FileCode) -> Self {
        batch::assign(&mut code.units);
        if code.host.as_ref().is_some_and(|host| host.linked) {
            batch::lend_relocatable_ptx(&mut code.units);
        }
        let library = LibraryFile::parse(&relative).map(|file| file.library);
        Self {
            pools: Vendor::ALL
                .into_iter()
                .filter_map(|vendor| pool(&code.units, vendor))
                .collect(),
            maker: library
                .filter(|library| library.is_third_party())
                .map(|library| library.name),
            path,
            member,
            relative,
            code,
            kernels: None,
        }
    }

    /// What reports call it.
    pub fn name(&self) -> &str {
        &self.relative
    }

    /// The third-party library that the whole file is.
    pub fn maker(&self) -> Option<&'static str> {
        self.maker
    }

    fn is_object(&self) -> bool {
        self.code.host.as_ref().is_some_and(|host| !host.linked)
    }

    /// The bytes of its images.
    pub fn gpu_bytes(&self) -> u64 {
        gpu_bytes(&self.code)
    }
}

fn pool(units: &[Unit], vendor: Vendor) -> Option<Unit> {
    let embedded = units
        .iter()
        .filter(|unit| unit.placement == Placement::Embedded && unit.is_for(vendor));
    let mut images: BTreeMap<_, Image> = BTreeMap::new();
    let mut bytes: u64 = 0;
    for image in embedded
        .flat_map(|unit| &unit.images)
        .filter(|image| !image.kind.is_link_input())
    {
        bytes = bytes.saturating_add(image.bytes);
        let bare = || Image {
            needs: image.needs,
            ..Image::new(image.kind, image.target.clone(), 0)
        };
        let pooled = images
            .entry((image.kind, image.target.clone()))
            .or_insert_with(bare);
        pooled.needs = pooled.needs.max(image.needs);
    }
    (bytes >= LEAST_POOLED_BYTES).then(|| Unit {
        placement: Placement::Embedded,
        ..Unit::new(images.into_values().collect())
    })
}

pub(crate) fn gpu_bytes(code: &FileCode) -> u64 {
    let images = code.units.iter().flat_map(|unit| &unit.images);
    images.fold(0, |sum, image| sum.saturating_add(image.bytes))
}

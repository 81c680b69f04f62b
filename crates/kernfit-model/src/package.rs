//! A package: its GPU code, its libraries, and what it says of itself.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_target::{
    Placement, Unit, Vendor, Version,
    libraries::LibraryFile,
    statements::{self, Fact, RunTimeCompiler, Statement},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    file::File,
    links::Links,
    paths::split,
    requirement::{Requirement, canonical},
};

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
    /// conda's build string.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub build: String,
    /// The CUDA or ROCm release that it says it was built with.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub stated_runtimes: BTreeMap<Vendor, Version>,
    /// The run-time compilers that it brings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub compilers: Vec<Compiler>,
    /// Where it is installed. `None` for a package file, which could be installed beside any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Site>,
    /// The packages that it requires whichever extras are chosen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<Requirement>,
    /// Those that it requires only with one of its extras.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extra_requirements: Vec<Requirement>,
    /// Whether any of its files is CUDA source code.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_cuda_sources: bool,
    /// The names of the libraries that it lists and that are not among its binaries, such as links.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_libraries: Vec<String>,
    /// Its libraries that another package has installed its own over.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overwritten: Vec<Overwritten>,
    /// Its shared libraries and programs, with or without GPU code.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub binaries: Vec<Binary>,
    /// The version of Python that it is installed for, such as `3.12`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub python: Option<String>,
    /// What its first files of Python do.
    #[serde(skip_serializing_if = "PythonCode::is_empty")]
    pub python_code: PythonCode,
    /// Whether its release also has a wheel without any compiled code.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_pure_wheel: bool,
    /// Its files with GPU code.
    #[serde(skip)]
    pub files: Vec<File>,
}

/// What the files that lie directly in a package's outermost modules say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PythonCode {
    /// The names under which it is imported.
    pub modules: Vec<String>,
    /// The modules that it imports as it starts, by their first two names.
    pub imports: BTreeSet<String>,
    /// Those of them that it goes on without, since their import is in a `try` that raises nothing.
    pub guarded: BTreeSet<String>,
    /// Whether it has a call that loads a library by its path.
    pub loads_libraries: bool,
    /// Whether it is for Windows and a file with such a call reads `PATH` or `CUDA_PATH`, so that DLLs are looked for there.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub searches_path: bool,
}

impl PythonCode {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The environment that a package is installed in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    /// The path of the folder or image.
    pub input: String,
    /// The environment's folder in there, with a final slash; empty for the root.
    pub prefix: String,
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
    /// Its path, and those of the links that lead to it.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        [&self.path]
            .into_iter()
            .chain(&self.aliases)
            .map(String::as_str)
    }

    /// The names under which it can be asked for.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let file_names = self.paths().map(|path| split(path).1);
        file_names.chain(self.links.soname.as_deref())
    }

    /// Whether one of those is `name`.
    pub fn is_called(&self, name: &str) -> bool {
        self.names().any(|own| own.eq_ignore_ascii_case(name))
    }

    /// The known libraries that it links.
    pub fn linked_libraries(&self) -> impl Iterator<Item = LibraryFile> {
        let names = self.links.needed.iter();
        names.filter_map(|name| LibraryFile::parse(name))
    }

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

impl Package {
    /// What to call it in a sentence.
    pub fn label(&self) -> String {
        match (&self.artifact, &self.version) {
            (Some(artifact), _) => artifact.clone(),
            (None, Some(version)) => format!("{} {version}", self.name),
            (None, None) => self.name.clone(),
        }
    }

    /// All that it requires, with any extra too.
    pub fn all_requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.requirements.iter().chain(&self.extra_requirements)
    }

    /// What the tables state of the packages that it requires.
    pub fn facts_of_required(&self) -> impl Iterator<Item = &'static Fact> {
        let names = self.requirements.iter().map(|required| &required.name);
        names
            .flat_map(|name| statements::about(name, None))
            .map(|statement| &statement.fact)
    }

    /// What the loader reads of each of its binaries.
    pub fn links(&self) -> impl Iterator<Item = &Links> {
        self.binaries.iter().map(|binary| &binary.links)
    }

    /// Whether the symbols that it gives were read.
    pub fn has_symbols(&self) -> bool {
        self.links().any(|links| links.exports.is_some())
    }

    /// What its publisher states about it. A file's name says nothing of its publisher.
    pub fn statements(&self) -> Vec<&'static Statement> {
        match self.kind {
            PackageKind::File | PackageKind::SideFiles => Vec::new(),
            _ => statements::about(&canonical(&self.name), self.version.as_deref()),
        }
    }

    /// Whether it has or links a GPU library, has GPU code, or is one that the tables know.
    pub fn is_about_gpus(&self) -> bool {
        let touches_them = |binary: &Binary| {
            let mut names = [&binary.path].into_iter().chain(&binary.links.needed);
            !binary.links.calls.is_empty() || names.any(|name| LibraryFile::parse(name).is_some())
        };
        self.has_code_or_compilers()
            || self.binaries.iter().any(touches_them)
            || !self.statements().is_empty()
    }

    pub(crate) fn has_code_or_compilers(&self) -> bool {
        !self.files.is_empty() || !self.compilers.is_empty()
    }

    /// Whether `unit` holds kernels that a loader takes. A loose file counts only as a package of its own.
    pub fn counts(&self, unit: &Unit) -> bool {
        let loaded = unit.placement == Placement::Registered
            || (unit.placement == Placement::Loose && self.kind == PackageKind::File);
        loaded && unit.has_kernels
    }

    /// Whether it holds `vendor`'s code. Bitcode that only a compiler reads is not GPU code yet.
    pub fn has_code_for(&self, vendor: Vendor) -> bool {
        let is_code = |unit: &Unit| {
            let only_for_compilers = unit.placement == Placement::Loose
                && unit.images.iter().all(|image| image.kind.is_link_input());
            unit.is_for(vendor) && (!only_for_compilers || self.kind == PackageKind::File)
        };
        let is_split = |file: &File| vendor == Vendor::Amd && file.code.kpack.is_some();
        let has_it = |file: &File| is_split(file) || file.code.units.iter().any(is_code);
        self.files.iter().any(has_it)
    }
}

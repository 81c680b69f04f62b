//! What publishers state about their packages, where the bytes cannot tell.

use std::{fmt, str::FromStr, sync::LazyLock};

use pep440_rs::{Operator, VersionSpecifier, VersionSpecifiers};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::{
    Target, Vendor,
    nvidia::Capability,
    table::{cell, rows, stored_as_text},
};

/// What turns a package's kernels into GPU code while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RunTimeCompiler {
    /// NVIDIA's library that compiles CUDA sources.
    Nvrtc,
    /// NVIDIA's assembler of PTX.
    Ptxas,
    /// NVIDIA's library that links device code.
    NvJitLink,
    /// NVIDIA's library that compiles LLVM's IR.
    Nvvm,
    /// nvcc, on CUDA sources that the package ships.
    Nvcc,
    /// LLVM's own back end for PTX, which the driver then compiles.
    Llvm,
    /// AMD's library that compiles HIP sources.
    Hiprtc,
    /// The OpenCL compiler in any vendor's driver.
    OpenCl,
    /// The compiler of the Triton language.
    Triton,
    /// The compiler of SPIR-V shaders in any vendor's driver.
    Vulkan,
}

impl RunTimeCompiler {
    const NAMES: [(Self, &str); 10] = [
        (Self::Nvrtc, "NVRTC"),
        (Self::Ptxas, "ptxas"),
        (Self::NvJitLink, "nvJitLink"),
        (Self::Nvvm, "NVVM"),
        (Self::Nvcc, "nvcc"),
        (Self::Llvm, "LLVM"),
        (Self::Hiprtc, "hipRTC"),
        (Self::OpenCl, "OpenCL"),
        (Self::Triton, "Triton"),
        (Self::Vulkan, "Vulkan"),
    ];

    /// Whether it compiles for this vendor's GPUs.
    pub fn serves(self, vendor: Vendor) -> bool {
        match self {
            Self::OpenCl | Self::Vulkan => true,
            Self::Triton => vendor != Vendor::Intel,
            Self::Hiprtc => vendor == Vendor::Amd,
            _ => vendor == Vendor::Nvidia,
        }
    }
}

impl fmt::Display for RunTimeCompiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = Self::NAMES.iter().find(|(compiler, _)| compiler == self);
        f.write_str(named.map_or("", |(_, name)| name))
    }
}

impl FromStr for RunTimeCompiler {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = Self::NAMES.iter().find(|(_, name)| *name == text);
        named
            .map(|(compiler, _)| *compiler)
            .ok_or_else(|| format!("`{text}` is no run-time compiler"))
    }
}

stored_as_text!(RunTimeCompiler);

/// What a package may need in order to build code while it runs.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Tool {
    /// gcc or clang.
    CCompiler,
    /// `Python.h`, which distributions ship apart from Python.
    PythonHeader,
    /// NVIDIA's compiler driver.
    Nvcc,
}

impl Tool {
    /// The tool that a file of this name is.
    pub fn called(name: &str) -> Option<Self> {
        match name.trim_end_matches(".exe") {
            "Python.h" => Some(Self::PythonHeader),
            "nvcc" => Some(Self::Nvcc),
            "cc" | "gcc" | "clang" | "tcc" => Some(Self::CCompiler),
            // conda's compilers have the system in their names, and its activation sets `CC` to them.
            other => other.ends_with("-gnu-cc").then_some(Self::CCompiler),
        }
    }
}

/// The variable from which a project's build takes its targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TargetsVariable {
    /// Whose targets it takes.
    pub vendor: Vendor,
    /// The variable's name.
    pub name: &'static str,
    /// How it spells sm_90. For AMD it is `gfx`, since a target is spelt as it is.
    example: &'static str,
}

impl TargetsVariable {
    /// `target` as this variable takes it.
    pub fn spell(&self, target: &Target) -> String {
        if let Target::Intel(ip) = target {
            return ip.device_name();
        }
        match target.cuda_arch() {
            Some(arch) if self.example == "9.0" => arch.dotted(),
            Some(arch) => self.example.replace("90", &arch.to_string()),
            None => target.to_string(),
        }
    }
}

/// One kind of statement, with its value.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// It is this framework, which others extend and whose import loads GPU libraries for them.
    Framework(&'static str),
    /// It refuses older NVIDIA GPUs, whatever code is left in it for them.
    LowestGpu(Capability),
    /// It works without its precompiled GPU code.
    OptionalCode,
    /// It, and any package that requires it, has kernels that this compiler builds at run time.
    CompilesWith(RunTimeCompiler),
    /// Its run-time compilation is for one vendor's GPUs alone.
    OnlyVendor(Vendor),
    /// It has precompiled code, and still cannot work without this compiler.
    NeedsCompiler(RunTimeCompiler),
    /// It works only with the same release of this package.
    SameVersionAs(&'static str),
    /// It works only with these releases of this package.
    OnlyWith(&'static str, VersionSpecifiers),
    /// Its import refuses a release of this package that its own requirement rules out.
    InsistsOn(&'static str),
    /// It is built against what this requirement says, which its metadata does not state.
    MadeFor(&'static str),
    /// It refuses a build of this package that another CUDA release made.
    SameToolkitAs(&'static str),
    /// It has no kernels of its own, and its main work needs those of this package.
    KernelsIn(&'static str),
    /// It cannot use the GPU without these libraries, whose names it puts together as it runs.
    Opens(Vec<&'static str>),
    /// This file of it opens those.
    OpensFrom(&'static str),
    /// As it starts, it loads the libraries whose names begin like these, from itself or a toolkit's wheels.
    Preloads(Vec<&'static str>),
    /// It loads a toolkit's wheels only when the program calls this function.
    LoadsOnCall(&'static str),
    /// It works without a GPU, and uses one where its code for that loads.
    OptionalAccelerator,
    /// It refuses every other GPU of their vendor, whatever it can compile.
    OnlyGpus(Vec<Target>),
    /// From this GPU on it takes the newest of its compilers, whatever the driver.
    NewestCompilerFrom(Capability),
    /// It refuses to serve what was built with a later minor release of it.
    NeverOlderThanBuilt,
    /// It refuses a build of this package that another major release of CUDA made.
    SameCudaMajorAs(&'static str),
    /// It builds code with these tools as it runs, unless that package has the code ready.
    BuildsWith(Vec<Tool>, Option<&'static str>),
    /// It finds installed GPU libraries, for itself and for the packages that require it.
    FindsLibraries,
    /// Among its alternative files it loads only that of the exact runtime release.
    ExactRuntime,
    /// Its build takes its targets from this variable.
    TargetsVariable(TargetsVariable),
    /// So do the builds of the packages that extend it.
    SharesItsBuild,
    /// It states the toolkit that it was built with in this file of Python.
    ToolkitIn(&'static str),
    /// The packages that match one of these patterns work without it, although they require it.
    OptionalFor(Vec<WildMatch>),
}

impl Fact {
    /// A package, and the only releases of it beside which the release `version` works.
    pub fn binding(&self, version: Option<&str>) -> Option<(&'static str, VersionSpecifiers)> {
        match self {
            Self::SameVersionAs(name) => {
                let same = VersionSpecifier::equals_version(release_of(version?)?);
                Some((name, same.into()))
            }
            Self::OnlyWith(name, versions) => Some((name, versions.clone())),
            _ => None,
        }
    }

    /// `None` for a kind that only a later kernfit knows.
    fn parse(name: &str, value: &'static str) -> Option<Self> {
        let words: Vec<_> = value.split_whitespace().collect();
        Some(match (name, &words[..]) {
            ("framework", [family]) => Self::Framework(family),
            ("lowest-gpu", [gpu]) => Self::LowestGpu(Capability::parse(gpu).expect("a capability")),
            ("optional-code", []) => Self::OptionalCode,
            ("compiles-with", [compiler]) => Self::CompilesWith(cell(compiler)),
            ("only-vendor", [vendor]) => Self::OnlyVendor(cell(vendor)),
            ("needs-compiler", [compiler]) => Self::NeedsCompiler(cell(compiler)),
            ("same-version-as", [package]) => Self::SameVersionAs(package),
            ("only-with", [package, versions]) => {
                Self::OnlyWith(package, versions.parse().expect("a range of versions"))
            }
            ("insists-on", [package]) => Self::InsistsOn(package),
            ("made-for", [requirement]) => Self::MadeFor(requirement),
            ("same-toolkit-as", [package]) => Self::SameToolkitAs(package),
            ("kernels-in", [package]) => Self::KernelsIn(package),
            ("opens", [_, ..]) => Self::Opens(words),
            ("opens-from", [file]) => Self::OpensFrom(file),
            ("preloads", [_, ..]) => Self::Preloads(words),
            ("loads-on-call", [function]) => Self::LoadsOnCall(function),
            ("optional-accelerator", []) => Self::OptionalAccelerator,
            ("only-gpus", [_, ..]) => Self::OnlyGpus(words.into_iter().map(cell).collect()),
            ("newest-compiler-from", [gpu]) => {
                Self::NewestCompilerFrom(Capability::parse(gpu).expect("a capability"))
            }
            ("never-older-than-built", []) => Self::NeverOlderThanBuilt,
            ("same-cuda-major-as", [package]) => Self::SameCudaMajorAs(package),
            ("builds-with", [_, ..]) => {
                let (tools, ready) = match &words[..] {
                    [tools @ .., "unless", package] => (tools, Some(*package)),
                    tools => (tools, None),
                };
                let tool = |name: &&str| Tool::called(name).expect("a tool");
                Self::BuildsWith(tools.iter().map(tool).collect(), ready)
            }
            ("finds-libraries", []) => Self::FindsLibraries,
            ("shares-its-build", []) => Self::SharesItsBuild,
            ("toolkit-in", [file]) => Self::ToolkitIn(file),
            ("optional-for", [_, ..]) => {
                Self::OptionalFor(words.iter().map(|user| WildMatch::new(user)).collect())
            }
            ("exact-runtime", []) => Self::ExactRuntime,
            ("targets-variable", [vendor, name, example]) => {
                Self::TargetsVariable(TargetsVariable {
                    vendor: cell(vendor),
                    name,
                    example,
                })
            }
            _ => return None,
        })
    }
}

/// A row of `data/statements.tsv`.
#[derive(Debug)]
pub struct Statement {
    packages: Vec<WildMatch>,
    versions: VersionSpecifiers,
    /// What is stated.
    pub fact: Fact,
    /// Where the publisher says so.
    pub source: &'static str,
}

impl Statement {
    /// Whether it has no range of versions.
    pub fn is_about_every_release(&self) -> bool {
        self.versions.is_empty()
    }

    /// The release from which on it holds for good, if it has that form.
    pub fn first_release(&self) -> Option<&pep440_rs::Version> {
        match &self.versions[..] {
            [bound] if *bound.operator() == Operator::GreaterThanEqual => Some(bound.version()),
            _ => None,
        }
    }
}

/// The numbers that a version begins with, which pip, conda and dpkg all write alike.
pub fn release_of(version: &str) -> Option<pep440_rs::Version> {
    let numbers = version
        .split(|c: char| !c.is_ascii_digit() && c != '.')
        .next()?;
    numbers.trim_end_matches('.').parse().ok()
}

/// The statements about a package, by its canonical name. Where its version is not known, only
/// those about every version apply.
pub fn about(package: &str, version: Option<&str>) -> Vec<&'static Statement> {
    let release = version.and_then(release_of);
    let applies = |statement: &&Statement| {
        statement
            .packages
            .iter()
            .any(|pattern| pattern.matches(package))
            && match &release {
                Some(release) => statement.versions.contains(release),
                None => statement.is_about_every_release(),
            }
    };
    all().iter().filter(applies).collect()
}

/// Whether the table says which libraries earlier releases of a package open, and nothing of this one.
pub fn is_past_the_last(package: &str, version: &str) -> bool {
    let says_what_it_opens = |row: &&Statement| {
        matches!(row.fact, Fact::Opens(_)) && row.packages.iter().any(|one| one.matches(package))
    };
    let mut rows = all().iter().filter(says_what_it_opens).peekable();
    let release = release_of(version);
    let has_ended = |bound: &VersionSpecifier| {
        *bound.operator() == Operator::LessThan && release.as_ref() >= Some(bound.version())
    };
    rows.peek().is_some() && rows.all(|row| row.versions.iter().any(has_ended))
}

/// The framework that the package of this canonical name is, or is a part of.
pub fn framework_named(package: &str) -> Option<&'static str> {
    about(package, None)
        .into_iter()
        .find_map(|statement| match statement.fact {
            Fact::Framework(family) => Some(family),
            _ => None,
        })
}

/// Whether `path` is a file in which some package states its toolkit.
pub fn states_a_toolkit(path: &str) -> bool {
    let is_it = |row: &Statement| matches!(row.fact, Fact::ToolkitIn(file) if path.ends_with(file));
    path.ends_with(".py") && all().iter().any(is_it)
}

fn all() -> &'static [Statement] {
    static TABLE: LazyLock<Vec<Statement>> = LazyLock::new(|| {
        let statement = |[packages, versions, fact, value, source]: [&'static str; 5]| {
            Some(Statement {
                packages: packages.split(' ').map(WildMatch::new).collect(),
                versions: cell(versions),
                fact: Fact::parse(fact, value)?,
                source,
            })
        };
        rows(crate::table::text("statements"))
            .filter_map(statement)
            .collect()
    });
    &TABLE
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::libraries::LibraryFile;

    #[test]
    fn every_statement_has_a_source_and_names_known_libraries() {
        assert_eq!(
            all().len() + 1,
            crate::table::text("statements").lines().count()
        );
        for statement in all() {
            assert!(!statement.source.is_empty(), "{statement:?}");
            if let Fact::Opens(names) = &statement.fact {
                assert!(
                    names.iter().all(|name| LibraryFile::parse(name).is_some()),
                    "{names:?}"
                );
            }
        }
    }

    /// cuDNN 9.11 is the first release without Volta.
    #[test]
    fn a_statement_holds_for_its_versions_alone() {
        let has_floor = |name, version| about(name, version).len() > about(name, None).len();
        assert!(has_floor("nvidia-cudnn-cu12", Some("9.11.0.98")));
        assert!(has_floor("libcudnn9-cuda-12", Some("9.13.0.50-1")));
        assert!(!has_floor("nvidia-cudnn-cu12", Some("9.10.2.21")));
        assert_eq!(about("nvidia-cudnn-cu12", None).len(), 1);
    }
}

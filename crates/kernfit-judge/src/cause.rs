//! Why a verdict is what it is.

use kernfit_model::{Compiler, File, SideFiles, Trial};
use kernfit_report::{
    Severity,
    rules::{self, Rule},
};
use kernfit_target::{
    Driver, Floor, Reason, Verdict, Version,
    libraries::LibraryFile,
    nvidia::Capability,
    statements::{RunTimeCompiler, Statement, Tool},
    toolchain::Unfit,
};
use pep440_rs::VersionSpecifiers;

use crate::{Held, JudgedUnit, Member, Selection};

/// A problem, whose it is, and how much it matters.
#[derive(Clone, Debug)]
pub struct Cause<'a> {
    /// What is wrong.
    pub problem: Problem<'a>,
    /// The package that it keeps from working. `None` where it is about the whole.
    pub package: Option<&'a Member>,
    /// The severity of its finding.
    pub severity: Severity,
    /// The best that the whole can be with it.
    pub verdict: Verdict,
    /// The position of the cause that brings this one about.
    pub follows: Option<usize>,
    /// The real message, where `--try` has met it.
    pub really: Option<&'a str>,
}

impl<'a> Cause<'a> {
    /// A cause of its rule's usual severity. An error makes the whole fail, and nothing else lowers it.
    pub(crate) fn new(problem: Problem<'a>) -> Self {
        let severity = problem.rule().level.severity();
        Self {
            problem,
            package: None,
            severity,
            verdict: Verdict::NotJudged,
            follows: None,
            really: None,
        }
        .with_severity(severity)
    }

    pub(crate) fn with_severity(self, severity: Severity) -> Self {
        let verdict = match severity {
            Severity::Error => Verdict::Fails,
            _ => Verdict::NotJudged,
        };
        Self {
            severity,
            verdict,
            ..self
        }
    }

    /// An error where it `is_certain` to stop the program, and `otherwise` less.
    pub(crate) fn error_if(self, is_certain: bool, otherwise: Severity) -> Self {
        self.with_severity(if is_certain {
            Severity::Error
        } else {
            otherwise
        })
    }

    pub(crate) fn at_best(self, verdict: Verdict) -> Self {
        Self { verdict, ..self }
    }

    pub(crate) fn of(self, package: &'a Member) -> Self {
        Self {
            package: Some(package),
            ..self
        }
    }

    /// Whether a program meets it only when it first uses the GPU, and not as it imports the package.
    pub(crate) fn is_met_late(&self) -> bool {
        matches!(&self.problem, Problem::Libraries { missing, .. } if missing.iter().all(|one| !one.is_linked))
    }

    /// Whether it is `package`'s own.
    pub fn is_of(&self, package: &Member) -> bool {
        self.package == Some(package)
    }
}

/// The worst of `verdict` and of those that `causes` allow.
pub(crate) fn lowered(verdict: Verdict, causes: &[Cause<'_>]) -> Verdict {
    let allowed = causes.iter().map(|cause| cause.verdict);
    allowed.fold(verdict, Verdict::max)
}

/// A GPU library that the loader would not find.
#[derive(Clone, Debug)]
pub struct Missing<'a> {
    /// As it is asked for.
    pub name: &'a str,
    /// The known library that the name means.
    pub file: LibraryFile,
    /// False where it is opened by name.
    pub is_linked: bool,
    /// `None` where it is the publisher's statement that says so.
    pub needed_by: Option<Held<'a>>,
    /// The copy that is there instead: another major version, or one where nothing looks.
    pub instead: Option<Held<'a>>,
    /// What loads that copy first.
    pub help: Option<Help<'a>>,
}

impl Missing<'_> {
    /// Whether a message of the loader begins with another file of the same library.
    pub(crate) fn is_named_by(&self, message: &str) -> bool {
        let file = message
            .split_once(": cannot open")
            .and_then(|(name, _)| LibraryFile::parse(name));
        file.is_some_and(|file| file.library == self.file.library)
    }
}

/// A step with which a program makes an installed library reachable.
#[derive(Clone, Copy, Debug)]
pub enum Help<'a> {
    /// Importing this framework first.
    Import(&'a Member),
    /// Using the GPU through this framework first, which may load it by then.
    Use(&'a Member),
    /// Calling this function first.
    Call(&'static str),
}

/// How sure it is that a missing library stops the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortage {
    /// Another major version of it is installed, or a build of its framework that lacks it.
    OtherVersion,
    /// The stated CUDA or ROCm release has another major version of it.
    OtherToolkit(Version),
    /// The input is all that the program will have.
    Absent,
    /// It is installed where nothing looks for it.
    OffPath,
    /// The same, but a framework loads it for some of its own work.
    UntilUsed,
    /// The same, but the program can load it first.
    UnlessHelped,
    /// The machine that has the GPU may supply it.
    UpToTheMachine,
    /// The input is not installed yet, and this is one of the things that it needs.
    NotInstalledYet,
    /// Only a plug-in or a few operations use it.
    Optional,
}

/// What is wrong with a run-time compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompilerFault {
    /// The GPU is newer. The first release that knows it, if the tables have one.
    TooOld(Option<Version>),
    /// This release dropped the GPU.
    DroppedGpu(Version),
    /// The driver cannot load what it writes. This is the newest release whose output it can.
    TooNew(Version),
}

/// Why no answer to a question can be a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// It asks about kernels that no loaded file has.
    NoSuchKernel,
    /// It is about a report that leaves a package, a GPU or an error unexplained.
    NotShown,
}

/// Everything that the judge can find.
#[derive(Clone, Debug)]
pub enum Problem<'a> {
    /// These units of the main code have nothing for the GPU, and it fails.
    NoCode(Vec<JudgedUnit<'a>>),
    /// These have nothing, and the rest is usable.
    PartWithoutCode(Vec<JudgedUnit<'a>>),
    /// The driver or ROCm is below `floor`, which keeps these units from loading.
    Blocked {
        /// The lowest release that loads them.
        floor: Floor,
        /// The units that are kept from loading.
        units: Vec<JudgedUnit<'a>>,
    },
    /// These units are compiled at first use.
    JitOnly(Vec<JudgedUnit<'a>>),
    /// The vendor's rules do not say whether these units load.
    UnknownRoute(Vec<JudgedUnit<'a>>),
    /// Back ends and strays that have nothing for the GPU.
    ForOtherGpus(Vec<JudgedUnit<'a>>),
    /// A library that is bundled or linked in has nothing for the GPU.
    IncludedWithoutCode {
        /// The library's name.
        maker: &'a str,
        /// Its units without code for the GPU.
        units: Vec<JudgedUnit<'a>>,
    },
    /// It has a file for each of several releases, and none for `runtime`.
    NoAlternative {
        /// The files among which it chooses.
        selection: Selection<'a>,
        /// The CUDA or ROCm release that is installed or stated.
        runtime: Version,
        /// Whether it is known to refuse every other file.
        is_certain: bool,
    },
    /// Its publisher has dropped every GPU below `lowest`.
    BelowLowestGpu {
        /// The oldest compute capability that it takes.
        lowest: Capability,
        /// Where the publisher says so.
        statement: &'static Statement,
    },
    /// It has no precompiled main code, and makes its kernels while it runs.
    CompiledAtRunTime(Vec<RunTimeCompiler>),
    /// A folder has no files for the GPU. `is_certain` is false where some are named for its family.
    NoSideFiles {
        /// The folder.
        folder: &'a SideFiles,
        /// Whether it is sure that no file there serves the GPU.
        is_certain: bool,
    },
    /// This copy of rocBLAS has no folder of Tensile files at all.
    NoTensileFolder(&'a File),
    /// The code of these files was moved into archives that are not there.
    NoArchive(Vec<&'a File>),

    /// Nothing can use a GPU. These packages have GPU builds, and are the CPU-only ones.
    NoGpuCode(Vec<&'a Member>),
    /// Nothing is for this vendor, and these packages are for others.
    WrongVendor(Vec<&'a Member>),
    /// These packages are for other vendors, beside some for this one.
    OtherVendors(Vec<&'a Member>),
    /// The package is a CPU-only build, and these GPU packages extend it.
    CpuOnly {
        /// The packages whose GPU code needs its GPU build.
        extensions: Vec<&'a Member>,
    },
    /// These packages load their code by their own rules.
    NotJudged(Vec<&'a Member>),
    /// No package has code that the rules cover.
    NothingToJudge,
    /// The question itself leaves the answer open. Whoever asked it says why.
    InDoubt(Doubt),

    /// GPU libraries that the main code needs would not be found.
    Libraries {
        /// How sure it is that this stops the program.
        shortage: Shortage,
        /// The libraries.
        missing: Vec<Missing<'a>>,
    },
    /// Libraries that are in no table would not be found.
    OtherLibraries {
        /// Each with the file that links it.
        names: Vec<(&'a str, Held<'a>)>,
        /// False where the machine is not known, and has to have them.
        is_certain: bool,
    },
    /// A runtime library of the system is older than the one that `user` was built against.
    TooOld {
        /// The file that needs a later one.
        user: Held<'a>,
        /// The library.
        provider: Held<'a>,
        /// The latest of the symbol versions that it lacks.
        version: &'a str,
    },
    /// It really failed to load, and no other cause says why.
    LoadFailed(&'a Trial),
    /// This machine could not show whether it loads.
    NotTried(&'a Trial),
    /// It has no kernels, and uses the GPU through these libraries.
    ThroughLibraries(Vec<&'static str>),
    /// Its publisher's list of GPUs lacks this one.
    NotOnItsList(&'static Statement),
    /// The tables end before this release of the package, or of its compiler.
    PastTheTables(Option<&'a Compiler>),
    /// `provider` is there, and lacks symbols or a symbol version that `user` needs.
    Symbols {
        /// The file that needs them.
        user: Held<'a>,
        /// The library that should have them.
        provider: Held<'a>,
        /// The symbol version, if that is lacking as a whole.
        version: Option<&'a str>,
        /// The symbols' mangled names.
        symbols: Vec<&'a str>,
    },
    /// The package's metadata, or its publisher, rules out the version of `installed`.
    Conflict {
        /// The package that is ruled out.
        installed: &'a Member,
        /// The versions that would do.
        versions: VersionSpecifiers,
        /// Whether it is a library that refuses to serve what was built with a later release.
        is_too_old: bool,
    },
    /// Its kernels are in the package of this name, and no build of that with kernels is there.
    KernelsAbsent(&'static str),
    /// It refuses the installed build of another package, which another CUDA release made.
    OtherToolkit {
        /// The other package.
        installed: &'a Member,
        /// The CUDA release that made this package.
        own: Version,
        /// The one that made the other.
        its: Version,
    },
    /// Another package has written its own libraries over the package's.
    Overwritten {
        /// The libraries that were replaced.
        files: Vec<&'a str>,
        /// The name of that other package.
        by: &'a str,
        /// Whether the other package is a GPU build too.
        by_gpu_build: bool,
    },
    /// A run-time compiler does not suit the GPU or its driver.
    Compiler {
        /// The compiler.
        compiler: &'a Compiler,
        /// The package that has it.
        owner: &'a Member,
        /// What is wrong with it.
        fault: CompilerFault,
    },
    /// The package cannot work without ptxas, and there is none.
    NoPtxas {
        /// False where the machine with the GPU may have one.
        is_certain: bool,
    },
    /// The package builds code as it runs, and lacks tools for that.
    NoTools {
        /// Those that it lacks.
        tools: Vec<Tool>,
        /// The package that would bring the code ready.
        ready: Option<&'static str>,
        /// False where the machine with the GPU may have them.
        is_certain: bool,
    },
    /// The package builds code as it runs, and the machine's nvcc, of this release, cannot do that.
    Toolchain(Version, Unfit),
    /// `--cuda` decided nothing. `own` is the CUDA release that the stack brings or was built with.
    RuntimeUnused {
        /// The release that was stated.
        stated: Version,
        /// The release that the main code was built with.
        own: Option<Version>,
    },

    /// No process can use the GPU, whatever its packages.
    Machine(kernfit_target::fault::Fault),
    /// The driver is newer than the last branch that supports the GPU.
    DriverDroppedGpu {
        /// The last branch that does.
        last_branch: u32,
    },
    /// The container runtime would refuse the machine, or may.
    ImageRequirement {
        /// The image's variable, such as `NVIDIA_REQUIRE_CUDA`.
        variable: &'a str,
        /// What that variable asks.
        condition: String,
        /// Whether what is known of the GPU settles it.
        is_certain: bool,
    },
    /// The image's own user-space driver is used in the place of the machine's older one.
    ForwardCompatibility {
        /// The image's `libcuda`.
        file: &'a str,
        /// Its version.
        driver: Driver,
    },
    /// The image or package is built for another processor than the machine's.
    WrongHost {
        /// The processor that it is for.
        built_for: String,
        /// The machine's.
        host: String,
    },
}

impl Problem<'_> {
    /// Its rule in the registry.
    pub fn rule(&self) -> Rule {
        match self {
            Self::NoCode(_)
            | Self::NotOnItsList(_)
            | Self::BelowLowestGpu { .. }
            | Self::IncludedWithoutCode { .. } => rules::NO_CODE_FOR_GPU,
            Self::PartWithoutCode(_) => rules::PARTIAL_COVERAGE,
            Self::Blocked {
                floor:
                    Floor {
                        reason: Reason::Ptx(_),
                        ..
                    },
                ..
            } => rules::PTX_TOO_NEW,
            Self::Blocked { .. } => rules::DRIVER_TOO_OLD,
            Self::JitOnly(_) => rules::JIT_ONLY,
            Self::UnknownRoute(_)
            | Self::NothingToJudge
            | Self::InDoubt(_)
            | Self::PastTheTables(_)
            | Self::NotTried(Trial {
                ran_out_of_time: true,
                ..
            })
            | Self::NoAlternative {
                is_certain: false, ..
            }
            | Self::ImageRequirement {
                is_certain: false, ..
            } => rules::UNKNOWN_COMPATIBILITY,
            Self::ForOtherGpus(_) => rules::SPECIALISED_UNCOVERED,
            Self::CompiledAtRunTime(_) => rules::COMPILED_AT_RUN_TIME,
            Self::NoSideFiles { .. } | Self::NoTensileFolder(_) | Self::NoArchive(_) => {
                rules::SIDE_FILES_MISSING
            }
            Self::NoGpuCode(_) => rules::NO_GPU_CODE,
            Self::WrongVendor(_) | Self::OtherVendors(_) => rules::WRONG_VENDOR,
            Self::CpuOnly { .. } => rules::CPU_ONLY_BUILD,
            Self::NotJudged(_) => rules::NOT_JUDGED,
            Self::Libraries {
                shortage: Shortage::NotInstalledYet | Shortage::Optional,
                ..
            }
            | Self::OtherLibraries {
                is_certain: false, ..
            } => rules::LIBRARY_NEEDED,
            Self::TooOld { .. }
            | Self::Conflict {
                is_too_old: true, ..
            } => rules::LIBRARY_TOO_OLD,
            Self::NoTools { .. } | Self::Toolchain(..) => rules::COMPILER_MISSING,
            Self::LoadFailed(_) => rules::LOAD_FAILED,
            Self::NotTried(_) => rules::NOT_TRIED,
            Self::ThroughLibraries(_) => rules::THROUGH_LIBRARIES,
            Self::Libraries { .. }
            | Self::OtherLibraries { .. }
            | Self::NoAlternative { .. }
            | Self::NoPtxas { .. }
            | Self::KernelsAbsent(_) => rules::LIBRARY_MISSING,
            Self::Symbols { .. } => rules::SYMBOL_MISSING,
            Self::Conflict { .. } | Self::OtherToolkit { .. } => rules::REQUIREMENT_CONFLICT,
            Self::Overwritten { .. } => rules::FILES_OVERWRITTEN,
            Self::Compiler { fault, .. } => match fault {
                CompilerFault::TooOld(_) => rules::COMPILER_TOO_OLD,
                CompilerFault::DroppedGpu(_) => rules::COMPILER_DROPPED_GPU,
                CompilerFault::TooNew(_) => rules::COMPILER_TOO_NEW,
            },
            Self::RuntimeUnused { .. } => rules::RUNTIME_UNUSED,
            Self::Machine(fault) => crate::rule_of(fault),
            Self::DriverDroppedGpu { .. } => rules::DRIVER_DROPPED_GPU,
            Self::ImageRequirement { .. } => rules::IMAGE_REQUIREMENT_UNMET,
            Self::ForwardCompatibility { .. } => rules::FORWARD_COMPATIBILITY,
            Self::WrongHost { .. } => rules::WRONG_HOST,
        }
    }
}

//! What the judge returns.

use kernfit_model::Trial;
use kernfit_target::{Floor, Gpu, Verdict};

use crate::{Cause, Judgement, Member, loading::Load};

/// How a whole input fares on one GPU.
#[derive(Clone, Debug)]
pub struct Answer<'a> {
    /// The verdict on the whole.
    pub verdict: Verdict,
    /// The lowest driver or ROCm that would do. `None` where no driver would help.
    pub floor: Option<Floor>,
    /// The worst first.
    pub packages: Vec<PackageAnswer<'a>>,
    /// Root causes first.
    pub causes: Vec<Cause<'a>>,
    /// What was not looked at.
    pub unchecked: Vec<Unchecked>,
    /// The packages that were really loaded.
    pub tried: Vec<Tried<'a>>,
    pub(crate) loads: Vec<Load<'a>>,
    /// By each package's id, its position in `packages`.
    pub(crate) positions: Vec<Option<usize>>,
}

/// How one package fares.
#[derive(Clone, Debug)]
pub struct PackageAnswer<'a> {
    /// The package that this is about.
    pub package: &'a Member,
    /// Whether it is there for other packages, and decides only where those cannot work without it.
    pub is_dependency: bool,
    /// Its own verdict.
    pub verdict: Verdict,
    /// The GPU as this package meets it: with the ROCm beside it, or the image's own driver.
    pub gpu: Gpu,
    /// Its precompiled code, unit by unit.
    pub code: Judgement<'a>,
}

impl<'a> Answer<'a> {
    /// The answer for `package`, if it was judged.
    pub fn of(&self, package: &Member) -> Option<&PackageAnswer<'a>> {
        Some(&self.packages[self.positions[package.id.0]?])
    }
}

/// One package that was really loaded.
#[derive(Clone, Debug)]
pub struct Tried<'a> {
    /// What happened.
    pub trial: &'a Trial,
    /// Whether it was predicted to load.
    pub predicted: bool,
    /// The rule of the cause that explains its failure.
    pub rule: Option<&'static str>,
}

/// Something that could still keep the program from running, and that was not looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unchecked {
    /// No NVIDIA driver or ROCm release was stated.
    Driver,
    /// The input is a package or file, and not the environment that it will be in.
    OtherPackages,
    /// What its files link was not read.
    Links,
    /// Packages came from the catalogue, which has no symbol tables.
    Symbols,
    /// The environment is judged for another machine, whose libraries and `LD_LIBRARY_PATH` are not known.
    MachineLibraries,
    /// The environment could be loaded for real, and was not.
    Loading,
    /// The kernels that are compiled while it runs, and the checks that the program makes itself.
    RunTime,
}

//! Jetson, whose driver and CUDA come together in a JetPack, and whose rules depend on that CUDA.

use std::sync::LazyLock;

use crate::{
    Fit, Version,
    nvidia::{Capability, branch_for},
    table::{cell, optional_cell, rows},
};

/// The compute capability of every Jetson Orin.
pub const ORIN: Capability = Capability(87);
/// From here on Orin shares the server Arm stack, and with it the rule for lower minors. It is
/// also the first CUDA 13 for Orin.
pub const ORIN_JOINS_SERVERS: Version = Version::new(13, 2);

/// The first release, in each of its numberings, that carries a CUDA.
struct JetPack {
    number: Version,
    l4t: Version,
    driver: Option<Version>,
    cuda: Version,
}

fn jetpacks() -> &'static [JetPack] {
    static TABLE: LazyLock<Vec<JetPack>> = LazyLock::new(|| {
        rows(crate::table::text("jetson-releases"))
            .map(|[number, l4t, driver, cuda, _source]| JetPack {
                number: cell(number),
                l4t: cell(l4t),
                driver: optional_cell(driver),
                cuda: cell(cuda),
            })
            .collect()
    });
    &TABLE
}

fn cuda_of(stated: Version, numbering: fn(&JetPack) -> Option<Version>) -> Option<Version> {
    let covers = |first: Version| first.major == stated.major && first <= stated;
    let row = jetpacks()
        .iter()
        .rfind(|row| numbering(row).is_some_and(covers))?;
    Some(row.cuda)
}

pub(crate) fn cuda_of_jetpack(number: Version) -> Option<Version> {
    cuda_of(number, |row| Some(row.number))
}

pub(crate) fn cuda_of_l4t(release: Version) -> Option<Version> {
    cuda_of(release, |row| Some(row.l4t))
}

/// `None` for a driver that is numbered like those of other GPUs.
pub(crate) fn cuda_of_driver(driver: Version) -> Option<Version> {
    cuda_of(driver, |row| row.driver)
}

/// The first JetPack whose CUDA clears `floor`, which is a desktop driver's version.
pub fn first_jetpack_for(floor: Version) -> Option<Version> {
    let clears = |row: &&JetPack| branch_for(row.cuda).is_some_and(|driver| driver >= floor);
    jetpacks().iter().find(clears).map(|row| row.number)
}

/// What is known of the CUDA on a Jetson.
#[derive(Clone, Copy)]
pub(crate) struct Releases {
    /// The one that it has.
    pub jetpack: Option<Version>,
    /// The one that made the code, which implies a JetPack where none is stated.
    pub toolkit: Option<Version>,
}

impl Releases {
    pub(crate) fn is_before_cuda_13(self) -> bool {
        self.jetpack
            .or(self.toolkit)
            .is_some_and(|cuda| cuda.major < 13)
    }

    /// How sm_80 and sm_86 machine code serves an Orin.
    pub(crate) fn server_code_on_orin(self) -> Fit {
        match (self.jetpack, self.toolkit) {
            _ if self.is_before_cuda_13() => Fit::No,
            (Some(cuda), _) if cuda >= ORIN_JOINS_SERVERS => Fit::Native,
            (None, Some(_)) => Fit::Native,
            // No JetPack for Orin has CUDA 13.0 or 13.1.
            _ => Fit::Unsure,
        }
    }
}

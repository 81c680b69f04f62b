//! Whether an installed nvcc can work with its host compiler, a GPU, its driver and a framework.

use std::fmt;

use lazy_regex::{regex, regex_captures};
use serde::{Deserialize, Serialize};

use crate::{Device, Lack, Toolkits, Version, nvidia};

/// The kinds of host compiler whose releases nvcc's headers limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    /// GNU's.
    Gcc,
    /// LLVM's.
    Clang,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a CUDA toolkit's headers say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Nvcc {
    /// Its release.
    pub cuda: Version,
    /// The last major version of each host compiler that it takes.
    pub newest: Vec<(Family, u32)>,
    /// The functions of [`NEWER_IN_GLIBC`] that it declares without `noexcept`.
    pub declares: Vec<String>,
}

/// The compiler that nvcc hands the host's code to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct HostCompiler {
    /// Its kind.
    pub family: Family,
    /// Its major version.
    pub major: u32,
    /// The functions of [`NEWER_IN_GLIBC`] that its C library declares.
    pub declares: Vec<String>,
}

/// CUDA had these before C23 and glibc did, and C++ refuses two declarations that differ in `noexcept`.
/// Each comes with the first CUDA release that is known to declare it as glibc does.
pub const NEWER_IN_GLIBC: [(&str, Version); 2] = [
    ("cospi", Version::new(13, 0)),
    ("rsqrt", Version::new(13, 2)),
];

/// nvcc with its host compiler, where that is known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Toolchain {
    /// The toolkit.
    pub nvcc: Nvcc,
    /// The host compiler.
    pub host: Option<HostCompiler>,
}

/// Why a toolchain cannot work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unfit {
    /// It makes no machine code for the GPU.
    Gpu(Lack),
    /// The driver knows only this release of CUDA.
    Driver(Version),
    /// The framework was built with this release, which is of another major version.
    Framework(Version),
    /// The host compiler has the first major version, and nvcc takes none after the second.
    Host(Family, u32, u32),
    /// The C library and nvcc declare this function differently.
    Library(String),
}

impl Nvcc {
    /// Reads the texts of `crt/host_config.h` and `crt/math_functions.h`.
    pub fn of_headers(cuda: Version, host_config: &str, math_functions: &str) -> Self {
        let limit = |pattern: &lazy_regex::Regex| pattern.captures(host_config)?[1].parse().ok();
        let gcc = limit(regex!(
            r"__GNUC__ > (\d+)[^\n]*\s+#error -- unsupported GNU"
        ));
        // Other guards are for the clangs of particular systems.
        let refused_clang: Option<u32> = limit(regex!(
            r"__clang_major__ >= (\d+)[^\n]*\s+#error -- unsupported clang"
        ));
        let clang = refused_clang.map(|major| major.saturating_sub(1));
        let newest = [(Family::Gcc, gcc), (Family::Clang, clang)];
        Self {
            cuda,
            newest: newest
                .into_iter()
                .filter_map(|(family, major)| Some((family, major?)))
                .collect(),
            declares: declared(|name| math_functions.contains(&format!(" {name}(double x);"))),
        }
    }
}

fn declared(is_declared: impl Fn(&str) -> bool) -> Vec<String> {
    let names = NEWER_IN_GLIBC.iter().map(|(name, _)| *name);
    names
        .filter(|name| is_declared(name))
        .map(str::to_owned)
        .collect()
}

impl HostCompiler {
    /// Reads what its preprocessor makes of `math.h`, with the macros' definitions (`-E -dD`).
    pub fn of_preprocessed(text: &str) -> Option<Self> {
        let clang = regex_captures!(r"#define __clang_major__ (\d+)", text);
        let gcc = regex_captures!(r"#define __GNUC__ (\d+)", text);
        let (family, (_, major)) = clang
            .map(|found| (Family::Clang, found))
            .or(gcc.map(|found| (Family::Gcc, found)))?;
        Some(Self {
            family,
            major: major.parse().ok()?,
            declares: declared(|name| text.contains(&format!("extern double {name} (double"))),
        })
    }

    /// A compiler that was not run, beside the text of glibc's `bits/mathcalls.h`.
    pub fn beside(family: Family, major: u32, mathcalls: &str) -> Self {
        Self {
            family,
            major,
            declares: declared(|name| mathcalls.contains(&format!("({name},"))),
        }
    }
}

impl Toolchain {
    /// What keeps every compile from working. A flag of nvcc can lift its limit on the host compiler.
    pub fn unfit_in_itself(&self, takes_any_host: bool) -> Option<Unfit> {
        let host = self.host.as_ref()?;
        let mut limits = self.nvcc.newest.iter().filter(|_| !takes_any_host);
        let passed = limits.find(|(family, newest)| *family == host.family && host.major > *newest);
        let mut own = self.nvcc.declares.iter();
        let clash = own.rfind(|name| host.declares.contains(name));
        let too_new = passed.map(|(family, newest)| Unfit::Host(*family, host.major, *newest));
        too_new.or(clash.cloned().map(Unfit::Library))
    }
}

/// What keeps the machine code of CUDA `cuda` from running on `device`.
pub fn unfit_for(cuda: Version, device: &Device) -> Option<Unfit> {
    let toolkits = Toolkits {
        cuda: Some(cuda),
        rocm: None,
    };
    let lack = toolkits.lack(&device.own_target());
    let known = device
        .newest_cuda()
        .filter(|known| cuda.major > known.major && !device.has_the_last_known_driver());
    let lack = lack.filter(|lack| !matches!(lack, Lack::Renamed(_)));
    lack.map(Unfit::Gpu).or(known.map(Unfit::Driver))
}

/// The toolkit to install: the framework's own if that suits `devices`, or else the newest that does.
pub fn fitting(devices: &[&Device], framework: Option<Version>) -> Option<Version> {
    let suits = |cuda: &Version| {
        let suits = |device: &&Device| unfit_for(*cuda, device).is_none();
        devices.iter().all(suits) && framework.is_none_or(|own| own.major == cuda.major)
    };
    // PTX of a later release than the driver's does not load.
    let is_known = |cuda: &Version| {
        let mut known = devices.iter().filter_map(|device| device.newest_cuda());
        known.all(|known| *cuda <= known)
    };
    let released = nvidia::toolkits().iter().filter(|row| row.driver.is_some());
    let mut suited = released.rev().map(|row| row.version).filter(suits);
    framework
        .filter(suits)
        .or_else(|| suited.clone().find(is_known))
        .or_else(|| suited.next_back())
}

//! What a package is to the GPU software around it: a vendor's library, a CPU-only build, a
//! run-time compiler, a runtime.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use kernfit_archive::split;
use kernfit_code::FileCode;
use kernfit_target::{
    Vendor, Version,
    statements::{self, Fact, RunTimeCompiler},
};
use regex_lite::Regex;

use super::metadata::Record;
use crate::{
    inventory::WheelTraits,
    package::{Compiler, canonical},
    tree::{Members, text_at},
};

/// conda records no author, and the vendors' open-source libraries do not name them in a licence.
const VENDOR_PREFIXES: [&str; 17] = [
    "nvidia-",
    "cuda-",
    "nccl",
    "libnccl",
    "libnvshmem",
    "rocm",
    "amd-",
    "hip",
    "libhip",
    "librocblas",
    "rocblas",
    "rccl",
    "librccl",
    "miopen",
    "onemkl-",
    "oneccl",
    "intel-",
];

pub(crate) fn is_vendors_library(record: &Record) -> bool {
    let maker = record.maker.to_lowercase();
    let words: Vec<_> = maker
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .collect();
    let name = canonical(&record.name);
    ["nvidia", "cudnn", "amd", "rocm", "intel"]
        .iter()
        .any(|vendor| words.contains(vendor))
        || VENDOR_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

/// For a package without GPU code: whether it calls itself a CPU build, or has only the `_cpu`
/// one of its per-device libraries.
pub(crate) fn is_cpu_build(record: &Record) -> bool {
    let name = canonical(&record.name);
    let has_library = |device: &str| {
        record.paths.iter().any(|path| {
            let (stem, ending) = split(path).1.split_once('.').unwrap_or_default();
            let is_its_own =
                |stem: &str| stem.trim_start_matches("lib") == name.trim_start_matches("lib");
            matches!(ending.split('.').next(), Some("so" | "dll" | "dylib"))
                && stem.strip_suffix(device).is_some_and(is_its_own)
        })
    };
    // Under conda, the libraries that a distribution lists are links to those of another package.
    let has_a_gpu_library = ["_cuda", "_hip", "_xpu"].into_iter().any(has_library);
    record
        .version
        .as_ref()
        .is_some_and(|version| version.contains("+cpu"))
        || record.build.starts_with("cpu")
        || (has_library("_cpu") && !has_a_gpu_library)
}

/// Whether the package of this canonical name is PyTorch, or a part of it.
pub(crate) fn is_torch(name: &str) -> bool {
    let statements = statements::about(name, None);
    statements
        .iter()
        .any(|statement| statement.fact == Fact::Framework("torch"))
}

fn leading_version(text: &str) -> Option<Version> {
    let digits = text
        .split(|letter: char| !letter.is_ascii_digit() && letter != '.')
        .next()?
        .trim_end_matches('.');
    digits.contains('.').then(|| digits.parse().ok())?
}

/// Programs find these by name, so the name is what makes a file one of them.
pub(crate) fn compiler(path: &str, code: &FileCode) -> Option<Compiler> {
    let file_name = split(path).1;
    let name = match file_name
        .trim_start_matches("lib")
        .split(['.', '-', '_'])
        .next()?
    {
        _ if file_name.contains("builtins") || file_name.contains("static") => return None,
        "nvrtc" | "nvrtc64" => RunTimeCompiler::Nvrtc,
        "nvJitLink" => RunTimeCompiler::NvJitLink,
        "ptxas" => RunTimeCompiler::Ptxas,
        _ => return None,
    };
    Some(Compiler {
        name,
        release: code.cuda_release?,
        file: path.to_owned(),
    })
}

/// The release of the runtime library at `path`, from its name or else its package's version.
fn runtime_library(path: &str, package_version: Option<&str>) -> Option<(Vendor, Version)> {
    let name = split(path).1;
    let on_windows = || name.strip_suffix(".dll")?.split_once('_');
    let (stem, numbers) = name.split_once(".so.").or_else(on_windows)?;
    let vendor = match stem {
        "libcudart" | "cudart64" => Vendor::Nvidia,
        "libamdhip64" | "amdhip64" => Vendor::Amd,
        "libsycl" => {
            return Some((
                Vendor::Intel,
                leading_version(package_version?).filter(|version| version.major > 2000)?,
            ));
        }
        _ => return None,
    };
    // Only a package with the library's own major version is the runtime's package.
    let packaged = package_version
        .and_then(leading_version)
        .filter(|version| numbers.split('.').next() == Some(&version.major.to_string()));
    Some((vendor, packaged.or_else(|| leading_version(numbers))?))
}

/// What PyTorch says it was built with, which is what its extensions go by.
fn torch_runtimes(version_py: &str) -> Vec<(Vendor, Version)> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^(cuda|hip)\b[^=\n]*= *['"]([0-9.]+)"#).expect("the pattern is valid")
    });
    let stated = ASSIGNMENT.captures_iter(version_py).filter_map(|found| {
        Some((
            if &found[1] == "cuda" {
                Vendor::Nvidia
            } else {
                Vendor::Amd
            },
            leading_version(&found[2])?,
        ))
    });
    stated.collect()
}

/// The runtimes in `environment`. Where it has several of one vendor and PyTorch does not decide, none.
pub(crate) fn runtimes(
    environment: &str,
    records: &[Record],
    members: &Members,
) -> BTreeMap<Vendor, Version> {
    let mut libraries: BTreeMap<Vendor, BTreeSet<Version>> = BTreeMap::new();
    let mut by_torch = Vec::new();
    for record in records
        .iter()
        .filter(|record| record.environment == environment)
    {
        for path in record
            .paths
            .iter()
            .filter(|path| members.contains_key(*path))
        {
            if let Some((vendor, version)) = runtime_library(path, record.version.as_deref()) {
                libraries.entry(vendor).or_default().insert(version);
            } else if path.ends_with("torch/version.py") {
                by_torch.extend(torch_runtimes(text_at(members, path).unwrap_or_default()));
            }
        }
    }
    let sole = libraries.into_iter().filter_map(|(vendor, versions)| {
        Some((vendor, *versions.first().filter(|_| versions.len() == 1)?))
    });
    sole.chain(by_torch).collect()
}

pub(super) fn wheel_traits(record: &Record) -> WheelTraits {
    let requires: BTreeSet<_> = record.requires.iter().cloned().collect();
    WheelTraits {
        requires: requires.into_iter().collect(),
        is_from_gpu_vendor: is_vendors_library(record),
    }
}

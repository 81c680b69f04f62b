//! Words that stand for several NVIDIA targets.

use super::{Dialect, reader::Reader};
use crate::{
    Target, Toolkits,
    nvidia::{self, Arch, Capability},
};

/// What PyTorch builds for the name of a generation.
struct TorchName {
    name: &'static str,
    by_extension_builder: &'static [u32],
    /// Whether the extension builder adds the PTX of the last one.
    adds_ptx: bool,
    by_cmake: &'static [u32],
}

#[rustfmt::skip]
const TORCH_NAMES: [TorchName; 15] = [
    TorchName { name: "kepler", by_extension_builder: &[35], adds_ptx: true, by_cmake: &[35] },
    TorchName { name: "kepler+tesla", by_extension_builder: &[37], adds_ptx: false, by_cmake: &[37] },
    TorchName { name: "maxwell", by_extension_builder: &[50, 52], adds_ptx: true, by_cmake: &[50, 52] },
    TorchName { name: "maxwell+tegra", by_extension_builder: &[53], adds_ptx: false, by_cmake: &[53] },
    TorchName { name: "pascal", by_extension_builder: &[60, 61], adds_ptx: true, by_cmake: &[60, 61] },
    TorchName { name: "volta", by_extension_builder: &[70], adds_ptx: true, by_cmake: &[70] },
    TorchName { name: "volta+tegra", by_extension_builder: &[72], adds_ptx: false, by_cmake: &[72] },
    TorchName { name: "turing", by_extension_builder: &[75], adds_ptx: true, by_cmake: &[75] },
    TorchName { name: "ampere", by_extension_builder: &[80, 86], adds_ptx: true, by_cmake: &[80, 86] },
    TorchName { name: "ampere+tegra", by_extension_builder: &[87], adds_ptx: false, by_cmake: &[87] },
    TorchName { name: "ada", by_extension_builder: &[89], adds_ptx: true, by_cmake: &[89] },
    TorchName { name: "hopper", by_extension_builder: &[90], adds_ptx: true, by_cmake: &[90] },
    TorchName { name: "blackwell", by_extension_builder: &[100, 103, 120, 121], adds_ptx: true, by_cmake: &[100, 120] },
    TorchName { name: "blackwell+tegra", by_extension_builder: &[110], adds_ptx: false, by_cmake: &[101] },
    TorchName { name: "rubin", by_extension_builder: &[107], adds_ptx: true, by_cmake: &[107] },
];

fn arch(number: &u32) -> Arch {
    Arch::plain(Capability(*number))
}

fn spelt(targets: &[Target]) -> String {
    let names: Vec<_> = targets.iter().map(Target::to_string).collect();
    names.join(" ")
}

pub(super) fn torch(name: &str, with_ptx: bool, reader: &mut Reader) -> Option<Vec<Target>> {
    let row = TORCH_NAMES.iter().find(|row| row.name == name)?;
    let code = |numbers: &[u32]| numbers.iter().map(arch).map(Target::Sm).collect::<Vec<_>>();
    let ptx = row
        .by_extension_builder
        .last()
        .filter(|_| row.adds_ptx)
        .map(arch)
        .map(Target::Compute);
    let by_python: Vec<_> = code(row.by_extension_builder)
        .into_iter()
        .chain(ptx)
        .collect();
    let by_cmake = code(row.by_cmake);
    // Only PyTorch's CMake takes `+PTX` after a name.
    if with_ptx || matches!(reader.dialect, Some(Dialect::TorchCmake | Dialect::Cmake)) {
        return Some(by_cmake);
    }
    if reader.stated.is_none() && by_python != by_cmake {
        reader.assume(format!(
            "`{name}` is taken as PyTorch's extension builder takes it: {}. PyTorch's CMake builds {}.",
            spelt(&by_python),
            spelt(&by_cmake)
        ));
    }
    Some(by_python)
}

/// nvcc's `all` and `all-major`, which CMake passes on.
pub(super) fn all(word: &str, reader: &mut Reader) -> Vec<Target> {
    let cuda = reader.cuda.or_else(|| {
        let newest = nvidia::toolkits().last()?.version;
        reader.assume(format!(
            "`{word}` depends on the toolkit, and is taken as CUDA {newest} takes it."
        ));
        Some(newest)
    });
    let toolkits = Toolkits { cuda, rocm: None };
    let built = nvidia::architectures()
        .iter()
        .map(|row| Arch::plain(row.capability))
        .filter(|arch| toolkits.lack(&Target::Sm(*arch)).is_none());
    let is_major = |arch: &Arch| arch.capability.minor() == 0;
    let built: Vec<_> = built
        .enumerate()
        .filter(|(position, arch)| word == "all" || *position == 0 || is_major(arch))
        .map(|(_, arch)| arch)
        .collect();
    let ptx = built.iter().copied().rfind(is_major).map(Target::Compute);
    built.into_iter().map(Target::Sm).chain(ptx).collect()
}

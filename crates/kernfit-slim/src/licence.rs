//! Telling the files that NVIDIA's proprietary licences cover. Those forbid modification.

use kernfit_archive::split;
use kernfit_judge::UNNAMED_MAKER;
use kernfit_model::Package;
use kernfit_target::{Unit, Vendor, libraries::Library};

/// How NVIDIA's closed libraries begin. They also travel bare, and inside other people's wheels.
const CLOSED_LIBRARIES: [&str; 19] = [
    "libcublas",
    "libcudadevrt",
    "libcudnn",
    "libcudss",
    "libcufft",
    "libcufile",
    "libcupti",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcustatevec",
    "libcutensor",
    "libnpp",
    "libnvcomp",
    "libnvinfer",
    "libnvjpeg",
    "libnvoptix",
    "libcuda.",
    "libnvidia-",
];

pub(crate) fn is_nvidias(package: &Package, path: &str) -> bool {
    let file_name = split(path).1;
    CLOSED_LIBRARIES
        .iter()
        .any(|start| file_name.starts_with(start))
        || package.has_nvidias_licence()
}

/// For each of one file's `units`, the closed library of NVIDIA's that it was linked in from.
pub(crate) fn linked_in(units: &[Unit]) -> Vec<Option<&'static str>> {
    fn maker(unit: &Unit) -> Option<&str> {
        unit.batch.as_ref()?.maker.as_deref()
    }
    let closed = |unit: &Unit| {
        let library = Library::named(maker(unit)?)?;
        (library.is_closed && library.vendor == Some(Vendor::Nvidia)).then_some(library.name)
    };
    // Not all of a library's kernels have telling names, but a linker keeps them together.
    let mut nearest = units.iter().find_map(closed);
    let of_unit = |unit| {
        nearest = closed(unit).or(nearest);
        closed(unit).or(nearest.filter(|_| maker(unit) == Some(UNNAMED_MAKER)))
    };
    units.iter().map(of_unit).collect()
}

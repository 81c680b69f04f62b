//! Telling the files that NVIDIA's proprietary licences cover. Those forbid modification.

use kernfit_archive::split;
use kernfit_scan::Package;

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

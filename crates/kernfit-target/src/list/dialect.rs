//! The readers of target lists, and the variables that each one reads.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

/// Who reads a list, where that decides what it means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Dialect {
    /// `torch.utils.cpp_extension`, which builds PyTorch's extensions.
    Torch,
    /// PyTorch's CMake files.
    TorchCmake,
    /// `CMAKE_CUDA_ARCHITECTURES`.
    Cmake,
    /// Bare numbers are machine code only, as in `code=sm_80`.
    Nvcc,
}

impl FromStr for Dialect {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().replace('_', "-").as_str() {
            "torch" | "pytorch" | "torch-python" | "cpp-extension" => Ok(Self::Torch),
            "torch-cmake" => Ok(Self::TorchCmake),
            "cmake" => Ok(Self::Cmake),
            "nvcc" => Ok(Self::Nvcc),
            _ => Err(format!(
                "`{text}` is no dialect; write torch, torch-cmake, cmake or nvcc"
            )),
        }
    }
}

/// The variables that hold target lists, and who reads each.
pub const VARIABLES: [(&str, Option<Dialect>); 13] = [
    ("TORCH_CUDA_ARCH_LIST", Some(Dialect::Torch)),
    ("TORCH_XPU_ARCH_LIST", Some(Dialect::Torch)),
    ("CMAKE_CUDA_ARCHITECTURES", Some(Dialect::Cmake)),
    ("CUDA_ARCHITECTURES", Some(Dialect::Cmake)),
    ("CUDAARCHS", Some(Dialect::Cmake)),
    ("PYTORCH_ROCM_ARCH", None),
    ("CMAKE_HIP_ARCHITECTURES", None),
    ("HIP_ARCHITECTURES", None),
    ("GPU_TARGETS", None),
    ("AMDGPU_TARGETS", None),
    ("GPU_ARCHS", None),
    ("NVCC_GENCODE", None),
    ("NVCC_APPEND_FLAGS", None),
];

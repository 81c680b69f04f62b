//! Telling the packages that NVIDIA's proprietary licences cover.

use crate::package::Package;

impl Package {
    /// Whether its licence is one of NVIDIA's own, under which it may be neither rebuilt nor modified.
    pub fn has_nvidias_licence(&self) -> bool {
        self.licence
            .as_deref()
            .is_some_and(|licence| is_proprietary(&self.name, licence))
    }
}

fn is_proprietary(package: &str, licence: &str) -> bool {
    let licence = licence.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| licence.contains(word));
    let by_nvidia = says(&["nvidia", "cudnn"]) || package.to_lowercase().starts_with("nvidia");
    by_nvidia
        && says(&[
            "proprietary",
            "licenseref",
            "eula",
            "agreement",
            "nvidia software licen",
        ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn licences_are_read_as_pip_and_conda_name_them() {
        for (package, licence, expected) in [
            ("nvidia-cublas", "LicenseRef-NVIDIA-Proprietary", true),
            ("nvidia-curand-cu12", "NVIDIA Proprietary Software", true),
            ("nvidia-cudnn-cu11", "Other/Proprietary License", true),
            (
                "libnpp",
                "LicenseRef-NVIDIA-End-User-License-Agreement",
                true,
            ),
            (
                "libcudnn",
                "LicenseRef-cuDNN-Software-License-Agreement",
                true,
            ),
            ("nvidia-dali", "Apache-2.0", false),
            ("apex", "Copyright NVIDIA Corporation, BSD-3-Clause", false),
            ("in-house", "Proprietary", false),
        ] {
            assert_eq!(is_proprietary(package, licence), expected, "{package}");
        }
    }
}

//! Signs of a GPU toolkit, in the names of images, packages, actions and variables.

use std::fmt;

use kernfit_target::{Toolkits, Vendor, Version};
use lazy_regex::regex;

use crate::names::has_word;

/// A toolkit, as far as it is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Toolkit {
    pub vendor: Option<Vendor>,
    pub version: Option<Version>,
}

/// oneAPI is no sign: it also holds MKL and a compiler for CPUs.
const SIGNS: [(Vendor, &str); 3] = [
    (Vendor::Amd, "rocm hip amdgpu"),
    (Vendor::Intel, "sycl fsycl xpu"),
    (Vendor::Nvidia, "cuda cublas cuvs nvcc"),
];

/// The vendor that a name such as `GGML_HIP` or `cuda` speaks of.
pub fn vendor_named(text: &str) -> Option<Vendor> {
    let found = SIGNS.into_iter().find(|(_, signs)| has_word(text, signs));
    found.map(|(vendor, _)| vendor)
}

impl Toolkit {
    /// A later version replaces an earlier one; a bare name replaces nothing.
    pub fn see(&mut self, text: &str) {
        let versioned = regex!(
            r"(cuda|rocm)(?:-toolkit|-nvcc|-compiler|-version|-rel|/apt|/dev-[a-z]+-[\d.]+)?[-_:=/ ]*v?(\d{1,2})[.-](\d{1,2})\b"
        );
        let Some(vendor) = vendor_named(text) else {
            return;
        };
        self.vendor.get_or_insert(vendor);
        if let Some(found) = versioned.captures(&text.to_lowercase()) {
            self.vendor = vendor_named(&found[1]);
            self.version = format!("{}.{}", &found[2], &found[3]).parse().ok();
        }
    }

    /// Takes the version from a variable such as `CUDA_VERSION` or `ROCM_PATH`.
    pub fn see_variable(&mut self, name: &str, value: &str) {
        // PyTorch's own toolkit need not be the one that compiles.
        let is_telling = value.contains('.') && !has_word(name, "torch pytorch");
        for toolkit in ["cuda", "rocm"] {
            match is_telling && has_word(name, toolkit) {
                true if has_word(name, "version ver") => self.see(&format!("{toolkit} {value}")),
                true if has_word(name, "home path root compiler") => self.see(value),
                _ => {}
            }
        }
    }

    /// The same toolkit if it is this vendor's, and else an unknown version of that vendor's.
    pub fn of(self, vendor: Option<Vendor>) -> Self {
        let version = self.version.filter(|_| self.vendor == vendor);
        Self { vendor, version }
    }

    /// In the form that the lint takes.
    pub fn versions(self) -> Toolkits {
        let of = |vendor| self.version.filter(|_| self.vendor == Some(vendor));
        Toolkits {
            // The tables start with CUDA 10.
            cuda: of(Vendor::Nvidia).filter(|version| version.major >= 10),
            rocm: of(Vendor::Amd),
        }
    }
}

impl fmt::Display for Toolkit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.vendor, self.version) {
            (Some(vendor), Some(version)) => write!(f, "{} {version}", vendor.platform()),
            (Some(vendor), None) => f.write_str(vendor.platform()),
            (None, _) => f.write_str("none seen"),
        }
    }
}

//! Signs of a GPU toolkit, in the names of images, packages, actions and variables.

use std::{fmt, sync::LazyLock};

use kernfit_target::{Toolkits, Vendor, Version};
use regex_lite::Regex;

use crate::arguments::has_word;

/// A toolkit, as far as it is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
        static VERSIONED: LazyLock<Regex> = LazyLock::new(|| {
            let named = r"(cuda|rocm)(?:-toolkit|-nvcc|-compiler|-version|-rel|/apt|/dev-[a-z]+-[\d.]+)?[-_:=/ ]*v?(\d{1,2})[.-](\d{1,2})\b";
            Regex::new(named).expect("the pattern is valid")
        });
        let Some(vendor) = vendor_named(text) else {
            return;
        };
        let text = text.to_lowercase();
        let versioned = VERSIONED.captures(&text).and_then(|found| {
            let version = Some(Version::new(found[2].parse().ok()?, found[3].parse().ok()?));
            let vendor = vendor_named(&found[1]);
            Some(Self { vendor, version })
        });
        self.vendor = self.vendor.or(Some(vendor));
        *self = versioned.unwrap_or(*self);
    }

    /// Takes the version from a variable such as `CUDA_VERSION` or `ROCM_PATH`.
    pub fn see_variable(&mut self, name: &str, value: &str) {
        // PyTorch's own toolkit need not be the one that compiles.
        if !value.contains('.') || has_word(name, "torch pytorch") {
            return;
        }
        match ["cuda", "rocm"]
            .into_iter()
            .find(|toolkit| has_word(name, toolkit))
        {
            Some(toolkit) if has_word(name, "version ver") => {
                self.see(&format!("{toolkit} {value}"))
            }
            Some(_) if has_word(name, "home path root compiler") => self.see(value),
            _ => {}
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

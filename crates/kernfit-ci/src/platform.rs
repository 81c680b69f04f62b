//! The operating system and processor that a runner's labels stand for.

use std::fmt;

use kernfit_target::Gpu;

use crate::{arguments::is_among, text::Text};

/// In the spellings of `runner.os` and `runner.arch`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Platform {
    pub system: Option<&'static str>,
    pub architecture: Option<&'static str>,
}

impl Platform {
    /// From the labels of `runs-on`.
    pub fn of_runner(runner: &Text) -> Self {
        let labels = runner.shown().to_lowercase();
        let words: Vec<_> = labels.split(|c: char| !c.is_alphanumeric()).collect();
        let has = |starts: &[&str]| {
            words
                .iter()
                .any(|word| starts.iter().any(|start| word.starts_with(start)))
        };
        let system = match () {
            () if has(&["win"]) => Some("Windows"),
            () if has(&["mac", "osx"]) => Some("macOS"),
            () if has(&["ubuntu", "linux", "debian", "rhel", "centos"]) => Some("Linux"),
            () => None,
        };
        let is_intel_mac = has(&["intel", "large", "13", "12", "11", "x64", "x86"]);
        let architecture = match () {
            () if has(&["arm", "aarch64", "graviton"])
                || system == Some("macOS") && !is_intel_mac =>
            {
                Some("ARM64")
            }
            () => (runner.known().is_some() && (system.is_some() || has(&["x64", "x86"])))
                .then_some("X64"),
        };
        Self {
            system,
            architecture,
        }
    }

    /// As `uname -s` prints it.
    pub fn kernel(self) -> Option<&'static str> {
        match self.system? {
            "Linux" => Some("Linux"),
            "macOS" => Some("Darwin"),
            _ => None,
        }
    }

    /// As `uname -m` prints it.
    pub fn processor(self) -> Option<&'static str> {
        Some(match (self.system?, self.architecture?) {
            (_, "X64") => "x86_64",
            ("macOS", _) => "arm64",
            _ => "aarch64",
        })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = [self.system.or(Some("unknown system")), self.architecture]
            .into_iter()
            .flatten()
            .collect();
        f.write_str(&parts.join(" "))
    }
}

/// Whether the labels name one of GitHub's own images.
pub fn is_hosted(runner: &Text) -> bool {
    let Some((system, version)) = runner.shown().split_once('-') else {
        return false;
    };
    let is_version = |part: &str| {
        is_among(part, "latest arm intel slim large xlarge") || part.parse::<f32>().is_ok()
    };
    is_among(&system.to_lowercase(), "ubuntu windows macos") && version.split('-').all(is_version)
}

/// The GPU that a runner's labels name, as a product (`linux.aws.h100`) or an instance type (`g5.4xlarge`).
pub fn gpu_of_runner(runner: &Text) -> Option<Gpu> {
    let labels = runner.known()?.to_lowercase();
    let words: Vec<_> = labels.split(|c: char| !c.is_alphanumeric()).collect();
    let instances = words
        .windows(2)
        .filter(|pair| pair[1].ends_with("large"))
        .map(|pair| pair.join("."));
    // Apple's processors and AWS's plain machines have the names of old GPUs.
    let is_product = |word: &&&str| {
        word.starts_with(['a', 'b', 'g', 'h', 'l', 'r', 't', 'v']) || word.starts_with("mi")
    };
    let products = words
        .iter()
        .filter(is_product)
        .filter(|word| word.contains(|c: char| c.is_ascii_digit()));
    instances
        .chain(products.map(|word| word.to_string()))
        .find_map(|name| name.parse().ok())
}

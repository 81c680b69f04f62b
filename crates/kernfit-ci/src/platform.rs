//! The operating system and processor that a runner's labels stand for.

use std::fmt;

use kernfit_target::Gpu;

use crate::{
    names::{begins, is_among},
    text::Text,
};

/// In the spellings of `runner.os` and `runner.arch`. What is not known is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Platform {
    pub system: &'static str,
    pub processor: &'static str,
}

fn words(runner: &Text) -> Vec<String> {
    let words = runner.shown().split(|c: char| !c.is_alphanumeric());
    words.map(str::to_lowercase).collect()
}

impl Platform {
    /// From the labels of `runs-on`.
    pub fn of_runner(runner: &Text) -> Self {
        let has = |starts| words(runner).iter().any(|word| begins(word, starts));
        let system = match () {
            () if has("win") => "Windows",
            () if has("mac osx") => "macOS",
            () if has("ubuntu linux debian rhel centos") => "Linux",
            () => "",
        };
        let processor = match system {
            _ if has("arm aarch64 graviton") => "ARM64",
            "macOS" if !has("intel large 13 12 11 x64 x86") => "ARM64",
            _ if runner.known().is_some() && (!system.is_empty() || has("x64 x86")) => "X64",
            _ => "",
        };
        Self { system, processor }
    }

    /// What `uname -s` and `uname -m` print.
    pub fn uname(self) -> Option<[&'static str; 2]> {
        match (self.system, self.processor) {
            ("Linux", "X64") => Some(["Linux", "x86_64"]),
            ("Linux", "ARM64") => Some(["Linux", "aarch64"]),
            ("macOS", "X64") => Some(["Darwin", "x86_64"]),
            ("macOS", "ARM64") => Some(["Darwin", "arm64"]),
            _ => None,
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let system = Some(self.system).filter(|system| !system.is_empty());
        let name = format!("{} {}", system.unwrap_or("unknown system"), self.processor);
        f.write_str(name.trim_end())
    }
}

/// Whether the labels name one of GitHub's own machines.
pub fn is_hosted(runner: &Text) -> bool {
    let (system, version) = runner.shown().split_once('-').unwrap_or_default();
    let is_version = |part: &str| {
        is_among(part, "latest arm intel slim large xlarge") || part.parse::<f32>().is_ok()
    };
    is_among(&system.to_lowercase(), "ubuntu windows macos") && version.split('-').all(is_version)
}

/// The GPU that a runner's labels name, as a product (`linux.aws.h100`) or an instance type (`g5.4xlarge`).
pub fn gpu_of_runner(runner: &Text) -> Option<Gpu> {
    let words = runner.known().map(|_| words(runner))?;
    let instances = words.windows(2).filter(|pair| pair[1].ends_with("large"));
    // Apple's processors and AWS's plain machines have the names of old GPUs.
    let is_product =
        |word: &&String| begins(word, "a b g h l r t v mi") && word.contains(char::is_numeric);
    let products = words.iter().filter(is_product).cloned();
    let mut names = instances.map(|pair| pair.join(".")).chain(products);
    names.find_map(|name| Gpu::recognised(&name))
}

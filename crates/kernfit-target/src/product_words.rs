//! The words of a product's name that tell it from others.

use std::sync::LazyLock;

use lazy_regex::Regex;

/// Brands, form factors and memory sizes: they never change the architecture.
const NOISE: &[&str] = &[
    "embedded",
    "refresh",
    "oem",
    "sff",
    "v2",
    "gddr6x",
    "nvidia",
    "amd",
    "ati",
    "intel",
    "geforce",
    "tesla",
    "grid",
    "radeon",
    "instinct",
    "r",
    "tm",
    "graphics",
    "gpu",
    "data",
    "center",
    "laptop",
    "mobile",
    "generation",
    "edition",
    "server",
    "workstation",
    "with",
    "design",
    "pcie",
    "nvl",
    "oam",
    "vf",
    "hf",
    "shared",
    "nvgpu",
    "ac",
    "pc",
    "ls",
    "dgxs",
    "fhhl",
    "hgx",
    "series",
    "developer",
    "kit",
    "mega",
    "vws",
    "mxgpu",
];

/// The words of `name` in lower case, without those that never change the architecture.
pub(crate) fn significant_words(name: &str) -> Vec<String> {
    static VARIANT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"max-q|[ -]mig\b.*|-\d+[qcabe]\b| \d\d?[qcabe]\b|\b(\d+ ?gb|\d+g|hbm\d*e?|sxm\d*|nvl\d+|pci-e)\b";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let lower = name.to_lowercase().replace('_', "-");
    let plain = VARIANT.replace_all(&lower, " ");
    let words = plain.split(|c: char| !c.is_ascii_alphanumeric());
    words
        .filter(|word| !word.is_empty() && !NOISE.contains(word))
        .map(str::to_owned)
        .collect()
}

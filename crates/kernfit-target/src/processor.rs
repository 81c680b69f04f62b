//! The names of the processors that a GPU's machine may have.

/// What Go, Docker, Apple and Rust call a processor, and what kernfit calls it.
const OTHER_NAMES: [(&str, &str); 4] = [
    ("amd64", "x86_64"),
    ("arm64", "aarch64"),
    ("ppc64le", "ppc64"),
    ("powerpc64", "ppc64"),
];

/// The name that ELF files have for the processor `name`. One that is not known stays as it is.
pub fn processor_name(name: &str) -> &str {
    let row = OTHER_NAMES.iter().find(|(other, _)| *other == name);
    row.map_or(name, |(_, own)| own)
}

//! What a symbol's name says about who wrote it.

use kernfit_code::names::family;

/// The leading source names of a mangled name, found without demangling it. Overloads, and the
/// variants of one constructor, have the same.
pub(super) fn stem(mangled: &str) -> &str {
    let Some(encoding) = mangled.strip_prefix("_Z") else {
        return mangled;
    };
    let names = encoding.trim_start_matches(['N', 'K', 'V', 'R', 'O', 'L']);
    let mut end = 0;
    loop {
        let digits = names[end..].bytes().take_while(u8::is_ascii_digit).count();
        let length = names[end..end + digits].parse::<usize>().ok();
        match length.and_then(|length| length.checked_add(end + digits)) {
            Some(next) if names.is_char_boundary(next) => end = next,
            _ => break,
        }
        if !encoding.starts_with('N') {
            break;
        }
    }
    // An operator outside any namespace has a two-letter code and no name.
    names.get(..if end == 0 { 2 } else { end }).unwrap_or(names)
}

/// Clones (`.cold`, `.isra.0`), thunks, guards, initialisers, and all that is local to a function.
pub(super) fn is_compiler_made(mangled: &str) -> bool {
    const PREFIXES: [&str; 4] = ["_ZT", "_ZG", "_ZZ", "_GLOBAL__"];
    mangled.contains(['.', '$']) || PREFIXES.iter().any(|prefix| mangled.starts_with(prefix))
}

pub(super) fn is_virtual_table(mangled: &str) -> bool {
    mangled.starts_with("_ZTV")
}

/// Names that the language keeps for the compiler and its library, and lambdas.
pub(super) fn is_reserved(demangled: &str) -> bool {
    let family = family(demangled);
    family.starts_with("std::")
        || family.contains("{lambda")
        || family.split("::").any(|scope| scope.starts_with("__"))
}

pub(super) fn is_system_header(path: &str) -> bool {
    const PARTS: [&str; 5] = [
        "/usr/include/",
        "/include/c++/",
        "/lib/gcc/",
        "/lib/clang/",
        "/sysroot/",
    ];
    const TOOLKITS: [&str; 3] = ["/usr/local/cuda", "/opt/rocm", "/opt/intel/"];
    PARTS.iter().any(|part| path.contains(part))
        || TOOLKITS.iter().any(|folder| path.starts_with(folder))
}

/// The name that overloads share.
pub(super) fn overload_set(demangled: &str) -> String {
    match demangled.split_once("operator") {
        Some((scope, rest))
            if !rest.starts_with(|sign: char| sign.is_alphanumeric() || sign == '_') =>
        {
            let sign = rest.split('(').next().unwrap_or_default();
            format!("{scope}operator{sign}")
        }
        _ => family(&demangled.replace("[abi:cxx11]", "")),
    }
}

/// Whether the function itself has template arguments, and not just its class.
pub(super) fn is_function_template(demangled: &str) -> bool {
    let family = family(demangled);
    let name = family.rsplit("::").next().unwrap_or_default();
    // Of all functions, only a template's name starts with its return type.
    [" ", "::"]
        .iter()
        .any(|before| demangled.contains(&format!("{before}{name}<")))
        && !family.ends_with(&format!("{name}::{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overloads_and_variants_share_a_stem() {
        assert_eq!(stem("_Z4openv"), stem("_ZL4open4Path"));
        assert_eq!(stem("_ZN2db5Table3getEi"), stem("_ZNK2db5Table3getEv"));
        assert_eq!(stem("_ZN5TableC1Ev"), stem("_ZN5TableC2Ev"));
        assert_ne!(stem("_ZN5Table3getEv"), stem("_ZN5Table3putEv"));
        assert_eq!(
            ["open", "_Zpl1A1A", "_Z99x", "_Z"].map(stem),
            ["open", "pl", "99", ""]
        );
    }

    #[test]
    fn only_a_function_with_its_own_arguments_is_a_template() {
        assert!(is_function_template("void ops::launch<float>(float*)"));
        assert!(!is_function_template("ops::Table<int>::get()"));
        assert!(!is_function_template("ops::Table<int>::Table()"));
    }
}

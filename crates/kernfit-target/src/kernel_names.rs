//! Cutting the names of kernels short, without demangling them, which is slow.

/// Later parts of a mangled name are deep within template arguments, and say little.
const MOST_BYTES: usize = 120;
/// Generated kernels have their tile sizes and data types in their later words.
const MOST_WORDS: usize = 8;

fn length_prefixed(text: &str) -> Option<(&str, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    text[digits..].split_at_checked(text[..digits].parse().ok()?)
}

/// A kernel's own name without its namespaces, and the template arguments and parameters after it.
pub fn own_name(name: &str) -> (&str, &str) {
    let (mut own, mut after) = (name, "");
    if let Some((_, mangled)) = name.split_once("_Z") {
        let mut rest = mangled.trim_start_matches(['N', 'L', 'K']);
        while let Some(parts) = length_prefixed(rest) {
            (own, after) = parts;
            rest = if mangled.starts_with('N') {
                after.trim_start_matches('L')
            } else {
                ""
            };
        }
    }
    (own.rsplit("::").next().unwrap_or(own), after)
}

/// What an inventory keeps of a name: its beginning, without the numbers among its template arguments.
pub fn stem(name: &str) -> String {
    let (_, after) = own_name(name);
    if after.is_empty() {
        let start = &name[..name.floor_char_boundary(2 * MOST_BYTES)];
        return Vec::from_iter(start.split('_').take(MOST_WORDS)).join("_");
    }
    let named = &name[..name.len() - after.len()];
    let arguments = &after[..after.floor_char_boundary(MOST_BYTES.saturating_sub(named.len()))];
    // A number is mangled like `Li128E`.
    let parts = arguments.split_inclusive('E').map(|part| {
        let open = part.strip_suffix('E').unwrap_or(part);
        let before = open.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let start = before.strip_suffix(char::is_lowercase);
        start
            .and_then(|start| start.strip_suffix('L'))
            .unwrap_or(part)
    });
    [named].into_iter().chain(parts).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instances_that_differ_in_numbers_have_one_stem() {
        for (name, expected) in [
            ("_ZN2at6reduceILi512ELb1EfEEvT1_", "_ZN2at6reduceIfEEvT1_"),
            (
                "_Z4gemvILi8E16cublasGemvParamsEv",
                "_Z4gemvI16cublasGemvParamsEv",
            ),
            (
                "sm90_xmma_gemm_i8i32_i8i32_i32_tn_n_tile64",
                "sm90_xmma_gemm_i8i32_i8i32_i32_tn_n",
            ),
        ] {
            assert_eq!(stem(name), expected);
        }
    }
}

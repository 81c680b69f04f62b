//! Files that differ only by a toolkit tag, of which a program loads one.

use lazy_regex::regex;

use crate::memo::{Memo, remembered};
use crate::{Vendor, Version};

/// The `_cuda126` of `libbitsandbytes_cuda126.so`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    /// The path without the tag, which alternatives share.
    pub family: String,
    /// Whose toolkit the tag names.
    pub vendor: Vendor,
    /// The toolkit's release.
    pub version: Version,
}

/// The last toolkit tag in a path: `_cuda126`, `_cu12`, `cuda_v13/`, `_rocm64`, `_xpu2025`.
pub fn tag(path: &str) -> Option<Tag> {
    thread_local!(static KNOWN: Memo<Option<Tag>> = Memo::default());
    remembered(&KNOWN, path, last_tag)
}

fn last_tag(path: &str) -> Option<Tag> {
    let tag =
        regex!(r"(?i)(?:^|[/_.-])(cuda|cu|rocm|xpu)[_-]?v?(\d{1,4})(?:[._](\d{1,2}))?(?:$|[/_.-])");
    let found = tag.captures_iter(path).last()?;
    let (word, digits, dotted_minor) = (found.get(1)?, found.get(2)?, found.get(3));
    let vendor = match word.as_str().to_ascii_lowercase().as_str() {
        "xpu" => Vendor::Intel,
        "rocm" => Vendor::Amd,
        _ => Vendor::Nvidia,
    };
    // `rocm715` is 7.15, and `rocm100` is 10.0.
    let major_digits = match vendor {
        Vendor::Intel => 4,
        _ if digits.as_str().starts_with('1') => 2,
        _ => 1,
    };
    let (major, minor) = match dotted_minor {
        Some(minor) => (digits.as_str(), minor.as_str()),
        None => digits.as_str().split_at(major_digits.min(digits.len())),
    };
    let version = Version::new(major.parse().ok()?, minor.parse().unwrap_or(0));
    // The number in `ops_cuda_64.so` or `ops_cuda_1024.so` is a size.
    let is_a_release = vendor != Vendor::Nvidia || (version.major >= 7 && version.minor < 20);
    is_a_release.then(|| Tag {
        family: format!(
            "{}*{}",
            &path[..word.start()],
            &path[dotted_minor.unwrap_or(digits).end()..]
        ),
        vendor,
        version,
    })
}

/// The position of the tag that `runtime` selects: within its major release, the newest that is
/// not newer than it, else the oldest.
pub fn select(tags: &[&Tag], runtime: Version) -> Option<usize> {
    let same_major = || {
        tags.iter()
            .enumerate()
            .filter(|(_, tag)| tag.version.major == runtime.major)
    };
    same_major()
        .filter(|(_, tag)| tag.version <= runtime)
        .max_by_key(|(_, tag)| tag.version)
        .or_else(|| same_major().min_by_key(|(_, tag)| tag.version))
        .map(|(position, _)| position)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_are_read_in_their_common_spellings() {
        for (path, family, version) in [
            ("pkg/libops_cuda126.so", "pkg/libops_*.so", "12.6"),
            ("pkg/libops_rocm715.so", "pkg/libops_*.so", "7.15"),
            ("pkg/libops_xpu2025.dll", "pkg/libops_*.dll", "2025.0"),
            (
                "lib/cuda_v13/libggml-cuda.so",
                "lib/*/libggml-cuda.so",
                "13.0",
            ),
            ("ops-cuda12.8.so", "ops-*.so", "12.8"),
        ] {
            let tag = tag(path).unwrap();
            assert_eq!(
                (tag.family.as_str(), tag.version.to_string().as_str()),
                (family, version)
            );
        }
        for path in [
            "torch/lib/libtorch_cuda.so.12",
            "autogptq_cuda_64.so",
            "autogptq_cuda_256.so",
            "ops_cuda_1024.so",
        ] {
            assert_eq!(tag(path), None, "{path}");
        }
    }

    #[test]
    fn a_runtime_selects_within_its_major_release() {
        let tags =
            ["a_cuda118", "a_cuda124", "a_cuda128", "a_cuda132"].map(|path| tag(path).unwrap());
        let chosen = |major, minor| select(&tags.each_ref(), Version::new(major, minor));
        assert_eq!(
            [chosen(12, 6), chosen(12, 9), chosen(13, 0), chosen(14, 0)],
            [Some(1), Some(2), Some(3), None]
        );
    }
}

//! What a file's name says: that it holds no GPU code, or that it has to be a package or library.

use kernfit_archive::{HEAD, split};

/// Sources, documents and pictures. These are 99 of every 100 files in PyTorch.
const WITHOUT_CODE: [&str; 44] = [
    "c", "cc", "cfg", "cmake", "cpp", "css", "csv", "cu", "cuh", "cxx", "f90", "gif", "h", "hh",
    "hpp", "html", "hxx", "inc", "ini", "inl", "ipp", "jinja", "jpg", "js", "json", "map", "md",
    "mo", "png", "po", "pxd", "pxi", "py", "pyc", "pyi", "pyx", "rst", "svg", "toml", "txt",
    "typed", "xml", "yaml", "yml",
];

fn extension(path: &str) -> &str {
    split(path).1.rsplit_once('.').map_or("", |(_, end)| end)
}

/// False for sources, documents and pictures.
pub(crate) fn may_hold_code(path: &str) -> bool {
    WITHOUT_CODE.binary_search(&extension(path)).is_err()
}

/// Whether `path` is named as a wheel, a conda package or a Debian package is.
pub(crate) fn is_package(path: &str) -> bool {
    matches!(extension(path), "whl" | "conda" | "deb")
}

/// Whether `path` is named as an archive that may hold packages or an image is.
pub(crate) fn is_archive(path: &str) -> bool {
    let packed = path.strip_suffix(extension(path)).unwrap_or_default();
    matches!(
        extension(path),
        "tar" | "tgz" | "zip" | "sif" | "simg" | "sqsh" | "squashfs" | "rpm"
    ) || (packed.ends_with(".tar.") && matches!(extension(path), "gz" | "bz2" | "xz" | "zst"))
}

/// Whether `path` is named as a shared library is, with nothing after that but its version.
pub(crate) fn is_binary(path: &str) -> bool {
    let unversioned =
        path.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    extension(unversioned) == "so" || matches!(extension(path), "pyd" | "dll")
}

/// What a file that begins with `head` is, if it is what a failed download leaves.
pub(crate) fn stand_in(head: &[u8]) -> Option<&'static str> {
    let text = head.trim_ascii_start();
    let starts_with = |start: &[u8]| {
        let own = text.get(..start.len());
        own.is_some_and(|own| own.eq_ignore_ascii_case(start))
    };
    if head.is_empty() {
        Some("the file is empty")
    } else if head == [0; HEAD] {
        Some("the file begins with zeros, as a download that was not finished does")
    } else if starts_with(b"version https://git-lfs") {
        Some("it is a Git LFS pointer, and `git lfs pull` fetches the file itself")
    } else if starts_with(b"<!doctype html") || starts_with(b"<html") || starts_with(b"<?xml") {
        Some("it is a web page, perhaps a server's error message")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_extensions_are_in_the_order_that_the_search_needs() {
        assert!(super::WITHOUT_CODE.is_sorted());
    }
}

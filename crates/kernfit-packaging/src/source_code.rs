//! What source code says without being built: its requirements, and whether it may hold GPU code.

use std::{collections::BTreeMap, io, path::Path};

use itertools::Itertools;
use kernfit_archive::{Budget, Format, HEAD, Listing, Stream, split, tar, unpack, zip};
use kernfit_model::{Links, Package};
use kernfit_scan::{Depth, Options};
use kernfit_target::libraries::LibraryFile;
use lazy_regex::regex;

/// The header that a summary has if nothing in the source points to a GPU.
const PLAIN: &str = "Without-GPU-Code: yes";
const MOST_MEGABYTES: u64 = 5;

/// Whether `summary` is that of source code with no sign of GPU code.
pub(crate) fn is_plain(summary: &str) -> bool {
    summary.lines().any(|line| line == PLAIN)
}

#[derive(Default)]
struct Files {
    /// Those that may state the requirements, by their depth and name.
    texts: BTreeMap<(usize, String), String>,
    has_a_sign: bool,
}

/// Device code, its sources, and binaries, which could hold any.
pub(crate) fn is_a_sign(path: &str) -> bool {
    regex!(r"\.(cuh?|hip|cl|ptx|cubin|fatbin|hsaco|spv|sycl|so(\.\d+)*|dll|pyd|whl)$")
        .is_match(path)
}

fn is_a_library(name: &str) -> bool {
    regex!(r"\.(so(\.\d+)*|dll|pyd)$").is_match(name)
}

/// Some source archives bring libraries ready. One that cannot be read may hold anything.
fn may_use_a_gpu(name: &str, file: &mut Stream<'_>) -> bool {
    let size = file.size();
    let inventory = kernfit_scan::scan_stream(name, file, size, &Options::new(Depth::Verdict));
    let has_code = inventory.files().any(|file| !file.code.units.is_empty());
    let names_a_gpu_library = |links: &Links| {
        let mut names = links.needed.iter().chain(&links.opened);
        !links.calls.is_empty() || names.any(|name| LibraryFile::parse(name).is_some())
    };
    size != Some(0)
        && (has_code
            || !inventory.problems.is_empty()
            || inventory
                .all_packages()
                .flat_map(Package::links)
                .any(names_a_gpu_library))
}

fn steers_the_build(name: &str) -> bool {
    regex!(r"^(setup\.py|pyproject\.toml|CMakeLists\.txt|meson\.build|Makefile|build\.(py|rs))$")
        .is_match(name)
}

impl Files {
    fn add(&mut self, path: &str, file: &mut Stream<'_>) {
        let (folder, name) = split(path);
        let is_listing = name == "requires.txt" && folder.ends_with(".egg-info");
        if is_a_library(name) {
            self.has_a_sign = self.has_a_sign || may_use_a_gpu(name, file);
            return;
        }
        self.has_a_sign |= is_a_sign(path);
        if !is_listing && name != "PKG-INFO" && !steers_the_build(name) {
            return;
        }
        let Ok(text) = kernfit_archive::read_text(file, MOST_MEGABYTES) else {
            self.has_a_sign = true;
            return;
        };
        // A stub's build downloads the real wheel.
        let builds_for_gpus = regex!(
            r"(?i)CUDAExtension|nvcc|hipcc|CUDA_(HOME|PATH)|ROCM_(HOME|PATH)|CUDAToolkit|language\(\s*(CUDA|HIP)|-fsycl|(wheel|nvidia)[_-]stub|pypi\.nvidia"
        );
        self.has_a_sign |= steers_the_build(name) && builds_for_gpus.is_match(&text);
        let depth = path.matches('/').count();
        self.texts.entry((depth, name.to_owned())).or_insert(text);
    }

    /// The file of that name which lies nearest to the top.
    fn text(&self, name: &str) -> Option<&str> {
        let found = self.texts.iter().find(|((_, own), _)| own == name);
        found.map(|(_, text)| &**text)
    }

    /// As the headers of a wheel's `METADATA`.
    fn summary(&self) -> String {
        let stated = self.text("PKG-INFO").unwrap_or_default().lines();
        let mut lines = stated
            .take_while(|line| !line.is_empty())
            .map(str::to_owned)
            .collect_vec();
        lines.retain(|line| line.starts_with("Requires-") || line.starts_with("Provides-Extra"));
        if !lines.iter().any(|line| line.starts_with("Requires-Dist")) {
            lines.extend(of_egg_info(self.text("requires.txt").unwrap_or_default()));
        }
        lines.extend((!self.has_a_sign).then(|| PLAIN.to_owned()));
        lines.join("\n")
    }
}

/// Older setuptools lists the requirements apart, under headings such as `[extra:marker]`.
fn of_egg_info(text: &str) -> Vec<String> {
    let (mut lines, mut condition) = (Vec::new(), String::new());
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let Some(heading) = line
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        else {
            lines.push(format!("Requires-Dist: {line}{condition}"));
            continue;
        };
        let (extra, marker) = heading.split_once(':').unwrap_or((heading, ""));
        let extra = Some(extra).filter(|extra| !extra.is_empty());
        lines.extend(extra.map(|extra| format!("Provides-Extra: {extra}")));
        let marker = (!marker.is_empty()).then(|| format!("({marker})"));
        let mut terms = marker
            .into_iter()
            .chain(extra.map(|extra| format!("extra == '{extra}'")));
        condition = format!("; {}", terms.join(" and "));
    }
    lines
}

/// The summary of a source archive.
pub(crate) fn of_archive(stream: &mut Stream<'_>) -> io::Result<String> {
    let mut files = Files::default();
    let budget = Budget::for_input_of(stream.size().unwrap_or(u64::MAX));
    if Format::of(stream.peek(HEAD)?) == Some(Format::Zip) {
        zip::in_one_pass(stream, &budget, |path, file| files.add(path, file))?;
    } else {
        let mut unpacked = Stream::sequential(unpack(&mut *stream)?.1);
        tar::for_each(&mut unpacked, |entry, file| files.add(&entry.path, file))?;
    }
    stream.skip_to(u64::MAX).and(stream.ensure_intact())?;
    // What has no way to be built is not what it was taken for.
    files.has_a_sign |= files.texts.is_empty();
    Ok(files.summary())
}

/// Whether a folder of source code shows no sign of GPU code.
pub(crate) fn is_a_plain_folder(folder: &Path) -> bool {
    let is_hidden = |path: &str| split(path).1.starts_with('.');
    let Ok(listing) = Listing::folder(folder, is_hidden) else {
        return false;
    };
    let matters = |path: &str| is_a_sign(path) || steers_the_build(split(path).1);
    let signs = listing.read_each(
        |entry| matters(&entry.path),
        |entry, file| {
            let mut files = Files::default();
            files.add(&entry.path, file);
            files.has_a_sign
        },
    );
    !signs.is_empty() && signs.iter().all(|(_, sign)| matches!(sign, Ok(false)))
}

#[cfg(test)]
mod tests {
    /// The form is that of setuptools' `write_requirements`.
    #[test]
    fn the_headings_of_an_egg_info_become_markers() {
        let text = "six\n\n[:os_name == \"nt\"]\ncolorama\n\n[gpu]\ncupy>=13\n";
        assert_eq!(
            super::of_egg_info(text),
            [
                "Requires-Dist: six",
                "Requires-Dist: colorama; (os_name == \"nt\")",
                "Provides-Extra: gpu",
                "Requires-Dist: cupy>=13; extra == 'gpu'"
            ]
        );
    }
}

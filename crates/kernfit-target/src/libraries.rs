//! The shared libraries that GPU software is built on, and how their files are named.

use std::{collections::HashMap, sync::LazyLock};

use lazy_regex::regex;

use crate::memo::{Memo, remembered};
use crate::{
    Vendor,
    table::{cell, optional_cell, rows},
};

/// The names that pip and conda have for the whole of CUDA's toolkit.
const TOOLKIT_PACKAGES: [&str; 2] = ["cuda-toolkit", "cudatoolkit"];

/// What a library is to the programs that use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LibraryRole {
    /// It comes with the machine's driver, and so is never missing from an environment or image.
    Driver,
    /// A program that uses it cannot work without it.
    Essential,
    /// Only some operations call it.
    Optional,
    /// It is part of a framework, which extensions are linked to.
    Framework,
}

/// A row of `data/libraries.tsv`: one library, which may have several files.
#[derive(Debug, PartialEq, Eq)]
pub struct Library {
    /// What people call it: `cuDNN`.
    pub name: &'static str,
    /// Whose GPUs it is for. `None` if it is for several vendors'.
    pub vendor: Option<Vendor>,
    /// What it is to the programs that use it.
    pub role: LibraryRole,
    /// Whether only its vendor can build it.
    pub is_closed: bool,
    /// Its name on conda-forge, or for ROCm in AMD's repositories. It may be empty.
    pub package: &'static str,
    stems: &'static str,
    toolkits: &'static str,
    pip: &'static str,
    kernels: &'static str,
}

fn all() -> &'static [Library] {
    static TABLE: LazyLock<Vec<Library>> = LazyLock::new(|| {
        let library = |row: [&'static str; 10]| {
            let [
                name,
                vendor,
                stems,
                role,
                closed,
                toolkits,
                pip,
                package,
                kernels,
                _source,
            ] = row;
            Library {
                name,
                vendor: optional_cell(vendor),
                role: match role {
                    "driver" => LibraryRole::Driver,
                    "essential" => LibraryRole::Essential,
                    "optional" => LibraryRole::Optional,
                    "framework" => LibraryRole::Framework,
                    _ => unreachable!("`{role}` is no role of a library"),
                },
                is_closed: !closed.is_empty(),
                package,
                stems,
                toolkits,
                pip,
                kernels,
            }
        };
        rows(crate::table::text("libraries")).map(library).collect()
    });
    &TABLE
}

impl Library {
    /// The library that people call `name`.
    pub fn named(name: &str) -> Option<&'static Self> {
        all().iter().find(|library| library.name == name)
    }

    /// The library whose kernels have names that begin like this stem.
    pub fn of_kernel(stem: &str) -> Option<&'static Self> {
        static SIGNATURES: LazyLock<Vec<(&str, &Library)>> = LazyLock::new(|| {
            let of = |library: &'static Library| {
                let signatures = library.kernels.split_whitespace();
                signatures.map(move |signature| (signature, library))
            };
            all().iter().flat_map(of).collect()
        });
        let found = SIGNATURES
            .iter()
            .find(|(signature, _)| stem.contains(signature));
        found.map(|(_, library)| *library)
    }

    /// Whether it is somebody else's code when it lies in a package with code of its own.
    pub fn is_third_party(&self) -> bool {
        self.role != LibraryRole::Framework
    }

    /// The major CUDA or ROCm releases that have this major version of it. Empty where its version
    /// does not depend on the toolkit's, or is not in the table.
    pub fn toolkits_with(&self, major: u32) -> Vec<u32> {
        if self.toolkits == "same" {
            return vec![major];
        }
        let pairs = self
            .toolkits
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='));
        let own = pairs.filter(|(own, _)| cell::<u32>(own) == major);
        own.flat_map(|(_, toolkits)| toolkits.split(',').map(cell))
            .collect()
    }

    /// The Python package that has it for this major CUDA release.
    pub fn pip_package(&self, cuda: u32) -> Option<String> {
        // From CUDA 13 on, the toolkit's own wheels have no suffix.
        let suffix = if cuda < 13 {
            format!("-cu{cuda}")
        } else {
            String::new()
        };
        let name = self
            .pip
            .replace("{-cu}", &suffix)
            .replace("{}", &cuda.to_string());
        (!name.is_empty()).then_some(name)
    }

    /// Those that the package of this canonical name supplies, for any CUDA release.
    pub fn supplied_by(package: &str) -> &'static [&'static Self] {
        static SUPPLIERS: LazyLock<HashMap<String, Vec<&Library>>> = LazyLock::new(|| {
            let mut suppliers: HashMap<_, Vec<_>> = HashMap::new();
            for library in all() {
                let is_in_the_toolkit = library.pip.ends_with("{-cu}");
                let toolkits = TOOLKIT_PACKAGES.iter().filter(|_| is_in_the_toolkit);
                let names = toolkits
                    .chain([&library.package])
                    .map(|name| name.to_string());
                for name in names.chain((11..=14).filter_map(|cuda| library.pip_package(cuda))) {
                    suppliers.entry(name).or_default().push(library);
                }
            }
            suppliers
        });
        SUPPLIERS.get(package).map_or(&[], |libraries| libraries)
    }

    fn has_stem(&self, stem: &str) -> bool {
        self.stems
            .split(' ')
            .any(|own| match own.strip_suffix('*') {
                Some(start) => stem.starts_with(start),
                None => stem == own,
            })
    }
}

/// What the name of a known library's file says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LibraryFile {
    /// The library that the file is part of.
    pub library: &'static Library,
    /// In lower case: `cudnn_ops` of `libcudnn_ops.so.9` and of `cudnn_ops64_9.dll`.
    pub stem: String,
    /// The major version in the name, if there is one.
    pub major: Option<u32>,
    /// Whether auditwheel or its like put a hash into the name, so that only its own package finds it.
    pub is_renamed: bool,
}

impl LibraryFile {
    /// The major releases of the toolkit that have this version of it, if the table knows them.
    pub fn toolkits(&self) -> Vec<u32> {
        self.major
            .map_or(Vec::new(), |major| self.library.toolkits_with(major))
    }

    /// Reads the last part of `path`. `None` if it is no library of the table.
    pub fn parse(path: &str) -> Option<Self> {
        thread_local!(static KNOWN: Memo<Option<LibraryFile>> = Memo::default());
        let name = path.rsplit(['/', '\\']).next()?.to_ascii_lowercase();
        if !(name.ends_with(".dll") || name.starts_with("lib") && name.contains(".so")) {
            return None;
        }
        remembered(&KNOWN, &name, Self::called)
    }

    fn called(name: &str) -> Option<Self> {
        let elf =
            regex!(r"^lib([a-z0-9_-]+?)(?:\.alt)?((?:[-.][0-9a-f]{8})*)\.so(?:\.(\d+)[.\d]*)?$");
        let windows =
            regex!(r"^([a-z0-9_-]+?)(?:64)?(?:_(\d+)[._\d]*)?(?:\.alt)?((?:-[0-9a-f]{32})?)\.dll$");
        let (found, hash, number) = match name.ends_with(".dll") {
            true => (windows.captures(name)?, 3, 2),
            false => (elf.captures(name)?, 2, 3),
        };
        let stem = found[1].to_owned();
        let major = found
            .get(number)
            .and_then(|number| number.as_str().parse().ok());
        Some(Self {
            library: all().iter().find(|library| library.has_stem(&stem))?,
            stem,
            // Windows writes 11.0 as 110, and CUPTI's later files are named for a year.
            major: major.and_then(|major| match major {
                100..1000 => Some(major / 10),
                1000.. => None,
                major => Some(major),
            }),
            is_renamed: !found[hash].is_empty(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names are those in NVIDIA's, AMD's and PyTorch's packages.
    #[test]
    fn file_names_give_the_library_and_its_major_version() {
        for (file, library, major, is_renamed) in [
            (
                "nvidia/cudnn/lib/libcudnn_ops.so.9",
                "cuDNN",
                Some(9),
                false,
            ),
            ("libcudnn-463fd6d5.so.8.9.7", "cuDNN", Some(8), true),
            ("libnvjpeg.4a0b5c81.so.13", "nvJPEG", Some(13), true),
            ("libnvrtc.so.11.2", "NVRTC", Some(11), false),
            ("libcusparseLt.so.0", "cuSPARSELt", Some(0), false),
            ("libamdhip64.so", "the HIP runtime", None, false),
            ("cublas64_12.dll", "cuBLAS", Some(12), false),
            ("cudart64_110.dll", "the CUDA runtime", Some(11), false),
            ("nvrtc64_120_0.dll", "NVRTC", Some(12), false),
            ("cudnn_ops_infer64_8.dll", "cuDNN", Some(8), false),
            ("amdhip64_6.dll", "the HIP runtime", Some(6), false),
            ("c10_cuda.dll", "PyTorch", None, false),
        ] {
            let found = LibraryFile::parse(file).unwrap();
            assert_eq!(
                (found.library.name, found.major, found.is_renamed),
                (library, major, is_renamed),
                "{file}"
            );
        }
        for other in [
            "libcurl.so.4",
            "libtorchaudio.so",
            "libcudart.so.12.py",
            "cudnn.h",
        ] {
            assert_eq!(LibraryFile::parse(other), None, "{other}");
        }
    }

    #[test]
    fn suppliers_are_named_as_the_package_index_names_them() {
        let pip = |name, cuda| Library::named(name).unwrap().pip_package(cuda).unwrap();
        assert_eq!(
            [pip("cuBLAS", 12), pip("cuBLAS", 13), pip("cuDNN", 13)],
            ["nvidia-cublas-cu12", "nvidia-cublas", "nvidia-cudnn-cu13"]
        );
        assert_eq!(
            Library::named("cuSPARSE").unwrap().toolkits_with(12),
            [12, 13]
        );
    }
}

//! Kernels and databases that ROCm's libraries load from files named for each GPU.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use kernfit_archive::split;
use kernfit_target::{Device, Fit, Kind, Target, amd::TargetId, fit};
use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::package::Package;

/// The software whose layout a folder of side files has.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum System {
    /// The matrix kernels of rocBLAS, hipBLASLt and hipSPARSELt.
    Tensile,
    /// The attention kernels that PyTorch uses.
    Aotriton,
    /// MIOpen's databases of tuned kernels.
    Miopen,
}

/// One folder of side files, and the GPUs that it has files for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SideFiles {
    /// Whose layout it has.
    pub system: System,
    /// The library that loads them, in lower case and without `lib`: `rocblas`.
    pub library: String,
    /// Its path from the root of the input.
    pub folder: String,
    /// Processors as the file names spell them: `gfx942`, `gfx11-generic`, or AOTriton's `gfx11xx`.
    /// `any` stands for one file that holds all that the library was built for.
    pub processors: BTreeSet<String>,
    /// The names of the packages that bring its files.
    pub packages: BTreeSet<String>,
}

/// What stands for a merged `TensileLibrary.dat` among the processors.
const ANY: &str = "any";

/// Whether a folder has files for a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    /// It has none for the GPU.
    No,
    /// They are named for its family, of which a release may leave members out.
    Perhaps,
    /// It has those that the library looks for.
    Yes,
}

impl SideFiles {
    /// Whether it has files for `gpu`.
    pub fn covers(&self, gpu: &TargetId) -> Coverage {
        let processor = gpu.processor.as_str();
        let coverage = |name: &String| {
            let is_its_family = name.len() == processor.len()
                && name
                    .bytes()
                    .zip(processor.bytes())
                    .all(|(named, own)| named == own || named == b'x');
            let is_generic = name.ends_with("generic")
                && fit(
                    Kind::Hsaco,
                    &Target::from_name(name),
                    &Device::amd(gpu.clone()),
                    None,
                ) == Fit::Native;
            if name == processor || name == ANY || is_generic {
                Coverage::Yes
            } else if is_its_family {
                Coverage::Perhaps
            } else {
                Coverage::No
            }
        };
        self.processors
            .iter()
            .map(coverage)
            .max()
            .unwrap_or(Coverage::No)
    }

    /// Whether `package` brings these files.
    pub fn is_of(&self, package: &Package) -> bool {
        self.packages.contains(&package.name)
            || package.name.strip_suffix('/') == Some(&self.folder)
    }

    /// The file or folder that the library would look for.
    pub fn piece_for(&self, processor: &str) -> String {
        match self.system {
            System::Tensile => format!("{}/TensileLibrary_lazy_{processor}.dat", self.folder),
            System::Aotriton => format!("{}/*{processor}/", self.folder),
            System::Miopen => format!("{}/{processor}*", self.folder),
        }
    }
}

/// Each has the folder, the library, and the processor as its groups.
static LAYOUTS: LazyLock<[(System, Regex); 3]> = LazyLock::new(|| {
    // A gfx9 name has three digits and later ones four; MIOpen appends a count of compute units.
    let processor = r"gfx(?:\d+(?:-\d)?-generic|[6-9][0-9x][0-9a-fx]|1[0-9][0-9x][0-9a-fx])";
    let layout = |system, start| {
        let merged = if system == System::Tensile {
            r"|TensileLibrary\.(?:dat|yaml)$"
        } else {
            ""
        };
        (
            system,
            Regex::new(&format!("{start}({processor}{merged})")).expect("the pattern is valid"),
        )
    };
    [
        layout(
            System::Tensile,
            r"^(.*?(rocblas|hipblaslt|hipsparselt)[^/]*/(?:[^/]+/)?library)/.*?",
        ),
        layout(
            System::Aotriton,
            r"^(.*?(aotriton)(?:\.images|/kernels))/(?:amd-)?",
        ),
        layout(System::Miopen, r"^(.*?(miopen)/db)/"),
    ]
});

fn recognise(path: &str) -> Option<(System, [&str; 3])> {
    let layouts =
        (path.contains("gfx") || path.contains("TensileLibrary.")).then(|| LAYOUTS.iter())?;
    layouts
        .filter_map(|(system, layout)| Some((*system, layout.captures(path)?.extract().1)))
        .next()
}

pub(crate) fn folder_of(path: &str) -> Option<&str> {
    recognise(path).map(|(_, [folder, ..])| folder)
}

pub(crate) fn find<'a>(
    paths: impl Iterator<Item = &'a str>,
    owner: impl Fn(&str) -> Option<String>,
) -> Vec<SideFiles> {
    let mut folders: BTreeMap<&str, SideFiles> = BTreeMap::new();
    for path in paths {
        let Some((system, [folder, library, processor])) = recognise(path) else {
            continue;
        };
        let found = folders.entry(folder).or_insert_with(|| SideFiles {
            system,
            library: library.to_owned(),
            folder: folder.to_owned(),
            processors: BTreeSet::new(),
            packages: BTreeSet::new(),
        });
        found.processors.extend(match system {
            System::Tensile => tensile_library(split(path).1),
            _ => Some(processor.to_owned()),
        });
        found.packages.extend(owner(path));
    }
    folders.into_values().collect()
}

/// The processor that Tensile opens this file for. Its other files are the kernels that such a file
/// names, and fallbacks, which are built for more GPUs than it has a library for.
fn tensile_library(name: &str) -> Option<String> {
    static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^TensileLibrary(?:_(?:lazy_)?(gfx[0-9a-f]+(?:(?:-\d)?-generic)?)(?:-xnack[+-])?)?\.(?:dat|yaml)(?:\.zlib)?$")
            .expect("the pattern is valid")
    });
    let found = LIBRARY.captures(name)?;
    Some(
        found
            .get(1)
            .map_or(ANY, |processor| processor.as_str())
            .to_owned(),
    )
}

//! Kernels and databases that ROCm's libraries load from files named for each GPU.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use kernfit_archive::split;
use kernfit_model::{SideFiles, System};
use lazy_regex::{Regex, regex};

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
    let library = regex!(
        r"^TensileLibrary(?:_(?:lazy_)?(gfx[0-9a-f]+(?:(?:-\d)?-generic)?)(?:-xnack[+-])?)?\.(?:dat|yaml)(?:\.zlib)?$"
    );
    let found = library.captures(name)?;
    Some(
        found
            .get(1)
            .map_or(SideFiles::ANY, |processor| processor.as_str())
            .to_owned(),
    )
}

//! The form in which an inventory is saved, and reading it back.

use kernfit_report::SCHEMA;
use kernfit_target::{Kind, Placement, Target};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    file::{File, KernelRecord, Kernels},
    file_code::{FileCode, HostFile, KpackLink},
    groups::UnitGroup,
    inventory::{Input, Inventory, Problem, SideFiles},
    package::Package,
    upgrade,
};

/// It grows where a release saves facts that the one before did not.
pub const REVISION: u32 = 1;
/// What is wrong with any other JSON.
pub const NOT_ONE: &str =
    "it is JSON, but not an inventory saved by `kernfit inspect --format json`";
/// Far more than any real input: a whole PyTorch environment has 40,000 units.
const MAX_IMAGES: usize = 5_000_000;

/// The facts of a saved inventory. Its other fields are drawn from these.
#[derive(Deserialize)]
struct Saved {
    inputs: Vec<Input>,
    packages: Vec<Package>,
    #[serde(default)]
    neighbours: Vec<Package>,
    #[serde(default)]
    others: Vec<Package>,
    files: Vec<FileListing>,
    #[serde(default)]
    side_files: Vec<SideFiles>,
    #[serde(default)]
    problems: Vec<Problem>,
}

/// One file with GPU code.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileListing {
    /// The file on disk: the file itself, or the package or image that holds it.
    pub path: String,
    /// Its path inside that package or image.
    pub member: Option<String>,
    /// Its path from the root of the folder, package or image; alone, its file name.
    pub name: String,
    /// A position in `packages`.
    pub package: usize,
    /// The file's size: that of `code`, plus `padding_bytes` and `host_bytes`.
    pub bytes: u64,
    /// Container headers, alignment and empty space among the device code.
    pub padding_bytes: u64,
    /// The code and data for the CPU.
    pub host_bytes: u64,
    /// The library, program or object around the GPU code; null for a file of GPU code alone.
    pub host: Option<HostFile>,
    /// Its GPU code, by placement, kind and target.
    pub code: Vec<CodeRow>,
    /// The units, with equal ones counted together.
    pub units: Vec<UnitGroup>,
    /// Where its GPU code was moved to, if it was split off into kpack archives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kpack: Option<KpackLink>,
    /// Its kernels, the largest first; only with `--kernels`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernels: Option<Vec<KernelRow>>,
    /// The sets of images that hold kernels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_shapes: Vec<UnitGroup>,
}

/// All of a file's code with one placement, kind and target.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CodeRow {
    /// The form of the code.
    pub kind: Kind,
    /// What it is compiled for.
    pub target: Target,
    /// How it gets to the GPU.
    pub placement: Placement,
    /// How many pieces of code these are.
    pub images: usize,
    /// What they take in the file.
    pub bytes: u64,
}

/// One kernel of a file, over all its targets.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct KernelRow {
    /// Its name in C++.
    pub name: String,
    /// Its name as the compiler wrote it.
    pub mangled: String,
    /// Its code in all images, unpacked.
    pub bytes: u64,
    /// Its share of the bytes that those images take in the file.
    pub stored_bytes: u64,
    /// The number of units that hold it.
    pub copies: usize,
    /// Positions in the file's `kernel_shapes`.
    pub shapes: Vec<usize>,
}

/// Opens the text of a saved inventory.
pub fn load(json: &str) -> Result<Inventory, String> {
    #[derive(Deserialize)]
    struct Heading {
        schema: u32,
        revision: Option<u32>,
    }
    let not_one = |error| format!("{NOT_ONE}: {error}");
    let Heading { schema, revision } = serde_json::from_str(json).map_err(not_one)?;
    if schema != SCHEMA {
        return Err(format!(
            "the inventory has schema {schema}, and this kernfit reads {SCHEMA}; upgrade kernfit"
        ));
    }
    let listing: Saved = serde_json::from_str(json).map_err(not_one)?;
    let groups = listing.files.iter().flat_map(|file| &file.units);
    if groups.fold(0usize, |sum, group| {
        sum.saturating_add(group.count.saturating_mul(group.images.len().max(1)))
    }) > MAX_IMAGES
    {
        return Err(
            "the inventory lists more than the limit of 5,000,000 pieces of GPU code".to_owned(),
        );
    }
    let mut packages = listing.packages;
    for file in listing.files {
        let package = packages
            .get_mut(file.package)
            .ok_or_else(|| format!("{} names a package that the inventory lacks", file.name))?;
        package.files.push(restore(file)?);
    }
    let mut inventory = Inventory {
        inputs: listing.inputs,
        packages,
        neighbours: [listing.neighbours, listing.others].concat(),
        side_files: listing.side_files,
        problems: listing.problems,
    };
    if revision.is_none() {
        upgrade::from_opinions(&mut inventory, json).map_err(not_one)?;
    }
    Ok(inventory)
}

fn restore(file: FileListing) -> Result<File, String> {
    let shapes: Vec<_> = file.kernel_shapes.iter().map(UnitGroup::unit).collect();
    if file
        .kernels
        .iter()
        .flatten()
        .flat_map(|row| &row.shapes)
        .any(|shape| *shape >= shapes.len())
    {
        return Err(format!(
            "a kernel of {} refers to code that the inventory lacks",
            file.name
        ));
    }
    let kernels = file.kernels.map(|rows| {
        let records = rows.into_iter().map(|row| KernelRecord {
            mangled: row.mangled.into(),
            bytes: row.bytes,
            stored_bytes: row.stored_bytes,
            copies: row.copies,
            shapes: row.shapes,
        });
        let mut records: Vec<_> = records.collect();
        records.sort_by(|first, second| first.mangled.cmp(&second.mangled));
        Kernels { records, shapes }
    });
    let code = FileCode {
        bytes: file.bytes,
        host: file.host,
        units: file.units.iter().map(UnitGroup::unit).collect(),
        device_bytes: file.bytes.saturating_sub(file.host_bytes),
        kpack: file.kpack,
        ..FileCode::default()
    };
    Ok(File {
        path: file.path,
        member: file.member,
        relative: file.name,
        code,
        kernels,
    })
}

//! Units in a saved inventory, and reading one back.

use std::{collections::HashMap, io, sync::Arc};

use kernfit_archive::{HEAD, Stream};
use kernfit_code::FileCode;
use kernfit_report::SCHEMA;
use kernfit_target::{Image, Kind, Needs, Origin, Placement, Target, Unit, Version, batch::Batch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FileListing, Listing};
use crate::{File, Inventory, KernelRecord, Kernels, kernels::shape};

const NOT_ONE: &str = "it is JSON, but not an inventory saved by `kernfit inspect --format json`";
/// With its kernels, the inventory of a whole PyTorch environment takes 300 MB.
const MOST_MEGABYTES: u64 = 2_000;
/// Far more than any real input: a whole PyTorch environment has 40,000 units.
const MAX_IMAGES: usize = 5_000_000;
/// Template names run to kilobytes, and a saved inventory should be small enough to commit.
const LONGEST_SAMPLE: usize = 120;

/// Units that no rule can tell apart.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct UnitGroup {
    pub count: usize,
    pub placement: Placement,
    pub has_kernels: bool,
    /// The CUDA release that made them, or the major ROCm release that their file is linked to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toolkit: Option<Version>,
    /// What they were before they were slimmed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// What they share with the units that they were compiled with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<Arc<Batch>>,
    pub images: Vec<ImageGroup>,
    /// The names of a few of their kernels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ImageGroup {
    pub kind: Kind,
    pub target: Target,
    /// In all units of the group.
    pub bytes: u64,
    #[serde(flatten)]
    pub needs: Needs,
    /// Whether the image lies elsewhere: in a kpack archive, or among other SYCL images.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub borrowed: bool,
}

impl UnitGroup {
    pub(super) fn of(unit: &Unit) -> Self {
        let image = |(position, image): (usize, &Image)| ImageGroup {
            kind: image.kind,
            target: image.target.clone(),
            bytes: image.bytes,
            needs: image.needs,
            borrowed: position >= unit.images.len(),
        };
        let families = unit
            .samples
            .iter()
            .map(|name| kernfit_code::names::family(&kernfit_code::names::demangle(name)));
        let mut samples: Vec<_> = families
            .filter(|name| name.len() <= LONGEST_SAMPLE)
            .collect();
        samples.dedup();
        let images = unit.candidates().enumerate().map(image).collect();
        Self {
            count: 1,
            placement: unit.placement,
            has_kernels: unit.has_kernels,
            toolkit: unit.toolkit,
            origin: unit.origin,
            batch: unit.batch.clone(),
            images,
            samples,
        }
    }

    /// The first unit takes all the bytes.
    fn units(&self) -> impl Iterator<Item = Unit> {
        (0..self.count).map(|nth| {
            let images = |borrowed| {
                let images = self
                    .images
                    .iter()
                    .filter(|image| image.borrowed == borrowed);
                let bytes = |image: &ImageGroup| if nth == 0 { image.bytes } else { 0 };
                images
                    .map(|image| Image {
                        needs: image.needs,
                        ..Image::new(image.kind, image.target.clone(), bytes(image))
                    })
                    .collect()
            };
            Unit {
                placement: self.placement,
                borrowed: images(true),
                samples: self
                    .samples
                    .iter()
                    .filter(|_| nth == 0)
                    .map(|name| name.as_str().into())
                    .collect(),
                has_kernels: self.has_kernels,
                toolkit: self.toolkit,
                origin: self.origin,
                batch: self.batch.clone(),
                ..Unit::new(images(false))
            }
        })
    }
}

pub(super) fn group(units: &[Unit]) -> Vec<UnitGroup> {
    let mut groups: Vec<UnitGroup> = Vec::new();
    let mut positions = HashMap::new();
    for unit in units {
        let position = *positions.entry(shape(unit)).or_insert(groups.len());
        match groups.get_mut(position) {
            Some(group) => {
                group.count += 1;
                group
                    .images
                    .iter_mut()
                    .zip(&unit.images)
                    .for_each(|(sum, image)| sum.bytes = sum.bytes.saturating_add(image.bytes));
            }
            None => groups.push(UnitGroup::of(unit)),
        }
    }
    groups
}

/// The text of an input that is JSON, and so meant as a saved inventory. Other JSON is refused by
/// its first key, which may be any of an inventory's once a tool has sorted them.
pub(crate) fn read(stream: &mut Stream<'_>, size: Option<u64>) -> io::Result<Option<String>> {
    const KEYS: [&str; 5] = ["schema", "files", "findings", "inputs", "packages"];
    let head = kernfit_archive::text(stream.peek(HEAD)?);
    let Some(fields) = head.trim_start().strip_prefix('{') else {
        return Ok(None);
    };
    if !fields
        .split('"')
        .nth(1)
        .is_some_and(|key| KEYS.contains(&key))
    {
        return Err(io::Error::other(NOT_ONE));
    }
    kernfit_archive::ensure_within(size.unwrap_or(0), MOST_MEGABYTES)?;
    kernfit_archive::read_text(stream, MOST_MEGABYTES).map(Some)
}

/// Opens the text of a saved inventory.
pub fn load(json: &str) -> Result<Inventory, String> {
    #[derive(Deserialize)]
    struct Heading {
        schema: u32,
    }
    let not_one = |error| format!("{NOT_ONE}: {error}");
    let Heading { schema } = serde_json::from_str(json).map_err(not_one)?;
    if schema != SCHEMA {
        return Err(format!(
            "the inventory has schema {schema}, and this kernfit reads {SCHEMA}; upgrade kernfit"
        ));
    }
    let listing: Listing = serde_json::from_str(json).map_err(not_one)?;
    let groups = listing.files.iter().flat_map(|file| &file.units);
    if groups.fold(0usize, |sum, group| {
        sum.saturating_add(group.count.saturating_mul(group.images.len().max(1)))
    }) > MAX_IMAGES
    {
        return Err("the inventory lists more than the limit of 5,000,000 images".to_owned());
    }
    let mut packages = listing.packages;
    for file in listing.files {
        let package = packages
            .get_mut(file.package)
            .ok_or_else(|| format!("{} names a package that the inventory lacks", file.name))?;
        package.files.push(restore(file)?);
    }
    Ok(Inventory {
        inputs: listing.inputs,
        packages,
        neighbours: listing.neighbours,
        side_files: listing.side_files,
        problems: listing.problems,
    })
}

fn restore(file: FileListing) -> Result<File, String> {
    let shapes: Vec<_> = file
        .kernel_shapes
        .iter()
        .filter_map(|group| group.units().next())
        .collect();
    if file
        .kernels
        .iter()
        .flatten()
        .flat_map(|row| &row.shapes)
        .any(|shape| *shape >= shapes.len())
    {
        return Err(format!(
            "a kernel of {} names a shape that the inventory lacks",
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
        records.sort_by(|a, b| a.mangled.cmp(&b.mangled));
        Kernels { records, shapes }
    });
    let code = FileCode {
        bytes: file.bytes,
        host: file.host,
        units: file.units.iter().flat_map(UnitGroup::units).collect(),
        device_bytes: file.bytes.saturating_sub(file.host_bytes),
        kpack: file.kpack,
        ..FileCode::default()
    };
    let mut restored = File::new(file.path, file.member, file.name, code);
    restored.kernels = kernels;
    Ok(restored)
}

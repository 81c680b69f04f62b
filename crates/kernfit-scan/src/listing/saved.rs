//! Reading a saved inventory back.

use std::io;

use kernfit_archive::{HEAD, Stream};
use kernfit_code::FileCode;
use kernfit_report::SCHEMA;
use serde::Deserialize;

use super::{
    groups::UnitGroup,
    model::{FileListing, Listing},
};
use crate::{
    inventory::Inventory,
    kernels::{KernelRecord, Kernels},
    package::File,
};

const NOT_ONE: &str = "it is JSON, but not an inventory saved by `kernfit inspect --format json`";
/// With its kernels, the inventory of a whole PyTorch environment takes 300 MB.
const MOST_MEGABYTES: u64 = 2_000;
/// Far more than any real input: a whole PyTorch environment has 40,000 units.
const MAX_IMAGES: usize = 5_000_000;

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
        units: file.units.iter().flat_map(UnitGroup::units).collect(),
        device_bytes: file.bytes.saturating_sub(file.host_bytes),
        kpack: file.kpack,
        ..FileCode::default()
    };
    let mut restored = File::new(file.path, file.member, file.name, code);
    restored.kernels = kernels;
    Ok(restored)
}

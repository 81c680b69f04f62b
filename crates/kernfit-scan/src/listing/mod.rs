//! `inspect`'s result: an inventory as people read it, and as it is saved.

mod document;
mod groups;
mod model;
pub(crate) mod saved;

use std::collections::BTreeMap;

use groups::UnitGroup;
use kernfit_code::{links::Exports, names};
use kernfit_report::{Finding, SCHEMA, rules, words};
use rayon::prelude::*;

use crate::{
    inventory::Inventory,
    package::{File, Package},
};

pub use model::{CodeRow, FileListing, KernelRow, Listing};
pub use saved::load;

/// A file's images by placement, kind and target.
pub fn code_rows(file: &File) -> Vec<CodeRow> {
    let mut rows = BTreeMap::new();
    for unit in &file.code.units {
        for image in &unit.images {
            let row = rows
                .entry((unit.placement, image.kind, image.target.display_order()))
                .or_insert_with(|| CodeRow {
                    kind: image.kind,
                    target: image.target.clone(),
                    placement: unit.placement,
                    images: 0,
                    bytes: 0,
                });
            row.images += 1;
            row.bytes = row.bytes.saturating_add(image.bytes);
        }
    }
    rows.into_values().collect()
}

fn list_file(file: &File, package: usize) -> FileListing {
    let kernels = file.kernels.as_ref().map(|kernels| {
        let rows = kernels.records.par_iter().map(|record| KernelRow {
            name: names::demangle(&record.mangled),
            mangled: record.mangled.to_string(),
            bytes: record.bytes,
            stored_bytes: record.stored_bytes,
            copies: record.copies,
            shapes: record.shapes.clone(),
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.bytes));
        rows
    });
    let device_bytes = file.code.device_bytes.max(file.gpu_bytes());
    FileListing {
        path: file.path.clone(),
        member: file.member.clone(),
        name: file.relative.clone(),
        package,
        bytes: file.code.bytes,
        padding_bytes: device_bytes - file.gpu_bytes(),
        host_bytes: file.code.bytes.saturating_sub(device_bytes),
        host: file.code.host.clone(),
        code: code_rows(file),
        units: groups::group(&file.code.units),
        kpack: file.code.kpack.clone(),
        kernels,
        kernel_shapes: file
            .kernels
            .iter()
            .flat_map(|kernels| &kernels.shapes)
            .map(UnitGroup::of)
            .collect(),
    }
}

/// What reading the inputs brought up, which every command that scans reports.
pub fn input_findings(inventory: &Inventory) -> Vec<Finding> {
    let mut findings = inventory.problem_findings();
    for input in &inventory.inputs {
        if let Some(waste) = &input.waste {
            let message = format!(
                "Later layers of {} delete or replace {} of {}, with {} of GPU code. Every pull still downloads them.",
                input.path,
                words::count(waste.files, "file"),
                words::bytes(waste.bytes),
                words::bytes(waste.gpu_bytes)
            );
            let largest = waste
                .largest
                .iter()
                .map(|(path, bytes)| format!("{path}: {}", words::bytes(*bytes)))
                .collect();
            let fix = "Remove files in the step that adds them, or copy only what is needed in a multi-stage build.";
            findings.push(
                Finding::new(rules::HIDDEN_BYTES, message, fix)
                    .in_file(&input.path)
                    .with_details(largest),
            );
        }
        if let (Some(platform), [other, ..]) = (&input.platform, &input.other_platforms[..]) {
            let message = format!(
                "This is the {platform} image of {}, which also holds {}.",
                input.path,
                words::list(&input.other_platforms)
            );
            findings.push(
                Finding::new(
                    rules::OTHER_PLATFORMS,
                    message,
                    format!("Add --platform {other} to look at that one."),
                )
                .in_file(&input.path),
            );
        }
    }
    findings
}

impl Listing {
    /// That of `inventory`. With `all`, its document shows every file and kernel.
    pub fn new(inventory: &Inventory, all: bool) -> Self {
        let files = inventory
            .packages
            .iter()
            .enumerate()
            .flat_map(|(index, package)| {
                package.files.iter().map(move |file| list_file(file, index))
            });
        // Nothing more will be installed into an environment, so it keeps only the symbols that it uses.
        let binaries = inventory
            .all_packages()
            .flat_map(|package| &package.binaries);
        let asked_for = Exports::asked_for(binaries.flat_map(|binary| &binary.links.imports));
        let without_files = |package: &Package| {
            let mut package = Package {
                files: Vec::new(),
                ..package.clone()
            };
            let exports = package
                .binaries
                .iter_mut()
                .flat_map(|binary| &mut binary.links.exports);
            exports
                .filter(|_| package.site.is_some())
                .for_each(|exports| exports.keep_only(&asked_for));
            package
        };
        Self {
            schema: SCHEMA,
            findings: input_findings(inventory),
            inputs: inventory.inputs.clone(),
            packages: inventory.packages.iter().map(without_files).collect(),
            neighbours: inventory.neighbours.iter().map(without_files).collect(),
            files: files.collect(),
            side_files: inventory.side_files.clone(),
            problems: inventory.problems.clone(),
            subject: inventory.subject(),
            all,
        }
    }
}

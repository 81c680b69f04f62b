//! `inspect`'s result: an inventory as people read it, and as it is saved.

mod document;
mod listing;

use std::collections::{BTreeMap, HashSet};

use kernfit_code::names;
use kernfit_judge::{Graph, Member};
use kernfit_model::{
    File, Input, InputKind, Inventory, Package, PackageKind, UnitGroup,
    saved::{CodeRow, FileListing, KernelRow, REVISION},
};
use kernfit_report::{Finding, SCHEMA, rules, words};
use kernfit_target::Unit;
use rayon::prelude::*;

pub use listing::Listing;
use listing::{InputListing, PackageListing, WheelTraits};

/// Template names run to kilobytes, and a saved inventory should be small enough to commit.
const LONGEST_SAMPLE: usize = 120;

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
            row.images += unit.count;
            row.bytes = row.bytes.saturating_add(image.bytes);
        }
    }
    rows.into_values().collect()
}

fn list_units(unit: &Unit) -> UnitGroup {
    let mut group = UnitGroup::of(unit);
    let families = unit
        .samples
        .iter()
        .map(|name| names::family(&names::demangle(name)));
    group.samples = families
        .filter(|name| name.len() <= LONGEST_SAMPLE)
        .map(Into::into)
        .collect();
    group.samples.dedup();
    // What a slimmed file records of its batches outranks the names that are left in it.
    group.kernel_names.retain(|_, _| unit.origin.is_none());
    group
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
        units: file.code.grouped_units().iter().map(list_units).collect(),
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
pub(crate) fn input_findings(inventory: &Inventory) -> Vec<Finding> {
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

/// `asked_for` has the hashes of the symbols that any file of the input takes.
fn list_package(member: &Member, asked_for: &HashSet<u32>) -> PackageListing {
    let mut package = Package::clone(member);
    package.files.clear();
    // Nothing more will be installed into an environment, so it keeps only the symbols that it uses.
    if member.site.is_some() {
        let exports = package
            .binaries
            .iter_mut()
            .flat_map(|one| &mut one.links.exports);
        exports.for_each(|exports| exports.keep_only(asked_for));
    }
    PackageListing {
        package,
        vendor_dependency: member.is_helper(),
        cpu_only: member.is_cpu_only,
        uses_torch: member.built_on.contains("torch"),
        runtimes: member.runtimes.clone(),
        is_required: member.is_required,
        compiles: member.compiles.clone(),
    }
}

fn list_input(input: &Input, graph: &Graph) -> InputListing {
    let is_it = |member: &&Member| {
        let is_in_it =
            graph.inputs.len() == 1 || member.files.iter().any(|file| file.path == input.path);
        input.kind == InputKind::Package && member.kind == PackageKind::Python && is_in_it
    };
    let traits = |member: &Member| {
        let required = member.all_requirements();
        WheelTraits {
            requires: required.map(|required| required.name.clone()).collect(),
            is_from_gpu_vendor: member.is_toolkit,
        }
    };
    InputListing {
        input: input.clone(),
        wheel: graph.packages().iter().find(is_it).map(traits),
    }
}

impl Listing {
    /// That of `inventory`. With `all`, its document shows every file and kernel.
    pub fn new(inventory: &Inventory, all: bool) -> Self {
        let (graph, mut asked_for) = (Graph::of(inventory), HashSet::new());
        let links = inventory.all_packages().flat_map(Package::links);
        links.for_each(|links| links.asks_for(&mut asked_for));
        let [mut packages, mut neighbours, mut others] = [const { Vec::new() }; 3];
        for (position, member) in graph.members().iter().enumerate() {
            let matters = member.is_about_gpus()
                || !member.compiles.is_empty()
                || !member.overwritten.is_empty();
            let list = match position < graph.packages().len() || member.is_cpu_only {
                true => &mut packages,
                false if matters => &mut neighbours,
                false => &mut others,
            };
            list.push(list_package(member, &asked_for));
        }
        let files = graph.packages().iter().zip(0..);
        let files = files.flat_map(|(package, index)| {
            package.files.iter().map(move |file| list_file(file, index))
        });
        Self {
            schema: SCHEMA,
            revision: REVISION,
            findings: input_findings(inventory),
            inputs: inventory
                .inputs
                .iter()
                .map(|input| list_input(input, &graph))
                .collect(),
            packages,
            neighbours,
            others,
            files: files.collect(),
            side_files: inventory.side_files.clone(),
            problems: inventory.problems.clone(),
            subject: inventory.subject(),
            all,
        }
    }
}

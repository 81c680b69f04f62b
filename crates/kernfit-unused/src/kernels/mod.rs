//! `unused kernels`: which kernels a workload's traces show, and which they do not.

mod document;
mod workload;

use std::{cmp::Reverse, collections::BTreeMap};

use kernfit_code::names::{demangle, family};
use kernfit_report::{Finding, SCHEMA, rules};
use kernfit_scan::{File, Inventory, KernelRecord};
use kernfit_trace::{Precision, TraceDevice};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use workload::Sightings;
pub use workload::Workload;

/// The kernels that traces show, and the others. Not observed does not mean dead: another input,
/// shape or GPU launches other kernels.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct KernelsReport {
    /// The version of this report's form.
    pub schema: u32,
    /// The gravest first.
    pub findings: Vec<Finding>,
    pub traces: Vec<TraceRow>,
    /// By file, then by mangled name.
    pub observed: Vec<KernelRow>,
    pub not_observed: Vec<KernelRow>,
    /// The names in the traces that match no kernel.
    pub unmatched: Vec<String>,
    /// The kernels by template, those with the most bytes not observed first.
    pub families: Vec<Tally>,
    /// The kernels by file, in the same order.
    pub files: Vec<Tally>,
    /// The units that hold kernels, none of them observed; the largest first.
    pub untouched_units: Vec<UnitRow>,
    #[serde(skip)]
    subject: String,
    #[serde(skip)]
    all: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TraceRow {
    pub path: String,
    pub launches: u64,
    /// The number of distinct kernel names.
    pub names: usize,
    pub devices: Vec<TraceDevice>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct KernelRow {
    pub name: String,
    pub mangled: String,
    /// Its name without template arguments or parameters.
    pub family: String,
    pub file: String,
    /// Its code in all images, unpacked.
    pub bytes: u64,
    /// Its share of the bytes that those images take in the file.
    pub stored_bytes: u64,
    /// The launches that may have been its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launches: Option<u64>,
    /// How closely a name in a trace picks it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched: Option<Precision>,
}

/// The kernels of one template or one file. Bytes are as stored.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Tally {
    pub name: String,
    pub observed: usize,
    pub not_observed: usize,
    pub observed_bytes: u64,
    pub not_observed_bytes: u64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct UnitRow {
    pub file: String,
    /// Where it starts in that file.
    pub offset: u64,
    /// Its images, as stored.
    pub bytes: u64,
    pub kernels: usize,
    /// The family of its largest kernel.
    pub family: String,
}

fn records(file: &File) -> &[KernelRecord] {
    file.kernels.as_ref().map_or(&[], |it| &it.records)
}

fn sum(bytes: impl Iterator<Item = u64>) -> u64 {
    bytes.fold(0, u64::saturating_add)
}

impl KernelsReport {
    /// `inventory` was read with its kernels.
    pub fn new(inventory: &Inventory, workload: &Workload, all: bool) -> Self {
        let names = inventory.files().flat_map(records).map(|it| &*it.mangled);
        let sightings = workload.sightings(names.collect());
        let kernels = inventory.files();
        let kernels = kernels.flat_map(|file| records(file).iter().map(move |it| (file, it)));
        let rows: Vec<_> = Vec::from_iter(kernels)
            .into_par_iter()
            .map(|(file, record)| kernel_row(file, record, &sightings))
            .collect();

        let mut findings = inventory.problem_findings();
        if let Some(file) = inventory.files().find(|it| it.kernels.is_none()) {
            let message = format!("{}: it was saved without its kernels.", file.path);
            let fix = "Save the inventory with `kernfit inspect --kernels`.";
            findings.push(Finding::new(rules::UNREADABLE_INPUT, message, fix));
        }
        findings.extend(workload.other_vendor(inventory));
        findings.extend(sightings.findings(inventory, "They are left out of these figures."));

        let traces = workload.traces.iter().map(|(path, trace)| TraceRow {
            path: path.clone(),
            launches: sum(trace.launches.values().copied()),
            names: trace.launches.len(),
            devices: trace.devices.clone(),
        });
        let (families, files) = (tally(&rows, |it| &it.family), tally(&rows, |it| &it.file));
        let (observed, not_observed) = rows.into_iter().partition(|it| it.matched.is_some());
        Self {
            schema: SCHEMA,
            findings,
            traces: traces.collect(),
            observed,
            not_observed,
            unmatched: sightings
                .unmatched
                .iter()
                .map(|it| (*it).to_owned())
                .collect(),
            families,
            files,
            untouched_units: untouched_units(inventory, &sightings),
            subject: inventory.subject(),
            all,
        }
    }
}

fn kernel_row(file: &File, record: &KernelRecord, sightings: &Sightings<'_>) -> KernelRow {
    let name = demangle(&record.mangled);
    let (launches, matched) = sightings.kernels.get(&*record.mangled).copied().unzip();
    KernelRow {
        family: family(&name),
        name,
        mangled: record.mangled.to_string(),
        file: file.name().to_owned(),
        bytes: record.bytes,
        stored_bytes: record.stored_bytes,
        launches,
        matched,
    }
}

fn tally(rows: &[KernelRow], key: impl Fn(&KernelRow) -> &String) -> Vec<Tally> {
    let mut tallies = BTreeMap::new();
    for row in rows {
        let tally = tallies.entry(key(row)).or_insert_with(|| Tally {
            name: key(row).clone(),
            ..Tally::default()
        });
        let (count, bytes) = match row.matched {
            Some(_) => (&mut tally.observed, &mut tally.observed_bytes),
            None => (&mut tally.not_observed, &mut tally.not_observed_bytes),
        };
        *count += 1;
        *bytes = bytes.saturating_add(row.stored_bytes);
    }
    let mut tallies: Vec<_> = tallies.into_values().collect();
    tallies.sort_by_key(|it| Reverse(it.not_observed_bytes));
    tallies
}

/// A saved inventory does not say which unit holds which kernel, so it gives none.
fn untouched_units(inventory: &Inventory, sightings: &Sightings<'_>) -> Vec<UnitRow> {
    let mut rows = Vec::new();
    for file in inventory.files() {
        for unit in &file.code.units {
            let kernels: BTreeMap<_, _> =
                unit.kernels().map(|it| (&*it.mangled, it.bytes)).collect();
            let is_touched = kernels.keys().any(|it| sightings.kernels.contains_key(it));
            let largest = kernels.iter().max_by_key(|(_, bytes)| **bytes);
            if let Some((largest, _)) = largest.filter(|_| !is_touched) {
                rows.push(UnitRow {
                    file: file.name().to_owned(),
                    offset: unit.offset,
                    bytes: sum(unit.images.iter().map(|it| it.bytes)),
                    kernels: kernels.len(),
                    family: family(&demangle(largest)),
                });
            }
        }
    }
    rows.sort_by_key(|it| Reverse(it.bytes));
    rows
}

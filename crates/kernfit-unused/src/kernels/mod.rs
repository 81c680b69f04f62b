//! `unused kernels`: which kernels a workload's traces show, and which they do not.

mod document;
mod report;
mod workload;

use std::{cmp::Reverse, collections::BTreeMap};

use kernfit_code::names::{demangle, family};
use kernfit_model::{File, Inventory, KernelRecord};
use kernfit_report::{Finding, SCHEMA, rules};
use rayon::prelude::*;
use workload::Sightings;

use crate::tables::sum;

pub use report::{KernelRow, KernelsReport, Tally, TraceRow, UnitRow};
pub use workload::Workload;

fn records(file: &File) -> impl Iterator<Item = (&File, &KernelRecord)> {
    let records = file.kernels.iter().flat_map(|kernels| &kernels.records);
    records.map(move |record| (file, record))
}

impl KernelsReport {
    /// Holds `workload` against `inventory`, which was read with its kernels. `all` shows every row.
    pub fn new(inventory: &Inventory, workload: &Workload, all: bool) -> Self {
        let kernels: Vec<_> = inventory.files().flat_map(records).collect();
        let names = kernels.iter().map(|(_, record)| &*record.mangled);
        let sightings = workload.sightings(names.collect());
        let rows: Vec<_> = kernels
            .into_par_iter()
            .map(|(file, record)| kernel_row(file, record, &sightings))
            .collect();

        let mut findings = inventory.problem_findings();
        if let Some(file) = inventory.files().find(|file| file.kernels.is_none()) {
            let message = format!("{}: it was saved without its kernels.", file.path);
            let fix = "Save the inventory with `kernfit inspect --kernels`.";
            findings.push(Finding::new(rules::UNREADABLE_INPUT, message, fix));
        }
        findings.extend(workload.other_vendor(inventory));
        findings.extend(sightings.findings(inventory, "These figures cover only the others."));

        let traces = workload.traces.iter().map(|(path, trace)| TraceRow {
            path: path.clone(),
            launches: sum(trace.launches.values().copied()),
            names: trace.launches.len(),
            devices: trace.devices.clone(),
        });
        let families = tally(&rows, |row| &row.family);
        let files = tally(&rows, |row| &row.file);
        let (observed, not_observed) = rows.into_iter().partition(|row| row.matched.is_some());
        Self {
            schema: SCHEMA,
            findings,
            traces: traces.collect(),
            observed,
            not_observed,
            unmatched: sightings
                .unmatched
                .iter()
                .map(|&name| name.into())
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
    let seen = sightings.kernels.get(&*record.mangled);
    KernelRow {
        family: family(&name),
        name,
        mangled: record.mangled.to_string(),
        file: file.name().to_owned(),
        bytes: record.bytes,
        stored_bytes: record.stored_bytes,
        launches: seen.map(|seen| seen.launches),
        matched: seen.map(|seen| seen.closest),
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
    tallies.sort_by_key(|tally| Reverse(tally.not_observed_bytes));
    tallies
}

/// A saved inventory does not say which unit holds which kernel, so it gives none.
fn untouched_units(inventory: &Inventory, sightings: &Sightings<'_>) -> Vec<UnitRow> {
    let mut rows = Vec::new();
    for file in inventory.files() {
        for unit in &file.code.units {
            let kernels: BTreeMap<_, _> = unit
                .kernels()
                .map(|kernel| (&*kernel.mangled, kernel.bytes))
                .collect();
            let is_launched = |name| sightings.kernels.contains_key(name);
            let is_touched = kernels.keys().any(is_launched);
            let largest = kernels.iter().max_by_key(|(_, bytes)| **bytes);
            if let Some((largest, _)) = largest.filter(|_| !is_touched) {
                rows.push(UnitRow {
                    file: file.name().to_owned(),
                    offset: unit.offset,
                    bytes: sum(unit.images.iter().map(|image| image.bytes)),
                    kernels: kernels.len(),
                    family: family(&demangle(largest)),
                });
            }
        }
    }
    rows.sort_by_key(|row| Reverse(row.bytes));
    rows
}

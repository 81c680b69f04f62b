//! Traces held against an inventory, for `unused kernels` and `check --trace` alike.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use kernfit_model::Inventory;
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_target::Gpu;
use rayon::prelude::*;

use crate::trace::{Index, Precision, Trace, TraceDevice};

/// Each match may list a whole family, so not all are held at once.
const NAMES_AT_ONCE: usize = 1024;
const MOST_NAMES: usize = 8;
const LONGEST_NAME: usize = 90;

/// The traces of a workload, each under the path that was given.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    /// Each after its path.
    pub traces: Vec<(String, Trace)>,
}

pub(super) struct Sighting {
    /// The launches that may have been this kernel's.
    pub launches: u64,
    pub closest: Precision,
}

#[derive(Default)]
pub(super) struct Sightings<'a> {
    /// By mangled name.
    pub kernels: HashMap<&'a str, Sighting>,
    /// Names in the traces, sorted.
    pub unmatched: Vec<&'a str>,
    pub by_family: Vec<&'a str>,
}

impl Workload {
    pub(super) fn sightings<'a>(&'a self, kernels: BTreeSet<&'a str>) -> Sightings<'a> {
        let mut launches: BTreeMap<&str, u64> = BTreeMap::new();
        for (name, count) in self.traces.iter().flat_map(|(_, trace)| &trace.launches) {
            let sum = launches.entry(name).or_default();
            *sum = sum.saturating_add(*count);
        }
        let kernels = Vec::from_iter(kernels);
        let index = Index::new(&kernels);
        let mut sightings = Sightings::default();
        for batch in Vec::from_iter(launches).chunks(NAMES_AT_ONCE) {
            let found: Vec<_> = batch.par_iter().map(|(name, _)| index.find(name)).collect();
            for (&(name, count), found) in batch.iter().zip(found) {
                let Some(found) = found else {
                    sightings.unmatched.push(name);
                    continue;
                };
                if found.precision == Precision::Family {
                    sightings.by_family.push(name);
                }
                for kernel in found.kernels {
                    let seen = sightings.kernels.entry(kernels[kernel]);
                    let seen = seen.or_insert(Sighting {
                        launches: 0,
                        closest: found.precision,
                    });
                    seen.launches = seen.launches.saturating_add(count);
                    seen.closest = seen.closest.min(found.precision);
                }
            }
        }
        sightings
    }

    fn devices(&self) -> Vec<&TraceDevice> {
        let devices = self.traces.iter().flat_map(|(_, trace)| &trace.devices);
        devices.unique().collect()
    }

    /// For `check`: the mangled names of the launched kernels that a verdict can count, and what
    /// that verdict on `gpus` leaves open.
    pub fn launched(&self, inventory: &Inventory, gpus: &[Gpu]) -> (HashSet<String>, Vec<Finding>) {
        let mut counted = BTreeSet::new();
        for package in &inventory.packages {
            for kernels in package.files.iter().flat_map(|file| &file.kernels) {
                let counts = |shape: &usize| package.counts(&kernels.shapes[*shape]);
                let records = kernels.records.iter();
                let records = records.filter(|record| record.shapes.iter().any(counts));
                counted.extend(records.map(|record| &*record.mangled));
            }
        }
        let sightings = self.sightings(counted);
        let mut findings = sightings.findings(inventory, "The verdict covers only the others.");
        let devices = self.devices();
        let was_traced = |gpu: &Gpu| devices.iter().any(|device| device.is(gpu));
        let others = gpus.iter().filter(|gpu| !was_traced(gpu));
        let others: Vec<_> = others.map(|gpu| &gpu.name).collect();
        if !devices.is_empty() && !others.is_empty() {
            let message = format!(
                "The workload was traced on {}. On {}, libraries may pick other kernels than those \
                 that are judged here.",
                words::some_of(devices, 3),
                words::some_of(others, 3)
            );
            let fix = "Check without --trace too, for the packages as a whole.";
            findings.push(Finding::new(rules::TRACE_OTHER_GPU, message, fix));
        }
        let names = sightings.kernels.into_keys().map(str::to_owned);
        (names.collect(), findings)
    }

    /// A trace from one vendor's GPU says little about another vendor's code.
    pub(super) fn other_vendor(&self, inventory: &Inventory) -> Option<Finding> {
        let packages = || inventory.packages.iter();
        let has_code = |vendor| packages().any(|package| package.has_code_for(vendor));
        let mut foreign = self.devices();
        foreign.retain(|device| device.vendor.is_some_and(|vendor| !has_code(vendor)));
        (!foreign.is_empty()).then(|| {
            let message = format!(
                "The workload was traced on {}, and {} has no code for that vendor. Another build ran there.",
                words::some_of(foreign, 3),
                inventory.subject()
            );
            Finding::new(rules::TRACE_OTHER_GPU, message, "Trace the build that you are asking about.").with_severity(Severity::Warning)
        })
    }
}

impl Sightings<'_> {
    /// `consequence` says what follows from a name that matches nothing.
    pub fn findings(&self, inventory: &Inventory, consequence: &str) -> Vec<Finding> {
        let lines = |names: &[&str]| {
            let short = names.iter().map(|name| words::shorten(name, LONGEST_NAME));
            words::first_lines(short.collect(), MOST_NAMES, "name")
        };
        let mut findings = Vec::new();
        if !self.unmatched.is_empty() {
            let message = format!(
                "The trace has {} that kernfit did not find in {}. {consequence}",
                words::count(self.unmatched.len(), "kernel"),
                inventory.subject(),
            );
            let fix = "Give the whole environment that was traced. Kernels that are compiled at \
                       run time, such as Triton's, are in no file.";
            let finding = Finding::new(rules::TRACE_UNMATCHED, message, fix);
            findings.push(finding.with_details(lines(&self.unmatched)));
        }
        if !self.by_family.is_empty() {
            let message = format!(
                "For {} in the trace, only the template's name matches, so all of its instances \
                 count as launched.",
                words::count(self.by_family.len(), "name")
            );
            let fix = "For a sharper answer, trace this very build, with full kernel names.";
            let finding = Finding::new(rules::TRACE_FAMILY_MATCH, message, fix);
            findings.push(finding.with_details(lines(&self.by_family)));
        }
        findings
    }
}

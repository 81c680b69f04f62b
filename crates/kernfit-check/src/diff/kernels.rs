//! Kernels that came, went, or lost a GPU.

use std::collections::BTreeMap;

use kernfit_code::names::{demangle, family};
use kernfit_model::Inventory;
use kernfit_report::{Finding, rules, words};
use kernfit_target::{Gpu, Route, route};
use lazy_regex::regex;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct KernelChanges {
    /// Demangled names, sorted.
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// Kernels of both that have lost a GPU which the whole has kept.
    pub lost: Vec<LostKernel>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct LostKernel {
    name: String,
    gpus: Vec<String>,
}

/// nvcc names what is private to a file by a hash that differs between builds.
fn stable_name(mangled: &str) -> String {
    let name = demangle(mangled);
    if name.contains("_INTERNAL_") {
        regex!(r"_INTERNAL_\w+::")
            .replace_all(&name, "")
            .into_owned()
    } else {
        name
    }
}

/// Each kernel's best route to each GPU, in whichever file. `None` if kernels were not read.
fn routes(inventory: &Inventory, gpus: &[&Gpu]) -> Option<BTreeMap<String, Vec<Route>>> {
    let mut all: BTreeMap<String, Vec<Route>> = BTreeMap::new();
    for package in &inventory.packages {
        for file in &package.files {
            let kernels = file.kernels.as_ref()?;
            let of_shape = |shape| {
                package.counts(shape).then(|| {
                    gpus.iter()
                        .map(|gpu| route(shape, &gpu.device).route)
                        .collect()
                })
            };
            let shapes: Vec<Option<Vec<Route>>> = kernels.shapes.iter().map(of_shape).collect();
            let names: Vec<_> = kernels
                .records
                .par_iter()
                .map(|record| stable_name(&record.mangled))
                .collect();
            for (name, record) in names.into_iter().zip(&kernels.records) {
                for routes in record
                    .shapes
                    .iter()
                    .filter_map(|shape| shapes[*shape].as_ref())
                {
                    let best = all.entry(name.clone()).or_insert_with(|| routes.clone());
                    best.iter_mut()
                        .zip(routes)
                        .for_each(|(best, route)| *best = *route.min(best));
                }
            }
        }
    }
    Some(all)
}

pub(super) fn compare(
    old: &Inventory,
    new: &Inventory,
    gpus: &[&Gpu],
    findings: &mut Vec<Finding>,
) -> Option<KernelChanges> {
    let [Some(before), Some(after)] = [old, new].map(|inventory| {
        let routes = routes(inventory, gpus);
        if routes.is_none() {
            let message = format!(
                "The inventory of {} was saved without its kernels.",
                inventory.subject()
            );
            let fix =
                "Save it with `kernfit inspect --kernels --format json`, or leave out --kernels.";
            findings.push(Finding::new(rules::UNREADABLE_INPUT, message, fix));
        }
        routes
    }) else {
        return None;
    };
    let lost = before.iter().filter_map(|(name, was)| {
        let is = after.get(name)?;
        let is_lost = |at: &usize| was[*at].exists() && is[*at] == Route::None;
        let gpus: Vec<_> = (0..gpus.len())
            .filter(is_lost)
            .map(|at| gpus[at].name.clone())
            .collect();
        (!gpus.is_empty()).then(|| LostKernel {
            name: name.clone(),
            gpus,
        })
    });
    let lost: Vec<_> = lost.collect();
    let mut by_gpus: BTreeMap<&[String], Vec<&String>> = BTreeMap::new();
    for kernel in &lost {
        by_gpus.entry(&kernel.gpus).or_default().push(&kernel.name);
    }
    findings.extend(by_gpus.into_iter().map(|(gpus, names)| {
        let message = format!(
            "{} lost {}.",
            words::count(names.len(), "kernel"),
            words::some_of(gpus, 6)
        );
        let fix = "Restore their targets, or see that nothing launches them there.";
        let finding =
            Finding::new(rules::KERNEL_LOST_GPU, message, fix).with_details(families(names, 4));
        match gpus {
            [only] => finding.for_gpu(only),
            _ => finding,
        }
    }));
    let only_in = |one: &BTreeMap<String, _>, other: &BTreeMap<String, Vec<Route>>| {
        one.keys()
            .filter(|name| !other.contains_key(*name))
            .cloned()
            .collect()
    };
    Some(KernelChanges {
        added: only_in(&after, &before),
        removed: only_in(&before, &after),
        lost,
    })
}

/// A line for each of the `most` largest template families.
pub(super) fn families<'a>(
    names: impl IntoIterator<Item = &'a String>,
    most: usize,
) -> Vec<String> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for name in names {
        *counts.entry(family(name)).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let line = |(name, count): (String, usize)| {
        format!("{} ({})", words::shorten(&name, 80), words::number(count))
    };
    words::first_lines(counts.into_iter().map(line).collect(), most, "template")
}

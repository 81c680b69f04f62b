//! What the user should know about a slimming that went through.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_report::{Finding, rules, words};
use kernfit_target::{Device, Target};

use crate::{
    admission::loader_name,
    job::FileResult,
    options::Options,
    outcome::{Outcome, Untouched},
    policy::Policy,
};

const FILES_SHOWN: usize = 5;

/// `total` is over the files that are not skipped.
pub(super) fn all(files: &[FileResult], total: &Outcome, options: &Options) -> Vec<Finding> {
    let mut findings = Vec::from_iter(licence(files, options.include_proprietary));
    let rewritten = || files.iter().filter(|file| file.is_rewritten());
    findings.extend(rewritten().filter_map(in_place));
    findings.extend(floors(total));
    findings.extend(feature_variants(total, &options.policy));
    findings.extend(left_whole(files, total));
    if rewritten().next().is_some() {
        findings.push(Finding::new(
            rules::HOST_LIST_UNCHANGED,
            "The software still lists every GPU that it was built for. On a GPU whose code was removed, it starts normally and fails at its first kernel.",
            "Run `kernfit check` on the output to see where it works.",
        ));
    }
    findings
}

/// NVIDIA's closed code, whether it is a file of its own or linked into somebody else's.
fn licence(files: &[FileResult], was_slimmed: bool) -> Option<Finding> {
    let mut savings: BTreeMap<String, u64> = BTreeMap::new();
    for file in files {
        if let (true, Some(after)) = (file.is_proprietary, file.bytes_after) {
            *savings.entry(file.package.clone()).or_default() +=
                file.bytes_before.saturating_sub(after);
        }
        let linked_in = file.outcome.linked_in.iter();
        for (library, bytes) in linked_in.filter(|_| !file.is_proprietary) {
            let name = format!("{library} inside {}", kernfit_archive::split(&file.name).1);
            *savings.entry(name).or_default() += bytes;
        }
    }
    let mut savings = Vec::from_iter(savings);
    savings.sort_by_key(|(_, saving)| std::cmp::Reverse(*saving));
    let total = words::bytes(savings.iter().map(|(_, saving)| saving).sum());
    let subject = words::some_of(savings.iter().map(|(name, _)| name), 3);
    let finding = if was_slimmed {
        Finding::new(
            rules::PROPRIETARY_MODIFIED,
            format!(
                "NVIDIA's closed code was modified: {subject}. Its licence forbids modifying it and passing on modified copies, and NVIDIA's promise of binary compatibility does not cover them."
            ),
            "Read the licence before you use or share the output.",
        )
    } else {
        Finding::new(
            rules::PROPRIETARY_SKIPPED,
            format!(
                "NVIDIA's closed code was left as it is, because its licence forbids modifying it: {subject}. Slimming it would save another {total}, unpacked."
            ),
            "If your agreement with NVIDIA allows it, pass --include-proprietary.",
        )
    };
    let lines = (savings.iter()).map(|(name, saving)| format!("{name}: {}", words::bytes(*saving)));
    match savings.len() {
        0 => None,
        1 => Some(finding),
        _ => Some(finding.with_details(lines.collect::<Vec<_>>())),
    }
}

fn in_place(file: &FileResult) -> Option<Finding> {
    let causes = &file.outcome.in_place;
    let message = format!(
        "{} is larger on disk than it could be. Removed code stays in it as zeros, because {}.",
        file.name,
        words::list(causes)
    );
    let fix = "A wheel or an image needs no fix, since zeros compress to nothing. To shrink the file on disk too, slim its object files before they are linked.";
    (!causes.is_empty())
        .then(|| Finding::new(rules::REWRITTEN_IN_PLACE, message, fix).in_file(&file.name))
}

fn floors(total: &Outcome) -> impl Iterator<Item = Finding> {
    total.raised_floors.iter().map(|(vendor, floor)| {
        let loader = loader_name(*vendor);
        let flag = format!("--{}", loader.to_lowercase());
        Finding::new(
            rules::FLOOR_RAISED,
            format!(
                "The output needs {loader} {} or later for {}, which the input did not.",
                floor.number(),
                floor.reason
            ),
            format!("Give your machines' version with {flag} to have that checked, or leave out --compress."),
        )
    })
}

/// A machine's xnack and sramecc settings can change without its GPU changing.
fn feature_variants(total: &Outcome, policy: &Policy) -> Option<Finding> {
    let is_other_setting = |target: &Target| {
        policy.devices().any(|device| match (device, target) {
            (Device::Amd { id, .. }, Target::Gfx(code)) => {
                let is_assumed =
                    |code: Option<bool>, stated: Option<bool>| code.is_some() && stated.is_none();
                id.processor == code.processor
                    && (is_assumed(code.xnack, id.xnack) || is_assumed(code.sramecc, id.sramecc))
            }
            _ => false,
        })
    };
    let removed = total.targets.iter().filter(|(target, change)| {
        change.after.images < change.before.images && is_other_setting(target)
    });
    let removed: BTreeSet<_> = removed.map(|(target, _)| target.to_string()).collect();
    let first = removed.first()?;
    Some(Finding::new(
        rules::FEATURE_VARIANT_REMOVED,
        format!(
            "The code for {} was removed. You gave no xnack or sramecc setting, so the GPU's default was assumed.",
            words::list(&removed)
        ),
        format!("If a machine runs with another setting (HSA_XNACK=1), add --gpu {first}."),
    ))
}

fn left_whole(files: &[FileResult], total: &Outcome) -> Vec<Finding> {
    // NVIDIA's closed code has its own finding.
    let causes = (total.untouched.iter())
        .filter(|(cause, bytes)| **bytes > 0 && **cause != Untouched::Proprietary);
    let finding = causes.map(|(cause, bytes)| {
        let holders = files.iter().filter(|file| !file.is_skipped);
        let mut holders: Vec<_> = holders
            .filter_map(|file| Some((*file.outcome.untouched.get(cause)?, &file.name)))
            .collect();
        holders.sort_by_key(|(bytes, _)| std::cmp::Reverse(*bytes));
        let lines = holders
            .iter()
            .map(|(bytes, name)| format!("{name}: {}", words::bytes(*bytes)));
        Finding::new(
            rules::LEFT_WHOLE,
            format!(
                "{} of GPU code was not slimmed, because it is {}.",
                words::bytes(*bytes),
                cause.explanation()
            ),
            "It works as before. Only a build for fewer GPUs makes it smaller.",
        )
        .with_details(words::first_lines(lines.collect(), FILES_SHOWN, "file"))
    });
    finding.collect()
}

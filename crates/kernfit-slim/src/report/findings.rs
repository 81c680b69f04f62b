//! What the user should know about a slimming that went through.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_report::{Finding, rules, words};
use kernfit_scan::Inventory;
use kernfit_target::{Device, Target};

use crate::{Outcome, Policy, admission::loader_name, job::FileResult};

const FILES_SHOWN: usize = 5;

/// `total` is over the files that are not skipped.
pub(super) fn all(
    input: &Inventory,
    files: &[FileResult],
    total: &Outcome,
    policy: &Policy,
) -> Vec<Finding> {
    let mut findings = licences(files);
    findings.extend(
        files
            .iter()
            .filter(|file| file.is_rewritten())
            .filter_map(in_place),
    );
    findings.extend(floors(total));
    findings.extend(feature_variants(total, policy));
    findings.extend(left_whole(files, total));
    if files.iter().any(FileResult::is_rewritten) {
        let example = match input.packages.iter().any(|package| package.uses_torch) {
            true => ", as torch.cuda.get_arch_list() does",
            false => "",
        };
        findings.push(Finding::new(
            rules::HOST_LIST_UNCHANGED,
            format!("host code still reports the targets that it was built for{example}. On a GPU that was given up it fails at the first kernel, with no warning before"),
            "Ask `kernfit check` where the output runs.",
        ));
    }
    findings
}

fn licences(files: &[FileResult]) -> Vec<Finding> {
    let covered = || {
        files
            .iter()
            .filter(|file| file.is_proprietary && file.bytes_after.is_some())
    };
    let mut savings: BTreeMap<&str, u64> = BTreeMap::new();
    for file in covered() {
        *savings.entry(&file.package).or_default() += file
            .bytes_before
            .saturating_sub(file.bytes_after.unwrap_or_default());
    }
    let subject = format!(
        "{} of {}",
        words::count(covered().count(), "file"),
        words::some_of(savings.keys(), 3)
    );
    let saving = words::bytes(savings.values().sum());
    let finding = match covered().next() {
        None => return Vec::new(),
        Some(file) if file.is_skipped => Finding::new(
            rules::PROPRIETARY_SKIPPED,
            format!(
                "skipped {subject}: NVIDIA's proprietary licence forbids modification. Slimming would save {saving}, unpacked"
            ),
            "If your agreement with NVIDIA allows it, pass --include-proprietary.",
        ),
        Some(_) => Finding::new(
            rules::PROPRIETARY_MODIFIED,
            format!(
                "modified {subject}. NVIDIA's proprietary licence forbids modifying its libraries and passing on modified copies, and NVIDIA's promise of binary compatibility does not cover them"
            ),
            "Read the licence before you use or share the output.",
        ),
    };
    let mut savings: Vec<_> = savings.into_iter().collect();
    savings.sort_by_key(|(_, saving)| std::cmp::Reverse(*saving));
    let lines: Vec<_> = savings
        .iter()
        .map(|(package, saving)| format!("{package}: {}", words::bytes(*saving)))
        .collect();
    vec![if lines.len() > 1 {
        finding.with_details(lines)
    } else {
        finding
    }]
}

fn in_place(file: &FileResult) -> Option<Finding> {
    let causes = &file.outcome.in_place;
    let message = format!(
        "{} keeps freed bytes as zeros, because a container could not be moved or cut out: {}",
        file.name,
        words::list(causes)
    );
    let fix = "None is needed for a download or an image layer, where zeros compress to nothing. To shrink it on disk too, slim the objects before they are linked.";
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
                "the output needs {loader} {} or later for {}, which the input did not",
                floor.number(),
                floor.reason
            ),
            format!("State the fleet's with {flag} to have that checked, or leave out --compress."),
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
    let removed = total.targets.iter().filter(|(target, [before, after])| {
        after.images < before.images && is_other_setting(target)
    });
    let removed: BTreeSet<_> = removed.map(|(target, _)| target.to_string()).collect();
    let first = removed.first()?;
    Some(Finding::new(
        rules::FEATURE_VARIANT_REMOVED,
        format!(
            "{} was removed, since a GPU's unstated xnack and sramecc are taken to be its defaults",
            words::list(&removed)
        ),
        format!("If a machine runs with another setting (HSA_XNACK=1), add --gpu {first}."),
    ))
}

fn left_whole(files: &[FileResult], total: &Outcome) -> Vec<Finding> {
    let causes = total.untouched.iter().filter(|(_, bytes)| **bytes > 0);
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
                "{} of device code is left whole: it is {}",
                words::bytes(*bytes),
                cause.explanation()
            ),
            "It works as before. Only a build for fewer targets makes it smaller.",
        )
        .with_details(words::first_lines(lines.collect(), FILES_SHOWN, "file"))
    });
    finding.collect()
}

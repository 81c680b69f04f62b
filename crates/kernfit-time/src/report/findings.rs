//! What could be saved, and what makes the figures less than certain.

use std::collections::BTreeSet;

use itertools::Itertools;
use kernfit_report::{
    Finding, rules,
    words::{self, duration},
};
use kernfit_target::Target;

use super::{
    figures::{Replaced, TargetCost, TimeReport, WhatIf},
    reach,
};
use crate::{
    change::Change,
    costs::{Basis, as_timed, ratio},
    record::{Compile, Record, file_name},
};

const MOST_FILES: usize = 20;

pub(super) fn all(report: &TimeReport, record: &Record, overload: Option<f64>) -> Vec<Finding> {
    let fix = "Give the file as the compiler, Ninja or kernfit wrote it. The figures leave out what could not be read.";
    let unreadable = |problem| Finding::new(rules::UNREADABLE_INPUT, problem, fix);
    let mut findings: Vec<_> = record.problems.iter().map(unreadable).collect();
    findings.extend(failed(record));
    findings.extend(cached(&record.cached));
    if report.files.is_empty() {
        findings.extend(record.problems.is_empty().then(nothing_compiled));
        return findings;
    }
    findings.extend((report.basis == Basis::RoughGuess).then(rough_guess));
    findings.extend(overload.map(|slowdown| overloaded(report, slowdown)));
    findings.extend(unattributed(report, record));
    findings.extend(redundant(report, record));
    findings.extend(not_asked_for(report, record));
    for what_if in &report.what_if {
        if what_if.not_built.is_empty() {
            findings.extend(uneven(what_if, record));
            let replacements = what_if.replacements.iter();
            findings.extend(replacements.map(|replaced| needs_replacement(what_if, replaced)));
        } else {
            findings.push(not_built(what_if));
        }
    }
    findings
}

fn some_files(files: &[impl AsRef<str>]) -> String {
    words::some_of(files.iter().map(|file| file_name(file.as_ref())), 3)
}

fn nothing_compiled() -> Finding {
    Finding::new(
        rules::NO_GPU_COMPILES,
        "No compile by nvcc, or by clang for HIP, was recorded.",
        "Clean the build first. A build that resets its environment, as Bazel and containers do, needs nvcc's --time=FILE or clang's -fproc-stat-report=FILE among its own flags; then give FILE to --log.",
    )
}

fn failed(record: &Record) -> Option<Finding> {
    let status = record.build.as_ref().map(|build| build.status);
    let unfinished = record.compiles.iter().filter(|compile| !compile.finished);
    let files: Vec<_> = unfinished.map(Compile::name).collect();
    let names = some_files(&files);
    let message = match (status, files.is_empty()) {
        // A build that succeeds has only failed where it tried out a flag or a feature.
        (Some(0), _) | (None, true) => return None,
        (None, false) => format!("The compile of {names} did not finish, and is left out."),
        (Some(status), true) => {
            format!("The build ended with status {status}, so files may be missing.")
        }
        (Some(status), false) => format!(
            "The build ended with status {status}. The compile of {names} did not finish, and is left out."
        ),
    };
    let fix = "Measure a clean build that succeeds.";
    let finding = Finding::new(rules::COMPILE_FAILED, message, fix);
    Some(finding.in_files(files.into_iter().take(MOST_FILES)))
}

fn cached(files: &[String]) -> Option<Finding> {
    let message = format!(
        "No compiler's time was logged for {} ({}). A compiler cache or a remote build hid that work, so the figures are too low.",
        words::count(files.len(), "GPU file"),
        some_files(files)
    );
    let fix = "Measure a clean build with the cache off: CCACHE_DISABLE=1, or without sccache as the launcher.";
    let finding = Finding::new(rules::CACHE_HID_WORK, message, fix);
    (!files.is_empty()).then(|| finding.in_files(files.iter().take(MOST_FILES)))
}

fn rough_guess() -> Finding {
    Finding::new(
        rules::ROUGH_GUESS,
        "This is a rough guess. Ninja's log has no time per target, so each file's time is divided equally among its targets and its host code.",
        "Measure it: run a clean build as `kernfit time -- COMMAND`.",
    )
}

fn overloaded(report: &TimeReport, slowdown: f64) -> Finding {
    let effect = match report.basis {
        Basis::Cpu => "The figures are CPU time, which a busy machine changes little",
        _ => "The figures were scaled down to correct for that",
    };
    Finding::new(
        rules::MACHINE_OVERLOADED,
        format!(
            "The machine was overloaded: compiles waited for a CPU, and so took {slowdown:.1} times as long as they worked. {effect}, but each target's share is less certain."
        ),
        "Measure on a quiet machine, with a free CPU for each job and for each of nvcc's --threads.",
    )
}

fn unattributed(report: &TimeReport, record: &Record) -> Option<Finding> {
    let has_unnamed = record.compiles.iter().any(Compile::is_unnamed);
    let (cause, fix) = if has_unnamed || report.basis == Basis::RoughGuess {
        (
            "the log does not name the targets",
            "Name all that were built with --targets, add compile_commands.json to --log, or point --build-dir at the build.",
        )
    } else {
        (
            "clang's new offload driver compiles for all targets in one process",
            "Measure with --no-offload-new-driver.",
        )
    };
    let message = format!(
        "It is not known which target {} went to, since {cause}. No --what-if counts any of that time as saved.",
        portion(report, report.unattributed_seconds)
    );
    (report.unattributed_seconds > 0.0)
        .then(|| Finding::new(rules::UNATTRIBUTED_TIME, message, fix))
}

fn portion(report: &TimeReport, seconds: f64) -> String {
    let percent = 100.0 * ratio(seconds, report.total_seconds);
    format!("{} ({percent:.0}%)", duration(seconds))
}

fn saving(report: &TimeReport, cost: &TargetCost) -> String {
    let time = portion(report, cost.saves_seconds);
    match cost.bytes {
        Some(bytes) => format!("{time} and {}", words::bytes(bytes)),
        None => time,
    }
}

/// A target is redundant only if every file that has it also has the one that serves its GPUs.
fn redundant(report: &TimeReport, record: &Record) -> Vec<Finding> {
    // A file whose targets were not seen may be the one that needs it.
    let has_succeeded = match &record.build {
        Some(build) => build.status == 0,
        None => record.compiles.iter().all(|compile| compile.finished),
    };
    let is_named = |compile: &Compile| compile.unnamed_seconds.is_empty();
    let is_whole = has_succeeded && record.cached.is_empty() && record.problems.is_empty();
    if !is_whole || !record.compiles.iter().all(is_named) {
        return Vec::new();
    }
    let lists: BTreeSet<_> = record.finished().map(Compile::own_targets).collect();
    let priced = |cost: &TargetCost| {
        let holders = lists.iter().filter(|own| own.contains(&cost.target));
        let findings = holders.map(|own| kernfit_plan::redundant(&cost.target, own));
        let mut finding = findings.collect::<Option<Vec<_>>>()?.pop()?;
        finding.message += &format!(
            " Every file that is compiled for {} is compiled for both, so no GPU is lost without it. That saves {}.",
            cost.target,
            saving(report, cost)
        );
        Some(finding)
    };
    report.targets.iter().filter_map(priced).collect()
}

fn not_asked_for(report: &TimeReport, record: &Record) -> Vec<Finding> {
    let asked: Vec<_> = record.asked.iter().map(as_timed).collect();
    let vendors: BTreeSet<_> = asked.iter().map(Target::vendor).collect();
    // PTX that comes with machine code costs no time, and lists differ on whether they imply it.
    let unasked = report.targets.iter().filter(|cost| {
        vendors.contains(&cost.target.vendor())
            && !asked.contains(&cost.target)
            && cost.seconds > 0.0
    });
    let finding = |cost: &TargetCost| {
        let change = Change::new(asked.clone(), &record.compiles);
        let has_it = |compile: &&Compile| compile.own_targets().contains(&cost.target);
        let holders = record.finished().filter(has_it);
        let (needing, spare): (Vec<_>, Vec<_>) = holders.partition(|compile| {
            let mut replacements = change.replacements(compile);
            replacements.any(|(replacement, _)| replacement.old == cost.target)
        });
        // A component for `sm_90a` is how a build serves the 9.0 of its list.
        if spare.is_empty() {
            return None;
        }
        let is_bare =
            |compile: &&Compile| !compile.own_targets().iter().any(|own| asked.contains(own));
        let effect = match (needing.len(), spare.iter().any(is_bare)) {
            (0, false) => format!("Leaving it out saves {}.", saving(report, cost)),
            _ => "Do not just remove it: some of those files have no other code for a GPU of the list, and must be compiled for the list's targets in its place.".to_owned(),
        };
        let message = format!(
            "{} is not in the build's list ({}), yet the build compiled {} for it. {effect}",
            cost.target,
            words::list(&asked),
            words::count(cost.files, "file"),
        );
        let fix = "Look for a flag that the project or a dependency adds, or a compile without the list, which gets the compiler's default.";
        let files = cost.slowest_files.iter().map(|slow| &slow.file);
        Some(Finding::new(rules::TARGET_NOT_ASKED_FOR, message, fix).in_files(files))
    };
    unasked.filter_map(finding).collect()
}

fn needs_replacement(what_if: &WhatIf, replaced: &Replaced) -> Finding {
    let Replaced {
        target,
        instead_of,
        files,
        ..
    } = replaced;
    let message = format!(
        "With {}, {} would be left without its code in {} ({}), which the build compiled for {instead_of} and not for {target}. The prediction includes {} to compile them for {target} instead.",
        words::list(&what_if.targets),
        words::list(replaced.gpus.iter().map(reach::with_product)),
        words::count(files.len(), "file"),
        some_files(files),
        duration(replaced.seconds)
    );
    let fix = format!(
        "Keep {instead_of} for these files, or make sure that the build compiles them for {target}. Then run `kernfit diff` on the old and the new result."
    );
    Finding::new(rules::REPLACEMENT_NEEDED, message, fix).in_files(files.iter().take(MOST_FILES))
}

fn not_built(what_if: &WhatIf) -> Finding {
    let message = format!(
        "The time for {} cannot be predicted: nothing was measured for {}.",
        words::list(&what_if.targets),
        words::list(&what_if.not_built)
    );
    let fix = "Measure one build that has every target in question.";
    Finding::new(rules::TARGET_NOT_BUILT, message, fix)
}

fn uneven(what_if: &WhatIf, record: &Record) -> Option<Finding> {
    let replaced: BTreeSet<_> = what_if
        .replacements
        .iter()
        .flat_map(|replaced| &replaced.files)
        .map(String::as_str)
        .collect();
    let has_none = |compile: &&Compile| {
        let mut passes = compile.passes.iter().filter(|pass| !pass.link).peekable();
        !replaced.contains(compile.name())
            && passes.peek().is_some()
            && !passes.any(|pass| pass.is_needed_by(&what_if.targets))
    };
    let files = record
        .finished()
        .filter(has_none)
        .map(Compile::name)
        .collect_vec();
    let message = format!(
        "The prediction for {} assumes that {} would get no GPU code, because the build compiled for none of these targets there: {}.",
        words::list(&what_if.targets),
        words::count(files.len(), "file"),
        some_files(&files)
    );
    let fix = "Add their time if the build would compile them for the new list.";
    let finding = Finding::new(rules::UNEVEN_TARGETS, message, fix);
    (!files.is_empty()).then(|| finding.in_files(files.into_iter().take(MOST_FILES)))
}

//! The first sentence of a report.

use std::collections::HashSet;

use itertools::Itertools;
use kernfit_report::{Document, Finding, Report, Severity, Tone, rules, words};
use kernfit_target::{Device, Verdict};

use super::facts::tone;
use crate::{CheckReport, GpuResult, evidence::listed};

/// A failed policy is the answer, however well the input runs.
pub(super) fn policy(document: &mut Document, report: &CheckReport) {
    let errors = report
        .findings
        .iter()
        .filter(|finding| finding.severity == Severity::Error);
    let mut broken: Vec<_> = errors
        .filter(|finding| finding.gpu.is_none())
        .map(Finding::kind)
        .collect();
    broken.dedup();
    let subject = &report.subject;
    let source = report
        .config
        .as_ref()
        .map_or(String::new(), |path| format!(" (by {path})"));
    match (&broken[..], &report.expected) {
        ([first, ..], _) if *first == rules::UNREADABLE_INPUT && !report.results.is_empty() => {}
        ([_, ..], _) => {
            let text = format!("{subject} does not pass{source}: {}.", words::list(&broken));
            document.headline(Tone::Bad, "rejected", text);
        }
        ([], _) if !report.results.is_empty() => {}
        ([], Some(targets))
            if report
                .findings
                .iter()
                .all(|finding| !finding.is(rules::TARGET_MISSING) || finding.allowed.is_none()) =>
        {
            document.headline(
                Tone::Good,
                "passed",
                format!("{subject} has {}.", listed(targets)),
            );
        }
        ([], _) => document.headline(
            Tone::Good,
            "passed",
            format!("{subject} passes{source}. No GPU was named, so none was checked."),
        ),
    }
}

/// Which of several stacks do not pass. `reports` are their own.
pub(super) fn stacks(document: &mut Document, whole: &CheckReport, reports: &[CheckReport]) {
    let failing = reports.iter().filter(|report| report.status() != 0);
    let failing: Vec<_> = failing.map(|report| &report.subject).collect();
    let all = words::count(reports.len(), "stack");
    let text = match failing.len() {
        0 => format!("each of the {all} passes by itself."),
        count => format!(
            "{} of the {all} {} not pass: {}.",
            words::number(count),
            if count == 1 { "does" } else { "do" },
            words::some_of(failing, 3)
        ),
    };
    match (whole.verdict, whole.status()) {
        (Some(verdict), status) if status == 0 || verdict > Verdict::Jit => {
            document.headline(tone(verdict), verdict.to_string(), text);
        }
        (_, 0) => document.headline(Tone::Good, "passed", text),
        (_, 3) => document.headline(Tone::Caution, "unknown", text),
        _ => document.headline(Tone::Bad, "rejected", text),
    }
}

pub(super) fn one_gpu(document: &mut Document, report: &CheckReport, result: &GpuResult) {
    let (subject, gpu) = (&report.subject, &result.asked);
    let names = words::some_of(&result.at_fault, 3);
    let at_fault = match result.packages.len() > 1 && !names.is_empty() && names != *subject {
        true => format!(", because of {names}"),
        false => String::new(),
    };
    let but = match &result.foreign[..] {
        [] => String::new(),
        foreign => format!(", but {} will not use it", words::some_of(foreign, 3)),
    };
    let is_unread = |finding: &Finding| {
        finding.is(rules::PACKAGE_NOT_READ) && finding.severity != Severity::Note
    };
    let unread = if report.findings.iter().any(is_unread) {
        ", as far as it could be read"
    } else {
        ""
    };
    let but = depending_on(std::slice::from_ref(result)) + unread + &but;
    let text = match result.verdict {
        Verdict::Native => format!("{subject} runs on {gpu}{but}."),
        Verdict::Jit => {
            format!("{subject} runs on {gpu} by compiling its kernels first{at_fault}{but}.")
        }
        Verdict::Partial => format!("only part of {subject} runs on {gpu}{at_fault}."),
        Verdict::Fails => format!("{subject} will not run on {gpu}{at_fault}."),
        Verdict::NoGpuCode => format!("{subject} has no GPU code, so it cannot use {gpu}."),
        _ => format!("kernfit cannot tell whether {subject} runs on {gpu}."),
    };
    document.headline(tone(result.verdict), result.verdict.to_string(), text);
}

/// The condition under which a verdict holds, as the end of a sentence.
fn depending_on(results: &[GpuResult]) -> String {
    let libraries = results.iter().flat_map(|result| &result.depends_on);
    match libraries.unique().collect_vec() {
        libraries if libraries.is_empty() => String::new(),
        libraries => format!(", if the machine has {}", words::some_of(libraries, 4)),
    }
}

/// A GPU's name, with its driver or ROCm where another of `results` has the same name.
pub(super) fn distinct_name(result: &GpuResult, results: &[GpuResult]) -> String {
    let has_a_namesake = results
        .iter()
        .any(|other| other.gpu == result.gpu && other.asked.device != result.asked.device);
    match &result.asked.device {
        Device::Nvidia {
            driver: Some(driver),
            ..
        } if has_a_namesake => format!("{} with driver {driver}", result.gpu),
        Device::Amd {
            rocm: Some(rocm), ..
        } if has_a_namesake => format!("{} with ROCm {rocm}", result.gpu),
        _ => result.gpu.clone(),
    }
}

/// The worst verdict, and how many GPUs or nodes have it.
pub(crate) fn summary(
    results: &[GpuResult],
    subject: &str,
    counts_nodes: bool,
) -> (Tone, String, String) {
    let worst = results
        .iter()
        .map(|result| result.verdict)
        .max()
        .unwrap_or(Verdict::Native);
    let count = |is_counted: &dyn Fn(Verdict) -> bool| {
        let counted = results.iter().filter(|result| is_counted(result.verdict));
        match counts_nodes {
            true => HashSet::<&String>::from_iter(counted.flat_map(|result| &result.hosts)).len(),
            false => counted.count(),
        }
    };
    let noun = if counts_nodes { "node" } else { "GPU" };
    let (all, at_worst) = (count(&|_| true), count(&|verdict| verdict == worst));
    let names = results
        .iter()
        .filter(|result| result.verdict == worst)
        .map(|result| distinct_name(result, results));
    let names = words::some_of(names.unique(), 3);
    let those = match (all, at_worst == all) {
        (1, _) => names,
        (_, true) if worst == Verdict::Native => words::all(all, noun),
        (_, true) if worst == Verdict::Fails => format!("any of the {}", words::count(all, noun)),
        (_, true) => words::all(all, noun),
        (_, false) => format!(
            "{} of {} ({names})",
            words::number(at_worst),
            words::count(all, noun)
        ),
    };
    // A node with two kinds of GPU counts by the worse.
    let working = all - count(&|verdict| verdict > Verdict::Jit || verdict == worst);
    let others = match working {
        0 => String::new(),
        _ if working + at_worst == all && working == 1 => " It runs on the other one.".to_owned(),
        _ if working + at_worst == all => {
            format!(" It runs on the other {}.", words::number(working))
        }
        _ => format!(" It runs on {} of the others.", words::number(working)),
    };
    let text = match worst {
        Verdict::Native => format!("{subject} runs on {those}{}.", depending_on(results)),
        Verdict::Jit => format!(
            "{subject} runs on {those} by compiling its kernels first{}.{}",
            depending_on(results),
            others.replace("runs on", "needs no compiling on")
        ),
        Verdict::Partial => format!("only part of {subject} runs on {those}.{others}"),
        Verdict::Fails => format!("{subject} will not run on {those}.{others}"),
        Verdict::NoGpuCode => format!("{subject} has no GPU code."),
        _ => format!("kernfit cannot tell whether {subject} runs on {those}.{others}"),
    };
    (tone(worst), worst.to_string(), text)
}

//! Verdicts as people read them: the answer, then the reason, then the fix.

mod tables;

use std::collections::{HashMap, HashSet};

use kernfit_report::{Block, Document, Finding, Severity, Tone, rules, words};
use kernfit_target::{Verdict, verdict::Scope};
pub(crate) use tables::gpu_table;
use tables::{matrix, package_table};

use crate::{CheckReport, GpuResult, PackageResult, Uncovered, evidence::listed, wording::fixes};

/// More findings of one rule than this say nothing new.
const MOST_ALIKE: usize = 3;
const MOST_FILES: usize = 2;

pub(crate) fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Native => Tone::Good,
        Verdict::Fails | Verdict::NoGpuCode => Tone::Bad,
        Verdict::NotJudged => Tone::Muted,
        _ => Tone::Caution,
    }
}

/// Shows the findings that `is_telling`, a few of each rule, and says how many others there are.
pub(crate) fn findings(
    document: &mut Document,
    findings: &[Finding],
    all: bool,
    mut is_telling: impl FnMut(&Finding) -> bool,
) {
    let mut alike: HashMap<_, usize> = HashMap::new();
    let mut said = HashSet::new();
    let findings = findings
        .iter()
        .filter(|it| said.insert((&it.message, it.severity)));
    let (shown, hidden): (Vec<_>, Vec<_>) = findings.partition(|finding| {
        let count = alike.entry((finding.rule, finding.severity)).or_default();
        let is_shown = all || (*count < MOST_ALIKE && is_telling(finding));
        *count += usize::from(is_shown);
        is_shown
    });
    document.findings(shown);
    let counts = [Severity::Error, Severity::Warning, Severity::Note]
        .into_iter()
        .filter_map(|severity| {
            let count = hidden.iter().filter(|it| it.severity == severity).count();
            (count > 0).then(|| words::count(count, &format!("more {severity}")))
        });
    if !hidden.is_empty() {
        document.paragraph(format!("Add --all to see {}.", words::list(counts)));
    }
}

pub(crate) fn check(report: &CheckReport) -> Document {
    let mut document = Document::new(format!("kernfit check: {}", report.subject));
    policy_headline(&mut document, report);
    match &report.results[..] {
        [] => {}
        [result] => one_gpu(&mut document, report, result),
        results => {
            let (tone, label, text) = summary(results, &report.subject);
            document.headline(tone, label, text);
            document.table(gpu_table(results, &report.findings));
            document.table(matrix(report));
        }
    }
    findings(&mut document, &report.findings, report.all, |it| {
        is_telling(report, it)
    });
    let passes = report
        .findings
        .iter()
        .all(|finding| finding.severity != Severity::Error);
    let not_checked = report.results.iter().flat_map(|result| &result.not_checked);
    let mut seen = HashSet::new();
    let not_checked: Vec<_> = not_checked.filter(|what| seen.insert(*what)).collect();
    if passes && !not_checked.is_empty() {
        document.paragraph(format!("Not checked: {}.", words::list(not_checked)));
    }
    document
}

/// A failed policy is the answer, however well the input runs.
fn policy_headline(document: &mut Document, report: &CheckReport) {
    let errors = report
        .findings
        .iter()
        .filter(|it| it.severity == Severity::Error);
    let mut broken: Vec<_> = errors
        .filter(|it| it.gpu.is_none())
        .map(Finding::kind)
        .collect();
    broken.dedup();
    let subject = &report.subject;
    let source = report
        .config
        .as_ref()
        .map_or(String::new(), |it| format!(" (by {it})"));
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
                .all(|it| !it.is(rules::TARGET_MISSING) || it.allowed.is_none()) =>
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

/// Findings on vendors' libraries matter where those decide, and notes where there is room.
fn is_telling(report: &CheckReport, finding: &Finding) -> bool {
    let Some(result) = report.results.iter().find(|it| it.is_subject_of(finding)) else {
        return true;
    };
    let is_about = |package: &&PackageResult| finding.package.as_ref() == Some(&package.name);
    let package = result.packages.iter().find(is_about);
    let is_aside = package.is_some_and(|package| package.vendor_dependency);
    let is_its_root = |root: &Finding| {
        Some(root.rule) == finding.follows
            && root.severity == Severity::Error
            && result.is_subject_of(root)
    };
    match finding.severity {
        Severity::Error => !report.findings.iter().any(is_its_root),
        Severity::Warning => {
            result.verdict < Verdict::Fails && (!is_aside || finding.is(rules::COMPILER_TOO_OLD))
                || finding.is(rules::RUNTIME_UNUSED)
        }
        Severity::Note if finding.allowed.is_some() || finding.is(rules::RUNTIME_UNUSED) => true,
        // The table of packages says the same.
        Severity::Note if finding.is(rules::NOT_JUDGED) => result.verdict == Verdict::Unknown,
        Severity::Note if finding.is(rules::LIBRARY_NEEDED) => {
            result.packages.len() == 1
                && report.results.len() == 1
                && result.verdict < Verdict::Fails
        }
        Severity::Note => {
            !is_aside
                && result.verdict < Verdict::Fails
                && (report.results.len() == 1 || finding.is(rules::SPECIALISED_UNCOVERED))
        }
    }
}

fn one_gpu(document: &mut Document, report: &CheckReport, result: &GpuResult) {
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
    let but = depending_on(std::slice::from_ref(result)) + &but;
    let text = match result.verdict {
        Verdict::Native => format!("{subject} runs on {gpu}{but}."),
        Verdict::Jit => {
            format!("{subject} runs on {gpu} by compiling its kernels first{at_fault}{but}.")
        }
        Verdict::Partial => format!("only part of {subject} runs on {gpu}{at_fault}."),
        Verdict::Fails => format!("{subject} will not run on {gpu}{at_fault}."),
        Verdict::NoGpuCode => format!("{subject} has no code for {gpu}, or any other GPU."),
        _ => format!("kernfit cannot tell whether {subject} runs on {gpu}."),
    };
    document.headline(tone(result.verdict), result.verdict.to_string(), text);
    let mut facts = Vec::new();
    if let [package] = &result.packages[..] {
        facts = package_facts(package, report.scope);
        // The note beside the verdict says the same.
        if report.findings.iter().any(|it| {
            it.is(rules::SPECIALISED_UNCOVERED)
                && it.other_files.len() + 1 == package.uncovered.len()
        }) {
            facts.retain(|(name, _)| !["not for it", ""].contains(&name.as_str()));
        }
    } else {
        document.table(package_table(report, result));
    }
    facts.extend(floor_fact(result).filter(|_| result.verdict < Verdict::Unknown));
    facts.extend(
        report
            .config
            .clone()
            .map(|path| ("policy".to_owned(), path)),
    );
    if !facts.is_empty() {
        document.push(Block::Facts(facts));
    }
}

/// The condition under which a verdict holds, as the end of a sentence.
fn depending_on(results: &[GpuResult]) -> String {
    let mut seen = HashSet::new();
    let libraries = results.iter().flat_map(|result| &result.depends_on);
    match Vec::from_iter(libraries.filter(|library| seen.insert(*library))) {
        libraries if libraries.is_empty() => String::new(),
        libraries => format!(", if the machine has {}", words::some_of(libraries, 4)),
    }
}

fn floor_fact(result: &GpuResult) -> Option<(String, String)> {
    let floor = result.floor?;
    Some((
        "needs".to_owned(),
        format!(
            "{} ({})",
            fixes::needed(&result.asked.device, &floor),
            floor.reason
        ),
    ))
}

fn package_facts(package: &PackageResult, scope: Scope) -> Vec<(String, String)> {
    let mut facts: Vec<_> = package
        .choices
        .iter()
        .map(|it| ("file".to_owned(), it.clone()))
        .collect();
    if package.targets.is_empty() || package.verdict == Verdict::Fails {
        return facts;
    }
    facts.push(("code".to_owned(), listed(&package.targets)));
    let lines = Uncovered::lines(&package.uncovered, scope, MOST_FILES);
    for (nth, line) in lines.into_iter().enumerate() {
        facts.push((if nth == 0 { "not for it" } else { "" }.to_owned(), line));
    }
    facts
}

/// The worst verdict, and how many GPUs have each.
pub(crate) fn summary(results: &[GpuResult], subject: &str) -> (Tone, String, String) {
    let worst = results
        .iter()
        .map(|it| it.verdict)
        .max()
        .unwrap_or(Verdict::Native);
    let with = |verdict| results.iter().filter(move |it| it.verdict == verdict);
    let mut names: Vec<_> = with(worst).map(|it| &it.gpu).collect();
    names.dedup();
    let names = words::some_of(names, 3);
    let all = words::count(results.len(), "GPU");
    let native = format!(
        "It runs natively on {} of {all}.",
        with(Verdict::Native).count()
    );
    let text = match worst {
        Verdict::Native if results.len() == 1 => {
            format!("{subject} runs on {names}{}.", depending_on(results))
        }
        Verdict::Native => format!(
            "{subject} runs on {}{}.",
            words::all(results.len(), "GPU"),
            depending_on(results)
        ),
        Verdict::Jit => {
            format!("{subject} runs on {names} by compiling its kernels first. {native}")
        }
        Verdict::Partial => format!("only part of {subject} runs on {names}. {native}"),
        Verdict::Fails => format!("{subject} will not run on {names}. {native}"),
        Verdict::NoGpuCode => format!("{subject} has no GPU code."),
        _ => format!("kernfit cannot tell whether {subject} runs on {names}. {native}"),
    };
    (tone(worst), worst.to_string(), text)
}

//! The report of `check`: the answer, the reason, the fix, and what was not looked at.

use itertools::Itertools;
use kernfit_report::{Block, Document, Finding, Report, Severity, rules, text, words};
use kernfit_target::Verdict;

use super::{
    facts::{floor_fact, package_facts},
    fleet, headlines,
    selection::{Selection, findings, telling},
    tables::{gpu_table, matrix, package_table},
};
use crate::{CheckReport, GpuResult};

/// An answer for one GPU is meant to be taken in at a glance.
const MOST_LINES_FAILING: usize = 15;
const MOST_LINES_WORKING: usize = 8;
/// The findings about the input as a whole that do not bear on the answer.
const ASIDES: [rules::Rule; 3] = [
    rules::CATALOGUE_STAND_IN,
    rules::NEAR_RELOCATION_LIMIT,
    rules::HIDDEN_BYTES,
];

impl Report for CheckReport {
    kernfit_report::has_findings!();

    fn document(&self) -> Document {
        match (&self.what_if, self.stacks.is_empty()) {
            (Some(what_if), _) => fleet::what_if(self, what_if),
            (None, true) => document(self),
            (None, false) => of_stacks(self),
        }
    }
}

/// The answer for all, their matrix, and with `--all` each stack's own under its name.
fn of_stacks(report: &CheckReport) -> Document {
    let mut whole = Document::new(format!("kernfit check: {}", report.subject));
    let reports: Vec<_> = report.stacks.iter().map(|stack| report.on(stack)).collect();
    headlines::stacks(&mut whole, report, &reports);
    let shared = report
        .findings
        .iter()
        .filter(|finding| finding.stack.is_none());
    findings(
        &mut whole,
        &Vec::from_iter(shared.cloned()),
        report.all,
        |_| true,
    );
    if !report.results.is_empty() {
        fleet::matrix(&mut whole, report);
    }
    for report in reports
        .iter()
        .filter(|_| report.all || report.results.is_empty())
    {
        whole.heading(&report.subject);
        whole.blocks.extend(document(report).blocks);
    }
    whole
}

fn document(report: &CheckReport) -> Document {
    let mut top = Document::new(format!("kernfit check: {}", report.subject));
    match report.headline_alone() {
        Some((tone, label, text)) => top.headline(tone, label, text),
        None => headlines::policy(&mut top, report),
    }
    let details = match &report.results[..] {
        [] => Vec::new(),
        [result] => {
            headlines::one_gpu(&mut top, report, result);
            details_of(report, result)
        }
        results => {
            let (tone, label, text) =
                headlines::summary(results, &report.subject, report.counts_nodes);
            top.headline(tone, label, text);
            top.table(gpu_table(results, &report.findings));
            Vec::from_iter(matrix(report).map(Block::Table))
        }
    };
    top.blocks.extend(if report.all {
        details
    } else {
        vec![Block::Aside(details)]
    });
    let mut selection = Selection::of(&report.findings, report.all, telling(report));
    match report.results.len() == 1 && !report.all {
        true => briefly(report, &top, &mut selection),
        false => assemble(report, &top, &selection, true),
    }
}

fn details_of(report: &CheckReport, result: &GpuResult) -> Vec<Block> {
    let (table, mut facts) = match &result.packages[..] {
        [] => (None, Vec::new()),
        [package] => (None, package_facts(package, report.scope)),
        _ => (Some(package_table(report, result)), Vec::new()),
    };
    facts.extend(floor_fact(result).filter(|_| result.verdict < Verdict::Unknown));
    facts.extend(
        report
            .config
            .clone()
            .map(|path| ("policy".to_owned(), path)),
    );
    let facts = (!facts.is_empty()).then_some(Block::Facts(facts));
    table.map(Block::Table).into_iter().chain(facts).collect()
}

/// Leaves out evidence, empty lines and then the last findings, until the answer is short. The
/// first finding always stays, and so does what the release gate found.
fn briefly(report: &CheckReport, top: &Document, selection: &mut Selection<'_>) -> Document {
    let fails = report
        .findings
        .iter()
        .any(|finding| finding.severity == Severity::Error)
        || report.verdict > Some(Verdict::Jit);
    let most = if fails {
        MOST_LINES_FAILING
    } else {
        MOST_LINES_WORKING
    };
    let fits =
        |document: &Document| text::render(document, text::USUAL_WIDTH).lines().count() <= most;
    let is_kept = |position: usize, finding: &Finding| {
        finding.allowed.is_some()
            || (finding.gpu.is_none()
                && !(ASIDES.contains(&finding.kind()) && finding.severity != Severity::Error))
            || finding.is(rules::RUNTIME_UNUSED)
            || (position == 0 && finding.severity != Severity::Note)
    };
    loop {
        let plain = assemble(report, top, selection, false);
        let tight = Document {
            is_tight: true,
            ..plain.clone()
        };
        let mut shown = selection.shown.iter().enumerate();
        let last = shown.rfind(|(position, finding)| !is_kept(*position, finding));
        let is_only_a_note = last.is_some_and(|(_, finding)| finding.severity == Severity::Note);
        let forms = [assemble(report, top, selection, true), plain, tight];
        // A note is not worth a cramped answer.
        let worthy = &forms[..forms.len() - usize::from(is_only_a_note)];
        match (worthy.iter().find(|form| fits(form)), last) {
            (Some(form), _) => return form.clone(),
            (None, Some((position, _))) => selection.hidden.push(selection.shown.remove(position)),
            (None, None) => return forms[forms.len() - 1].clone(),
        }
    }
}

fn assemble(
    report: &CheckReport,
    top: &Document,
    selection: &Selection<'_>,
    has_evidence: bool,
) -> Document {
    let mut document = top.clone();
    for finding in &selection.shown {
        let mut finding = (*finding).clone();
        if !has_evidence && finding.gpu.is_some() {
            finding.details.clear();
        }
        document.push(Block::finding(finding));
    }
    let closing = [tried(report), not_checked(report), selection.invitation()];
    let closing = closing.iter().flatten().join(" ");
    document
        .blocks
        .extend((!closing.is_empty()).then_some(Block::Paragraph(closing)));
    document
}

fn tried(report: &CheckReport) -> Option<String> {
    let loaded = report
        .trials
        .iter()
        .flatten()
        .filter(|trial| trial.loaded == Some(true));
    let names = words::some_of(loaded.map(|trial| &trial.package), 6);
    (!names.is_empty()).then(|| format!("Really loaded: {names}."))
}

/// Of several GPUs, each may need another driver. The table has those.
fn not_checked(report: &CheckReport) -> Option<String> {
    let without_floor =
        |what: &String| match what.split_once("(it needs ").zip(what.rsplit_once("; ")) {
            Some(((start, _), (_, end))) if report.results.len() > 1 => format!("{start}({end}"),
            _ => what.clone(),
        };
    let all = report.results.iter().flat_map(|result| &result.not_checked);
    let distinct = all.map(without_floor).unique().collect_vec();
    (!distinct.is_empty()).then(|| format!("Not checked: {}.", words::list(distinct)))
}

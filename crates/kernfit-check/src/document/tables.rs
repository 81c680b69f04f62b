//! Verdicts by GPU, by package, and by both.

use std::collections::HashSet;

use kernfit_report::{Block, Cell, Finding, Severity, Table, Tone, words};
use kernfit_target::Verdict;

use super::{floor_fact, package_facts, tone};
use crate::{CheckReport, GpuResult, PackageResult, wording::fixes};

const MOST_ROWS: usize = 20;

/// The first packages, and a cell that stands for the rest.
fn first_rows(mut packages: Vec<&PackageResult>, all: bool) -> (Vec<&PackageResult>, Option<Cell>) {
    if all || packages.len() <= MOST_ROWS {
        return (packages, None);
    }
    let more = words::count(packages.split_off(MOST_ROWS).len(), "more package");
    (
        packages,
        Some(Cell::toned(format!("and {more} (--all)"), Tone::Muted)),
    )
}

/// A verdict that opens to its cause and fix.
fn verdict_cell(report: &CheckReport, result: &GpuResult, package: &PackageResult) -> Cell {
    let is_about = |it: &&Finding| {
        result.is_subject_of(it)
            && it.package.as_ref().is_none_or(|name| *name == package.name)
            && (it.package.is_some() || it.severity == Severity::Error)
    };
    let mut facts = vec![("why".to_owned(), package.reason.clone())];
    facts.extend(package_facts(package, report.scope));
    let findings = report
        .findings
        .iter()
        .filter(is_about)
        .cloned()
        .map(Block::finding);
    Cell {
        opens_to: [Block::Facts(facts)].into_iter().chain(findings).collect(),
        ..Cell::toned(package.verdict, tone(package.verdict))
    }
}

fn is_quiet(package: &PackageResult) -> bool {
    package.vendor_dependency && package.verdict <= Verdict::Jit
}

pub(super) fn package_table(report: &CheckReport, result: &GpuResult) -> Table {
    let mut table = Table::new(["package", "verdict", "why"]);
    let (quiet, shown): (Vec<_>, Vec<_>) = result
        .packages
        .iter()
        .partition(|it| !report.all && is_quiet(it));
    let (shown, rest) = first_rows(shown, report.all);
    for package in shown {
        let mut why = package.reason.clone();
        why.extend(
            package
                .chosen_files
                .first()
                .map(|it| format!(", in {}", kernfit_archive::split(it).1)),
        );
        table.row([
            Cell::new(&package.label),
            verdict_cell(report, result, package),
            Cell::new(why),
        ]);
    }
    rest.into_iter().for_each(|cell| table.row([cell]));
    for verdict in [Verdict::Jit, Verdict::Native, Verdict::NotJudged] {
        let names: Vec<_> = quiet
            .iter()
            .filter(|it| it.verdict == verdict)
            .map(|it| &it.name)
            .collect();
        if !names.is_empty() {
            let count = words::count(names.len(), "supporting package");
            let cells = [
                (count, Tone::Muted),
                (verdict.to_string(), tone(verdict)),
                (words::some_of(names, 2), Tone::Muted),
            ];
            table.row(cells.map(|(text, tone)| Cell::toned(text, tone)));
        }
    }
    table
}

pub(crate) fn gpu_table(results: &[GpuResult], findings: &[Finding]) -> Table {
    let has_hosts = results.iter().any(|it| !it.hosts.is_empty());
    let headings = ["GPU", "verdict", "needs", "why"];
    let mut table = Table::new(headings.into_iter().chain(has_hosts.then_some("on")));
    for result in results {
        let is_about = |it: &&Finding| result.is_subject_of(it) && it.severity != Severity::Note;
        let about = findings
            .iter()
            .filter(is_about)
            .take(MOST_ROWS)
            .cloned()
            .map(Block::finding);
        let why = Block::Facts(
            [("why".to_owned(), result.reason.clone())]
                .into_iter()
                .chain(floor_fact(result))
                .collect(),
        );
        let needs = result
            .min_driver
            .as_ref()
            .map(|it| format!("{} {it}", fixes::loader(result.vendor)));
        table.row([
            Cell::new(&result.asked),
            Cell {
                opens_to: [why].into_iter().chain(about).collect(),
                ..Cell::toned(result.verdict, tone(result.verdict))
            },
            Cell::new(needs.unwrap_or_default()),
            Cell::new(&result.reason),
            Cell::new(words::some_of(&result.hosts, 3)),
        ]);
    }
    table
}

/// Packages by GPUs, the worst package first.
pub(super) fn matrix(report: &CheckReport) -> Table {
    let mut packages: Vec<_> = report.results.iter().flat_map(|it| &it.packages).collect();
    packages.sort_by_key(|it| (it.vendor_dependency, std::cmp::Reverse(it.verdict)));
    packages.retain(|it| report.all || !is_quiet(it));
    let mut seen = HashSet::new();
    packages.retain(|it| seen.insert(&it.label));
    let gpus = report.results.iter().map(|it| it.gpu.as_str());
    let mut table = Table::new(["package"].into_iter().chain(gpus));
    if report.results.iter().all(|it| it.packages.len() < 2) && packages.len() < 2 {
        return table;
    }
    let (packages, rest) = first_rows(packages, report.all);
    for row in packages {
        let cell =
            |result: &GpuResult| match result.packages.iter().find(|it| it.label == row.label) {
                Some(package) => verdict_cell(report, result, package),
                None => Cell::toned("-", Tone::Muted),
            };
        table.row(
            [Cell::new(&row.label)]
                .into_iter()
                .chain(report.results.iter().map(cell)),
        );
    }
    rest.into_iter().for_each(|cell| table.row([cell]));
    table
}

//! Verdicts by GPU, by package, and by both.

use std::collections::HashSet;

use kernfit_report::{Block, Cell, Finding, Layout, Severity, Table, Tone, words};
use kernfit_target::Verdict;

use super::{
    facts::{floor_fact, package_facts, tone},
    headlines::distinct_name,
};
use crate::{CheckReport, GpuResult, PackageResult};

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
    let is_about = |finding: &&Finding| {
        result.is_subject_of(finding)
            && finding
                .package
                .as_ref()
                .is_none_or(|name| *name == package.name)
            && (finding.package.is_some() || finding.severity == Severity::Error)
    };
    let mut facts = vec![("why".to_owned(), package.reason.clone())];
    facts.extend(package_facts(package, report.scope));
    let findings = report
        .findings
        .iter()
        .filter(is_about)
        .cloned()
        .map(Block::finding);
    let is_done_without =
        package.vendor_dependency && package.verdict > result.verdict.max(Verdict::Jit);
    let face = match is_done_without {
        true => Cell::toned("optional", Tone::Muted),
        false => Cell::toned(package.verdict, tone(package.verdict)),
    };
    Cell {
        opens_to: [Block::Facts(facts)].into_iter().chain(findings).collect(),
        ..face
    }
}

fn is_quiet(package: &PackageResult) -> bool {
    package.vendor_dependency && package.verdict <= Verdict::Jit
}

pub(super) fn package_table(report: &CheckReport, result: &GpuResult) -> Table {
    let mut table = Table::new(["package", "verdict", "why"]).with_layout(Layout::Wrapped);
    let (quiet, shown): (Vec<_>, Vec<_>) = result
        .packages
        .iter()
        .partition(|package| !report.all && is_quiet(package));
    let (shown, rest) = first_rows(shown, report.all);
    for package in shown {
        let mut why = package.reason.clone();
        why.extend(
            package
                .chosen_files
                .first()
                .map(|file| format!(", in {}", kernfit_archive::split(file).1)),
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
            .filter(|package| package.verdict == verdict)
            .map(|package| &package.name)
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

/// GPUs with one answer share a row, the worst first.
pub(crate) fn gpu_table(results: &[GpuResult], findings: &[Finding]) -> Table {
    let mut groups: Vec<Vec<&GpuResult>> = Vec::new();
    for result in results {
        let is_alike = |other: &GpuResult| {
            (other.verdict, other.vendor, &other.min_driver)
                == (result.verdict, result.vendor, &result.min_driver)
                && (other.reason == result.reason || result.verdict == Verdict::Native)
        };
        match groups.iter_mut().find(|group| is_alike(group[0])) {
            Some(group) => group.push(result),
            None => groups.push(vec![result]),
        }
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group[0].verdict));
    let has_hosts = results.iter().any(|result| !result.hosts.is_empty());
    let headings = ["GPU", "verdict", "why"]
        .into_iter()
        .chain(has_hosts.then_some("on"));
    let mut table = Table::new(headings).with_layout(Layout::Wrapped);
    for group in groups {
        let first = group[0];
        let is_about =
            |finding: &&Finding| first.is_subject_of(finding) && finding.severity != Severity::Note;
        let about = findings
            .iter()
            .filter(is_about)
            .take(MOST_ROWS)
            .cloned()
            .map(Block::finding);
        let facts = [("why".to_owned(), first.reason.clone())]
            .into_iter()
            .chain(floor_fact(first));
        let why = match (first.verdict, first.needs()) {
            (Verdict::Native, Some(needs)) => format!("has kernels for it, and needs {needs}"),
            (Verdict::Native, None) => "has kernels for it".to_owned(),
            (Verdict::Jit | Verdict::Partial, Some(needs)) if !first.reason.contains(&needs) => {
                format!("{}; needs {needs}", first.reason)
            }
            _ => first.reason.clone(),
        };
        let mut seen = HashSet::new();
        let names = group.iter().map(|result| distinct_name(result, results));
        let names: Vec<_> = names.filter(|name| seen.insert(name.clone())).collect();
        let mut seen = HashSet::new();
        let hosts = group
            .iter()
            .flat_map(|result| &result.hosts)
            .filter(|host| seen.insert(*host));
        table.row([
            Cell::new(names.join(", ")),
            Cell {
                opens_to: [Block::Facts(facts.collect())]
                    .into_iter()
                    .chain(about)
                    .collect(),
                ..Cell::toned(first.verdict, tone(first.verdict))
            },
            Cell::new(why),
            Cell::new(words::some_of(hosts, 2)),
        ]);
    }
    table
}

/// Packages by GPUs, the worst package first.
pub(super) fn matrix(report: &CheckReport) -> Option<Table> {
    let mut packages: Vec<_> = report
        .results
        .iter()
        .flat_map(|result| &result.packages)
        .collect();
    packages.sort_by_key(|package| {
        (
            package.vendor_dependency,
            std::cmp::Reverse(package.verdict),
        )
    });
    packages.retain(|package| report.all || !is_quiet(package));
    let mut seen = HashSet::new();
    packages.retain(|package| seen.insert(&package.label));
    let heading = |result| {
        distinct_name(result, &report.results)
            .replace("NVIDIA ", "")
            .replace('-', " ")
            .replace(" with ", ", ")
    };
    let gpus = report.results.iter().map(heading);
    let mut table =
        Table::new(["package".to_owned()].into_iter().chain(gpus)).with_layout(Layout::Matrix);
    if report
        .results
        .iter()
        .all(|result| result.packages.len() < 2)
        && packages.len() < 2
    {
        return None;
    }
    let (packages, rest) = first_rows(packages, report.all);
    for row in packages {
        let cell = |result: &GpuResult| match result
            .packages
            .iter()
            .find(|package| package.label == row.label)
        {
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
    Some(table)
}

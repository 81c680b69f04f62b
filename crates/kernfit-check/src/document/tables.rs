//! Verdicts by GPU, by package, and by both.

use std::collections::HashMap;

use itertools::Itertools;
use kernfit_judge::Scope;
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

/// One GPU's column of a table of packages.
struct Column<'a> {
    result: &'a GpuResult,
    scope: Scope,
    /// By the package that each is about.
    findings: HashMap<Option<&'a String>, Vec<&'a Finding>>,
}

impl<'a> Column<'a> {
    fn all(report: &'a CheckReport) -> Vec<Self> {
        let matters = |one: &&Finding| one.package.is_some() || one.severity == Severity::Error;
        let findings = report.findings.iter().filter(matters);
        let by_gpu = findings.into_group_map_by(|one| (one.gpu.as_ref(), &one.hosts));
        let column = |result: &'a GpuResult| {
            let own = by_gpu
                .get(&(Some(&result.gpu), &result.hosts))
                .into_iter()
                .flatten();
            let findings = own.copied().into_group_map_by(|one| one.package.as_ref());
            Self {
                result,
                scope: report.scope,
                findings,
            }
        };
        report.results.iter().map(column).collect()
    }

    /// A verdict that opens to its cause and fix.
    fn cell(&self, package: &PackageResult) -> Cell {
        let mut facts = vec![("why".to_owned(), package.reason.clone())];
        facts.extend(package_facts(package, self.scope));
        let about = [None, Some(&package.name)].map(|name| self.findings.get(&name));
        let findings = about
            .into_iter()
            .flatten()
            .flatten()
            .map(|one| Block::finding(Finding::clone(one)));
        let is_done_without =
            package.vendor_dependency && package.verdict > self.result.verdict.max(Verdict::Jit);
        let face = match is_done_without {
            true => Cell::toned("optional", Tone::Muted),
            false => Cell::toned(package.verdict, tone(package.verdict)),
        };
        Cell {
            opens_to: [Block::Facts(facts)].into_iter().chain(findings).collect(),
            ..face
        }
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
    let column = &Column::all(report)[0];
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
            column.cell(package),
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
        let names = group.iter().map(|result| distinct_name(result, results));
        let hosts = group.iter().flat_map(|result| &result.hosts).unique();
        table.row([
            Cell::new(names.unique().join(", ")),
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
    let packages = packages
        .into_iter()
        .unique_by(|one| &one.label)
        .collect_vec();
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
    let mut rows: HashMap<_, _> = packages
        .iter()
        .map(|row| {
            (
                &row.label,
                vec![Cell::toned("-", Tone::Muted); report.results.len()],
            )
        })
        .collect();
    for (position, column) in Column::all(report).iter().enumerate() {
        for package in column.result.packages.iter().rev() {
            if let Some(cells) = rows.get_mut(&package.label) {
                cells[position] = column.cell(package);
            }
        }
    }
    for PackageResult { label, .. } in packages {
        let cells = rows.remove(label).unwrap_or_default();
        table.row([Cell::new(label)].into_iter().chain(cells));
    }
    rest.into_iter().for_each(|cell| table.row([cell]));
    Some(table)
}

//! Several stacks on several kinds of node: one matrix with each cause once, or only what a change would do.

use std::collections::HashMap;

use itertools::Itertools;
use kernfit_report::{Block, Cell, Document, Finding, Layout, Severity, Table, Tone, words};
use kernfit_target::{Verdict, nvidia};

use super::{facts::tone, headlines::distinct_name};
use crate::{CheckReport, GpuResult, StackResult, WhatIf};

const MOST_COLUMNS: usize = 5;

fn counts(finding: &&Finding) -> bool {
    finding.severity != Severity::Note && finding.follows.is_none()
}

/// Beside an error, a warning only distracts.
fn explains(finding: &Finding, result: &GpuResult) -> bool {
    finding.severity == Severity::Error || result.verdict < Verdict::Fails
}

/// One cause, with all that it stops.
struct Cause<'a> {
    finding: &'a Finding,
    stacks: Vec<&'a String>,
    results: Vec<&'a GpuResult>,
}

/// The causes of a report, and for each stack and GPU the numbers of its own.
#[derive(Default)]
struct Causes<'a> {
    all: Vec<Cause<'a>>,
    of_cells: HashMap<(&'a String, usize), Vec<usize>>,
}

impl<'a> Causes<'a> {
    /// Findings are one cause where they have the same rule, and are about the same release of a package or the same file.
    fn of(report: &'a CheckReport) -> Self {
        let (mut causes, mut numbers) = (Self::default(), HashMap::new());

        let by_stack = report
            .findings
            .iter()
            .filter(counts)
            .into_group_map_by(|finding| finding.stack.as_ref());
        let alone = [(None, &report.subject, &report.results)]
            .into_iter()
            .filter(|_| report.stacks.is_empty());
        for (stack, input, results) in report
            .stacks
            .iter()
            .map(|stack| (Some(&stack.input), &stack.input, &stack.results))
            .chain(alone)
        {
            for finding in by_stack.get(&stack).into_iter().flatten() {
                let of_gpu = results
                    .iter()
                    .enumerate()
                    .filter(|(_, result)| finding.gpu.is_none() || result.is_subject_of(finding));

                for (column, result) in of_gpu.filter(|(_, result)| explains(finding, result)) {
                    let package = result
                        .packages
                        .iter()
                        .find(|package| Some(&package.name) == finding.package.as_ref());
                    let about = package
                        .map(|package| &package.label)
                        .or(finding.file.as_ref());
                    let words = finding.gpu.is_none().then_some(&finding.message);
                    let number = *numbers
                        .entry((finding.rule, finding.severity, about, words))
                        .or_insert_with(|| {
                            causes.all.push(Cause {
                                finding,
                                stacks: Vec::new(),
                                results: Vec::new(),
                            });
                            causes.all.len()
                        });
                    causes.all[number - 1].stacks.push(input);
                    causes.all[number - 1].results.push(result);
                    causes
                        .of_cells
                        .entry((input, column))
                        .or_default()
                        .push(number);
                }
            }
        }
        causes
    }

    fn write(&self, document: &mut Document, report: &CheckReport) {
        let kinds = report.results.iter().counts_by(|one| &one.gpu);
        for (cause, number) in self.all.iter().zip(1..) {
            let own = cause
                .results
                .iter()
                .unique_by(|one| (&one.gpu, &one.asked.device))
                .collect_vec();
            let concerned = own.iter().counts_by(|one| &one.gpu);
            let name =
                |result: &&&GpuResult| match concerned.get(&result.gpu) == kinds.get(&result.gpu) {
                    true => result.gpu.clone(),
                    false => distinct_name(result, &report.results),
                };
            let gpus = own.iter().map(name).unique();
            let nodes = cause
                .results
                .iter()
                .flat_map(|result| &result.hosts)
                .unique()
                .count();
            let nodes = (report.counts_nodes && nodes > 0)
                .then(|| format!(", which is {}", words::count(nodes, "node")));
            let mut finding = cause.finding.clone();
            finding.message = format!("({number}) {}", finding.message);
            finding.details = vec![
                format!(
                    "It concerns {}.",
                    words::some_of(cause.stacks.iter().unique(), 4)
                ),
                format!(
                    "It holds on {}{}.",
                    words::some_of(gpus, 4),
                    nodes.unwrap_or_default()
                ),
            ];
            (finding.stack, finding.hosts) = (None, Vec::new());
            document.push(Block::finding(finding));
        }
    }
}

/// The start that all of `names` share, up to a colon or a slash.
fn shared_start<'a>(mut names: impl Iterator<Item = &'a String> + Clone) -> &'a str {
    let first = names.next().map_or("", String::as_str);
    let mut starts = first
        .rmatch_indices([':', '/'])
        .map(|(at, _)| &first[..=at]);
    starts
        .find(|start| {
            names
                .clone()
                .all(|name| name.len() > start.len() && name.starts_with(start))
        })
        .unwrap_or_default()
}

/// The kinds of node of one column, each with its driver where that tells it from another.
fn heading(kinds: &[&GpuResult], report: &CheckReport) -> String {
    let name = |result: &&GpuResult| {
        let name = distinct_name(result, &report.results)
            .replace("NVIDIA ", "")
            .replace('-', " ");
        let (gpu, version) = name.split_once(" with ").unwrap_or((&name, ""));
        (version.to_owned(), gpu.to_owned())
    };
    // Those with the same GPUs share their words too.
    let by_version = kinds.iter().map(name).into_group_map().into_iter().sorted();
    let by_gpus = by_version
        .map(|(version, gpus)| (gpus.join(", "), version))
        .into_group_map();
    let with_versions = |(gpus, versions): (String, Vec<String>)| match versions
        .join(" or ")
        .replace("or driver", "or")
    {
        versions if versions.is_empty() => gpus,
        versions => format!("{gpus} with {versions}"),
    };
    let names = by_gpus.into_iter().sorted().map(with_versions).join("; ");
    match kinds
        .iter()
        .flat_map(|result| &result.hosts)
        .unique()
        .count()
    {
        nodes if report.counts_nodes && nodes > 1 => format!("{names} ({nodes} nodes)"),
        _ => names,
    }
}

pub(super) fn matrix(document: &mut Document, report: &CheckReport) {
    let causes = Causes::of(report);
    let face = |stack: &StackResult, kind: usize| {
        let numbers = causes
            .of_cells
            .get(&(&stack.input, kind))
            .into_iter()
            .flatten();
        format!(
            "{} {}",
            stack.results[kind].verdict,
            numbers.unique().sorted().join(",")
        )
    };
    // Of more kinds than a terminal has room for, those on which every stack fares alike share a column.
    let likeness = |kind: &usize| {
        let faces = report.stacks.iter().map(|stack| face(stack, *kind));
        (
            faces.collect_vec(),
            Some(*kind).filter(|_| report.results.len() <= MOST_COLUMNS || report.all),
        )
    };
    let columns = (0..report.results.len())
        .into_group_map_by(likeness)
        .into_values()
        .sorted()
        .collect_vec();
    let start = shared_start(report.stacks.iter().map(|stack| &stack.input));
    let first = if start.is_empty() {
        "stack".to_owned()
    } else {
        format!("{start}…")
    };
    let headings = columns.iter().map(|kinds| {
        heading(
            &kinds
                .iter()
                .map(|kind| &report.results[*kind])
                .collect_vec(),
            report,
        )
    });
    let mut table = Table::new([first].into_iter().chain(headings)).with_layout(Layout::Matrix);
    let by_stack = report
        .findings
        .iter()
        .filter(counts)
        .into_group_map_by(|finding| finding.stack.as_ref());
    for stack in &report.stacks {
        let cell = |kinds: &Vec<usize>| {
            let result = &stack.results[kinds[0]];
            let own = by_stack
                .get(&Some(&stack.input))
                .into_iter()
                .flatten()
                .filter(|finding| result.is_subject_of(finding) && explains(finding, result));
            let reasons = kinds
                .iter()
                .map(|kind| &stack.results[*kind])
                .map(|one| (one.gpu.clone(), one.reason.clone()));
            Cell {
                opens_to: [Block::Facts(reasons.unique().collect())]
                    .into_iter()
                    .chain(own.map(|finding| Block::finding((*finding).clone())))
                    .collect(),
                ..Cell::toned(face(stack, kinds[0]).trim_end(), tone(result.verdict))
            }
        };
        let name = Cell::new(&stack.input[start.len()..]);
        table.row([name].into_iter().chain(columns.iter().map(cell)));
    }
    document.table(table);
    if !causes.all.is_empty() {
        document.paragraph("The numbers are those of these causes.");
    }
    causes.write(document, report);
    if report.verdict == Some(Verdict::Fails) {
        document.paragraph("For the releases that mend one of these stacks, check it alone.");
    }
}

fn drivers(what_if: &WhatIf) -> String {
    let WhatIf {
        working_drivers: working,
        beyond_any_driver,
        ..
    } = what_if;
    let everything = match beyond_any_driver {
        0 => "Everything works".to_owned(),
        count => format!(
            "No NVIDIA driver would help {} of a stack and a GPU. Everything else works",
            words::count(*count, "pair")
        ),
    };
    let (Some(oldest), Some(newest)) = (what_if.oldest_driver, what_if.newest_driver) else {
        return "There is no one NVIDIA driver on which everything works.".to_owned();
    };
    let branches = nvidia::toolkits()
        .iter()
        .filter_map(|toolkit| toolkit.driver);
    let gaps = branches
        .filter(|branch| (oldest..newest).contains(branch) && !working.contains(branch))
        .collect_vec();
    let but = if gaps.is_empty() {
        String::new()
    } else {
        format!(", but not on {}", words::list(gaps))
    };
    match newest {
        _ if newest == nvidia::newest_driver() => format!(
            "{everything} on every driver from {oldest} to {newest}, which is the newest that kernfit knows{but}."
        ),
        _ if newest == oldest => format!("{everything} on driver {oldest}, and on no other."),
        _ => format!("{everything} on the drivers from {oldest} to {newest}{but}."),
    }
}

pub(super) fn what_if(report: &CheckReport, what_if: &WhatIf) -> Document {
    let mut document = Document::new(format!(
        "kernfit check: {} with {}",
        report.subject, what_if.change
    ));
    let count = |is_counted: fn(Verdict, Verdict) -> bool| {
        let counted = what_if
            .changes
            .iter()
            .filter(|one| is_counted(one.before.unwrap_or(Verdict::Native), one.after));
        counted.map(|one| &one.input).unique().count()
    };
    let (worse, better) = (
        count(|before, after| after > before),
        count(|before, after| after < before),
    );
    let (tone_of_all, label) = match (worse, what_if.changes.len()) {
        (1.., _) => (Tone::Bad, "worse"),
        (_, 0) => (Tone::Good, "the same"),
        _ => (Tone::Good, "no worse"),
    };
    let text = format!(
        "With {}, {} would fare worse somewhere, and {} better.",
        what_if.change,
        words::count(worse, "stack"),
        words::number(better)
    );
    document.headline(tone_of_all, label, text);
    let mut table = Table::new(["on", "now", "then", "why", "stacks"]).with_layout(Layout::Wrapped);
    let alike = what_if.changes.iter().into_group_map_by(|one| {
        (
            std::cmp::Reverse(one.after),
            &one.gpu,
            one.before,
            if one.after == Verdict::Native {
                ""
            } else {
                &*one.reason
            },
        )
    });
    let start = shared_start(report.stacks.iter().map(|stack| &stack.input));
    for ((after, gpu, before, reason), changes) in alike.into_iter().sorted_by_key(|(key, _)| *key)
    {
        let names = changes.iter().map(|one| &one.input[start.len()..]);
        table.row([
            Cell::new(gpu),
            before.map_or(Cell::new("-"), |before| Cell::toned(before, tone(before))),
            Cell::toned(after.0, tone(after.0)),
            Cell::new(reason),
            Cell::new(words::some_of(
                names,
                if report.all { usize::MAX } else { 3 },
            )),
        ]);
    }
    document.table(table);
    Causes::of(report).write(&mut document, report);
    document.findings(
        report
            .findings
            .iter()
            .filter(|finding| finding.stack.is_none() && !report.stacks.is_empty()),
    );
    if report
        .results
        .iter()
        .any(|result| result.vendor == kernfit_target::Vendor::Nvidia)
    {
        document.paragraph(drivers(what_if));
    }
    document
}

//! A diff as people read it.

use std::collections::HashSet;

use kernfit_report::{Block, Cell, Document, Report, Table, Tone, rules, words};

use super::{
    DiffReport,
    bytes::{FileChange, TargetChange},
    gpus::{GpuChange, title},
    kernels::families,
};
use crate::{
    document::{findings, tone},
    evidence::{listed, spelt},
};

const MOST_FILES: usize = 8;

impl Report for DiffReport {
    kernfit_report::has_findings!();

    fn document(&self) -> Document {
        document(self)
    }
}

fn document(report: &DiffReport) -> Document {
    let [old, new] = &report.names;
    let mut document = Document::new(format!("kernfit diff: {old} to {new}"));
    headline(&mut document, report);
    document.table(gpu_table(report));
    // GPUs that were lost with the same target have the same story.
    let mut fixes = HashSet::new();
    findings(&mut document, &report.findings, report.all, |finding| {
        !finding.is(rules::GPU_LOST) || fixes.insert((finding.severity, finding.fix.clone()))
    });
    if let Some(kernels) = &report.kernels {
        let mut facts = Vec::new();
        for (verb, names) in [("added", &kernels.added), ("removed", &kernels.removed)] {
            facts.push((verb.to_owned(), words::count(names.len(), "kernel")));
            let most = if report.all { usize::MAX - 1 } else { 3 };
            facts.extend(
                families(names, most)
                    .into_iter()
                    .map(|line| (String::new(), line)),
            );
        }
        document.heading("Kernels");
        document.push(Block::Facts(facts));
    }
    document.heading(format!(
        "Size: {} to {} ({})",
        words::bytes(report.bytes_before),
        words::bytes(report.bytes_after),
        words::bytes_change(report.bytes_before, report.bytes_after)
    ));
    document.table(target_table(&report.targets));
    document.table(file_table(report));
    document
}

fn headline(document: &mut Document, report: &DiffReport) {
    let [old, new] = &report.names;
    let gains = match &report.gained_gpus[..] {
        [] => String::new(),
        gained => format!(" It gains {}.", listed(gained)),
    };
    if report
        .findings
        .iter()
        .any(|finding| finding.is(rules::UNREADABLE_INPUT))
    {
        document.headline(
            Tone::Caution,
            "unknown",
            format!("{old} and {new} cannot be compared."),
        );
    } else if !report.lost_gpus.is_empty() {
        let label = format!("{} lost", words::count(report.lost_gpus.len(), "GPU"));
        document.headline(
            Tone::Bad,
            label,
            format!(
                "{new} drops {}, on which {old} ran.{gains}",
                listed(&report.lost_gpus)
            ),
        );
    } else if report.gpus.iter().any(GpuChange::is_in_doubt) {
        document.headline(
            Tone::Caution,
            "unknown",
            format!("{new} may not run on every GPU that {old} did.{gains}"),
        );
    } else if !report.gpus.iter().any(GpuChange::ever_had_code) {
        let text = format!("neither {old} nor {new} runs on the GPUs in question.");
        document.headline(Tone::Plain, "nothing to compare", text);
    } else {
        document.headline(
            Tone::Good,
            "no GPU lost",
            format!("{new} keeps every GPU of {old}.{gains}"),
        );
    }
}

fn gpu_table(report: &DiffReport) -> Table {
    let mut table = Table::new(["GPU", "before", "after", "lowest driver"]);
    let has_changed = |change: &&GpuChange| report.all || change.before != change.after;
    for change in report.gpus.iter().filter(has_changed) {
        let cell = |verdict, reason: &String| Cell {
            opens_to: vec![Block::Paragraph(reason.clone())],
            ..Cell::toned(verdict, tone(verdict))
        };
        let floors = [&change.min_driver_before, &change.min_driver_after];
        let mut floors: Vec<_> = floors.into_iter().flatten().cloned().collect();
        floors.dedup();
        table.row([
            Cell::new(title(&change.asked)),
            cell(change.before, &change.old.reason),
            cell(change.after, &change.new.reason),
            Cell::new(floors.join(" to ")),
        ]);
    }
    table
}

fn sizes(before: u64, after: u64) -> [Cell; 3] {
    let size = |bytes| match bytes {
        0 => Cell::toned("-", Tone::Muted),
        bytes => Cell::new(words::bytes(bytes)),
    };
    [
        size(before),
        size(after),
        Cell::new(words::bytes_change(before, after)),
    ]
}

fn target_table(targets: &[TargetChange]) -> Table {
    let mut table = Table::new(["target", ">before", ">after", ">change", "share after"]);
    let all = targets.iter().map(|change| change.bytes_after as f64).sum();
    for change in targets {
        let cells = [Cell::new(spelt(&change.target))]
            .into_iter()
            .chain(sizes(change.bytes_before, change.bytes_after));
        table.row(cells.chain([Cell::share(change.bytes_after as f64, all)]));
    }
    table
}

fn file_table(report: &DiffReport) -> Table {
    let mut table = Table::new(["file", ">before", ">after", ">change"]);
    let distance = |file: &&FileChange| file.bytes_before.abs_diff(file.bytes_after);
    let mut files: Vec<_> = report
        .files
        .iter()
        .filter(|file| report.all || distance(file) > 0)
        .collect();
    files.sort_by_key(|file| std::cmp::Reverse(distance(file)));
    let hidden = files.split_off(if report.all {
        files.len()
    } else {
        files.len().min(MOST_FILES)
    });
    for file in files {
        let name = Cell {
            opens_to: vec![Block::Table(target_table(&file.targets))],
            ..Cell::new(
                file.after
                    .as_ref()
                    .or(file.before.as_ref())
                    .map_or("", String::as_str),
            )
        };
        table.row(
            [name]
                .into_iter()
                .chain(sizes(file.bytes_before, file.bytes_after)),
        );
    }
    if !hidden.is_empty() {
        table.row([Cell::toned(
            format!("and {} (--all)", words::count(hidden.len(), "more file")),
            Tone::Muted,
        )]);
    }
    table
}

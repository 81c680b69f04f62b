//! The report for people: the answer, each target's price, the what-ifs, then the slowest files.

use itertools::Itertools;
use kernfit_report::{
    Block, Cell, Document, Table, Tone,
    words::{self, duration},
};
use kernfit_target::Target;

use super::{
    figures::{FileCost, FileSeconds, TimeReport, WhatIf},
    reach,
};
use crate::{
    costs::{Basis, ratio},
    record::file_name,
};

const SLOWEST_FILES: usize = 5;
const LONGEST_PATH: usize = 60;

pub(super) fn document(report: &TimeReport) -> Document {
    let mut document = Document::new("kernfit time");
    if report.files.is_empty() {
        document.headline(Tone::Bad, "nothing measured", "No GPU file was compiled.");
        document.findings(&report.findings);
        return document;
    }
    headline(report, &mut document);
    document.table(targets(report));
    document.paragraph("The shared time is needed whatever the targets are: it is mostly the compiling of host code.");
    for front_end in &report.shared_front_ends {
        let is_machine_code = |target: &&Target| matches!(target, Target::Sm(_));
        if front_end.targets.iter().filter(is_machine_code).count() > 1 {
            document.paragraph(format!(
                "{} are made from the same PTX ({}), which takes {} to compile. That time is saved only if all of them are left out.",
                words::list(&front_end.targets),
                front_end.architecture,
                duration(front_end.seconds)
            ));
        }
    }
    if !report.what_if.is_empty() {
        document.heading("What if the list of targets were another");
        what_ifs(report, &mut document);
    }
    document.findings(&report.findings);
    slowest(report, &mut document);
    let caption = match report.timeline.is_measured {
        true => "Timeline",
        false => "Timeline (the start times are estimated)",
    };
    document.push(Block::Timeline(caption.to_owned(), report.timeline.bars()));
    document
}

fn headline(report: &TimeReport, document: &mut Document) {
    let (tone, label, clock) = match report.basis {
        Basis::Cpu => (Tone::Good, "measured", "of CPU time"),
        Basis::ScaledWall | Basis::Wall => (Tone::Good, "measured", "in all, as nvcc timed it"),
        Basis::RoughGuess => (Tone::Caution, "rough guess", "in all, as Ninja timed it"),
    };
    let mut text = format!(
        "Compiling {} took {} {clock}.",
        words::count(report.files.len(), "GPU file"),
        duration(report.total_seconds)
    );
    let costs = report.targets.iter();
    let dearest = costs.max_by(|a, b| a.seconds.total_cmp(&b.seconds));
    if let Some(dearest) = dearest.filter(|_| report.basis != Basis::RoughGuess) {
        let percent = 100.0 * ratio(dearest.seconds, report.total_seconds);
        text += &format!(
            " The slowest target is {}, with {percent:.0}% of that.",
            dearest.target
        );
    }
    document.headline(tone, label, text);
    if let Some(build) = &report.build {
        let mut text = format!("The whole build took {}", duration(build.wall_seconds));
        if let Some(cpu) = build.cpu_seconds {
            text += &format!(", and {} of CPU time", duration(cpu));
        }
        document.paragraph(text + ".");
    }
}

/// Leaves out the columns in which no row has anything.
fn table(headings: &[&str], rows: Vec<Vec<Cell>>) -> Table {
    let has_text =
        |row: &Vec<Cell>, at: usize| row.get(at).is_some_and(|cell| !cell.text.is_empty());
    let used: Vec<_> = (0..headings.len())
        .filter(|at| rows.iter().any(|row| has_text(row, *at)))
        .collect();
    let mut table = Table::new(used.iter().map(|at| headings[*at]));
    for row in &rows {
        let cell = |at: &usize| row.get(*at).cloned().unwrap_or_default();
        table.row(used.iter().map(cell));
    }
    table
}

fn bytes(count: Option<u64>) -> Cell {
    Cell::new(count.map(words::bytes).unwrap_or_default())
}

fn targets(report: &TimeReport) -> Table {
    let row = |name: Cell, seconds: f64| {
        let share = Cell::share(seconds, report.total_seconds);
        vec![name, Cell::new(duration(seconds)), share]
    };
    let mut rows = Vec::new();
    for cost in &report.targets {
        let rest = [
            bytes(cost.bytes),
            Cell::new(words::number(cost.files)),
            Cell::new(gpus(&cost.gpus)),
        ];
        rows.push([row(Cell::new(&cost.target), cost.seconds), rest.into()].concat());
    }
    let shared = Cell::toned("shared", Tone::Muted);
    rows.push(row(shared, report.shared_seconds));
    if report.unattributed_seconds > 0.0 {
        let unattributed = Cell::toned("unattributed", Tone::Caution);
        rows.push(row(unattributed, report.unattributed_seconds));
    }
    let headings = ["target", ">time", "share", ">bytes", ">files", "runs on"];
    table(&headings, rows)
}

/// A product for each architecture, since few people know those by number.
fn gpus(architectures: &[Target]) -> String {
    let name = |architecture: &Target| {
        reach::product(architecture).map_or_else(|| architecture.to_string(), str::to_owned)
    };
    words::some_of(architectures.iter().map(name), 3)
}

/// What each list gives up, in lines that may wrap.
fn given_up(what_if: &WhatIf) -> (String, String) {
    let named = |gpus: &[Target]| words::list(gpus.iter().map(reach::with_product));
    let mut text = match &what_if.lost_gpus[..] {
        [] => "gives up no GPU".to_owned(),
        lost => format!("gives up {}", named(lost)),
    };
    if !what_if.jit_gpus.is_empty() {
        text += &format!(
            "; on {}, the driver would have to compile the kernels at first use",
            named(&what_if.jit_gpus)
        );
    }
    if !what_if.replacements.is_empty() && what_if.not_built.is_empty() {
        let replacements = what_if.replacements.iter();
        let gpus = replacements.map(|replaced| replaced.gpus.clone()).concat();
        text = format!(
            "keeps {} only if some files are compiled for another target; apart from that, it {text}",
            named(&gpus)
        );
    }
    (what_if.targets.iter().join(" "), text)
}

fn what_ifs(report: &TimeReport, document: &mut Document) {
    let time = |seconds: Option<f64>| Cell::new(seconds.map(duration).unwrap_or_default());
    let sizes = report.targets.iter().map(|cost| cost.bytes);
    let whole_size = sizes.sum::<Option<_>>();
    let mut rows = vec![vec![
        Cell::toned("as built", Tone::Muted),
        time(Some(report.total_seconds)),
        Cell::default(),
        time(report.replay.as_ref().map(|replay| replay.wall_seconds)),
        bytes(whole_size.filter(|_| !report.targets.is_empty())),
    ]];
    let saved = |seconds| {
        let share = 1.0 - ratio(seconds, report.total_seconds);
        format!("{:.0}%", 100.0 * share.max(0.0))
    };
    for what_if in &report.what_if {
        rows.push(vec![
            Cell::new(what_if.targets.iter().join(" ")),
            Cell::new(what_if.seconds.map_or("unknown".to_owned(), duration)),
            Cell::new(what_if.seconds.map(saved).unwrap_or_default()),
            time(what_if.wall_seconds),
            bytes(what_if.bytes),
        ]);
    }
    let jobs = report.replay.as_ref().map_or(1, |replay| replay.jobs);
    let wall = format!(">whole build at -j {jobs}");
    let headings = ["targets", ">time", ">saves", &wall, ">bytes"];
    document.table(table(&headings, rows));
    document.push(Block::Facts(report.what_if.iter().map(given_up).collect()));
    match &report.replay {
        None => document.paragraph(
            "To predict how long the whole build would take, add its .ninja_log to --log.",
        ),
        Some(replay) if replay.from_graph => {}
        Some(_) => document
            .paragraph("Without build.ninja, the order of the steps is inferred from Ninja's log."),
    }
}

fn common_folder(files: &[FileCost]) -> &str {
    let first = &files[0].file;
    let ends = first.rmatch_indices(['/', '\\']).take(LONGEST_PATH);
    let mut folders = ends.map(|(at, _)| &first[..=at]);
    let is_common = |folder: &&str| files.iter().all(|cost| cost.file.starts_with(folder));
    folders.find(is_common).unwrap_or_default()
}

fn slowest(report: &TimeReport, document: &mut Document) {
    if report.files.len() < 2 && report.files.iter().all(|file| file.peak_bytes.is_none()) {
        return;
    }
    document.heading("Slowest files");
    let common = common_folder(&report.files).len();
    let rows = report.files.iter().take(SLOWEST_FILES).map(|file| {
        let name = Cell::new(words::shorten(&file.file[common..], LONGEST_PATH));
        let time = Cell::new(duration(file.seconds));
        vec![name, time, bytes(file.peak_bytes)]
    });
    document.table(table(&["file", ">time", ">peak memory"], rows.collect()));
    let timed =
        |slow: &FileSeconds| format!("{} {}", file_name(&slow.file), duration(slow.seconds));
    let mut by_target = Vec::new();
    for cost in &report.targets {
        let files = cost.slowest_files.iter().take(3).map(timed).join(", ");
        by_target.extend((!files.is_empty()).then(|| (cost.target.to_string(), files)));
    }
    if report.files.len() > 1 && !by_target.is_empty() {
        document.push(Block::Facts(by_target));
    }
}

//! The report for people: the saving, where it comes from, and what it costs.

use std::{cmp::Reverse, path::Path};

use itertools::Itertools;
use kernfit_report::{Block, Cell, Document, Report, Table, Tone, words};
use kernfit_target::{Target, products};

use super::data::{Action, FileChange, ImageChange, LayerChange, SlimReport, TargetChange};

const FILES_SHOWN: usize = 15;
const TARGETS_SHOWN: usize = 20;
const MOST_NAMED_GPUS: usize = 12;
const LONGEST_PATH: usize = 60;

impl Report for SlimReport {
    kernfit_report::has_findings!();

    fn document(&self) -> Document {
        of(self)
    }
}

fn of(report: &SlimReport) -> Document {
    let input = match report.input.as_str() {
        "-" => "standard input".into(),
        path => (Path::new(path).file_name()).map_or(path.into(), |name| name.to_string_lossy()),
    };
    let fleet = words::list(&report.gpus);
    let mut document = Document::new(format!("{input}, slimmed for {fleet}"));
    if report.status() != 0 {
        document.headline(
            Tone::Bad,
            "refused",
            format!("{input} was not slimmed, and nothing was written"),
        );
        document.findings(&report.findings);
        return document;
    }
    let (before, after) = (report.bytes_before, report.bytes_after);
    let is_rewritten = |file: &FileChange| matches!(file.action, Action::Slimmed | Action::InPlace);
    if report.files.iter().any(is_rewritten) {
        let saving = match 100.0 * (1.0 - after as f64 / before as f64) {
            percent if percent >= 1.0 => format!("{percent:.0}% smaller"),
            percent if percent > 0.0 => "less than 1% smaller".to_owned(),
            _ => "no smaller".to_owned(),
        };
        let (label, verb) = if report.dry_run {
            ("dry run", "would go")
        } else {
            ("slimmed", "went")
        };
        let (before, after) = (words::bytes(before), words::bytes(after));
        document.headline(
            Tone::Good,
            label,
            format!("{input} for {fleet} {verb} from {before} to {after}, which is {saving}"),
        );
    } else {
        document.headline(
            Tone::Caution,
            "unchanged",
            format!("{input} has nothing that slim removes for {fleet}"),
        );
    }
    let mut facts = vec![("output", report.output.clone().unwrap_or_default())];
    facts.extend(report.image.iter().flat_map(image_facts));
    facts.push(("no longer runs on", architectures(&report.lost_gpus)));
    if !report.jit_gpus.is_empty() {
        let gpus = architectures(&report.jit_gpus);
        let text = format!("{gpus}, where kernels are now compiled at first use");
        facts.push(("starts slowly on", text));
    }
    let facts = facts.into_iter().filter(|(_, text)| !text.is_empty());
    let facts: Vec<_> = facts.map(|(name, text)| (name.to_owned(), text)).collect();
    if !facts.is_empty() {
        document.push(Block::Facts(facts));
    }
    document.table(files(report));
    if report.files.iter().any(is_rewritten) {
        document.table(targets(report));
    }
    document.findings(&report.findings);
    document
}

fn image_facts(image: &ImageChange) -> [(&'static str, String); 3] {
    let sum = |bytes: fn(&LayerChange) -> u64| words::bytes(image.layers.iter().map(bytes).sum());
    let is_kept = |layer: &&LayerChange| layer.digest_before == layer.digest_after;
    let kept = image.layers.iter().filter(is_kept).count();
    let unpacked = format!(
        "{} before, {} after",
        sum(|layer| layer.unpacked_bytes_before),
        sum(|layer| layer.unpacked_bytes_after)
    );
    let layers = format!(
        "{} rewritten, {kept} unchanged and still shared with the original",
        image.layers.len() - kept
    );
    [
        ("image name", image.name.clone().unwrap_or_default()),
        ("layers", layers),
        ("unpacked", unpacked),
    ]
}

/// Each with a product, for people who do not know it by number.
fn architectures(targets: &[Target]) -> String {
    let gpus = products::one_per_architecture();
    let name = |target: &Target| {
        let gpu = gpus.iter().find(|gpu| gpu.device.own_target() == *target);
        match gpu.and_then(|gpu| products::examples(&gpu.device).first().copied()) {
            Some(product) if targets.len() <= MOST_NAMED_GPUS => format!("{target} ({product})"),
            _ => target.to_string(),
        }
    };
    words::list(targets.iter().map(name))
}

/// `sizes` are those before and after.
fn add_row(table: &mut Table, name: Cell, sizes: (u64, u64), last: Cell) {
    let change = Cell::new(words::bytes_change(sizes.0, sizes.1));
    let [before, after] = [sizes.0, sizes.1].map(words::bytes).map(Cell::new);
    table.row([name, before, after, change, last]);
}

fn files(report: &SlimReport) -> Table {
    let mut table = Table::new(["file", ">before", ">after", ">change", ""]);
    let sizes = |file: &FileChange| (file.bytes_before, file.bytes_after);
    let mut files = report.files.iter().collect_vec();
    files.retain(|file| file.action != Action::Unchanged);
    files.sort_by_key(|file| {
        let (before, after) = sizes(file);
        Reverse((before.saturating_sub(after), before))
    });
    let rest = files.split_off(if files.len() > FILES_SHOWN + 1 {
        FILES_SHOWN
    } else {
        files.len()
    });
    for file in files {
        let remark = match (file.action, file.bytes_possible) {
            (_, Some(possible)) => format!("skipped; could be {}", words::bytes(possible)),
            (Action::InPlace, _) => "partly zeroed, not cut".to_owned(),
            _ if file.bytes_after >= file.bytes_before => {
                "too little was freed to shrink it".to_owned()
            }
            _ => String::new(),
        };
        let name = Cell::new(words::shorten(&file.path, LONGEST_PATH));
        add_row(
            &mut table,
            name,
            sizes(file),
            Cell::toned(remark, Tone::Caution),
        );
    }
    sum_up(&mut table, rest.into_iter().map(sizes), "more file");
    table
}

fn targets(report: &SlimReport) -> Table {
    let mut table = Table::new(["code for", ">before", ">after", ">change", ">pieces kept"]);
    let sizes = |target: &TargetChange| (target.bytes_before, target.bytes_after);
    let sizes_before = report.targets.iter().map(|target| target.bytes_before);
    let least = sizes_before.sorted().nth_back(TARGETS_SHOWN - 1);
    let (shown, rest): (Vec<_>, Vec<_>) = report
        .targets
        .iter()
        .partition(|target| Some(target.bytes_before) >= least);
    for change in shown {
        let tone = if change.images_after == change.images_before {
            Tone::Good
        } else {
            Tone::Plain
        };
        let [kept, all] = [change.images_after, change.images_before].map(words::number);
        let pieces = Cell::new(format!("{kept} of {all}"));
        add_row(
            &mut table,
            Cell::toned(&change.target, tone),
            sizes(change),
            pieces,
        );
    }
    sum_up(&mut table, rest.into_iter().map(sizes), "more target");
    table
}

/// One row for those that are not shown.
fn sum_up(table: &mut Table, rest: impl ExactSizeIterator<Item = (u64, u64)>, noun: &str) {
    if rest.len() > 0 {
        let name = Cell::toned(words::count(rest.len(), noun), Tone::Muted);
        let sums = rest.fold((0, 0), |sums, row| (sums.0 + row.0, sums.1 + row.1));
        add_row(table, name, sums, Cell::default());
    }
}

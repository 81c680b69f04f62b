//! Support tables as people read them.

use kernfit_check::tone;
use kernfit_report::{Block, Cell, Choice, Document, Finding, Layout, Table, Tone, words};
use kernfit_target::{Device, Target, Vendor, Verdict, products};

use super::row::{GpuSupport, Row};
use crate::Basis;

const MOST_EXAMPLES: usize = 4;

pub(super) fn of(rows: &[Row], findings: &[Finding]) -> Document {
    let mut names: Vec<_> = rows.iter().map(|row| &row.name).collect();
    names.dedup();
    let mut document = Document::new(format!("GPUs that {} supports", words::list(names)));
    let rows: Vec<_> = rows.iter().filter(|row| !row.gpus.is_empty()).collect();
    match rows[..] {
        [] => {}
        [row] => {
            document.heading(format!("GPUs that {} runs on", row.label()));
            document.push(picker(&rows));
            document.table(one_row(row));
            document.paragraph("It does not run on any GPU that is not listed.");
        }
        _ => {
            document.heading("The lowest driver that each release needs, by GPU generation");
            document.push(picker(&rows));
            Vendor::ALL
                .into_iter()
                .for_each(|vendor| document.table(several_rows(&rows, vendor)));
            document.paragraph(legend(&rows));
        }
    }
    if rows.iter().any(|row| row.basis == Basis::Catalogue) {
        document.paragraph("These are the releases in kernfit's catalogue, as published for Linux on x86-64, with the GPU libraries that they bring. Add --releases N to read the newest N from your index instead.");
    }
    document.findings(findings);
    document
}

/// NVIDIA's name for the generation. The other vendors' architectures go by their own names.
fn generation(device: &Device) -> String {
    match device {
        Device::Nvidia { capability, .. } => capability
            .architecture()
            .map_or_else(|| capability.to_string(), |known| known.name.to_owned()),
        Device::Intel { ip } => ip.device_name(),
        device => device.own_target().to_string(),
    }
}

fn needs(gpu: &GpuSupport) -> String {
    let loader = if gpu.device().vendor() == Vendor::Amd {
        "ROCm"
    } else {
        "driver"
    };
    gpu.min_driver.as_ref().map_or(String::new(), |version| {
        format!("{loader} {version} or later")
    })
}

fn how(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Native => "yes",
        Verdict::Jit => "yes, compiled at first use",
        Verdict::Partial => "in part",
        Verdict::Unknown => "not known",
        _ => "no",
    }
}

fn one_row(row: &Row) -> Table {
    let mut table = Table::new(["GPUs", "architecture", "such as", "runs", "needs"])
        .with_layout(Layout::Wrapped);
    let listed: Vec<_> = row
        .gpus
        .iter()
        .filter(|gpu| gpu.verdict < Verdict::Fails)
        .collect();
    // AMD and Intel have too many architectures for a row each.
    let family = |gpu: &GpuSupport| match gpu.device() {
        device @ Device::Nvidia { .. } => format!("{} {}", device.vendor(), generation(&device)),
        device => device.vendor().to_string(),
    };
    let alike = |first: &&GpuSupport, second: &&GpuSupport| {
        (family(first), first.verdict, &first.min_driver)
            == (family(second), second.verdict, &second.min_driver)
    };
    for run in listed.chunk_by(alike) {
        let each = if run.len() > 1 { 1 } else { 2 };
        let examples = run
            .iter()
            .flat_map(|gpu| products::examples(&gpu.device()).into_iter().take(each));
        let mut examples = Vec::from_iter(examples);
        examples.sort_by_key(|name| !products::is_familiar(name));
        examples.truncate(MOST_EXAMPLES);
        let name = |gpu: &&GpuSupport| match gpu.device() {
            Device::Intel { ip } => ip.device_name(),
            _ => gpu.architecture.to_string(),
        };
        table.row([
            Cell::new(family(run[0])),
            Cell::new(Vec::from_iter(run.iter().map(name)).join(", ")),
            Cell::new(examples.join(", ")),
            Cell::toned(how(run[0].verdict), tone(run[0].verdict)),
            Cell::new(needs(run[0])),
        ]);
    }
    table
}

fn on<'a>(row: &'a Row, architecture: &Target) -> Option<&'a GpuSupport> {
    row.gpus
        .iter()
        .find(|gpu| gpu.architecture == *architecture)
}

fn short_cell(gpu: Option<&GpuSupport>) -> (String, Tone) {
    let driver = gpu
        .and_then(|gpu| gpu.min_driver.as_deref())
        .unwrap_or("yes");
    match gpu.map(|gpu| gpu.verdict) {
        Some(Verdict::Native) => (driver.to_owned(), Tone::Good),
        Some(Verdict::Jit) => (format!("{driver} jit"), Tone::Caution),
        Some(Verdict::Partial) => (format!("{driver} part"), Tone::Caution),
        Some(Verdict::Unknown) => ("?".to_owned(), Tone::Caution),
        _ => ("no".to_owned(), Tone::Muted),
    }
}

fn legend(rows: &[&Row]) -> String {
    let meanings = [
        (
            Verdict::Jit,
            " \"jit\" means that its kernels are compiled at first use, which is slow.",
        ),
        (
            Verdict::Partial,
            " \"part\" means that a part of it does not run.",
        ),
        (
            Verdict::Unknown,
            " \"?\" means that the vendor's rules do not say.",
        ),
    ];
    let occurs = |verdict| {
        rows.iter()
            .flat_map(|row| &row.gpus)
            .any(|gpu| gpu.verdict == verdict)
    };
    let used = meanings.into_iter().filter(|(verdict, _)| occurs(*verdict));
    "A number is the lowest NVIDIA driver or ROCm release. A GPU that came out after it needs the first that knows it. GPUs that nothing here runs on are left out.".to_owned()
        + &used.map(|(_, meaning)| meaning).collect::<String>()
}

/// Each architecture once, with one of its entries.
fn architectures<'a>(rows: &[&'a Row]) -> Vec<&'a GpuSupport> {
    let mut all: Vec<_> = rows.iter().flat_map(|row| &row.gpus).collect();
    all.sort_by_cached_key(|gpu| gpu.architecture.display_order());
    all.dedup_by_key(|gpu| gpu.architecture.clone());
    all
}

/// `torch 2.8.0 to 2.10.0`, for rows that come newest first.
fn span(run: &[&Row]) -> String {
    match run {
        [newest, .., oldest] => format!(
            "{} to {}",
            oldest.label(),
            newest.version.as_deref().unwrap_or_default()
        ),
        _ => run[0].label(),
    }
}

fn are_releases_of_one(first: &Row, second: &Row) -> bool {
    first.name == second.name && first.version.is_some() && first.version != second.version
}

/// Architectures of one generation share a column if the releases ask the same of them. That a later
/// one needs a later driver, whatever it runs, is no difference between them.
fn columns<'a>(rows: &[&'a Row], vendor: Vendor) -> Vec<(String, &'a Target)> {
    let demands = |gpu: &GpuSupport| {
        let of_row = |row: &&Row| {
            on(row, &gpu.architecture).map(|gpu| {
                (
                    gpu.verdict,
                    gpu.min_driver.clone().filter(|_| vendor != Vendor::Nvidia),
                    gpu.driver_beyond_its_own(),
                )
            })
        };
        (
            generation(&gpu.device()),
            Vec::from_iter(rows.iter().map(of_row)),
        )
    };
    let mut all = architectures(rows);
    all.retain(|gpu| gpu.architecture.vendor() == Some(vendor));
    let mut groups: Vec<(_, Vec<&GpuSupport>)> = Vec::new();
    for gpu in all {
        let own = demands(gpu);
        match groups.iter_mut().find(|(shared, _)| *shared == own) {
            Some((_, members)) => members.push(gpu),
            None => groups.push((own, vec![gpu])),
        }
    }
    let works = |gpu: &GpuSupport| {
        rows.iter()
            .any(|row| on(row, &gpu.architecture).is_some_and(GpuSupport::works))
    };
    let column = |((name, _), members): &((String, _), Vec<&'a GpuSupport>)| {
        let is_whole = groups
            .iter()
            .filter(|((other, _), _)| other == name)
            .count()
            == 1;
        let architectures = members
            .iter()
            .filter(|_| !is_whole)
            .map(|gpu| format!(" {}", gpu.architecture));
        works(members[0]).then(|| {
            (
                name.clone() + &String::from_iter(architectures),
                &members[0].architecture,
            )
        })
    };
    groups.iter().filter_map(column).collect()
}

fn several_rows(rows: &[&Row], vendor: Vendor) -> Table {
    let columns = columns(rows, vendor);
    let headings = ["release"]
        .into_iter()
        .chain(columns.iter().map(|(heading, _)| &**heading));
    let mut table = Table::new(headings).with_layout(Layout::Matrix);
    let cells = |row: &Row| {
        Vec::from_iter(
            columns
                .iter()
                .map(|(_, architecture)| short_cell(on(row, architecture))),
        )
    };
    let runs = rows.chunk_by(|first, second| {
        are_releases_of_one(first, second) && cells(first) == cells(second)
    });
    for run in runs.filter(|_| !columns.is_empty()) {
        let cells = cells(run[0])
            .into_iter()
            .map(|(text, tone)| Cell::toned(text, tone));
        table.row([Cell::new(span(run))].into_iter().chain(cells));
    }
    table
}

/// Every product that kernfit knows of these vendors, each with its answer.
fn picker(rows: &[&Row]) -> Block {
    let choice = |gpu: &GpuSupport| {
        let answer = |row: &Row| match on(row, &gpu.architecture) {
            Some(gpu) if gpu.min_driver.is_some() => {
                format!("{}; it needs {}", how(gpu.verdict), needs(gpu))
            }
            gpu => how(gpu.map_or(Verdict::Fails, |gpu| gpu.verdict)).to_owned(),
        };
        let runs = rows.chunk_by(|first, second| {
            are_releases_of_one(first, second) && answer(first) == answer(second)
        });
        let facts = runs.map(|run| (span(run), answer(run[0])));
        let is_of_it = |product: &&products::Product| {
            product.device.own_target().to_string().split(':').next()
                == Some(&gpu.architecture.to_string())
        };
        Choice {
            group: format!("{} {}", gpu.device().vendor(), gpu.architecture),
            names: products::all()
                .iter()
                .filter(is_of_it)
                .map(|product| product.name.to_owned())
                .collect(),
            answer: facts.collect(),
        }
    };
    Block::Picker(
        "Does it run on my GPU?".to_owned(),
        architectures(rows).into_iter().map(choice).collect(),
    )
}

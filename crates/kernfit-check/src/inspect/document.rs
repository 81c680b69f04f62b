//! How `inspect` shows an inventory.

use std::{cmp::Reverse, collections::BTreeMap};

use kernfit_code::names;
use kernfit_model::saved::{CodeRow, FileListing, KernelRow};
use kernfit_report::{Block, Cell, Document, Report, Table, Tone, TreeNode, words};
use kernfit_target::{Kind, Placement};

use super::listing::Listing;

/// Unless all is asked for, this many files get a table by target, and this many rows a ranking.
const FILES_IN_FULL: usize = 3;
const TOP: usize = 16;
const LONGEST_NAME: usize = 400;

fn gpu_bytes(file: &FileListing) -> u64 {
    file.code.iter().map(|row| row.bytes).sum()
}

fn form(kind: Kind) -> &'static str {
    match kind {
        Kind::Sass | Kind::Hsaco | Kind::Zebin => "machine code",
        Kind::Ptx => "PTX",
        Kind::Spirv => "SPIR-V",
        Kind::Lto => "LTO IR",
        Kind::TileIr => "Tile IR",
        Kind::Bitcode => "LLVM bitcode",
        Kind::Other => "unknown",
    }
}

fn loaded(placement: Placement) -> &'static str {
    match placement {
        Placement::Registered => "automatically",
        Placement::Relocatable => "only for linking",
        Placement::Embedded => "on demand",
        Placement::Loose => "as a file",
    }
}

fn document(listing: &Listing) -> Document {
    let mut document = Document::new(format!("kernfit inspect: {}", listing.subject));
    let mut files: Vec<_> = listing
        .files
        .iter()
        .filter(|file| !file.code.is_empty() || file.kpack.is_some())
        .collect();
    files.sort_by_key(|file| Reverse(gpu_bytes(file)));
    let total: u64 = files.iter().map(|file| gpu_bytes(file)).sum();
    let summary = match (files.len(), listing.problems.len()) {
        (0, 0) => "no GPU code".to_owned(),
        (0, _) => "no GPU code could be read".to_owned(),
        (count, _) => format!(
            "{} of GPU code in {}",
            words::bytes(total),
            words::count(count, "file")
        ),
    };
    document.headline(Tone::Plain, &listing.subject, summary);
    if files.len() > 1 {
        document.heading("All files");
        document.table(targets_table(&merged_rows(&files), &[], total));
    }
    let (in_full, top) = if listing.all {
        (usize::MAX, usize::MAX)
    } else {
        (FILES_IN_FULL, TOP)
    };
    for file in files.iter().take(in_full) {
        document.heading(format!("{} ({})", file.name, words::bytes(file.bytes)));
        let rest = [
            ("headers and padding", file.padding_bytes),
            ("CPU code and data", file.host_bytes),
        ];
        document.table(targets_table(&file.code, &rest, file.bytes));
        if let Some(link) = &file.kpack {
            document.paragraph(format!(
                "Its GPU code is kept in separate files: {}.",
                words::list(&link.search_paths)
            ));
        }
    }
    if in_full < files.len() {
        files_table(&mut document, &files, top, total);
    }
    let mut rows = files.iter().flat_map(|file| &file.code);
    if rows.any(|row| matches!(row.kind, Kind::Ptx | Kind::Spirv)) {
        document.paragraph(
            "Machine code is ready to run. The driver compiles PTX and SPIR-V at first use.",
        );
    }
    for side in &listing.side_files {
        document.paragraph(format!(
            "{} has separate kernel or tuning files for {}.",
            side.folder,
            words::list(&side.processors)
        ));
    }
    if files.iter().any(|file| file.kernels.is_some()) {
        kernel_tables(&mut document, &files, top);
    }
    document.findings(&listing.findings);
    if !files.is_empty() {
        document.push(Block::Treemap(TreeNode::parent(
            &listing.subject,
            files.iter().map(|file| file_node(file)).collect(),
        )));
    }
    document
}

fn merged_rows(files: &[&FileListing]) -> Vec<CodeRow> {
    let mut rows = BTreeMap::new();
    for row in files.iter().flat_map(|file| &file.code) {
        let key = (
            row.target.vendor(),
            row.placement,
            row.kind,
            row.target.display_order(),
        );
        let sum = rows.entry(key).or_insert_with(|| CodeRow {
            target: row.target.clone(),
            images: 0,
            bytes: 0,
            ..*row
        });
        sum.images += row.images;
        sum.bytes += row.bytes;
    }
    rows.into_values().collect()
}

fn targets_table(rows: &[CodeRow], rest: &[(&str, u64)], whole: u64) -> Table {
    let mut table = Table::new(["built for", "form", "loaded", ">pieces", ">size", "share"]);
    let size = |bytes: u64| {
        [
            Cell::new(words::bytes(bytes)),
            Cell::share(bytes as f64, whole as f64),
        ]
    };
    for row in rows {
        let placement = Cell::toned(
            loaded(row.placement),
            if row.placement == Placement::Registered {
                Tone::Plain
            } else {
                Tone::Muted
            },
        );
        table.row(
            [
                Cell::new(&row.target),
                Cell::new(form(row.kind)),
                placement,
                Cell::new(words::number(row.images)),
            ]
            .into_iter()
            .chain(size(row.bytes)),
        );
    }
    for (name, bytes) in rest.iter().filter(|(_, bytes)| *bytes > 0) {
        table.row(
            [
                Cell::toned(name, Tone::Muted),
                Cell::default(),
                Cell::default(),
                Cell::default(),
            ]
            .into_iter()
            .chain(size(*bytes)),
        );
    }
    let images = Cell::new(words::number(rows.iter().map(|row| row.images).sum()));
    table.row([
        Cell::new("total"),
        Cell::default(),
        Cell::default(),
        images,
        Cell::new(words::bytes(whole)),
    ]);
    table
}

fn files_table(document: &mut Document, files: &[&FileListing], top: usize, total: u64) {
    let mut table = Table::new(["file", ">size", ">GPU code", "share of GPU code"]);
    for file in files.iter().take(top) {
        let bytes = gpu_bytes(file);
        table.row([
            Cell::new(&file.name),
            Cell::new(words::bytes(file.bytes)),
            Cell::new(words::bytes(bytes)),
            Cell::share(bytes as f64, total as f64),
        ]);
    }
    document.heading("By file");
    document.table(table);
    let more = files.len().saturating_sub(top);
    let left_out = if more > 0 {
        format!("And {}. ", words::count(more, "smaller file"))
    } else {
        String::new()
    };
    document.paragraph(format!(
        "{left_out}Add --all to see what each file is built for."
    ));
}

/// A template's instances, or a plain kernel.
#[derive(Default)]
struct Family<'a> {
    kernels: Vec<&'a KernelRow>,
    bytes: u64,
    stored_bytes: u64,
}

fn families<'a>(kernels: impl Iterator<Item = &'a KernelRow>) -> Vec<(String, Family<'a>)> {
    let mut families: BTreeMap<String, Family<'_>> = BTreeMap::new();
    for kernel in kernels {
        let family = families.entry(names::family(&kernel.name)).or_default();
        family.kernels.push(kernel);
        family.bytes = family.bytes.saturating_add(kernel.bytes);
        family.stored_bytes += kernel.stored_bytes;
    }
    let mut families: Vec<_> = families.into_iter().collect();
    families.sort_by_key(|(_, family)| Reverse(family.bytes));
    families
}

fn kernel_tables(document: &mut Document, files: &[&FileListing], top: usize) {
    let kernels = || files.iter().flat_map(|file| file.kernels.iter().flatten());
    let mut by_name: BTreeMap<&str, Vec<&KernelRow>> = BTreeMap::new();
    kernels().for_each(|kernel| by_name.entry(&kernel.mangled).or_default().push(kernel));
    let families = families(kernels());
    let whole: f64 = families.iter().map(|(_, family)| family.bytes as f64).sum();
    document.heading(format!(
        "{} under {}, the largest first",
        words::count(by_name.len(), "kernel"),
        words::count(families.len(), "name")
    ));
    let mut table = Table::new(["name", ">variants", ">unpacked", ">in the file", "share"]);
    for (name, family) in families.iter().take(top) {
        let sizes = [family.bytes, family.stored_bytes].map(|bytes| Cell::new(words::bytes(bytes)));
        let head = [
            Cell::new(name),
            Cell::new(words::number(family.kernels.len())),
        ];
        table.row(
            head.into_iter()
                .chain(sizes)
                .chain([Cell::share(family.bytes as f64, whole)]),
        );
    }
    document.table(table);

    let mut largest: Vec<_> = kernels().collect();
    largest.sort_by_key(|kernel| Reverse(kernel.bytes / kernel.copies.max(1) as u64));
    let mut table = Table::new(["kernel", ">unpacked"]);
    for kernel in largest.iter().take(top.div_ceil(2)) {
        table.row([
            Cell::new(words::shorten(&kernel.name, LONGEST_NAME)),
            Cell::new(words::bytes(kernel.bytes / kernel.copies.max(1) as u64)),
        ]);
    }
    if !table.rows.is_empty() {
        document.heading("Largest kernels");
    }
    document.table(table);
    duplicates(document, &by_name, top.div_ceil(2));
}

fn duplicates(document: &mut Document, by_name: &BTreeMap<&str, Vec<&KernelRow>>, top: usize) {
    let repeated = by_name.values().filter_map(|rows| {
        let copies: usize = rows.iter().map(|row| row.copies).sum();
        let stored: u64 = rows.iter().map(|row| row.stored_bytes).sum();
        (copies > 1).then(|| (stored - stored / copies as u64, copies, rows))
    });
    let mut repeated: Vec<_> = repeated.collect();
    if repeated.is_empty() {
        return;
    }
    repeated.sort_by_key(|(extra, ..)| Reverse(*extra));
    let extra = words::bytes(repeated.iter().map(|(extra, ..)| extra).sum());
    document.heading(format!(
        "{} stored more than once, with {extra} in the extra copies",
        words::count(repeated.len(), "kernel")
    ));
    let mut table = Table::new(["kernel", ">copies", ">files", ">extra size"]);
    for (extra, copies, rows) in repeated.iter().take(top) {
        table.row([
            Cell::new(words::shorten(&rows[0].name, LONGEST_NAME)),
            Cell::new(copies),
            Cell::new(rows.len()),
            Cell::new(words::bytes(*extra)),
        ]);
    }
    document.table(table);
}

fn file_node(file: &FileListing) -> TreeNode {
    let mut children = match &file.kernels {
        Some(kernels) => {
            let family_node = |(name, family): (String, Family<'_>)| match &family.kernels[..] {
                [only] => {
                    TreeNode::leaf(words::shorten(&only.name, LONGEST_NAME), only.stored_bytes)
                }
                all => TreeNode::parent(
                    name,
                    all.iter()
                        .map(|row| {
                            TreeNode::leaf(
                                words::shorten(&row.name, LONGEST_NAME),
                                row.stored_bytes,
                            )
                        })
                        .collect(),
                ),
            };
            families(kernels.iter())
                .into_iter()
                .map(family_node)
                .collect()
        }
        None => {
            let label = |row: &CodeRow| match (row.placement, row.kind) {
                (Placement::Registered, kind) if kind == Kind::of(&row.target) => {
                    row.target.to_string()
                }
                (placement, kind) => format!(
                    "{} ({}, loaded {})",
                    row.target,
                    form(kind),
                    loaded(placement)
                ),
            };
            file.code
                .iter()
                .map(|row| TreeNode::leaf(label(row), row.bytes))
                .collect::<Vec<_>>()
        }
    };
    let shown: u64 = children.iter().map(|child| child.bytes).sum();
    children.push(TreeNode::leaf(
        "other GPU data",
        file.bytes
            .saturating_sub(file.host_bytes)
            .saturating_sub(shown),
    ));
    children.push(TreeNode::leaf("CPU code and data", file.host_bytes));
    TreeNode::parent(&file.name, children)
}

impl Report for Listing {
    kernfit_report::has_findings!();

    fn document(&self) -> Document {
        document(self)
    }
}

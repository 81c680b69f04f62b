//! Long lists, cut to their first rows.

use kernfit_report::{Document, Table, words};

/// The rows that a list shows without `--all`.
const MOST_ROWS: usize = 20;

/// The start of `items` that is shown, which is all of them under `--all`.
pub(crate) fn shown<T>(items: &[T], all: bool) -> &[T] {
    match all {
        true => items,
        false => &items[..items.len().min(MOST_ROWS)],
    }
}

/// Names are cut like lists, and are whole under `--all`.
pub(crate) fn shorten(name: &str, longest: usize, all: bool) -> String {
    words::shorten(name, if all { usize::MAX } else { longest })
}

pub(crate) fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

/// Says how many of `items` are not [`shown`], if any.
pub(crate) fn add_remainder<T>(document: &mut Document, items: &[T], all: bool) {
    let hidden = items.len() - shown(items, all).len();
    if hidden > 0 {
        let more = words::number(hidden);
        document.paragraph(format!("And {more} more; --all shows them."));
    }
}

/// Adds a table with a row for each of `items` that is [`shown`].
pub(crate) fn add_table<T, const COLUMNS: usize>(
    document: &mut Document,
    titles: [&str; COLUMNS],
    items: &[T],
    all: bool,
    row: impl Fn(&T) -> [String; COLUMNS],
) {
    let mut table = Table::new(titles);
    for item in shown(items, all) {
        table.row(row(item).map(kernfit_report::Cell::new));
    }
    document.table(table);
    add_remainder(document, items, all);
}

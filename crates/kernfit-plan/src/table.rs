//! The data tables that are compiled into this crate.

/// The rows below the heading of a tab-separated table. Tests load every table.
pub(crate) fn rows<const COLUMNS: usize>(
    table: &'static str,
) -> impl Iterator<Item = [&'static str; COLUMNS]> {
    table.lines().skip(1).map(|line| {
        let cells: Vec<_> = line.split('\t').collect();
        cells.try_into().expect("a built-in row has every column")
    })
}

/// Whether a cell of names with spaces between them has `name`.
pub(crate) fn has(cell: &str, name: &str) -> bool {
    cell.split(' ').any(|each| each == name)
}

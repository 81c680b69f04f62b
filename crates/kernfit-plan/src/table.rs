//! The data tables that are compiled into this crate.

pub(crate) use kernfit_target::table::rows;

/// Whether a cell of names with spaces between them has `name`.
pub(crate) fn has(cell: &str, name: &str) -> bool {
    cell.split(' ').any(|each| each == name)
}

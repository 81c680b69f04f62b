//! Functions that no configuration calls, and kernels that no trace launches.
//!
//! Internal to kernfit: this interface may change in any release.

pub mod functions;
pub mod kernels;

/// The rows that a table shows without `--all`.
const MOST_ROWS: usize = 20;

/// Adds `table`, cut to its first rows unless `all` are wanted.
fn add_table(document: &mut kernfit_report::Document, mut table: kernfit_report::Table, all: bool) {
    let hidden = if all {
        0
    } else {
        table.rows.len().saturating_sub(MOST_ROWS)
    };
    table.rows.truncate(table.rows.len() - hidden);
    document.table(table);
    if hidden > 0 {
        let more = kernfit_report::words::number(hidden);
        document.paragraph(format!("And {more} more; --all shows them."));
    }
}

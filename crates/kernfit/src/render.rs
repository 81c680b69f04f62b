//! A report in each of its forms.

use kernfit_report::{Report, html, markdown, sarif, text};
use serde::Deserialize;

/// The form of a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// For a terminal
    #[default]
    Text,
    /// For a program; `kernfit schema` prints its schema
    Json,
    /// For a README or a pull request
    #[value(alias = "md")]
    Markdown,
    /// One page that needs no other file
    Html,
    /// The findings alone, for a code scanner
    Sarif,
}

/// What the program prints for `report` when its output goes to a file.
pub fn render(report: &impl Report, format: Format) -> String {
    let rendered = with_colours(report, format, text::USUAL_WIDTH);
    match format {
        Format::Text => anstream::adapter::strip_str(&rendered).to_string(),
        _ => rendered,
    }
}

pub(crate) fn with_colours(report: &impl Report, format: Format, width: usize) -> String {
    match format {
        Format::Text => text::render(&report.document(), width),
        Format::Json => {
            serde_json::to_string_pretty(report).expect("reports have only text as keys") + "\n"
        }
        Format::Markdown => markdown::render(&report.document()),
        Format::Html => html::render(&report.document()),
        Format::Sarif => sarif::render(report.findings(), report.subject_path()),
    }
}

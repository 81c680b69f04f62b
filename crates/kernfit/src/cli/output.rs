//! Printing reports, notices and errors.

use std::io::{self, IsTerminal, Write};

use kernfit_report::{
    Finding, Report, SCHEMA, Severity, rules, text::USUAL_WIDTH, words::printable,
};

use crate::{Error, ErrorKind, Format, error::Classify, render::with_colours};

/// Long lines are hard to read, however wide the terminal.
const WIDEST: usize = 120;
pub const BAD_USAGE: u8 = 2;

/// A command's options, and the form of its report.
#[derive(clap::Args)]
#[group(skip)]
pub struct Reported<T: clap::Args> {
    #[command(flatten)]
    pub options: T,
    /// The form of the report
    #[arg(long, value_enum, default_value = "text", ignore_case = true, help_heading = None)]
    pub format: Format,
}

/// Prints `report`, and returns its exit status.
pub fn report(report: &impl Report, format: Format) -> Result<u8, Error> {
    print(&with_colours(report, format, width()))?;
    // A report that goes to a file would otherwise leave exit status 2 unexplained.
    if format != Format::Text || !io::stdout().is_terminal() {
        let unreadable = report
            .findings()
            .iter()
            .filter(|finding| finding.is(rules::UNREADABLE_INPUT));
        unreadable.for_each(|finding| say(&finding.message));
    }
    Ok(report.status())
}

/// Prints what `--emit` asked for. The findings that a reader of it should know go to standard error.
pub fn emitted(report: &impl Report, text: Option<&str>) -> Result<u8, Error> {
    const TELLING_NOTES: [rules::Rule; 4] = [
        rules::ASSUMED_SPELLING,
        rules::GENERIC_TARGET,
        rules::OLDER_TARGET,
        rules::DECLARED_BUILD,
    ];
    let is_news = |finding: &&Finding| {
        finding.severity != Severity::Note || TELLING_NOTES.contains(&finding.kind())
    };
    for finding in report.findings().iter().filter(is_news) {
        let sentences = [std::slice::from_ref(&finding.message), &finding.details]
            .concat()
            .join(" ");
        say(&format!(
            "{}[{}]: {sentences} {}",
            finding.severity, finding.rule, finding.fix
        ));
    }
    print(text.unwrap_or_default())?;
    Ok(report.status())
}

/// A line on standard error. With that closed there is nowhere left to complain.
pub fn say(text: &str) {
    let lines: Vec<_> = text.lines().map(printable).collect();
    let _ = writeln!(io::stderr(), "kernfit: {}", lines.join("\n"));
}

/// The document that a program gets in the place of a report.
pub fn error_document(error: &Error) {
    let finding = Finding::new(rules::BAD_USAGE, error.to_string(), rules::BAD_USAGE.fix);
    let document = serde_json::json!({"schema": SCHEMA, "error": error, "findings": [finding], "verdict": null});
    let _ = print(&format!("{document:#}\n"));
}

fn width() -> usize {
    let terminal = terminal_size::terminal_size_of(io::stdout());
    terminal.map_or(USUAL_WIDTH, |(columns, _)| {
        usize::from(columns.0).min(WIDEST)
    })
}

/// Writes to standard output, without colours where they are unwanted. A closed pipe is no error.
pub fn print(text: &str) -> Result<(), Error> {
    let mut stdout = anstream::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.about(ErrorKind::Output, "cannot write to standard output"),
    }
}

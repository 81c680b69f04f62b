//! `--format`, and writing a report.

use std::{
    fs,
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use kernfit_report::{Report, html, markdown, rules, sarif, text, words::printable};

/// Long lines are hard to read, however wide the terminal.
const WIDEST: usize = 120;
const WIDTH_IN_A_PIPE: usize = 100;
/// Linux's own limit.
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    Html,
    /// The findings alone, for a code scanner
    Sarif,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Output {
    /// The form of the report
    #[arg(long, value_enum, default_value = "text", ignore_case = true, help_heading = None)]
    pub format: Format,
}

impl Output {
    /// Prints `report`, and returns its exit status.
    pub fn report(self, report: &impl Report) -> anyhow::Result<u8> {
        print(&match self.format {
            Format::Text => text::render(&report.document(), width()),
            Format::Json => serde_json::to_string_pretty(report)? + "\n",
            Format::Markdown => markdown::render(&report.document()),
            Format::Html => html::render(&report.document()),
            Format::Sarif => sarif::render(report.findings(), report.subject_path()),
        })?;
        // A report that goes to a file would otherwise leave exit status 2 unexplained.
        if self.format != Format::Text || !io::stdout().is_terminal() {
            let unreadable = report
                .findings()
                .iter()
                .filter(|finding| finding.is(rules::UNREADABLE_INPUT));
            for finding in unreadable {
                let _ = writeln!(io::stderr(), "kernfit: {}", printable(&finding.message));
            }
        }
        Ok(report.status())
    }
}

/// How much of a report is shown.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Detail {
    /// Show every finding and row, and not just the telling ones
    #[arg(long, help_heading = None)]
    pub all: bool,
}

fn width() -> usize {
    terminal_size::terminal_size_of(io::stdout()).map_or(WIDTH_IN_A_PIPE, |(columns, _)| {
        usize::from(columns.0).min(WIDEST)
    })
}

/// Writes to standard output, without colours where they are unwanted. A closed pipe is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// The plain file that a write to `path` replaces: a link's target, and not the link.
/// `None` for a device or a FIFO, which is written as it is.
pub fn file_to_replace(path: &Path) -> io::Result<Option<PathBuf>> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Ok(None);
    }
    let mut path = std::path::absolute(path)?;
    // Link by link, since the last may name a file that is still to be made.
    for _ in 0..MOST_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = path.with_file_name("").join(target),
            Err(_) => return Ok(Some(path)),
        }
    }
    Err(io::Error::other("its links go round in a circle"))
}

/// Writes a plain file whole or not at all.
pub fn write_whole(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let write = || -> io::Result<()> {
        let Some(path) = file_to_replace(path)? else {
            return fs::File::options().write(true).open(path)?.write_all(bytes);
        };
        // A plain file, since a temporary one is for its owner's eyes only.
        let create = |path: &Path| fs::File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(path.with_file_name(""), create)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

//! `kernfit catalogue`.

use std::path::PathBuf;

use kernfit_report::words;

use super::{output::print, progress};
use crate::{
    Error,
    commands::{self, CatalogueOptions},
};

/// Teach kernfit more wheels and GPUs, so that it answers about them without a download.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit catalogue add 'ops>=2' --index-url https://example.com/simple
  kernfit catalogue import kernfit.catalogue")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Read releases from your index into your own catalogue
    #[command(
        after_help = "Examples:\n  kernfit catalogue add 'ops>=2' --index-url https://example.com/simple"
    )]
    Add(Box<CatalogueOptions>),
    /// Add another catalogue, such as a later release's, to your own
    #[command(after_help = "Examples:\n  kernfit catalogue import kernfit.catalogue")]
    Import {
        /// The other catalogue
        file: PathBuf,
    },
    /// Write all that this kernfit knows of wheels, GPUs and toolkits to one file
    #[command(after_help = "Examples:\n  kernfit catalogue export team.catalogue")]
    Export {
        /// The file to write
        file: PathBuf,
    },
}

impl Args {
    pub fn run(self) -> Result<u8, Error> {
        let written = match self.action {
            Action::Add(mut options) => progress::shown("reading", |monitor| {
                options.reading.monitor = monitor;
                commands::add_to_catalogue(&options)
            }),
            Action::Import { file } => commands::import_catalogue(&file),
            Action::Export { file } => commands::export_catalogue(&file),
        }?;
        let line = format!(
            "{} has {}.",
            written.path.display(),
            words::count(written.wheels, "wheel")
        );
        print(&(words::printable(&line) + "\n")).map(|()| 0)
    }
}

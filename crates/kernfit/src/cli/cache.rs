//! `kernfit cache`.

use kernfit_report::words;

use super::output::print;
use crate::{Error, commands};

/// Where are the inventories of earlier runs kept? Remove them.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kernfit cache dir
  kernfit cache clean")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the cache's folder
    #[command(after_help = "Examples:\n  kernfit cache dir")]
    Dir,
    /// Remove every inventory from the cache
    #[command(after_help = "Examples:\n  kernfit cache clean")]
    Clean,
}

impl Args {
    pub fn run(self) -> Result<u8, Error> {
        let folder = commands::cache_folder()?;
        let line = match self.action {
            Action::Dir => folder.display().to_string(),
            Action::Clean => {
                let removed = commands::clean_cache()?;
                let (files, bytes) = (
                    words::count(removed.files, "file"),
                    words::bytes(removed.bytes),
                );
                format!("Removed {files} of {bytes} from {}.", folder.display())
            }
        };
        print(&(line + "\n")).map(|()| 0)
    }
}

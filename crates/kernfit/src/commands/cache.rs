use std::io::Write;

use anyhow::Context;
use kernfit_report::words;
use kernfit_scan::Cache;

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
    pub fn run(self) -> anyhow::Result<u8> {
        let cache = Cache::of_user()
            .context("there is no cache, because neither KERNFIT_CACHE_DIR nor HOME is set")?;
        let folder = cache.folder().display();
        let line = match self.action {
            Action::Dir => folder.to_string(),
            Action::Clean => {
                let (files, bytes) = cache.clean().with_context(|| folder.to_string())?;
                format!(
                    "Removed {} of {} from {folder}.",
                    words::count(files, "file"),
                    words::bytes(bytes)
                )
            }
        };
        // A closed pipe ends the program quietly.
        let _ = writeln!(std::io::stdout(), "{line}");
        Ok(0)
    }
}

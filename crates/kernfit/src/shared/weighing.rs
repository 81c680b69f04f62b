//! The flags that decide how findings are weighed: the configuration, and `--strict`.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::Context;
use kernfit_config::{Config, Policy};
use kernfit_target::Gpu;

/// Which configuration is used.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ConfigArgs {
    /// The configuration [default: the nearest kernfit.toml, or pyproject.toml with [tool.kernfit]]
    #[arg(long, value_name = "FILE", help_heading = None)]
    config: Option<PathBuf>,
    /// Look for no configuration
    #[arg(long, conflicts_with = "config", help_heading = None)]
    no_config: bool,
}

impl ConfigArgs {
    pub fn read(&self) -> anyhow::Result<Config> {
        self.read_near(&env::current_dir().context("the current folder")?)
    }

    /// Like [`Self::read`], but the search starts in `folder`.
    pub fn read_near(&self, folder: &Path) -> anyhow::Result<Config> {
        Ok(match &self.config {
            Some(path) => Config::load(path)?,
            None if self.no_config => Config::default(),
            None => Config::find(folder)?,
        })
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct Weighing {
    /// Make warnings errors
    #[arg(long, help_heading = None)]
    pub strict: bool,
    #[command(flatten)]
    pub config: ConfigArgs,
}

impl Weighing {
    /// For a command that has read the configuration already.
    pub fn policy(&self, config: &Config, gpus: &[Gpu]) -> Policy {
        Policy::new(config, gpus, self.strict)
    }

    /// For a command that takes nothing from the configuration but its allowances.
    pub fn read_policy(&self) -> anyhow::Result<Policy> {
        Ok(self.policy(&self.config.read()?, &[]))
    }
}

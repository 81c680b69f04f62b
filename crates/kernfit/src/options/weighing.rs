//! The options that decide how findings are weighed: the configuration, and `--strict`.

use std::{
    env,
    path::{Path, PathBuf},
};

use kernfit_config::{Config, Policy};
use kernfit_target::Gpu;

use crate::{Error, ErrorKind, error::Classify};

/// Which configuration is used.
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Configuration {
    /// The configuration [default: the nearest kernfit.toml, or pyproject.toml with [tool.kernfit]]
    #[arg(long, value_name = "FILE", help_heading = None)]
    pub config: Option<PathBuf>,
    /// Look for no configuration
    #[arg(long, conflicts_with = "config", help_heading = None)]
    pub no_config: bool,
}

impl Configuration {
    pub(crate) fn read(&self) -> Result<Config, Error> {
        self.read_near(&env::current_dir().about(ErrorKind::Config, "the current folder")?)
    }

    /// Like [`Self::read`], but the search starts in `folder`.
    pub(crate) fn read_near(&self, folder: &Path) -> Result<Config, Error> {
        let config = match &self.config {
            Some(path) => Config::load(path),
            None if self.no_config => Ok(Config::default()),
            None => Config::find(folder),
        };
        config.of_kind(ErrorKind::Config)
    }
}

/// How findings are weighed.
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Weighing {
    /// Make warnings errors
    #[arg(long, help_heading = None)]
    pub strict: bool,
    /// Where the allowances come from
    #[command(flatten)]
    #[serde(flatten)]
    pub configuration: Configuration,
}

impl Weighing {
    /// For a command that has read the configuration already.
    pub(crate) fn policy(&self, config: &Config, gpus: &[Gpu]) -> Policy {
        Policy::new(config, gpus, self.strict)
    }

    /// For a command that takes nothing from the configuration but its allowances.
    pub(crate) fn read_policy(&self) -> Result<Policy, Error> {
        Ok(self.policy(&self.configuration.read()?, &[]))
    }
}

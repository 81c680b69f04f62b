//! The options that decide what a target list means.

use kernfit_config::Config;
use kernfit_target::{
    Toolkits,
    list::{Dialect, TargetList},
};

use super::parsed::parsed;
use crate::{Error, ErrorKind, error::Classify};

/// What decides the meaning of a target list.
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Building {
    /// The CUDA or ROCm release that builds: 12.8, rocm6.4, or one of each
    #[arg(long, value_name = "VERSION", help_heading = None)]
    pub toolkit: Option<Toolkits>,
    /// Who reads the list, where that decides what it means: torch, torch-cmake, cmake or nvcc
    #[arg(long, value_name = "DIALECT", help_heading = None)]
    #[serde(deserialize_with = "parsed")]
    pub dialect: Option<Dialect>,
}

impl Building {
    /// Puts these options and `given` in the place of `config`'s own, and reads the list.
    pub(crate) fn list(
        &self,
        given: Option<&str>,
        config: &mut Config,
    ) -> Result<Option<TargetList>, Error> {
        let build = &mut config.build;
        if let Some(given) = given {
            build.forget_lists();
            (build.targets, build.dialect) = (Some(given.to_owned()), None);
        }
        build.dialect = self.dialect.or(build.dialect);
        build.toolkits = self.toolkit.unwrap_or_default().or(build.toolkits);
        build.list().about(ErrorKind::Usage, "the target list")
    }
}

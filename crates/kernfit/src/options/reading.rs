//! The options that decide how inputs are read.

use std::{path::PathBuf, sync::Arc};

use kernfit_catalogue::Reader;
use kernfit_model::Inventory;
use kernfit_packaging::{Inputs, Installer, Options};
use kernfit_scan::Depth;
use kernfit_target::{Gpu, Vendor};

use super::parsed;
use crate::{Error, Monitor};

const HEADING: &str = "Inputs";

/// How inputs are read.
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Reading {
    /// The platform to choose wheels for, or the platform or tag to take from an image, such as linux/arm64
    #[arg(long, value_name = "PLATFORM", help_heading = HEADING)]
    pub platform: Option<String>,
    /// The Python version to choose wheels for [default: the active environment's]
    #[arg(long, value_name = "VERSION", help_heading = HEADING)]
    pub python: Option<String>,
    /// Take requirements without their dependencies
    #[arg(long, help_heading = HEADING)]
    pub no_deps: bool,
    /// Leave this package out of the requirements or the lock file; repeatable
    #[arg(long, value_name = "PACKAGE", value_delimiter = ',', help_heading = HEADING)]
    pub skip: Vec<String>,
    /// Take this extra or dependency group of a project or a lock file too; repeatable
    #[arg(long = "extra", value_name = "NAME", value_delimiter = ',', help_heading = HEADING)]
    pub extras: Vec<String>,
    /// Leave this default dependency group of a project or a lock file out; repeatable
    #[arg(long = "no-group", value_name = "NAME", value_delimiter = ',', help_heading = HEADING)]
    pub no_groups: Vec<String>,
    /// Judge the files that this installer would choose: pip or uv [default: uv where the environment or the project is uv's]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    #[serde(deserialize_with = "parsed")]
    pub installer: Option<Installer>,
    /// The index to ask in the place of the installer's own
    #[arg(long, value_name = "URL", help_heading = HEADING)]
    pub index_url: Option<String>,
    /// An index to ask as well; repeatable
    #[arg(long = "extra-index-url", value_name = "URL", help_heading = HEADING)]
    pub extra_index_urls: Vec<String>,
    /// A folder or a page of wheels to look in as well; repeatable
    #[arg(long, value_name = "PLACE", help_heading = HEADING)]
    pub find_links: Vec<String>,
    /// Ask no index, and look only where --find-links says
    #[arg(long, help_heading = HEADING)]
    pub no_index: bool,
    /// Ask this host even without a valid certificate, or over plain HTTP; repeatable
    #[arg(long = "trusted-host", value_name = "HOST", help_heading = HEADING)]
    pub trusted_hosts: Vec<String>,
    /// Never use the network
    #[arg(long, help_heading = HEADING)]
    pub offline: bool,
    /// Read every byte again, with neither the cache nor the catalogue, and keep nothing
    #[arg(long, help_heading = HEADING)]
    pub no_cache: bool,
    /// The Python interpreter whose environment counts as the active one.
    #[arg(skip)]
    pub interpreter: Option<PathBuf>,
    /// The uv program. By default it is that of the variable `UV`, or the one beside this program or on `PATH`.
    #[arg(skip)]
    pub uv: Option<PathBuf>,
    /// Shows how far the reading has come, and cancels it.
    #[arg(skip)]
    #[serde(skip)]
    pub monitor: Monitor,
}

impl Reading {
    pub(crate) fn options(&self, depth: Depth) -> Options {
        let mut options = Options::new(depth);
        options.scan.platform.clone_from(&self.platform);
        options.scan.progress = Arc::clone(&self.monitor.progress);
        options.python.clone_from(&self.python);
        options.skip.clone_from(&self.skip);
        options.extras.clone_from(&self.extras);
        options.without_groups.clone_from(&self.no_groups);
        options.installer = self.installer;
        let no_index = self.no_index.then(String::new);
        for (name, values) in [
            ("index-url", self.index_url.as_slice()),
            ("extra-index-url", &self.extra_index_urls),
            ("find-links", &self.find_links),
            ("no-index", no_index.as_slice()),
            ("trusted-host", &self.trusted_hosts),
        ] {
            options
                .indexes
                .extend(values.iter().map(|value| (name, value.clone())));
        }
        options.interpreter.clone_from(&self.interpreter);
        options.uv.clone_from(&self.uv);
        (options.no_deps, options.offline) = (self.no_deps, self.offline);
        if self.no_cache {
            options.without_cache()
        } else {
            options
        }
    }

    /// The same for a question about `gpus`, whose oldest driver conda's solver has to know.
    pub(crate) fn options_for(&self, depth: Depth, gpus: &[Gpu]) -> Options {
        let mut options = self.options(depth);
        let known = gpus.iter().filter_map(|gpu| gpu.device.newest_cuda()).min();
        if known.is_some()
            || (!gpus.is_empty() && gpus.iter().all(|gpu| gpu.vendor() != Vendor::Nvidia))
        {
            options.cuda_of_driver = Some(known.map(|cuda| cuda.to_string()).unwrap_or_default());
        }
        options
    }

    /// For a verdict, which the catalogue's inventories are enough for.
    pub(crate) fn reader(&self, depth: Depth) -> Reader {
        Reader::new(
            self.options(depth),
            !self.no_cache,
            self.monitor.notify.clone(),
        )
    }

    /// Reads the very files of the input `arguments`, and of the `files` of `-r`.
    pub(crate) fn inputs(
        &self,
        arguments: &[PathBuf],
        files: &[PathBuf],
        depth: Depth,
    ) -> Result<Inputs, Error> {
        let inputs = kernfit_remote::read(arguments, files, &self.options(depth));
        self.monitor.ensure_running().map(|()| inputs)
    }

    /// The same as one inventory, for a command that gives no verdict.
    pub(crate) fn read(
        &self,
        arguments: &[PathBuf],
        files: &[PathBuf],
        depth: Depth,
    ) -> Result<Inventory, Error> {
        Ok(kernfit_model::combine(
            self.inputs(arguments, files, depth)?.parts,
        ))
    }
}

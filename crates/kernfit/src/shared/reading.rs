//! Reading inputs, with a progress bar on a terminal.

use std::{
    path::PathBuf,
    sync::{atomic::Ordering, mpsc},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use kernfit_remote::Options;
use kernfit_scan::{Depth, Inventory, Progress};

/// Also how long a quick read goes without any bar.
const REDRAW: Duration = Duration::from_millis(150);

const HEADING: &str = "Inputs";

/// How inputs are read.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Reading {
    /// The platform to choose wheels for, or the platform or tag to take from an image, such as linux/arm64
    #[arg(long, value_name = "PLATFORM", help_heading = HEADING)]
    platform: Option<String>,
    /// The Python version to choose wheels for [default: the active environment's]
    #[arg(long, value_name = "VERSION", help_heading = HEADING)]
    python: Option<String>,
    /// Take requirements without their dependencies
    #[arg(long, help_heading = HEADING)]
    no_deps: bool,
    /// Leave this package out of the requirements or the lock file; repeatable
    #[arg(long, value_name = "PACKAGE", value_delimiter = ',', help_heading = HEADING)]
    skip: Vec<String>,
    /// Take this extra or dependency group of a lock file too; repeatable
    #[arg(long = "extra", value_name = "NAME", value_delimiter = ',', help_heading = HEADING)]
    extras: Vec<String>,
    /// Never use the network
    #[arg(long, help_heading = HEADING)]
    offline: bool,
    /// Read every byte again, and keep nothing
    #[arg(long, help_heading = HEADING)]
    no_cache: bool,
}

/// The files of `-r`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RequirementFiles {
    /// A requirements file, pylock.toml or uv.lock, as the environment that it would make; repeatable
    #[arg(id = "requirements", short = 'r', long = "requirements", value_name = "FILE", help_heading = HEADING)]
    pub files: Vec<PathBuf>,
}

impl Reading {
    /// What its flags ask for.
    pub fn options(&self, depth: Depth) -> Options {
        let mut options = Options::new(depth);
        options.scan.platform.clone_from(&self.platform);
        options.python.clone_from(&self.python);
        options.skip.clone_from(&self.skip);
        options.extras.clone_from(&self.extras);
        (options.no_deps, options.offline) = (self.no_deps, self.offline);
        if self.no_cache {
            options.without_cache()
        } else {
            options
        }
    }

    /// Reads the input `arguments`, and the `files` of `-r`.
    pub fn read(&self, arguments: &[PathBuf], files: &[PathBuf], depth: Depth) -> Inventory {
        let options = self.options(depth);
        with_progress("reading", &options.scan.progress, || {
            kernfit_remote::read(arguments, files, &options)
        })
    }
}

/// Shows `progress` on standard error while `work` runs.
pub fn with_progress<T>(verb: &'static str, progress: &Progress, work: impl FnOnce() -> T) -> T {
    let (running, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let style = ProgressStyle::with_template(
                "{msg} {bar:32} {decimal_bytes} of {decimal_total_bytes}",
            )
            .expect("the template is valid");
            let bar = ProgressBar::new(0).with_style(style).with_message(verb);
            while finished.recv_timeout(REDRAW) == Err(mpsc::RecvTimeoutError::Timeout) {
                let total = progress.total.load(Ordering::Relaxed);
                bar.set_length(total);
                bar.set_position(progress.done.load(Ordering::Relaxed).min(total));
            }
            bar.finish_and_clear();
        });
        let _running = running;
        work()
    })
}

//! `kernfit build`.

use std::{
    collections::HashSet,
    ffi::{OsStr, OsString},
    path::{self, Path, PathBuf},
};

use kernfit_build::{BuildReport, Built, Job, Orders};
use kernfit_check::{Installer, Question};
use kernfit_model::Inventory;
use kernfit_scan::Depth;

use super::{cache_folder, judged, time::ensure_writable};
use crate::{
    Error, ErrorKind, Monitor,
    error::Classify,
    files::write_whole,
    options::{Fleet, Reading, Weighing, none_here},
};

/// The options of [`build`].
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct BuildOptions {
    /// The command that builds, as you would run it without kernfit
    #[arg(last = true, value_name = "COMMAND", required = true)]
    pub command: Vec<OsString>,
    /// Compile only a sample, and say what the whole build would keep and take
    #[arg(long)]
    pub dry_run: bool,
    /// Where the project's list leaves a GPU without code, compile for that GPU too
    #[arg(long)]
    pub add_targets: bool,
    /// Build even with a toolchain that cannot work
    #[arg(long)]
    pub ignore_toolchain: bool,
    /// Keep the measurements as a record, for `kernfit time --log`
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    pub save: Option<PathBuf>,
    /// The words that start the kernfit program, which stands before each compiler. If there are none, it is `kernfit` on `PATH`.
    #[arg(skip)]
    pub program: Vec<OsString>,
    /// Whether the monitor is also told how far the build is.
    #[arg(skip)]
    pub shows_progress: bool,
    /// Is told what cannot wait for the report.
    #[arg(skip)]
    pub monitor: Monitor,
    /// How the findings are weighed
    #[command(flatten)]
    pub weighing: Weighing,
    /// The GPUs
    #[command(flatten)]
    pub fleet: Fleet,
}

/// Runs a build for the GPUs only, and checks what it made. The build's output goes to standard error.
pub fn build(options: &BuildOptions) -> Result<BuildReport, Error> {
    let fleet = &options.fleet;
    let mut config = fleet.narrow_config(options.weighing.configuration.read()?)?;
    let mut gpus = fleet.whole(&config)?;
    if gpus.is_empty() {
        let found = fleet.local()?;
        if found.gpus.is_empty() {
            return Err(none_here(&found));
        }
        gpus = found.gpus;
    }
    let gpus = Vec::from_iter(gpus.into_iter().map(kernfit_target::Gpu::mended));
    options
        .save
        .iter()
        .try_for_each(|path| ensure_writable(path))?;
    let program = Some(options.program.clone()).filter(|words| !words.is_empty());
    let launcher = ["time", "--launcher", "--"].map(OsString::from).to_vec();
    let with_components = config
        .path
        .as_ref()
        .filter(|_| !config.components.is_empty());
    let say = |notice: &str| {
        options
            .monitor
            .notify
            .iter()
            .for_each(|notify| notify(notice))
    };
    let job = Job {
        command: &options.command,
        orders: Orders {
            gpus: gpus.clone(),
            config: with_components.and_then(|path| path::absolute(path).ok()),
            adds_targets: options.add_targets,
            ignores_toolchain: options.ignore_toolchain,
            is_dry_run: options.dry_run,
        },
        launcher: [program.unwrap_or(vec!["kernfit".into()]), launcher].concat(),
        cache: cache_folder()
            .ok()
            .map(|folder| folder.join(kernfit_scan::BUILDS)),
        shows_progress: options.shows_progress,
        say: &say,
    };
    let mut built = kernfit_build::run(&job).of_kind(ErrorKind::Usage)?;
    if let Some(path) = &options.save {
        let record = std::mem::take(&mut built.evidence).join(None);
        // The report of a long build is worth more than its record.
        if let Err(error) = write_whole(path, record.to_line().as_bytes()) {
            say(&error.to_string());
        }
    }
    // The list and the budget are for the full build.
    config.build.forget_lists();
    config.budget = Default::default();
    let policy = options.weighing.policy(&config, &gpus);
    let (made, parts) = with_gpu_code(&built)?;
    if !made.is_empty() {
        let question = Question {
            gpus,
            config,
            ..Question::default()
        };
        let checked = judged(&kernfit_model::stacks(parts), &question, None, |_| {
            Installer::default()
        });
        built.report.add_check(made, policy.applied_to(checked));
    }
    Ok(policy.applied_to(built.report))
}

/// The wheels that hold a file which was linked, or else those files themselves.
fn with_gpu_code(built: &Built) -> Result<(Vec<String>, Vec<Inventory>), Error> {
    let name = |path: &Path| path.file_name().map(OsStr::to_owned);
    let linked: HashSet<_> = built.linked.iter().map(|path| name(path)).collect();
    let reading = Reading {
        no_deps: true,
        ..Reading::default()
    };
    let (mut made, mut parts) = (Vec::new(), Vec::new());
    for paths in [&built.wheels, &built.linked]
        .into_iter()
        .filter(|_| built.report.has_built())
    {
        for path in paths {
            let read = reading.inputs(std::slice::from_ref(path), &[], Depth::Verdict)?;
            let with_code = read
                .parts
                .iter()
                .flat_map(Inventory::files)
                .filter(|file| !file.code.units.is_empty());
            let names = Vec::from_iter(with_code.map(|file| name(file.name().as_ref())));
            // `pip wheel` also writes the wheels that it only downloaded. Off Linux, no link is seen.
            if names
                .iter()
                .any(|name| linked.is_empty() || linked.contains(name))
            {
                made.push(path.display().to_string());
                parts.extend(read.parts);
            }
        }
        if !made.is_empty() {
            break;
        }
    }
    Ok((made, parts))
}

//! A whole build, from its start to its report.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
    time::{Duration, SystemTime},
};

use kernfit_time::{Evidence, run::Watch};
use tempfile::TempDir;

use crate::{
    BuildReport, Error, Orders, about, caches, fitness,
    folder::{self, Event, Folder},
    hook, outputs, progress, rehearsal,
};

/// A build to run.
pub struct Job<'a> {
    /// The program that builds, with its arguments.
    pub command: &'a [OsString],
    /// What is asked of it.
    pub orders: Orders,
    /// The words before a compiler's own that make the launcher run it.
    pub launcher: Vec<OsString>,
    /// Where the installers' separate caches are kept. Without it they last for this build only.
    pub cache: Option<PathBuf>,
    /// Whether to say how far it is.
    pub shows_progress: bool,
    /// Takes each sentence that cannot wait for the report.
    pub say: &'a (dyn Fn(&str) + Sync),
}

/// A build that has ended.
pub struct Built {
    /// What happened, so far without the check of what it made.
    pub report: BuildReport,
    /// The measurements, as `kernfit time` takes them.
    pub evidence: Evidence,
    /// The wheels that were written while it ran.
    pub wheels: Vec<PathBuf>,
    /// The files that it linked.
    pub linked: Vec<PathBuf>,
    /// Some of those last only as long as this.
    _folder: TempDir,
}

/// Runs the build, with its output on standard error.
pub fn run(job: &Job<'_>) -> Result<Built, Error> {
    let Job {
        command, orders, ..
    } = job;
    let mut watch = Watch::new(command, None)?;
    let temporary = about(env::temp_dir(), TempDir::with_prefix("kernfit-build-"))?;
    let folder = Folder(temporary.path().to_owned());
    let unfit = fitness::before_the_start(Path::new(&command[0]), &orders.gpus);
    if let Some(said) = unfit.filter(|_| !orders.ignores_toolchain) {
        return Ok(Built {
            report: BuildReport::new(orders, &[Event::Refused(said)], None, ""),
            evidence: Evidence::default(),
            wheels: Vec::new(),
            linked: Vec::new(),
            _folder: temporary,
        });
    }
    folder.write_orders(orders)?;
    watch.command.env(folder::VARIABLE, &folder.0);
    hook::attach(
        &mut watch.command,
        &folder,
        &job.launcher,
        orders.is_dry_run,
    )?;
    let lasting = job.cache.as_ref().filter(|_| !orders.is_dry_run);
    let caches = caches::separate(
        &mut watch.command,
        command,
        orders,
        lasting.unwrap_or(&folder.0),
    )?;
    let log = folder.0.join("output");
    if orders.is_dry_run {
        rehearsal::ensure_only_builds(command)?;
        // Its links are bound to fail, and their errors would only alarm.
        let files = File::create(&log).and_then(|file| Ok((file.try_clone()?, file)));
        let (stdout, stderr) = about(&log, files)?;
        watch.command.stdout(stdout).stderr(stderr);
        watch
            .command
            .env("MAKEFLAGS", hook::extended("MAKEFLAGS", " ", "-k"));
    }
    // A file system's clock is coarser than this one.
    let since = SystemTime::now() - Duration::from_millis(20);
    let (running, ended) = mpsc::channel();
    let ran = thread::scope(|scope| {
        let (folder, shows_progress, say) = (&folder, job.shows_progress, job.say);
        scope.spawn(move || progress::follow(folder, &ended, shows_progress, say));
        let _running = running;
        watch.run()
    });
    let events = folder.events();
    rehearsal::clean_up(&events);
    let (_, evidence) = ran?;
    let output = fs::read(log).unwrap_or_default();
    let (wheels, linked) = outputs::made(&events, command, &caches, since);
    Ok(Built {
        report: BuildReport::new(
            orders,
            &events,
            evidence.build(),
            &String::from_utf8_lossy(&output),
        ),
        evidence,
        wheels,
        linked,
        _folder: temporary,
    })
}

//! `check --try`: the only place where anything of an input is run.

use std::{
    env, fs, io,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use kernfit_model::{Attempt, Trial};
use kernfit_report::words;
use kernfit_scan::{Progress, host_paths::on_disk};
use kernfit_target::{
    Gpu,
    libraries::{LibraryFile, LibraryRole},
};
use lazy_regex::regex;

const SCRIPT: &str = include_str!("trial.py");
const PAUSE: Duration = Duration::from_millis(20);
const LONGEST_MESSAGE: usize = 400;
/// A file may lack thousands of symbols.
const MOST_COMPLAINTS: usize = 50;

/// An environment's interpreter, and how it is run.
pub struct Python<'a> {
    /// The program.
    pub program: PathBuf,
    /// The folder at which the paths of an attempt begin.
    pub root: &'a Path,
    /// How long one package may take.
    pub limit: Duration,
    /// Where a cancellation shows.
    pub progress: &'a Progress,
}

/// The interpreter of the environment in `prefix`.
pub fn interpreter_in(prefix: &Path) -> Option<PathBuf> {
    let programs = ["bin/python", "Scripts/python.exe", "python.exe"].map(|name| prefix.join(name));
    programs.into_iter().find(|program| program.is_file())
}

impl Python<'_> {
    /// Loads one package in a process of its own. `gpu` is the one that the attempt was made for.
    pub fn try_loading(&self, attempt: &Attempt, gpu: &Gpu) -> io::Result<Trial> {
        let folder = tempfile::tempdir()?;
        let [question, answer, log] =
            ["attempt.json", "trial.json", "log"].map(|name| folder.path().join(name));
        let mut asked = serde_json::to_value(self.placed(attempt.clone())?)?;
        asked["vendor"] = gpu.vendor().to_string().into();
        fs::write(&question, asked.to_string())?;
        // The empty folder keeps the user's own files from being imported in a package's place.
        let mut command = self.command()?;
        command
            .args([&question, &answer])
            .current_dir(folder.path());
        let mut child = command.stderr(fs::File::create(&log)?).spawn()?;
        let (started, package) = (Instant::now(), attempt.package.clone());
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if started.elapsed() > self.limit || self.progress.pause(PAUSE).is_err() {
                child.kill()?;
                child.wait()?;
                let error = Some(format!(
                    "it did not load within {}",
                    words::count(self.limit.as_secs() as usize, "second")
                ));
                return Ok(Trial {
                    package,
                    error,
                    ran_out_of_time: true,
                    ..Trial::default()
                });
            }
        };
        let trial = match fs::read(&answer) {
            Ok(json) => serde_json::from_slice(&json)?,
            Err(_) => {
                let said = kernfit_archive::text(&fs::read(&log)?);
                let last = said
                    .lines()
                    .rfind(|line| !line.trim().is_empty())
                    .unwrap_or_default();
                Trial {
                    error: Some(format!("Python ended with {status}. {last}")),
                    ..Trial::default()
                }
            }
        };
        Ok(settled(Trial { package, ..trial }, gpu))
    }

    /// As in a shell in which the environment is the active one.
    fn command(&self) -> io::Result<Command> {
        let program = path::absolute(&self.program)?;
        let mut command = Command::new(&program);
        let searched = env::var_os("PATH").unwrap_or_default();
        let folders = program
            .parent()
            .map(Path::to_owned)
            .into_iter()
            .chain(env::split_paths(&searched));
        command.env("PATH", env::join_paths(folders).map_err(io::Error::other)?);
        let mut prefixes = program.ancestors().take(3);
        if let Some(prefix) = prefixes.find(|prefix| prefix.join("conda-meta").is_dir()) {
            command.env("CONDA_PREFIX", prefix);
        }
        // Compiled Python goes where the user has said, and never into the environment.
        command.args(env::var_os("PYTHONPYCACHEPREFIX").is_none().then_some("-B"));
        command
            .args(["-c", SCRIPT])
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        Ok(command)
    }

    fn placed(&self, mut attempt: Attempt) -> io::Result<Attempt> {
        let root = path::absolute(self.root)?;
        let of_openings = attempt
            .openings
            .iter_mut()
            .flat_map(|one| one.folders.iter_mut().chain([&mut one.opener]));
        let of_kernels = attempt.kernels.iter_mut().map(|(path, _)| path);
        for path in attempt
            .files
            .iter_mut()
            .chain(&mut attempt.fetched)
            .chain(of_openings)
            .chain(of_kernels)
        {
            *path = root.join(on_disk(path)).to_string_lossy().into_owned();
        }
        Ok(attempt)
    }
}

/// A machine without the GPU shows nothing about what needs the GPU or its driver.
fn settled(mut trial: Trial, gpu: &Gpu) -> Trial {
    let lacks_the_driver = |complaint: &String| {
        let absent = complaint
            .split_once(": cannot open")
            .and_then(|(name, _)| LibraryFile::parse(name));
        (!gpu.is_local || gpu.fault.is_some())
            && absent.is_some_and(|file| file.library.role == LibraryRole::Driver)
    };
    let no_gpu = regex!(
        r"(?i)no[ _]?device|no (cuda|hip|nvidia|gpu)|InsufficientDriver|driver version is insufficient|libcuda\.so|nvml|active drivers|ensure .{0,12}driver|cuda device is"
    );
    let of_the_driver: Vec<_> = trial
        .complaints
        .extract_if(.., |one| lacks_the_driver(one))
        .collect();
    let lacks_the_gpu = (!gpu.is_local || gpu.fault.is_some())
        && trial.error.iter().any(|error| no_gpu.is_match(error));
    trial.loaded = match trial.complaints.is_empty() {
        true if lacks_the_gpu || !of_the_driver.is_empty() => None,
        true => Some(trial.error.is_none()),
        false => Some(false),
    };
    trial.error = trial.error.or(of_the_driver.into_iter().next());
    trial.complaints.truncate(MOST_COMPLAINTS);
    trial.error = trial
        .error
        .map(|error| words::shorten(error.trim(), LONGEST_MESSAGE));
    trial
}

//! Running `uv pip compile`, so that it never builds anything.

use std::{
    collections::BTreeSet,
    env, fs, io,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::LazyLock,
    time::Duration,
};

use regex_lite::Regex;

use super::{error::ResolveError, locked::Locked, pylock, settings::Resolver, target::Target};
use crate::http::without_secrets;

/// Asks about every platform, and every Python from the target's on.
const UNIVERSAL: &str = "--universal";
const POLL_EVERY: Duration = Duration::from_millis(5);

/// One call of uv.
#[derive(Clone)]
pub(super) struct Question<'a> {
    pub resolver: &'a Resolver,
    pub target: &'a Target,
    pub requirements: Vec<String>,
    pub constraints: Vec<String>,
    pub excluded: BTreeSet<String>,
    pub no_deps: bool,
}

/// What uv found.
pub(super) struct Solution {
    pub packages: Vec<Locked>,
    /// The packages of which it passed over a release without choosing it.
    pub passed_over: BTreeSet<String>,
}

/// The one that `UV` names, or that is installed beside this program, or else the one on `PATH`.
fn program() -> PathBuf {
    let name = format!("uv{}", env::consts::EXE_SUFFIX);
    let beside =
        || Some(env::current_exe().ok()?.with_file_name(&name)).filter(|path| path.is_file());
    env::var_os("UV")
        .map(PathBuf::from)
        .or_else(beside)
        .unwrap_or_else(|| name.into())
}

/// Any interpreter will do, since nothing is built. Without one, uv spends seconds on looking for
/// the very version that is asked about.
fn any_python() -> Option<PathBuf> {
    let folders = env::split_paths(&env::var_os("PATH")?).collect::<Vec<_>>();
    let mut programs = folders.iter().map(|folder| folder.join("python3"));
    programs.find(|program| program.is_file())
}

fn failed(error: io::Error) -> ResolveError {
    ResolveError::Failed(error.to_string())
}

impl Question<'_> {
    fn run(&self, flag: &str) -> Result<Output, ResolveError> {
        let folder = tempfile::tempdir().map_err(failed)?;
        let file = |name: &str, lines: Vec<&str>| {
            let path = folder.path().join(name);
            fs::write(&path, lines.join("\n"))
                .map(|()| path)
                .map_err(failed)
        };
        let (pre, settings): (Vec<_>, Vec<_>) = self
            .resolver
            .index_settings
            .iter()
            .partition(|line| *line == "--pre");
        let requirements = settings
            .into_iter()
            .chain(&self.requirements)
            .map(String::as_str);
        let mut uv = Command::new(self.resolver.uv.clone().unwrap_or_else(program));
        uv.args([
            "pip",
            "compile",
            "--only-binary",
            ":all:",
            "--format",
            "pylock.toml",
            flag,
        ])
        .args([
            "--no-header",
            "--no-python-downloads",
            "--no-progress",
            "--color",
            "never",
        ])
        .args(["--python-version", &self.target.python()])
        .args((flag != UNIVERSAL).then(|| format!("--python-platform={}", self.target.platform())))
        .arg(file("requirements.in", requirements.collect())?)
        .args(self.no_deps.then_some("--no-deps"))
        .args(self.resolver.offline.then_some("--offline"))
        .args(pre.first().map(|_| "--prerelease=allow"))
        .env_remove("RUST_LOG")
        .stdin(Stdio::null());
        if self.target.is_free_threaded() {
            uv.arg(format!("--python={}t", self.target.python()));
        } else if let Some(interpreter) = &self.resolver.interpreter {
            uv.arg("--python").arg(interpreter);
        } else if let Some(interpreter) = any_python() {
            uv.arg("--python").arg(interpreter);
        }
        if self.resolver.is_impatient {
            uv.envs([("UV_HTTP_RETRIES", "0"), ("UV_HTTP_TIMEOUT", "10")]);
        }
        if !self.constraints.is_empty() {
            uv.arg("--constraints").arg(file(
                "constraints.txt",
                self.constraints.iter().map(String::as_str).collect(),
            )?);
        }
        if !self.excluded.is_empty() {
            uv.arg("--excludes").arg(file(
                "excludes.txt",
                self.excluded.iter().map(String::as_str).collect(),
            )?);
        }
        if let Some(index) = &self.resolver.index {
            // Other users of the machine can see a command line, and the address may hold a login.
            let users = env::var("UV_INDEX").unwrap_or_default();
            uv.env("UV_INDEX", format!("{index} {users}").trim());
        }
        self.output_of(uv, folder.path())
    }

    /// uv writes to files in `folder`, so that no full pipe holds it up while it is waited for.
    fn output_of(&self, mut uv: Command, folder: &Path) -> Result<Output, ResolveError> {
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.join(name));
        uv.stdout(fs::File::create(&stdout).map_err(failed)?);
        uv.stderr(fs::File::create(&stderr).map_err(failed)?);
        let mut child = uv.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ResolveError::UvMissing,
            _ => failed(error),
        })?;
        loop {
            if let Some(status) = child.try_wait().map_err(failed)? {
                return Ok(Output {
                    status,
                    stdout: fs::read(stdout).map_err(failed)?,
                    stderr: fs::read(stderr).map_err(failed)?,
                });
            }
            if let Err(cancelled) = self.resolver.progress.pause(POLL_EVERY) {
                let _ = child.kill().and_then(|()| child.wait());
                return Err(failed(cancelled));
            }
        }
    }

    /// A `no-binary` setting of the user's outranks `--only-binary`, and uv would then build.
    pub fn ensure_builds_nothing(&self) -> Result<(), ResolveError> {
        let settings = self.run("--show-settings")?.stdout;
        if String::from_utf8_lossy(&settings).contains("no_binary: Packages") {
            return Err(ResolveError::Failed(
                "its settings have `no-binary`, with which it would build packages from source, and kernfit runs no package's code; set UV_NO_CONFIG=1 for this command".to_owned(),
            ));
        }
        Ok(())
    }

    /// Whether every release that meets `requirement` is for a later Python. Asked about one platform,
    /// uv says of such a release only that it has no wheel.
    pub fn is_for_later_python(&self, requirement: String) -> Result<bool, ResolveError> {
        let alone = Self {
            requirements: vec![requirement],
            constraints: Vec::new(),
            no_deps: true,
            ..self.clone()
        };
        let text = explanation(&String::from_utf8_lossy(&alone.run(UNIVERSAL)?.stderr));
        Ok(text.contains("does not satisfy Python") && blamed(&text).is_empty())
    }

    pub fn ask(&self) -> Result<Solution, ResolveError> {
        let output = self.run("--verbose")?;
        let log = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            let text = explanation(&log);
            let has_no_solution =
                text.starts_with("No solution found") && !text.contains("network was disabled");
            return Err(if has_no_solution {
                ResolveError::NoSolution(text)
            } else {
                ResolveError::Failed(text)
            });
        }
        let lock = String::from_utf8_lossy(&output.stdout);
        Ok(Solution {
            packages: pylock::read(&lock, Path::new(""), self.target, &[])
                .map_err(ResolveError::Failed)?,
            passed_over: passed_over(&log),
        })
    }
}

/// uv's error, on one line and without its log.
fn explanation(log: &str) -> String {
    let is_log = |line: &&str| {
        ["DEBUG", "TRACE", "INFO", "WARN"]
            .iter()
            .any(|level| line.starts_with(level))
    };
    let lines = log.lines().map(str::trim).filter(|line| !is_log(line));
    let error = lines.skip_while(|line| !line.starts_with("error:") && !line.starts_with('×'));
    let words: Vec<_> = error.flat_map(str::split_whitespace).skip(1).collect();
    match words.is_empty() {
        true => "it ended without saying why".to_owned(),
        false => without_secrets(
            &words
                .join(" ")
                .replace(" cause:", ":")
                .replace(" hint:", " Hint:"),
        ),
    }
}

/// uv logs each search for a release, and each choice. Two searches with no choice in between mean
/// that it could not use the first release that it found.
fn passed_over(log: &str) -> BTreeSet<String> {
    static STEP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(Searching for a compatible version of|Selecting:) ([\w.-]+)")
            .expect("the pattern is valid")
    });
    let mut undecided = BTreeSet::new();
    let mut passed_over = BTreeSet::new();
    let steps = log
        .lines()
        .filter(|line| line.contains(" Se"))
        .filter_map(|line| STEP.captures(line));
    for (_, [step, name]) in steps.map(|step| step.extract()) {
        if step.starts_with("Selecting") {
            undecided.remove(name);
        } else if !undecided.insert(name) {
            passed_over.insert(name);
        }
    }
    passed_over
        .into_iter()
        .chain(undecided)
        .map(str::to_owned)
        .collect()
}

/// The packages that an explanation blames for having no wheel.
pub(super) fn blamed(explanation: &str) -> Vec<String> {
    let after_hints = explanation.split("Wheels are required for `").skip(1);
    after_hints.map(kernfit_scan::canonical).collect()
}

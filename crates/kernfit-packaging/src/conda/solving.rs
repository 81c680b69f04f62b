//! `environment.yml`, which the user's own solver turns into packages as a dry run.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use itertools::Itertools;
use kernfit_report::{secrets::without_secrets, words};
use serde::Deserialize;
use serde_json::Value;

use super::{Record, parse_yaml};
use crate::{locked::Locked, options::Options};

const SOLVERS: [&str; 3] = ["micromamba", "mamba", "conda"];
/// Where no driver is stated, any would do.
const ANY_CUDA: &str = "99";
const POLL_EVERY: Duration = Duration::from_millis(10);

/// The parts of the file that bear on its packages. The solver never sees the file itself.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Environment {
    channels: Vec<String>,
    dependencies: Vec<Value>,
}

impl Environment {
    pub fn parse(text: &str) -> Result<Self, String> {
        parse_yaml(text)
    }

    /// The lines under `pip`, as a requirements file.
    pub fn for_pip(&self) -> String {
        let lists = self
            .dependencies
            .iter()
            .filter_map(|item| item.get("pip")?.as_array());
        lists.flatten().filter_map(Value::as_str).join("\n")
    }

    pub fn specs(&self) -> impl Iterator<Item = &str> {
        self.dependencies
            .iter()
            .filter_map(Value::as_str)
            .map(str::trim)
    }

    /// Conda's packages for the platform and the GPU of `options`.
    pub fn solve(&self, platform: &str, options: &Options) -> Result<Vec<Locked>, String> {
        let mut words = self.specs().chain(self.channels.iter().map(String::as_str));
        if let Some(word) = words.find(|word| word.starts_with('-')) {
            return Err(format!(
                "`{}` is not understood: it is no package and no channel",
                without_secrets(word)
            ));
        }
        Ok(self.plan(None, platform, options)?.added)
    }

    /// What the solver would do to the environment at `prefix`, or to make a new one.
    fn plan(
        &self,
        prefix: Option<&Path>,
        platform: &str,
        options: &Options,
    ) -> Result<CondaChange, String> {
        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        let (mut records, removed) =
            self.dry_run(prefix, platform, folder.path(), false, options)?;
        // conda gives the address only of what it would fetch.
        if records.iter().any(|record| record.url.is_empty()) {
            records = self
                .dry_run(prefix, platform, folder.path(), true, options)?
                .0;
        }
        let added = records
            .iter()
            .map(|record| record.locked(Path::new("")))
            .try_collect()?;
        Ok(CondaChange { added, removed })
    }

    fn dry_run(
        &self,
        prefix: Option<&Path>,
        platform: &str,
        folder: &Path,
        is_fresh: bool,
        options: &Options,
    ) -> Result<(Vec<Record>, Vec<String>), String> {
        let program = conda_program().ok_or("its packages are conda's, and none of micromamba, mamba and conda is on PATH. Install one, or give -r a pixi.lock or a conda-lock.yml")?;
        let mut command = Command::new(&program);
        command
            .args([
                prefix.map_or("create", |_| "install"),
                "--dry-run",
                "--json",
                "--yes",
                "--prefix",
            ])
            .arg(prefix.map_or(folder.join("environment"), Path::to_owned));
        for channel in &self.channels {
            match &**channel {
                "nodefaults" => command.arg("--override-channels"),
                channel => command.args(["--channel", channel]),
            };
        }
        command
            .args(options.offline.then_some("--offline"))
            .args(self.specs());
        command.args(
            options
                .python
                .as_ref()
                .filter(|_| prefix.is_none())
                .map(|python| format!("python={python}")),
        );
        command.current_dir(folder).env("CONDA_SUBDIR", platform);
        command.envs(is_fresh.then(|| ("CONDA_PKGS_DIRS", folder.join("packages"))));
        // The choice among builds depends on the driver of the machine that installs.
        if env::var_os("CONDA_OVERRIDE_CUDA").is_none() {
            command.env(
                "CONDA_OVERRIDE_CUDA",
                options.cuda_of_driver.as_deref().unwrap_or(ANY_CUDA),
            );
        }
        let name = program.file_stem().unwrap_or_default().to_string_lossy();
        let [output, errors] = run(&mut command, folder, options)
            .map_err(|error| format!("{name} could not be run: {error}"))?;
        let answer: Value = serde_json::from_str(&output).unwrap_or_default();
        let actions = |kind: &str| {
            answer["actions"][kind]
                .as_array()
                .cloned()
                .unwrap_or_default()
        };
        let (linked, fetched) = (actions("LINK"), actions("FETCH"));
        if linked.is_empty() {
            let problems = answer["solver_problems"].as_array().into_iter().flatten();
            let said = problems
                .chain([&answer["message"]])
                .filter_map(Value::as_str)
                .chain([&*errors]);
            let said = without_secrets(&said.flat_map(str::split_whitespace).join(" "));
            return Err(format!(
                "{name} found no packages for it: {}",
                words::shorten(&said, 600)
            ));
        }
        let record = |link: &Value| {
            Record::deserialize(
                fetched
                    .iter()
                    .find(|one| one["name"] == link["name"])
                    .unwrap_or(link),
            )
        };
        let records: Result<_, _> = linked.iter().map(record).collect();
        let removed = actions("UNLINK")
            .iter()
            .filter_map(|one| Some(one["name"].as_str()?.to_owned()))
            .collect();
        Ok((
            records.map_err(|error| format!("the answer of {name} is not understood: {error}"))?,
            removed,
        ))
    }
}

/// What conda would do to an environment.
pub struct CondaChange {
    /// Only those that may use a GPU have a file.
    pub added: Vec<Locked>,
    /// The names of the packages that go, or are replaced.
    pub removed: Vec<String>,
}

impl CondaChange {
    /// What installing `specs` at `prefix` would do, from the channels that its packages came from.
    pub fn of(prefix: &Path, specs: &[String], options: &Options) -> Result<Self, String> {
        let environment = Environment {
            channels: conda_channels(prefix),
            dependencies: specs.iter().cloned().map(Value::String).collect(),
        };
        let prefix = std::path::absolute(prefix).map_err(|error| error.to_string())?;
        let target = options.target().map_err(|error| error.to_string())?;
        environment.plan(Some(&prefix), target.conda_platform(), options)
    }
}

/// The channels of the packages at `prefix`, the commonest first. One whose address has a secret is left to conda's own settings.
pub fn conda_channels(prefix: &Path) -> Vec<String> {
    let channel = |record: fs::DirEntry| {
        let text = fs::read_to_string(record.path()).ok()?;
        let stated =
            lazy_regex::regex!(r#""channel":\s*"([^"-][^"]*?)(/(noarch|(linux|win|osx)-\w+))?/?""#)
                .captures(&text)?;
        let name = stated[1].trim_start_matches("https://conda.anaconda.org/");
        (without_secrets(name) == name && !name.contains("/t/") && name != "<unknown>")
            .then(|| name.to_owned())
    };
    let records = fs::read_dir(prefix.join("conda-meta"))
        .into_iter()
        .flatten()
        .flatten();
    let counts = records.filter_map(channel).counts().into_iter();
    counts
        .sorted_by_key(|(name, count)| (std::cmp::Reverse(*count), name.clone()))
        .map(|(name, _)| name)
        .collect()
}

/// The user's own conda, mamba or micromamba. A shell that has set conda up has it as a function, and the program in a variable.
pub fn conda_program() -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = |name| {
        env::split_paths(&path)
            .map(move |folder| folder.join(format!("{name}{}", env::consts::EXE_SUFFIX)))
    };
    let named = ["MAMBA_EXE", "CONDA_EXE"]
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from);
    SOLVERS
        .into_iter()
        .flat_map(on_path)
        .chain(named)
        .find(|program| program.is_absolute() && program.is_file())
}

/// Its output and its errors.
fn run(command: &mut Command, folder: &Path, options: &Options) -> io::Result<[String; 2]> {
    let [output, errors] = ["output", "errors"].map(|name| folder.join(name));
    command
        .stdout(fs::File::create(&output)?)
        .stderr(fs::File::create(&errors)?);
    let mut child = command.stdin(Stdio::null()).spawn()?;
    while child.try_wait()?.is_none() {
        if let Err(cancelled) = options.scan.progress.pause(POLL_EVERY) {
            return child.kill().and(child.wait()).and(Err(cancelled));
        }
    }
    Ok([
        kernfit_archive::text(&fs::read(output)?),
        kernfit_archive::text(&fs::read(errors)?),
    ])
}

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
        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        let mut records = self.dry_run(platform, folder.path(), false, options)?;
        // conda gives the address only of what it would fetch.
        if records.iter().any(|record| record.url.is_empty()) {
            records = self.dry_run(platform, folder.path(), true, options)?;
        }
        records
            .iter()
            .map(|record| record.locked(Path::new("")))
            .collect()
    }

    fn dry_run(
        &self,
        platform: &str,
        folder: &Path,
        is_fresh: bool,
        options: &Options,
    ) -> Result<Vec<Record>, String> {
        let program = solver().ok_or("its packages are conda's, and none of micromamba, mamba and conda is on PATH. Install one, or give -r a pixi.lock or a conda-lock.yml")?;
        let mut command = Command::new(&program);
        command
            .args(["create", "--dry-run", "--json", "--yes", "--prefix"])
            .arg(folder.join("environment"));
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
        records.map_err(|error| format!("the answer of {name} is not understood: {error}"))
    }
}

/// A shell that has set conda up has it as a function, and the program in a variable.
fn solver() -> Option<PathBuf> {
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

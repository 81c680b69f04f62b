//! `kernfit init`.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use kernfit_build::Compiled;
use kernfit_config::{Config, Existing, Part, starter};
use kernfit_scan::Depth;
use kernfit_target::{Target, Toolkits};

use crate::{
    Error, ErrorKind,
    files::write_whole,
    options::{Fleet, Reading, none_here},
};

/// The options of [`init`].
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct InitOptions {
    /// A build whose targets become the list: a wheel or library, a compile_commands.json or its folder, or the JSON of `kernfit build --dry-run`
    #[arg(value_name = "PATH")]
    pub inputs: Vec<PathBuf>,
    /// The CUDA or ROCm release that builds: 12.8, rocm6.4, or one of each
    #[arg(long, value_name = "VERSION")]
    pub toolkit: Option<Toolkits>,
    /// The file to write; - is standard output [default: kernfit.toml]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    pub force: bool,
    /// A requirements, project or lock file, as the environment that it would make; repeatable
    #[arg(short, long, value_name = "FILE", help_heading = "Inputs")]
    pub requirements: Vec<PathBuf>,
    /// How the inputs are read
    #[command(flatten)]
    pub reading: Reading,
    /// The GPUs
    #[command(flatten)]
    pub fleet: Fleet,
}

/// A first configuration.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Starter {
    /// Its text.
    pub text: String,
    /// How many GPUs its fleet has.
    pub gpus: usize,
    /// The file that it was written to. `None` for the output `-`.
    pub path: Option<PathBuf>,
}

/// Writes a first `kernfit.toml`, from named GPUs, this machine's, or an existing build.
pub fn init(options: &InitOptions) -> Result<Starter, Error> {
    let fleet = &options.fleet;
    let output = options
        .output
        .clone()
        .unwrap_or_else(|| kernfit_config::FILE_NAME.into());
    if output.exists() && !options.force {
        let message = format!(
            "{} exists; edit it, or add --force to replace it",
            output.display()
        );
        return Err(Error::new(ErrorKind::Output, message));
    }
    let mut existing = existing(options)?;
    for part in &mut existing.parts {
        part.targets = fleet.narrow_list(part.targets.drain(..).collect()).targets;
    }
    existing.parts.retain(|part| !part.targets.is_empty());
    if let (Some(input), []) = (options.inputs.first(), &existing.parts[..]) {
        let kind = fleet
            .vendor
            .map_or("GPU".to_owned(), |vendor| vendor.to_string());
        return Err(Error::usage(format!(
            "{} has no {kind} kernels to take targets from. For a project that is not built, save the report of `kernfit build --dry-run --format json`, and name that file",
            input.display()
        )));
    }
    let mut gpus = fleet.gpus(&Config::default())?.gpus;
    if gpus.is_empty() && existing.parts.is_empty() {
        let found = fleet.local()?;
        if found.gpus.is_empty() {
            return Err(none_here(&found));
        }
        gpus = found.gpus;
    }
    let text = starter(&gpus, &existing, options.toolkit.unwrap_or_default());
    let path = Some(output).filter(|path| path.as_os_str() != "-");
    path.iter()
        .try_for_each(|path| write_whole(path, text.as_bytes()))?;
    Ok(Starter {
        text,
        gpus: gpus.len(),
        path,
    })
}

/// Each source with its targets.
type Compiles = Vec<(String, Vec<Target>)>;

/// `None` unless `input` is or holds a list of compiles.
fn compiles(input: &Path) -> Option<Result<Compiles, String>> {
    #[derive(serde::Deserialize)]
    struct DryRun {
        compiles: Vec<Compiled>,
    }
    let within =
        ["compile_commands.json", "build/compile_commands.json"].map(|name| input.join(name));
    let mut files = within.into_iter().chain([input.to_owned()]);
    let file = files
        .find(|file| file.is_file() && file.extension().is_some_and(|ending| ending == "json"))?;
    let text = kernfit_archive::text(&fs::read(&file).ok()?);
    if text.trim_start().starts_with('[') {
        let all = kernfit_time::logs::commands::parse(&text)
            .map_err(|cause| format!("{}: {cause}", file.display()));
        return Some(all.map(|all| {
            all.into_iter()
                .map(|one| (one.source, one.targets))
                .collect()
        }));
    }
    let compiles = serde_json::from_str::<DryRun>(&text)
        .ok()?
        .compiles
        .into_iter();
    Some(Ok(compiles
        .map(|one| (one.file, one.targets_asked))
        .collect()))
}

fn existing(options: &InitOptions) -> Result<Existing, Error> {
    if let [only] = &options.inputs[..]
        && let Some(compiles) = compiles(only)
    {
        let compiles = compiles.map_err(|cause| Error::new(ErrorKind::Input, cause))?;
        // An installer builds in a folder of its own, so a path begins below the folder that all share.
        let here = env::current_dir().unwrap_or_default();
        let first = compiles
            .first()
            .map_or(Path::new(""), |(file, _)| file.as_ref());
        let mut tops = [&*here].into_iter().chain(first.ancestors().skip(1));
        let top = tops.find(|top| {
            compiles
                .iter()
                .all(|(file, _)| Path::new(file).starts_with(top))
        });
        let part = |(file, targets): &(String, Vec<Target>)| Part {
            name: Path::new(file)
                .strip_prefix(top.unwrap_or(&here))
                .unwrap_or(file.as_ref())
                .to_string_lossy()
                .replace('\\', "/"),
            targets: Target::in_order(targets),
            toolkit: None,
        };
        return Ok(Existing {
            parts: compiles.iter().map(part).collect(),
            are_sources: true,
        });
    }
    let inventory = options
        .reading
        .read(&options.inputs, &options.requirements, Depth::Verdict)?;
    if let Some(problem) = inventory.problem_findings().first() {
        return Err(Error::new(ErrorKind::Input, &problem.message));
    }
    Ok(Existing {
        parts: kernfit_check::shipped_lists(&inventory),
        are_sources: false,
    })
}

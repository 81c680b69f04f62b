//! `kernfit diff`.

use std::path::PathBuf;

use kernfit_check::diff::{DiffReport, Options};
use kernfit_model::{InputKind, Inventory};
use kernfit_packaging::Target;
use kernfit_remote::is_requirement;
use kernfit_report::{Finding, words};
use kernfit_scan::Depth;

use crate::{
    Error,
    options::{Fleet, Reading, Weighing},
};

/// The options of [`diff`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DiffOptions {
    /// The earlier input: a file, folder, URL, requirement, docker://IMAGE or saved inventory
    #[arg(required_unless_present = "requirements")]
    pub old: Option<PathBuf>,
    /// The later one. Files of -r stand for the last one or for both
    #[arg(required_unless_present = "requirements")]
    pub new: Option<PathBuf>,
    /// Unpack all the code, and compare the kernels too
    #[arg(long)]
    pub kernels: bool,
    /// Show every finding and row, and not just the telling ones
    #[arg(long)]
    pub all: bool,
    /// A requirements, project or lock file, as the environment that it would make; repeatable
    #[arg(short, long, value_name = "FILE", help_heading = "Inputs")]
    pub requirements: Vec<PathBuf>,
    /// How the inputs are read
    #[command(flatten)]
    #[serde(flatten)]
    pub reading: Reading,
    /// How the findings are weighed
    #[command(flatten)]
    #[serde(flatten)]
    pub weighing: Weighing,
    /// The GPUs
    #[command(flatten)]
    #[serde(flatten)]
    pub fleet: Fleet,
}

/// Which GPUs, kernels and bytes did the later input lose or gain?
pub fn diff(options: &DiffOptions) -> Result<DiffReport, Error> {
    let config = options
        .fleet
        .narrow_config(options.weighing.configuration.read()?)?;
    let mut gpus = options.fleet.whole(&config)?;
    let has_fleet = !gpus.is_empty();
    if !has_fleet {
        gpus = options
            .fleet
            .narrow(kernfit_target::products::one_per_architecture())?;
    }
    let depth = if options.kernels {
        Depth::Kernels
    } else {
        Depth::Verdict
    };
    let arguments = options
        .old
        .iter()
        .chain(&options.new)
        .map(|path| (vec![path.clone()], Vec::new()));
    let files = options
        .requirements
        .iter()
        .map(|path| (Vec::new(), vec![path.clone()]));
    let Ok(sides) = <[_; 2]>::try_from(Vec::from_iter(arguments.chain(files))) else {
        return Err(Error::usage(
            "diff compares two inputs; give the earlier one, and then the later one",
        ));
    };
    // A requirement is read last, and in the way that the other side turns out to call for.
    let is_named = |(arguments, _): &Side| arguments.iter().any(|path| is_requirement(path));
    let ([mut first, mut second], mut notes) = (sides, Vec::new());
    let is_swapped = is_named(&first) && !is_named(&second);
    if is_swapped {
        std::mem::swap(&mut first, &mut second);
    }
    let first = read(&first, &options.reading, depth, &mut notes)?;
    let reading = match is_named(&second) {
        true => like(&first, &options.reading),
        false => options.reading.clone(),
    };
    let second = read(&second, &reading, depth, &mut notes)?;
    let (old, new) = if is_swapped {
        (second, first)
    } else {
        (first, second)
    };
    let question = Options {
        gpus: &gpus,
        has_fleet,
        kernels: options.kernels,
        all: options.all,
    };
    let mut report = kernfit_check::diff::diff(&old, &new, question);
    notes.dedup();
    report.findings.extend(notes);
    Ok(options.weighing.policy(&config, &gpus).applied_to(report))
}

/// One input, as an argument or as a file of `-r`.
type Side = (Vec<PathBuf>, Vec<PathBuf>);

fn read(
    (arguments, files): &Side,
    reading: &Reading,
    depth: Depth,
    notes: &mut Vec<Finding>,
) -> Result<Inventory, Error> {
    let inputs = reading.inputs(arguments, files, depth)?;
    notes.extend(inputs.notes);
    match <[_; 1]>::try_from(kernfit_model::stacks(inputs.parts)) {
        Ok([stack]) => Ok(stack.inventory),
        Err(stacks) => Err(Error::usage(format!(
            "one side holds {}, and diff compares one image or environment with one; name one of them",
            words::some_of(stacks.iter().map(|stack| &stack.name), 3)
        ))),
    }
}

/// How a requirement is read so that it compares with `other`. Beside a wheel or a file, that is
/// without its dependencies, and for the Python and the platform of that wheel.
fn like(other: &Inventory, reading: &Reading) -> Reading {
    let mut reading = reading.clone();
    let mut kinds = other.inputs.iter().map(|input| input.kind);
    if !kinds.any(|kind| matches!(kind, InputKind::Environment | InputKind::Image)) {
        reading.no_deps = true;
        let files = other.files().map(|file| &file.path);
        let mut paths = other.inputs.iter().map(|input| &input.path).chain(files);
        let (python, platform) = paths
            .find_map(|path| Target::flags_for(path))
            .unwrap_or_default();
        reading.python = reading.python.or(python);
        reading.platform = reading.platform.or(platform);
    }
    reading
}

//! `kernfit support`.

use std::path::{Path, PathBuf};

use kernfit_find::{
    Basis,
    support::{self, Row, SupportForm, SupportReport},
};
use kernfit_model::Stack;
use kernfit_report::words;
use kernfit_scan::Depth;

use crate::{
    Error,
    options::{Fleet, Reading, Weighing, parsed},
};

const USUAL_RELEASES: usize = 3;

/// The options of [`support`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SupportOptions {
    /// Files, folders, URLs, docker://IMAGE, or packages, such as torch, 'vllm>=0.9' or NAME@latest
    #[arg(value_name = "INPUT", required_unless_present = "requirements")]
    pub inputs: Vec<PathBuf>,
    /// Read this many of a package's newest releases [default: all that the catalogue has, or else 3]
    #[arg(long, value_name = "N")]
    pub releases: Option<usize>,
    /// Print the same facts for a machine: wheel-variant, conda, kubernetes or slurm
    #[arg(long, value_name = "FORM", conflicts_with = "format")]
    #[serde(deserialize_with = "parsed")]
    pub emit: Option<SupportForm>,
    /// With --emit slurm, the cluster's nodes, as scontrol show nodes or sinfo prints them; repeatable
    #[arg(long, value_name = "FILE", requires = "emit")]
    pub gpus_from: Vec<PathBuf>,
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
}

/// Which GPUs does each file, or each release of each package, work on, and from which driver?
pub fn support(options: &SupportOptions) -> Result<SupportReport, Error> {
    let policy = options.weighing.read_policy()?;
    let mut fleet = Fleet::default();
    fleet.sources.gpus_from.clone_from(&options.gpus_from);
    let fleet = fleet.whole(&Default::default())?;
    let reading = &options.reading;
    let reader = reading.reader(Depth::Verdict);
    let (mut rows, mut findings, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let mut add_file = |rows: &mut Vec<Row>, arguments: &[PathBuf], files: &[PathBuf]| {
        let inputs = reader.inputs(arguments, files);
        notes.extend(inputs.notes);
        let stacks = kernfit_model::stacks(inputs.parts);
        for Stack {
            name, inventory, ..
        } in &stacks
        {
            findings.extend(inventory.problem_findings());
            if inventory.problems.is_empty() {
                let mut row = Row::of(inventory, Basis::Read);
                if stacks.len() > 1 {
                    (row.name, row.version) = (name.clone(), None);
                }
                rows.push(row);
            }
        }
    };
    for input in &options.inputs {
        match package_named_by(input) {
            Some(requirement) => {
                let may_use_catalogue = options.releases.is_none() && reading.platform.is_none();
                let releases = support::rows_of_releases(
                    requirement,
                    options.releases.unwrap_or(USUAL_RELEASES),
                    may_use_catalogue,
                    &reader,
                );
                reading.monitor.ensure_running()?;
                rows.extend(releases?);
            }
            None => add_file(&mut rows, std::slice::from_ref(input), &[]),
        }
    }
    for file in &options.requirements {
        add_file(&mut rows, &[], std::slice::from_ref(file));
    }
    reading.monitor.ensure_running()?;
    let mut report = SupportReport::new(rows, findings);
    let emit = options.emit.filter(|_| report.findings.is_empty());
    report.emitted = emit
        .map(|form| support::emit(&report.rows, form, &fleet))
        .transpose()?;
    report.findings.extend(notes);
    Ok(policy.applied_to(report))
}

/// An input names a package if it is no file, and cannot be a mistyped one. So a bare name, which
/// no index is to hear of, has to be one that the catalogue has.
fn package_named_by(input: &Path) -> Option<&str> {
    let text = input
        .to_str()
        .filter(|_| input.symlink_metadata().is_err())?;
    let name = text
        .split(['<', '>', '=', '!', '~', '[', '@', ' '])
        .next()?;
    let is_a_name = words::is_a_package(name) && !name.contains('.');
    let is_known = !kernfit_catalogue::releases(&kernfit_model::canonical(name)).is_empty();
    (is_a_name && (name != text || is_known) && !text.contains("://")).then_some(text)
}

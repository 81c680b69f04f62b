//! `kernfit find`.

use kernfit_find::{FindReport, PinFile, Question, installer_of};
use kernfit_host::gpus::Found;
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_scan::Depth;
use kernfit_target::Vendor;

use crate::{
    Error, ErrorKind,
    error::Classify,
    options::{Fleet, Reading, Weighing, none_here, parsed},
};

/// About two sets of PyTorch with all their libraries.
pub(super) const USUAL_MOST_GIGABYTES: f64 = 10.0;

/// The options of [`find`].
#[derive(Clone, Debug, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct FindOptions {
    /// Packages, with their versions if those matter: torch, 'torch<2.8', 'jax[cuda12]'. The first has the first claim to be new
    #[arg(value_name = "REQUIREMENT", required_unless_present = "files")]
    pub requirements: Vec<String>,
    /// A requirements, project or lock file, whose GPU packages are to be chosen; repeatable
    #[arg(
        short = 'r',
        long = "requirements",
        value_name = "FILE",
        help_heading = "Inputs"
    )]
    pub files: Vec<std::path::PathBuf>,
    /// Print only the versions, as a file of requirements or constraints
    #[arg(long, value_name = "FORM", conflicts_with = "format")]
    #[serde(deserialize_with = "parsed")]
    pub emit: Option<PinFile>,
    /// Take the answer from the vendor's own index, also where the configured index has one
    #[arg(long)]
    pub vendor_index: bool,
    /// Give up before downloading more than this [default: 10]
    #[arg(long, value_name = "GIGABYTES")]
    pub max_download: Option<f64>,
    /// Show every finding and row, and not just the telling ones
    #[arg(long)]
    pub all: bool,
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

/// The newest set of the packages that resolves and passes `check` on every GPU, and the command that installs it.
pub fn find(options: &FindOptions) -> Result<FindReport, Error> {
    let (fleet, reading) = (&options.fleet, &options.reading);
    if options.requirements.is_empty() && options.files.is_empty() {
        return Err(Error::usage("name the packages to install, such as torch"));
    }
    let selects = !reading.extras.is_empty() || !reading.no_groups.is_empty();
    if reading.no_deps || (selects && options.files.is_empty()) {
        return Err(Error::usage(
            "find judges packages with all that they bring, so it does not take --no-deps, and takes --extra and --no-group only with -r. Write an extra as 'jax[cuda12]'",
        ));
    }
    let config = fleet.narrow_config(options.weighing.configuration.read()?)?;
    let mut found = fleet.gpus(&config)?;
    if found.gpus.is_empty() {
        found = fleet.local()?;
        keep_one_vendor(&mut found);
    }
    if found.gpus.is_empty() {
        return Err(none_here(&found));
    }
    let most_bytes = options.max_download.unwrap_or(USUAL_MOST_GIGABYTES) * 1e9;
    let (mut remote, mut requirements) = (
        reading.options_for(Depth::Verdict, &found.gpus),
        options.requirements.clone(),
    );
    if !options.files.is_empty() {
        let direct;
        (direct, remote) = kernfit_packaging::requirements_in(&options.files, &remote)
            .of_kind(ErrorKind::Input)?;
        requirements.extend(kernfit_find::movable(&direct, &remote)?);
    }
    let target = remote.target().of_kind(ErrorKind::Usage)?;
    let mut question = Question::new(&requirements, &found.gpus, &target)?;
    // A command for another Python or system is not meant for the environment that is active here.
    let is_for_here = reading.python.is_none() && reading.platform.is_none();
    let environment = remote
        .environment()
        .into_iter()
        .next()
        .filter(|_| is_for_here);
    question.installer = environment
        .map(|folder| installer_of(&folder))
        .unwrap_or_default();
    (question.prefers_vendor_index, question.all) = (options.vendor_index, options.all);
    let report = kernfit_find::find(
        &question,
        &reading
            .reader(Depth::Verdict)
            .with_options(remote)
            .with_limit(most_bytes as u64),
    );
    reading.monitor.ensure_running()?;
    let mut report = report?;
    report
        .findings
        .extend(fleet.flags_without_effect(&found.gpus));
    report.findings.extend(found.findings);
    report.emitted = options.emit.and_then(|file| report.emit(file));
    Ok(options
        .weighing
        .policy(&config, &found.gpus)
        .applied_to(report))
}

/// No set of wheels serves two vendors, and a laptop's integrated GPU is not the one that is meant.
fn keep_one_vendor(found: &mut Found) {
    let vendor = Vendor::ALL
        .into_iter()
        .find(|vendor| found.gpus.iter().any(|gpu| gpu.vendor() == *vendor));
    let others: Vec<_> = found
        .gpus
        .extract_if(.., |gpu| Some(gpu.vendor()) != vendor)
        .collect();
    if !others.is_empty() {
        let message = format!(
            "{} is left out, since one set of packages serves one vendor's GPUs.",
            words::list(others.iter().map(|gpu| &gpu.name))
        );
        let note = Finding::new(
            rules::GPU_SKIPPED,
            message,
            "Choose another vendor with --vendor.",
        );
        found.findings.push(note.with_severity(Severity::Note));
    }
}

//! The same library, wheel or environment with only the device code that a fleet loads.
//!
//! [`slim`] reads the input, refuses it if a fleet GPU cannot run it as it is, writes the output
//! under a passing name, reads that again, and only then gives it its name. [`slim_bytes`] does the
//! work on one file in memory.
//!
//! Internal to kernfit: this interface may change in any release.

mod admission;
mod binary;
mod container;
mod elf;
mod error;
mod folder;
mod job;
mod licence;
mod outcome;
mod report;
mod select;
mod staging;
mod verify;
mod wheel;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use binary::{Slimmed, slim_bytes};
pub use error::{Error, Result};
use kernfit_archive::Format;
use kernfit_report::Report;
use kernfit_scan::{Depth, InputKind, Inventory, Progress};
pub use outcome::{Outcome, Untouched};
pub use report::SlimReport;
pub use select::Policy;

use crate::{
    error::{unreadable, unsuitable},
    job::Job,
    staging::Staging,
    wheel::Wheel,
};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub policy: Policy,
    /// `None` for a dry run.
    pub output: Option<PathBuf>,
    pub include_proprietary: bool,
    /// How findings are weighed, which decides whether the output is written.
    pub weighing: kernfit_config::Policy,
    pub progress: Arc<Progress>,
}

/// An `Err` is bad usage or a failure to write. Whenever the report has an error, nothing is written.
pub fn slim(input: &Path, options: &Options) -> Result<SlimReport> {
    let mut report = SlimReport::new(input, options);
    attempt(input, options, &mut report).or_else(|error| report.refuse(error))?;
    Ok(options.weighing.applied_to(report))
}

fn scan(path: &Path, options: &Options) -> Inventory {
    let progress = Arc::clone(&options.progress);
    kernfit_scan::scan(
        &[path],
        &kernfit_scan::Options {
            progress,
            ..kernfit_scan::Options::new(Depth::Verdict)
        },
    )
}

enum Source {
    Folder,
    Wheel(Box<Wheel>),
    Binary,
}

impl Source {
    fn open(path: &Path) -> Result<Self> {
        let metadata = fs::metadata(path).map_err(unreadable)?;
        if metadata.is_dir() {
            return Ok(Self::Folder);
        }
        if !metadata.is_file() {
            return Err(unsuitable(
                "it is a pipe or a device; save it to a file first",
            ));
        }
        let bytes = staging::map(&fs::File::open(path).map_err(unreadable)?)?;
        let other = || {
            unsuitable(
                "slim takes a library, program, object, static archive, wheel or folder; unpack this one and give the folder",
            )
        };
        match Format::of(&bytes) {
            Some(Format::Zip) => Ok(Self::Wheel(Box::new(Wheel::open(path)?.ok_or_else(other)?))),
            _ if job::is_archive(&bytes) => Err(other()),
            _ if bytes.trim_ascii_start().starts_with(b"{") => Err(unsuitable(
                "it is JSON, and slim needs the files themselves",
            )),
            _ => Ok(Self::Binary),
        }
    }
}

fn attempt(input: &Path, options: &Options, report: &mut SlimReport) -> Result<()> {
    let shown = input.to_string_lossy();
    let source = Source::open(input).map_err(|error| error.within(&shown))?;
    let staging = Staging::new(input, options.output.as_deref())?;
    let before = scan(input, options);
    if before
        .inputs
        .iter()
        .any(|input| input.kind == InputKind::Image)
    {
        return Err(unsuitable(
            "it is a container image; slim its files in the stage that builds it",
        )
        .within(&shown));
    }
    report.bytes_before = before.inputs.iter().map(|input| input.bytes).sum();
    report.bytes_after = report.bytes_before;
    report.findings = admission::findings(&before, &options.policy);
    if is_refused(report, options) {
        return Ok(());
    }

    let job = Job::new(&before, options, staging.scratch());
    let own_name = input.file_name().unwrap_or("input".as_ref());
    let into = options.output.as_ref().map(|_| staging.scratch());
    let (written, bytes_after) = match &source {
        Source::Folder => {
            let copy = into.map(|scratch| scratch.join(own_name));
            let (was, is) = folder::slim(&job, input, copy.as_deref())?;
            (copy, (report.bytes_before + is).saturating_sub(was))
        }
        Source::Wheel(wheel) => {
            let written = wheel.slim(&job, "", staging.scratch())?;
            let size = fs::metadata(&written)?.len();
            (Some(written), size)
        }
        Source::Binary => {
            let copy = into.map(|scratch| scratch.join(own_name));
            let size = job.file(input, &own_name.to_string_lossy(), copy.as_deref())?;
            (copy, size.unwrap_or(report.bytes_before))
        }
    };
    let files = job.finish();
    if let Some(written) = &written {
        if files.iter().any(|file| file.is_rewritten()) {
            verify::verdicts(&before, &scan(written, options), &options.policy)?;
        }
        if let (Source::Wheel(_), Some(output)) = (&source, &options.output) {
            report.expect_wheel_name(written, output);
        }
    }
    report.describe(&before, &files, bytes_after, options);
    if let Some(written) = written.filter(|_| !is_refused(report, options)) {
        let output = staging.publish(&written)?;
        report.output = output.map(|path| path.to_string_lossy().into_owned());
    }
    Ok(())
}

/// Nothing is written unless the exit status is 0, so the policy is asked before each costly step.
fn is_refused(report: &mut SlimReport, options: &Options) -> bool {
    options.weighing.apply(&mut report.findings);
    report.status() != 0
}

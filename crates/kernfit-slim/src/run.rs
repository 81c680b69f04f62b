//! The steps of one run: read, admit, write, verify, publish.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kernfit_judge::Graph;
use kernfit_model::Inventory;
use kernfit_report::Report;

use crate::{
    admission,
    destination::Destination,
    error::{Error, Result},
    folder,
    image::{self, Opened, Replacements},
    job::{FileResult, Job},
    options::Options,
    report::SlimReport,
    source::Files,
    verify,
};

/// Each thread may hold an unpacked container, so memory would grow with the processor.
const MOST_THREADS: usize = 8;

/// Slims `input`, which is a path, `docker://NAME`, or `-` for an image archive on standard input.
///
/// An `Err` is bad usage, a failure to write, or a cancelled run. Whenever the report has an error,
/// nothing is written.
pub fn slim(input: &Path, options: &Options) -> Result<SlimReport> {
    let mut run = Run {
        input,
        options,
        report: SlimReport::new(input, options),
    };
    let threads = rayon::current_num_threads().min(MOST_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let result = match pool {
        Ok(pool) => pool.install(|| run.attempt()),
        Err(_) => run.attempt(),
    };
    let mut report = run.report;
    if report.output.is_none() {
        // Whatever failed after a cancellation did so because of it.
        options.ensure_running()?;
    }
    result.or_else(|error| report.refuse(error))?;
    Ok(options.weighing.applied_to(report))
}

struct Run<'a> {
    input: &'a Path,
    options: &'a Options,
    report: SlimReport,
}

impl Run<'_> {
    fn attempt(&mut self) -> Result<()> {
        match image::Origin::of(self.input).map_err(self.in_input())? {
            Some(origin) => self.image(origin),
            None => self.files(&Files::open(self.input).map_err(self.in_input())?),
        }
    }

    fn in_input(&self) -> impl Fn(Error) -> Error + use<> {
        let shown = self.report.input.clone();
        move |error| error.within(&shown)
    }

    fn files(&mut self, files: &Files) -> Result<()> {
        let (input, options) = (self.input, self.options);
        let destination = Destination::new(input, options.output.as_deref(), files.form())?;
        // A path that is not UTF-8 has lost or escaped bytes here, and cannot be looked up.
        let is_missing = |path: &str| {
            let is_exact = !path.contains(char::REPLACEMENT_CHARACTER) && !path.contains("\\x");
            matches!(files, Files::Folder) && is_exact && !Path::new(path).exists()
        };
        let scan = |path: &Path| {
            let mut inventory = kernfit_scan::scan(&[path], &options.scanning());
            admission::excuse_missing_libraries(&mut inventory, |problem| {
                is_missing(&problem.path)
            });
            inventory
        };
        let Some(before) = self.admit(&scan(input)) else {
            return Ok(());
        };

        let (work, product) = (destination.scratch.work(), destination.scratch.product());
        let job = Job::new(&before, options, &work);
        let own_name = own_name(input);
        let copy = options.output.as_ref().map(|_| product.join(&own_name));
        let bytes_before = self.report.bytes_before;
        let (written, bytes_after) = match files {
            Files::Folder => {
                let changed = folder::slim(&job, input, copy.as_deref())?;
                let bytes = (bytes_before + changed.after).saturating_sub(changed.before);
                (copy, bytes)
            }
            Files::Wheel(wheel) => {
                let written = wheel.slim(&job, "", &product)?;
                let bytes = fs::metadata(&written)?.len();
                let proper = written.file_name().unwrap_or_default();
                if let Some(given) = destination.given_name().filter(|given| *given != proper) {
                    self.report.warn_of_wheel_name(given, proper);
                }
                (Some(written), bytes)
            }
            Files::Binary => {
                let shown = own_name.to_string_lossy();
                let bytes = job.file(input, &[""], &shown, copy.as_deref())?;
                (copy, bytes.unwrap_or(bytes_before))
            }
        };
        let results = job.finish();
        if let Some(written) = &written
            && results.iter().any(FileResult::is_rewritten)
        {
            verify::verdicts(&before, &scan(written), &options.policy)?;
        }
        self.report
            .describe(&before, &results, bytes_after, options);
        self.publish(&destination, written)
    }

    fn image(&mut self, origin: image::Origin) -> Result<()> {
        let (input, options) = (self.input, self.options);
        let packaging = image::Packaging::of(origin, options.output.as_deref());
        let destination = Destination::new(input, options.output.as_deref(), packaging.form())?;
        let work = destination.scratch.work();
        let shown = self.report.input.clone();
        let before =
            Opened::open(input, origin, &shown, &work, options).map_err(self.in_input())?;
        let Some(graph) = self.admit(&before.inventory) else {
            return Ok(());
        };

        let job = Job::new(&graph, options, &work);
        let replacements = Replacements::of(&before, &job).map_err(self.in_input())?;
        let results = job.finish();
        let name = packaging.file_name(&own_name(input));
        let written = destination.scratch.product().join(name);
        let change = image::write(&before, replacements, packaging, &written, &work, options)?;
        let bytes_after = change.layers.iter().map(|layer| layer.bytes_after).sum();
        self.report.describe(&graph, &results, bytes_after, options);
        self.report.describe_image(&before.inventory, change);
        self.publish(&destination, Some(written))
    }

    /// The graph of the input, if the fleet can run that as it is.
    fn admit(&mut self, before: &Inventory) -> Option<Graph> {
        let graph = Graph::of(before);
        self.report.bytes_before = before.inputs.iter().map(|input| input.bytes).sum();
        self.report.bytes_after = self.report.bytes_before;
        self.report.findings = admission::findings(before, &graph, self.options);
        self.passes().then_some(graph)
    }

    /// Nothing is written unless the exit status is 0, so the policy is asked before each costly step.
    fn passes(&mut self) -> bool {
        self.options.weighing.apply(&mut self.report.findings);
        self.report.status() == 0
    }

    fn publish(&mut self, destination: &Destination, written: Option<PathBuf>) -> Result<()> {
        self.options.ensure_running()?;
        if let Some(written) = written.filter(|_| self.passes()) {
            let output = destination.publish(&written)?;
            self.report.output = output.map(|path| path.to_string_lossy().into_owned());
        }
        Ok(())
    }
}

/// The last part of `input`, also where it is written as `.` or `..`.
fn own_name(input: &Path) -> PathBuf {
    let resolved = fs::canonicalize(input).unwrap_or_default();
    let name = input.file_name().or(resolved.file_name());
    name.unwrap_or("input".as_ref()).into()
}

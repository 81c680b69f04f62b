//! What a build compiled, what that saved, and whether what it made runs.

use std::collections::HashSet;

use itertools::Itertools;
use kernfit_check::{CheckReport, GpuResult};
use kernfit_report::{
    Cell, Document, Finding, Report, SCHEMA, Severity, Table, Tone, has_findings, rules, words,
};
use kernfit_target::{Target, Verdict};
use kernfit_time::record::Build;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Orders, estimate,
    folder::{Event, Said, Seen},
};

/// From this on, a status says that a signal ended the command.
const FIRST_SIGNAL: u8 = 129;

/// One source file through a GPU compiler.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Compiled {
    /// The source, as the compiler was given it.
    pub file: String,
    /// The targets of the project's own flags. Empty where it left them to the compiler.
    pub targets_asked: Vec<Target>,
    /// Those that it was compiled for, or in a dry run would be.
    pub targets_built: Vec<Target>,
    /// Its CPU time. In a dry run, that of a file outside the sample is an estimate.
    pub seconds: Option<f64>,
    /// The estimate of that with all its targets.
    pub full_seconds: Option<f64>,
}

/// A build for some GPUs only.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct BuildReport {
    /// The version of this report's form.
    pub schema: u32,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// Whether only a sample was compiled.
    pub dry_run: bool,
    /// The command's exit status. Null where it was not started.
    pub command_status: Option<u8>,
    /// Each GPU compile, by its file.
    pub compiles: Vec<Compiled>,
    /// The CPU time of the whole build. In a dry run it is an estimate.
    pub cpu_seconds: Option<f64>,
    /// The estimate of that with all targets.
    pub full_cpu_seconds: Option<f64>,
    /// The wheels or linked files that were checked.
    pub made: Vec<String>,
    /// Their worst verdict of all GPUs. Null where nothing was checked.
    pub verdict: Option<Verdict>,
    /// One for each GPU, as in `check`.
    pub results: Vec<GpuResult>,
    #[serde(skip)]
    gpus: String,
    #[serde(skip)]
    sampled: usize,
    #[serde(skip)]
    checked: Option<CheckReport>,
}

fn nothing_compiled(has_failed: bool, output: &str) -> Finding {
    let fix = match has_failed {
        true => "See the command's own output for its cause.",
        false => {
            "The build may have been up to date, or have taken a wheel or objects from a cache or a server: clean it, and make it build from source. A build tool that clears the environment hides its compilers from kernfit."
        }
    };
    let last_lines = output
        .lines()
        .rev()
        .take(15)
        .map(str::to_owned)
        .collect_vec();
    Finding::new(
        rules::NOTHING_COMPILED,
        "No GPU compile came kernfit's way.",
        fix,
    )
    .with_details(last_lines.into_iter().rev().collect())
}

impl BuildReport {
    /// `output` is what the command printed, where the user has not seen that.
    pub(crate) fn new(
        orders: &Orders,
        events: &[Event],
        build: Option<&Build>,
        output: &str,
    ) -> Self {
        let (mut seen, mut killed) = (Vec::<Seen>::new(), Vec::new());
        let (mut warned, mut refused, mut suspected) = (Vec::new(), None, None);
        for event in events {
            match event {
                Event::Compiled(compile) => seen.push(compile.clone()),
                Event::Killed(file) => killed.push(file),
                Event::Warned(said) => warned.push(said),
                Event::Refused(said) => refused = refused.or(Some(said)),
                Event::Suspected(said) => suspected = Some(said),
                Event::Linked(..) | Event::Stubbed(..) => {}
            }
        }
        seen.sort_by(|one, other| (&one.file, &one.output).cmp(&(&other.file, &other.output)));
        let command_status = build.map(|build| build.status);
        let has_failed = command_status.is_some_and(|status| (1..FIRST_SIGNAL).contains(&status));
        let refused = refused.or(suspected.filter(|_| has_failed && seen.is_empty()));
        let said = refused
            .into_iter()
            .chain(warned.into_iter().unique_by(|said| &said.gpu));
        let mut findings = said.filter_map(Said::finding).collect_vec();
        if seen.is_empty() && refused.is_none() {
            findings.push(nothing_compiled(command_status != Some(0), output));
        }
        if !killed.is_empty() {
            let message = format!(
                "The system killed the compile of {}, and it was run again alone.",
                words::some_of(killed, 3)
            );
            findings.push(Finding::new(
                rules::COMPILE_KILLED,
                message,
                rules::COMPILE_KILLED.fix,
            ));
        }
        let seconds = estimate::seconds(&seen);
        let measured = seen
            .iter()
            .flat_map(|seen| [seen.cost, seen.full_cost])
            .flatten();
        let measured: f64 = measured.map(|cost| cost.seconds()).sum();
        let rest = build
            .and_then(|build| build.usage.cpu_seconds)
            .map(|cpu| (cpu - measured).max(0.0));
        let rest =
            rest.filter(|_| !seen.is_empty() && (orders.is_dry_run || command_status == Some(0)));
        let total = |part: fn(&(f64, f64)) -> f64| {
            Some(
                rest?
                    + seconds
                        .iter()
                        .map(|both| both.as_ref().map(part))
                        .sum::<Option<f64>>()?,
            )
        };
        let (cpu_seconds, full_cpu_seconds) = (total(|both| both.0), total(|both| both.1));
        let sampled = seen.iter().filter(|seen| seen.cost.is_some()).count();
        let compiles = seen.into_iter().zip(&seconds).map(|(seen, both)| Compiled {
            file: seen.file,
            targets_asked: seen.asked,
            targets_built: seen.built,
            seconds: both.map(|both| both.0),
            full_seconds: both.map(|both| both.1),
        });
        Self {
            schema: SCHEMA,
            findings,
            dry_run: orders.is_dry_run,
            command_status,
            compiles: compiles.collect(),
            cpu_seconds,
            full_cpu_seconds,
            made: Vec::new(),
            verdict: None,
            results: Vec::new(),
            gpus: words::some_of(orders.gpus.iter().map(|gpu| &gpu.name).unique(), 4),
            sampled,
            checked: None,
        }
    }

    /// Whether the command ran to its end, and compiled for a GPU.
    #[doc(hidden)]
    pub fn has_built(&self) -> bool {
        !self.dry_run
            && !self.is_refused()
            && self.command_status == Some(0)
            && !self.compiles.is_empty()
    }

    /// Adds the check of the files that were `made`.
    #[doc(hidden)]
    pub fn add_check(&mut self, made: Vec<String>, checked: CheckReport) {
        self.findings.extend(checked.findings.iter().cloned());
        self.results.clone_from(&checked.results);
        (self.made, self.verdict, self.checked) = (made, checked.verdict, Some(checked));
    }

    fn is_refused(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.is(rules::TOOLCHAIN_UNFIT))
    }

    /// The status of a command that failed of itself. That of a dry run fails once it has been through its compiles.
    fn failure(&self) -> Option<u8> {
        let is_expected = self.is_refused() || (self.dry_run && self.sampled > 0);
        self.command_status
            .filter(|status| *status >= FIRST_SIGNAL || (*status > 0 && !is_expected))
    }

    fn headline(&self) -> (Tone, &str, String) {
        let (files, gpus) = (words::count(self.compiles.len(), "GPU file"), &self.gpus);
        let times = self.cpu_seconds.zip(self.full_cpu_seconds);
        let times = times.map(|(own, full)| {
            (
                words::duration(own),
                words::duration(full),
                full > own * 1.01,
            )
        });
        match (self.failure(), times) {
            (Some(status), _) => (
                Tone::Bad,
                "failed",
                format!("The command ended with status {status}."),
            ),
            _ if self.is_refused() => (
                Tone::Bad,
                "refused",
                "This toolchain cannot work. To try it all the same, add --ignore-toolchain."
                    .to_owned(),
            ),
            _ if self.compiles.is_empty() => (
                Tone::Caution,
                "unchanged",
                "The command ran as it would without kernfit.".to_owned(),
            ),
            (_, Some((own, full, _))) if self.dry_run => (
                Tone::Good,
                "dry run",
                format!(
                    "The build has {files}. For {gpus} it would take about {own} of CPU time, and with all its targets about {full}. That is by a sample of {}.",
                    words::count(self.sampled, "file")
                ),
            ),
            (_, Some((own, full, true))) => (
                Tone::Good,
                "built",
                format!(
                    "{files} for {gpus} only, in {own} of CPU time. With all its targets, the build would have taken about {full}."
                ),
            ),
            (_, Some((own, ..))) => (
                Tone::Good,
                "built",
                format!("{files} for {gpus}, in {own} of CPU time. There was nothing to save."),
            ),
            (_, None) => (Tone::Good, "built", format!("{files} for {gpus}.")),
        }
    }
}

impl Report for BuildReport {
    has_findings!();

    fn document(&self) -> Document {
        let mut document = Document::new("kernfit build");
        let (tone, label, text) = self.headline();
        document.headline(tone, label, text);
        let lists = self
            .compiles
            .iter()
            .into_group_map_by(|one| (&one.targets_asked, &one.targets_built));
        let mut table = Table::new([">files", "such as", "asked for", "kept"]);
        let list = |targets: &[Target]| match targets {
            [] => Cell::new("the compiler's choice"),
            _ => Cell::new(targets.iter().join(" ")),
        };
        for ((asked, built), files) in lists
            .into_iter()
            .sorted_by_key(|(lists, files)| (usize::MAX - files.len(), *lists))
        {
            let name = files[0].file.rsplit(['/', '\\']).next().unwrap_or_default();
            table.row([
                Cell::new(files.len()),
                Cell::new(name),
                list(asked),
                list(built),
            ]);
        }
        document.table(table.with_layout(kernfit_report::Layout::Wrapped));
        let of_check: HashSet<_> = self
            .checked
            .iter()
            .flat_map(|checked| &checked.findings)
            .map(|one| &one.message)
            .collect();
        let is_shown = |finding: &&Finding| {
            !of_check.contains(&finding.message)
                && (finding.severity != Severity::Note || finding.allowed.is_none())
        };
        document.findings(self.findings.iter().filter(is_shown));
        document.blocks.extend(
            self.checked
                .iter()
                .flat_map(|checked| checked.document().blocks),
        );
        document
    }

    fn status(&self) -> u8 {
        self.failure().unwrap_or_else(|| {
            u8::from(
                self.findings
                    .iter()
                    .any(|finding| finding.severity == Severity::Error),
            )
        })
    }
}

//! Reports that lack one half of a question: a machine without packages, or a pasted text without a GPU.

use kernfit_judge::Scope;
use kernfit_report::{Finding, SCHEMA, Severity, Tone, rules, words};
use kernfit_target::{Gpu, Verdict};

use crate::{CheckReport, GpuResult, fault_finding, result::about};

/// The findings of these hold for any GPU.
const OF_PACKAGES_ALONE: [rules::Rule; 7] = [
    rules::SYMBOL_MISSING,
    rules::REQUIREMENT_CONFLICT,
    rules::LIBRARY_MISSING,
    rules::LIBRARY_TOO_OLD,
    rules::FILES_OVERWRITTEN,
    rules::CPU_ONLY_BUILD,
    rules::NO_GPU_CODE,
];

impl CheckReport {
    /// One that has no results, and says `passed` unless a finding is against it.
    #[doc(hidden)]
    pub fn of_findings(subject: &str, findings: Vec<Finding>, passed: String) -> Self {
        let mut report = Self {
            schema: SCHEMA,
            findings,
            verdict: None,
            results: Vec::new(),
            stacks: Vec::new(),
            trials: None,
            what_if: None,
            expected: None,
            config: None,
            subject: subject.to_owned(),
            scope: Scope::Package,
            all: false,
            counts_nodes: false,
            passed: Some(passed),
        };
        report.conclude();
        report
    }

    /// That on a machine's `gpus`, with no package to judge.
    #[doc(hidden)]
    pub fn of_machine(gpus: &[Gpu], mut findings: Vec<Finding>) -> Self {
        // The GPU that drives a laptop's screen is not the one that is meant.
        let first = gpus.iter().map(Gpu::vendor).min();
        let meant = gpus
            .iter()
            .filter(|gpu| gpu.fault.is_none() || Some(gpu.vendor()) == first);
        let fault = |gpu: &Gpu| {
            Some(about(
                gpu,
                fault_finding(gpu.vendor(), Some(&gpu.name), gpu.fault.as_ref()?),
            ))
        };
        findings.extend(meant.clone().filter_map(fault));
        let passed = format!(
            "programs here can use {}. No Python environment with GPU packages is active, so no package was checked.",
            words::list(meant)
        );
        Self::of_findings("this machine", findings, passed)
    }

    /// The same with only what holds for any GPU, where the GPU was only assumed.
    #[doc(hidden)]
    #[must_use]
    pub fn for_any_gpu(mut self) -> Self {
        self.findings.retain(|finding| {
            finding.gpu.is_none()
                || (finding.severity == Severity::Error
                    && OF_PACKAGES_ALONE.contains(&finding.kind()))
        });
        let assumed = self.results.pop();
        for finding in &mut self.findings {
            if finding
                .command
                .as_ref()
                .is_some_and(|command| command.contains("--gpu"))
            {
                (finding.fix, finding.command) = (finding.kind().fix.to_owned(), None);
            }
            if let (Some(_), Some(GpuResult { asked, .. })) = (finding.gpu.take(), &assumed) {
                finding.message = finding.message.replace(&asked.to_string(), "a GPU");
            }
        }
        self.passed = Some("every finding is allowed.".to_owned());
        self.conclude();
        self
    }

    /// Lets an error that is not the judge's decide every verdict.
    #[doc(hidden)]
    pub fn fail_by(&mut self, mut error: Finding) {
        self.findings
            .retain(|finding| finding.gpu.is_none() || !finding.is(rules::UNKNOWN_COMPATIBILITY));
        for result in self
            .results
            .iter_mut()
            .filter(|result| result.verdict != Verdict::Fails)
        {
            (result.verdict, result.reason) =
                (Verdict::Fails, "the pasted error says so".to_owned());
        }
        error.gpu = self.results.first().map(|result| result.gpu.clone());
        self.findings.insert(0, error);
        self.verdict = Some(Verdict::Fails);
    }

    /// Gives one without results the verdict of its findings.
    #[doc(hidden)]
    pub fn conclude(&mut self) {
        if self.results.is_empty() {
            self.verdict = match kernfit_report::status(&self.findings) {
                0 => None,
                1 => Some(Verdict::Fails),
                _ => Some(Verdict::Unknown),
            };
        }
    }

    /// The first line of one that has no results.
    pub(crate) fn headline_alone(&self) -> Option<(Tone, &str, String)> {
        let (subject, passed) = (&self.subject, self.passed.clone()?);
        Some(match kernfit_report::status(&self.findings) {
            0 => (Tone::Good, "passed", passed),
            1 => (
                Tone::Bad,
                "fails",
                format!("{subject} cannot run a GPU program as it is."),
            ),
            _ => (
                Tone::Caution,
                "unknown",
                format!("kernfit cannot tell what is wrong with {subject}."),
            ),
        })
    }
}

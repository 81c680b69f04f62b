//! One report on several stacks, each of which was judged alone.

use kernfit_report::Finding;

use crate::{CheckReport, StackResult};

impl CheckReport {
    /// The report on all of `reports`, each of which is about the stack of that name. What every one
    /// of them says about the question, and not about its stack, is said once.
    #[doc(hidden)]
    pub fn of_stacks(mut reports: Vec<(String, Self)>) -> Option<Self> {
        if reports.len() < 2 {
            return reports.pop().map(|(_, report)| report);
        }
        let is_shared = |finding: &&Finding| {
            let mut others = reports.iter().map(|(_, report)| &report.findings);
            finding.gpu.is_none() && others.all(|findings| findings.contains(finding))
        };
        let first = &reports[0].1;
        let shared: Vec<_> = first.findings.iter().filter(is_shared).cloned().collect();
        let worst = |position: usize| {
            let results = reports
                .iter()
                .rev()
                .map(|(_, report)| &report.results[position]);
            let worst = results
                .max_by_key(|result| (result.verdict, result.floor.map(|floor| floor.version)));
            worst.cloned()
        };
        let mut whole = Self {
            findings: shared.clone(),
            verdict: reports
                .iter()
                .filter_map(|(_, report)| report.verdict)
                .max(),
            results: (0..first.results.len()).filter_map(worst).collect(),
            subject: format!("{} stacks", reports.len()),
            trials: reports
                .iter()
                .filter_map(|(_, report)| report.trials.clone())
                .reduce(|first, more| [first, more].concat()),
            ..first.clone()
        };
        for (input, report) in reports {
            for mut finding in report
                .findings
                .into_iter()
                .filter(|own| own.gpu.is_some() || !shared.contains(own))
            {
                finding.stack = Some(input.clone());
                whole.findings.push(finding);
            }
            whole.stacks.push(StackResult {
                input,
                verdict: report.verdict,
                results: report.results,
            });
        }
        Some(whole)
    }

    /// The report as it would be on `stack` alone.
    pub(crate) fn on(&self, stack: &StackResult) -> Self {
        let findings = self
            .findings
            .iter()
            .filter(|finding| finding.stack.as_ref() == Some(&stack.input));
        let findings = findings.cloned().collect();
        Self {
            schema: self.schema,
            findings,
            verdict: stack.verdict,
            results: stack.results.clone(),
            stacks: Vec::new(),
            trials: None,
            expected: self.expected.clone(),
            config: self.config.clone(),
            subject: stack.input.clone(),
            scope: self.scope,
            all: self.all,
            passed: None,
            what_if: None,
            counts_nodes: self.counts_nodes,
        }
    }
}

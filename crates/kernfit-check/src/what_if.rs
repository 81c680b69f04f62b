//! What another driver or one more GPU would change, and the drivers on which everything works.

use itertools::Itertools;
use kernfit_judge::{Extent, Graph, judge};
use kernfit_model::Stack;
use kernfit_report::Severity;
use kernfit_target::{Gpu, Vendor, Verdict, nvidia};
use rayon::prelude::*;

use crate::{Changed, CheckReport, GpuResult, WhatIf};

/// For each stack and kind of NVIDIA GPU, the branches on which it works.
fn working(stacks: &[Stack], gpus: &[Gpu], branches: &[u32]) -> Vec<Vec<u32>> {
    let nvidia = gpus
        .iter()
        .filter(|gpu| gpu.vendor() == Vendor::Nvidia && gpu.device.jetson_cuda().is_none());
    let kinds = nvidia
        .unique_by(|gpu| (&gpu.name, &gpu.processor))
        .collect_vec();
    let of_stack = |stack: &Stack| {
        let graph = Graph::new(&stack.inventory, stack.host.as_ref());
        let of_gpu = |gpu: &&Gpu| {
            let works = |branch: &u32| {
                let driver = branch.to_string().parse().ok();
                let gpu = (*gpu)
                    .clone()
                    .mended()
                    .with_versions(driver.as_ref(), None, None);
                judge(&graph, &gpu, Extent::Stack).verdict <= Verdict::Partial
            };
            vec![branches.iter().copied().filter(works).collect_vec(); stack.names().len()]
        };
        kinds.par_iter().flat_map(of_gpu).collect::<Vec<_>>()
    };
    stacks.par_iter().flat_map(of_stack).collect()
}

impl CheckReport {
    fn by_stack(&self) -> Vec<(&String, &[GpuResult])> {
        match &self.stacks[..] {
            [] => vec![(&self.subject, &self.results[..])],
            stacks => stacks
                .iter()
                .map(|stack| (&stack.input, &stack.results[..]))
                .collect(),
        }
    }

    /// This report on a changed fleet, with only the findings that the change brings. Its GPUs begin with those of `before`.
    #[doc(hidden)]
    #[must_use]
    pub fn as_change_from(mut self, before: &Self, stacks: &[Stack], change: String) -> Self {
        let (mut changes, mut worse) = (Vec::new(), Vec::new());
        for ((input, results), (_, earlier)) in self.by_stack().into_iter().zip(before.by_stack()) {
            let pairs = results
                .iter()
                .enumerate()
                .map(|(at, result)| (result, earlier.get(at)));
            for (result, was) in
                pairs.filter(|(result, was)| was.is_none_or(|was| was.verdict != result.verdict))
            {
                changes.push(Changed {
                    input: input.clone(),
                    gpu: was.unwrap_or(result).asked.to_string(),
                    hosts: result.hosts.clone(),
                    before: was.map(|was| was.verdict),
                    after: result.verdict,
                    reason: result.reason.clone(),
                });
                if was.is_none_or(|was| was.verdict < result.verdict) {
                    worse.push((input.clone(), result.clone()));
                }
            }
        }
        self.findings.retain(|finding| {
            let is_its_own = |(input, result): &(String, GpuResult)| {
                finding.stack.as_ref().is_none_or(|stack| stack == input)
                    && result.is_subject_of(finding)
            };
            finding.severity != Severity::Note
                && (finding.gpu.is_none() || worse.iter().any(is_its_own))
        });
        let branches = nvidia::toolkits()
            .iter()
            .filter_map(|toolkit| toolkit.driver)
            .collect_vec();
        let gpus = self
            .results
            .iter()
            .map(|result| result.asked.clone())
            .collect_vec();
        let (possible, beyond): (Vec<_>, Vec<_>) = working(stacks, &gpus, &branches)
            .into_iter()
            .partition(|own| !own.is_empty());
        let serves_all =
            |branch: &u32| !possible.is_empty() && possible.iter().all(|own| own.contains(branch));
        let working_drivers = branches.into_iter().filter(serves_all).collect_vec();
        self.what_if = Some(WhatIf {
            changes,
            oldest_driver: working_drivers.first().copied(),
            newest_driver: working_drivers.last().copied(),
            working_drivers,
            beyond_any_driver: beyond.len(),
            change,
        });
        self
    }
}

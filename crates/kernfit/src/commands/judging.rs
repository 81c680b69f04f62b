//! From stacks to their report.

use kernfit_check::{Advisor, CheckReport, Installer, Question};
use kernfit_find::Setting;
use kernfit_model::{Inventory, Stack};
use rayon::prelude::*;

/// The report on some stacks, with commands for the `installer` of each. Without a `setting`, no other releases are proposed.
pub(crate) fn judged(
    stacks: &[Stack],
    question: &Question,
    setting: Option<Setting<'_>>,
    installer: impl Fn(&Inventory) -> Installer + Sync,
) -> CheckReport {
    // A cause of several stacks is told once, and no one change of releases would suit them all.
    let setting = setting.filter(|_| matches!(stacks, [only] if only.names().len() < 2));
    let judge = |stack: &Stack| {
        let Stack {
            inventory, host, ..
        } = stack;
        let advisor = Advisor {
            installer: installer(inventory),
            search: Some(&|graph, gpus, errors| {
                // Other releases may lack the kernels that a question is about.
                (!question.focus.is_set())
                    .then(|| kernfit_find::remedy(stack, graph, gpus, errors, setting?))?
            }),
        };
        kernfit_check::check(inventory, host.as_ref(), question, &advisor)
    };
    let judged: Vec<_> = stacks.par_iter().map(judge).collect();
    let reports = stacks.iter().zip(judged).flat_map(|(stack, report)| {
        stack
            .names()
            .iter()
            .map(move |name| (name.clone(), report.clone()))
    });
    CheckReport::of_stacks(reports.collect()).unwrap_or_else(|| judge(&Stack::of(Vec::new())))
}

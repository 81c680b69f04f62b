//! Short facts about a verdict, and its colour.

use kernfit_judge::Scope;
use kernfit_report::Tone;
use kernfit_target::Verdict;

use crate::{GpuResult, PackageResult, Uncovered, evidence::listed, wording::fixes};

const MOST_FILES: usize = 2;

/// The colour in which a verdict is shown.
pub fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Native => Tone::Good,
        Verdict::Fails | Verdict::NoGpuCode => Tone::Bad,
        Verdict::NotJudged => Tone::Muted,
        _ => Tone::Caution,
    }
}

pub(super) fn floor_fact(result: &GpuResult) -> Option<(String, String)> {
    let floor = result.floor?;
    Some((
        "needs".to_owned(),
        format!(
            "{} ({})",
            fixes::needed(&result.asked.device, &floor),
            floor.reason
        ),
    ))
}

pub(super) fn package_facts(package: &PackageResult, scope: Scope) -> Vec<(String, String)> {
    let mut facts: Vec<_> = package
        .choices
        .iter()
        .map(|choice| ("file".to_owned(), choice.clone()))
        .collect();
    if package.targets.is_empty() || package.verdict == Verdict::Fails {
        return facts;
    }
    facts.push(("kernels".to_owned(), listed(&package.targets)));
    let lines = Uncovered::lines(&package.uncovered, scope, MOST_FILES);
    for (nth, line) in lines.into_iter().enumerate() {
        facts.push((
            if nth == 0 { "for other GPUs" } else { "" }.to_owned(),
            line,
        ));
    }
    facts
}

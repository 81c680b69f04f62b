//! Each GPU's verdict before and after.

use std::collections::{BTreeMap, BTreeSet};

use kernfit_archive::split;
use kernfit_judge::{Extent, Graph};
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_target::{Gpu, Route, Target, Verdict, alternatives, products, route};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::pairing::{Pair, Side};
use crate::{
    GpuResult, PackageResult,
    evidence::{listed, spelt},
    result::about,
    wording::fixes,
};

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct GpuChange {
    pub gpu: String,
    pub architecture: Target,
    pub before: Verdict,
    pub after: Verdict,
    pub min_driver_before: Option<String>,
    pub min_driver_after: Option<String>,
    #[serde(skip)]
    pub asked: Gpu,
    #[serde(skip)]
    pub old: GpuResult,
    #[serde(skip)]
    pub new: GpuResult,
}

/// How much of it runs: nothing, part or all. `None` where that is not known.
fn reach(verdict: Verdict) -> Option<u8> {
    match verdict {
        Verdict::Native | Verdict::Jit => Some(2),
        Verdict::Partial => Some(1),
        Verdict::Fails | Verdict::NoGpuCode => Some(0),
        _ => None,
    }
}

/// `sm_120 (GeForce RTX 5090)`, for a GPU that is known by its architecture alone.
pub(super) fn title(gpu: &Gpu) -> String {
    let target = gpu.device.own_target();
    match products::examples(&gpu.device).join(", ") {
        examples if gpu.name == target.to_string() && !examples.is_empty() => {
            format!("{} ({examples})", spelt(&target))
        }
        _ => gpu.to_string(),
    }
}

impl GpuChange {
    pub fn ever_had_code(&self) -> bool {
        reach(self.before) != Some(0) || reach(self.after) != Some(0) || self.is_lost()
    }

    pub fn is_lost(&self) -> bool {
        (self.before, self.after) == (Verdict::Unknown, Verdict::NoGpuCode)
            || reach(self.after).is_some_and(|after| reach(self.before) > Some(after))
            || self.lost_package().is_some()
    }

    /// A package that lost the GPU while another one kept the whole from running, which hides that.
    fn lost_package(&self) -> Option<(&PackageResult, &PackageResult)> {
        let own = self
            .old
            .packages
            .iter()
            .filter(|old| !old.vendor_dependency);
        let by_name: BTreeMap<_, _> = self
            .new
            .packages
            .iter()
            .rev()
            .map(|new| (&new.name, new))
            .collect();
        let mut pairs = own.filter_map(|old| Some((old, *by_name.get(&old.name)?)));
        let is_lost = |(old, new): &(&PackageResult, &PackageResult)| {
            reach(new.verdict).is_some_and(|after| reach(old.verdict) > Some(after))
        };
        pairs
            .find(is_lost)
            .filter(|_| reach(self.before) < Some(2) && reach(self.after) < Some(2))
    }

    pub fn is_gained(&self) -> bool {
        reach(self.after) == Some(2) && reach(self.before) != Some(2)
    }

    /// Whether something runs on it in both, with no loss that the verdict shows.
    pub fn is_kept(&self) -> bool {
        reach(self.before) > Some(0) && reach(self.after) >= reach(self.before)
    }

    /// Whether it may have lost the GPU, although the rules do not say.
    pub fn is_in_doubt(&self) -> bool {
        (self.before, self.after) == (Verdict::Unknown, Verdict::Fails)
            || (self.after == Verdict::Unknown && reach(self.before) > Some(0))
    }

    fn finding(&self) -> Option<Finding> {
        let gpu = title(&self.asked);
        let hidden = self
            .lost_package()
            .filter(|_| reach(self.before) <= reach(self.after));
        let (rule, severity, message) = match (self.before, self.after) {
            _ if let Some((_, new)) = hidden => (
                rules::GPU_LOST,
                Severity::Error,
                format!("{} no longer runs on {gpu}", new.label),
            ),
            (_, Verdict::Partial) if self.is_lost() => (
                rules::GPU_LOST,
                Severity::Error,
                format!("Only part of it still runs on {gpu}"),
            ),
            _ if self.is_lost() => (
                rules::GPU_LOST,
                Severity::Error,
                format!("It no longer runs on {gpu}"),
            ),
            (Verdict::Native, Verdict::Jit) => (
                rules::NATIVE_TO_JIT,
                Severity::Warning,
                format!("It has no machine code for {gpu} any more"),
            ),
            (_, Verdict::Fails) if self.is_in_doubt() => (
                rules::UNKNOWN_COMPATIBILITY,
                Severity::Warning,
                format!("It does not run on {gpu}, and may have before"),
            ),
            _ if self.is_in_doubt() => (
                rules::UNKNOWN_COMPATIBILITY,
                Severity::Warning,
                format!("Whether it still runs on {gpu} is not known"),
            ),
            _ => return None,
        };
        let served = self
            .old
            .packages
            .iter()
            .flat_map(|package| &package.targets)
            .collect::<BTreeSet<_>>();
        let restore = match served.is_empty() {
            true => "Restore the code that was dropped".to_owned(),
            false => format!("Build for {} again", listed(served)),
        };
        let fix = format!("{restore}. If the change is meant, allow `{rule}` in kernfit.toml.");
        let after = self
            .new
            .main_finding()
            .map_or(&self.new.reason, |finding| &finding.message);
        let (before, after) = hidden.map_or((&self.old.reason, after), |(old, new)| {
            (&old.reason, &new.reason)
        });
        let details = vec![format!("before: {before}"), format!("after: {after}")];
        let finding = Finding::new(rule, message + ".", fix).with_severity(severity);
        Some(about(&self.asked, finding.with_details(details)))
    }
}

pub(super) fn compare(old: &Graph, new: &Graph, fleet: &[Gpu]) -> Vec<GpuChange> {
    let change = |gpu: &Gpu| {
        let [old, new] = [old, new].map(|graph| GpuResult::of(graph, gpu, Extent::Code));
        GpuChange {
            gpu: gpu.name.clone(),
            architecture: old.architecture.clone(),
            before: old.verdict,
            after: new.verdict,
            min_driver_before: old.min_driver.clone(),
            min_driver_after: new.min_driver.clone(),
            asked: gpu.clone(),
            old,
            new,
        }
    };
    fleet.par_iter().map(change).collect()
}

pub(super) fn findings(changes: &[GpuChange]) -> Vec<Finding> {
    let mut raised: BTreeMap<_, (Vec<_>, Vec<_>)> = BTreeMap::new();
    for change in changes.iter().filter(|change| change.is_kept()) {
        if let Some((before, after)) = change.old.floor.zip(change.new.floor)
            && after.version > before.version
        {
            let (gpus, floors) = raised.entry((change.asked.vendor(), after)).or_default();
            gpus.push(&change.gpu);
            floors.push(before);
        }
    }
    let raised = raised
        .into_iter()
        .filter_map(|((vendor, after), (gpus, floors))| {
            let message = format!(
                "The lowest {} rose from {} to {} on {}, because of {}.",
                fixes::loader(vendor),
                floors.iter().min()?.number(),
                after.number(),
                words::some_of(gpus, 4),
                after.reason
            );
            Some(Finding::new(
                rules::FLOOR_RAISED,
                message,
                "Say so in the release notes, or build with the earlier toolkit.",
            ))
        });
    // A Jetson that may have run a dropped target's code is no news beside the GPUs that did.
    let has_loss = changes.iter().any(GpuChange::is_lost);
    changes
        .iter()
        .filter(|change| !(has_loss && change.before == Verdict::Unknown && change.is_in_doubt()))
        .filter_map(GpuChange::finding)
        .chain(raised)
        .collect()
}

/// A specialised file can lose a GPU without a change in the verdict.
pub(super) fn file_findings(pairs: &[Pair<'_>], kept: &[&Gpu]) -> Vec<Finding> {
    let routes = |side: Side<'_>, gpu: &Gpu| -> Vec<Route> {
        let units = side
            .iter()
            .flat_map(|(package, file)| file.code.units.iter().filter(|unit| package.counts(unit)));
        units.map(|unit| route(unit, &gpu.device).route).collect()
    };
    let finding = |pair: &Pair<'_>| {
        // Another of the alternatives may have taken the GPU over.
        let (package, file) = pair
            .new
            .or(pair.old)
            .filter(|(_, file)| alternatives::tag(file.name()).is_none())?;
        let is_lost = |gpu: &&&Gpu| {
            let after = routes(pair.new, gpu);
            routes(pair.old, gpu).into_iter().any(Route::exists)
                && after.iter().all(|route| *route == Route::None)
        };
        let lost: Vec<_> = kept.iter().filter(is_lost).map(|gpu| &gpu.name).collect();
        let message = format!(
            "{} {} for {} any more.",
            split(file.name()).1,
            if pair.new.is_some() {
                "has no code"
            } else {
                "is gone, or has no code"
            },
            words::some_of(&lost, 6)
        );
        let fix = "Restore the file's targets, or see that nothing calls it on those GPUs.";
        let finding = Finding::new(rules::FILE_LOST_GPU, message, fix).in_package(&package.name);
        (!lost.is_empty()).then(|| finding.in_file(file.name()))
    };
    pairs.iter().filter_map(finding).collect()
}

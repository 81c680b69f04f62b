//! Whether the fleet can run the input as it is. Slimming for a GPU that cannot would leave a file
//! that runs nowhere.

use kernfit_report::{Finding, Severity, rules, words};
use kernfit_scan::{Inventory, Package};
use kernfit_target::{Gpu, Route, Target, Unit, Vendor, Verdict, route, verdict::Scope};

use crate::Policy;

pub(crate) fn findings(input: &Inventory, policy: &Policy) -> Vec<Finding> {
    if !input.problems.is_empty() {
        return input.problem_findings();
    }
    let mut findings = Vec::new();
    for gpu in &policy.fleet {
        let packages = input.packages.iter();
        let mut own: Vec<_> = packages
            .filter_map(|package| of_package(package, gpu))
            .collect();
        if own.is_empty() && !has_anything_for(input, gpu) {
            let units = input.files().flat_map(|file| &file.code.units);
            let message = match targets(units) {
                targets if targets.is_empty() => format!("{} holds no GPU code", input.subject()),
                targets => format!(
                    "{} has no code for the {}, only {targets}",
                    input.subject(),
                    gpu.name
                ),
            };
            own.push(Finding::new(rules::INPUT_FAILS, message, fix(gpu)));
        }
        findings.extend(own.into_iter().map(|finding| finding.for_gpu(&gpu.name)));
    }
    findings
}

/// What a floor's number is the version of.
pub(crate) fn loader_name(vendor: Vendor) -> &'static str {
    if vendor == Vendor::Amd {
        "ROCm"
    } else {
        "driver"
    }
}

fn fix(gpu: &Gpu) -> String {
    format!(
        "Slim a build that runs on the {}, or keep to the other GPUs with --gpu or --vendor. `kernfit check` gives the details.",
        gpu.name
    )
}

fn targets<'a>(units: impl Iterator<Item = &'a Unit>) -> String {
    let mut targets: Vec<_> = units
        .flat_map(|unit| &unit.images)
        .map(|image| &image.target)
        .collect();
    targets.sort_by_cached_key(|target| Target::display_order(target));
    targets.dedup();
    words::some_of(targets, 12)
}

/// Also counts what no verdict does: link inputs, units without kernels, and code in kpack archives.
fn has_anything_for(input: &Inventory, gpu: &Gpu) -> bool {
    let serves = |unit: &Unit| {
        let to_be_linked = unit.images.iter().any(|image| image.kind.is_link_input());
        route(unit, &gpu.device).route != Route::None || (to_be_linked && unit.is_for(gpu.vendor()))
    };
    input.files().any(|file| {
        (file.code.kpack.is_some() && gpu.vendor() == Vendor::Amd)
            || file.code.units.iter().any(serves)
    })
}

fn of_package(package: &Package, gpu: &Gpu) -> Option<Finding> {
    let judgement = package.judge(gpu, Scope::Package);
    let (label, name) = (package.label(), &gpu.name);
    let loader = loader_name(gpu.vendor());
    let blocking = judgement
        .with_route(Route::Blocked)
        .filter_map(|judged| judged.choice.floor)
        .max();
    let finding = match (judgement.verdict, blocking) {
        (Verdict::Unknown, _) => Finding::new(
            rules::UNKNOWN_COMPATIBILITY,
            format!("it is not established which of {label}'s code the {name} loads"),
            "`kernfit check` says what is unknown. Use the input as it is.",
        ),
        (Verdict::Fails | Verdict::Partial, Some(floor)) => Finding::new(
            rules::INPUT_FAILS,
            format!(
                "{label} already fails on the {name}: {} needs {loader} {} or later",
                floor.reason,
                floor.number()
            ),
            "Upgrade that, or slim an older build. `kernfit check` gives the details.",
        ),
        (Verdict::Fails, None) => {
            let has = targets(judgement.units.iter().map(|judged| judged.unit));
            Finding::new(
                rules::INPUT_FAILS,
                format!("{label} already fails on the {name}: it has {has}"),
                fix(gpu),
            )
        }
        _ => return None,
    };
    let mut finding = finding.in_package(&package.name);
    // A stock environment has vendors' libraries that some GPUs never load.
    if package.vendor_dependency {
        finding.severity = Severity::Warning;
        finding.fix =
            "None is needed unless the program calls this library on that GPU.".to_owned();
        return (finding.is(rules::INPUT_FAILS)).then_some(finding);
    }
    Some(finding)
}

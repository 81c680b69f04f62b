//! Whether the fleet can run the input as it is. Slimming for a GPU that cannot would leave a file
//! that runs nowhere.

use itertools::Itertools;
use kernfit_judge::{Cause, Extent, Graph, Problem, judge};
use kernfit_model::{File, Inventory, Package};
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_target::{Gpu, Placement, Route, Unit, Vendor, Verdict, route};

use crate::{licence, options::Options, outcome::runs};

/// Images are often built with some installed libraries deleted. `check` cannot vouch for such an
/// install, but slimming makes it no worse.
pub(crate) fn excuse_missing_libraries(
    input: &mut Inventory,
    is_missing: impl Fn(&kernfit_model::Problem) -> bool,
) {
    input.problems.retain(|problem| {
        let name = problem.member.as_ref().unwrap_or(&problem.path);
        let is_library = [".so", ".dll", ".pyd"].iter().any(|end| name.contains(end));
        !(is_library && is_missing(problem))
    });
}

/// The causes that `check` would fail the input's code for, or leave it undecided for.
pub(crate) fn findings(input: &Inventory, graph: &Graph, options: &Options) -> Vec<Finding> {
    if !input.problems.is_empty() {
        return input.problem_findings();
    }
    let mut findings = Vec::new();
    for gpu in &options.policy.fleet {
        let answer = judge(graph, gpu, Extent::Code);
        let something_runs = answer
            .packages
            .iter()
            .any(|package| !package.is_dependency && runs(package.code.verdict));
        for cause in &answer.causes {
            let matters = cause.severity == Severity::Error || cause.verdict == Verdict::Unknown;
            let Some(mut found) =
                finding(cause, input, gpu).filter(|_| matters && cause.follows.is_none())
            else {
                continue;
            };
            if something_runs
                && let Some(package) = cause.package
                && stays_whole(package, options)
            {
                let message = format!("{} It is copied as it is.", found.message);
                let fix = "If your program uses that package, run `kernfit check` for a build that works.";
                found = Finding::new(rules::FAILING_PACKAGE_KEPT, message, fix);
                found.package = Some(package.name.clone());
            }
            findings.push(found.for_gpu(&gpu.name));
        }
    }
    findings
}

/// Whether slimming certainly changes no file of `package`.
fn stays_whole(package: &Package, options: &Options) -> bool {
    let may_change = |unit: &Unit| {
        matches!(
            unit.placement,
            Placement::Registered | Placement::Relocatable
        ) && !unit.is_for(Vendor::Intel)
            && (options.policy.compress || options.policy.select(unit).contains(&false))
    };
    let is_skipped =
        |file: &File| !options.include_proprietary && licence::is_nvidias(package, file.name());
    (package.files.iter()).all(|file| is_skipped(file) || !file.code.units.iter().any(may_change))
}

/// What a floor's number is the version of.
pub(crate) fn loader_name(vendor: Vendor) -> &'static str {
    if vendor == Vendor::Amd {
        "ROCm"
    } else {
        "driver"
    }
}

fn targets<'a>(units: impl Iterator<Item = &'a Unit>) -> String {
    let targets = units
        .flat_map(|unit| &unit.images)
        .map(|image| &image.target);
    let in_order = targets.sorted_by_cached_key(|target| target.display_order());
    words::some_of(in_order.dedup(), 12)
}

/// What no verdict counts can still be slimmed: link inputs, and units without kernels.
fn has_anything_for(input: &Inventory, gpu: &Gpu) -> bool {
    let serves = |unit: &Unit| {
        let to_be_linked = unit.images.iter().any(|image| image.kind.is_link_input());
        route(unit, &gpu.device).route != Route::None || (to_be_linked && unit.is_for(gpu.vendor()))
    };
    input.files().flat_map(|file| &file.code.units).any(serves)
}

fn finding(cause: &Cause<'_>, input: &Inventory, gpu: &Gpu) -> Option<Finding> {
    let label = cause
        .package
        .map_or_else(|| input.subject(), |package| package.label());
    let name = &gpu.name;
    let fix = format!(
        "Slim a build that runs on the {name}, or name only the other GPUs with --gpu or --vendor. `kernfit check` gives the details."
    );
    let fails = |why: String, fix: &str| {
        let message = format!("{label} already fails on the {name}: {why}.");
        Finding::new(rules::INPUT_FAILS, message, fix)
    };
    let mut finding = match &cause.problem {
        Problem::NothingToJudge if has_anything_for(input, gpu) => return None,
        // The archives may lie in another package, and slim does not touch them.
        Problem::NoArchive(_) => return None,
        Problem::NothingToJudge | Problem::NoGpuCode(_) | Problem::WrongVendor(_) => {
            let message = match targets(input.files().flat_map(|file| &file.code.units)) {
                targets if targets.is_empty() => format!("{label} holds no GPU code."),
                targets => {
                    format!("{label} has no code for the {name}. It has code only for {targets}.")
                }
            };
            Finding::new(rules::INPUT_FAILS, message, fix)
        }
        _ if cause.verdict == Verdict::Unknown => Finding::new(
            rules::UNKNOWN_COMPATIBILITY,
            format!("It is not known which of {label}'s code the {name} loads."),
            "`kernfit check` says what is unknown. Use the input as it is.",
        ),
        Problem::Blocked { floor, .. } => {
            let (loader, number) = (loader_name(gpu.vendor()), floor.number());
            fails(
                format!("{} needs {loader} {number} or later", floor.reason),
                "Install that version, or slim an older build. `kernfit check` gives the details.",
            )
        }
        Problem::NoCode(units) => {
            let targets = targets(units.iter().map(|judged| judged.unit));
            fails(format!("its kernels are compiled only for {targets}"), &fix)
        }
        other => fails(format!("`kernfit check` reports {}", other.rule()), &fix),
    };
    finding.package = cause.package.map(|package| package.name.clone());
    Some(finding)
}

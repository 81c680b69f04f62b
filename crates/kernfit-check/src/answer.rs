//! Several packages on one GPU: one verdict each, and the overall one.

use std::cmp::Reverse;

use kernfit_report::{Finding, Severity, rules, words};
use kernfit_scan::{Inventory, Package};
use kernfit_target::{Floor, Gpu, Target, Vendor, Verdict, verdict::Scope};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    companions,
    evidence::spelt,
    package::{Case, PackageResult},
};

/// How the whole input fares on one GPU.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct GpuResult {
    /// The GPU, by the name that was given.
    pub gpu: String,
    /// Its vendor.
    pub vendor: Vendor,
    /// Its own target.
    pub architecture: Target,
    /// The fleet entries or nodes that have it.
    pub hosts: Vec<String>,
    /// The overall verdict.
    pub verdict: Verdict,
    /// The reason, in a few words.
    pub reason: String,
    /// The lowest NVIDIA driver or ROCm release that loads all code for this GPU.
    pub min_driver: Option<String>,
    /// What sets that floor.
    pub min_driver_reason: Option<String>,
    /// The packages with code for the GPU's vendor, the worst first.
    pub packages: Vec<PackageResult>,
    #[serde(skip)]
    pub(crate) asked: Gpu,
    #[serde(skip)]
    pub(crate) floor: Option<Floor>,
    /// Packages that have GPU code, but only other vendors'.
    #[serde(skip)]
    pub(crate) foreign: Vec<String>,
    #[serde(skip)]
    pub(crate) findings: Vec<Finding>,
}

impl GpuResult {
    pub(crate) fn is_subject_of(&self, finding: &Finding) -> bool {
        finding.gpu.as_ref() == Some(&self.gpu) && finding.hosts == self.hosts
    }

    pub(crate) fn report(&mut self, finding: Finding) {
        self.findings.push(about(&self.asked, finding));
    }

    /// The packages that give the overall verdict.
    pub(crate) fn deciding(&self) -> Vec<&PackageResult> {
        let with = |verdict, as_dependency| -> Vec<_> {
            let packages = self.packages.iter();
            let matching = |it: &&PackageResult| {
                it.verdict == verdict && it.vendor_dependency == as_dependency
            };
            packages.filter(matching).collect()
        };
        let candidates = [
            with(self.verdict, false),
            with(Verdict::NoGpuCode, false),
            with(Verdict::Fails, true),
        ];
        candidates
            .into_iter()
            .find(|it| !it.is_empty())
            .unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub inventory: &'a Inventory,
    pub scope: Scope,
    pub is_planned: bool,
}

impl<'a> Subject<'a> {
    pub fn built(inventory: &'a Inventory) -> Self {
        Self {
            inventory,
            scope: Scope::Package,
            is_planned: false,
        }
    }
}

/// Two fleet entries may have GPUs of one name.
pub(crate) fn about(gpu: &Gpu, mut finding: Finding) -> Finding {
    finding.hosts.clone_from(&gpu.hosts);
    finding.for_gpu(&gpu.name)
}

fn vendors_of(package: &Package) -> impl Iterator<Item = Vendor> {
    Vendor::ALL
        .into_iter()
        .filter(|it| package.has_code_for(*it))
}

fn labels<'a>(packages: impl IntoIterator<Item = &'a &'a Package>) -> String {
    words::some_of(packages.into_iter().map(|it| it.label()), 3)
}

pub(crate) fn answer(subject: Subject<'_>, gpu: &Gpu) -> GpuResult {
    let inventory = subject.inventory;
    let mut result = GpuResult {
        gpu: gpu.name.clone(),
        vendor: gpu.vendor(),
        architecture: gpu.device.own_target(),
        hosts: gpu.hosts.clone(),
        verdict: Verdict::NotJudged,
        reason: String::new(),
        min_driver: None,
        min_driver_reason: None,
        packages: Vec::new(),
        asked: gpu.clone(),
        floor: None,
        foreign: Vec::new(),
        findings: Vec::new(),
    };
    let mut packages: Vec<_> = inventory.packages.iter().collect();
    packages.sort_by_key(|package| package.vendor_dependency);
    let has_side_files = |package: &Package| {
        gpu.vendor() == Vendor::Amd && inventory.side_files.iter().any(|it| it.is_of(package))
    };
    let (own, rest): (Vec<_>, Vec<_>) = (packages.iter().copied())
        .partition(|package| package.has_code_for(gpu.vendor()) || has_side_files(package));
    let foreign: Vec<_> = rest
        .iter()
        .copied()
        .filter(|it| vendors_of(it).next().is_some())
        .collect();
    let is_cpu_only =
        |it: &&Package| it.cpu_only || (it.files.is_empty() && has_gpu_build(it, &own));
    let cpu_only: Vec<_> = rest.iter().copied().filter(is_cpu_only).collect();
    let case = |package| Case::new(package, gpu, subject.scope, subject.is_planned);
    if own.is_empty() {
        nothing_for_vendor(&mut result, subject, &foreign, &cpu_only);
    } else {
        judge_all(&mut result, subject, &own);
        note_the_others(&mut result, &own, &foreign, &cpu_only);
        result.findings.extend(
            packages
                .iter()
                .flat_map(|it| companions::compilers(&case(it))),
        );
    }
    result
        .packages
        .sort_by_key(|it| (Reverse(it.verdict), it.vendor_dependency));
    if result.reason.is_empty() {
        result.reason = reason(&result);
    }
    // What could not be read may hold anything.
    if !inventory.problems.is_empty() && result.verdict != Verdict::Fails {
        (result.verdict, result.reason) =
            (Verdict::Unknown, "not all of it could be read".to_owned());
    }
    result.findings = result
        .findings
        .into_iter()
        .map(|it| about(gpu, it))
        .collect();
    result
}

/// Those of `gpus` on which the whole runs natively.
pub fn served_gpus(inventory: &Inventory, mut gpus: Vec<Gpu>) -> Vec<Gpu> {
    gpus.retain(|gpu| answer(Subject::built(inventory), gpu).verdict == Verdict::Native);
    gpus
}

fn judge_all(result: &mut GpuResult, subject: Subject<'_>, own: &[&Package]) {
    let assess = |package: &Package| {
        Case::new(package, &result.asked, subject.scope, subject.is_planned)
            .assess(subject.inventory)
    };
    let mut assessed: Vec<_> = own.iter().map(|package| assess(package)).collect();
    // Where nothing else is judged, the vendors' libraries are what is being asked about.
    let leads = |it: &PackageResult| !it.vendor_dependency && it.verdict != Verdict::NotJudged;
    if !assessed.iter().any(|(it, _)| leads(it)) {
        let as_main = |package: &&Package| Package {
            vendor_dependency: false,
            ..(*package).clone()
        };
        assessed = own
            .iter()
            .map(|package| assess(&as_main(package)))
            .collect();
    }
    for (package, findings) in assessed {
        let weight = match (package.vendor_dependency, package.verdict) {
            (false, verdict) => verdict,
            (true, Verdict::Fails) => Verdict::Partial,
            (true, _) => Verdict::NotJudged,
        };
        result.verdict = result.verdict.max(weight);
        result.packages.push(package);
        result.findings.extend(findings);
    }
    // A dependency that is only partly covered does not lower the verdict, so it sets no floor.
    let floors = result.packages.iter().filter(|it| {
        !it.vendor_dependency
            || it.units.jit + it.units.blocked == 0
            || it.verdict == Verdict::Fails
    });
    result.floor = floors.filter_map(|it| it.floor).max();
    result.min_driver = result.floor.map(|floor| floor.number());
    result.min_driver_reason = result.floor.map(|floor| floor.reason.to_string());
    result.findings.extend(not_judged(result));
    if result.verdict == Verdict::NotJudged {
        result.verdict = Verdict::Unknown;
        result.reason = "it loads its code by its own means".to_owned();
    }
}

fn not_judged(result: &GpuResult) -> Vec<Finding> {
    let packages = result
        .packages
        .iter()
        .filter(|it| it.verdict == Verdict::NotJudged);
    let names: Vec<_> = packages.map(|it| &it.name).collect();
    if names.is_empty() {
        return Vec::new();
    }
    let message = format!(
        "The GPU code of {} is not judged: it has no registered kernels, so the library loads or compiles it by its own rules.",
        words::some_of(&names, 4)
    );
    let fix = "See its targets with `kernfit inspect`, and its GPUs in its documentation.";
    let mut findings = vec![Finding::new(rules::NOT_JUDGED, message, fix)];
    if result.verdict == Verdict::NotJudged {
        let message = format!(
            "kernfit cannot tell whether it runs on {}: there is no code that it can judge.",
            result.asked
        );
        findings.push(Finding::new(
            rules::UNKNOWN_COMPATIBILITY,
            message,
            "Try it on the GPU.",
        ));
    }
    findings
}

fn nothing_for_vendor(
    result: &mut GpuResult,
    subject: Subject<'_>,
    foreign: &[&Package],
    cpu_only: &[&Package],
) {
    let (gpu, vendor) = (&result.asked, result.vendor);
    if !subject.inventory.problems.is_empty() {
        return;
    }
    let install = format!("Install a {} build.", vendor.platform());
    if foreign.is_empty() && !subject.is_planned {
        let (message, fix) = match cpu_only {
            [] => (
                format!("{} holds no GPU code.", subject.inventory.subject()),
                format!(
                    "{install} If its kernels come in another package, check the whole environment; those that it compiles as it runs cannot be checked."
                ),
            ),
            [one] => (format!("{} is a CPU-only build.", one.label()), install),
            several => (format!("{} are CPU-only builds.", labels(several)), install),
        };
        result
            .findings
            .push(Finding::new(rules::NO_GPU_CODE, message, fix));
        result.reason = if cpu_only.is_empty() {
            "no GPU code"
        } else {
            "a CPU-only build"
        }
        .to_owned();
        result.verdict = Verdict::NoGpuCode;
        let bare = |it: &&Package| PackageResult::bare(it, Verdict::NoGpuCode, "a CPU-only build");
        result.packages.extend(cpu_only.iter().map(bare));
        return;
    }
    let mut vendors: Vec<_> = foreign.iter().flat_map(|it| vendors_of(it)).collect();
    vendors.sort();
    vendors.dedup();
    let finding = if subject.is_planned {
        result.reason = format!("no {vendor} target");
        let fix = format!(
            "Add {} to the list, or keep to one vendor's GPUs with --vendor.",
            spelt(&result.architecture)
        );
        Finding::new(
            rules::WRONG_VENDOR,
            format!("The list has no {vendor} target, so nothing for {gpu}."),
            fix,
        )
    } else {
        result.reason = format!("built for {}", words::list(&vendors));
        let message = format!(
            "The code of {} is for {} GPUs ({}), and {gpu} is {vendor}'s.",
            labels(foreign),
            words::list(&vendors),
            words::list(vendors.iter().map(|it| it.platform())),
        );
        Finding::new(rules::WRONG_VENDOR, message, install)
    };
    result.findings.push(finding);
    result.verdict = Verdict::Fails;
    let bare = |it: &&Package| PackageResult::bare(it, Verdict::Fails, result.reason.clone());
    result.packages = foreign.iter().map(bare).collect();
}

/// Whether `package` is one of several wheels of a project, of which another has GPU code.
fn has_gpu_build(package: &Package, with_code: &[&Package]) -> bool {
    with_code.iter().any(|it| it.name == package.name)
}

fn note_the_others(
    result: &mut GpuResult,
    own: &[&Package],
    foreign: &[&Package],
    cpu_only: &[&Package],
) {
    let (gpu, vendor) = (&result.asked, result.vendor);
    let install = format!("If it should, install its {} build.", vendor.platform());
    if !foreign.is_empty() {
        let message = format!(
            "The code of {} is for other vendors' GPUs, and will not use {gpu}.",
            labels(foreign)
        );
        result.findings.push(
            Finding::new(rules::WRONG_VENDOR, message, &install).with_severity(Severity::Note),
        );
        let main = foreign.iter().filter(|it| !it.vendor_dependency);
        result.foreign = main.map(|it| it.label()).collect();
    }
    for package in cpu_only {
        let message = format!(
            "{} is a CPU-only build, and will not use {gpu}.",
            package.label()
        );
        // GPU packages beside a CPU-only PyTorch are mostly there to work on its tensors.
        let finding = if package.uses_torch || has_gpu_build(package, own) {
            result.verdict = result.verdict.max(Verdict::Partial);
            result.packages.push(PackageResult::bare(
                package,
                Verdict::NoGpuCode,
                "a CPU-only build",
            ));
            Finding::new(rules::CPU_ONLY_BUILD, message, &install)
        } else {
            Finding::new(rules::CPU_ONLY_BUILD, message, &install).with_severity(Severity::Note)
        };
        result.findings.push(finding.in_package(&package.name));
    }
}

fn reason(result: &GpuResult) -> String {
    match (&result.deciding()[..], result.packages.len()) {
        ([], _) => String::new(),
        ([only], 1) => only.reason.clone(),
        _ if result.verdict == Verdict::Native => "has machine code".to_owned(),
        ([only], _) => format!("{}: {}", only.name, only.reason),
        ([first, more @ ..], _) => format!("{}: {}; {} more", first.name, first.reason, more.len()),
    }
}

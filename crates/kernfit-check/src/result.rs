//! The judge's answer for one GPU, as the report holds it.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use itertools::Itertools;
use kernfit_judge::{
    Answer, Cause, Extent, Graph, Judgement, PackageAnswer, Problem, Scope, judge,
};
use kernfit_report::{Finding, Severity, words};
use kernfit_target::{Floor, Gpu, Target, Vendor, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    advice::Advice,
    evidence::{Group, Uncovered, UnitCounts, targets},
    wording::{self, Subject},
};

/// The table of packages has the others.
const MOST_REASONS: usize = 8;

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
    /// The lowest NVIDIA driver or ROCm release that loads the code for this GPU. Null where none would help.
    pub min_driver: Option<String>,
    /// What sets that floor.
    pub min_driver_reason: Option<String>,
    /// The packages with code for the GPU's vendor, and any other that keeps it from working. The worst come first.
    pub packages: Vec<PackageResult>,
    /// The libraries that the machine with the GPU has to supply, for the verdict to hold.
    pub depends_on: Vec<String>,
    /// What could still keep the program from running, and was not looked at.
    pub not_checked: Vec<String>,
    #[serde(skip)]
    pub(crate) asked: Gpu,
    #[serde(skip)]
    pub(crate) floor: Option<Floor>,
    /// The labels of the packages that give the verdict.
    #[serde(skip)]
    pub(crate) at_fault: Vec<String>,
    /// Packages that have GPU code, but only other vendors'.
    #[serde(skip)]
    pub(crate) foreign: Vec<String>,
    #[serde(skip)]
    pub(crate) findings: Vec<Finding>,
    /// The digests of the findings that are about its namesakes with other drivers, and not about it.
    #[serde(skip)]
    of_namesakes: HashSet<u64>,
}

/// How one package fares on one GPU.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PackageResult {
    /// The package's name; for a file outside every package, the file's.
    pub name: String,
    /// Its version.
    pub version: Option<String>,
    /// The file that it came as, where another package has the same name and version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact: Option<String>,
    /// Its own verdict.
    pub verdict: Verdict,
    /// The reason, in a few words.
    pub reason: String,
    /// Whether it is there for other packages, and decides only where those cannot work without it.
    pub vendor_dependency: bool,
    /// The targets whose code the GPU would load.
    pub targets: Vec<Target>,
    /// The lowest NVIDIA driver or ROCm release that loads that code.
    pub min_driver: Option<String>,
    /// How its units reach the GPU.
    pub units: UnitCounts,
    /// Its specialised units that have no code for the GPU, by file.
    pub uncovered: Vec<Uncovered>,
    /// The files that were judged in the place of their alternatives for other runtimes.
    pub chosen_files: Vec<String>,
    #[serde(skip)]
    pub(crate) label: String,
    #[serde(skip)]
    pub(crate) choices: Vec<String>,
}

impl PackageResult {
    /// `causes` are those of `subject`, the root causes first.
    pub(crate) fn new(
        subject: &Subject<'_, '_>,
        code: &Judgement<'_>,
        verdict: Verdict,
        causes: &[&Cause<'_>],
    ) -> Self {
        let routed = Group::of(code, |judged| {
            judged.maker.is_none() && judged.choice.route.exists()
        });
        let left_out = causes.iter().find_map(|cause| match &cause.problem {
            Problem::ForOtherGpus(units) => Some(Group::new(code, units).by_file()),
            _ => None,
        });
        Self {
            name: subject
                .package
                .map_or_else(|| subject.name(), |package| package.name.clone()),
            version: subject.package.and_then(|package| package.version.clone()),
            artifact: subject.package.and_then(|package| package.artifact.clone()),
            label: subject.name(),
            verdict,
            reason: wording::reason(subject, verdict, causes),
            vendor_dependency: false,
            targets: targets(routed.chosen()),
            min_driver: code.floor().map(|floor| floor.number()),
            units: UnitCounts::of(code),
            uncovered: left_out.unwrap_or_default(),
            chosen_files: code
                .selections
                .iter()
                .map(|selection| selection.chosen.to_owned())
                .collect(),
            choices: code
                .selections
                .iter()
                .map(|selection| wording::choice(selection, subject.gpu))
                .collect(),
        }
    }
}

/// Two fleet entries may have GPUs of one name.
pub(crate) fn about(gpu: &Gpu, mut finding: Finding) -> Finding {
    finding.hosts.clone_from(&gpu.hosts);
    finding.for_gpu(&gpu.name)
}

fn digest(finding: &Finding) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(&finding.message)
}

impl GpuResult {
    /// A result with no package and no finding yet.
    pub(crate) fn bare(gpu: &Gpu, verdict: Verdict, floor: Option<Floor>) -> Self {
        Self {
            gpu: gpu.name.clone(),
            vendor: gpu.vendor(),
            architecture: gpu.device.own_target(),
            hosts: gpu.hosts.clone(),
            verdict,
            reason: String::new(),
            min_driver: floor.map(|floor| floor.number()),
            min_driver_reason: floor.map(|floor| floor.reason.to_string()),
            packages: Vec::new(),
            depends_on: Vec::new(),
            not_checked: Vec::new(),
            asked: gpu.clone(),
            floor,
            at_fault: Vec::new(),
            foreign: Vec::new(),
            findings: Vec::new(),
            of_namesakes: Default::default(),
        }
    }

    /// Asks the judge about the whole of `graph`, and puts its answer into words.
    pub(crate) fn of(graph: &Graph, gpu: &Gpu, extent: Extent) -> Self {
        let answer = judge(graph, gpu, extent);
        Self::new(&answer, graph, gpu, Scope::Package, &Advice::default())
    }

    pub(crate) fn new(
        answer: &Answer<'_>,
        graph: &Graph,
        gpu: &Gpu,
        scope: Scope,
        advice: &Advice,
    ) -> Self {
        let subject = |package| Subject::in_answer(answer, package, graph, gpu, scope);
        let mut by_package: HashMap<_, Vec<_>> = HashMap::new();
        for cause in &answer.causes {
            let about = match &cause.problem {
                Problem::WrongVendor(packages) | Problem::NoGpuCode(packages) => packages,
                _ => cause.package.as_slice(),
            };
            about
                .iter()
                .for_each(|package| by_package.entry(package.id).or_default().push(cause));
        }
        let mut result = Self::bare(gpu, answer.verdict, answer.floor);
        for PackageAnswer {
            package,
            is_dependency,
            verdict,
            code,
            ..
        } in &answer.packages
        {
            let causes = by_package.remove(&package.id).unwrap_or_default();
            let judged = PackageResult::new(&subject(Some(package)), code, *verdict, &causes);
            result.packages.push(PackageResult {
                vendor_dependency: *is_dependency,
                ..judged
            });
        }
        result.findings = wording::findings(
            &answer.causes,
            |cause| subject(cause.package),
            |cause| advice.on(cause, answer, graph, gpu),
        )
        .into_iter()
        .map(|finding| about(gpu, finding))
        .collect();
        for cause in &answer.causes {
            result
                .depends_on
                .extend(wording::left_to_the_machine(cause));
            if let Problem::OtherVendors(packages) = &cause.problem {
                result.foreign = packages.iter().map(|package| package.label()).collect();
            }
        }
        result.not_checked = answer
            .unchecked
            .iter()
            .map(|what| {
                wording::unchecked(
                    *what,
                    gpu,
                    answer.floor.filter(|_| answer.verdict < Verdict::Fails),
                )
            })
            .collect();
        result.explain(answer, |cause| {
            wording::reason(&subject(cause.package), cause.verdict, &[cause])
        });
        if graph.has_problems && answer.verdict == Verdict::Unknown {
            result.reason = "not all of it could be read".to_owned();
        }
        result
    }

    /// Says which packages give the verdict, and why.
    fn explain<'a>(&mut self, answer: &Answer<'a>, reason: impl Fn(&Cause<'a>) -> String) {
        let decides = |cause: &&Cause<'_>| {
            cause.verdict == answer.verdict
                && cause.follows.is_none()
                && answer.verdict > Verdict::Native
        };
        let (mut reasons, mut named) = (Vec::<String>::new(), HashSet::new());
        for cause in answer.causes.iter().filter(decides) {
            let name = cause.package.map(|package| {
                package
                    .artifact
                    .clone()
                    .unwrap_or_else(|| package.name.clone())
            });
            match name {
                Some(name) if !named.insert(name.clone()) => {}
                Some(name) => {
                    reasons.push(if self.packages.len() > 1 {
                        format!("{name}: {}", reason(cause))
                    } else {
                        reason(cause)
                    });
                    self.at_fault.push(name);
                }
                None => reasons.push(reason(cause)),
            }
        }
        self.reason = match (&reasons[..], &self.packages[..]) {
            ([], [only]) => only.reason.clone(),
            ([], _) if self.verdict == Verdict::Native => "has kernels for it".to_owned(),
            _ => words::first_lines(reasons, MOST_REASONS, "package").join("; "),
        };
    }

    /// The lowest driver or ROCm release that will do, in words: `driver 525 or later`.
    #[doc(hidden)]
    pub fn needs(&self) -> Option<String> {
        Some(wording::fixes::needed(&self.asked.device, &self.floor?))
    }

    /// Whether the GPU was given without its driver or ROCm release.
    #[doc(hidden)]
    pub fn driver_is_unstated(&self) -> bool {
        self.asked.device.loader_version().is_none()
    }

    pub(crate) fn is_subject_of(&self, finding: &Finding) -> bool {
        finding.gpu.as_ref() == Some(&self.gpu)
            && finding.hosts == self.hosts
            && !self.of_namesakes.contains(&digest(finding))
    }

    /// A finding names only its GPU and nodes, so results that agree in both have to note which are not theirs.
    pub(crate) fn tell_apart(results: &mut [Self]) {
        let namesakes = results
            .iter_mut()
            .into_group_map_by(|one| (one.gpu.clone(), one.hosts.clone()));
        for group in namesakes.into_values().filter(|group| group.len() > 1) {
            let of = |one: &Self| HashSet::from_iter(one.findings.iter().map(digest));
            let all: HashSet<_> = group.iter().flat_map(|one| of(one)).collect();
            for one in group {
                one.of_namesakes = &all - &of(one);
            }
        }
    }

    pub(crate) fn report(&mut self, finding: Finding) {
        self.findings.push(about(&self.asked, finding));
    }

    /// The first finding that is more than a note.
    pub(crate) fn main_finding(&self) -> Option<&Finding> {
        self.findings
            .iter()
            .find(|finding| finding.severity != Severity::Note)
    }
}

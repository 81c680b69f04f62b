//! One package on one GPU.

use std::collections::HashSet;

use kernfit_archive::split;
use kernfit_report::{Finding, Severity, rules, words};
use kernfit_scan::{Inventory, Package};
use kernfit_target::{
    Floor, Gpu, Kind, Reason, Route, Target, Verdict,
    verdict::{JudgedUnit, Judgement, Role, Scope, Selection},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    causes, companions,
    evidence::{Group, Uncovered, UnitCounts, listed, spelt, targets},
    fixes,
};

const MOST_FILES: usize = 3;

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
    /// Whether it is a vendor's library that another package depends on. Its errors are warnings.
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
    pub(crate) floor: Option<Floor>,
    #[serde(skip)]
    pub(crate) choices: Vec<String>,
}

impl PackageResult {
    pub(crate) fn bare(package: &Package, verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            name: package.name.clone(),
            version: package.version.clone(),
            artifact: package.artifact.clone(),
            label: package.label(),
            verdict,
            reason: reason.into(),
            vendor_dependency: package.vendor_dependency,
            targets: Vec::new(),
            min_driver: None,
            units: UnitCounts::default(),
            uncovered: Vec::new(),
            chosen_files: Vec::new(),
            floor: None,
            choices: Vec::new(),
        }
    }
}

pub(crate) struct Case<'a> {
    pub package: &'a Package,
    /// With the installed ROCm, where none was stated.
    pub gpu: Gpu,
    pub scope: Scope,
    /// Whether the package is only a list of targets so far.
    pub is_planned: bool,
}

pub(crate) fn noun(scope: Scope) -> &'static str {
    match scope {
        Scope::Package => "unit",
        Scope::Exact => "kernel",
    }
}

impl<'a> Case<'a> {
    pub fn new(package: &'a Package, gpu: &Gpu, scope: Scope, is_planned: bool) -> Self {
        Self {
            package,
            gpu: package.as_installed(gpu),
            scope,
            is_planned,
        }
    }

    pub fn judge(&self) -> Judgement<'a> {
        self.package.judge(&self.gpu, self.scope)
    }

    pub fn assess(&self, inventory: &Inventory) -> (PackageResult, Vec<Finding>) {
        let judgement = self.judge();
        let is_spare = |it: &JudgedUnit<'_>| it.role == Role::Specialised;
        let uncovered = Group::of(&judgement, |it| {
            is_spare(it) && it.choice.route == Route::None
        });
        let uncovered = uncovered.by_file();
        let missing = companions::missing_pieces(self, &judgement, inventory);
        let mut findings = self.blocked(&judgement);
        findings.extend(self.no_code(&judgement));
        findings.extend(self.unknown(&judgement));
        if judgement.verdict != Verdict::Fails {
            findings.extend(self.jit(&judgement));
            findings.extend(self.mostly_uncovered(&uncovered));
        }
        let routed = Group::of(&judgement, |it| it.choice.route.exists());
        let floor = judgement.floor();
        let mut result = PackageResult {
            targets: targets(routed.chosen()),
            min_driver: floor.map(|floor| floor.number()),
            units: UnitCounts::of(&judgement),
            uncovered,
            chosen_files: judgement
                .selections
                .iter()
                .map(|it| it.chosen.to_owned())
                .collect(),
            floor,
            choices: judgement
                .selections
                .iter()
                .map(|it| self.choice(it))
                .collect(),
            ..PackageResult::bare(self.package, judgement.verdict, self.reason(&judgement))
        };
        for piece in missing {
            if piece.verdict >= result.verdict.max(Verdict::Partial) {
                (result.verdict, result.reason) = (piece.verdict, piece.reason);
            }
            findings.push(piece.finding);
        }
        (
            result,
            findings.into_iter().map(|it| self.own(it)).collect(),
        )
    }

    /// A vendor's library is mostly a dependency that the program may never call on this GPU.
    pub fn own(&self, mut finding: Finding) -> Finding {
        if self.package.vendor_dependency {
            finding.severity = match finding.severity {
                Severity::Error => Severity::Warning,
                _ => Severity::Note,
            };
        }
        finding
            .for_gpu(&self.gpu.name)
            .in_package(&self.package.name)
    }

    fn with_files(&self, finding: Finding, files: &[Uncovered]) -> Finding {
        if self.is_planned {
            return finding;
        }
        finding
            .in_files(files.iter().map(|it| &it.file))
            .with_details(Uncovered::lines(files, noun(self.scope), MOST_FILES))
    }

    /// The message has said what the units are built for.
    fn with_files_alone(&self, finding: Finding, group: &Group<'_, '_>) -> Finding {
        let mut files = group.by_file();
        files.iter_mut().for_each(|file| file.targets.clear());
        self.with_files(finding, &files)
    }

    fn no_code(&self, judgement: &Judgement<'_>) -> Option<Finding> {
        let split = companions::split_files(self.package).map(|file| file.name());
        let split: HashSet<_> = split.collect();
        let group = Group::of(judgement, |it| {
            it.role == Role::Core && it.choice.route == Route::None && !split.contains(it.path)
        });
        if group.is_empty() {
            return None;
        }
        let (package, gpu) = (self.package.label(), &self.gpu);
        let cause = causes::no_code(self, &group);
        let mut fix = fixes::add_target(self, &group);
        if let Some(workaround) = fixes::workaround(self, &group) {
            fix = format!("{fix} {workaround}");
        }
        let finding = if judgement.verdict == Verdict::Fails {
            let what = match self.scope {
                Scope::Package => "no code",
                Scope::Exact => "no code in those kernels",
            };
            let message = format!("{package} has {what} for {gpu}. {cause}");
            Finding::new(rules::NO_CODE_FOR_GPU, message, fix)
        } else {
            let message = format!(
                "Part of {package} has no code for {gpu}, and fails when it is called. {cause}"
            );
            Finding::new(rules::PARTIAL_COVERAGE, message, fix)
        };
        Some(self.with_files_alone(finding, &group))
    }

    fn blocked(&self, judgement: &Judgement<'_>) -> Vec<Finding> {
        let finding = |by_ptx: bool| {
            let is_ptx = |floor: Floor| matches!(floor.reason, Reason::Ptx(_));
            let group = Group::of(judgement, |it| {
                it.choice.route == Route::Blocked && it.choice.floor.map(is_ptx) == Some(by_ptx)
            });
            let floor = group.units.iter().filter_map(|it| it.choice.floor).max()?;
            let (package, gpu) = (self.package.label(), &self.gpu);
            let needed = fixes::needed(gpu.vendor(), &floor);
            let (rule, message) = match floor.reason {
                Reason::Ptx(isa) => (
                    rules::PTX_TOO_NEW,
                    format!(
                        "{} of {package} can reach {gpu} only through PTX {isa}, which needs {needed}.",
                        self.share(&group, judgement)
                    ),
                ),
                Reason::Hardware => (
                    rules::DRIVER_TOO_OLD,
                    format!("{gpu} needs {needed}, whatever it runs."),
                ),
                reason => (
                    rules::DRIVER_TOO_OLD,
                    format!(
                        "{package} needs {needed} because of {reason}, so {gpu} cannot load it."
                    ),
                ),
            };
            let finding = Finding::new(rule, message, fixes::upgrade(&gpu.device, &floor));
            let mut files = group.by_file();
            if !by_ptx {
                files.iter_mut().for_each(|file| file.kernels.clear());
            }
            files.iter_mut().for_each(|file| file.targets.clear());
            Some(self.with_files(finding, &files))
        };
        [false, true].into_iter().filter_map(finding).collect()
    }

    /// `All` or `79 units`.
    fn share(&self, group: &Group<'_, '_>, judgement: &Judgement<'_>) -> String {
        match group.units.len() {
            count if count == judgement.units.len() => "All".to_owned(),
            count => words::count(count, noun(self.scope)),
        }
    }

    fn jit(&self, judgement: &Judgement<'_>) -> Option<Finding> {
        let group = Group::of(judgement, |it| it.choice.route == Route::Jit);
        let risk = match group.chosen().next()?.kind {
            Kind::Ptx => "code that is tuned for an older GPU may not work",
            _ => "a kernel that needs a feature which the GPU lacks fails",
        };
        let message = format!(
            "{} of {} can reach {} only by compiling {} at first use. That is slow to start, and {risk}.",
            self.share(&group, judgement),
            self.package.label(),
            self.gpu,
            listed(&targets(group.chosen())),
        );
        let finding = Finding::new(rules::JIT_ONLY, message, fixes::add_target(self, &group));
        Some(self.with_files_alone(finding, &group))
    }

    fn unknown(&self, judgement: &Judgement<'_>) -> Option<Finding> {
        if judgement.verdict != Verdict::Unknown {
            return None;
        }
        let opening = format!(
            "kernfit cannot tell whether {} runs on {}.",
            self.package.label(),
            self.gpu
        );
        let group = Group::of(judgement, |it| it.choice.route == Route::Unknown);
        if group.units.iter().all(|it| it.role != Role::Core) {
            let unselected = judgement
                .selections
                .iter()
                .find(|it| it.by_runtime.is_none())?;
            let platform = self.gpu.vendor().platform();
            let message = format!(
                "{opening} It has a file for each of several {platform} releases, but none for this one."
            );
            let fix = format!("Use a {platform} release that it has a file for.");
            let finding = Finding::new(rules::UNKNOWN_COMPATIBILITY, message, fix);
            return Some(finding.in_file(unselected.chosen));
        }
        let message = format!("{opening} {}", causes::unknown(self, &group));
        let fix = format!(
            "{} Short of that, only a run on the GPU can tell.",
            fixes::add_target(self, &group)
        );
        let finding = Finding::new(rules::UNKNOWN_COMPATIBILITY, message, fix);
        Some(self.with_files_alone(finding, &group))
    }

    fn mostly_uncovered(&self, uncovered: &[Uncovered]) -> Option<Finding> {
        let mut files = uncovered.to_vec();
        files.retain(|file| 2 * file.units > file.of);
        let message = format!(
            "{} of {} {} mostly for other GPUs than {}. That is usually on purpose, but a call that reaches such code fails.",
            words::count(files.len(), "file"),
            self.package.label(),
            if files.len() == 1 { "is" } else { "are" },
            self.gpu.name
        );
        let fix = "If an operation fails, ask about its kernel with --kernel NAME.";
        let finding = Finding::new(rules::SPECIALISED_UNCOVERED, message, fix);
        (!files.is_empty()).then(|| self.with_files(finding, &files))
    }

    fn choice(&self, selection: &Selection<'_>) -> String {
        let platform = self.gpu.vendor().platform();
        let why = match selection.by_runtime {
            Some(runtime) => format!("which {platform} {runtime} selects of"),
            None => "the best of".to_owned(),
        };
        let all = selection.others.len() + 1;
        format!("{}, {why} {all} alternatives", split(selection.chosen).1)
    }

    fn reason(&self, judgement: &Judgement<'_>) -> String {
        let core = |route| {
            Group::of(judgement, |it| {
                it.role == Role::Core && it.choice.route == route
            })
        };
        let (missing, all) = (core(Route::None), UnitCounts::of(judgement).core);
        let blocking = judgement
            .with_route(Route::Blocked)
            .filter_map(|it| it.choice.floor);
        match (judgement.verdict, blocking.max()) {
            (Verdict::NotJudged, _) => "loads its code by its own means".to_owned(),
            (Verdict::Unknown, _) => "the rules are not established".to_owned(),
            (Verdict::Native, _) => listed(&targets(core(Route::Native).chosen())) + " code",
            (Verdict::Jit, _) => {
                listed(&targets(core(Route::Jit).chosen())) + ", compiled at first use"
            }
            (_, Some(floor)) if missing.units.len() < all => {
                format!("needs {}", fixes::needed(self.gpu.vendor(), &floor))
            }
            (Verdict::Fails, _) => {
                let built = targets(missing.images());
                format!("built for {}", words::some_of(built.iter().map(spelt), 3))
            }
            _ => format!(
                "no code in {} of {}",
                missing.units.len(),
                words::count(all, &format!("core {}", noun(self.scope)))
            ),
        }
    }
}

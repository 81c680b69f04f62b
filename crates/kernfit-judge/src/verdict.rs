//! Several packages on one GPU: one verdict each, and the overall one.

use std::{cmp::Reverse, collections::HashSet};

use itertools::Itertools;
use kernfit_model::{Input, InputKind};
use kernfit_report::{Severity, rules};
use kernfit_target::{Driver, Gpu, Reason, Vendor, Verdict, libraries::LibraryRole, statements};

use crate::{
    Answer, Cause, Doubt, Graph, Member, PackageAnswer, Problem, Scope, Unchecked,
    cause::lowered,
    code, compilers, folding, host,
    loading::{self, Load},
    needs::{self, Completeness, Needs},
    requirements, side_files,
    standing::Standings,
    symbols, trials,
};

/// How much is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Will the program work there? The code, all that it needs, and the machine.
    Stack,
    /// Has the main code a route? What `slim` and `init` need to know.
    Code,
    /// Has every unit of the inventory a route? For an inventory of chosen kernels.
    EveryUnit,
}

impl Extent {
    /// What that asks of each package's units.
    pub fn scope(self) -> Scope {
        match self {
            Self::EveryUnit => Scope::Exact,
            _ => Scope::Package,
        }
    }
}

/// Judges `graph` for `gpu`.
pub fn judge<'a>(graph: &'a Graph, gpu: &Gpu, extent: Extent) -> Answer<'a> {
    judge_in_doubt(graph, gpu, extent, None)
}

/// The same for a question that may itself leave the answer open.
pub fn judge_in_doubt<'a>(
    graph: &'a Graph,
    gpu: &Gpu,
    extent: Extent,
    doubt: Option<Doubt>,
) -> Answer<'a> {
    let standings = Standings::new(graph, gpu.vendor());
    let lifted = host::forward_compatibility(graph, gpu);
    let with_driver = |driver: Option<&Driver>| gpu.clone().with_versions(driver, None, None);
    let mut hearing = Hearing {
        graph,
        gpu: with_driver(lifted.as_ref().map(|(_, driver)| driver)),
        scope: extent.scope(),
        packages: Vec::new(),
        positions: vec![None; graph.members().len()],
        loads: Vec::new(),
        causes: Vec::from_iter(
            doubt.map(|doubt| Cause::new(Problem::InDoubt(doubt)).at_best(Verdict::Unknown)),
        ),
    };
    if !standings.main.is_empty() {
        hearing.judge_packages(&standings, extent);
        hearing.causes.extend(host::dropped_by_driver(gpu));
        hearing.causes.extend(
            lifted.map(|(file, driver)| Cause::new(Problem::ForwardCompatibility { file, driver })),
        );
    } else if doubt != Some(Doubt::NoSuchKernel) || !standings.foreign.is_empty() {
        hearing.judge_nothing(&standings);
    }
    if extent == Extent::Stack {
        let (causes, members) = (&mut hearing.causes, graph.members().iter());
        for package in members {
            causes.extend(requirements::kernels_absent(package, graph));
            causes.extend(requirements::refused_release(package, graph));
        }
        let overwritten = requirements::overwritten(graph, gpu.vendor(), causes);
        causes.extend(overwritten);
        causes.extend(host::fault(graph, gpu).map(|fault| Cause::new(Problem::Machine(fault))));
        causes.extend(host::image_requirements(graph, gpu));
        causes.extend(host::wrong_processor(graph, &standings, gpu));
    }
    let answer = hearing.conclude(&standings);
    // With no driver stated, any that supports the GPU would do. A later one is no way out.
    let last = gpu.device.last_driver_branch().filter(|last| {
        answer
            .floor
            .is_some_and(|floor| floor.version.major > *last)
    });
    match last.and_then(|last| last.to_string().parse().ok()) {
        Some(last) if gpu.device.loader_version().is_none() => {
            judge_in_doubt(graph, &with_driver(Some(&last)), extent, doubt)
        }
        _ => answer,
    }
}

struct Hearing<'a> {
    graph: &'a Graph,
    gpu: Gpu,
    scope: Scope,
    packages: Vec<PackageAnswer<'a>>,
    /// By each package's id, its position in `packages`.
    positions: Vec<Option<usize>>,
    causes: Vec<Cause<'a>>,
    loads: Vec<Load<'a>>,
}

impl<'a> Hearing<'a> {
    fn push(&mut self, answer: PackageAnswer<'a>) {
        self.positions[answer.package.id.0] = Some(self.packages.len());
        self.packages.push(answer);
    }

    /// Lists a package whose verdict does not come from its code for this GPU.
    fn list(&mut self, package: &'a Member, verdict: Verdict) {
        let mut code = package.judge(&self.gpu, self.scope);
        code.units.clear();
        let gpu = self.gpu.clone();
        self.push(PackageAnswer {
            package,
            is_dependency: false,
            verdict,
            gpu,
            code,
        });
    }

    fn judge_nothing(&mut self, standings: &Standings<'a>) {
        // What could not be read may hold anything.
        if self.graph.has_problems {
            return;
        }
        let (packages, problem, verdict) = match &standings.foreign[..] {
            [] => (
                &standings.cpu_only,
                Problem::NoGpuCode(standings.cpu_only.clone()),
                Verdict::NoGpuCode,
            ),
            foreign => (
                &standings.foreign,
                Problem::WrongVendor(foreign.to_vec()),
                Verdict::Fails,
            ),
        };
        packages
            .iter()
            .for_each(|package| self.list(package, verdict));
        self.causes.push(Cause::new(problem).at_best(verdict));
    }

    /// Judges the package's code, and returns the causes.
    fn add(&mut self, package: &'a Member, is_dependency: bool) -> Vec<Cause<'a>> {
        let gpu = package.as_installed(&self.gpu);
        let (code, verdict, mut causes) =
            code::causes::of_package(package, &gpu, self.scope, self.graph);
        if self.scope == Scope::Package {
            causes.extend(side_files::causes(package, &code, &gpu.device, self.graph));
        }
        let verdict = lowered(verdict, &causes);
        self.push(PackageAnswer {
            package,
            is_dependency,
            verdict,
            gpu,
            code,
        });
        causes.into_iter().map(|cause| cause.of(package)).collect()
    }

    fn judge_packages(&mut self, standings: &Standings<'a>, extent: Extent) {
        for package in &standings.main {
            let causes = self.add(package, false);
            self.causes.extend(causes);
        }
        let main_paths = |package: &Member| {
            let judged = self.positions[package.id.0].map(|position| &self.packages[position]);
            judged
                .iter()
                .flat_map(|one| one.code.main())
                .map(|unit| unit.path)
                .collect()
        };
        let loads = loading::all(self.graph, self.gpu.vendor(), standings, main_paths);
        let loaded = loads.iter().flat_map(|load| &load.linkage.loaded);
        let loaded: HashSet<_> = loaded.map(|held| held.package.id).collect();
        for package in &standings.dependencies {
            // The table of libraries says which of a toolkit's its users cannot work without.
            let is_used = loaded.contains(&package.id)
                || (package.binaries.is_empty() && package.is_required);
            let is_essential = is_used
                && package
                    .libraries()
                    .any(|library| library.role == LibraryRole::Essential);
            let counts =
                package.is_required && !package.is_helper() && !package.has_optional_code();
            let causes = self.add(package, true);
            // A driver that is too old for the whole library says nothing of how much its PTX matters.
            let is_shut_out = causes
                .iter()
                .any(|cause| is_blocked_by_ptx(cause) == Some(false));
            self.causes.extend(causes.into_iter().map(|cause| {
                let is_beside_the_point = is_shut_out && is_blocked_by_ptx(&cause) == Some(true);
                // Its back ends for other GPUs, and their PTX, are its own business.
                match cause.verdict {
                    Verdict::Fails if counts => cause,
                    Verdict::Fails | Verdict::Jit if is_essential && !is_beside_the_point => cause,
                    _ => cause.with_severity(Severity::Note),
                }
            }));
        }
        if extent == Extent::Stack {
            self.judge_needs(standings, &loads);
            self.loads = loads;
        }
        for package in &standings.cpu_only {
            let cause = requirements::cpu_only(package, standings, self.graph);
            if cause.severity != Severity::Note {
                self.list(package, Verdict::NoGpuCode);
            }
            self.causes.push(cause);
        }
        if !standings.foreign.is_empty() {
            self.causes.push(
                Cause::new(Problem::OtherVendors(standings.foreign.clone()))
                    .with_severity(Severity::Note),
            );
        }
    }

    fn judge_needs(&mut self, standings: &Standings<'a>, loads: &[Load<'a>]) {
        let (graph, gpu) = (self.graph, &self.gpu);
        let mut consults_the_toolkit = self
            .packages
            .iter()
            .any(|answer| !answer.code.selections.is_empty());
        let mut broken = HashSet::new();
        for Load {
            package, linkage, ..
        } in loads
        {
            let completeness = needs::completeness(package, gpu, graph);
            let needs = Needs {
                package,
                gpu,
                graph,
                completeness,
            };
            consults_the_toolkit |= needs.consults_the_toolkit(linkage);
            let mut causes = needs.causes(linkage);
            causes.extend(symbols::causes(linkage, graph));
            causes.extend(requirements::other_toolkits(package, gpu, graph));
            let loads = causes.iter().all(|cause| cause.severity != Severity::Error);
            let has_loaded = graph
                .trial_of(package)
                .is_some_and(|trial| trial.loaded == Some(true));
            let is_proven = |other: &Member| {
                has_loaded
                    || (loads
                        && (linkage.binds_to(package, other)
                            || (other.is_toolkit && other.has_symbols())))
            };
            let is_past_the_tables = package
                .version
                .iter()
                .any(|version| statements::is_past_the_last(&package.canonical, version));
            causes.extend(
                is_past_the_tables
                    .then(|| Cause::new(Problem::PastTheTables(None)).at_best(Verdict::Unknown)),
            );
            causes.extend(requirements::conflicts(package, graph, is_proven));
            // Two packages may load one broken library, and one file says as much as all of a package.
            let pair = |cause: &Cause<'_>| match cause.problem {
                Problem::Symbols { user, provider, .. } => {
                    Some([user, provider].map(|held| held.package.id))
                }
                _ => None,
            };
            causes.retain(|cause| pair(cause).is_none_or(|pair| broken.insert(pair)));
            self.causes
                .extend(causes.into_iter().map(|cause| cause.of(package)));
        }
        let main = loads.iter().filter(|load| standings.is_main(load.package));
        let main = main.map(|load| (load.package, &load.linkage)).collect_vec();
        self.causes.extend(compilers::causes(&main, gpu, graph));
        let builders = graph
            .members()
            .iter()
            .filter(|_| gpu.vendor() == Vendor::Nvidia);
        self.causes.extend(
            builders.filter_map(|one| {
                compilers::lacking_tools(one, standings.is_main(one), gpu, graph)
            }),
        );
        if !consults_the_toolkit {
            self.causes.extend(self.unused_runtime());
        }
    }

    /// A stated ROCm is always held against the code's floors, and a Jetson's CUDA decides its rules.
    fn unused_runtime(&self) -> Option<Cause<'a>> {
        let stated = self.gpu.device.runtime().filter(|_| {
            self.gpu.vendor() == Vendor::Nvidia && self.gpu.device.jetson_cuda().is_none()
        })?;
        let units = self.deciding().flat_map(|answer| answer.code.main());
        let own = units.filter_map(|judged| judged.unit.toolkit).max();
        let severity = match own.is_some_and(|own| own.major > stated.major) {
            true => Severity::Warning,
            false => Severity::Note,
        };
        Some(Cause::new(Problem::RuntimeUnused { stated, own }).with_severity(severity))
    }

    fn deciding(&self) -> impl Iterator<Item = &PackageAnswer<'a>> {
        self.packages.iter().filter(|answer| !answer.is_dependency)
    }

    /// The program goes on without the GPU code of such a package, unless the package is seen not to load.
    fn excuse_optional_accelerators(&mut self) {
        let is_excused = |package: &Member| {
            let has_raised = self
                .graph
                .trial_of(package)
                .is_some_and(|trial| trial.loaded == Some(false) && trial.error.is_some());
            self.scope == Scope::Package && package.is_an_optional_accelerator() && !has_raised
        };
        for cause in self.causes.iter_mut().filter(|cause| {
            cause.severity == Severity::Error && cause.package.is_some_and(is_excused)
        }) {
            (cause.severity, cause.verdict) = (Severity::Warning, Verdict::Partial);
        }
        for answer in self
            .packages
            .iter_mut()
            .filter(|one| one.verdict == Verdict::Fails && is_excused(one.package))
        {
            answer.verdict = Verdict::Partial;
        }
    }

    fn conclude(mut self, standings: &Standings<'a>) -> Answer<'a> {
        let tried = trials::outrank(&mut self.causes, &self.loads, self.graph);
        self.excuse_optional_accelerators();
        let lowering = self
            .causes
            .iter()
            .filter(|one| one.verdict > Verdict::Native);
        let lowering = lowering.filter_map(|cause| Some((cause.package?, cause.verdict)));
        for (package, verdict) in lowering.collect_vec() {
            match self.positions[package.id.0].map(|position| &mut self.packages[position]) {
                Some(answer) => answer.verdict = answer.verdict.max(verdict),
                None => self.list(package, verdict),
            }
        }
        let verdicts = self.deciding().map(|answer| answer.verdict);
        let worst = verdicts.filter(|one| *one != Verdict::NoGpuCode).max();
        let mut verdict = lowered(worst.unwrap_or(Verdict::NotJudged), &self.causes);
        let not_judged = self
            .packages
            .iter()
            .filter(|answer| answer.verdict == Verdict::NotJudged);
        let not_judged: Vec<_> = not_judged.map(|answer| answer.package).collect();
        if !not_judged.is_empty() {
            self.causes.push(Cause::new(Problem::NotJudged(not_judged)));
        }
        if verdict == Verdict::NotJudged && !self.graph.has_problems {
            self.causes
                .push(Cause::new(Problem::NothingToJudge).at_best(Verdict::Unknown));
        }
        if verdict == Verdict::NotJudged || (self.graph.has_problems && verdict != Verdict::Fails) {
            verdict = Verdict::Unknown;
        }
        let is_beyond_help = |cause: &Cause<'_>| {
            cause.severity == Severity::Error && cause.problem.rule() == rules::NO_CODE_FOR_GPU
        };
        let floor = self.deciding().filter_map(|one| one.code.floor()).max();
        let floor = floor.filter(|_| !self.causes.iter().any(is_beyond_help));
        self.packages
            .sort_by_key(|answer| (Reverse(answer.verdict), answer.is_dependency));
        for (position, answer) in self.packages.iter().enumerate() {
            self.positions[answer.package.id.0] = Some(position);
        }
        folding::fold(&mut self.causes);
        Answer {
            verdict,
            floor,
            unchecked: self.unchecked(standings),
            packages: self.packages,
            positions: self.positions,
            tried,
            loads: self.loads,
            causes: self.causes,
        }
    }

    fn unchecked(&self, standings: &Standings<'a>) -> Vec<Unchecked> {
        let (graph, main) = (self.graph, || standings.main.iter());
        let is = |wanted| main().any(|one| needs::completeness(one, &self.gpu, graph) == wanted);
        let lacks_links = |package: &&Member| {
            let mut hosts = package.files.iter().flat_map(|file| &file.code.host);
            package.binaries.is_empty() && hosts.any(|host| host.linked)
        };
        let lacks_symbols = |one: &&Member| !one.binaries.is_empty() && !one.has_symbols();
        let mut kinds = graph.inputs.iter().map(|input| input.kind);
        let is_environment = kinds.contains(&InputKind::Environment);
        let mut loaders = self
            .packages
            .iter()
            .map(|one| one.gpu.device.loader_version());
        let lacks_driver = self.gpu.vendor() != Vendor::Intel && loaders.all(|one| one.is_none());
        let is_installed =
            |input: &Input| input.kind == InputKind::Environment && !input.is_resolved;
        let can_be_tried = graph.inputs.iter().any(is_installed)
            && main().any(|one| one.has_symbols())
            && self
                .causes
                .iter()
                .all(|one| one.severity != Severity::Error);
        let unchecked = [
            lacks_driver.then_some(Unchecked::Driver),
            (is(Completeness::Loose) && !is_environment).then_some(Unchecked::OtherPackages),
            (main().any(lacks_links) && self.scope == Scope::Package).then_some(Unchecked::Links),
            (is_environment && main().any(lacks_symbols)).then_some(Unchecked::Symbols),
            is(Completeness::Environment).then_some(Unchecked::MachineLibraries),
            (can_be_tried && graph.trials.is_none() && self.scope == Scope::Package)
                .then_some(Unchecked::Loading),
            Some(Unchecked::RunTime),
        ];
        unchecked.into_iter().flatten().collect()
    }
}

/// `None` where the cause is not about a version of the driver or the runtime.
fn is_blocked_by_ptx(cause: &Cause<'_>) -> Option<bool> {
    match &cause.problem {
        Problem::Blocked { floor, .. } => Some(matches!(floor.reason, Reason::Ptx(_))),
        _ => None,
    }
}

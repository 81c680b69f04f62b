//! Several packages on one GPU: one verdict each, and the overall one.

use std::cmp::Reverse;

use kernfit_report::Severity;
use kernfit_scan::{Inventory, Package};
use kernfit_target::{Gpu, Reason, Vendor, Verdict, libraries::LibraryRole, verdict::Scope};

use crate::{
    Answer, Cause, PackageAnswer, Problem, Unchecked, code, compilers, folding, host,
    loader::{Linkage, Loader},
    needs::{self, Completeness, Needs},
    requirements, side_files,
    standing::{self, Standings},
    symbols,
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

/// Judges `inventory` for `gpu`.
pub fn judge<'a>(inventory: &'a Inventory, gpu: &Gpu, extent: Extent) -> Answer<'a> {
    let standings = Standings::new(inventory, gpu.vendor());
    let lifted = host::forward_compatibility(inventory, gpu);
    let mut trial = Trial {
        inventory,
        gpu: gpu
            .clone()
            .with_versions(lifted.as_ref().map(|(_, driver)| driver), None, None),
        scope: if extent == Extent::EveryUnit {
            Scope::Exact
        } else {
            Scope::Package
        },
        packages: Vec::new(),
        causes: Vec::new(),
    };
    if standings.main.is_empty() {
        trial.judge_nothing(&standings);
    } else {
        trial.judge_packages(&standings, extent);
        trial.causes.extend(host::dropped_by_driver(gpu));
        trial.causes.extend(
            lifted.map(|(file, driver)| Cause::new(Problem::ForwardCompatibility { file, driver })),
        );
    }
    if extent == Extent::Stack {
        trial.causes.extend(requirements::kernels_absent(inventory));
        trial
            .causes
            .extend(requirements::overwritten(inventory, gpu.vendor()));
        trial
            .causes
            .extend(host::image_requirements(inventory, gpu));
        trial
            .causes
            .extend(host::wrong_processor(inventory, &standings.main, gpu));
    }
    trial.conclude(&standings)
}

struct Trial<'a> {
    inventory: &'a Inventory,
    gpu: Gpu,
    scope: Scope,
    packages: Vec<PackageAnswer<'a>>,
    causes: Vec<Cause<'a>>,
}

impl<'a> Trial<'a> {
    /// Lists a package whose verdict does not come from its code for this GPU.
    fn list(&mut self, package: &'a Package, verdict: Verdict) {
        let mut code = package.judge(&self.gpu, self.scope);
        code.units.clear();
        self.packages.push(PackageAnswer {
            package,
            is_dependency: false,
            verdict,
            gpu: self.gpu.clone(),
            code,
        });
    }

    fn judge_nothing(&mut self, standings: &Standings<'a>) {
        // What could not be read may hold anything.
        if !self.inventory.problems.is_empty() {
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
    fn add(&mut self, package: &'a Package, is_dependency: bool) -> Vec<Cause<'a>> {
        let gpu = package.as_installed(&self.gpu);
        let (code, verdict, mut causes) = code::of_package(package, &gpu, self.scope);
        if self.scope == Scope::Package {
            causes.extend(side_files::causes(
                package,
                &code,
                &gpu.device,
                self.inventory,
            ));
        }
        let verdict = causes
            .iter()
            .map(|cause| cause.verdict)
            .fold(verdict, Verdict::max);
        self.packages.push(PackageAnswer {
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
        let mut loader = Loader::new(self.inventory);
        let linkages = self.link(standings, &mut loader);
        for package in &standings.dependencies {
            let is_loaded = |(_, linkage): &(_, Linkage<'a>)| {
                linkage
                    .loaded
                    .iter()
                    .any(|held| std::ptr::eq(held.package, *package))
            };
            let is_used = linkages.iter().any(is_loaded)
                || (package.binaries.is_empty() && package.vendor_dependency);
            let is_essential = is_used
                && standing::libraries_of(package)
                    .any(|library| library.role == LibraryRole::Essential);
            let causes = self.add(package, true);
            // A driver that is too old for the whole library says nothing of how much its PTX matters.
            let is_shut_out = causes
                .iter()
                .any(|cause| is_blocked_by_ptx(cause) == Some(false));
            self.causes.extend(causes.into_iter().map(|cause| {
                let is_beside_the_point = is_shut_out && is_blocked_by_ptx(&cause) == Some(true);
                as_dependency(cause, is_essential && !is_beside_the_point)
            }));
        }
        if extent == Extent::Stack {
            self.judge_needs(standings, &linkages, &loader);
        }
        for package in &standings.cpu_only {
            let cause = requirements::cpu_only(package, &standings.main, &loader);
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

    /// What loading each main package, and each extension of a framework, brings in. Frameworks come
    /// first, since the others are imported after them.
    fn link(
        &self,
        standings: &Standings<'a>,
        loader: &mut Loader<'a>,
    ) -> Vec<(&'a Package, Linkage<'a>)> {
        let is_among = |packages: &[&Package], package: &Package| {
            packages.iter().any(|other| std::ptr::eq(*other, package))
        };
        let has_no_code =
            |package: &&Package| !package.has_own_kernels() && !is_among(&standings.main, package);
        let extensions = self
            .inventory
            .all_packages()
            .filter(has_no_code)
            .filter(|package| needs::is_extension(package));
        let mut users: Vec<_> = standings.main.iter().copied().chain(extensions).collect();
        users.sort_by_key(|package| package.framework().is_none());
        let mut linkages = Vec::new();
        for package in &users {
            let answer = self
                .packages
                .iter()
                .find(|answer| std::ptr::eq(answer.package, *package));
            let roots = match answer {
                Some(answer) => needs::roots(package, &answer.code, &self.gpu),
                None => needs::roots(package, &package.judge(&self.gpu, self.scope), &self.gpu),
            };
            let answers_for_itself =
                |other: &Package| is_among(&users, other) || other.framework().is_some();
            let linkage = loader.load(package, &roots, &needs::stated(package), answers_for_itself);
            if package.framework().is_some() {
                loader.preload(&linkage);
            }
            linkages.push((*package, linkage));
        }
        linkages
    }

    fn judge_needs(
        &mut self,
        standings: &Standings<'a>,
        linkages: &[(&'a Package, Linkage<'a>)],
        loader: &Loader<'a>,
    ) {
        let mut consults_the_toolkit = self
            .packages
            .iter()
            .any(|answer| !answer.code.selections.is_empty());
        for (package, linkage) in linkages {
            let completeness = needs::completeness(package, &self.gpu, self.inventory);
            let needs = Needs {
                package,
                gpu: &self.gpu,
                loader,
                completeness,
            };
            consults_the_toolkit |= needs.consults_the_toolkit(linkage);
            let mut causes = needs.causes(linkage);
            causes.extend(symbols::causes(linkage, loader));
            causes.extend(requirements::other_toolkits(
                package,
                &self.gpu,
                self.inventory,
                loader,
            ));
            let loads = causes.iter().all(|cause| cause.severity != Severity::Error);
            let is_proven = |framework: &Package| loads && linkage.binds_to(package, framework);
            let conflicts = requirements::conflicts(package, self.inventory, loader, is_proven);
            causes.extend(conflicts);
            // Two packages may load one broken library.
            causes.retain(|cause| {
                !self
                    .causes
                    .iter()
                    .any(|earlier| is_same_symbols(earlier, cause))
            });
            self.causes
                .extend(causes.into_iter().map(|cause| cause.of(package)));
        }
        let is_main = |package: &Package| {
            standings
                .main
                .iter()
                .any(|main| std::ptr::eq(*main, package))
        };
        let main: Vec<_> = linkages
            .iter()
            .filter(|(package, _)| is_main(package))
            .map(|(package, linkage)| (*package, linkage))
            .collect();
        self.causes
            .extend(compilers::causes(&main, &self.gpu, self.inventory, loader));
        if !consults_the_toolkit {
            self.causes.extend(self.unused_runtime());
        }
    }

    /// A stated ROCm is always held against the code's floors, and a Jetson's CUDA decides its rules.
    fn unused_runtime(&self) -> Option<Cause<'a>> {
        let stated = self.gpu.device.runtime().filter(|_| {
            self.gpu.vendor() == Vendor::Nvidia && self.gpu.device.jetson_cuda().is_none()
        })?;
        let units = self
            .packages
            .iter()
            .filter(|answer| !answer.is_dependency)
            .flat_map(|answer| &answer.code.units);
        let own = units
            .filter(|judged| judged.role.is_main())
            .filter_map(|judged| judged.unit.toolkit)
            .max();
        let severity = if own.is_some_and(|own| own.major > stated.major) {
            Severity::Warning
        } else {
            Severity::Note
        };
        Some(Cause::new(Problem::RuntimeUnused { stated, own }).with_severity(severity))
    }

    fn conclude(mut self, standings: &Standings<'a>) -> Answer<'a> {
        let lowering: Vec<_> = self
            .causes
            .iter()
            .filter_map(|cause| Some((cause.package?, cause.verdict)))
            .collect();
        for (package, verdict) in lowering
            .into_iter()
            .filter(|(_, verdict)| *verdict > Verdict::Native)
        {
            match self
                .packages
                .iter_mut()
                .find(|answer| std::ptr::eq(answer.package, package))
            {
                Some(answer) => answer.verdict = answer.verdict.max(verdict),
                None => self.list(package, verdict),
            }
        }
        let deciding = self
            .packages
            .iter()
            .filter(|answer| !answer.is_dependency && answer.verdict != Verdict::NoGpuCode);
        let verdicts = deciding
            .map(|answer| answer.verdict)
            .chain(self.causes.iter().map(|cause| cause.verdict));
        let mut verdict = verdicts.max().unwrap_or(Verdict::NotJudged);
        let not_judged = self
            .packages
            .iter()
            .filter(|answer| answer.verdict == Verdict::NotJudged);
        let not_judged: Vec<_> = not_judged.map(|answer| answer.package).collect();
        if !not_judged.is_empty() {
            self.causes.push(Cause::new(Problem::NotJudged(not_judged)));
        }
        if verdict == Verdict::NotJudged && self.inventory.problems.is_empty() {
            self.causes
                .push(Cause::new(Problem::NothingToJudge).at_best(Verdict::Unknown));
        }
        if verdict == Verdict::NotJudged
            || (!self.inventory.problems.is_empty() && verdict != Verdict::Fails)
        {
            verdict = Verdict::Unknown;
        }
        let is_beyond_help = |cause: &Cause<'_>| {
            cause.severity == Severity::Error
                && cause.problem.rule() == kernfit_report::rules::NO_CODE_FOR_GPU
        };
        let floor = self
            .packages
            .iter()
            .filter(|answer| !answer.is_dependency)
            .filter_map(|answer| answer.code.floor())
            .max();
        let floor = floor.filter(|_| !self.causes.iter().any(is_beyond_help));
        self.packages
            .sort_by_key(|answer| (Reverse(answer.verdict), answer.is_dependency));
        folding::fold(&mut self.causes);
        Answer {
            verdict,
            floor,
            unchecked: self.unchecked(standings),
            packages: self.packages,
            causes: self.causes,
        }
    }

    fn unchecked(&self, standings: &Standings<'a>) -> Vec<Unchecked> {
        let is = |wanted| {
            standings
                .main
                .iter()
                .any(|package| needs::completeness(package, &self.gpu, self.inventory) == wanted)
        };
        let is_linked = |package: &&Package| {
            package
                .files
                .iter()
                .any(|file| file.code.host.as_ref().is_some_and(|host| host.linked))
        };
        let lacks_links = standings
            .main
            .iter()
            .any(|package| is_linked(package) && package.binaries.is_empty())
            && self.scope == Scope::Package;
        let lacks_symbols = |package: &&Package| {
            let mut binaries = package.binaries.iter();
            !package.binaries.is_empty() && binaries.all(|binary| binary.links.exports.is_none())
        };
        let is_environment = self
            .inventory
            .inputs
            .iter()
            .any(|input| input.kind == kernfit_scan::InputKind::Environment);
        let unchecked = [
            (
                Unchecked::Driver,
                self.gpu.vendor() != Vendor::Intel
                    && self
                        .packages
                        .iter()
                        .all(|answer| answer.gpu.device.loader_version().is_none()),
            ),
            (
                Unchecked::OtherPackages,
                is(Completeness::Loose) && !is_environment,
            ),
            (Unchecked::Links, lacks_links),
            (
                Unchecked::Symbols,
                is_environment && standings.main.iter().any(lacks_symbols),
            ),
            (Unchecked::MachineLibraries, is(Completeness::Environment)),
            (Unchecked::RunTime, true),
        ];
        unchecked
            .into_iter()
            .filter(|(_, applies)| *applies)
            .map(|(what, _)| what)
            .collect()
    }
}

/// A dependency lowers the answer only where the stack cannot work without it. Its back ends for
/// other GPUs and their PTX are its vendor's business.
fn as_dependency(cause: Cause<'_>, is_essential: bool) -> Cause<'_> {
    match cause.verdict {
        Verdict::Fails | Verdict::Jit if is_essential => cause,
        _ => cause.with_severity(Severity::Note),
    }
}

/// `None` where the cause is not about a version of the driver or the runtime.
fn is_blocked_by_ptx(cause: &Cause<'_>) -> Option<bool> {
    match &cause.problem {
        Problem::Blocked { floor, .. } => Some(matches!(floor.reason, Reason::Ptx(_))),
        _ => None,
    }
}

fn is_same_symbols(first: &Cause<'_>, second: &Cause<'_>) -> bool {
    match (&first.problem, &second.problem) {
        (
            Problem::Symbols { user, provider, .. },
            Problem::Symbols {
                user: other_user,
                provider: other_provider,
                ..
            },
        ) => (user, provider) == (other_user, other_provider),
        _ => false,
    }
}

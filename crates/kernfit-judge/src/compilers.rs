//! Run-time compilers, against the GPU and against its driver.

use std::collections::BTreeSet;

use itertools::Itertools;
use kernfit_model::{Call, Compiler, InputKind};
use kernfit_report::Severity;
use kernfit_target::{
    Device, Gpu, Lack, Toolkits, Verdict, nvidia,
    statements::{Fact, RunTimeCompiler, Tool},
    toolchain::unfit_for,
};

use crate::{
    Cause, CompilerFault, Graph, Member, Problem,
    loader::Linkage,
    needs::{self, Completeness},
};

/// The compilers of one kind that a package has, of which it picks one that suits the GPU.
type Choice<'a> = Vec<(&'a Compiler, &'a Member)>;

/// How a package uses NVRTC.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// It hands the driver PTX, which the driver has to be new enough for.
    loads_ptx: bool,
    /// It asks which GPUs the compiler knows, and gives a newer one the PTX of an older one.
    adapts: bool,
}

fn usage(linkage: &Linkage<'_>) -> Usage {
    let own = || {
        linkage
            .loaded
            .iter()
            .filter(|held| !held.package.is_toolkit)
    };
    let calls = |call| own().any(|held| held.binary.links.calls.contains(&call));
    let loads_ptx = calls(Call::NvrtcPtx) && !calls(Call::NvrtcCubin);
    Usage {
        loads_ptx,
        adapts: loads_ptx && calls(Call::NvrtcArchitectures),
    }
}

fn fault(compiler: &Compiler, device: &Device, usage: Usage) -> Option<CompilerFault> {
    let toolkits = Toolkits {
        cuda: Some(compiler.release),
        rocm: None,
    };
    let newest = device.newest_cuda();

    let is_too_new = |newest: &kernfit_target::Version| {
        let writes_newer_ptx = nvidia::ptx_of(compiler.release) > nvidia::ptx_of(*newest);
        !device.has_the_last_known_driver()
            && (compiler.release.major > newest.major || (usage.loads_ptx && writes_newer_ptx))
    };
    match toolkits.lack(&device.own_target()) {
        Some(Lack::DroppedIn(release)) => Some(CompilerFault::DroppedGpu(release)),
        Some(Lack::NotYet(first)) if !usage.adapts => Some(CompilerFault::TooOld(Some(first))),
        Some(Lack::Never) if !usage.adapts => Some(CompilerFault::TooOld(None)),
        _ => newest.filter(is_too_new).map(CompilerFault::TooNew),
    }
}

/// The newest one's fault, if none of `choice` will do.
fn problem<'a>(choice: &Choice<'a>, device: &Device, usage: Usage) -> Option<Problem<'a>> {
    let (newest, owner) = choice.iter().max_by_key(|(one, _)| one.release)?;
    let capability = device.own_target().cuda_arch().map(|arch| arch.capability);
    let takes_the_newest = owner
        .facts()
        .any(|fact| matches!(fact, Fact::NewestCompilerFrom(first) if capability >= Some(*first)));
    let choice = choice
        .iter()
        .filter(|(one, _)| !takes_the_newest || one.release == newest.release)
        .collect_vec();
    let is_beyond = |(one, _): &&(&Compiler, _)| {
        device
            .newest_cuda()
            .is_some_and(|known| one.release.major > known.major)
    };
    if device.has_the_last_known_driver() && choice.iter().all(is_beyond) {
        return Some(Problem::PastTheTables(Some(newest)));
    }
    let faults: Vec<_> = choice
        .iter()
        .map(|(compiler, owner)| Some((*compiler, *owner, fault(compiler, device, usage)?)))
        .collect::<Option<_>>()?;
    let (compiler, owner, fault) = faults
        .into_iter()
        .max_by_key(|(compiler, ..)| compiler.release)?;
    Some(Problem::Compiler {
        compiler,
        owner,
        fault,
    })
}

fn of_kind(package: &Member, kind: RunTimeCompiler) -> Choice<'_> {
    let own = package.compilers.iter().filter(|one| one.name == kind);
    own.map(|compiler| (compiler, package)).collect()
}

/// The compiler that `package` would use: its own, else the one that its files load, else a toolkit's.
fn used_by<'a>(
    package: &'a Member,
    kind: RunTimeCompiler,
    linkage: &Linkage<'a>,
    graph: &'a Graph,
) -> Choice<'a> {
    let own = of_kind(package, kind);
    if !own.is_empty() {
        return own;
    }
    if kind == RunTimeCompiler::Ptxas {
        let is_a_toolkit = |other: &&Member| other.is_toolkit && graph.can_see(package, other);
        let toolkits = graph.members().iter().filter(is_a_toolkit);
        // What was installed for the program is searched before the system's.
        let nearest = toolkits
            .filter(|other| !of_kind(other, kind).is_empty())
            .min_by_key(|other| other.kind != package.kind);
        return nearest.map_or(Vec::new(), |other| of_kind(other, kind));
    }
    let found = linkage.needs.iter().filter_map(|need| need.found.held());
    let compilers = found.flat_map(|held| {
        of_kind(held.package, kind)
            .into_iter()
            .filter(move |(compiler, _)| compiler.file == held.binary.path)
    });
    compilers.take(1).collect()
}

/// A fault is an error for a main package that cannot work without the compiler. In any other
/// compiler of the input it is a warning, since only some operations compile kernels.
pub(crate) fn causes<'a>(
    main: &[(&'a Member, &Linkage<'a>)],
    gpu: &Gpu,
    graph: &'a Graph,
) -> Vec<Cause<'a>> {
    const KINDS: [RunTimeCompiler; 3] = [
        RunTimeCompiler::Nvrtc,
        RunTimeCompiler::Ptxas,
        RunTimeCompiler::NvJitLink,
    ];
    if !matches!(gpu.device, Device::Nvidia { .. }) {
        return Vec::new();
    }
    let mut causes = Vec::new();
    let mut claimed = BTreeSet::new();
    for (package, linkage) in main {
        let compiles_with = package.run_time_compilers(gpu.vendor());
        for kind in KINDS {
            let is_stated = package
                .facts()
                .any(|fact| *fact == Fact::NeedsCompiler(kind));
            if !is_stated && !compiles_with.contains(&kind) {
                continue;
            }
            let choice = used_by(package, kind, linkage, graph);
            let usage = (kind == RunTimeCompiler::Nvrtc && !is_stated).then(|| usage(linkage));
            let found = problem(&choice, &gpu.device, usage.unwrap_or_default()).map(Cause::new);
            causes.extend(found.map(|cause| match cause.problem {
                Problem::PastTheTables(_) => cause.at_best(Verdict::Unknown).of(package),
                _ => cause.with_severity(Severity::Error).of(package),
            }));
            if choice.is_empty() && is_stated && kind == RunTimeCompiler::Ptxas {
                let (is_certain, severity) = match needs::completeness(package, gpu, graph) {
                    Completeness::Whole => (true, Severity::Error),
                    Completeness::Environment => (false, Severity::Warning),
                    Completeness::Loose => (false, Severity::Note),
                };
                let cause = Cause::new(Problem::NoPtxas { is_certain });
                causes.push(cause.with_severity(severity).of(package));
            }
            claimed.extend(choice.iter().map(|(_, owner)| (owner.id, kind)));
        }
    }
    for (owner, kind) in graph.members().iter().cartesian_product(KINDS) {
        match problem(&of_kind(owner, kind), &gpu.device, Usage::default()) {
            // A driver that is too old for such a compiler is too old for the code beside it, which is named already.
            Some(
                Problem::Compiler {
                    fault: CompilerFault::TooNew(_),
                    ..
                }
                | Problem::PastTheTables(_),
            ) => {}
            Some(found) if !claimed.contains(&(owner.id, kind)) => {
                causes.push(Cause::new(found).with_severity(Severity::Warning).of(owner))
            }
            _ => {}
        }
    }
    causes
}

/// What `package` is stated to build code with, and does not have. Beside other GPU packages only some
/// operations build code, so the lack is an error only where the package `is_main`.
pub(crate) fn lacking_tools<'a>(
    package: &'a Member,
    is_main: bool,
    gpu: &Gpu,
    graph: &Graph,
) -> Option<Cause<'a>> {
    let (tools, ready) = package.facts().find_map(|fact| match fact {
        Fact::BuildsWith(tools, ready) => Some((tools, *ready)),
        _ => None,
    })?;
    let input = graph.input_of(package)?;
    let present = input.tools.as_ref()?;
    let is_certain = input.kind == InputKind::Image || (graph.has_its_host && gpu.has_known_host());
    let builds_with_nvcc = tools.contains(&Tool::Nvcc) && gpu.has_known_host();
    let tools = tools
        .iter()
        .copied()
        .filter(|tool| !present.contains(tool))
        .collect_vec();
    let is_ready = ready.is_some_and(|name| graph.named(name).next().is_some());
    if is_ready || (!is_certain && package.is_dispensable && !is_main) {
        return None;
    }
    let cause = Cause::new(if tools.is_empty() {
        let toolchain = graph.toolchain.as_ref().filter(|_| builds_with_nvcc)?;
        let cuda = toolchain.nvcc.cuda;
        let unfit = toolchain.unfit_in_itself(false);
        Problem::Toolchain(cuda, unfit.or_else(|| unfit_for(cuda, &gpu.device))?)
    } else {
        Problem::NoTools {
            tools,
            ready,
            is_certain,
        }
    });
    let cause = match (is_certain, is_main) {
        (true, true) => cause.with_severity(Severity::Error),
        (true, false) if !package.is_dispensable => cause
            .with_severity(Severity::Warning)
            .at_best(Verdict::Partial),
        _ => cause.with_severity(Severity::Note),
    };
    Some(cause.of(package))
}

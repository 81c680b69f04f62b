//! The judge's causes in English. Nothing here changes a verdict or a severity.

mod code;
mod faults;
pub(crate) mod fixes;
mod libraries;
mod machine;
mod packages;
mod reasons;
mod routes;
mod subject;
mod toolchain;
mod trials;

pub use faults::fault_finding;
pub use toolchain::{UnfitWords, unfit_words};

use std::collections::HashSet;

use kernfit_archive::split;
use kernfit_judge::{Answer, Cause, Graph, Problem, Scope, Selection, Unchecked};
use kernfit_report::Finding;
use kernfit_target::{Floor, Gpu, Vendor};
use subject::Words;

use crate::advice::Remedy;

pub(crate) use libraries::left_to_the_machine;
pub(crate) use reasons::reason;
pub(crate) use subject::Subject;

const LOOK_FOR_ONE: &str = "This command looks for a change that works.";

/// One finding for each cause that is worth telling. A root cause also lists its consequences.
pub(crate) fn findings<'s, 'a: 's>(
    causes: &[Cause<'a>],
    subject_of: impl Fn(&Cause<'a>) -> Subject<'s, 'a>,
    command_of: impl Fn(&Cause<'a>) -> Option<(String, Option<&'s Remedy>)>,
) -> Vec<Finding> {
    let (mut findings, mut told) = (Vec::<Option<Finding>>::new(), HashSet::new());
    for cause in causes {
        let (subject, command) = (subject_of(cause), command_of(cause));
        let has_its_own_command = matches!(command, Some((_, None)));
        let words = words_for(&subject, cause, has_its_own_command);
        let mut finding = words.map(|words| words.into_finding(cause, subject.package));
        if let Some((finding, (command, remedy))) = finding.as_mut().zip(command) {
            let advice = match remedy.map(|remedy| &remedy.advice) {
                Some(Some(advice)) => advice.clone(),
                Some(None) => format!("{} {LOOK_FOR_ONE}", finding.fix),
                None => finding.fix.clone(),
            };
            finding.set_fix(advice, &command);
        }
        if let Some((root, finding)) = cause
            .follows
            .and_then(|root| findings[root].as_mut())
            .zip(finding.as_mut())
        {
            finding.follows = Some(root.rule);
            let reason = reason(&subject, cause.verdict, &[cause]);
            let line = format!("The same fix also mends {} ({reason}).", subject.name());
            root.details
                .extend(told.insert((cause.follows, line.clone())).then_some(line));
        }
        findings.push(finding);
    }
    findings.into_iter().flatten().collect()
}

/// One of `answer`'s causes in a few words.
pub fn short_reason<'a>(
    cause: &Cause<'a>,
    answer: &Answer<'a>,
    graph: &'a Graph,
    gpu: &Gpu,
) -> String {
    let subject = Subject::in_answer(answer, cause.package, graph, gpu, Scope::Package);
    reasons::of_problem(&subject, &cause.problem)
}

/// The setting with which a build from source would have the code that `cause` misses. `None` for
/// any other kind of cause, and where only the vendor has the source.
pub fn build_setting<'a>(
    cause: &Cause<'a>,
    answer: &Answer<'a>,
    graph: &'a Graph,
    gpu: &Gpu,
) -> Option<String> {
    let Problem::NoCode(units) = &cause.problem else {
        return None;
    };
    let subject = Subject::in_answer(answer, cause.package, graph, gpu, Scope::Package);
    fixes::build_setting(&subject, &subject.group(units))
}

fn words_for<'a>(subject: &Subject<'_, 'a>, cause: &Cause<'a>, has_command: bool) -> Option<Words> {
    Some(match &cause.problem {
        Problem::NoCode(units) => code::no_code(subject, units),
        Problem::PartWithoutCode(units) => {
            code::part_without_code(subject, units).unless_by_design(cause)
        }
        Problem::Blocked { floor, units } => code::blocked(subject, floor, units),
        Problem::JitOnly(units) => code::jit_only(subject, units).unless_by_design(cause),
        Problem::UnknownRoute(units) => code::unknown_route(subject, units),
        Problem::ForOtherGpus(units) => code::for_other_gpus(subject, units)?,
        Problem::IncludedWithoutCode { maker, units } => {
            code::included_without_code(subject, maker, units, cause.severity)
        }
        Problem::NoAlternative {
            selection,
            runtime,
            is_certain,
        } => code::no_alternative(subject, selection, *runtime, *is_certain),
        Problem::BelowLowestGpu { lowest, statement } => {
            code::below_lowest_gpu(subject, *lowest, statement)
        }
        Problem::CompiledAtRunTime(compilers) => code::compiled_at_run_time(subject, compilers),
        Problem::NoSideFiles { folder, is_certain } => {
            libraries::no_side_files(subject, folder, *is_certain, cause.severity)
        }
        Problem::NoTensileFolder(file) => libraries::no_tensile_folder(subject, file),
        Problem::NoArchive(files) => libraries::no_archive(subject, files),
        Problem::Libraries { shortage, missing } => {
            libraries::missing(subject, *shortage, missing, has_command)
        }
        Problem::Symbols {
            user,
            provider,
            version,
            symbols,
        } => libraries::symbols(subject, *user, *provider, *version, symbols),
        Problem::NoGpuCode(cpu_only) => packages::no_gpu_code(subject, cpu_only),
        Problem::WrongVendor(foreign) => packages::wrong_vendor(subject, foreign),
        Problem::OtherVendors(foreign) => packages::other_vendors(subject, foreign),
        Problem::CpuOnly { extensions } => packages::cpu_only(subject, extensions),
        Problem::NotJudged(unjudged) => packages::not_judged(unjudged),
        Problem::NothingToJudge => packages::nothing_to_judge(subject),
        Problem::InDoubt(_) => return None,
        Problem::OtherLibraries { names, is_certain } => {
            libraries::others(subject, names, *is_certain)
        }
        Problem::TooOld {
            user,
            provider,
            version,
        } => libraries::too_old(subject, *user, *provider, version),
        Problem::LoadFailed(trial) => trials::load_failed(subject, trial),
        Problem::NotTried(trial) => trials::not_tried(subject, trial),
        Problem::ThroughLibraries(libraries) => packages::through_libraries(subject, libraries),
        Problem::NotOnItsList(statement) => packages::not_on_its_list(subject, statement),
        Problem::PastTheTables(compiler) => packages::past_the_tables(subject, *compiler),
        Problem::Conflict {
            installed,
            versions,
            is_too_old,
        } => packages::conflict(subject, installed, versions, cause.severity, *is_too_old),
        Problem::KernelsAbsent(provider) => packages::kernels_absent(subject, provider),
        Problem::OtherToolkit {
            installed,
            own,
            its,
        } => packages::other_toolkit(subject, installed, *own, *its),
        Problem::Overwritten {
            files,
            by,
            by_gpu_build,
        } => packages::overwritten(subject, files, by, *by_gpu_build),
        Problem::Compiler {
            compiler,
            owner,
            fault,
        } => machine::compiler(subject, compiler, owner, *fault, cause.severity),
        Problem::NoTools {
            tools,
            ready,
            is_certain,
        } => machine::no_tools(subject, tools, *ready, *is_certain),
        Problem::Toolchain(cuda, unfit) => toolchain::at_run_time(subject, *cuda, unfit),
        Problem::Machine(fault) => faults::words(subject.gpu.vendor(), &subject.gpu.name, fault),
        Problem::NoPtxas { is_certain } => machine::no_ptxas(subject, *is_certain),
        Problem::RuntimeUnused { stated, own } => machine::runtime_unused(*stated, *own),
        Problem::DriverDroppedGpu { last_branch } => {
            machine::driver_dropped_gpu(subject, *last_branch)
        }
        Problem::ImageRequirement {
            variable,
            condition,
            is_certain,
        } => machine::image_requirement(subject, variable, condition, *is_certain),
        Problem::ForwardCompatibility { file, driver } => {
            machine::forward_compatibility(subject, file, driver)
        }
        Problem::WrongHost { built_for, host } => machine::wrong_host(subject, built_for, host),
    })
}

/// Which of several alternative files was judged, and why.
pub(crate) fn choice(selection: &Selection<'_>, gpu: &Gpu) -> String {
    let why = match selection.by_runtime {
        Some(runtime) => format!("which {} {runtime} selects of", gpu.vendor().platform()),
        None => "the best of".to_owned(),
    };
    format!(
        "{}, {why} {} alternatives",
        split(selection.chosen).1,
        selection.others.len() + 1
    )
}

/// Something that was not looked at, with the way to have it looked at.
pub(crate) fn unchecked(what: Unchecked, gpu: &Gpu, floor: Option<Floor>) -> String {
    let needs = floor.map_or(String::new(), |floor| {
        format!("it needs {}; ", fixes::needed(&gpu.device, &floor))
    });
    match (what, gpu.vendor()) {
        (Unchecked::Driver, Vendor::Amd) => format!("the ROCm release ({needs}add --rocm)"),
        (Unchecked::Driver, _) => format!("the driver ({needs}add --driver)"),
        (Unchecked::OtherPackages, _) => "the packages that it will be installed with".to_owned(),
        (Unchecked::Links, _) => "its libraries and symbols (save the inventory again)".to_owned(),
        (Unchecked::Symbols, _) => {
            "whether the libraries have the functions that they need of each other (add --no-cache)"
                .to_owned()
        }
        (Unchecked::MachineLibraries, _) => {
            "libraries installed elsewhere on that machine".to_owned()
        }
        (Unchecked::Loading, _) => "whether it really loads (add --try)".to_owned(),
        (Unchecked::RunTime, _) => "GPU code that is compiled at run time".to_owned(),
    }
}

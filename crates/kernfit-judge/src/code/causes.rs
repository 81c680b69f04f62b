//! The causes that lie in a package's own GPU code.

use std::collections::BTreeMap;

use itertools::Itertools;
use kernfit_report::Severity;
use kernfit_target::{
    Device, Floor, Gpu, Reason, Route, Unit, Verdict,
    libraries::{Library, LibraryRole},
    route,
    statements::{self, Fact, RunTimeCompiler, Statement},
};

use super::{
    roles::Role,
    rule::{self, JudgedUnit, Judgement, Scope},
};
use crate::{Cause, Graph, Member, Problem, Why, cause::lowered};

fn those<'a>(
    code: &Judgement<'a>,
    keep: impl Fn(&JudgedUnit<'a>) -> bool,
) -> Option<Vec<JudgedUnit<'a>>> {
    let units = code.units.iter().filter(|judged| keep(judged));
    let units = units.cloned().collect_vec();
    (!units.is_empty()).then_some(units)
}

/// The verdict that a build would get, from the units that a compiler would make of its list.
pub fn judge_list<'a>(units: &'a [Unit], gpu: &Gpu) -> (Verdict, Judgement<'a>, Vec<Cause<'a>>) {
    let code = rule::judge_units(units.iter().collect(), &gpu.device, Scope::Package);
    let mut causes = of_routes(&code, |_| false);
    if !units.iter().any(|unit| unit.is_for(gpu.vendor())) {
        causes.push(Cause::new(Problem::WrongVendor(Vec::new())));
    }
    causes.extend(crate::host::dropped_by_driver(gpu));
    let verdict = lowered(code.verdict, &causes);
    (verdict, code, causes)
}

/// What the routes of the package's own units say. A file that `is_split` gets its code from
/// archives, whose lack has a cause of its own.
fn of_routes<'a>(code: &Judgement<'a>, is_split: impl Fn(&str) -> bool) -> Vec<Cause<'a>> {
    let has = |judged: &JudgedUnit<'_>, route| {
        judged.role != Role::ThirdParty && judged.choice.route == route
    };
    let is_hidden = code.has_only_helpers_left();
    let main_without_code = those(code, |judged| {
        (judged.role.is_main() || is_hidden) && has(judged, Route::None) && !is_split(judged.path)
    });
    if code.lacks_main_code() {
        return Vec::from_iter(main_without_code.map(Problem::NoCode).map(Cause::new));
    }
    let mut causes = Vec::new();
    for by_ptx in [false, true] {
        let is_ptx = |floor: Floor| matches!(floor.reason, Reason::Ptx(_));
        let units = those(code, |judged| {
            has(judged, Route::Blocked) && judged.choice.floor.map(is_ptx) == Some(by_ptx)
        });
        let floors = units.iter().flatten().filter_map(|one| one.choice.floor);
        if let Some((floor, units)) = floors.max().zip(units) {
            let cause = Cause::new(Problem::Blocked { floor, units });
            // Only strays are blocked where the verdict does not show it.
            causes.push(match code.verdict < Verdict::Partial {
                true => cause.with_severity(Severity::Note),
                false => cause.at_best(code.verdict),
            });
        }
    }
    let names_main_gaps = code.verdict >= Verdict::Partial;
    if let Some(units) = main_without_code.filter(|_| names_main_gaps) {
        causes.push(Cause::new(Problem::PartWithoutCode(units)).at_best(Verdict::Partial));
    }
    if code.verdict == Verdict::Fails {
        return causes;
    }
    let unknown = those(code, |judged| {
        judged.role.is_main() && has(judged, Route::Unknown)
    });
    if let Some(units) = unknown.filter(|_| code.verdict == Verdict::Unknown) {
        causes.push(Cause::new(Problem::UnknownRoute(units)).at_best(Verdict::Unknown));
    }
    if let Some(units) = those(code, |judged| has(judged, Route::Jit)) {
        causes.push(Cause::new(Problem::JitOnly(units)).at_best(code.verdict.min(Verdict::Jit)));
    }
    let left_out = those(code, |judged| {
        has(judged, Route::None) && !((judged.role.is_main() || is_hidden) && names_main_gaps)
    });
    causes.extend(left_out.map(|units| Cause::new(Problem::ForOtherGpus(units))));
    causes
}

/// The package's precompiled code on `gpu`, the verdict that its code alone gives, and the causes.
pub(crate) fn of_package<'a>(
    package: &'a Member,
    gpu: &Gpu,
    scope: Scope,
    graph: &Graph,
) -> (Judgement<'a>, Verdict, Vec<Cause<'a>>) {
    let mut code = package.judge(gpu, scope);
    let compilers = package.run_time_compilers(gpu.vendor());
    if let Some(cause) =
        below_lowest_gpu(package, &compilers, gpu).filter(|_| scope == Scope::Package)
    {
        return (code, Verdict::Fails, vec![cause]);
    }
    let own = gpu.device.own_target();
    let leaves_it_out = |row: &&Statement| matches!(&row.fact, Fact::OnlyGpus(listed) if listed[0].vendor() == own.vendor() && !listed.iter().any(|one| route(&Unit::planned(std::slice::from_ref(one), None), &gpu.device).route.exists()));
    if let Some(statement) = package
        .statements
        .iter()
        .copied()
        .find(leaves_it_out)
        .filter(|_| scope == Scope::Package)
    {
        return (
            code,
            Verdict::Fails,
            vec![Cause::new(Problem::NotOnItsList(statement))],
        );
    }
    let libraries = package.linked_libraries(gpu.vendor()).collect_vec();
    if compilers.is_empty() && !package.has_code_for(gpu.vendor()) && !libraries.is_empty() {
        return (
            code,
            Verdict::Native,
            vec![Cause::new(Problem::ThroughLibraries(libraries))],
        );
    }
    let uses_precompiled_code = package.has_optional_code() && code.verdict == Verdict::Native;
    if !compilers.is_empty() && !uses_precompiled_code {
        let unused = those(&code, |judged| judged.choice.route == Route::None)
            .filter(|_| package.has_optional_code());
        let mut causes =
            vec![Cause::new(Problem::CompiledAtRunTime(compilers)).at_best(Verdict::Jit)];
        causes.extend(unused.map(|units| Cause::new(Problem::ForOtherGpus(units))));
        code.units.clear();
        return (code, Verdict::Jit, causes);
    }
    if scope == Scope::Package && is_carried_by_a_sibling(package, &code, gpu, graph) {
        let extras = those(&code, |judged| judged.choice.route == Route::None);
        return (
            code,
            Verdict::Native,
            Vec::from_iter(extras.map(Problem::ForOtherGpus).map(Cause::new)),
        );
    }
    let mut causes = of_routes(&code, |path| {
        package.split_files().any(|file| file.name() == path)
    });
    if !code.lacks_main_code() {
        causes.extend(no_alternative(package, &code, gpu));
        causes.extend(of_included_libraries(package, &code, gpu));
    }
    let verdict = lowered(code.verdict, &causes);
    (code, verdict, causes)
}

/// Code belongs to what is loaded together. A binding's own kernels for a few GPUs are extras, where it
/// links a sibling that has general ones. A framework is nobody's sibling.
fn is_carried_by_a_sibling(
    package: &Member,
    code: &Judgement<'_>,
    gpu: &Gpu,
    graph: &Graph,
) -> bool {
    let is_narrow =
        |judged: &JudgedUnit<'_>| judged.unit.breadth().is_some_and(|one| one.only_suffixed);
    let runs = |(other, why): (&Member, Why)| {
        why == Why::Linked
            && other.has_own_kernels
            && other
                .framework
                .is_none_or(|own| package.framework == Some(own))
            && matches!(
                other.judge(gpu, Scope::Package).verdict,
                Verdict::Native | Verdict::Jit
            )
    };
    code.lacks_main_code() && code.main().all(is_narrow) && graph.needs(package).any(runs)
}

/// A package that makes all its kernels with a compiler that it requires has that one's limit too.
fn below_lowest_gpu<'a>(
    package: &Member,
    compilers: &[RunTimeCompiler],
    gpu: &Gpu,
) -> Option<Cause<'a>> {
    let Device::Nvidia { capability, .. } = gpu.device else {
        return None;
    };
    let is_its_compiler =
        |row: &&Statement| matches!(compilers, [only] if row.fact == Fact::CompilesWith(*only));
    let of_its_compiler = package
        .requirements
        .iter()
        .map(|required| statements::about(&required.name, None))
        .filter(|statements| statements.iter().any(is_its_compiler));
    let mut all = package
        .statements
        .iter()
        .copied()
        .chain(of_its_compiler.flatten());
    all.find_map(|statement| match statement.fact {
        Fact::LowestGpu(lowest) if capability < lowest => {
            Some(Cause::new(Problem::BelowLowestGpu { lowest, statement }))
        }
        _ => None,
    })
}

/// A program may refuse a runtime that it has no file for, however well another file would do.
fn no_alternative<'a>(package: &Member, code: &Judgement<'a>, gpu: &Gpu) -> Option<Cause<'a>> {
    let installed = package.runtimes.get(&gpu.vendor()).copied();
    let runtime = gpu.device.runtime().or(installed)?;
    let is_exact = package.facts().any(|fact| *fact == Fact::ExactRuntime);
    let selection = code.selections.iter().find(|selection| {
        selection.by_runtime.is_none() || (is_exact && !selection.releases.contains(&runtime))
    })?;
    let cause = Cause::new(Problem::NoAlternative {
        selection: selection.clone(),
        runtime,
        is_certain: is_exact,
    });
    Some(if is_exact {
        cause
    } else {
        cause.at_best(Verdict::Unknown)
    })
}

/// A library within the package lowers its verdict only if nothing works without that library.
fn of_included_libraries<'a>(
    package: &'a Member,
    code: &Judgement<'a>,
    gpu: &Gpu,
) -> Vec<Cause<'a>> {
    let mut by_maker: BTreeMap<&str, Vec<JudgedUnit<'a>>> = BTreeMap::new();
    for judged in &code.units {
        if let Some(maker) = judged.maker {
            by_maker.entry(maker).or_default().push(judged.clone());
        }
    }
    let cause = |(maker, mut units): (&'a str, Vec<JudgedUnit<'a>>)| {
        let mut files = package.counted();
        files.retain(|file| file.maker == Some(maker));
        // A linker takes only some pieces of a static library, so it has no main code to speak of.
        let lacks_code = match files.is_empty() {
            true => units
                .iter()
                .all(|judged| judged.choice.route == Route::None),
            false => rule::judge(&files, &gpu.device, None, Scope::Package).lacks_main_code(),
        };
        units.retain(|judged| judged.choice.route == Route::None);
        let is_essential =
            Library::named(maker).is_some_and(|library| library.role == LibraryRole::Essential);
        let cause = Cause::new(Problem::IncludedWithoutCode { maker, units });
        lacks_code.then(|| cause.error_if(is_essential, Severity::Note))
    };
    by_maker.into_iter().filter_map(cause).collect()
}

//! Sentences about a package's own GPU code.

use kernfit_judge::{JudgedUnit, Scope, Selection};
use kernfit_report::{Severity, words};
use kernfit_target::{
    Floor, Kind, Reason, Version,
    nvidia::Capability,
    statements::{RunTimeCompiler, Statement},
};

use super::{
    fixes, routes,
    subject::{Subject, Words},
};
use crate::evidence::{Group, listed, targets};

/// For a message that has said what the units are built for.
fn with_files_alone(words: Words, subject: &Subject<'_, '_>, group: &Group<'_, '_>) -> Words {
    let mut files = group.by_file();
    files.iter_mut().for_each(|file| file.targets.clear());
    words.with_shares(subject, &files)
}

fn lacking(subject: &Subject<'_, '_>, group: &Group<'_, '_>, opening: String) -> Words {
    let fix = [
        Some(fixes::add_target(subject, group)),
        fixes::workaround(subject, group),
    ];
    let fix: Vec<_> = fix.into_iter().flatten().collect();
    let message = format!("{opening} {}", routes::no_code(subject, group));
    with_files_alone(Words::new(message, fix.join(" ")), subject, group)
}

pub(super) fn no_code<'a>(subject: &Subject<'_, 'a>, units: &[JudgedUnit<'a>]) -> Words {
    let group = subject.group(units);
    let has_some = subject.code.is_some_and(|code| {
        code.units
            .iter()
            .any(|judged| judged.role.is_main() && judged.choice.route.exists())
    });
    let (name, gpu) = (subject.opening(), subject.gpu);
    let opening = match subject.scope {
        Scope::Exact => format!("{name} does not have those kernels for {gpu}."),
        Scope::Package if has_some => {
            format!("Most kernels of {} are missing for {gpu}.", subject.name())
        }
        Scope::Package => format!("{name} has no kernels for {gpu}."),
    };
    lacking(subject, &group, opening)
}

pub(super) fn part_without_code<'a>(subject: &Subject<'_, 'a>, units: &[JudgedUnit<'a>]) -> Words {
    let opening = format!(
        "Part of {} has no kernels for {}, and fails when it is called.",
        subject.name(),
        subject.gpu
    );
    lacking(subject, &subject.group(units), opening)
}

/// `All` or `Part`, as the subject of a sentence.
fn share(subject: &Subject<'_, '_>, units: &[JudgedUnit<'_>]) -> &'static str {
    let own = subject.code.map(|code| {
        code.units
            .iter()
            .filter(|judged| judged.maker.is_none())
            .count()
    });
    if own == Some(units.len()) {
        "All"
    } else {
        "Part"
    }
}

pub(super) fn blocked<'a>(
    subject: &Subject<'_, 'a>,
    floor: &Floor,
    units: &[JudgedUnit<'a>],
) -> Words {
    let gpu = subject.gpu;
    let needed = fixes::needed(&gpu.device, floor);
    let message = match floor.reason {
        Reason::Ptx(isa) => format!(
            "{} of {} has only PTX for {gpu}, which is portable code that the driver has to compile. It is PTX {isa}, and that takes {needed}.",
            share(subject, units),
            subject.name()
        ),
        Reason::Hardware => format!("{gpu} needs {needed}, whatever it runs."),
        Reason::CudaMajor(major) => format!(
            "{} is built with CUDA {major}, which needs {needed}, so it cannot be loaded on {gpu}.",
            subject.opening()
        ),
        reason => format!(
            "{} needs {needed} because of {reason}, so {gpu} cannot load it.",
            subject.opening()
        ),
    };
    let words = Words::new(message, fixes::upgrade(subject, floor));
    let mut files = subject.group(units).by_file();
    if !matches!(floor.reason, Reason::Ptx(_)) && !subject.is_list() {
        return words.in_files(files.into_iter().map(|share| share.file));
    }
    files.iter_mut().for_each(|file| file.targets.clear());
    words.with_shares(subject, &files)
}

pub(super) fn jit_only<'a>(subject: &Subject<'_, 'a>, units: &[JudgedUnit<'a>]) -> Words {
    let group = subject.group(units);
    let risk = match group.chosen().next().map(|image| image.kind) {
        Some(Kind::Ptx) => "code that is tuned for an older GPU may not work",
        _ => "a kernel that needs a feature which the GPU lacks fails",
    };
    let message = format!(
        "{} of {} has no machine code for {}, so the driver compiles it from {} at first use. That is slow to start, and {risk}.",
        share(subject, units),
        subject.name(),
        subject.gpu,
        listed(&targets(group.chosen())),
    );
    with_files_alone(
        Words::new(message, fixes::add_target(subject, &group)),
        subject,
        &group,
    )
}

pub(super) fn unknown_route<'a>(subject: &Subject<'_, 'a>, units: &[JudgedUnit<'a>]) -> Words {
    let group = subject.group(units);
    let message = format!(
        "kernfit cannot tell whether {} runs on {}. {}",
        subject.name(),
        subject.gpu,
        routes::unknown(subject, &group)
    );
    let fix = format!(
        "{} Short of that, only a run on the GPU can tell.",
        fixes::add_target(subject, &group)
    );
    with_files_alone(Words::new(message, fix), subject, &group)
}

/// Nearly every library has a few kernels for other GPUs, so only files that are mostly those are named.
pub(super) fn for_other_gpus<'a>(
    subject: &Subject<'_, 'a>,
    units: &[JudgedUnit<'a>],
) -> Option<Words> {
    let mut files = subject.group(units).by_file();
    files.retain(|file| 2 * file.units > file.of);
    let message = format!(
        "{} of {} {} kernels that are mostly for other GPUs than {}. That is usually on purpose, but an operation that calls them fails.",
        words::count(files.len(), "file"),
        subject.name(),
        if files.len() == 1 { "has" } else { "have" },
        subject.gpu.name
    );
    let fix = "If an operation fails, ask about its kernel with --kernel NAME.";
    (!files.is_empty()).then(|| Words::new(message, fix).with_shares(subject, &files))
}

pub(super) fn included_without_code<'a>(
    subject: &Subject<'_, 'a>,
    maker: &str,
    units: &[JudgedUnit<'a>],
    severity: Severity,
) -> Words {
    let (name, gpu, group) = (subject.name(), subject.gpu, subject.group(units));
    let (effect, fix) = match severity {
        Severity::Error => (
            "It cannot work without that library.",
            format!(
                "Install a build of {} that supports {}.",
                subject.bare_name(),
                gpu.name
            ),
        ),
        _ => (
            "Only the operations that call that library fail.",
            "None is needed unless you use those operations.".to_owned(),
        ),
    };
    let message = format!("{name} includes {maker}, which has no kernels for {gpu}. {effect}");
    Words::new(message, fix).with_shares(subject, &group.by_file())
}

pub(super) fn no_alternative(
    subject: &Subject<'_, '_>,
    selection: &Selection<'_>,
    runtime: Version,
    is_certain: bool,
) -> Words {
    let platform = subject.gpu.vendor().platform();
    let mut releases = selection.releases.clone();
    releases.sort();
    let has = format!(
        "It has a file for each of {platform} {}, and none for {runtime}.",
        words::list(releases)
    );
    let message = match is_certain {
        true => format!(
            "{} loads only the library for the exact {platform} release. {has}",
            subject.opening()
        ),
        false => format!(
            "kernfit cannot tell whether {} runs on {}. {has}",
            subject.name(),
            subject.gpu
        ),
    };
    let fix = format!(
        "Install a release of {} that has a file for {platform} {runtime}, or use one of those {platform} releases.",
        subject.bare_name()
    );
    Words::new(message, fix).in_files([selection.chosen])
}

pub(super) fn below_lowest_gpu(
    subject: &Subject<'_, '_>,
    lowest: Capability,
    statement: &Statement,
) -> Words {
    let message = format!(
        "{} does not support {}. It takes compute capability {lowest} or later, whatever older code is left in it.",
        subject.opening(),
        subject.gpu
    );
    let fix = match statement.is_about_every_release() {
        true => "Use a newer GPU. No other release is known to support this one.".to_owned(),
        false => format!(
            "Install an older release of {}, and builds of the other packages that work with it.",
            subject.bare_name()
        ),
    };
    Words::new(message, fix).with_details(vec![format!("source: {}", statement.source)])
}

pub(super) fn compiled_at_run_time(
    subject: &Subject<'_, '_>,
    compilers: &[RunTimeCompiler],
) -> Words {
    let with = words::list(compilers);
    let needs = match compilers {
        [RunTimeCompiler::OpenCl] => " That takes the vendor's OpenCL driver.",
        [RunTimeCompiler::Nvcc] => " That takes a CUDA toolkit on the machine.",
        _ => "",
    };
    let message = format!(
        "{} compiles its kernels with {with} while it runs, so kernfit cannot see them.{needs}",
        subject.opening()
    );
    Words::new(
        message,
        format!(
            "See that its documentation lists {} among the GPUs that it supports.",
            subject.gpu.name
        ),
    )
}

//! Sentences about which packages are installed together.

use kernfit_archive::split;
use kernfit_judge::Member;
use kernfit_model::Compiler;
use kernfit_report::{Severity, words};
use kernfit_target::{
    Vendor, Version,
    statements::{Fact, Statement},
};
use pep440_rs::VersionSpecifiers;

use super::subject::{Subject, Words};
use crate::evidence::spelt;

fn labels(packages: &[&Member]) -> String {
    words::some_of(packages.iter().map(|package| package.label()), 3)
}

/// The vendors that any of `packages` has or compiles code for.
pub(super) fn vendors_of(packages: &[&Member]) -> Vec<Vendor> {
    let serves = |package: &Member, vendor| match package.has_own_kernels {
        true => package.has_code_for(vendor),
        false => {
            package.has_code_for(vendor)
                || package.compiles.iter().any(|way| way.with.serves(vendor))
        }
    };
    Vendor::ALL
        .into_iter()
        .filter(|vendor| packages.iter().any(|package| serves(package, *vendor)))
        .collect()
}

fn install(subject: &Subject<'_, '_>) -> String {
    format!("Install a {} build.", subject.gpu.vendor().platform())
}

pub(super) fn no_gpu_code(subject: &Subject<'_, '_>, cpu_only: &[&Member]) -> Words {
    match cpu_only {
        [] => Words::new(
            format!("{} holds no GPU code.", subject.opening()),
            format!(
                "{} If its kernels come in another package, check the whole environment.",
                install(subject)
            ),
        ),
        [one] => Words::new(
            format!("{} is a CPU-only build.", one.label()),
            install(subject),
        ),
        several => Words::new(
            format!("{} are CPU-only builds.", labels(several)),
            install(subject),
        ),
    }
}

pub(super) fn wrong_vendor(subject: &Subject<'_, '_>, foreign: &[&Member]) -> Words {
    let (gpu, vendor) = (subject.gpu, subject.gpu.vendor());
    if subject.is_list() {
        let fix = format!(
            "Add {} to the list, or keep to one vendor's GPUs with --vendor.",
            spelt(&gpu.device.own_target())
        );
        return Words::new(
            format!("The list has no {vendor} target, so nothing for {gpu}."),
            fix,
        );
    }
    let mut vendors = vendors_of(foreign);
    vendors.retain(|other| *other != vendor);
    let message = format!(
        "The code of {} is for {} GPUs ({}), and {gpu} is {vendor}'s.",
        labels(foreign),
        words::list(&vendors),
        words::list(vendors.iter().map(|vendor| vendor.platform())),
    );
    Words::new(message, install(subject))
}

pub(super) fn other_vendors(subject: &Subject<'_, '_>, foreign: &[&Member]) -> Words {
    let message = format!(
        "The code of {} is for other vendors' GPUs, and will not use {}.",
        labels(foreign),
        subject.gpu
    );
    Words::new(
        message,
        format!(
            "If it should, install its {} build.",
            subject.gpu.vendor().platform()
        ),
    )
}

pub(super) fn cpu_only(subject: &Subject<'_, '_>, extensions: &[&Member]) -> Words {
    let (name, platform) = (subject.opening(), subject.gpu.vendor().platform());
    match extensions {
        [] => Words::new(
            format!(
                "{name} is a CPU-only build, and will not use {}.",
                subject.gpu
            ),
            format!("If it should, install its {platform} build."),
        ),
        _ => Words::new(
            format!(
                "{name} is a CPU-only build, so the GPU code of {} cannot be used.",
                labels(extensions)
            ),
            format!("Install the {platform} build of {}.", subject.bare_name()),
        ),
    }
}

pub(super) fn not_judged(packages: &[&Member]) -> Words {
    let names = words::some_of(packages.iter().map(|package| &package.name), 4);
    Words::new(
        format!(
            "kernfit cannot tell whether the GPU code of {names} runs here. Such a package keeps its kernels as data, and chooses among them while it runs."
        ),
        "See its targets with `kernfit inspect`, and its GPUs in its documentation.",
    )
}

pub(super) fn nothing_to_judge(subject: &Subject<'_, '_>) -> Words {
    Words::new(
        format!(
            "kernfit cannot tell whether it runs on {}: none of the kernels are of a kind whose rules are known.",
            subject.gpu
        ),
        "Try it on the GPU.",
    )
}

pub(super) fn conflict(
    subject: &Subject<'_, '_>,
    installed: &Member,
    versions: &VersionSpecifiers,
    severity: Severity,
    is_too_old: bool,
) -> Words {
    let versions = versions.to_string().replace(' ', "");
    let (name, other) = (subject.bare_name(), &installed.name);
    let outlook = match severity {
        _ if is_too_old => " That library refuses to serve what was built with a later release.",
        Severity::Error => "",
        _ => " It may still work, but its publisher does not vouch for that.",
    };
    let message = format!(
        "{} requires {other}{versions}, but {} is installed.{outlook}",
        subject.opening(),
        installed.label()
    );
    // Other packages are built for the framework that is there, so it is the extension that should move.
    match installed.framework {
        Some(_) => Words::new(
            message,
            format!(
                "Install the release of {name} that is made for {}.",
                installed.label()
            ),
        ),
        None => Words::new(
            message,
            format!("Install a release of {other} that it accepts."),
        ),
    }
}

pub(super) fn through_libraries(subject: &Subject<'_, '_>, libraries: &[&str]) -> Words {
    let message = format!(
        "{} has no kernels of its own, and uses the GPU through {}.",
        subject.opening(),
        words::list(libraries)
    );
    Words::new(
        message,
        "Check the environment that has those libraries, since they decide which GPUs work.",
    )
}

pub(super) fn not_on_its_list(subject: &Subject<'_, '_>, statement: &Statement) -> Words {
    let listed = match &statement.fact {
        Fact::OnlyGpus(targets) => words::list(targets),
        _ => String::new(),
    };
    let message = format!(
        "{} refuses {}. It takes only {listed}.",
        subject.opening(),
        subject.gpu
    );
    let fix = format!(
        "Look for a release of {} that lists this GPU.",
        subject.bare_name()
    );
    Words::new(message, fix).with_details(vec![format!("source: {}", statement.source)])
}

pub(super) fn past_the_tables(subject: &Subject<'_, '_>, compiler: Option<&Compiler>) -> Words {
    let message = match compiler {
        Some(Compiler { name, release, .. }) => format!(
            "{} compiles with {name} {release}, which is later than kernfit's tables, so it cannot tell which driver that needs.",
            subject.opening()
        ),
        None => format!(
            "{} is later than kernfit's tables, so it cannot tell which libraries that opens.",
            subject.opening()
        ),
    };
    Words::new(message, "Upgrade kernfit, or try it on the GPU.")
}

pub(super) fn kernels_absent(subject: &Subject<'_, '_>, provider: &str) -> Words {
    let message = format!(
        "{} takes its kernels from the package {provider}, and no build of {provider} that has kernels is here.",
        subject.opening()
    );
    let fix = format!(
        "Install {provider} from its publisher's own index, or an earlier release of {}.",
        subject.bare_name()
    );
    Words::new(message, fix)
}

pub(super) fn other_toolkit(
    subject: &Subject<'_, '_>,
    installed: &Member,
    own: Version,
    its: Version,
) -> Words {
    let message = format!(
        "{} was built with CUDA {own}, and cannot be imported beside {}, which was built with CUDA {its}.",
        subject.opening(),
        installed.label()
    );
    let fix = format!(
        "Install {} and {} together, from one index.",
        subject.bare_name(),
        installed.name
    );
    Words::new(message, fix)
}

pub(super) fn overwritten(
    subject: &Subject<'_, '_>,
    files: &[&str],
    other: &str,
    by_gpu_build: bool,
) -> Words {
    let own = subject.bare_name();
    let effect = if subject
        .package
        .is_some_and(|package| package.overwritten.is_empty())
    {
        return Words::new(format!("{other} and {} have {} in common, and the one that is installed last replaces the other's.", subject.name(), words::count(files.len(), "library file")), format!("Install only one of the two, or else {own} last.")).in_files(files.iter().copied());
    } else if by_gpu_build {
        "so the two are mixed"
    } else {
        "so it is the CPU build that gets imported"
    };
    let message = format!(
        "{other} was installed over {}, and replaced {} of its libraries, {effect}.",
        subject.name(),
        words::number(files.len())
    );
    let lines = files.iter().map(|lost| split(lost).1.to_owned());
    Words::new(
        message,
        format!("Remove both, and install only {own} again."),
    )
    .in_files(files.iter().copied())
    .with_details(words::first_lines(lines.collect(), 2, "file"))
}

//! Sentences about the libraries, symbols and side files that code needs.

use itertools::Itertools;
use kernfit_archive::{beside, split};
use kernfit_code::names;
use kernfit_judge::{Cause, Held, Help, Missing, Problem, Shortage, Supplier};
use kernfit_model::{File, KpackLink, PackageKind, SideFiles, System};
use kernfit_report::{Severity, words};
use kernfit_target::{Device, Vendor, libraries::LibraryRole};

use super::subject::{Subject, Words};
use crate::command_line::absolute;

const MOST_LINES: usize = 3;
const LONGEST_SYMBOL: usize = 70;

/// `cuDNN 8`. Where the version in a file's name means nothing to people, the library alone.
fn title(missing: &Missing<'_>) -> String {
    match missing.file.major.filter(|major| *major > 0) {
        Some(major) => format!("{} {major}", missing.file.library.name),
        None => missing.file.library.name.to_owned(),
    }
}

/// The libraries that the verdict takes the GPU's machine to have.
pub(crate) fn left_to_the_machine(cause: &Cause<'_>) -> Vec<String> {
    match &cause.problem {
        Problem::Libraries {
            shortage: Shortage::UpToTheMachine,
            missing,
        } => missing.iter().map(title).collect(),
        Problem::OtherLibraries {
            names,
            is_certain: false,
        } => names.iter().map(|(name, _)| name.to_string()).collect(),
        Problem::NoPtxas { .. } if cause.severity == Severity::Warning => vec!["ptxas".to_owned()],
        _ => Vec::new(),
    }
}

/// `libcudnn.so.8 comes from nvidia-cudnn-cu12==8.*, or conda's cudnn=8.*`.
fn source_line(subject: &Subject<'_, '_>, missing: &Missing<'_>) -> String {
    let Supplier {
        requirement,
        package,
    } = missing.supplier(subject.code);
    let whose = if missing.file.library.vendor == Some(Vendor::Amd) {
        "ROCm's package"
    } else {
        "conda's"
    };
    let sources: Vec<_> = requirement
        .into_iter()
        .chain(package.map(|name| format!("{whose} {name}")))
        .collect();
    let user = missing.needed_by.map_or(String::new(), |user| {
        format!(", which {} needs,", split(&user.binary.path).1)
    });
    match sources.is_empty() {
        true => format!(
            "{}{user} is part of {}",
            missing.name, missing.file.library.name
        ),
        false => format!(
            "{}{user} comes from {}",
            missing.name,
            sources.join(", or ")
        ),
    }
}

/// The packages that have a copy instead.
fn holders(missing: &[Missing<'_>]) -> String {
    let copies = missing.iter().filter_map(|missing| missing.instead);
    words::some_of(copies.map(|held| held.package.label()).unique(), 3)
}

fn other_version(
    subject: &Subject<'_, '_>,
    missing: &[Missing<'_>],
    needs: &str,
    has_command: bool,
) -> Words {
    let instead: Vec<_> = missing
        .iter()
        .filter_map(|missing| Some((missing, missing.instead?)))
        .collect();
    let owners = holders(missing);
    let name = subject.bare_name();
    if let [(first, held), ..] = instead[..]
        && first.file.library.role == LibraryRole::Framework
    {
        let message = format!(
            "{} needs {}, which {} does not have.",
            subject.opening(),
            first.name,
            held.package.label()
        );
        return Words::new(
            message,
            format!(
                "Install a build of {name} that is made for {}, or the build of {} that it is made for.",
                held.package.label(),
                held.package.name
            ),
        );
    }
    let installed = |(_, held): &(_, Held<'_>)| {
        let file = held.binary.library()?;
        Some(format!("{} {}", file.library.name, file.major?))
    };
    let has = words::some_of(instead.iter().filter_map(installed), 3);
    let message = format!("{needs}, but what is installed is {has}, from {owners}.");
    // One package cannot be installed in two versions, and others need the one that is there.
    let aside = match missing
        .iter()
        .any(|missing| missing.would_replace(subject.code))
    {
        true => {
            " Do not install the other version here, since it would replace the one that is there."
        }
        false if has_command => " Or add the other version beside it.",
        false => "",
    };
    Words::new(
        message,
        format!("Install a release of {name} that is built for {has}.{aside}"),
    )
}

/// The fix that puts the folders of `missing` on the loader's path. Only Linux has a command for that.
fn putting_on_the_path(
    subject: &Subject<'_, '_>,
    missing: &[Missing<'_>],
    has_command: bool,
) -> String {
    let mut copies = missing.iter().filter_map(|missing| missing.instead);
    let folders = copies
        .clone()
        .filter_map(|held| Some(subject.graph?.folder_of(held)));
    let folders = words::list(absolute(&Vec::from_iter(folders)));
    let setting = "Set LD_LIBRARY_PATH in each shell that starts the program.";
    match (has_command, subject.gpu.is_local) {
        _ if copies.any(|held| held.binary.format == "pe") => {
            format!(
                "Before the import, give {folders} to os.add_dll_directory, and add that to PATH."
            )
        }
        (false, _) => {
            format!("Add {folders} to LD_LIBRARY_PATH in each shell that starts the program.")
        }
        (true, true) => setting.to_owned(),
        (true, false) => {
            format!("{setting} kernfit sees that setting only when no GPU is named, or with --try.")
        }
    }
}

pub(super) fn missing(
    subject: &Subject<'_, '_>,
    shortage: Shortage,
    missing: &[Missing<'_>],
    has_command: bool,
) -> Words {
    let titles = words::some_of(missing.iter().map(title), 6);
    let needs = format!("{} needs {titles}", subject.opening());
    let (it, is) = if missing.len() == 1 {
        ("it", "is")
    } else {
        ("them", "are")
    };
    let platform = subject.gpu.vendor().platform();
    let words = match shortage {
        Shortage::OtherVersion => other_version(subject, missing, &needs, has_command),
        Shortage::OtherToolkit(stated) => {
            let wanted = missing[0].file.toolkits().pop().unwrap_or_default();
            Words::new(
                format!(
                    "{needs}, which {is} part of {platform} {wanted} and not of {platform} {stated}."
                ),
                format!(
                    "Install {platform} {wanted}, or a build of {} for {platform} {}.",
                    subject.bare_name(),
                    stated.major
                ),
            )
        }
        Shortage::Absent => {
            let fix = format!("Install {}.", words::list(missing.iter().map(title)));
            Words::new(format!("{needs}, which {is} not installed."), fix)
        }
        Shortage::OffPath => {
            let message = format!(
                "{needs}, which {is} installed by {}, but in a folder where the system does not look for libraries.",
                holders(missing)
            );
            Words::new(message, putting_on_the_path(subject, missing, has_command))
        }
        Shortage::UntilUsed => {
            let framework = missing.iter().find_map(|missing| match missing.help? {
                Help::Use(framework) => Some(&*framework.name),
                _ => None,
            });
            let message = format!(
                "{needs}, which {is} installed by {}, but in a folder where it does not look. So it works only once {} has loaded {it} for its own work, and importing that is not enough.",
                holders(missing),
                framework.unwrap_or_default()
            );
            Words::new(message, putting_on_the_path(subject, missing, has_command))
        }
        Shortage::UnlessHelped => {
            let step = match missing.iter().find_map(|missing| missing.help) {
                Some(Help::Import(framework)) => format!(
                    "Import {} before {}",
                    framework.framework.unwrap_or(&framework.name),
                    subject.bare_name()
                ),
                Some(Help::Call(function)) => format!("Call {function}() before the GPU is used"),
                _ => String::new(),
            };
            Words::new(
                format!(
                    "{needs}, which {is} installed by {}, and which it does not find by itself.",
                    holders(missing)
                ),
                format!("{step}, which loads {it}."),
            )
        }
        Shortage::UpToTheMachine => {
            let message = format!("{needs}, which {is} not in this environment.");
            Words::new(
                message,
                format!("Install {it}, unless the machine with the GPU has {it}."),
            )
        }
        Shortage::NotInstalledYet => Words::new(
            format!(
                "{} will need {titles} where it is installed.",
                subject.opening()
            ),
            "Check the environment that it is installed in, to see that they are found.",
        ),
        Shortage::Optional => Words::new(
            format!(
                "Optional parts of {} need {titles}, which {is} not installed.",
                subject.name()
            ),
            "None is needed unless you use those parts.",
        ),
    };
    let lines = missing
        .iter()
        .filter(|_| {
            !matches!(
                shortage,
                Shortage::OffPath | Shortage::UntilUsed | Shortage::UnlessHelped
            )
        })
        .map(|missing| source_line(subject, missing));
    let most = if shortage == Shortage::NotInstalledYet {
        usize::MAX - 1
    } else {
        MOST_LINES
    };
    let files = missing
        .iter()
        .filter_map(|missing| Some(missing.needed_by?.binary.path.as_str()));
    words
        .in_files(files)
        .with_details(words::first_lines(lines.collect(), most, "file"))
}

pub(super) fn others(
    subject: &Subject<'_, '_>,
    names: &[(&str, Held<'_>)],
    is_certain: bool,
) -> Words {
    let listed = words::some_of(names.iter().map(|(name, _)| name), 6);
    let (it, is) = if names.len() == 1 {
        ("it", "is")
    } else {
        ("them", "are")
    };
    let words = match is_certain {
        true => Words::new(
            format!(
                "{} links {listed}, which {is} not installed where the system looks for libraries.",
                subject.opening()
            ),
            format!("Install {it} with the system's package manager, or with conda."),
        ),
        false => Words::new(
            format!(
                "{} will need {listed} from the machine that it runs on.",
                subject.opening()
            ),
            format!("See that the machine has {it}."),
        ),
    };
    words.in_files(names.iter().map(|(_, user)| &user.binary.path))
}

pub(super) fn too_old(
    subject: &Subject<'_, '_>,
    user: Held<'_>,
    provider: Held<'_>,
    version: &str,
) -> Words {
    let (file, library) = (split(&user.binary.path).1, &provider.binary.path);
    let message = format!(
        "{file} of {} needs {version}, and {library} is too old to have that.",
        user.package.label()
    );
    let fix = match version.starts_with("GLIBC_") {
        true => format!(
            "Use a newer system or base image, or a build of {} for an older glibc.",
            subject.bare_name()
        ),
        false => format!(
            "Install a newer {}, or put the folder of a newer one first in LD_LIBRARY_PATH.",
            split(library).1
        ),
    };
    Words::new(message, fix).in_files([&user.binary.path, library])
}

pub(super) fn symbols(
    subject: &Subject<'_, '_>,
    user: Held<'_>,
    provider: Held<'_>,
    version: Option<&str>,
    symbols: &[&str],
) -> Words {
    let file_of = |held: Held<'_>| match held.package.kind {
        PackageKind::File => held.binary.path.clone(),
        _ => format!("{} of {}", split(&held.binary.path).1, held.package.label()),
    };
    let what = match (version, symbols) {
        (Some(version), _) => format!("the symbol version {version}"),
        (None, [_]) => "a symbol".to_owned(),
        _ => words::count(symbols.len(), "symbol"),
    };
    let lacker = if provider.package.framework.is_some() {
        provider.package.label()
    } else {
        file_of(provider)
    };
    let message = format!(
        "{} needs {what} that {lacker} lacks, so {} fails to load with \"undefined symbol\".",
        file_of(user),
        subject.bare_name()
    );
    let mut users = [user.package].into_iter().chain(subject.package);
    let is_pinned = users.any(|user| user.pin_on(provider.package).is_some());
    let (own, other) = (&user.package.name, &provider.package.name);
    let fix = match is_pinned {
        _ if provider.binary.path.starts_with('/') => {
            format!(
                "The machine's copy is found first. Take {} out of LD_LIBRARY_PATH, or upgrade that copy.",
                split(&provider.binary.path).0
            )
        }
        _ if provider.package.framework.is_some() => {
            format!(
                "Install the release of {own} that is built for {}, or build {own} against it.",
                provider.package.label()
            )
        }
        true => {
            format!("Install the release of {other} that {own} was built for.")
        }
        false => {
            format!("Upgrade {other} to the release that {own} was built with, or a later one.")
        }
    };
    let lines = symbols.iter().take(2).map(|symbol| {
        format!(
            "missing: {}",
            words::shorten(&names::demangle(symbol), LONGEST_SYMBOL)
        )
    });
    Words::new(message, fix)
        .in_files([&user.binary.path, &provider.binary.path])
        .with_details(lines.collect())
}

fn processor(subject: &Subject<'_, '_>) -> String {
    match &subject.gpu.device {
        Device::Amd { id, .. } => id.processor.to_string(),
        device => device.own_target().to_string(),
    }
}

/// The file or folder that the library would look for.
fn piece_for(folder: &SideFiles, processor: &str) -> String {
    match folder.system {
        System::Tensile => format!("{}/TensileLibrary_lazy_{processor}.dat", folder.folder),
        System::Aotriton => format!("{}/*{processor}/", folder.folder),
        System::Miopen => format!("{}/{processor}*", folder.folder),
    }
}

pub(super) fn no_side_files(
    subject: &Subject<'_, '_>,
    folder: &SideFiles,
    is_certain: bool,
    severity: Severity,
) -> Words {
    let (processor, library, gpu) = (processor(subject), &folder.library, subject.gpu);
    if !is_certain {
        let message = format!(
            "{library}'s files in {} are named for a whole family of GPUs, and some releases leave {processor} out of it.",
            subject.name()
        );
        return Words::new(
            message,
            "None is needed, because callers fall back to slower code.",
        )
        .in_files([&folder.folder]);
    }
    let effect = match (folder.system, severity) {
        (_, Severity::Error) => format!("a call to {library} fails"),
        (System::Miopen, _) => format!("{library} has to search and compile first"),
        _ => format!("callers of {library} have to fall back to slower code"),
    };
    let others = match folder.processors.is_empty() {
        true => "It has such a file for no GPU.".to_owned(),
        false => format!(
            "There are files for {}.",
            words::some_of(&folder.processors, 12)
        ),
    };
    let message = format!(
        "{} lacks {}, so {effect} on {gpu}. {others}",
        subject.opening(),
        piece_for(folder, &processor)
    );
    Words::new(
        message,
        format!("Install {library}'s files for {processor}, or a build that has them."),
    )
    .in_files([&folder.folder])
}

pub(super) fn no_tensile_folder(subject: &Subject<'_, '_>, file: &File) -> Words {
    let message = format!(
        "{} has rocBLAS without its folder rocblas/library, and rocBLAS aborts at its first call without that.",
        subject.opening()
    );
    let fix = format!(
        "Install rocBLAS's Tensile files for {}, and check the two together.",
        processor(subject)
    );
    Words::new(message, fix).in_files([file.name()])
}

pub(super) fn no_archive(subject: &Subject<'_, '_>, files: &[&File]) -> Words {
    let processor = processor(subject);
    let line = |file: &&File| {
        let paths = file.code.kpack.iter().flat_map(|link| &link.search_paths);
        let paths = paths.map(|path| {
            beside(
                file.name(),
                &path.replace(KpackLink::PLACEHOLDER, &processor),
            )
        });
        format!(
            "{} looks in {}",
            split(file.name()).1,
            words::some_of(paths, 2)
        )
    };
    let message = format!(
        "The code of {} was moved into kpack archives, and none here has it for {}.",
        subject.name(),
        subject.gpu
    );
    Words::new(
        message,
        format!("Install the device package for {processor}, and check the two together."),
    )
    .in_files(files.iter().map(|file| file.name()))
    .with_details(words::first_lines(
        files.iter().map(line).collect(),
        MOST_LINES,
        "file",
    ))
}

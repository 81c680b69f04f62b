//! The command that mends what `check` found. It comes from the catalogue, which needs no network, and
//! where that does not settle it, it is the line for `fix` or `find`.

use std::{collections::BTreeSet, path::PathBuf};

use itertools::Itertools;
use kernfit_catalogue::Reader;
use kernfit_check::Remedy;
use kernfit_judge::{Action, Cause, Graph};
use kernfit_model::{Host, Inventory, PackageKind, Requirement, Stack, paths::split};
use kernfit_report::words;
use kernfit_scan::Depth;
use kernfit_target::Gpu;

use crate::{
    Question,
    flags::gpu_flags,
    mending::{Case, Mending, mend},
};

/// A longer list of packages is no command that anybody would paste.
const MOST_PACKAGES: usize = 30;

/// What the command that is being answered says, beyond the stack itself.
#[derive(Clone, Copy, Default)]
pub struct Setting<'a> {
    /// The files that the GPUs came from, if all did.
    pub fleet_files: &'a [PathBuf],
    /// The Python for packages that are not installed, such as `3.12`.
    pub python: Option<&'a str>,
    /// The system, where the stack's files do not show it.
    pub platform: Option<&'a str>,
    /// The requirements that the stack was resolved from.
    pub pins: &'a [Requirement],
    /// The arguments that name the stack to `fix`, if that can change it.
    pub arguments: Option<&'a [String]>,
    /// Whether a project or a file says what is installed, so that an installer's command would not last.
    pub is_of_a_project: bool,
}

/// What mends `errors` on `gpus`, which are of one vendor.
pub fn remedy(
    stack: &Stack,
    graph: &Graph,
    gpus: &[Gpu],
    errors: &[&Cause<'_>],
    setting: Setting<'_>,
) -> Option<Remedy> {
    let mut installed = stack
        .inventory
        .all_packages()
        .filter(|one| one.kind == PackageKind::Python);
    let is_one_environment = installed.clone().all(|one| one.artifact.is_none());
    let mut question = Question::of_stack(&stack.inventory, setting.pins, gpus, setting.platform);
    if installed.all(|one| one.python.is_none() || one.site.is_none()) {
        question.python = setting.python.map(str::to_owned).or(question.python);
    }
    let mut options = kernfit_packaging::Options::new(Depth::Verdict).without_cache();
    options.offline = true;
    let host = |_: &mut Inventory| {
        stack.host.clone().map(|host| Host {
            trials: host.trials.map(|_| Vec::new()),
            ..host
        })
    };
    let case = Case {
        stack,
        question: &question,
        reader: &Reader::new(options, true, None),
        additions: &[],
        preloads: &[],
        folder: None,
        is_hurried: true,
        host: &host,
    };
    let mending = is_one_environment.then(|| mend(&case).ok()).flatten();
    let mending = mending.filter(|mending| mending.standing.is_none() && !mending.is_empty());
    let flags = flags(gpus, setting, question.system);
    let by_fix = setting
        .arguments
        .zip(flags.clone())
        .map(|(arguments, flags)| vec![Action::Mend([arguments, &flags].concat())]);
    let advice = mending.as_ref().and_then(advice);
    let actions = match mending {
        Some(mending)
            if by_fix.is_none() || (mending.preloads.is_empty() && !setting.is_of_a_project) =>
        {
            let folders = mending.preloads.iter().map(|one| {
                graph.folder_in(
                    stack
                        .inventory
                        .inputs
                        .iter()
                        .find(|input| input.kind != kernfit_model::InputKind::Package),
                    split(&one.file).0,
                )
            });
            let reaching = mending
                .preloads
                .iter()
                .any(|one| !one.file.ends_with(".dll"))
                .then(|| Action::MakeReachable(folders.collect()));
            mending.actions(false).into_iter().chain(reaching).collect()
        }
        _ => by_fix.or_else(|| asking_find(graph, errors, setting.pins, flags?))?,
    };
    Some(Remedy { advice, actions })
}

fn advice(mending: &Mending) -> Option<String> {
    let main = mending
        .changes
        .iter()
        .filter(|change| change.is_main && change.from != change.to);
    let moved = main
        .filter_map(|change| Some(format!("{} {}", change.name, change.to.as_ref()?)))
        .collect_vec();
    let why = match mending.build {
        Some(_) => "whose publisher declares support for this hardware",
        None => "the least change that kernfit knows to work here",
    };
    let pins = mending
        .changes
        .iter()
        .filter_map(|change| change.moves_pin.as_ref())
        .collect_vec();
    let first = match pins.is_empty() {
        true => String::new(),
        false => format!(
            "Nothing that kernfit knows works with {}. ",
            words::list(pins)
        ),
    };
    (!moved.is_empty()).then(|| format!("{first}Install {}, {why}.", words::some_of(moved, 3)))
}

/// The culprits may be any release, and the user's other requirements stay.
fn asking_find(
    graph: &Graph,
    errors: &[&Cause<'_>],
    pins: &[Requirement],
    flags: Vec<String>,
) -> Option<Vec<Action>> {
    let errors = errors.iter().filter(|error| error.misfit().is_some());
    let culprits = errors
        .filter_map(|error| error.package)
        .filter(|one| one.kind == PackageKind::Python && one.artifact.is_none());
    let culprits: BTreeSet<_> = culprits.map(|one| &one.canonical).collect();
    culprits.first()?;
    let frameworks = graph
        .members()
        .iter()
        .filter(|one| one.framework.is_some() && one.kind == PackageKind::Python);
    let others = frameworks
        .map(|one| &one.canonical)
        .filter(|name| pins.is_empty() && !culprits.contains(name));
    let loosened = |pin: &Requirement| match culprits.contains(&pin.name) {
        true => format!("{}{}", pin.name, pin.bracketed_extras()),
        false => Requirement {
            marker: None,
            ..pin.clone()
        }
        .to_string(),
    };
    let unnamed = culprits.iter().copied().filter(|_| pins.is_empty());
    let wanted = others
        .chain(unnamed)
        .cloned()
        .chain(pins.iter().map(loosened))
        .collect_vec();
    (wanted.len() <= MOST_PACKAGES).then(|| vec![Action::Search(wanted, flags)])
}

/// Those that name the same GPUs, Python and platform to another command.
fn flags(gpus: &[Gpu], setting: Setting<'_>, system: Option<&str>) -> Option<Vec<String>> {
    let mut arguments = match setting.fleet_files {
        [] => gpu_flags(gpus)?,
        _ => Vec::new(),
    };
    let mut add = |flag: &str, value: String| arguments.extend([flag.to_owned(), value]);
    if !setting.fleet_files.is_empty() {
        setting
            .fleet_files
            .iter()
            .for_each(|file| add("--gpus-from", file.display().to_string()));
        add("--vendor", gpus[0].vendor().to_string().to_lowercase());
    }
    setting
        .python
        .into_iter()
        .for_each(|python| add("--python", python.to_owned()));
    let shown = match system {
        Some("windows") => Some("windows"),
        Some("arm-linux") => Some("linux/arm64"),
        _ => None,
    };
    let is_here = setting
        .arguments
        .is_some_and(|arguments| arguments.first().is_none_or(|first| first != "-r"));
    setting
        .platform
        .or(shown)
        .filter(|_| !is_here)
        .into_iter()
        .for_each(|platform| add("--platform", platform.to_owned()));
    Some(arguments)
}

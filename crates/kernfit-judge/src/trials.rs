//! `check --try`: what to ask of the real loader, and what its answers do to the prediction.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use kernfit_model::{Attempt, Opening, Trial, paths::split};
use kernfit_report::Severity;
use kernfit_target::{Gpu, Placement, Vendor, Verdict, libraries::LibraryRole};

use crate::{
    Answer, Cause, Graph, Held, Help, Member, Problem, Role, Shortage, Tried, Why,
    loader::{Found, Need, Way},
    loading::Load,
    member::frameworks_linked_by,
};

/// A driver compiles PTX as it loads it, and a few units show whether the general code loads.
const MOST_UNITS: usize = 3;

impl Answer<'_> {
    /// How to load each of its packages, in the order that is predicted to work.
    pub fn attempts(&self, graph: &Graph, gpu: &Gpu) -> Vec<Attempt> {
        let attempts = self
            .loads
            .iter()
            .filter(|load| load.package.is_installable())
            .map(|load| {
                let kernels = self
                    .of(load.package)
                    .filter(|_| gpu.is_local && gpu.vendor() != Vendor::Intel);
                let units = kernels.iter().flat_map(|answer| &answer.code.units);
                let core = units.filter(|one| {
                    one.role == Role::Core
                        && one.unit.placement == Placement::Registered
                        && one.unit.offset > 0
                });
                let kernels = core
                    .take(MOST_UNITS)
                    .map(|one| (one.path.to_owned(), one.unit.offset))
                    .collect();
                Attempt {
                    kernels,
                    ..attempt(load, &self.loads, graph)
                }
            });
        attempts
            .filter(|one| !one.modules.is_empty() || !one.files.is_empty())
            .collect()
    }

    /// The names that its files ask for and that the stack itself does not answer, each with its user.
    pub fn unanswered(&self) -> impl Iterator<Item = (&str, Held<'_>)> {
        let needs = self.loads.iter().flat_map(|load| &load.linkage.needs);
        let open = needs.filter(|need| !matches!(need.found, Found::Loaded(_)));
        open.flat_map(|need| need.names.iter().map(|name| (*name, need.user)))
    }
}

/// The modules that hold `roots`, or else the first of the package's.
fn modules_of(package: &Member, roots: &[Held<'_>]) -> Vec<String> {
    let all = &package.python_code.modules;
    let holds_a_root = |module: &&String| {
        let start = format!("/{}", module.replace('.', "/"));
        let is_in_it = |path: String| {
            ["/", "."]
                .iter()
                .any(|end| path.contains(&format!("{start}{end}")))
        };
        !module.starts_with('_')
            && roots
                .iter()
                .any(|root| is_in_it(format!("/{}", root.binary.path)))
    };
    let is_its_name = |module: &&String| {
        package
            .canonical
            .starts_with(&module.to_lowercase().replace(['_', '.'], "-"))
    };
    let named = all.iter().rfind(is_its_name);
    let chosen = named
        .or_else(|| all.iter().find(holds_a_root))
        .or(all.iter().find(|one| !one.starts_with('_')));
    Vec::from_iter(chosen.cloned())
}

fn attempt(load: &Load<'_>, all: &[Load<'_>], graph: &Graph) -> Attempt {
    let Load {
        package,
        roots,
        linkage,
        ..
    } = load;
    let needs = || linkage.needs.iter().filter(|need| need.is_essential());
    let helps = needs().filter_map(|need| match need.found {
        Found::Helped(_, help) => Some(help),
        _ => None,
    });
    // A framework that it is only believed to import is left to it, so that the belief is tried too.
    let extended = roots
        .iter()
        .flat_map(|root| frameworks_linked_by(root.binary));
    let (mut first, mut call) = (
        extended.flat_map(|name| graph.named(name)).collect_vec(),
        None,
    );
    for help in helps {
        match help {
            Help::Import(framework) | Help::Use(framework) => first.push(framework),
            Help::Call(function) => call = Some(function.to_owned()),
        }
    }
    let first = first
        .into_iter()
        .filter(|one| one != package)
        .flat_map(|one| modules_of(one, &[]));
    let path = |held: &Held<'_>| held.binary.path.clone();
    // What it takes from another package brings what that one's code loads for it.
    let serves_it = |other: &&Load<'_>| {
        needs()
            .filter_map(|need| need.found.held())
            .any(|held| other.has_kernels && other.roots.contains(&held))
    };
    let theirs = all
        .iter()
        .filter(|other| other.package != *package)
        .filter(serves_it)
        .flat_map(|other| &other.linkage.needs);
    let fetched = theirs
        .filter(|need| need.way == Way::Linked)
        .chain(needs())
        .filter_map(|need| match need.found {
            Found::Fetched(held) => Some(path(&held)),
            _ => None,
        });
    let is_asked =
        |need: &&Need<'_>| need.way != Way::Linked && !matches!(need.found, Found::Fetched(_));
    let is_of_the_driver = |need: &&Need<'_>| {
        need.file
            .as_ref()
            .is_some_and(|file| file.library.role == LibraryRole::Driver)
    };
    // Which files a package without kernels loads is a guess, and only its import can show that wrong.
    let files = roots.iter().filter(|_| load.has_kernels).map(path);
    Attempt {
        package: package.name.clone(),
        modules: first.chain(modules_of(package, roots)).unique().collect(),
        call,
        files: files.collect(),
        fetched: fetched.unique().collect(),
        drivers: needs()
            .filter(is_of_the_driver)
            .map(|need| need.names[0].to_owned())
            .unique()
            .collect(),
        openings: needs().filter(is_asked).map(opening).collect(),
        kernels: Vec::new(),
    }
}

fn opening(need: &Need<'_>) -> Opening {
    let major = need.file.as_ref().and_then(|file| file.major);
    let with_version = |name: &&str| match major {
        Some(major) if name.ends_with(".so") => vec![format!("{name}.{major}"), name.to_string()],
        _ => vec![name.to_string()],
    };
    // A statement spells a library as Linux does.
    let as_dll = need.found.held().filter(|held| held.binary.format == "pe");
    let as_dll = as_dll.map(|held| split(&held.binary.path).1.to_owned());
    Opening {
        names: as_dll
            .into_iter()
            .chain(need.names.iter().flat_map(with_version))
            .collect(),
        opener: need.user.binary.path.clone(),
        stands_alone: need
            .user
            .known
            .is_some_and(|file| file.library.is_third_party()),
        folders: need.folders.clone(),
    }
}

/// Whether `cause` is one that a trial can show: an error that keeps a package from loading.
fn stops_loading(cause: &Cause<'_>) -> bool {
    let is_about_loading = matches!(
        cause.problem,
        Problem::Libraries { .. }
            | Problem::OtherLibraries { .. }
            | Problem::Symbols { .. }
            | Problem::TooOld { .. }
            | Problem::OtherToolkit { .. }
    );
    let waits = matches!(
        cause.problem,
        Problem::Libraries {
            shortage: Shortage::UntilUsed,
            ..
        }
    );
    waits || (is_about_loading && cause.severity == Severity::Error)
}

/// Whether the real messages name what `cause` names. Python's own exception names no library.
fn explains(cause: &Cause<'_>, trial: &Trial, is_its_own: bool) -> bool {
    let says = |text: &str| {
        trial
            .complaints
            .iter()
            .any(|complaint| complaint.contains(text))
    };
    let is_missed = |file: &Held<'_>| says(&format!("{}: cannot open", split(&file.binary.path).1));
    match &cause.problem {
        _ if cause.severity != Severity::Error && !stops_loading(cause) => false,
        Problem::NoCode(_) | Problem::Blocked { .. } => is_its_own && says("ModuleLoadData"),
        Problem::Conflict { .. } | Problem::CpuOnly { .. } | Problem::Overwritten { .. } => {
            is_its_own && trial.complaints.is_empty()
        }
        _ if trial.complaints.is_empty() => is_its_own && stops_loading(cause),
        // A package that could not load its library may keep quiet, and its user then misses that library.
        Problem::Symbols { user, .. } if is_missed(user) => is_its_own,
        Problem::Libraries { missing, .. }
            if missing.iter().flat_map(|one| &one.needed_by).any(is_missed) =>
        {
            is_its_own
        }
        // Windows does not say which DLL it missed.
        _ if says("DLL load failed") || says("Could not find module") => {
            is_its_own && stops_loading(cause)
        }
        Problem::Libraries { missing, .. } => missing
            .iter()
            .any(|one| says(one.name) || trial.complaints.iter().any(|text| one.is_named_by(text))),
        Problem::OtherLibraries { names, .. } => names.iter().any(|(name, _)| says(name)),
        Problem::Symbols {
            symbols, version, ..
        } => symbols.iter().chain(version).any(|name| says(name)),
        Problem::TooOld { provider, .. } => says(&format!(
            "{}: version",
            provider.binary.links.soname.as_deref().unwrap_or_default()
        )),
        _ => false,
    }
}

/// `package`, and those that have to load before it can.
fn prerequisites<'a>(
    load: &Load<'a>,
    loads: &HashMap<crate::PackageId, &Load<'a>>,
    graph: &'a Graph,
) -> HashSet<crate::PackageId> {
    let (mut waiting, mut found) = (vec![load.package], HashSet::new());
    while let Some(package) = waiting.pop() {
        if !found.insert(package.id) {
            continue;
        }
        let imported = graph.needs(package).filter(|(other, why)| {
            *why == Why::Imported
                && other.overwritten.is_empty()
                && !graph.only_tries(package, other.id)
        });
        waiting.extend(imported.map(|(other, _)| other));
        if let Some(Load { linkage, .. }) = loads.get(&package.id) {
            waiting.extend(linkage.after.iter().flat_map(|name| graph.named(name)));
            for need in linkage.needs.iter().filter(|need| need.is_essential()) {
                waiting.extend(need.found.held().map(|held| held.package));
                waiting.extend(match need.found {
                    Found::Helped(_, Help::Import(framework)) => Some(framework),
                    _ => None,
                });
            }
        }
    }
    found
}

/// What really happened outranks the prediction: it removes the causes that it disproves, gives the
/// others their real message, and is a cause of its own where none explains it.
pub(crate) fn outrank<'a>(
    causes: &mut Vec<Cause<'a>>,
    loads: &[Load<'a>],
    graph: &'a Graph,
) -> Vec<Tried<'a>> {
    let by_id: HashMap<_, _> = loads.iter().map(|load| (load.package.id, load)).collect();
    let (mut all, mut disproved) = (Vec::new(), HashSet::new());
    for (load, trial) in loads
        .iter()
        .filter_map(|load| Some((load, graph.trial_of(load.package)?)))
    {
        let (package, before) = (load.package, prerequisites(load, &by_id, graph));
        let is_its_own =
            |cause: &Cause<'_>| cause.package.is_none_or(|other| before.contains(&other.id));
        // What another package opens only at its first use does not keep this one from loading.
        let stops_it = |cause: &Cause<'_>| {
            stops_loading(cause)
                && is_its_own(cause)
                && (cause.is_of(package) || !cause.is_met_late())
        };
        let predicted = !causes.iter().any(stops_it);
        let mut rule = None;
        match (trial.loaded, trial.message()) {
            (Some(true), _) => drop(disproved.insert(package.id)),
            (Some(false), message) => {
                let explaining = causes.iter().positions(|cause| {
                    explains(
                        cause,
                        trial,
                        is_its_own(cause) && (cause.is_of(package) || !cause.is_met_late()),
                    )
                });
                let position = explaining.min_by_key(|position| !causes[*position].is_of(package));
                let position = position.unwrap_or_else(|| {
                    causes.push(Cause::new(Problem::LoadFailed(trial)).of(package));
                    causes.len() - 1
                });
                let cause = &mut causes[position];
                cause.really.get_or_insert(message.unwrap_or_default());
                (cause.severity, cause.verdict) = (Severity::Error, Verdict::Fails);
                rule = Some(cause.problem.rule().name);
            }
            (None, _) => {
                let cause = Cause::new(Problem::NotTried(trial)).of(package);
                causes.push(if trial.ran_out_of_time {
                    cause
                        .with_severity(Severity::Warning)
                        .at_best(Verdict::Unknown)
                } else {
                    cause
                });
            }
        }
        all.push(Tried {
            trial,
            predicted,
            rule,
        });
    }
    causes.retain(|cause| {
        !(stops_loading(cause)
            && cause.really.is_none()
            && cause
                .package
                .is_some_and(|package| disproved.contains(&package.id)))
    });
    all
}

//! What the search has found.

use std::path::Path;

use kernfit_catalogue::declared::Build;
use kernfit_judge::{Action, Extent, Graph, judge};
use kernfit_model::{Inventory, PackageKind, Preload, Requirement};
use kernfit_packaging::{Installing, Locked};
use kernfit_report::{secrets::without_secrets, words};
use kernfit_target::{Vendor, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    moves::{Trouble, troubles},
    stack::Case,
    state::{State, version_in},
};
use crate::{hints, search::source::Source, unbuilt};

/// One package that a fix installs, replaces or removes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// The package's name.
    pub name: String,
    /// Its version before. Null where it is new.
    pub from: Option<String>,
    /// Its version afterwards. Null where it is removed, and the same as `from` where it is installed again.
    pub to: Option<String>,
    /// The requirement of the user's that it no longer meets, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moves_pin: Option<String>,
    /// The size of its download, where the index states that.
    pub bytes: Option<u64>,
    /// The address of its wheel, where that is its publisher's and on no index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// Whether the fix is about it, and it does not merely come with another.
    #[serde(skip)]
    #[doc(hidden)]
    pub is_main: bool,
    #[serde(skip)]
    #[doc(hidden)]
    pub is_condas: bool,
}

impl Change {
    /// What an installer is given for it. `None` where it is removed.
    #[doc(hidden)]
    pub fn requirement(&self) -> Option<String> {
        Some(match &self.address {
            Some(address) => format!("{} @ {address}", self.name),
            None => format!("{}=={}", self.name, self.to.as_ref()?),
        })
    }
}

/// An error that no change of packages ends.
#[derive(Clone, Debug)]
pub struct Standing {
    /// A sentence on what stands in the way.
    pub message: String,
    /// What else would help, the least first.
    pub ways: Vec<String>,
    /// The advice and the line that build the package from source, if that would end it.
    pub building: Option<(String, String)>,
}

/// The least change that mends a stack, as far as it can be mended.
pub struct Mending {
    /// The main ones first.
    pub changes: Vec<Change>,
    /// The libraries that are to be loaded ahead.
    pub preloads: Vec<Preload>,
    /// What conda is to be asked for.
    pub specs: Vec<String>,
    /// The vendor's build that some packages are of, and whether that is only declared.
    pub build: Option<(&'static Build, bool)>,
    /// The stack afterwards.
    pub inventory: Inventory,
    /// The folder of its Python packages, from its root.
    pub folder: String,
    /// What is left.
    pub standing: Option<Standing>,
    /// Sentences on the harm that a plain install of an addition would have done.
    pub averted: Vec<String>,
    /// Each package that is required and not there, with the twin that does its work.
    pub stood_in_for: Vec<(String, String)>,
    /// What an installer needs to take the files that were judged.
    pub installing: Option<Installing>,
}

impl Mending {
    pub(super) fn new(
        case: &Case<'_>,
        source: &Source,
        (first, found): (&State, &[Trouble]),
        last: Option<(&State, &[Trouble])>,
    ) -> Self {
        let (state, left) = last.unwrap_or((first, found));
        let (old, new) = (first.packages(), state.packages());
        let mut changes = Vec::new();
        for (name, release) in &state.changes {
            let (before, after) = (old.get(name), new.get(name));
            let is_broken = |pin: &&Requirement| {
                let is_met_by = |one: &&kernfit_model::Package| {
                    version_in(one).is_none_or(|own| pin.versions.contains(&own))
                };
                pin.name == *name
                    && !pin.versions.is_empty()
                    && before.is_some_and(is_met_by)
                    && !after.is_some_and(is_met_by)
            };
            let moves_pin = case.question.wanted.iter().find(is_broken).map(|pin| {
                Requirement {
                    marker: None,
                    ..pin.clone()
                }
                .to_string()
            });
            let is_brought = |one: &&kernfit_model::Package| {
                let pinners = state.changes.keys().filter_map(|other| new.get(other));
                let mut pins = pinners.flat_map(|other| other.all_requirements());
                let is_an_extension =
                    !one.python_code.modules.is_empty() && kernfit_catalogue::covers(name);
                !is_an_extension && pins.any(|required| required.name == *name)
            };
            let is_condas = before.or(after).map_or(!state.specs.is_empty(), |one| {
                one.kind == PackageKind::Conda
            });
            changes.push(Change {
                name: name.clone(),
                from: before.and_then(|one| one.version.clone()),
                to: release.as_ref().and_then(|one| one.version.clone()),
                is_main: moves_pin.is_some()
                    || state.chosen.contains(name)
                    || (!is_condas
                        && after.is_none_or(|one| !is_brought(one))
                        && (before.is_some() || after.is_some())),
                moves_pin,
                bytes: release.as_ref().and_then(|one| size(one, case)),
                address: release.as_ref().and_then(unbuilt::address),
                is_condas,
            });
        }
        changes.retain(|change| change.from.is_some() || change.to.is_some());
        changes.sort_by_key(|change| {
            (
                change.moves_pin.is_none(),
                !state.chosen.contains(&change.name),
                !change.is_main,
            )
        });
        let standing = match (last, case.additions) {
            (None, [_, ..]) => Some(Standing {
                message: format!("No release of {} that has a wheel for this Python works here beside the installed packages.", words::list(case.additions)),
                ways: vec!["Give it an environment of its own. `kernfit find` chooses the packages for that.".to_owned()],
                building: match case.additions {
                    [only] => newest_source(source, only).and_then(|version| building(case, source, (&only.name, &version), None)),
                    _ => None,
                },
            }),
            _ => left.iter().find(|one| one.is_error).map(|trouble| standing(case, source, state, trouble)),
        };
        Self {
            changes,
            preloads: state.preloads.clone(),
            specs: state.specs.clone(),
            build: state.build,
            inventory: state.inventory.clone(),
            folder: state.folder().to_owned(),
            standing,
            averted: Vec::new(),
            stood_in_for: state.stood_in_for.clone().into_iter().collect(),
            installing: None,
        }
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.preloads.is_empty()
    }

    /// Whether a package of the stack afterwards requires `name`.
    pub fn is_still_required(&self, name: &str) -> bool {
        self.inventory
            .all_packages()
            .flat_map(|one| &one.requirements)
            .any(|required| required.name == name)
    }

    /// The steps for an environment. Unless they are `exact`, only the main packages are named, and the installer adds the rest.
    pub fn actions(&self, is_exact: bool) -> Vec<Action> {
        let of_pip = || self.changes.iter().filter(|change| !change.is_condas);
        let removed: Vec<_> = of_pip()
            .filter(|one| one.to.is_none())
            .map(|one| one.name.clone())
            .collect();
        // To an installer, 2.7.1+cpu is 2.7.1 already.
        let is_again = |change: &Change| {
            change
                .from
                .as_ref()
                .zip(change.to.as_ref())
                .is_some_and(|(from, to)| from == to || from.starts_with(&format!("{to}+")))
        };
        let named = of_pip().filter(|change| {
            change.to.is_some() && (is_exact || change.is_main || is_again(change))
        });
        let index = |(build, _): (&Build, bool)| {
            (
                without_secrets(&build.address()),
                named
                    .clone()
                    .all(|one| build.index.packages.contains(&&*one.name)),
            )
        };
        let install = Action::Install {
            requirements: named.clone().filter_map(Change::requirement).collect(),
            index: self.build.map(index),
            replaces_a_build: named.clone().any(is_again),
            is_exact: is_exact || of_pip().all(|one| one.to.is_none() || one.from == one.to),
        };
        let steps = [
            (!self.specs.is_empty()).then(|| Action::InstallWithConda(self.specs.clone())),
            // Twins own the same files, so the old one has to go first.
            (!removed.is_empty()).then_some(Action::Remove(removed)),
            named.clone().next().map(|_| install),
        ];
        steps.into_iter().flatten().collect()
    }
}

/// Some indexes do not state it, but the wheel has been read.
fn size(release: &Locked, case: &Case<'_>) -> Option<u64> {
    let read = || Some(case.reader.alone(release).ok()?.inputs.first()?.bytes);
    release
        .wheel
        .as_ref()
        .or(release.archive.as_ref())?
        .size
        .or_else(read)
}

/// The release of `wanted` that an installer would build, if it would.
fn newest_source(source: &Source, wanted: &Requirement) -> Option<String> {
    let newest = source
        .newest(std::slice::from_ref(wanted))
        .ok()?
        .ok()?
        .pop()?;
    newest.version.filter(|_| newest.wheel.is_none())
}

fn building(
    case: &Case<'_>,
    source: &Source,
    release: (&str, &str),
    site_packages: Option<&Path>,
) -> Option<(String, String)> {
    let action = unbuilt::building(source, release, site_packages, case.question)?;
    let advice = format!(
        "Build {} from source, against the packages that are installed.",
        release.0
    );
    Some((advice, case.question.installer.command(&[action])?))
}

/// What would help where no change of packages does. That takes judging the whole stack three times.
fn ways_round(case: &Case<'_>, state: &State, trouble: &Trouble) -> Vec<String> {
    let (obstacle, gpus) = (&trouble.obstacle, &case.question.gpus);
    let graph = Graph::of(&state.inventory);
    let passes = |graph: &Graph, gpus: &[kernfit_target::Gpu]| {
        troubles(graph, gpus).iter().all(|one| !one.is_error)
    };
    let mut ways = Vec::new();
    // A driver that lifts this error may still be too old for the next, so the whole is judged with it.
    let floor = gpus
        .iter()
        .filter(|gpu| gpu.vendor() == Vendor::Nvidia)
        .filter_map(|gpu| judge(&graph, gpu, Extent::Stack).floor)
        .max();
    if let Some(driver) = floor
        .filter(|_| obstacle.floor.is_some())
        .and_then(|floor| floor.number().to_string().parse().ok())
    {
        let with_it = Vec::from_iter(
            gpus.iter()
                .map(|gpu| gpu.clone().with_versions(Some(&driver), None, None)),
        );
        let is_enough = with_it
            .iter()
            .all(|gpu| judge(&graph, gpu, Extent::Code).verdict <= Verdict::Partial);
        ways.extend(is_enough.then(|| {
            format!("Install driver {driver} or later, with which the packages run as they are.")
        }));
    }
    ways.extend(hints::other_release(
        &Requirement::any(&obstacle.package),
        case.question,
    ));
    ways.extend(
        obstacle
            .build_setting
            .iter()
            .map(|setting| format!("Build {} from source with {setting}.", obstacle.package)),
    );
    let mut without = state.clone();
    without.remove(&obstacle.package, PackageKind::Python);
    if passes(&Graph::of(&without.inventory), gpus) {
        ways.push(format!("Give up {}, or keep it in an environment of its own. kernfit finds no error in the other packages.", obstacle.package));
    }
    ways
}

fn standing(case: &Case<'_>, source: &Source, state: &State, trouble: &Trouble) -> Standing {
    let obstacle = &trouble.obstacle;
    let subject = match &*obstacle.package {
        "" => "The stack".to_owned(),
        name => format!("{name} {}", obstacle.version),
    };
    Standing {
        message: format!(
            "{subject} {}, and no change of packages that kernfit could find mends that.",
            obstacle.reason.trim_end_matches('.')
        ),
        ways: match case.is_hurried {
            true => Vec::new(),
            false => ways_round(case, state, trouble),
        },
        building: case
            .folder
            .filter(|_| obstacle.can_be_built)
            .and_then(|folder| {
                building(
                    case,
                    source,
                    (&obstacle.package, &obstacle.version),
                    Some(&folder.join(state.folder())),
                )
            }),
    }
}

//! The errors of a stack, and what may be done about each.

use itertools::Itertools;
use kernfit_catalogue as catalogue;
use kernfit_judge::{
    Action, Answer, Cause, Extent, Graph, Member, Misfit, Missing, Problem, Shortage, judge,
};
use kernfit_model::{PackageKind, Preload, Requirement, canonical};
use kernfit_report::Severity;
use kernfit_target::{Device, Gpu, Vendor, Verdict};
use lazy_regex::regex;
use rayon::prelude::*;

use super::{
    messages::{Lack, lack},
    twins,
};
use crate::search::obstacle::{self, Obstacle, Way};

/// What each change costs. One release further away costs a `STEP`.
pub(super) mod cost {
    pub const STEP: u32 = 10;
    /// What was meant to be there, and so comes before all else.
    pub const RESTORING: u32 = 1;
    /// Another release that is known already may do as well.
    pub const LARGE_DOWNLOAD: u32 = 45;
    pub const UNLIKELY_SIDE: u32 = 15;
    pub const PRELOAD: u32 = 20;
    pub const LIBRARY: u32 = 30;
    pub const PACKAGE: u32 = 100;
    /// Other packages are built for it, also those that kernfit cannot see.
    pub const FRAMEWORK: u32 = 300;
    /// Gigabytes of a second CUDA beside the first.
    pub const SECOND_TOOLKIT: u32 = 400;
    pub const LOST_KERNELS: u32 = 500;
    /// The configured index wins wherever it has an answer.
    pub const VENDOR: u32 = 2_000;
    pub const PIN: u32 = 10_000;
    pub const TOLERATING: u32 = 1_000_000;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    /// From the installed release upwards.
    Newer,
    /// From the installed release downwards, or from the newest where none is installed.
    Older,
}

#[derive(Clone, Debug)]
pub(super) enum Move {
    /// Install what these packages require and lack, and what that requires.
    Restore(Vec<String>),
    /// Remove the first of each pair, and install the second again.
    Part(Vec<(String, String)>),
    Preload(Vec<Preload>),
    Supply(Vec<Requirement>),
    /// The release of `name` that was the newest when that of `user` was published.
    Contemporary {
        name: String,
        user: String,
    },
    /// The releases of `name` in turn, in the place of `replaces`, which is itself or its twin.
    Releases {
        name: String,
        replaces: String,
        direction: Direction,
        is_likely: bool,
    },
    /// The builds of a framework in its vendor's own index.
    Builds(String),
    Conda(Vec<String>),
}

/// An error, without the graph that it was found in.
#[derive(Clone, Debug)]
pub(super) struct Trouble {
    /// The same for this error in another state.
    pub key: String,
    pub obstacle: Obstacle,
    /// Whether it lies in one wheel or between two, so that no further package can mend it.
    pub is_in_the_code: bool,
    pub is_error: bool,
    pub moves: Vec<(u32, Move)>,
}

/// All that keeps `graph` from passing on `gpus`, the roots first.
pub(super) fn troubles(graph: &Graph, gpus: &[Gpu]) -> Vec<Trouble> {
    let mut all = Vec::new();
    let answers: Vec<_> = gpus
        .par_iter()
        .map(|gpu| judge(graph, gpu, Extent::Stack))
        .collect();
    for (gpu, answer) in gpus.iter().zip(answers) {
        let counts = |cause: &&Cause<'_>| {
            let is_mendable = matches!(
                cause.problem,
                Problem::CpuOnly { .. } | Problem::Libraries { .. } | Problem::KernelsAbsent(_)
            );
            cause.severity == Severity::Error
                || cause.verdict == Verdict::Unknown
                || (is_mendable && cause.verdict == Verdict::Partial)
        };
        let order = |cause: &&Cause<'_>| {
            let is_a_framework = cause.package.is_some_and(|one| one.framework.is_some());
            (
                cause.follows.is_some(),
                cause.misfit() != Some(Misfit::Hardware),
                !is_a_framework,
            )
        };
        for cause in answer.causes.iter().filter(counts).sorted_by_key(order) {
            let advice = Advising {
                cause,
                answer: &answer,
                graph,
                gpus,
            };
            for culprit in obstacle::culprits(cause) {
                let obstacle = obstacle::obstacle(culprit, cause, &answer, graph, gpu);
                all.push(Trouble {
                    key: format!(
                        "{} {} {}",
                        obstacle.package,
                        cause.problem.rule().name,
                        detail(&cause.problem)
                    ),
                    is_in_the_code: matches!(
                        cause.problem,
                        Problem::Symbols { .. } | Problem::NoCode(_) | Problem::Blocked { .. }
                    ),
                    is_error: cause.verdict != Verdict::Unknown,
                    moves: advice.moves(culprit, &obstacle.way),
                    obstacle,
                });
            }
        }
    }
    all.into_iter()
        .unique_by(|trouble| trouble.key.clone())
        .collect()
}

fn detail(problem: &Problem<'_>) -> String {
    match problem {
        Problem::Libraries { shortage, missing } => format!(
            "{shortage:?} {}",
            missing.iter().map(|one| one.name).join(" ")
        ),
        Problem::OtherLibraries { names, .. } => names.iter().map(|(name, _)| name).join(" "),
        Problem::Symbols { provider, .. } => provider.package.canonical.clone(),
        Problem::Conflict { installed, .. } => installed.canonical.clone(),
        _ => String::new(),
    }
}

struct Advising<'j, 'a> {
    cause: &'j Cause<'a>,
    answer: &'j Answer<'a>,
    graph: &'a Graph,
    gpus: &'j [Gpu],
}

impl<'a> Advising<'_, 'a> {
    fn moves(&self, culprit: Option<&'a Member>, way: &Way) -> Vec<(u32, Move)> {
        let parties = match &self.cause.problem {
            Problem::Compiler { owner, .. } => vec![*owner],
            Problem::Symbols { user, provider, .. } => vec![user.package, provider.package],
            Problem::Conflict { installed, .. } | Problem::OtherToolkit { installed, .. } => {
                vec![*installed]
            }
            Problem::Libraries {
                shortage: Shortage::OtherVersion,
                missing,
            } => missing
                .iter()
                .flat_map(|one| one.instead)
                .map(|held| held.package)
                .collect(),
            Problem::NoGpuCode(_) if culprit.is_none() => self
                .graph
                .members()
                .iter()
                .filter(|one| !twins::of(&one.canonical, self.gpus[0].vendor()).is_empty())
                .collect(),
            _ => Vec::new(),
        };
        let parties = culprit
            .into_iter()
            .chain(parties)
            .filter(|one| one.is_installable())
            .collect_vec();
        let names = parties.iter().map(|one| one.canonical.clone()).collect();
        let mut moves = vec![(cost::RESTORING, Move::Restore(names))];
        moves.extend(self.partings().into_iter().chain(self.supplies()));
        moves.extend(self.extras());
        let is_of_a_release =
            self.cause.misfit().is_some() || matches!(self.cause.problem, Problem::TooOld { .. });
        let movers = parties
            .into_iter()
            .map(|one| self.mover(one))
            .unique_by(|one| one.id);
        for package in movers.filter(|_| {
            is_of_a_release
                && !matches!(
                    self.cause.problem,
                    Problem::NoTools { .. } | Problem::Toolchain(..)
                )
        }) {
            match package.kind {
                PackageKind::Conda => moves.extend(self.conda_builds(package)),
                _ => moves.extend(self.releases(package, way)),
            }
        }
        moves
    }

    /// A library comes with the package that pins it, itself or through a toolkit's metapackage.
    fn mover(&self, package: &'a Member) -> &'a Member {
        let pinner = |library: &&'a Member| {
            let is_brought =
                library.is_helper() || (library.binaries.is_empty() && library.framework.is_none());
            let mut users = self.graph.users(library).map(|(user, _)| user);
            let version = library.version.as_ref()?.parse().ok()?;
            let pins_it = |user: &&Member| {
                user.all_requirements().any(|one| {
                    library.answers_to(&one.name)
                        && one.is_pinned()
                        && one.versions.contains(&version)
                })
            };
            users.find(|user| is_brought && pins_it(user))
        };
        std::iter::successors(Some(package), pinner)
            .take(3)
            .last()
            .unwrap_or(package)
    }

    fn releases(&self, package: &'a Member, way: &Way) -> Vec<(u32, Move)> {
        let base = match package.framework {
            Some(_) => cost::FRAMEWORK,
            None if package.is_toolkit => cost::LIBRARY,
            None => cost::PACKAGE,
        };
        // A release on the unlikely side helps only after a slip of its publisher.
        let (up, down) = match way {
            Way::Nowhere => return Vec::new(),
            Way::Older => (false, true),
            Way::Newer | Way::OtherBuild => (true, false),
            Way::Apart(_) => (true, true),
        };
        let mut moves = Vec::new();
        let head = twins::head_of_family(package, self.graph);
        let twins = twins::of(&head.canonical, self.gpus[0].vendor())
            .into_iter()
            .filter(|_| !package.is_helper())
            .map(|name| (name, head, base + cost::STEP / 2));
        for (name, replaced, base) in [(package.canonical.clone(), package, base)]
            .into_iter()
            .chain(twins)
        {
            for (direction, is_likely) in [(Direction::Newer, up), (Direction::Older, down)] {
                let releases = Move::Releases {
                    name: name.clone(),
                    replaces: replaced.canonical.clone(),
                    direction,
                    is_likely,
                };
                moves.push((base + u32::from(!is_likely) * cost::UNLIKELY_SIDE, releases));
            }
        }
        let index = catalogue::declared::index_of(&package.canonical);
        moves.extend(index.map(|index| (cost::VENDOR, Move::Builds(index.lead().to_owned()))));
        moves
    }

    /// All overwrites are undone together, since several may stand behind one error.
    fn partings(&self) -> Vec<(u32, Move)> {
        let pair = |cause: &Cause<'_>| match cause.problem {
            Problem::Overwritten {
                by, by_gpu_build, ..
            } => {
                let loser = cause
                    .package
                    .filter(|one| !one.overwritten.is_empty() && one.kind == PackageKind::Python)?;
                Some((canonical(by), loser.canonical.clone(), by_gpu_build))
            }
            _ => None,
        };
        let pairs = self.answer.causes.iter().filter_map(pair).collect_vec();
        let as_before = pairs
            .iter()
            .map(|(by, loser, _)| (by.clone(), loser.clone()))
            .collect_vec();
        let as_now = pairs
            .iter()
            .filter(|(.., by_gpu_build)| *by_gpu_build)
            .map(|(by, loser, _)| (loser.clone(), by.clone()))
            .collect_vec();
        let both = [(cost::RESTORING + 1, as_before), (cost::LIBRARY, as_now)].into_iter();
        both.filter(|(_, pairs)| !pairs.is_empty())
            .map(|(cost, pairs)| (cost, Move::Part(pairs)))
            .collect()
    }

    /// A library that no table knows may come with the package's own extra for the GPU.
    fn extras(&self) -> Vec<(u32, Move)> {
        let lacks_one = matches!(self.cause.problem, Problem::OtherLibraries { .. });
        let package = self.cause.package.filter(|_| lacks_one);
        let of_gpus = regex!(r#"extra *== *["'][^"']*(gpu|cuda|cu1|rocm)"#);
        let wanted = package
            .iter()
            .flat_map(|one| &one.extra_requirements)
            .filter(|one| one.marker.as_ref().is_some_and(|own| of_gpus.is_match(own)))
            .filter(|one| self.graph.named(&one.name).next().is_none());
        let supply = |one: &Requirement| {
            let wanted = Requirement {
                marker: None,
                ..one.clone()
            };
            (cost::LIBRARY, Move::Supply(vec![wanted]))
        };
        wanted.unique_by(|one| &one.name).map(supply).collect()
    }

    fn supplies(&self) -> Option<(u32, Move)> {
        let supply = |name: &str| (cost::LIBRARY, Move::Supply(vec![Requirement::any(name)]));
        let package = self.cause.package?;
        let cost = match &self.cause.problem {
            Problem::Libraries {
                shortage: Shortage::OffPath | Shortage::UntilUsed,
                missing,
            } => {
                return Some((cost::PRELOAD, Move::Preload(preloads(package, missing))));
            }
            Problem::Libraries {
                shortage: Shortage::OtherVersion,
                ..
            } => cost::SECOND_TOOLKIT,
            Problem::Libraries { .. } => cost::LIBRARY,
            Problem::KernelsAbsent(name)
            | Problem::NoTools {
                ready: Some(name), ..
            } => return Some(supply(name)),
            Problem::LoadFailed(trial) => {
                let mut inputs = self.graph.inputs.iter().flat_map(|input| &input.preloads);
                return match lack(trial.message()?, package, self.graph)? {
                    Lack::Package(wanted) => Some((cost::LIBRARY, Move::Supply(vec![wanted]))),
                    Lack::NameIn(name) => {
                        let user = package.canonical.clone();
                        Some((cost::PACKAGE, Move::Contemporary { name, user }))
                    }
                    Lack::Reach(preloads) if inputs.any(|one| preloads.contains(one)) => None,
                    Lack::Reach(preloads) => Some((cost::PRELOAD, Move::Preload(preloads))),
                };
            }
            Problem::NoPtxas { .. } => {
                let has_compilers = |one: &&Requirement| {
                    catalogue::releases(&one.name)
                        .first()
                        .is_some_and(|release| {
                            release.package().compilers.iter().any(|compiler| {
                                compiler.name == kernfit_target::statements::RunTimeCompiler::Ptxas
                            })
                        })
                };
                let family = self.graph.members().iter().filter(|one| {
                    one.built_on
                        .iter()
                        .any(|name| package.built_on.contains(name))
                });
                return family
                    .flat_map(|one| &one.extra_requirements)
                    .find(has_compilers)
                    .map(|one| supply(&one.name));
            }
            _ => return None,
        };
        match self.cause.actions(self.answer, self.graph).pop()? {
            Action::Install { requirements, .. } => Some((
                cost,
                Move::Supply(requirements.iter().flat_map(|line| line.parse()).collect()),
            )),
            Action::InstallWithConda(specs) => Some((cost, Move::Conda(specs))),
            _ => None,
        }
    }

    /// conda-forge builds each release for several CUDA releases, and `cuda-version` chooses among them. A build
    /// for the CPU fits every bound, so the build is named too.
    fn conda_builds(&self, package: &Member) -> Vec<(u32, Move)> {
        let name = &package.name;
        let bounds = self.gpus.iter().map(|gpu| {
            let Device::Nvidia { capability, .. } = gpu.device else {
                return None;
            };
            let architecture = capability.architecture()?;
            // A driver runs what any release of its own major one has built.
            let past_the_driver = gpu
                .device
                .newest_cuda()
                .map(|cuda| kernfit_target::Version::new(cuda.major + 1, 0));
            Some((
                architecture.first_toolkit,
                architecture
                    .dropped_in
                    .into_iter()
                    .chain(past_the_driver)
                    .min(),
            ))
        });
        let bounds: Option<Vec<_>> = bounds.collect();
        let cuda = bounds.and_then(|bounds| {
            let below = bounds.iter().flat_map(|(_, below)| below).min();
            Some(format!(
                "cuda-version>={}{}",
                bounds.iter().map(|(first, _)| first).max()?,
                below.map_or(String::new(), |below| format!(",<{below}"))
            ))
        });
        // Where a CUDA build does not say so in its name, there is no other kind to tell it from.
        let has_only_cuda_builds =
            package.has_code_for(Vendor::Nvidia) && !package.build.contains("cuda");
        let build = match &cuda {
            Some(_) if package.is_toolkit || has_only_cuda_builds => "*",
            Some(_) => "*cuda*",
            None => "*rocm*",
        };
        let version = package.version.as_deref().unwrap_or("0");
        let specs = [
            format!("{name}={version}={build}"),
            format!("{name}[version='>{version}',build='{build}']"),
            format!("{name}[version='<{version}',build='{build}']"),
        ];
        let costs = (cost::PACKAGE..).step_by(cost::STEP as usize);
        costs
            .zip(specs)
            .map(|(cost, spec)| {
                (
                    cost,
                    Move::Conda([spec].into_iter().chain(cuda.clone()).collect()),
                )
            })
            .collect()
    }
}

fn preloads(package: &Member, missing: &[Missing<'_>]) -> Vec<Preload> {
    let copies = missing.iter().flat_map(|one| one.instead);
    copies
        .flat_map(|held| Preload::with_its_parts(package, held.package, held.binary))
        .sorted()
        .dedup()
        .collect()
}

/// Those that spare the program an import or a call of its own, for the packages that are `meant`.
pub(super) fn helping_preloads(
    graph: &Graph,
    gpu: &Gpu,
    meant: impl Fn(&str) -> bool,
) -> Vec<Preload> {
    let of_cause = |cause: &Cause<'_>| match (&cause.problem, cause.package) {
        (
            Problem::Libraries {
                shortage: Shortage::UnlessHelped,
                missing,
            },
            Some(package),
        ) if meant(&package.canonical) => {
            // An extension needs its framework's Python too, and not just the libraries.
            let is_the_frameworks = |one: &Missing<'_>| {
                one.instead
                    .is_some_and(|held| held.package.framework.is_some())
            };
            preloads(
                package,
                &missing
                    .iter()
                    .filter(|one| !is_the_frameworks(one))
                    .cloned()
                    .collect_vec(),
            )
        }
        _ => Vec::new(),
    };
    judge(graph, gpu, Extent::Stack)
        .causes
        .iter()
        .flat_map(of_cause)
        .collect()
}

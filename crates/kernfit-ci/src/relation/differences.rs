//! What differs between two builds in their cells. "Here" is the job that might go, and "there" its cover.

use std::collections::BTreeSet;

use kernfit_report::words::{list, shorten};

use super::nearest::Placed;
use crate::{
    actions::job::Conditions,
    builds::{
        model::{ALL, Build, Work},
        options::{Role, role, switch},
    },
    platform::is_hosted,
    text::Text,
    trace::{GapKind, Kind},
};

/// Builds that differ in more options than this are other builds.
const MOST_OPTIONS: usize = 8;

/// What a difference does to a cover, from the weightiest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// The jobs are there for different things.
    Purpose,
    /// It rules a cover out.
    Obstacle,
    /// It is named, and the job is still covered.
    Remark,
    /// The cover does more.
    Extra,
}

/// Sentences with their weights.
#[derive(Clone, Debug, Default)]
pub struct Differences {
    pub found: BTreeSet<(Weight, String)>,
    /// The steps are the same text, so what is not understood in them is the same too.
    are_copies: bool,
}

fn obstacle_if(holds: bool) -> Weight {
    if holds {
        Weight::Obstacle
    } else {
        Weight::Remark
    }
}

/// Whether a condition only keeps a job to the project's own repository, or to its forks.
pub fn is_about_the_repository(condition: &str) -> bool {
    let mut terms = condition.split(" || ").flat_map(|term| term.split(" && "));
    terms.all(|term| {
        ["github.repository", ".fork", "head.repo."]
            .iter()
            .any(|name| term.contains(name))
    })
}

impl Differences {
    /// `None` if the two are builds of different things.
    pub fn between(here: &Placed, there: &Placed) -> Option<Self> {
        let (own, other, own_work, other_work) =
            (here.build, there.build, &here.cell.work, &there.cell.work);
        let are_copies =
            own_work.fingerprint == other_work.fingerprint && !own_work.has_outside_values;
        let mut differences = Self {
            are_copies,
            ..Self::default()
        };
        (differences.options(own, other) <= MOST_OPTIONS).then_some(())?;
        differences.results(own, other);
        differences.machines(here, there);
        differences.acts(own_work, other_work);
        differences.conditions(&here.cell.conditions, &there.cell.conditions);
        Some(differences)
    }

    /// Adds a sentence.
    pub fn add(&mut self, weight: Weight, sentence: String) {
        self.found.insert((weight, sentence));
    }

    /// How many rule a cover out.
    pub fn obstacles(&self) -> usize {
        self.found
            .iter()
            .filter(|(weight, _)| *weight <= Weight::Obstacle)
            .count()
    }

    fn differ(&mut self, weight: Weight, what: &str, here: &str, there: &str) {
        self.add(
            weight,
            format!(
                "{what}: {} here, {} there",
                shorten(here, 100),
                shorten(there, 100)
            ),
        );
    }

    /// Equal text proves nothing where it has a hole that each job fills for itself.
    fn same_text(&mut self, what: &str, text: &Text) {
        if !self.are_copies && !text.is_same_in_every_job() {
            self.add(
                Weight::Obstacle,
                format!(
                    "both have {what}{}, which is known only when they run",
                    shorten(text.shown(), 100)
                ),
            );
        }
    }

    /// Returns how many differ.
    fn options(&mut self, own: &Build, other: &Build) -> usize {
        for name in own
            .options
            .keys()
            .chain(other.options.keys())
            .collect::<BTreeSet<_>>()
        {
            let [here, there] = [own, other].map(|build| build.value_of(name));
            let roles =
                [&here, &there].map(|value| value.as_ref().map(|value| role(name, value.shown())));
            let truths = [&here, &there].map(|value| switch(value.as_ref()?.shown()));
            let weight = match roles[0].or(roles[1]) {
                Some(Role::None) | None => continue,
                _ if here == there => {
                    here.iter()
                        .for_each(|value| self.same_text(&format!("{name}="), value));
                    continue;
                }
                Some(Role::Targets)
                    if own
                        .targets
                        .as_ref()
                        .zip(other.targets.as_ref())
                        .is_some_and(|(own, other)| !own.is_empty() && own.is_subset(other)) =>
                {
                    continue;
                }
                _ if roles.contains(&Some(Role::Purpose)) => Weight::Purpose,
                Some(Role::Tests) => obstacle_if(truths != [Some(false), Some(true)]),
                Some(Role::SetUp) => obstacle_if(here.is_some() && name.starts_with('$')),
                _ => Weight::Obstacle,
            };
            let [here, there] = [own, other].map(|build| {
                match (
                    build.options.get(name).map(Text::shown),
                    build.default_of(name),
                ) {
                    (Some(value), _) if value.is_empty() || value == name => "given".to_owned(),
                    (Some(value), _) => value.to_owned(),
                    (None, Some(default)) if !default.is_empty() => {
                        format!("{default} (the default)")
                    }
                    (None, _) => "not set".to_owned(),
                }
            });
            self.differ(weight, name, &here, &there);
        }
        self.obstacles()
    }

    fn results(&mut self, own: &Build, other: &Build) {
        let is_in_all = |product: &String| {
            other.products.contains(ALL)
                && own.tool == "cmake"
                && own.project.default_targets.contains(product)
        };
        for product in own
            .products
            .difference(&other.products)
            .filter(|product| !is_in_all(product))
        {
            self.add(
                Weight::Obstacle,
                format!("only here: it builds the target {product}"),
            );
        }
        for product in other.products.difference(&own.products) {
            self.add(Weight::Extra, format!("builds the target {product}"));
        }
        if let Some((own, other)) = own
            .targets
            .as_ref()
            .zip(other.targets.as_ref())
            .filter(|(own, other)| !other.is_subset(own))
        {
            self.add(
                Weight::Extra,
                format!("builds for {}", list(other.difference(own))),
            );
        }
        for test in &own.tests {
            let is_selection = ["`ctest -R", "`ctest -E"]
                .iter()
                .any(|start| test.start().starts_with(start))
                && test.shown().ends_with('`');
            if other.tests.contains(test) {
                self.same_text("the test ", test);
            } else if !(is_selection && other.tests.contains(&"`ctest`".into())) {
                self.add(
                    Weight::Obstacle,
                    format!("only here: it runs {}", shorten(test.shown(), 100)),
                );
            }
        }
        for test in other.tests.difference(&own.tests) {
            self.add(
                Weight::Extra,
                format!("runs {}", shorten(test.shown(), 100)),
            );
        }
        if own.may_fail != other.may_fail {
            self.add(
                Weight::Obstacle,
                format!(
                    "a failed build does not fail the job {}",
                    if own.may_fail { "here" } else { "there" }
                ),
            );
        }
        if (own.is_conditional || other.is_conditional) && !self.are_copies {
            self.add(
                Weight::Obstacle,
                "a build depends on a condition that the files do not decide".to_owned(),
            );
        }
    }

    /// A job that names its machine is there for that machine. So is one that tests on what it gets.
    fn machines(&mut self, here: &Placed, there: &Placed) {
        let (own, other) = (here.build, there.build);
        let has_checks = !own.tests.is_empty()
            || here
                .cell
                .work
                .acts
                .iter()
                .any(|act| act.kind == Kind::Check);
        let [runner, other_runner] = [here, there].map(|placed| &placed.cell.work.runner);
        if runner != other_runner {
            let is_any = is_hosted(runner)
                && (own.image.is_some()
                    || runner.shown().contains("latest")
                    || !is_hosted(other_runner));
            self.differ(
                obstacle_if(!is_any || has_checks && !is_hosted(other_runner)),
                "runner",
                runner.shown(),
                other_runner.shown(),
            );
        } else {
            self.same_text("the runner ", runner);
        }
        if own.image != other.image {
            let [image, other_image] =
                [own, other].map(|build| build.image.as_ref().map_or("none", Text::shown));
            let names_a_compiler = Kind::Aid.unless_toolchain(other_image) == Kind::Toolchain;
            self.differ(
                obstacle_if(own.image.is_some() || has_checks || names_a_compiler),
                "image",
                image,
                other_image,
            );
        } else {
            own.image
                .iter()
                .for_each(|image| self.same_text("the image ", image));
        }
        if own.toolkit != other.toolkit {
            let weight = if own.toolkit.vendor.is_some() {
                Weight::Purpose
            } else {
                obstacle_if(has_checks)
            };
            self.differ(
                weight,
                "GPU toolkit",
                &own.toolkit.to_string(),
                &other.toolkit.to_string(),
            );
        }
    }

    fn acts(&mut self, own: &Work, other: &Work) {
        for act in &own.acts {
            let weight = match act.kind {
                Kind::Aid if other.acts.contains(act) => continue,
                _ if other.acts.contains(act) => {
                    self.same_text("a step that ", &act.what);
                    continue;
                }
                Kind::Toolchain => Weight::Purpose,
                kind => obstacle_if(kind != Kind::Aid),
            };
            self.add(
                weight,
                format!("only here: it {}", shorten(act.what.shown(), 120)),
            );
        }
        for act in other.acts.difference(&own.acts) {
            let what = shorten(act.what.shown(), 120);
            match act.kind {
                Kind::Check | Kind::Delivery => self.add(Weight::Extra, what),
                Kind::Toolchain => self.add(Weight::Purpose, format!("only there: it {what}")),
                kind => self.add(
                    obstacle_if(kind == Kind::Change),
                    format!("only there: it {what}"),
                ),
            }
        }
        for gap in own
            .gaps
            .union(&other.gaps)
            .filter(|gap| gap.kind == GapKind::NotUnderstood)
        {
            if !self.are_copies {
                self.add(
                    Weight::Obstacle,
                    format!("not understood: {}, at {}", gap.what, gap.at),
                );
            }
        }
    }

    fn conditions(&mut self, here: &Conditions, there: &Conditions) {
        for condition in there.difference(here) {
            // Two different conditions on the repository may exclude each other, and `!=` selects forks.
            let keeps_to_home = is_about_the_repository(condition)
                && (!condition.contains("!=") || condition.contains(".fork"));
            let is_harmless = keeps_to_home && !here.iter().any(|own| is_about_the_repository(own));
            self.add(
                obstacle_if(!is_harmless),
                format!("it runs there only if {condition}"),
            );
        }
    }
}

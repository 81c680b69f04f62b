//! What differs between two builds in their cells. "Here" is the job that might go, and "there" its cover.

use std::collections::BTreeSet;

use Weight::{Extra, Obstacle, Purpose, Remark};
use kernfit_report::words::{list, shorten};
use lazy_regex::regex;

use super::nearest::Placed;
use crate::{
    actions::job::{Conditions, is_about_the_repository},
    builds::{
        model::{ALL, Build, Work},
        options::{Role, role, switch},
    },
    platform::is_hosted,
    text::Text,
    trace::{Gap, GapKind, Kind},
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
    if holds { Obstacle } else { Remark }
}

fn option_in_words(build: &Build, name: &str) -> String {
    let given = build.options.get(name).map(Text::shown);
    match (given, build.default_of(name)) {
        (Some(value), _) if value.is_empty() || value == name => "given".to_owned(),
        (Some(value), _) => value.to_owned(),
        (None, Some(default)) if !default.is_empty() => format!("{default} (the default)"),
        (None, _) => "not set".to_owned(),
    }
}

impl Differences {
    /// `None` if the two are builds of different things.
    pub fn between(here: &Placed, there: &Placed) -> Option<Self> {
        let (own, other) = (&here.cell.work, &there.cell.work);
        let are_copies = own.fingerprint == other.fingerprint && !own.uses_other_jobs;
        let found = BTreeSet::new();
        let mut all = Self { found, are_copies };
        all.options(here.build, there.build);
        (all.obstacles() <= MOST_OPTIONS).then_some(())?;
        all.results(here.build, there.build);
        all.machines(here, there);
        all.acts(own, other);
        all.conditions(&here.cell.conditions, &there.cell.conditions);
        Some(all)
    }

    /// Adds a sentence, without its middle if it is long.
    pub fn add(&mut self, weight: Weight, sentence: impl AsRef<str>) {
        self.found.insert((weight, shorten(sentence.as_ref(), 240)));
    }

    /// How many rule a cover out.
    pub fn obstacles(&self) -> usize {
        self.found.range(..(Remark, String::new())).count()
    }

    fn differ(&mut self, weight: Weight, what: &str, sides: [impl ToString; 2]) {
        let [here, there] = sides.map(|side| shorten(&side.to_string(), 90));
        self.add(weight, format!("{what}: {here} here, {there} there"));
    }

    /// Equal text proves nothing where it has a hole that each job fills for itself.
    fn same_text(&mut self, what: &str, text: &Text) {
        if !self.are_copies && !text.is_same_in_every_job() {
            let sentence = format!("both have {what}{text}, which is known only when they run");
            self.add(Obstacle, sentence);
        }
    }

    fn options(&mut self, own: &Build, other: &Build) {
        let has_targets = own.targets.are_complete()
            && !other.targets.may_have_more
            && own.targets.sure.is_subset(&other.targets.sure);
        for name in BTreeSet::from_iter(own.options.keys().chain(other.options.keys())) {
            let [here, there] = [own, other].map(|build| build.value_of(name));
            if here == there && here.iter().all(Text::is_same_in_every_job) {
                continue;
            }
            let values = || here.iter().chain(&there).map(Text::shown);
            let roles: Vec<_> = values().map(|value| role(name, value)).collect();
            let weight = match (roles[0], &here) {
                (Role::None, _) => continue,
                (_, Some(value)) if here == there => {
                    self.same_text(&format!("{name}="), value);
                    continue;
                }
                (Role::Targets, _) if has_targets => continue,
                _ if roles.contains(&Role::Purpose) => Purpose,
                (Role::Tests, _) if values().map(switch).eq([Some(false), Some(true)]) => Remark,
                (Role::SetUp, _) if here.is_none() || !name.starts_with('$') => Remark,
                _ => Obstacle,
            };
            let sides = [own, other].map(|build| option_in_words(build, name));
            self.differ(weight, name, sides);
        }
    }

    fn results(&mut self, own: &Build, other: &Build) {
        let builds_all = other.products.contains(ALL) && own.tool == "cmake";
        for product in own.products.difference(&other.products) {
            if !(builds_all && own.project.default_targets.contains(product)) {
                self.add(Obstacle, format!("only here: it builds `{product}`"));
            }
        }
        for product in other.products.difference(&own.products) {
            self.add(Extra, format!("builds `{product}`"));
        }
        let more = &other.targets.sure - &own.targets.sure;
        if !more.is_empty() && !own.targets.may_have_more {
            self.add(Extra, format!("builds for {}", list(more)));
        }
        for test in &own.tests {
            let all = test.map(|known| {
                regex!(r" -(R|E|L|LE)=[^\s`]+")
                    .replace_all(known, "")
                    .into_owned()
            });
            if other.tests.contains(test) {
                self.same_text("the test ", test);
            } else if !(all.shown().contains("ctest") && other.tests.contains(&all)) {
                self.add(Obstacle, format!("only here: it runs {test}"));
            }
        }
        for test in other.tests.difference(&own.tests) {
            self.add(Extra, format!("runs {test}"));
        }
        let (own, other) = (&own.command, &other.command);
        if own.may_fail != other.may_fail {
            self.add(Obstacle, "a failed build fails only one of the two jobs");
        }
        if (own.is_conditional || other.is_conditional) && !self.are_copies {
            self.add(Obstacle, "whether a build is made is known only in a run");
        }
    }

    /// A job that names its machine is there for that machine. So is one that tests on what it gets.
    fn machines(&mut self, here: &Placed, there: &Placed) {
        let (own, other, has_checks) = (here.build, there.build, here.cell.work.has_checks());
        let runners @ [runner, other_runner] = [here, there].map(|side| &side.cell.work.runner);
        let [labels, other_labels] = runners.map(|own| BTreeSet::from_iter(own.words(", ")));
        if labels == other_labels {
            self.same_text("the runner ", runner);
        } else {
            let is_general = match is_hosted(other_runner) {
                true => own.image().is_some() || runner.shown().contains("latest"),
                false => !has_checks,
            };
            let weight = obstacle_if(!is_hosted(runner) || !is_general);
            self.differ(weight, "runner", runners);
        }
        if own.image() != other.image() {
            let images = [own, other].map(|build| build.image().map_or("none", Text::shown));
            let names_a_compiler = Kind::Aid.unless_toolchain(images[1]) == Kind::Toolchain;
            let weight = obstacle_if(own.image().is_some() || has_checks || names_a_compiler);
            self.differ(weight, "container image", images);
        } else if let Some(image) = own.image() {
            self.same_text("the container image ", image);
        }
        let devices = [own, other].map(|build| build.command.site.devices.shown().trim());
        if devices[0] != devices[1] {
            let weight = obstacle_if(own.image().is_some() || has_checks);
            let sides = devices.map(|own| if own.is_empty() { "none" } else { own });
            self.differ(weight, "container options", sides);
        }
        if own.toolkit != other.toolkit {
            let vendor = own.toolkit.vendor;
            let weight = vendor.map_or(obstacle_if(has_checks), |_| Purpose);
            self.differ(weight, "GPU toolkit", [own.toolkit, other.toolkit]);
        }
    }

    fn acts(&mut self, own: &Work, other: &Work) {
        for act in &own.acts {
            let sentence = || format!("only here: it {}", act.what);
            match (act.kind, other.acts.contains(act)) {
                (Kind::Aid, true) => {}
                (_, true) => self.same_text("a step that ", &act.what),
                (Kind::Toolchain, _) => self.add(Purpose, sentence()),
                (kind, _) => self.add(obstacle_if(kind != Kind::Aid), sentence()),
            }
        }
        for act in other.acts.difference(&own.acts) {
            let sentence = format!("only there: it {}", act.what);
            match act.kind {
                Kind::Check | Kind::Guard | Kind::Delivery => self.add(Extra, act.what.shown()),
                Kind::Toolchain => self.add(Purpose, sentence),
                // A job may be there to test without an optional package, or with the latest.
                Kind::Package => self.add(obstacle_if(own.has_checks()), sentence),
                kind => self.add(obstacle_if(kind == Kind::Change), sentence),
            }
        }
        for Gap { kind, what, at } in own.gaps.union(&other.gaps) {
            if *kind == GapKind::NotUnderstood && !self.are_copies {
                self.add(Obstacle, format!("not understood: {what}, at {at}"));
            }
        }
    }

    fn conditions(&mut self, here: &Conditions, there: &Conditions) {
        // Two different conditions on the repository may exclude each other.
        let runs_anywhere = !here.iter().any(|own| is_about_the_repository(own));
        for condition in there.difference(here) {
            let selects_forks = condition.contains("!=") && !condition.contains(".fork");
            let is_harmless = runs_anywhere && is_about_the_repository(condition) && !selects_forks;
            let sentence = format!("it runs there only if {condition}");
            self.add(obstacle_if(!is_harmless), sentence);
        }
    }
}

//! What a runner builds, and what else it does.

use std::{collections::BTreeSet, fmt, sync::Arc};

use kernfit_report::words::{shorten, some_of};

use super::{
    options::{Role, has_bearing, role, selects, switch},
    project::Project,
};
use crate::{
    arguments::spelt,
    names::mentions,
    target_lists::{Sighting, Targets},
    text::{Text, hash},
    toolkit::Toolkit,
    trace::{Act, Command, Gap, GapKind, Kind, Variables},
};

/// The product of a build that names none.
pub const ALL: &str = "all";

/// One configuration of one source folder.
#[derive(Clone, Debug)]
pub struct Build {
    /// `cmake`, `make`, `python`, or the name of another program, action or workflow.
    pub tool: String,
    /// A folder of the repository; `.` for its root.
    pub source: String,
    /// Variables of the environment are among them, as `$NAME`.
    pub options: Variables,
    /// Empty where it is only configured.
    pub products: BTreeSet<String>,
    pub toolkit: Toolkit,
    pub targets: Targets,
    pub tests: BTreeSet<Text>,
    /// What the tool compiles is not seen, only how it is called.
    pub is_opaque: bool,
    /// The command that starts it.
    pub command: Command,
    pub project: Arc<Project>,
}

/// All that one runner does.
#[derive(Clone, Debug, Default)]
pub struct Work {
    pub runner: Text,
    pub builds: Vec<Build>,
    pub acts: BTreeSet<Act>,
    pub gaps: BTreeSet<Gap>,
    /// The lists that its builds get, or else those that it sets.
    pub lists: Vec<Sighting>,
    pub uploads: Vec<Text>,
    pub downloads: Vec<Text>,
    /// A hash of the runner and all steps, with their expressions filled in.
    pub fingerprint: u64,
    /// Its steps use a value from another job, so equal steps need not do the same.
    pub uses_other_jobs: bool,
}

impl Work {
    /// Whether it runs a test, or a program that may be one.
    pub fn has_checks(&self) -> bool {
        self.acts.iter().any(|act| act.kind == Kind::Check)
            || self.builds.iter().any(|build| !build.tests.is_empty())
    }

    /// Whether it may build for targets that were not seen.
    pub fn may_hide_a_build(&self) -> bool {
        self.gaps.iter().any(|gap| gap.kind != GapKind::SetUp)
            || self.builds.iter().any(|build| build.is_opaque)
    }
}

impl Build {
    /// The image of the container that it is made in.
    pub fn image(&self) -> Option<&Text> {
        self.command.site.image.as_ref()
    }

    /// Whether CMake's generator takes the configuration at build time.
    pub fn has_many_configurations(&self) -> bool {
        match self.options.get("CMAKE_GENERATOR") {
            Some(generator) => mentions(generator.shown(), "Visual Xcode Multi"),
            None => self.command.platform.system == "Windows",
        }
    }

    /// What an option is when it is not given, by the project's files or else by the tool's manual.
    pub fn default_of(&self, name: &str) -> Option<&str> {
        let (platform, is_cmake) = (self.command.platform, self.tool == "cmake");
        if let Some(declared) = self.project.defaults.get(name).filter(|_| is_cmake) {
            return declared.as_deref();
        }
        let is_ubuntu = platform.system == "Linux" && self.image().is_none();
        let generator = self.options.get("CMAKE_GENERATOR").map_or("", Text::shown);
        // Before Visual Studio 2019 the default was Win32.
        let is_x64 = platform.processor == "X64" && !mentions(generator, "2015 2017");
        Some(match name {
            "BUILD_SHARED_LIBS" if is_cmake => "OFF",
            "CMAKE_GENERATOR" if platform.system != "Windows" => "Unix Makefiles",
            "CMAKE_GENERATOR_PLATFORM" if is_x64 => "x64",
            "--config" => "Debug",
            "CMAKE_C_COMPILER" | "$CC" if is_ubuntu => "gcc",
            "CMAKE_CXX_COMPILER" | "$CXX" if is_ubuntu => "g++",
            _ => return None,
        })
    }

    /// An option's value, with every spelling of CMake's truth values made one.
    pub fn value_of(&self, name: &str) -> Option<Text> {
        let given = self.options.get(name).cloned();
        let value = given.or_else(|| Some(self.default_of(name)?.into()))?;
        // Scripts compare the text of a variable, so `1` is not `ON` there.
        let truth = switch(value.shown()).filter(|_| !name.starts_with('$'));
        Some(truth.map_or(value, |is_on| if is_on { "ON" } else { "OFF" }.into()))
    }

    /// The options that bear on the result and are not at their defaults.
    pub fn choices(&self) -> impl Iterator<Item = (&String, &Text)> {
        self.options.iter().filter(|(name, value)| {
            let (value, truth) = (value.shown(), switch(value.shown()));
            let is_it = |default| default == value || truth.is_some() && switch(default) == truth;
            has_bearing(name) && !self.default_of(name).is_some_and(is_it)
        })
    }

    /// Equal for builds of the same thing in the same way, whatever their targets and tests.
    pub fn recipe(&self, with_variables: bool) -> u64 {
        let mut options = Vec::from_iter(self.choices());
        options.retain(|(name, value)| role(name, value.shown()) != Role::Targets);
        options.retain(|(name, _)| with_variables || !name.starts_with('$'));
        let machine = (self.command.platform, self.image(), self.toolkit);
        hash((&self.tool, &self.source, options, &self.products, machine))
    }
}

/// `cmake libkineto (KINETO_LIBRARY_TYPE=static)`.
impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = Vec::from_iter(&self.options);
        options.retain(|own| selects(*own) && switch(own.1.shown()) != Some(false));
        options.sort_by_key(|(name, _)| name.starts_with('$'));
        let mut parts = Vec::from_iter(self.products.iter().filter(|name| *name != ALL).cloned());
        parts.extend(options.iter().map(|own| shorten(spelt(*own).shown(), 50)));
        match parts.is_empty() {
            true => write!(f, "{} {}", self.tool, self.source),
            false => write!(f, "{} {} ({})", self.tool, self.source, some_of(parts, 4)),
        }
    }
}

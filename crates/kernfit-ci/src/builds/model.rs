//! What a runner builds, and what else it does.

use std::{collections::BTreeSet, sync::Arc};

use kernfit_report::{
    Place,
    words::{shorten, some_of},
};
use kernfit_target::Target;

use super::{
    options::{Role, role, switch},
    project::Project,
};
use crate::{
    arguments::spelt,
    platform::Platform,
    target_lists::Sighting,
    text::{Text, hash},
    toolkit::Toolkit,
    trace::{Act, Gap, GapKind, Variables},
};

/// The product of a build that names none.
pub const ALL: &str = "all";

/// One configuration of one source folder.
#[derive(Clone, Debug, Default)]
pub struct Build {
    /// `cmake`, `make`, `python`, or the name of another program, action or workflow.
    pub tool: String,
    /// A folder of the repository; empty for its root.
    pub source: String,
    /// Variables of the environment are among them, as `$NAME`.
    pub options: Variables,
    /// Empty where it is only configured.
    pub products: BTreeSet<String>,
    pub platform: Platform,
    pub image: Option<Text>,
    pub toolkit: Toolkit,
    /// Empty where it has its default targets; `None` where a list could not be read.
    pub targets: Option<BTreeSet<Target>>,
    pub tests: BTreeSet<Text>,
    pub is_conditional: bool,
    pub may_fail: bool,
    /// What the tool compiles is not seen, only how it is called.
    pub is_opaque: bool,
    pub at: Place,
    pub step: Place,
    pub project: Arc<Project>,
}

/// All that one runner does.
#[derive(Debug, Default)]
pub struct Work {
    pub runner: Text,
    pub builds: Vec<Build>,
    pub acts: BTreeSet<Act>,
    pub gaps: BTreeSet<Gap>,
    /// The lists that its builds get, or else those that it sets, each with the toolkit in use.
    pub lists: Vec<(Sighting, Toolkit)>,
    pub uploads: Vec<Text>,
    pub downloads: Vec<Text>,
    /// A hash of the runner and all steps, with their expressions filled in.
    pub fingerprint: u64,
    /// Its steps use a value from another job, so equal steps need not do the same.
    pub has_outside_values: bool,
}

impl Work {
    /// Whether it may build for targets that were not seen.
    pub fn may_hide_a_build(&self) -> bool {
        self.gaps.iter().any(|gap| gap.kind != GapKind::SetUp)
            || self.builds.iter().any(|build| build.is_opaque)
    }
}

impl Build {
    /// Whether CMake's generator takes the configuration at build time.
    pub fn has_many_configurations(&self) -> bool {
        let generator = self.options.get("CMAKE_GENERATOR").map(Text::shown);
        generator.map_or(self.platform.system == Some("Windows"), |name| {
            ["Visual", "Xcode", "Multi"]
                .iter()
                .any(|word| name.contains(word))
        })
    }

    /// What an option is when it is not given, by the project's files or else by the tool's manual.
    pub fn default_of(&self, name: &str) -> Option<&str> {
        let is_ubuntu = self.platform.system == Some("Linux") && self.image.is_none();
        let generator = self.options.get("CMAKE_GENERATOR").map_or("", Text::shown);
        let declared = self
            .project
            .defaults
            .get(name)
            .filter(|_| self.tool == "cmake");
        Some(match name {
            _ if declared.is_some() => declared?.as_deref()?,
            "BUILD_SHARED_LIBS" if self.tool == "cmake" => "OFF",
            "CMAKE_GENERATOR" if self.platform.system != Some("Windows") => "Unix Makefiles",
            // Before Visual Studio 2019 the default was Win32.
            "CMAKE_GENERATOR_PLATFORM"
                if self.platform.architecture == Some("X64") && !generator.contains("201")
                    || generator.ends_with("2019") =>
            {
                "x64"
            }
            "--config" => "Debug",
            "CMAKE_C_COMPILER" | "$CC" if is_ubuntu => "gcc",
            "CMAKE_CXX_COMPILER" | "$CXX" if is_ubuntu => "g++",
            _ => return None,
        })
    }

    /// An option's value, with every spelling of CMake's truth values made one.
    pub fn value_of(&self, name: &str) -> Option<Text> {
        let value = self
            .options
            .get(name)
            .cloned()
            .or_else(|| Some(self.default_of(name)?.into()))?;
        // Scripts compare the text of a variable, so `1` is not `ON` there.
        let truth = switch(value.shown()).filter(|_| !name.starts_with('$'));
        Some(truth.map_or(value, |is_on| if is_on { "ON" } else { "OFF" }.into()))
    }

    /// The options that bear on the result and are not at their defaults.
    pub fn choices(&self) -> impl Iterator<Item = (&String, &Text)> {
        self.options.iter().filter(|(name, value)| {
            let is_default = |default: &str| {
                default == value.shown()
                    || switch(default).is_some() && switch(default) == switch(value.shown())
            };
            role(name, value.shown()) != Role::None
                && !self.default_of(name).is_some_and(is_default)
        })
    }

    /// Equal for builds of the same thing in the same way, whatever their targets and tests.
    pub fn recipe(&self) -> u64 {
        let options = self
            .choices()
            .filter(|(name, value)| role(name, value.shown()) != Role::Targets);
        hash((
            &self.tool,
            &self.source,
            options.collect::<Vec<_>>(),
            &self.products,
            self.platform,
            &self.image,
            self.toolkit,
        ))
    }

    /// `cmake libkineto (KINETO_LIBRARY_TYPE=static)`.
    pub fn summary(&self) -> String {
        let is_telling = |(name, value): &(&String, &Text)| {
            matches!(role(name, value.shown()), Role::Purpose | Role::Other)
                && switch(value.shown()) != Some(false)
        };
        let mut options: Vec<_> = self.options.iter().filter(is_telling).collect();
        options.sort_by_key(|(name, _)| name.starts_with('$'));
        let options = options
            .into_iter()
            .map(|(name, value)| shorten(spelt(name, value).shown(), 50));
        let parts: Vec<_> = self
            .products
            .iter()
            .filter(|product| *product != ALL)
            .cloned()
            .chain(options)
            .collect();
        let source = if self.source.is_empty() {
            "."
        } else {
            &self.source
        };
        match parts.is_empty() {
            true => format!("{} {source}", self.tool),
            false => format!("{} {source} ({})", self.tool, some_of(parts, 4)),
        }
    }
}

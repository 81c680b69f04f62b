//! What one runner is seen to do. The shell and the steps report it, and `builds` reads it.

use std::{collections::BTreeMap, sync::Arc};

use kernfit_archive::normalise;
use kernfit_report::Place;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{names::has_word, platform::Platform, text::Text};

/// Where a runner checks the repository out.
pub const WORKSPACE: &str = "/github/workspace";
const TOOLCHAINS: &str = "gcc g gfortran clang llvm mingw msys cygwin icx icpx icc dpcpp nvhpc xcode emsdk ndk zig rust \
    toolchain toolset devtoolset compiler setvars vcvars vcvarsall asan tsan ubsan libasan libtsan valgrind";

/// Variables, or a build's options, by name.
pub type Variables = BTreeMap<String, Text>;

/// `path` as seen from `folder`. One that starts with a hole or a drive is taken to be absolute.
pub fn join(folder: &str, path: &Text) -> String {
    let has_drive = path.start().get(1..2) == Some(":");
    let is_absolute = has_drive || path.is_opaque() || path.start().starts_with(['/', '~']);
    let folder = if is_absolute { "" } else { folder };
    format!("/{}", normalise(&format!("{folder}/{path}")))
}

/// The first line of one of the repository's files.
pub fn start_of(file: &str) -> Place {
    let file = file.into();
    Place { file, line: 1 }
}

/// What follows `folder` in `path`, if `path` is that folder or lies in it.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'));
    rest.filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The runner, or a container on it.
#[derive(Clone, Debug, Default, Hash)]
pub struct Site {
    pub image: Option<Text>,
    /// The container's options, among them those that give it its GPUs.
    pub devices: Text,
    /// Paths here, each with the repository's path that it shows. `None` for another repository.
    pub mounts: Vec<(String, Option<String>)>,
}

impl Site {
    /// The repository's path for an absolute path here.
    pub fn locate(&self, path: &str) -> Option<String> {
        let mounts = self.mounts.iter().rev();
        let holders = mounts.filter_map(|(here, source)| Some((below(here, path)?, source)));
        let (rest, source) = holders.min_by_key(|(rest, _)| rest.len())?;
        Some(normalise(&format!("{}/{rest}", source.as_ref()?)))
    }

    /// Shows `outside`, a path of `host`, at `inside`.
    pub fn mount(&mut self, host: &Self, outside: &str, inside: &str) {
        self.mounts.push((inside.to_owned(), host.locate(outside)));
        for (path, source) in &host.mounts {
            if let Some(rest) = below(outside, path) {
                let nested = format!("{}{rest}", inside.trim_end_matches('/'));
                self.mounts.push((nested, source.clone()));
            }
        }
    }
}

/// A program that was started, with its words expanded.
#[derive(Clone, Debug)]
pub struct Command {
    pub words: Vec<Text>,
    pub input: Option<Text>,
    /// What the workflow and its scripts exported.
    pub variables: Variables,
    pub folder: String,
    pub site: Arc<Site>,
    pub platform: Platform,
    /// It stands under a condition that the files do not decide.
    pub is_conditional: bool,
    /// Its failure would not fail the run.
    pub may_fail: bool,
    pub at: Place,
    /// The workflow's step that led to it.
    pub step: Place,
}

impl Command {
    /// The repository's path for a path on its command line.
    pub fn locate(&self, path: &Text) -> Option<String> {
        self.site.locate(&join(&self.folder, path))
    }

    /// A path's name wherever the repository is checked out or mounted: relative if it lies in it.
    pub fn name_of(&self, path: &Text) -> String {
        let path = join(&self.folder, path);
        self.site.locate(&path).unwrap_or(path)
    }
}

/// What an act amounts to, which decides how much it weighs when only one of two jobs does it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// It serves the job, and is no one's purpose.
    Aid,
    /// An action or a script that is not followed prepares the machine.
    SetUp,
    /// A dependency is installed.
    Package,
    /// A compiler is installed or chosen.
    Toolchain,
    /// A file is copied, edited or removed.
    Change,
    /// A program that is not known. Before a build it counts as a change.
    Check,
    /// A condition that only a run decides, and on which it may stop.
    Guard,
    /// Something leaves the job.
    Delivery,
}

impl Kind {
    /// For set-up of which only the name is seen: a toolchain if it names one, and else `self`.
    pub fn unless_toolchain(self, name: &str) -> Self {
        let is_one = has_word(name, TOOLCHAINS);
        if is_one { Self::Toolchain } else { self }
    }
}

/// Something that a job does beside building.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Act {
    pub kind: Kind,
    /// Follows "it", as in "it installs ninja".
    pub what: Text,
}

/// Why a step was not followed matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GapKind {
    /// Shell that kernfit does not interpret. Its job covers, and is covered by, only an exact copy.
    NotUnderstood,
    /// It could hold a build, and equals only the same command or call.
    MayBuild,
    /// It prepares the machine, and may change what a build finds.
    SetUp,
}

/// Something that could not be followed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub struct Gap {
    pub kind: GapKind,
    pub what: String,
    pub at: Place,
}

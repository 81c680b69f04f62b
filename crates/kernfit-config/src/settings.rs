//! What a configuration says, once it has been read and checked.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use kernfit_target::{
    Gpu, Target, Toolkits, Vendor, Version,
    list::{self, Dialect, ListError, TargetList},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Pattern;

/// The name of a file that holds only kernfit's settings.
pub const FILE_NAME: &str = "kernfit.toml";

/// A project's settings. The default is that of a project without a file.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The file that it was read from.
    pub path: Option<PathBuf>,
    /// In the file's order.
    pub fleet: Vec<Gpu>,
    /// What is built, and by which toolkit.
    pub build: Build,
    /// The parts of the build that support only some targets, in the file's order.
    pub components: Vec<Component>,
    /// The sizes that a release has to stay within.
    pub budget: Budget,
    /// The findings that are accepted.
    pub allowances: Vec<Allowance>,
}

impl Config {
    /// What to call it in a sentence.
    pub fn name(&self) -> String {
        let path = self.path.as_deref().unwrap_or(Path::new(FILE_NAME));
        path.display().to_string()
    }
}

/// The `[build]` table.
#[derive(Clone, Debug, Default)]
pub struct Build {
    /// As written, since flags may change the dialect and toolkit that decide its meaning.
    pub targets: Option<String>,
    /// The lists of the toolkits that have their own.
    pub targets_for: BTreeMap<(Vendor, Version), String>,
    /// Who reads the list, if that is stated.
    pub dialect: Option<Dialect>,
    /// The releases that build.
    pub toolkits: Toolkits,
    /// What a planned list aims at.
    pub prefer: Prefer,
    /// Whether a planned list gets PTX for future GPUs.
    pub ptx: bool,
}

impl Build {
    /// The stated list, read as its dialect and toolkit mean it. A stated toolkit's own comes first.
    pub fn list(&self) -> Result<Option<TargetList>, ListError> {
        let own = Vendor::ALL
            .into_iter()
            .filter_map(|vendor| self.targets_for.get(&(vendor, self.toolkits.of(vendor)?)));
        let own = own.cloned().reduce(|one, other| format!("{one} {other}"));
        let parse = |text: &String| list::parse(text, self.dialect, self.toolkits.cuda);
        own.as_ref()
            .or(self.targets.as_ref())
            .map(parse)
            .transpose()
    }

    /// The own list of one release of a vendor's toolkit, if it has one.
    pub fn list_for(&self, vendor: Vendor, release: Version) -> Option<TargetList> {
        let text = self.targets_for.get(&(vendor, release))?;
        list::parse(
            text,
            self.dialect,
            (vendor == Vendor::Nvidia).then_some(release),
        )
        .ok()
    }

    /// For a question that the stated lists have no bearing on.
    pub fn forget_lists(&mut self) {
        (self.targets, self.targets_for) = Default::default();
    }
}

/// What a list that is planned from a fleet aims at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Prefer {
    /// The fewest targets that serve every GPU natively.
    #[default]
    Size,
    /// Each GPU's own target.
    Speed,
}

/// A part of the build that supports only some targets.
#[derive(Clone, Debug, Default)]
pub struct Component {
    /// Its name in the file.
    pub name: String,
    /// `None` supports everything.
    pub supports: Option<Vec<Pattern>>,
    /// The targets that it is never built for.
    pub excludes: Vec<Pattern>,
    /// The lowest target of each vendor that it names.
    pub min_targets: Vec<Target>,
    /// The lowest releases that build it.
    pub min_toolkits: Toolkits,
    /// Wildcards for the files that it becomes.
    pub files: Vec<String>,
    /// Wildcards for the files that it is compiled from, or to.
    pub sources: Vec<String>,
}

/// A component's name as a part of a variable's name: `ck-sdpa` is `CK_SDPA`.
pub fn variable(name: &str) -> String {
    name.to_uppercase().replace(['-', '.'], "_")
}

/// The sizes that a release has to stay within.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    /// The most bytes that each input may take as it is stored.
    pub artifact: Option<u64>,
    /// The most bytes that the GPU code of all inputs may take.
    pub gpu_code: Option<u64>,
}

/// Findings that are accepted, and why.
#[derive(Clone, Debug)]
pub struct Allowance {
    /// The name of the findings' rule.
    pub rule: String,
    /// A GPU, or the name of a fleet entry.
    pub gpu: Option<String>,
    /// A wildcard for the packages that it holds in.
    pub package: Option<String>,
    /// A wildcard for the files that it holds in.
    pub file: Option<String>,
    /// Why the findings are acceptable.
    pub reason: String,
    /// Where it stands in the file.
    pub line: usize,
}

//! What was found: packages, their files, and the device code in each.

use std::collections::BTreeMap;

use kernfit_report::{Finding, rules};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{File, Package, side_files::SideFiles};

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub inputs: Vec<Input>,
    /// Those with GPU code or a compiler, and CPU-only builds of GPU software.
    pub packages: Vec<Package>,
    /// Packages without GPU code that matter to those with it: they have or link a GPU library,
    /// compile while they run, or have lost files to another.
    pub neighbours: Vec<Package>,
    pub side_files: Vec<SideFiles>,
    pub problems: Vec<Problem>,
}

impl Inventory {
    pub(crate) fn absorb(&mut self, other: Self) {
        self.inputs.extend(other.inputs);
        self.packages.extend(other.packages);
        self.neighbours.extend(other.neighbours);
        self.side_files.extend(other.side_files);
        self.problems.extend(other.problems);
    }

    /// A package goes by its file's name only where its own would be ambiguous.
    pub(crate) fn tell_namesakes_apart(&mut self) {
        let key = |it: &Package| (it.name.clone(), it.version.clone());
        let mut counts: BTreeMap<_, usize> = BTreeMap::new();
        self.all_packages()
            .for_each(|it| *counts.entry(key(it)).or_default() += 1);
        for package in self
            .packages
            .iter_mut()
            .chain(&mut self.neighbours)
            .filter(|it| counts[&key(it)] == 1)
        {
            package.artifact = None;
        }
    }

    /// The packages and their neighbours.
    pub fn all_packages(&self) -> impl Iterator<Item = &Package> + Clone {
        self.packages.iter().chain(&self.neighbours)
    }

    /// The folder or image that `package` is installed in.
    pub fn input_of(&self, package: &Package) -> Option<&Input> {
        let site = package.site.as_ref()?;
        self.inputs.iter().find(|input| input.path == site.input)
    }

    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.packages.iter().flat_map(|package| &package.files)
    }

    /// What to call the whole in a sentence.
    pub fn subject(&self) -> String {
        match (&self.inputs[..], &self.packages[..]) {
            ([input], [package]) if input.kind == InputKind::Package => package.label(),
            ([input], _) if input.kind == InputKind::Environment && input.path != "." => {
                input.path.clone()
            }
            ([input], _) => input
                .path
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .filter(|name| name.len() > 2)
                .unwrap_or(&input.path)
                .to_owned(),
            (inputs, _) => format!("the set of {} inputs", inputs.len()),
        }
    }

    pub fn problem_findings(&self) -> Vec<Finding> {
        self.problems.iter().map(Problem::finding).collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InputKind {
    #[default]
    File,
    Package,
    Archive,
    Folder,
    Environment,
    Image,
}

/// One of the paths that were given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    pub path: String,
    pub kind: InputKind,
    /// Its size as it is stored; for a folder, that of its files.
    pub bytes: u64,
    /// The platform that was taken from an image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// An image's other platforms, which were not looked at.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_platforms: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waste: Option<Waste>,
    /// Those of an image's variables that the loader or NVIDIA's container runtime reads.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
    /// The folders of `LD_LIBRARY_PATH`, in the image or on this machine.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub library_path: Vec<String>,
    /// The folders of `ld.so.conf` there, and the loader's default ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub system_folders: Vec<String>,
    /// Whether the libraries that it would take from this machine have been added.
    #[serde(skip)]
    pub includes_machine: bool,
}

/// The files of an image that a later layer deletes or replaces. They are still downloaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Waste {
    pub files: usize,
    pub bytes: u64,
    pub gpu_bytes: u64,
    /// The largest few, with their sizes.
    pub largest: Vec<(String, u64)>,
}

/// Something that could not be read.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub path: String,
    pub member: Option<String>,
    pub cause: String,
}

impl Problem {
    fn finding(&self) -> Finding {
        let place = self.member.as_ref().map_or_else(
            || self.path.clone(),
            |member| format!("{}, member {member}", self.path),
        );
        let fix = "Check the path, or download or build the file again. No answer about it can be trusted until it reads.";
        Finding::new(
            rules::UNREADABLE_INPUT,
            format!("{place}: {}", self.cause),
            fix,
        )
        .in_file(&self.path)
    }
}

//! What was found: packages, their files, and the device code in each.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::is_separator,
};

use itertools::Itertools;
use kernfit_report::{Finding, Severity, rules};
use kernfit_target::{Vendor, statements::Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{file::File, package::Package, preloads::Preload, requirement::canonical};

/// The facts about some inputs, which every verdict is made from.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// What was given to be read.
    pub inputs: Vec<Input>,
    /// Those with GPU code or a compiler, and those that were named by themselves.
    pub packages: Vec<Package>,
    /// All the other packages, and the libraries that belong to none.
    pub neighbours: Vec<Package>,
    /// The folders of files that ROCm's libraries load for each GPU.
    pub side_files: Vec<SideFiles>,
    /// What could not be read. With any, the rest may be incomplete.
    pub problems: Vec<Problem>,
}

impl Inventory {
    /// That of an input of which nothing could be read.
    pub fn unreadable(path: &str, cause: impl ToString) -> Self {
        let path = path.to_owned();
        Self {
            inputs: vec![Input {
                path: path.clone(),
                ..Input::default()
            }],
            problems: vec![Problem {
                path,
                member: None,
                cause: cause.to_string(),
                fix: None,
            }],
            ..Self::default()
        }
    }

    /// Says what to do about each of its problems.
    #[must_use]
    pub fn with_fix(mut self, fix: &str) -> Self {
        for problem in &mut self.problems {
            problem.fix = Some(fix.to_owned());
        }
        self
    }

    /// Adds `package` to its packages or to their neighbours.
    pub fn add(&mut self, package: Package, was_named: bool) {
        match was_named || package.has_code_or_compilers() {
            true => self.packages.push(package),
            false => self.neighbours.push(package),
        }
    }

    /// Adds the packages of `wheel` as `like` is installed, with their files below `folder`.
    pub fn install(&mut self, wheel: Self, folder: &str, like: &Package) {
        let place = |path: &mut String| {
            if !path.starts_with('/') {
                *path = crate::paths::normalise(&format!("{folder}/{path}"));
            }
        };
        for mut package in wheel.packages.into_iter().chain(wheel.neighbours) {
            (package.site, package.python, package.artifact) =
                (like.site.clone(), like.python.clone(), None);
            package
                .files
                .iter_mut()
                .for_each(|file| place(&mut file.relative));
            package
                .compilers
                .iter_mut()
                .for_each(|compiler| place(&mut compiler.file));
            for binary in &mut package.binaries {
                let folders = binary
                    .links
                    .rpath
                    .iter_mut()
                    .chain(&mut binary.links.runpath);
                folders
                    .chain(&mut binary.aliases)
                    .chain([&mut binary.path])
                    .for_each(place);
            }
            self.add(package, false);
        }
        for mut files in wheel.side_files {
            place(&mut files.folder);
            self.side_files.push(files);
        }
    }

    /// Takes out the packages that are `meant`, with their side files.
    pub fn uninstall(&mut self, meant: impl Fn(&Package) -> bool) {
        let gone = self
            .packages
            .extract_if(.., |one| meant(one))
            .chain(self.neighbours.extract_if(.., |one| meant(one)));
        for package in gone {
            self.side_files.retain(|files| !files.is_of(&package));
        }
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.inputs.extend(other.inputs);
        self.packages.extend(other.packages);
        self.neighbours.extend(other.neighbours);
        self.side_files.extend(other.side_files);
        self.problems.extend(other.problems);
    }

    /// A package goes by its file's name only where its own would be ambiguous.
    pub(crate) fn tell_namesakes_apart(&mut self) {
        let key = |package: &Package| (package.name.clone(), package.version.clone());
        let counts = self.all_packages().map(key).counts();
        for package in self.all_packages_mut() {
            if counts[&key(package)] == 1 {
                package.artifact = None;
            }
        }
    }

    /// The packages and their neighbours.
    pub fn all_packages(&self) -> impl Iterator<Item = &Package> + Clone {
        self.packages.iter().chain(&self.neighbours)
    }

    /// The same, to change them.
    pub fn all_packages_mut(&mut self) -> impl Iterator<Item = &mut Package> {
        self.packages.iter_mut().chain(&mut self.neighbours)
    }

    /// The files with GPU code, of all packages.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.packages.iter().flat_map(|package| &package.files)
    }

    /// Whether any of its packages holds `vendor`'s code.
    pub fn has_code_for(&self, vendor: Vendor) -> bool {
        self.packages
            .iter()
            .any(|package| package.has_code_for(vendor))
    }

    /// What to call the whole in a sentence.
    pub fn subject(&self) -> String {
        match (&self.inputs[..], &self.packages[..]) {
            ([input], [package]) if input.kind == InputKind::Package => package.label(),
            ([input], _) if input.kind == InputKind::Environment && input.path != "." => {
                input.path.clone()
            }
            ([input], _) => {
                let mut parts = input.path.rsplit(is_separator);
                let name = parts
                    .find(|part| !part.is_empty())
                    .filter(|name| name.len() > 2);
                name.unwrap_or(&input.path).to_owned()
            }
            // The folders of one Python, of which the first is its environment.
            ([first, ..], _) if first.kind == InputKind::Environment && !first.is_requested => {
                first.path.clone()
            }
            (inputs, _) => format!("the set of {} inputs", inputs.len()),
        }
    }

    /// What could not be read, and what was not.
    pub fn problem_findings(&self) -> Vec<Finding> {
        let mut findings = Vec::from_iter(self.problems.iter().map(Problem::finding));
        for Input { path, not_read, .. } in &self.inputs {
            findings.extend(not_read.iter().map(|package| package.finding(path)));
        }
        findings
    }
}

/// What an input turned out to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InputKind {
    /// One library, program, object or file of GPU code.
    #[default]
    File,
    /// A wheel, a conda or Debian package, or a static library.
    Package,
    /// Any other archive, with no package installed in it.
    Archive,
    /// A folder with no package installed in it.
    Folder,
    /// Installed packages, or those that a set of requirements would install.
    Environment,
    /// A container image.
    Image,
}

/// One of the paths that were given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    /// Its path, address or requirements, without any login.
    pub path: String,
    /// What it turned out to be.
    pub kind: InputKind,
    /// Its size as it is stored; for a folder, that of its files.
    pub bytes: u64,
    /// Where many images are read together, the names of all that have these very contents.
    #[serde(skip)]
    pub images: Vec<String>,
    /// The platform that was taken from an image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// An image's other platforms, which were not looked at.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_platforms: Vec<String>,
    /// What a container image's later layers hide.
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
    /// Where an image's /usr/local/cuda/compat leads, which is where NVIDIA's container toolkit looks for a newer `libcuda`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compat_folder: Option<String>,
    /// The tools for building code that an image or an environment has. Earlier releases did not save them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<BTreeSet<Tool>>,
    /// The libraries that an environment loads for its packages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub preloads: Vec<Preload>,
    /// The packages of a resolved set that have no wheel to read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_read: Vec<NotRead>,
    /// Whether it is what requirements resolved to, which is one stack with the wheels named beside them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_requested: bool,
    /// Whether it is an environment that an installer would make, and that is in no folder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_resolved: bool,
}

impl Input {
    /// The folder that Apptainer mounts the driver's libraries in, and puts last on `LD_LIBRARY_PATH`.
    pub const APPTAINERS_LIBRARIES: &str = ".singularity.d/libs";
}

/// The software whose layout a folder of side files has.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum System {
    /// The matrix kernels of rocBLAS, hipBLASLt and hipSPARSELt.
    Tensile,
    /// The attention kernels that PyTorch uses.
    Aotriton,
    /// MIOpen's databases of tuned kernels.
    Miopen,
}

/// One folder of side files, and the GPUs that it has files for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SideFiles {
    /// Whose layout it has.
    pub system: System,
    /// The library that loads them, in lower case and without `lib`: `rocblas`.
    pub library: String,
    /// Its path from the root of the input.
    pub folder: String,
    /// Processors as the file names spell them: `gfx942`, `gfx11-generic`, or AOTriton's `gfx11xx`.
    /// `any` stands for one file that holds all that the library was built for.
    pub processors: BTreeSet<String>,
    /// The names of the packages that bring its files.
    pub packages: BTreeSet<String>,
}

impl SideFiles {
    /// What stands for a merged `TensileLibrary.dat` among the processors.
    pub const ANY: &str = "any";

    /// Whether `package` brings these files.
    pub fn is_of(&self, package: &Package) -> bool {
        self.packages.contains(&package.name)
            || package.name.strip_suffix('/') == Some(&self.folder)
    }
}

/// A package that an installer would build from source, which kernfit never does, or take from an index that does not answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NotRead {
    /// Its name, with its version where that is known.
    pub package: String,
    /// A clause such as "it has no wheel".
    pub cause: String,
    /// Whether it is the project that the requirements are for.
    pub is_the_project: bool,
    /// Whether it is on an index that could not be reached.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_out_of_reach: bool,
}

impl NotRead {
    /// What to do about an index that could not be reached.
    pub const NETWORK_FIX: &str =
        "Check the address of that index and the connection, and try again.";

    fn finding(&self, path: &str) -> Finding {
        let message = format!(
            "{} was not read, because {}. The answer is about the other packages of {path}.",
            self.package, self.cause
        );
        let fix = format!(
            "Build or install it, and check the result. If it has no GPU code, add --skip {}.",
            canonical(&self.package)
        );
        match self.is_the_project {
            true => Finding::new(
                rules::PACKAGE_NOT_READ,
                message,
                "If it has GPU code of its own, build it and check the result.",
            )
            .with_severity(Severity::Note),
            false if self.is_out_of_reach => {
                Finding::new(rules::PACKAGE_NOT_READ, message, Self::NETWORK_FIX)
            }
            false => Finding::new(rules::PACKAGE_NOT_READ, message, fix),
        }
        .in_file(path)
    }
}

/// The files of an image that a later layer deletes or replaces. They are still downloaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Waste {
    /// How many they are.
    pub files: usize,
    /// Their size, unpacked.
    pub bytes: u64,
    /// The part of that which is GPU code.
    pub gpu_bytes: u64,
    /// The largest few, with their sizes.
    pub largest: Vec<(String, u64)>,
}

/// Something that could not be read.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// The file on disk, or the address.
    pub path: String,
    /// The path inside that package or container image.
    pub member: Option<String>,
    /// A clause that says what is wrong.
    pub cause: String,
    /// What to do about it, where getting the file again would not help.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Problem {
    fn finding(&self) -> Finding {
        let place = self.member.as_ref().map_or_else(
            || self.path.clone(),
            |member| format!("{}, member {member}", self.path),
        );
        let fix = self
            .fix
            .as_deref()
            .unwrap_or("Check the path and its permissions, or download or build the file again.");
        Finding::new(
            rules::UNREADABLE_INPUT,
            format!("{place}: {}", self.cause),
            fix,
        )
        .in_file(&self.path)
    }
}

//! What `find` is asked.

use itertools::Itertools;
use kernfit_catalogue as catalogue;
use kernfit_check::Installer;
use kernfit_model::{Inventory, Requirement, marker::Conditions};
use kernfit_report::secrets::without_secrets;
use kernfit_target::{Gpu, statements};

use crate::Error;

/// Some packages, and the GPUs and the Python that they have to work with.
#[derive(Clone, Debug)]
pub struct Question {
    /// The earlier ones have the first claim to be new.
    pub(crate) wanted: Vec<Requirement>,
    pub(crate) gpus: Vec<Gpu>,
    /// Such as `3.12`. `None` where any will do.
    pub(crate) python: Option<String>,
    /// `linux` or `windows` on x86-64, or `arm-linux`, which are those that the tables describe.
    pub(crate) system: Option<&'static str>,
    /// The program that the command is written for.
    pub installer: Installer,
    /// Whether a vendor's own index is asked first.
    pub prefers_vendor_index: bool,
    /// Whether a document shows every release that was passed over.
    pub all: bool,
}

/// A package of an index, as people type it.
pub fn requirement(text: &str) -> Result<Requirement, Error> {
    let wanted = Requirement::of_argument(text.trim()).ok();
    wanted.filter(|wanted| wanted.address.is_none() && wanted.marker.is_none()).ok_or_else(|| {
        Error::Usage(format!(
            "`{}` is not a requirement. Give a package's name, with its versions if they matter, such as torch or 'torch<2.8'",
            without_secrets(text)
        ))
    })
}

impl Question {
    /// For the Python and the platform of `target`.
    pub fn new(
        requirements: &[String],
        gpus: &[Gpu],
        target: &kernfit_packaging::Target,
    ) -> Result<Self, Error> {
        let platform = target.platform();
        let system = match platform.split_once('-') {
            Some(("x86_64", rest)) if rest.starts_with("manylinux") => Some("linux"),
            Some(("aarch64", rest)) if rest.starts_with("manylinux") => Some("arm-linux"),
            Some(("x86_64", rest)) if rest.contains("windows") => Some("windows"),
            _ => None,
        };
        let wanted = requirements.iter().map(|text| requirement(text));
        let mut question = Self::about(wanted.collect::<Result<_, _>>()?, gpus, system);
        question.python = Some(target.python_release());
        Ok(question)
    }

    pub(crate) fn about(
        wanted: Vec<Requirement>,
        gpus: &[Gpu],
        system: Option<&'static str>,
    ) -> Self {
        // A set that is not installed yet cannot be held against this machine's libraries.
        let elsewhere = |gpu: &Gpu| Gpu {
            is_local: false,
            has_saved_host: false,
            ..gpu.clone().mended()
        };
        Self {
            wanted,
            gpus: gpus.iter().map(elsewhere).collect(),
            python: None,
            system,
            installer: Installer::default(),
            prefers_vendor_index: false,
            all: false,
        }
    }

    /// For the Python and the system that the files of `inventory` show, unless a `platform` is named.
    pub fn of_stack(
        inventory: &Inventory,
        pins: &[Requirement],
        gpus: &[Gpu],
        platform: Option<&str>,
    ) -> Self {
        let binary = inventory
            .all_packages()
            .flat_map(|one| &one.binaries)
            .next();
        let system = match (platform, binary.map(|one| (&*one.format, &*one.machine))) {
            (Some("linux"), _) | (_, Some(("elf", "x86_64"))) | (None, None) => Some("linux"),
            (Some("windows"), _) | (_, Some(("pe", "x86_64"))) => Some("windows"),
            (Some("linux/arm64"), _) | (_, Some(("elf", "aarch64"))) => Some("arm-linux"),
            _ => None,
        };
        Self {
            // No package mends a driver.
            gpus: gpus.iter().cloned().map(Gpu::mended).collect(),
            python: inventory.all_packages().find_map(|one| one.python.clone()),
            ..Self::about(pins.to_vec(), gpus, system)
        }
    }

    /// What markers are held against.
    pub(crate) fn conditions(&self) -> Conditions {
        let (system, machine) = match self.system {
            Some("windows") => ("Windows", "AMD64"),
            Some("arm-linux") => ("Linux", "aarch64"),
            _ => ("Linux", "x86_64"),
        };
        Conditions {
            python: self.python.clone(),
            system: Some(system),
            machine: Some(machine.to_owned()),
            ..Conditions::default()
        }
    }

    /// The requirement on this package, if it was named.
    pub(crate) fn wanted(&self, name: &str) -> Option<&Requirement> {
        self.wanted.iter().find(|wanted| wanted.name == name)
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.wanted.iter().map(|wanted| &*wanted.name).collect()
    }
}

/// Those of a project's requirements, and of what they bring, that the search may move: the packages that the
/// catalogue or the tables know, frameworks first. The others are only resolved with them.
pub fn movable(
    direct: &[Requirement],
    options: &kernfit_packaging::Options,
) -> Result<Vec<String>, Error> {
    let set = kernfit_packaging::Resolver::new(options)?.resolve(&[], false)?;
    let brought = set
        .iter()
        .filter(|one| one.wheel.is_some() && catalogue::covers(&one.name));
    let is_known = |one: &&Requirement| {
        !catalogue::releases(&one.name).is_empty() || !statements::about(&one.name, None).is_empty()
    };
    let known = direct
        .iter()
        .filter(is_known)
        .filter(|one| !set.is_empty() || catalogue::covers(&one.name))
        .cloned();
    let mut all: Vec<_> = known
        .chain(brought.map(|one| Requirement::any(&one.name)))
        .unique_by(|one| one.name.clone())
        .collect();
    if all.is_empty() {
        all = direct.to_vec();
    }
    all.sort_by_key(|one| statements::framework_named(&one.name).is_none());
    Ok(all.iter().map(Requirement::to_string).collect())
}

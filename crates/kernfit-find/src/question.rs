//! What `find` is asked.

use kernfit_target::Gpu;

use crate::{Error, Installer, wanted::Wanted};

/// Some packages, and the GPUs and the Python that they have to work with.
#[derive(Clone, Debug)]
pub struct Question {
    /// The earlier ones have the first claim to be new.
    pub(crate) wanted: Vec<Wanted>,
    pub(crate) gpus: Vec<Gpu>,
    /// Such as `3.12`. `None` where any will do.
    pub(crate) python: Option<String>,
    /// `linux` or `windows` on x86-64, which are those that the tables describe.
    pub(crate) system: Option<&'static str>,
    /// The program that the command is written for.
    pub installer: Installer,
    /// Whether a vendor's own index is asked first.
    pub prefers_vendor_index: bool,
    /// Whether a document shows every release that was passed over.
    pub all: bool,
}

impl Question {
    /// For the Python and the platform of `target`.
    pub fn new(
        requirements: &[String],
        gpus: &[Gpu],
        target: &kernfit_remote::Target,
    ) -> Result<Self, Error> {
        let platform = target.platform();
        let system = match platform.strip_prefix("x86_64-") {
            Some(rest) if rest.starts_with("manylinux") => Some("linux"),
            Some(rest) if rest.contains("windows") => Some("windows"),
            _ => None,
        };
        let python = target.python();
        let wanted = requirements.iter().map(|text| text.parse());
        let mut question = Self::about(wanted.collect::<Result<_, _>>()?, gpus, system);
        question.python = Some(Vec::from_iter(python.split('.').take(2)).join("."));
        Ok(question)
    }

    pub(crate) fn about(wanted: Vec<Wanted>, gpus: &[Gpu], system: Option<&'static str>) -> Self {
        // A set that is not installed yet cannot be held against this machine's libraries.
        let elsewhere = |gpu: &Gpu| Gpu {
            is_local: false,
            ..gpu.clone()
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

    /// The requirement on this package, if it was named.
    pub(crate) fn wanted(&self, name: &str) -> Option<&Wanted> {
        self.wanted.iter().find(|wanted| wanted.name == name)
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.wanted.iter().map(|wanted| &*wanted.name).collect()
    }
}

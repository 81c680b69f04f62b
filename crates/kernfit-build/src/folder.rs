//! The folder through which a build and its launchers speak: orders go down, and events come back.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use kernfit_report::{Finding, rules::Rule};
use kernfit_target::{Gpu, Target};
use serde::{Deserialize, Serialize};

use crate::{Error, about};

/// Names the folder to the launchers.
pub const VARIABLE: &str = "KERNFIT_BUILD_FOLDER";
const ORDERS: &str = "orders.json";
const EVENTS: &str = "events.json";

/// What a build is asked to do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Orders {
    /// The GPUs whose code is kept.
    #[serde(with = "by_architecture")]
    pub gpus: Vec<Gpu>,
    /// The file with the components, as an absolute path.
    pub config: Option<PathBuf>,
    /// Whether a GPU that a list leaves out gets its own target.
    pub adds_targets: bool,
    /// Whether a toolchain that cannot work is tried all the same.
    pub ignores_toolchain: bool,
    /// Whether only a sample is compiled.
    pub is_dry_run: bool,
}

mod by_architecture {
    use kernfit_target::SavedGpu;
    use serde::{Deserializer, Serializer, de::Error};

    use super::*;

    pub fn serialize<S: Serializer>(gpus: &[Gpu], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(gpus.iter().map(SavedGpu::from))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Gpu>, D::Error> {
        let gpu = |saved: SavedGpu| saved.try_into().map_err(D::Error::custom);
        Vec::deserialize(deserializer)?
            .into_iter()
            .map(gpu)
            .collect()
    }
}

/// A finding on its way from a launcher.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Said {
    pub rule: String,
    pub message: String,
    pub advice: String,
    pub command: Option<String>,
    pub gpu: Option<String>,
}

impl Said {
    pub fn finding(&self) -> Option<Finding> {
        let mut finding = Finding::new(Rule::named(&self.rule)?, &self.message, &self.advice);
        if let Some(command) = &self.command {
            finding.set_fix(self.advice.clone(), command);
        }
        finding.gpu.clone_from(&self.gpu);
        Some(finding)
    }
}

/// The CPU time of one compile.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    /// What any list of targets would take.
    pub shared: f64,
    /// What its targets took.
    pub device: f64,
}

impl Cost {
    pub fn seconds(self) -> f64 {
        self.shared + self.device
    }
}

/// One call of a GPU compiler on source files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seen {
    pub file: String,
    pub output: PathBuf,
    /// Where the compiler ran.
    pub folder: PathBuf,
    pub asked: Vec<Target>,
    pub built: Vec<Target>,
    /// `None` where a dry run passed it over, or it failed.
    pub cost: Option<Cost>,
    /// For the one file that a dry run also compiles for all its targets.
    pub full_cost: Option<Cost>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Compiled(Seen),
    /// A program or library, and a second name that outlasts an installer's temporary folder.
    Linked(PathBuf, Option<PathBuf>),
    /// A dry run left a dead link here, and moved the file that was there to the second path.
    Stubbed(PathBuf, Option<PathBuf>),
    /// The system killed the compile of this file.
    Killed(String),
    Warned(Said),
    Refused(Said),
    /// The reason, should the build fail before it compiles.
    Suspected(Said),
}

#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// That of the build above this process.
    pub fn above() -> Option<Self> {
        let folder = Self(env::var_os(VARIABLE)?.into());
        folder.0.join(ORDERS).is_file().then_some(folder)
    }

    pub fn write_orders(&self, orders: &Orders) -> Result<(), Error> {
        let write = || fs::write(self.0.join(ORDERS), serde_json::to_vec(orders)?);
        about(&self.0, write())
    }

    pub fn orders(&self) -> Result<Orders, Error> {
        let read = || Ok(serde_json::from_slice(&fs::read(self.0.join(ORDERS))?)?);
        about(&self.0, read())
    }

    /// Waits until no other launcher holds the file `name`.
    pub fn lock(&self, name: &str) -> io::Result<File> {
        let mut options = File::options();
        let file = options.read(true).append(true).create(true);
        let file = file.open(self.0.join(name))?;
        file.lock()?;
        Ok(file)
    }

    pub fn tell(&self, event: &Event) -> Result<(), Error> {
        let append = || {
            let line = serde_json::to_string(event)? + "\n";
            self.lock(EVENTS)?.write_all(line.as_bytes())
        };
        about(&self.0, append())
    }

    pub fn events(&self) -> Vec<Event> {
        let text = self.lock(EVENTS).and_then(io::read_to_string);
        let text = text.unwrap_or_default();
        text.lines().flat_map(serde_json::from_str).collect()
    }

    /// How often `name` was counted before.
    pub fn count(&self, name: &str) -> Result<u64, Error> {
        let count = || {
            let mut file = self.lock(name)?;
            let before = file.metadata()?.len();
            file.write_all(b".").map(|()| before)
        };
        about(&self.0, count())
    }

    /// Whether `name` has been counted.
    pub fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }
}

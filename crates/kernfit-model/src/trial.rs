//! What `check --try` asks of an environment's own Python, and what came of it.

use serde::{Deserialize, Serialize};

/// How to load one package. Its paths begin at the root of its input, or with a slash.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Attempt {
    /// The package's name.
    pub package: String,
    /// The modules to import, in order.
    pub modules: Vec<String>,
    /// A function to call after that, such as `onnxruntime.preload_dlls`.
    pub call: Option<String>,
    /// The files of its main code, which may be loaded only at their first use.
    pub files: Vec<String>,
    /// The libraries that its Python code is taken to load by their paths before those.
    pub fetched: Vec<String>,
    /// The names of the driver's libraries that are linked. Windows does not say that it misses one.
    pub drivers: Vec<String>,
    /// The libraries that are opened by name.
    pub openings: Vec<Opening>,
    /// Code for the driver to load, by its file and its offset in that. Only for a GPU that is there.
    pub kernels: Vec<(String, u64)>,
}

/// A library that is opened by name.
#[derive(Clone, Debug, Serialize)]
pub struct Opening {
    /// The names that are tried in turn.
    pub names: Vec<String>,
    /// The file that opens it.
    pub opener: String,
    /// Whether that is a toolkit's library, which can be loaded by itself.
    pub stands_alone: bool,
    /// Where the opener would look, for the case that it is not loaded and cannot be asked.
    pub folders: Vec<String>,
}

/// What really happened when a package was loaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trial {
    /// The package's name.
    pub package: String,
    /// `None` where this machine cannot show it.
    pub loaded: Option<bool>,
    /// What the dynamic loader or the driver said.
    pub complaints: Vec<String>,
    /// Python's exception, how its process ended, or why it was not tried.
    pub error: Option<String>,
    /// Whether it was stopped at the time limit.
    pub ran_out_of_time: bool,
}

impl Trial {
    /// The most telling of its messages.
    pub fn message(&self) -> Option<&str> {
        self.complaints
            .first()
            .or(self.error.as_ref())
            .map(String::as_str)
    }
}

//! `unused functions`: reachability over the symbols and relocations of each configuration.
//!
//! Where a reference is in doubt it is followed, so that a dead function may be missed but a
//! needed one is never called unused.

mod build;
mod classify;
mod debug;
mod debug_sections;
mod document;
mod elf;
mod error;
mod folder;
mod instance;
mod machine;
mod naming;
mod object;
mod options;
mod report;
mod still_linked;
mod version_script;

use std::path::PathBuf;

use build::Build;
pub use error::ReadError;
use kernfit_report::SCHEMA;
pub use options::{Exports, Options};
pub use report::{Configuration, Doubt, Function, FunctionsReport};
pub use version_script::{ScriptError, VersionScript};
pub use wildmatch::WildMatch;

impl FunctionsReport {
    /// Each folder is one configuration.
    pub fn new(folders: &[PathBuf], options: &Options) -> Self {
        let builds = folders.iter().map(|folder| Build::read(folder, options));
        Self::of(&Vec::from_iter(builds), options)
    }

    /// One object as a configuration of its own, with its debug information read and dropped.
    pub fn of_object(bytes: &[u8], options: &Options) -> Result<Self, ReadError> {
        let build = Build::of_bytes(bytes, options)?;
        let shapes = build.definitions.iter().map(|definition| definition.shape);
        let addresses = shapes.map(|shape| shape.address).collect();
        drop(elf::Elf::parse(bytes).map(|file| debug::read(&file, &addresses)));
        Ok(Self::of(&[build], options))
    }

    fn of(builds: &[Build], options: &Options) -> Self {
        let lists = classify::classify(builds);
        let findings = document::findings(builds, &lists, options);
        let configurations = builds.iter().map(|build| Configuration {
            path: build.name.clone(),
            objects: build.members.len(),
            linked: build.linked.clone(),
        });
        Self {
            schema: SCHEMA,
            findings,
            configurations: configurations.collect(),
            unused: lists.unused,
            sometimes_unused: lists.sometimes_unused,
            uncertain: lists.uncertain,
            all: options.all,
        }
    }
}

//! What counts as a use of a function.

use wildmatch::WildMatch;

use super::version_script::VersionScript;

/// Which functions other software may call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exports {
    /// Those that the version scripts or the linked files show; else all that are visible.
    #[default]
    Auto,
    /// Also the visible ones that the linked files do not export, as for a static library.
    Visible,
    /// None, as for a program.
    None,
}

/// The functions that count as used though nothing in a build calls them.
#[derive(Debug, Default)]
pub struct Options {
    /// Which functions other software may call.
    pub exports: Exports,
    /// The linker's version scripts, which say what is exported.
    pub scripts: Vec<VersionScript>,
    /// More roots, by mangled name, demangled name, or name without parameters.
    pub keep: Vec<WildMatch>,
    /// Whether a document shows every row.
    pub all: bool,
}

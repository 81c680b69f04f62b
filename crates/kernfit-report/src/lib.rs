//! Findings, documents and their renderers. Knows nothing of commands.
//!
//! Documents hold plain text, much of it from strangers' files. Each renderer escapes all of it.
//!
//! Internal to kernfit: this interface may change in any release.
#![warn(missing_docs)]

mod document;
mod finding;
pub mod html;
pub mod manual;
pub mod markdown;
pub mod rules;
pub mod sarif;
pub mod secrets;
pub mod shell;
pub mod text;
mod tone;
pub mod words;

pub use document::{Align, Block, Cell, Choice, Document, Layout, Span, Table, TreeNode};
pub use finding::{Finding, Place, Severity, status};
pub use tone::Tone;

/// The version of every JSON report. It changes only if a field is removed or changes meaning.
pub const SCHEMA: u32 = 1;

/// The first two methods of [`Report`], for one that has the field `findings`.
#[macro_export]
macro_rules! has_findings {
    () => {
        fn findings(&self) -> &[$crate::Finding] {
            &self.findings
        }

        fn findings_mut(&mut self) -> &mut Vec<$crate::Finding> {
            &mut self.findings
        }
    };
}

/// A command's result, from which every output format is made.
pub trait Report: serde::Serialize {
    /// What is wrong or worth knowing, the gravest first.
    fn findings(&self) -> &[Finding];

    /// For the policy step, which weighs them.
    #[doc(hidden)]
    fn findings_mut(&mut self) -> &mut Vec<Finding>;

    /// The report as people read it, apart from the format.
    #[doc(hidden)]
    fn document(&self) -> Document;

    /// Where SARIF places a finding that names no file of its own.
    #[doc(hidden)]
    fn subject_path(&self) -> &str {
        "kernfit.toml"
    }

    /// The exit status: 0 nothing wrong, 1 an error finding, 2 unreadable input, 3 undecided.
    fn status(&self) -> u8 {
        status(self.findings())
    }
}

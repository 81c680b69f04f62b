//! The one type in which every command says what is wrong.

use std::{fmt, sync::Arc};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Tone,
    rules::{Level, Rule},
};

/// What stands between a fix's advice and its command.
const RUN: &str = "Run:";

/// How much a finding matters. The gravest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Makes the exit status 1.
    Error,
    /// Worth a look; an error under `--strict`.
    Warning,
    /// For information.
    Note,
}

impl Severity {
    pub(crate) fn tone(self) -> Tone {
        match self {
            Self::Error => Tone::Bad,
            Self::Warning => Tone::Caution,
            Self::Note => Tone::Muted,
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A line of a text file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub struct Place {
    /// The file's path.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Something that is wrong or worth knowing, with its cause and its fix.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's name, as in `docs/rules.md`.
    pub rule: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// What is wrong, and why.
    pub message: String,
    /// What to do about it.
    pub fix: String,
    /// The command line with which the fix ends, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The stack that it concerns, where several were checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<String>,
    /// The GPU that it concerns, by the name that was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<String>,
    /// The fleet entries or nodes that have that GPU.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// The package that it concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// The file that it concerns most.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The other files that it concerns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_files: Vec<String>,
    /// The lines that it concerns, the main one first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<Place>,
    /// Evidence, a line each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    /// The rule of the finding that brings this one about. Mending that one mends this one too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<&'static str>,
    /// The reason of the `[[allow]]` entry that made it a note.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed: Option<String>,
    #[serde(skip)]
    kind: Rule,
}

impl Finding {
    /// A finding at its rule's usual level.
    #[doc(hidden)]
    pub fn new(rule: Rule, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            rule: rule.name,
            severity: rule.level.severity(),
            message: message.into(),
            fix: fix.into(),
            command: None,
            stack: None,
            gpu: None,
            hosts: Vec::new(),
            package: None,
            file: None,
            other_files: Vec::new(),
            places: Vec::new(),
            details: Vec::new(),
            follows: None,
            allowed: None,
            kind: rule,
        }
    }

    /// The fix without its command.
    pub fn advice(&self) -> &str {
        let without_command = |command| self.fix.strip_suffix(&format!(" {RUN} {command}"));
        self.command
            .as_ref()
            .and_then(without_command)
            .unwrap_or(&self.fix)
    }

    /// Makes the fix a sentence of advice, and the command that follows it.
    #[doc(hidden)]
    pub fn set_fix(&mut self, advice: String, command: &str) {
        self.fix = format!("{advice} {RUN} {command}");
        self.command = Some(command.to_owned());
    }

    /// Its rule in the registry.
    #[doc(hidden)]
    pub fn kind(&self) -> Rule {
        self.kind
    }

    #[doc(hidden)]
    pub fn is(&self, rule: Rule) -> bool {
        self.kind == rule
    }

    /// For a case that weighs more or less than its rule usually does.
    #[doc(hidden)]
    #[must_use]
    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// The first place is the main one, and gives the finding its file.
    #[doc(hidden)]
    #[must_use]
    pub fn at(self, places: impl IntoIterator<Item = Place>) -> Self {
        let places = Vec::from_iter(places);
        Self {
            file: places.first().map(|place| place.file.to_string()),
            places,
            ..self
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn for_gpu(self, gpu: impl Into<String>) -> Self {
        Self {
            gpu: Some(gpu.into()),
            ..self
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn in_package(self, package: impl Into<String>) -> Self {
        Self {
            package: Some(package.into()),
            ..self
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn in_file(self, file: impl Into<String>) -> Self {
        Self {
            file: Some(file.into()),
            ..self
        }
    }

    /// The first is the one that it concerns most.
    #[doc(hidden)]
    #[must_use]
    pub fn in_files<S: Into<String>>(self, files: impl IntoIterator<Item = S>) -> Self {
        let mut files = files.into_iter().map(S::into);
        Self {
            file: files.next(),
            other_files: files.collect(),
            ..self
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_details(self, details: Vec<String>) -> Self {
        Self { details, ..self }
    }
}

/// The exit status that `findings` call for.
pub fn status(findings: &[Finding]) -> u8 {
    let open = || {
        findings
            .iter()
            .filter(|finding| finding.severity != Severity::Note)
    };
    if open().any(|finding| finding.kind.level == Level::Unreadable) {
        2
    } else if open().any(|finding| finding.severity == Severity::Error) {
        1
    } else if open().any(|finding| finding.kind.level == Level::Undecided) {
        3
    } else {
        0
    }
}

//! The registry of rules: every finding's name, level, meaning and usual fix.
//!
//! A [`Rule`] can only be made here, so a finding cannot have a name that `kernfit rules` and
//! `docs/rules.md` do not explain. Each file holds the rules of one command.

/// Declares one constant for each rule, and the `GROUP` that lists them.
macro_rules! rules {
    (
        command: $command:literal,
        introduction: $introduction:literal,
        $($constant:ident {
            name: $name:literal,
            level: $level:ident,
            meaning: $meaning:literal,
            fix: $fix:literal,
        })*
    ) => {
        $(
            #[doc = $meaning]
            pub const $constant: super::Rule = super::Rule(&super::Definition {
                name: $name,
                level: super::Level::$level,
                command: $command,
                meaning: $meaning,
                fix: $fix,
            });
        )*

        pub(super) const GROUP: super::Group = super::Group {
            command: $command,
            introduction: $introduction,
            rules: &[$($constant),*],
        };
    };
}

mod build;
mod check;
mod ci;
mod diff;
mod every_command;
mod find;
mod fix;
mod plan;
mod slim;
mod time;
mod unused;

use std::{fmt, hash};

pub use self::{
    build::*, check::*, ci::*, diff::*, every_command::*, find::*, fix::*, plan::*, slim::*,
    time::*, unused::*,
};
use crate::Severity;

/// Every rule, under the command that it belongs to.
pub const GROUPS: [Group; 11] = [
    every_command::GROUP,
    check::GROUP,
    fix::GROUP,
    find::GROUP,
    diff::GROUP,
    plan::GROUP,
    build::GROUP,
    slim::GROUP,
    ci::GROUP,
    time::GROUP,
    unused::GROUP,
];

/// The rules of one command.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    /// The command's name.
    pub command: &'static str,
    /// What holds for all of them. It may be empty.
    pub introduction: &'static str,
    /// The rules, in the order of the manual.
    pub rules: &'static [Rule],
}

/// What a finding of a rule does to the exit status, unless its case is milder than usual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// An error with exit status 2. No `[[allow]]` entry applies to it.
    Unreadable,
    /// An error that stops the command's work. No `[[allow]]` entry applies to it.
    Refusal,
    /// An error with exit status 1.
    Error,
    /// A warning with exit status 3.
    Undecided,
    /// A warning, which only `--strict` makes an error.
    Warning,
    /// A note, which changes no exit status.
    Note,
}

impl Level {
    /// The severity that its findings usually have.
    pub fn severity(self) -> Severity {
        match self {
            Self::Unreadable | Self::Refusal | Self::Error => Severity::Error,
            Self::Undecided | Self::Warning => Severity::Warning,
            Self::Note => Severity::Note,
        }
    }

    /// Whether an `[[allow]]` entry can make a note of it.
    pub fn can_be_allowed(self) -> bool {
        !matches!(self, Self::Unreadable | Self::Refusal)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable => f.write_str("error, exit 2, cannot be allowed"),
            Self::Refusal => f.write_str("error, cannot be allowed"),
            Self::Undecided => f.write_str("warning, exit 3"),
            _ => self.severity().fmt(f),
        }
    }
}

/// What the registry says about a rule.
#[derive(Debug)]
pub struct Definition {
    /// The name in JSON, SARIF and `[[allow]]`. It never changes.
    pub name: &'static str,
    /// What its findings do to the exit status.
    pub level: Level,
    /// The command that it belongs to. Others may give it too.
    pub command: &'static str,
    /// What a finding of it says, in general.
    pub meaning: &'static str,
    /// The usual fix. A finding has its own, which is more exact.
    pub fix: &'static str,
}

/// A rule of the registry.
#[derive(Clone, Copy, Debug)]
pub struct Rule(&'static Definition);

impl Rule {
    /// Every rule, in the order of the manual.
    pub fn all() -> impl Iterator<Item = Self> {
        GROUPS.into_iter().flat_map(|group| group.rules).copied()
    }

    /// The rule of this name, in any case, and with `_` or a space for `-`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase().replace(['_', ' '], "-");
        Self::all().find(|rule| rule.name == name)
    }
}

impl std::ops::Deref for Rule {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        self.0
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Rule {}

impl hash::Hash for Rule {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_rule_has_its_own_name_and_whole_sentences() {
        let mut names = HashSet::new();
        for rule in Rule::all() {
            assert!(names.insert(rule.name), "{rule} is declared twice");
            assert_eq!(Rule::named(&rule.name.to_uppercase()), Some(rule));
            assert!(
                rule.meaning.ends_with('.') && rule.fix.ends_with('.'),
                "{rule}"
            );
        }
    }
}

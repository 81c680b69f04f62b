//! One place where an installer looks for packages, and how a command names it.

use std::{collections::BTreeMap, fmt, path::Path, process::Command};

use kernfit_http::{Address, Location};
use kernfit_report::shell::quoted;

use super::installer::Installer;
use crate::variables::hidden;

/// A part of a path that is this long, and has letters and digits, is taken for a token.
const SHORTEST_TOKEN: usize = 16;

/// Where a setting was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A file that this installer reads by itself, or its default.
    FileOf(Installer),
    /// An environment variable.
    Variable(&'static str),
    /// This line of a requirements file, with its variables not filled in.
    Line(String),
    /// A flag of kernfit's.
    Flag,
}

/// An index, or a page or folder of links. It is displayed without anything that may be a secret.
#[derive(Clone)]
pub(crate) struct Index {
    pub location: Location,
    /// Whether one page or folder lists the files of all its packages.
    pub is_flat: bool,
    pub origin: Origin,
    /// The statuses beside 404 with which it says that it lacks a package.
    pub ignored_statuses: Vec<u16>,
    shown: String,
    /// The variable that holds its address and nothing else.
    variable: Option<&'static str>,
}

impl Index {
    /// A relative path begins at `folder`.
    pub fn new(text: &str, folder: &Path, origin: &Origin) -> Result<Self, String> {
        let location = Location::parse(text, folder).map_err(|error| error.to_string())?;
        let mut shown = location.to_string();
        if let Origin::Line(line) = origin {
            shown = hidden(&shown, line);
        }
        if let Location::Server(_) = location {
            let is_token = |part: &str| {
                part.len() >= SHORTEST_TOKEN
                    && part.chars().all(|letter| letter.is_ascii_alphanumeric())
                    && part.contains(|letter: char| letter.is_ascii_digit())
            };
            let parts = shown.split('/');
            let parts = parts.map(|part| if is_token(part) { "TOKEN" } else { part });
            shown = Vec::from_iter(parts).join("/");
        }
        let variable = match origin {
            Origin::Variable(name) => Some(*name),
            _ => None,
        };
        Ok(Self {
            location,
            is_flat: false,
            origin: origin.clone(),
            ignored_statuses: Vec::new(),
            shown,
            variable: variable.filter(|name| std::env::var(name).is_ok_and(|all| all == text)),
        })
    }

    pub fn address(&self) -> Option<&Address> {
        match &self.location {
            Location::Server(address) => Some(address),
            Location::File(_) => None,
        }
    }

    pub(super) fn is_uvs(&self) -> bool {
        match self.origin {
            Origin::FileOf(installer) => installer == Installer::Uv,
            Origin::Variable(name) => name.starts_with("UV_"),
            Origin::Flag => true,
            Origin::Line(_) => false,
        }
    }

    pub fn as_flag(&self, name: &'static str) -> IndexFlag {
        let has_secret = self.address().is_some_and(Address::has_secret)
            || self.shown != self.location.to_string();
        let value = match self.variable.filter(|_| has_secret) {
            Some(variable) => format!("${{{variable}}}"),
            None => self.shown.clone(),
        };
        IndexFlag {
            name,
            has_variables: value.contains("${") && value != self.location.to_string(),
            value: Some(value),
            secret: self.address().filter(|_| has_secret).cloned(),
        }
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// An option that tells an installer where to look. It shows no secret, and is displayed as a
/// requirements file has it.
#[derive(Clone, Debug)]
pub struct IndexFlag {
    /// Such as `--index-url`.
    pub name: &'static str,
    value: Option<String>,
    /// Whether each `${NAME}` in the value stands for a secret, which the shell is to fill in.
    has_variables: bool,
    /// The address itself, where the value leaves out a part of it.
    secret: Option<Address>,
}

impl IndexFlag {
    /// The flag `name` with the index at `address`, without its secrets.
    pub fn of(name: &'static str, address: &str) -> Option<Self> {
        let index = Index::new(address, Path::new(""), &Origin::Flag).ok()?;
        Some(index.as_flag(name))
    }

    pub(super) fn plain(name: &'static str, value: Option<&str>) -> Self {
        Self {
            name,
            value: value.map(str::to_owned),
            has_variables: false,
            secret: None,
        }
    }

    /// Gives `flags` to a `command` of `installer`. A secret goes into its environment, since other users can see a command line.
    pub fn give(flags: &[Self], command: &mut Command, installer: Installer) {
        let mut variables = BTreeMap::<_, Vec<_>>::new();
        for flag in flags {
            match &flag.secret {
                Some(address) => variables
                    .entry(flag.name)
                    .or_default()
                    .push(address.with_secrets()),
                None => drop(command.arg(flag.name).args(&flag.value)),
            }
        }
        for (name, addresses) in variables {
            let variable = format!("{installer}{}", &name[1..])
                .replace('-', "_")
                .to_uppercase();
            command.env(
                &variable,
                addresses.join(if variable == "UV_FIND_LINKS" {
                    ","
                } else {
                    " "
                }),
            );
        }
    }

    /// As words of a shell.
    pub fn for_shell(&self) -> String {
        let is_harmless = |value: &str| {
            !value.contains(['"', '`', '!', '\\']) && !value.replace("${", "").contains(['$', '('])
        };
        match &self.value {
            None => self.name.to_owned(),
            Some(value) if self.has_variables && is_harmless(value) => {
                format!("{} \"{value}\"", self.name)
            }
            Some(value) => format!("{} {}", self.name, quoted(value)),
        }
    }
}

impl fmt::Display for IndexFlag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.for_shell().replace(['\n', '\r'], ""))
    }
}

//! One requirement, as PEP 508 writes it.

use std::{collections::BTreeSet, fmt, str::FromStr};

use itertools::Itertools;
use lazy_regex::regex;
use pep440_rs::{Operator, VersionSpecifier, VersionSpecifiers};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A package that is asked for. It is displayed with its extras and versions, and with no address.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Requirement {
    /// In lower case, with `-` between its words.
    pub name: String,
    /// The extras of that package which are asked for.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub extras: BTreeSet<String>,
    /// As Python writes them: `>=2.1,<3`. Empty for any version, and for conda's and Debian's.
    #[serde(
        skip_serializing_if = "<[_]>::is_empty",
        serialize_with = "write",
        deserialize_with = "read"
    )]
    #[schemars(with = "String")]
    pub versions: VersionSpecifiers,
    /// The condition under which it holds, such as `python_version < "3.12"`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marker: Option<String>,
    /// What follows its `@`. That may hold a login, and is never saved.
    #[serde(skip)]
    pub address: Option<String>,
}

fn write<S: Serializer>(versions: &VersionSpecifiers, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&versions.iter().join(","))
}

/// Versions that PEP 440 does not allow rule nothing out.
fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<VersionSpecifiers, D::Error> {
    Ok(String::deserialize(deserializer)?
        .parse()
        .unwrap_or_default())
}

impl Requirement {
    /// Any version of the package whose name `text` begins with.
    pub fn any(text: &str) -> Self {
        Self {
            name: canonical(text),
            ..Self::default()
        }
    }

    /// As a command line has it, where `@latest` stands for any version.
    pub fn of_argument(text: &str) -> Result<Self, String> {
        text.strip_suffix("@latest").unwrap_or(text).parse()
    }

    /// Whether it admits only one release.
    pub fn is_pinned(&self) -> bool {
        Self::pins(&self.versions)
    }

    /// Whether `versions` admit only one release.
    pub fn pins(versions: &VersionSpecifiers) -> bool {
        let mut operators = versions.iter().map(VersionSpecifier::operator);
        operators.any(|operator| matches!(operator, Operator::Equal | Operator::ExactEqual))
    }

    /// Its extras in their brackets, or nothing.
    pub fn bracketed_extras(&self) -> String {
        match self.extras.is_empty() {
            true => String::new(),
            false => format!("[{}]", self.extras.iter().join(",")),
        }
    }
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (wanted, marker) = split_marker(text);
        let end = wanted.find(['<', '>', '=', '!', '~', '(', '@']);
        let (named, rest) = wanted.split_at(end.unwrap_or(wanted.len()));
        let named = split_extras(named).filter(|(name, _)| is_a_name(name));
        let (name, extras) = named.ok_or("it is not the name of a package, with its versions")?;
        let address = rest.strip_prefix('@').map(|place| place.trim().to_owned());
        let bracketed = rest
            .strip_prefix('(')
            .and_then(|open| open.strip_suffix(')'));
        let versions = bracketed.unwrap_or(rest).split(',').map(str::trim);
        let versions = versions.filter(|one| !one.is_empty() && address.is_none());
        let versions: Result<_, _> = versions.map(str::parse::<VersionSpecifier>).collect();
        Ok(Self {
            name: canonical(name),
            extras,
            versions: versions
                .map_err(|_| "its versions are not written as in ==2.7.1 or >=2,<3")?,
            marker,
            address,
        })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let versions = self.versions.iter().join(",");
        write!(f, "{}{}{versions}", self.name, self.bracketed_extras())
    }
}

/// The form in which pip, conda and dpkg all agree on the name that `requirement` begins with.
pub fn canonical(requirement: &str) -> String {
    let is_outside_a_name =
        |letter: char| !letter.is_ascii_alphanumeric() && !"-_.+".contains(letter);
    let name = requirement.trim_start().split(is_outside_a_name).next();
    name.unwrap_or_default()
        .to_lowercase()
        .replace(['_', '.'], "-")
}

/// Whether PEP 508 takes it as the name of a package.
pub fn is_a_name(text: &str) -> bool {
    let is_inner = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    let is_outer = |letter: char| letter.is_ascii_alphanumeric();
    text.starts_with(is_outer) && text.ends_with(is_outer) && text.chars().all(is_inner)
}

/// `text` without the extras in brackets at its end, and those.
pub fn split_extras(text: &str) -> Option<(&str, BTreeSet<String>)> {
    let Some(open) = text.trim().strip_suffix(']') else {
        return Some((text.trim(), BTreeSet::new()));
    };
    let (before, extras) = open.rsplit_once('[')?;
    let extras = extras.split(',').map(str::trim);
    let extras = extras.filter(|extra| !extra.is_empty());
    let extras = extras.map(|extra| is_a_name(extra).then(|| canonical(extra)));
    Some((before.trim(), extras.collect::<Option<_>>()?))
}

/// An address may hold a semicolon, so there the marker begins only at one beside a space.
pub fn split_marker(text: &str) -> (&str, Option<String>) {
    let parts = match text.contains("://") {
        true => regex!(r"\s;|;\s")
            .find(text)
            .map(|found| (&text[..found.start()], &text[found.end()..])),
        false => text.split_once(';'),
    };
    let (wanted, marker) = parts.unwrap_or((text, ""));
    let marker = Some(marker.trim().to_owned());
    (wanted.trim(), marker.filter(|marker| !marker.is_empty()))
}

//! Requirements, and pip's files of them.
//!
//! uv could read those files itself, but it builds the editable projects in them whatever it is
//! told. So it gets only the lines that are known to run nothing.

use std::{env, path::Path, sync::LazyLock};

use kernfit_scan::canonical;
use pep440_rs::VersionSpecifiers;
use regex_lite::{Captures, Regex};

use super::{locked::Locked, marker::Conditions, target::Target};
use crate::http;

const MOST_MEGABYTES: u64 = 10;
const MOST_FILES: usize = 200;
const LATEST: &str = "@latest";

/// The name with its extras, and the rest.
fn split_name(text: &str) -> Option<(&str, &str)> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?\s*(?:\[[\w\s.,-]*\])?")
            .expect("the pattern is valid")
    });
    let (name, rest) = text.split_at(NAME.find(text)?.end());
    Some((name, rest.trim()))
}

/// Whether an argument is a requirement beyond doubt. A bare name may be a mistyped folder.
pub(crate) fn cannot_be_a_path(text: &str) -> bool {
    let Some((_, rest)) = split_name(text) else {
        return false;
    };
    let versions = rest.split(';').next().unwrap_or_default();
    rest == LATEST
        || (rest.starts_with('@') && rest.contains("://"))
        || (!versions.is_empty() && versions.parse::<VersionSpecifiers>().is_ok())
}

/// An argument as a line of a requirements file.
pub(crate) fn from_argument(text: &str) -> String {
    text.strip_suffix(LATEST).unwrap_or(text).trim().to_owned()
}

/// What a line of requirements is to a resolver that builds nothing.
pub(super) enum Wanted {
    /// A name with versions, or a wheel.
    Resolvable,
    /// Source code at a path or an address.
    Source(Locked),
    /// The same, but for another platform.
    Nothing,
}

pub(super) fn classify(line: &str, target: &Target) -> Result<Wanted, String> {
    let editable = ["-e", "--editable"]
        .iter()
        .find_map(|flag| line.strip_prefix(flag));
    let text = editable.map_or(line, |rest| rest.trim_start_matches([' ', '\t', '=']));
    if text.starts_with('-') || text.contains(['\n', '\r']) {
        return Err(format!("`{line}` is not a requirement"));
    }
    let (wanted, marker) = text
        .split_once(';')
        .map_or((text, None), |(wanted, marker)| {
            (wanted.trim(), Some(marker))
        });
    let is_archive = [".tar.gz", ".tar.bz2", ".tgz", ".zip"]
        .iter()
        .any(|end| wanted.ends_with(end));
    let (name, place) = match split_name(wanted) {
        Some((name, rest)) if rest.starts_with('@') => (Some(name), rest[1..].trim()),
        Some((_, rest))
            if editable.is_none() && !is_archive && !rest.starts_with(['/', '\\', ':', '+']) =>
        {
            return Ok(Wanted::Resolvable);
        }
        _ => (wanted.split_once("#egg=").map(|(_, name)| name), wanted),
    };
    let file_name = http::file_name(
        place
            .split('[')
            .next()
            .unwrap_or_default()
            .trim_end_matches('/'),
    );
    if editable.is_none() && file_name.ends_with(".whl") {
        return Ok(Wanted::Resolvable);
    }
    let conditions = Conditions {
        target,
        extras: Default::default(),
    };
    if !conditions.meet(marker)? {
        return Ok(Wanted::Nothing);
    }
    let is_the_project = !is_archive && http::local_path(place).is_some();
    let unnamed = || match is_the_project {
        true => place.to_owned(),
        false => canonical(file_name.split(".git").next().unwrap_or_default()),
    };
    Ok(Wanted::Source(Locked {
        name: name.map_or_else(unnamed, canonical),
        version: None,
        wheel: None,
        is_the_project,
    }))
}

/// The lines of some requirements files and of those that they include.
#[derive(Clone, Default)]
pub(crate) struct Requirements {
    pub packages: Vec<String>,
    pub constraints: Vec<String>,
    /// Lines such as `--extra-index-url URL`.
    pub index_settings: Vec<String>,
    files: usize,
}

impl Requirements {
    /// Adds all of the file at `path`, whose `text` this is, or else nothing.
    pub fn add_file(&mut self, path: &Path, text: &str) -> Result<(), String> {
        if path.extension().is_some_and(|end| {
            ["py", "cfg", "yml", "yaml"]
                .iter()
                .any(|other| end == *other)
        }) {
            return Err("it is not a requirements file, a pylock.toml or a uv.lock".to_owned());
        }
        let mut with_file = self.clone();
        with_file.add(path, text, false)?;
        *self = with_file;
        Ok(())
    }

    fn add(&mut self, path: &Path, text: &str, as_constraints: bool) -> Result<(), String> {
        self.files += 1;
        let folder = path.parent().unwrap_or(Path::new(""));
        for line in logical_lines(text) {
            let (flag, value) = split_option(&line);
            match flag {
                "-r" | "--requirement" => self.include(&folder.join(value), as_constraints)?,
                "-c" | "--constraint" => self.include(&folder.join(value), true)?,
                "-f" | "--find-links" if folder.join(value).exists() => {
                    let links = std::path::absolute(folder.join(value))
                        .map_err(|error| error.to_string())?;
                    self.index_settings
                        .push(format!("{flag} {}", links.display()));
                }
                "-f" | "--find-links" | "-i" | "--index-url" | "--extra-index-url"
                | "--no-index" | "--pre" => {
                    self.index_settings
                        .push(format!("{flag} {value}").trim().to_owned());
                }
                // Hashes and the options of builds say nothing about which wheel is meant.
                "" | "-e" | "--editable" => {
                    let requirement = line
                        .split(" --")
                        .next()
                        .unwrap_or_default()
                        .trim()
                        .to_owned();
                    match as_constraints {
                        true => self.constraints.push(requirement),
                        false => self.packages.push(requirement),
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn include(&mut self, path: &Path, as_constraints: bool) -> Result<(), String> {
        if self.files >= MOST_FILES {
            return Err("its files include each other without end".to_owned());
        }
        let text = kernfit_archive::read_text_file(path, MOST_MEGABYTES);
        let text = text.map_err(|error| {
            format!(
                "it includes {}, which cannot be read: {error}",
                path.display()
            )
        })?;
        self.add(path, &text, as_constraints)
    }
}

/// The flag is empty for a line without one.
fn split_option(line: &str) -> (&str, &str) {
    let end = match line.as_bytes() {
        [b'-', b'-', ..] => line.find([' ', '=']).unwrap_or(line.len()),
        [b'-', letter, ..] if letter.is_ascii() => 2,
        _ => 0,
    };
    let (flag, value) = line.split_at(end);
    (
        flag,
        value
            .trim_start_matches([' ', '='])
            .trim_matches(['"', '\'']),
    )
}

/// With continued lines joined, comments removed and `${VARIABLES}` filled in, as pip does it.
fn logical_lines(text: &str) -> Vec<String> {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{([A-Z0-9_]+)\}").expect("the pattern is valid"));
    let text = text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\t', " ");
    let lines: Vec<_> = text
        .lines()
        .map(|line| {
            if line.trim_start().starts_with('#') {
                ""
            } else {
                line
            }
        })
        .collect();
    let joined = lines.join("\n").replace("\\\n", "");
    let value = |found: &Captures<'_>| {
        env::var(&found[1]).map_or(found[0].to_owned(), |value| value.replace(['\n', '\r'], ""))
    };
    let lines = joined
        .lines()
        .map(|line| line.split(" #").next().unwrap_or_default().trim());
    lines
        .filter(|line| !line.is_empty())
        .map(|line| VARIABLE.replace_all(line, value).into_owned())
        .collect()
}

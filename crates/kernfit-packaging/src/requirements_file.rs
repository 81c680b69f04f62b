//! Requirements files, which mean here what they mean to pip.

use std::path::{Path, PathBuf};

use kernfit_http::Location;
use kernfit_report::secrets::without_secrets;
use lazy_regex::regex;

use crate::{
    options::Options,
    requirement::Wanted,
    settings::{self, Origin, Settings},
    variables::{expanded, hidden},
};

const MOST_MEGABYTES: u64 = 10;
const MOST_FILES: usize = 200;

/// The options of pip 23 to 26 in such a file: the long name, the letter, and whether it has a value.
const OPTIONS: [(&str, Option<char>, bool); 20] = [
    ("index-url", Some('i'), true),
    ("pypi-url", None, true),
    ("extra-index-url", None, true),
    ("no-index", None, false),
    ("find-links", Some('f'), true),
    ("constraint", Some('c'), true),
    ("requirement", Some('r'), true),
    ("editable", Some('e'), true),
    ("no-binary", None, true),
    ("only-binary", None, true),
    ("prefer-binary", None, false),
    ("require-hashes", None, false),
    ("no-require-hashes", None, false),
    ("pre", None, false),
    ("all-releases", None, true),
    ("only-final", None, true),
    ("trusted-host", None, true),
    ("use-feature", None, true),
    ("hash", None, true),
    ("config-settings", Some('C'), true),
];

/// What some requirements files ask for, with the settings that their lines have changed.
#[derive(Clone)]
pub(crate) struct Requirements {
    pub packages: Vec<Wanted>,
    pub settings: Settings,
    files: usize,
}

/// One line, with its continuations.
struct Line {
    number: usize,
    /// Without its comment. The variables, which may be secrets, are not filled in.
    text: String,
}

impl Requirements {
    pub fn new(settings: Settings) -> Self {
        Self {
            packages: Vec::new(),
            settings,
            files: 0,
        }
    }

    /// Adds the lines of `text`, which is that of `file`, and of the files that it includes.
    pub fn add(
        &mut self,
        file: &Location,
        text: &str,
        are_constraints: bool,
        options: &Options,
    ) -> Result<(), String> {
        self.files += 1;
        for line in lines(text) {
            let not_understood = |cause| {
                let shown = kernfit_report::words::shorten(&without_secrets(&line.text), 100);
                format!(
                    "line {}, `{shown}`, is not understood: {cause}",
                    line.number
                )
            };
            let included = self
                .add_line(file, &line, are_constraints)
                .map_err(not_understood)?;
            if let Some((other, are_constraints)) = included {
                if self.files >= MOST_FILES {
                    return Err("its files include each other without end".to_owned());
                }
                let name = hidden(&other.to_string(), &line.text);
                let text = options.read_text(&other, MOST_MEGABYTES).map_err(|error| {
                    format!("it includes {name}, which cannot be read: {error}")
                })?;
                let added = self.add(&other, &text, are_constraints, options);
                added.map_err(|cause| match self.files >= MOST_FILES {
                    true => cause,
                    false => format!("in {name}, {cause}"),
                })?;
            }
        }
        Ok(())
    }

    /// Gives the file that the line includes, and whether that holds constraints.
    fn add_line(
        &mut self,
        file: &Location,
        line: &Line,
        is_constraint: bool,
    ) -> Result<Option<(Location, bool)>, String> {
        let text = expanded(&line.text);
        let start = regex!(r"(^|\s)-").find(&text).map(|found| found.start());
        let (wanted, options) = text.split_at(start.unwrap_or(text.len()));
        let options = parse_options(options)?;
        let values = |name| {
            let given = options.iter().filter(move |(own, _)| *own == name);
            given.map(|(_, value)| value.as_str())
        };
        let folder = match file {
            Location::File(path) => path.parent().unwrap_or(Path::new("")).to_owned(),
            Location::Server(_) => PathBuf::new(),
        };
        let editable = values("editable").next();
        let included = [("requirement", false), ("constraint", true)]
            .into_iter()
            .find_map(|(name, are_constraints)| Some((values(name).next()?, are_constraints)));
        let wanted = Some(wanted).filter(|wanted| !wanted.is_empty());
        let mut names = options.iter().map(|(name, _)| *name);
        if let Some(name) = names.find(|name| *name != "constraint" && settings::is_option(name))
            && (wanted.or(editable).is_some() || included.is_some())
        {
            self.settings.remarks.push(format!(
                "--{name} in line {} of {file} has no effect, since pip takes it only on a line without a package or a file.",
                line.number
            ));
        }
        if let Some(wanted) = wanted.or(editable) {
            let mut requirement = Wanted::of_line(wanted, editable.is_some(), &folder)?;
            requirement.hashes = sha256_digests(values("hash"))?;
            match is_constraint {
                true if editable.is_some() || !requirement.extras.is_empty() => {
                    return Err("a constraint cannot be editable or have extras".to_owned());
                }
                true => self.settings.constraints.push(requirement),
                false if editable.is_some() && !requirement.is_source() => {
                    return Err("only a folder or a repository can be editable".to_owned());
                }
                false => self.packages.push(requirement),
            }
        } else if let Some((other, are_constraints)) = included {
            let other = match file {
                Location::Server(_) if !other.contains("://") => file.join(other),
                _ => Location::parse(other, &folder),
            };
            let other = other.map_err(|error| error.to_string())?;
            return Ok(Some((other, are_constraints)));
        } else {
            // pip takes the last --index-url and the first --find-links of a line, in this order.
            let origin = Origin::Line(line.text.clone());
            let index = values("index-url").chain(values("pypi-url")).last();
            let links = values("find-links").next().map(|links| {
                let beside = folder.join(links);
                match beside.exists() {
                    true => beside.to_string_lossy().into_owned(),
                    false => links.to_owned(),
                }
            });
            let first = [("index-url", index), ("find-links", links.as_deref())];
            let first = first.map(|(name, value)| Some((name, value?)));
            let rest = options.iter().map(|(name, value)| (*name, &**value));
            let rest = rest.filter(|(name, _)| !matches!(*name, "index-url" | "find-links"));
            for (name, value) in first.into_iter().flatten().chain(rest) {
                self.settings.apply(name, value, &origin)?;
            }
        }
        Ok(None)
    }
}

/// The settings of `options`, with the files of constraints and overrides that they name.
pub(crate) fn whole_settings(options: &Options) -> Result<Settings, String> {
    let mut settings = options.settings()?.clone();
    let unread = std::mem::take(&mut settings.unread);
    let mut read = Requirements::new(settings);
    for (files, are_constraints) in unread.iter().zip([true, false]) {
        let before = read.packages.len();
        for file in files {
            let text = options.read_text(file, MOST_MEGABYTES);
            text.map_err(|error| error.to_string())
                .and_then(|text| read.add(file, &text, are_constraints, options))
                .map_err(|cause| format!("{file}, which the settings name: {cause}"))?;
        }
        if !are_constraints {
            read.settings
                .overrides
                .extend(read.packages.drain(before..));
        }
    }
    read.settings.further = read.packages;
    Ok(read.settings)
}

fn sha256_digests<'a>(hashes: impl Iterator<Item = &'a str>) -> Result<Vec<String>, String> {
    let digest = |hash: &str| hash.strip_prefix("sha256:").map(str::to_lowercase);
    let digests: Vec<_> = hashes.map(digest).collect();
    match !digests.is_empty() && digests.iter().all(Option::is_none) {
        true => Err("kernfit verifies only hashes that begin with sha256:".to_owned()),
        false => Ok(digests.into_iter().flatten().collect()),
    }
}

/// As Python's `optparse` reads them: a long name may be cut short, and `=` may join its value.
fn parse_options(text: &str) -> Result<Vec<(&'static str, String)>, String> {
    let words = shlex::split(text).ok_or("a quotation is not closed")?;
    let (mut words, mut options) = (words.iter(), Vec::new());
    while let Some(word) = words.next() {
        let (fitting, joined): (Vec<_>, _) = if let Some(long) = word.strip_prefix("--") {
            let (name, value) = long.split_once('=').unzip();
            let name = name.unwrap_or(long);
            let exact = OPTIONS.iter().find(|option| option.0 == name);
            let longer = OPTIONS.iter().filter(|option| option.0.starts_with(name));
            (exact.map_or(longer.collect(), |exact| vec![exact]), value)
        } else if let Some(short) = word.strip_prefix('-') {
            let mut letters = short.chars();
            let letter = letters.next();
            let fitting = OPTIONS
                .iter()
                .filter(|option| letter.is_some() && option.1 == letter);
            let value = Some(letters.as_str()).filter(|value| !value.is_empty());
            (fitting.collect(), value)
        } else {
            // pip drops such a word. It is most likely a package, or the rest of a password.
            return Err("a word follows its options that belongs to none of them".to_owned());
        };
        let [&(name, _, has_value)] = fitting[..] else {
            return Err("pip has no such option for a requirements file".to_owned());
        };
        let value = match (has_value, joined) {
            (true, Some(value)) => value,
            (true, None) => words.next().ok_or(format!("--{name} needs a value"))?,
            (false, None) => "",
            (false, Some(_)) => return Err(format!("--{name} takes no value")),
        };
        options.push((name, value.to_owned()));
    }
    Ok(options)
}

/// With continued lines joined, and without comments and empty lines.
fn lines(text: &str) -> Vec<Line> {
    let text = text.replace("\r\n", "\n");
    let (mut lines, mut open) = (Vec::new(), None);
    for (text, number) in text.split(['\n', '\r']).chain([""]).zip(1..) {
        let mut line = open.take().unwrap_or(Line {
            number,
            text: String::new(),
        });
        if text.trim_start().starts_with('#') {
            // A comment ends a continued line, and is not continued itself.
        } else if text.ends_with('\\') {
            line.text += text.trim_matches('\\');
            open = Some(line);
            continue;
        } else {
            line.text += text;
        }
        line.text = regex!(r"(^|\s)#.*")
            .replace(&line.text, "")
            .trim()
            .to_owned();
        lines.extend((!line.text.is_empty()).then_some(line));
    }
    lines
}

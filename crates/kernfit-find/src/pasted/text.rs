//! What a pasted text says of somebody's machine and packages.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use kernfit_catalogue as catalogue;
use kernfit_model::canonical;
use kernfit_report::words;
use kernfit_target::{Driver, Gpu, statements};
use lazy_regex::{regex, regex_captures};
use pep440_rs::Version;

use super::{
    gpus::{drivers, gpus},
    plain::{matches, pattern, plain},
};

/// The answers to a question about the GPU, and about the driver.
pub const WITH_GPU: &str = "Name it with --gpu.";
/// See [`WITH_GPU`].
pub const WITH_DRIVER: &str = "Give it with --driver.";

/// What a text says of somebody's machine.
#[derive(Clone, Debug, Default)]
pub struct Pasted {
    /// Each with the driver, where the text has that.
    pub gpus: Vec<Gpu>,
    /// The names that were given for GPUs, and that kernfit cannot tell.
    pub unknown_gpus: Vec<String>,
    /// The NVIDIA driver.
    pub driver: Option<Driver>,
    /// Such as `3.11`.
    pub python: Option<String>,
    /// As `--platform` takes it.
    pub platform: &'static str,
    /// The installed packages, by their canonical names.
    pub packages: BTreeMap<String, Listed>,
    /// The packages whose files a traceback passes through.
    pub(super) traced: Vec<String>,
    /// What it can be read two ways about: the question, and how to answer it.
    pub questions: Vec<(String, &'static str)>,
}

/// An installed package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listed {
    /// A wheel of this version, which may name its build: `2.7.1+cu128`.
    Wheel(Version),
    /// One whose bytes cannot be known from the text. This is the rest of a sentence that says why.
    Unknown(String),
}

impl Pasted {
    /// Reads whatever it recognises in `text`, and passes over the rest.
    pub fn read(text: &str) -> Self {
        let text = &plain(text);
        let (named, drivers, mut questions) = (gpus(text), drivers(text), Vec::new());
        if !named.open.is_empty() {
            let names = words::list(named.open.iter().map(|gpu| &gpu.name));
            questions.push((
                format!("The text mentions {names}. On which does the program fail?"),
                WITH_GPU,
            ));
        }
        if drivers.len() > 1 {
            questions.push((
                format!(
                    "The text gives the drivers {}. Which is that of the machine where it fails?",
                    words::list(&drivers)
                ),
                WITH_DRIVER,
            ));
        }
        let driver = drivers.into_iter().exactly_one().ok();
        let has = |source: &str| pattern(source).is_match(text);
        Self {
            gpus: Gpu::merge(
                named
                    .gpus
                    .into_iter()
                    .map(|gpu| gpu.with_versions(driver.as_ref(), None, None)),
            ),
            unknown_gpus: named.unknown,
            driver,
            python: matches(
                &[
                    r"(?i)Python(?: version)? *:? *v?(3\.\d+)",
                    r"[/\\]python(3\.\d+)[/\\]",
                    r"(?m)^python +(3\.\d+)",
                ],
                text,
            )
            .first()
            .map(|version| version.to_string()),
            platform: match () {
                () if has(r"\\site-packages\\") => "windows",
                () if !has(r"(?i)\bWSL|/site-packages/")
                    && has(
                        r"(?im)^(?:OS|Python platform|Operating system|Platform)[^:\n]*: *(?:.*\bWindows|nt$|win32)| WDDM ",
                    ) =>
                {
                    "windows"
                }
                () if has(r"(?im)^(?:OS|Python platform|Architecture) *:.*aarch64") => {
                    "linux/arm64"
                }
                () => "linux",
            },
            packages: packages(text, &mut questions),
            traced: matches(&[r"(?:site|dist)-packages[/\\]+(\w+)"], text)
                .into_iter()
                .map(canonical)
                .collect(),
            questions,
        }
    }
}

/// The version in the address of `name @ URL`, if it leads to a wheel.
fn at_address(line: &str) -> Option<(String, Listed)> {
    let (_, name, address) = regex_captures!(r"^(?:\[pip3?\] +)?([A-Za-z][\w.-]*) @ (\S+)", line)?;
    let version = regex_captures!(r"/[\w.]+-(\d[^-/]*)-[^/]+\.whl", address);
    let version = version.and_then(|(_, version)| version.replace("%2B", "+").parse().ok());
    Some((
        canonical(name),
        version.map_or(
            Listed::Unknown("is installed from an address".to_owned()),
            Listed::Wheel,
        ),
    ))
}

/// A line of `pip list`, `pip freeze` or `conda list`, or a conda specification.
fn in_a_list(line: &str) -> Option<(String, Listed)> {
    let row = regex!(
        r"^(?:\[(?:pip3?|conda)\] +)?([A-Za-z][\w.-]*)(?:\[[\w,-]+\])?(?: *==? *| +)v?(\d[\w.+!]*)(?:(?: +|=)([^\s#]+)(?: +(\S+))?)?$"
    );
    let found = row.captures(line)?;
    let cell = |group| found.get(group).map_or("", |cell| cell.as_str());
    let (name, version, build, channel) = (canonical(cell(1)), cell(2), cell(3), cell(4));
    match build.is_empty() || build == "pypi_0" || build.contains(['/', '\\']) {
        true => Some((name, Listed::Wheel(version.parse().ok()?))),
        // Two words after a version are prose, unless the first looks like conda's build.
        false => build
            .contains(|letter: char| letter.is_ascii_digit())
            .then(|| conda_package(name, version, build, channel)),
    }
}

/// A line such as `PyTorch version: 2.7.1`, in which a program or a person states what is imported.
fn stated(line: &str) -> Option<(String, Listed)> {
    let (_, name, version) = regex_captures!(
        r"(?i)^([a-z][\w-]*)(?: version)?(?: \([^)]*\))? *: *(?:tf |v)?(\d+\.\d[\w.+]*)",
        line
    )?;
    let name = canonical(name);
    let name = as_on_pypi(name);
    Some((
        name,
        Listed::Wheel(version.trim_end_matches('.').parse().ok()?),
    ))
}

fn packages(text: &str, questions: &mut Vec<(String, &'static str)>) -> BTreeMap<String, Listed> {
    let listed = text
        .lines()
        .filter_map(|line| at_address(line).or_else(|| in_a_list(line)));
    let (mut listed, mut stated) = (
        listed.into_group_map(),
        text.lines().filter_map(stated).into_group_map(),
    );
    let names: BTreeSet<_> = listed.keys().chain(stated.keys()).cloned().collect();
    let mut packages = BTreeMap::new();
    for name in names {
        let (listed, stated) = (
            listed.remove(&name).unwrap_or_default(),
            stated.remove(&name).unwrap_or_default(),
        );
        let is_a_wheel = |one: &Listed| matches!(one, Listed::Wheel(_));
        let release = |one: &Listed| match one {
            Listed::Wheel(version) => Some(version.clone().without_local()),
            Listed::Unknown(_) => None,
        };
        // conda's own list settles that it is conda's build. Otherwise the imported release counts.
        let is_condas = !listed.is_empty()
            && listed.iter().any(|one| !is_a_wheel(one))
            && listed
                .iter()
                .all(|one| !is_a_wheel(one) || !stated.is_empty());
        let releases = if stated.is_empty() { &listed } else { &stated };
        let releases = releases.iter().filter_map(release).unique().collect_vec();
        let of_release = listed
            .iter()
            .chain(&stated)
            .filter(|one| release(one).as_ref() == releases.first());
        let most_exact = of_release
            .max_by_key(|one| matches!(one, Listed::Wheel(version) if version.is_local()));
        let chosen = match &releases[..] {
            _ if is_condas => listed.iter().find(|one| !is_a_wheel(one)).cloned(),
            [_, _, ..] => {
                let question = format!(
                    "The text gives {name} as {}. Which is installed where it fails?",
                    words::list(&releases)
                );
                questions.extend(
                    is_known(&name).then_some((question, "Take the other out of the text.")),
                );
                Some(Listed::Unknown("is given in two versions".to_owned()))
            }
            _ => most_exact.cloned(),
        };
        packages.extend(chosen.map(|chosen| (name, chosen)));
    }
    packages
}

/// People and conda call a vendor's lead package by the vendor's name.
fn as_on_pypi(name: String) -> String {
    let mut indexes = catalogue::declared::indexes().iter();
    let index = indexes.find(|index| index.vendor.eq_ignore_ascii_case(&name));
    index.map_or(name, |index| index.lead().to_owned())
}

/// Whether kernfit knows `name` to be about GPUs.
pub(super) fn is_known(name: &str) -> bool {
    !catalogue::is_plain(name)
        && (!catalogue::releases(name).is_empty() || !statements::about(name, None).is_empty())
}

/// A vendor's own conda channel has the same builds as its index of wheels, and names them in the build.
fn conda_package(name: String, version: &str, build: &str, channel: &str) -> (String, Listed) {
    let index = catalogue::declared::indexes()
        .iter()
        .find(|index| index.vendor.eq_ignore_ascii_case(channel));
    let condas = Listed::Unknown(format!("{version} is conda's build"));
    let name = as_on_pypi(name);
    let label = match matches(&[r"_(cuda\d+\.\d+|cu\d{3}|cpu)"], build).first() {
        Some(label) if index.is_some_and(|index| index.packages.contains(&&*name)) => {
            label.replace("cuda", "cu").replace('.', "")
        }
        _ => return (name, condas),
    };
    let listed = format!("{version}+{label}")
        .parse()
        .map_or(condas, Listed::Wheel);
    (name, listed)
}

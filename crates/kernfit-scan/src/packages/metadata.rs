//! What pip, conda and dpkg record about a package. Nothing is imported or run.

use std::collections::{BTreeSet, HashMap};

use kernfit_archive::{normalise, split};
use kernfit_model::{Package, PackageKind, Requirement};
use kernfit_target::statements;
use serde::Deserialize;

use crate::{
    by_name, editable,
    search_paths::LOADER_CONFIGURATION,
    tree::{Members, Unread, text_at},
};

const DPKG_STATUS: &str = "var/lib/dpkg/status";
const DPKG_LISTS: &str = "var/lib/dpkg/info";

/// Whether the text of the file at `path` is needed.
pub(crate) fn is_wanted(path: &str) -> bool {
    let (folder, name) = split(path);
    match name {
        "RECORD" | "METADATA" | "INSTALLER" => folder.ends_with(".dist-info"),
        "pyvenv.cfg" => true,
        _ if name.ends_with(".list") => folder.ends_with(DPKG_LISTS),
        _ => {
            matches!(path, "info/index.json" | "control")
                || path.ends_with(DPKG_STATUS)
                || is_conda_record(path)
                || path.starts_with(LOADER_CONFIGURATION)
                || editable::is_pointer(path)
                || statements::states_a_toolkit(path)
        }
    }
}

/// Whether `path` is named like a shared library or a compiled Python module.
pub(crate) fn is_library(path: &str) -> bool {
    let name = split(path).1;
    [".so", ".pyd", ".dll"]
        .iter()
        .any(|end| name.ends_with(end))
        || name.contains(".so.")
}

fn is_conda_record(path: &str) -> bool {
    path.ends_with(".json") && split(split(path).0).1 == "conda-meta"
}

/// Whether `path` is one of the inner archives of a `.conda` or `.deb` file.
pub(crate) fn is_part_of_package(path: &str) -> bool {
    let conda =
        path.ends_with(".tar.zst") && (path.starts_with("pkg-") || path.starts_with("info-"));
    !path.contains('/')
        && (conda || path.starts_with("data.tar") || path.starts_with("control.tar"))
}

/// The prefix, with its final slash, of the environment whose site-packages is `folder`.
fn prefix_of(folder: &str) -> String {
    let parts: Vec<_> = folder.split('/').filter(|part| !part.is_empty()).collect();
    let prefix = match &parts[..] {
        [
            prefix @ ..,
            "lib" | "lib64",
            _,
            "site-packages" | "dist-packages",
        ]
        | [prefix @ .., "Lib" | "lib", "site-packages"] => prefix,
        all => all,
    };
    prefix.iter().map(|part| format!("{part}/")).collect()
}

fn environment_of(path: &str) -> Option<String> {
    let (folder, name) = split(path);
    let is_record = (name == "RECORD" && folder.ends_with(".dist-info")) || is_conda_record(path);
    is_record
        .then(|| prefix_of(split(folder).0))
        .or_else(|| path.strip_suffix(DPKG_STATUS).map(str::to_owned))
}

/// The prefixes of the environments that hold any of `paths`.
pub(crate) fn environments<'a>(paths: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    paths.filter_map(environment_of).collect()
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    /// What its metadata says, with none of its files yet.
    pub package: Package,
    /// The size that RECORD gives each library.
    pub sizes: HashMap<String, u64>,
    /// The libraries that have to be there.
    pub libraries: Vec<String>,
    pub environment: String,
    pub paths: Vec<String>,
}

/// The version of the Python whose site-packages is `folder`: `3.12` of `lib/python3.12t/site-packages`.
fn python_of(folder: &str) -> Option<String> {
    let minor = split(split(folder).0).1.strip_prefix("python3.")?;
    Some(format!(
        "3.{}",
        minor.trim_end_matches('t').parse::<u8>().ok()?
    ))
}

/// The values of a field in the mail-like heading of METADATA or a Debian control file.
fn fields<'a>(heading: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = heading.lines().take_while(|line| !line.is_empty());
    lines
        .filter_map(|line| line.split_once(':'))
        .filter(move |(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.trim())
}

fn field(heading: &str, name: &str) -> Option<String> {
    fields(heading, name).next().map(str::to_owned)
}

/// `name-1.0.dist-info` and `name-1.0-py3-none-any.whl` both start with the name and version.
pub(crate) fn python_by_name(file_name: &str) -> Record {
    let mut parts = file_name
        .trim_end_matches(".dist-info")
        .trim_end_matches(".whl")
        .split('-')
        .map(str::to_owned);
    Record::of(Package {
        kind: PackageKind::Python,
        name: parts.next().unwrap_or_default(),
        version: parts.next(),
        ..Package::default()
    })
}

impl Record {
    pub fn of(package: Package) -> Self {
        Self {
            package,
            ..Self::default()
        }
    }
}

/// Whether a file that RECORD has `listed` is a library within the input. Tests do not count, since
/// people delete them to save room.
fn has_to_be_there(site_packages: &str, listed: &str) -> bool {
    let depth = || {
        site_packages
            .split('/')
            .filter(|part| !part.is_empty())
            .count()
    };
    by_name::is_binary(listed)
        && !listed.starts_with('/')
        && listed.split('/').take_while(|part| *part == "..").count() <= depth()
        && !listed
            .split('/')
            .any(|part| matches!(part, "test" | "tests"))
        && !listed.contains(char::REPLACEMENT_CHARACTER)
}

pub(crate) fn python(members: &Members, dist_info: &str) -> Record {
    let text = |name| text_at(members, &format!("{dist_info}/{name}")).unwrap_or_default();
    let (site_packages, folder_name) = split(dist_info);
    let named = python_by_name(folder_name).package;
    let heading = text("METADATA");
    let mut rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(text("RECORD").as_bytes());
    let (mut paths, mut sizes) = (Vec::new(), HashMap::new());
    let mut libraries = Vec::new();
    // Other package managers split up the files that RECORD lists.
    let lists_what_is_there = !["conda", "debian", "rpm"].contains(&text("INSTALLER").trim());
    for row in rows.records().flatten() {
        let listed = row.get(0).unwrap_or_default().replace('\\', "/");
        let path = normalise(&format!("{site_packages}/{listed}"));
        let size = row
            .get(2)
            .filter(|_| is_library(&path))
            .and_then(|size| size.parse::<u64>().ok());
        sizes.extend(size.map(|size| (path.clone(), size)));
        if lists_what_is_there && row.get(2) != Some("0") && has_to_be_there(site_packages, &listed)
        {
            libraries.push(path.clone());
        }
        paths.push(path);
    }
    let classified = fields(heading, "Classifier")
        .find_map(|classifier| classifier.strip_prefix("License :: "))
        .map(str::to_owned);
    // pip would refuse a line that does not parse, so only its name is taken.
    let requirement = |line: &str| line.parse().unwrap_or_else(|_| Requirement::any(line));
    let is_for_an_extra = |required: &Requirement| {
        required
            .marker
            .as_ref()
            .is_some_and(|marker| marker.contains("extra"))
    };
    let (extra_requirements, requirements) = fields(heading, "Requires-Dist")
        .map(requirement)
        .partition(is_for_an_extra);
    let package = Package {
        name: field(heading, "Name").unwrap_or(named.name),
        version: field(heading, "Version").or(named.version),
        licence: field(heading, "License-Expression")
            .or_else(|| field(heading, "License"))
            .or(classified),
        python: python_of(site_packages),
        requirements,
        extra_requirements,
        ..named
    };
    Record {
        package,
        environment: prefix_of(site_packages),
        paths,
        sizes,
        libraries,
    }
}

#[derive(Deserialize)]
struct CondaJson {
    name: String,
    version: Option<String>,
    build: Option<String>,
    license: Option<String>,
    #[serde(default)]
    depends: Vec<String>,
    #[serde(default)]
    files: Vec<String>,
}

pub(crate) fn conda(json: &str, prefix: &str) -> Result<Record, String> {
    let json: CondaJson = serde_json::from_str(json)
        .map_err(|error| format!("it is not a conda package record: {error}"))?;
    let package = Package {
        kind: PackageKind::Conda,
        name: json.name,
        version: json.version,
        build: json.build.unwrap_or_default(),
        licence: json.license,
        requirements: json
            .depends
            .iter()
            .map(|line| Requirement::any(line))
            .collect(),
        ..Package::default()
    };
    let path = |path: &String| normalise(&format!("{prefix}{}", path.replace('\\', "/")));
    Ok(Record {
        environment: prefix.to_owned(),
        paths: json.files.iter().map(path).collect(),
        ..Record::of(package)
    })
}

pub(crate) fn debian(control: &str) -> Record {
    let depends = fields(control, "Depends").flat_map(|list| list.split([',', '|']));
    Record::of(Package {
        kind: PackageKind::Debian,
        name: field(control, "Package").unwrap_or_default(),
        version: field(control, "Version"),
        requirements: depends.map(Requirement::any).collect(),
        ..Package::default()
    })
}

fn debian_installed(members: &Members, status: &str, root: &str) -> Vec<Record> {
    let installed = |control: &str| {
        let record = debian(control);
        let architecture = field(control, "Architecture").unwrap_or_default();
        let list = [String::new(), format!(":{architecture}")]
            .iter()
            .find_map(|suffix| {
                text_at(
                    members,
                    &format!("{root}{DPKG_LISTS}/{}{suffix}.list", record.package.name),
                )
            })?;
        // With a merged /usr, what dpkg lists under /lib lies under /usr/lib.
        let places = list.lines().flat_map(|path| {
            [
                normalise(&format!("{root}{path}")),
                normalise(&format!("{root}usr{path}")),
            ]
        });
        Some(Record {
            paths: places.filter(|path| members.contains_key(path)).collect(),
            environment: root.to_owned(),
            ..record
        })
    };
    status.split("\n\n").filter_map(installed).collect()
}

/// How strong a record's claim to its files is, the weakest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    OtherRecord,
    PackageManager,
    Pip,
}

/// Every installed package, those with the strongest claim to a file last, and the records that
/// cannot be read.
pub(crate) fn installed(members: &Members) -> (Vec<Record>, Vec<Unread>) {
    let mut ranked = Vec::new();
    let mut unreadable = Vec::new();
    for path in members.keys() {
        let Some((environment, text)) = environment_of(path).zip(text_at(members, path)) else {
            continue;
        };
        if path.ends_with(DPKG_STATUS) {
            ranked.extend(
                debian_installed(members, text, &environment)
                    .into_iter()
                    .map(|record| (Claim::PackageManager, record)),
            );
        } else if is_conda_record(path) {
            match conda(text, &environment) {
                Ok(record) => ranked.push((Claim::PackageManager, record)),
                Err(cause) => unreadable.push(Unread {
                    path: path.clone(),
                    cause,
                }),
            }
        } else {
            // conda's Python packages bring a RECORD too, but pip may have installed over them.
            let dist_info = split(path).0;
            let by_pip = matches!(
                text_at(members, &format!("{dist_info}/INSTALLER")).map(str::trim),
                Some("pip" | "uv")
            );
            ranked.push((
                if by_pip {
                    Claim::Pip
                } else {
                    Claim::OtherRecord
                },
                python(members, dist_info),
            ));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    (
        ranked.into_iter().map(|(_, record)| record).collect(),
        unreadable,
    )
}

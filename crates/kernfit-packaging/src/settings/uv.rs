//! uv's settings, from its files and its variables. The uv that kernfit runs gets none of them.

use std::{
    env,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use kernfit_http::{Address, Location};
use toml::{Table, Value};

use super::{
    files::{MOST_MEGABYTES, settings_folders},
    index::{Index, Origin},
    installer::Installer,
    values::{EVERY_PACKAGE, Settings, Strategy, TorchBackend, moment},
};
use crate::{locks::parse_toml, requirement::Wanted};

/// Each variable with its key. Those of indexes come in the order in which uv asks them.
const INDEX_VARIABLES: [(&str, &str); 7] = [
    ("UV_INDEX", "index"),
    ("UV_DEFAULT_INDEX", "default-index"),
    ("UV_EXTRA_INDEX_URL", "extra-index-url"),
    ("UV_INDEX_URL", "index-url"),
    ("UV_FIND_LINKS", "find-links"),
    ("UV_INSECURE_HOST", "allow-insecure-host"),
    ("UV_INDEX_STRATEGY", "index-strategy"),
];
const POLICY_VARIABLES: [(&str, &str); 6] = [
    ("UV_EXCLUDE_NEWER", "exclude-newer"),
    ("UV_PRERELEASE", "prerelease"),
    ("UV_RESOLUTION", "resolution"),
    ("UV_TORCH_BACKEND", "torch-backend"),
    ("UV_CONSTRAINT", "constraints"),
    ("UV_OVERRIDE", "overrides"),
];
const KEYS_OF_FILES: [&str; 6] = [
    "no-index",
    "no-binary",
    "only-binary",
    "no-build",
    "constraint-dependencies",
    "override-dependencies",
];
/// These bear on uv's choice too.
const NOT_FOLLOWED: [&str; 4] = [
    "exclude-newer-package",
    "prerelease-package",
    "dependency-metadata",
    "exclude-dependencies",
];

/// The address of the index of `torch-backend`, and its packages.
fn torch_index() -> (&'static str, &'static str) {
    let row = include_str!("../../data/uv-torch-backend.tsv")
        .lines()
        .nth(1);
    let cells = row.and_then(|row| row.split('\t').next_tuple());
    cells.expect("a built-in row has every column")
}

/// The packages that PyTorch's index has builds of.
pub(crate) fn torch_packages() -> impl Iterator<Item = &'static str> {
    torch_index().1.split(' ')
}

pub(super) fn is_policy(setting: &str) -> bool {
    POLICY_VARIABLES.iter().any(|(name, _)| *name == setting)
}

/// A setting, and where it is from.
struct Given<'a> {
    key: &'a str,
    /// As messages name it.
    place: String,
    origin: Origin,
    /// Where its relative paths begin.
    folder: &'a Path,
}

/// The settings in a `uv.toml`, or in the `[tool.uv]` of a `pyproject.toml`.
fn table_of(file: &Path) -> Result<Option<Table>, String> {
    let is_shared = file.ends_with("pyproject.toml");
    let text = kernfit_archive::read_text_file(file, MOST_MEGABYTES);
    let table = text.map_err(|error| error.to_string());
    match table.and_then(|text| parse_toml::<Table>(&text, 1)) {
        Ok(table) if !is_shared => Ok(Some(table)),
        Err(cause) if !is_shared && file.exists() => {
            Err(format!("uv's settings in {}: {cause}", file.display()))
        }
        // uv too goes on without a pyproject.toml that it cannot read.
        table => Ok(table
            .ok()
            .and_then(|all| all.get("tool")?.get("uv")?.as_table().cloned())),
    }
}

/// The files that count, the one that overrules the others first, and whether that is a project's.
fn files(folder: &Path) -> Result<(Vec<(PathBuf, Table)>, bool), String> {
    let first_of = |files: Vec<PathBuf>| {
        let read = |file: PathBuf| Ok(table_of(&file)?.map(|table| (file, table)));
        let found: Option<Result<_, String>> =
            files.into_iter().map(read).find_map(Result::transpose);
        found.transpose()
    };
    let here = std::path::absolute(folder.join(".")).unwrap_or_default();
    let project = here
        .ancestors()
        .find(|folder| folder.join("pyproject.toml").is_file());
    let is_locked = project.is_some_and(|folder| folder.join("uv.lock").is_file());
    if let Some(file) = env::var_os("UV_CONFIG_FILE") {
        return Ok((Vec::from_iter(first_of(vec![file.into()])?), is_locked));
    } else if env::var("UV_NO_CONFIG").is_ok_and(|value| !matches!(&*value, "" | "0" | "false")) {
        return Ok((Vec::new(), is_locked));
    }
    let above = here.ancestors();
    let above =
        above.flat_map(|folder| ["uv.toml", "pyproject.toml"].map(|name| folder.join(name)));
    let of_project = first_of(above.collect())?;
    let is_its_project = is_locked || of_project.is_some();
    let (system, user) = settings_folders();
    let file_in = |folder: PathBuf| folder.join("uv/uv.toml");
    let of_user = first_of(user.into_iter().map(file_in).collect())?;
    let system = system.into_iter().chain(cfg!(unix).then(|| "/etc".into()));
    let of_system = first_of(system.map(file_in).collect())?;
    let files = [of_project, of_user, of_system].into_iter().flatten();
    Ok((files.collect(), is_its_project))
}

/// Also says whether `folder` lies in a project of uv's.
pub(super) fn of_user(folder: &Path) -> Result<(Settings, bool), String> {
    let mut reading = Reading {
        settings: Settings {
            installer: Installer::Uv,
            strategy: Strategy::FirstIndex,
            ..Settings::default()
        },
        settled: Vec::new(),
    };
    let variables = || INDEX_VARIABLES.iter().chain(&POLICY_VARIABLES);
    for (variable, key) in variables() {
        let text = env::var(variable).unwrap_or_default();
        let values: Vec<_> = match *key {
            "find-links" => text.split(',').map(str::trim).collect(),
            "exclude-newer" => vec![text.trim()],
            _ => text.split_whitespace().collect(),
        };
        let values = values.into_iter().filter(|value| !value.is_empty());
        let value = Value::from(Vec::from_iter(values));
        let given = Given {
            key,
            place: (*variable).to_owned(),
            origin: Origin::Variable(variable),
            folder: Path::new(""),
        };
        reading.add(given, &value)?;
    }
    let (files, is_its_project) = files(folder)?;
    for (file, table) in &files {
        let for_pip = table.get("pip").and_then(Value::as_table);
        let keys = variables().map(|(_, key)| *key).chain(KEYS_OF_FILES);
        for key in keys.chain(NOT_FOLLOWED) {
            let values = for_pip.into_iter().chain([table]);
            for value in values.filter_map(|table| table.get(key)) {
                let given = Given {
                    key,
                    place: format!("{key} in {}", file.display()),
                    origin: Origin::FileOf(Installer::Uv),
                    folder: file.parent().unwrap_or(file),
                };
                reading.add(given, value)?;
            }
        }
    }
    Ok((reading.settings, is_its_project))
}

struct Reading {
    settings: Settings,
    /// The keys with one value that have theirs already.
    settled: Vec<String>,
}

impl Reading {
    fn add(&mut self, given: Given<'_>, value: &Value) -> Result<(), String> {
        let (key, place) = (given.key, &given.place);
        let values = value
            .as_array()
            .map_or(std::slice::from_ref(value), |all| all);
        if values.is_empty() {
            return Ok(());
        } else if NOT_FOLLOWED.contains(&key) {
            let remark = format!("kernfit does not follow {place}, so uv may take other releases.");
            self.settings.remarks.push(remark);
            return Ok(());
        }
        for value in values {
            self.add_one(&given, value)
                .map_err(|cause| format!("{place} is not understood: {cause}"))?;
        }
        self.settled.push(key.to_owned());
        if key != "allow-insecure-host" {
            self.settings.given.push(place.to_owned());
        }
        Ok(())
    }

    fn add_one(&mut self, given: &Given<'_>, value: &Value) -> Result<(), String> {
        let (key, settings) = (given.key, &mut self.settings);
        let text = match value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let index = |text: &str| Index::new(text, given.folder, &given.origin);
        match (key, &*text) {
            ("index" | "default-index" | "extra-index-url" | "index-url", _) => {
                self.add_index(given, value)?;
            }
            ("find-links", _) => settings.add_links(index(&text)?),
            ("allow-insecure-host", _) => {
                let host = text.rsplit("://").next().unwrap_or_default();
                settings.apply("trusted-host", host.trim_end_matches('/'), &given.origin)?;
            }
            ("constraints", _) => settings.unread[0].push(index(&text)?.location),
            ("overrides", _) => settings.unread[1].push(index(&text)?.location),
            ("constraint-dependencies", _) => settings.constraints.push(Wanted::parse(&text)?),
            ("override-dependencies", _) => settings.overrides.push(Wanted::parse(&text)?),
            _ if self.settled.iter().any(|settled| settled == key) => {}
            (_, "false") => {}
            ("no-index", _) => settings.has_no_index = true,
            ("no-build", _) => settings.wheels_only.set(EVERY_PACKAGE, true),
            ("no-binary", "true") => settings.wheels_only.set(EVERY_PACKAGE, false),
            ("no-binary" | "only-binary", _) => settings.apply(key, &text, &given.origin)?,
            ("exclude-newer", _) => settings.uploaded_before = Some(moment(&text, true)?),
            ("index-strategy", "first-index") => settings.strategy = Strategy::FirstIndex,
            ("index-strategy", "unsafe-best-match") => settings.strategy = Strategy::BestMatch,
            ("index-strategy", "unsafe-first-match") => settings.strategy = Strategy::FirstMatch,
            ("prerelease", "allow") => settings.pre_releases.set(EVERY_PACKAGE, true),
            ("prerelease", "disallow") => settings.pre_releases.set(EVERY_PACKAGE, false),
            ("prerelease", _) | ("resolution", "highest") => {}
            ("resolution", "lowest") => settings.resolution = Some("lowest"),
            ("resolution", "lowest-direct") => settings.resolution = Some("lowest-direct"),
            ("torch-backend", build) => {
                let (address, _) = torch_index();
                let address = format!("{address}/{build}");
                settings.torch_backend = Some(TorchBackend {
                    index: (build != "auto").then(|| index(&address)).transpose()?,
                    packages: torch_packages().collect(),
                });
            }
            _ => return Err("kernfit does not know that value".to_owned()),
        }
        Ok(())
    }

    fn add_index(&mut self, given: &Given<'_>, value: &Value) -> Result<(), String> {
        let field = |name: &str| value.get(name);
        let is_set = |name| field(name).and_then(Value::as_bool) == Some(true);
        let text = field("url").unwrap_or(value).as_str();
        let text = text.ok_or("it has no address")?;
        let (name, text) = match text.split_once('=') {
            Some((name, address)) if !name.contains([':', '/']) => (Some(name), address),
            _ => (field("name").and_then(Value::as_str), text),
        };
        let mut index = Index::new(text, given.folder, &given.origin)?;
        index.is_flat = field("format").and_then(Value::as_str) == Some("flat");
        let statuses = field("ignore-error-codes").and_then(Value::as_array);
        let statuses = statuses.into_iter().flatten();
        let statuses = statuses.filter_map(|status| status.as_integer()?.try_into().ok());
        index.ignored_statuses = statuses.collect();
        if let Some(name) = name {
            if self.settings.named.iter().any(|(known, _)| known == name) {
                return Ok(());
            }
            let name = name.to_uppercase().replace(['-', '.'], "_");
            let [user, password] = ["USERNAME", "PASSWORD"]
                .map(|part| env::var(format!("UV_INDEX_{name}_{part}")).ok());
            if let (Some(address), true) = (index.address(), user.is_some() || password.is_some()) {
                let login = [user, password].map(Option::unwrap_or_default).join(":");
                index.location = Location::Server(address.clone().with_login(login));
            }
        }
        self.settings
            .named
            .extend(name.map(|name| (name.to_owned(), index.clone())));
        let is_default = is_set("default") || matches!(given.key, "default-index" | "index-url");
        if is_set("explicit") {
            // Only a project's own sources lead there, but its login serves a lock file's wheels.
            self.settings
                .access
                .indexes
                .extend(index.address().cloned());
        } else if is_default {
            self.settings.main.get_or_insert(index);
        } else {
            self.settings.extra.push(index);
        }
        Ok(())
    }
}

impl Index {
    /// Whether uv goes on to the next index after `status`. PyTorch's answers 403 for what it lacks.
    pub(crate) fn lets_uv_go_on(&self, status: u16) -> bool {
        self.ignored_statuses.contains(&status) || (status == 403 && self.is_torchs())
    }

    pub(crate) fn is_torchs(&self) -> bool {
        let torch = Address::parse(torch_index().0).ok();
        self.address().map(Address::origin) == torch.as_ref().map(Address::origin)
    }
}

//! A `pyproject.toml` as a tree of values.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use kernfit_model::canonical;
use toml::{Table, Value};

use crate::{locks::parse_toml, requirement::Wanted};

pub(super) const MOST_MEGABYTES: u64 = 10;

/// A `pyproject.toml`, and the folder that it lies in.
pub struct Project {
    table: Value,
    pub(super) folder: PathBuf,
}

pub(super) fn list(value: Option<&Value>) -> &[Value] {
    value.map_or(&[], |value| {
        value
            .as_array()
            .map_or(std::slice::from_ref(value), |all| all)
    })
}

pub(super) fn texts(value: Option<&Value>) -> impl Iterator<Item = &str> {
    list(value).iter().filter_map(Value::as_str)
}

pub(super) fn entries(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> + Clone {
    value
        .and_then(Value::as_table)
        .into_iter()
        .flat_map(|table| table.iter().collect_vec())
}

pub(super) fn named<'a>(table: Option<&'a Value>, name: &str) -> Option<&'a Value> {
    entries(table).find_map(|(own, value)| (canonical(own) == name).then_some(value))
}

pub(super) fn parsed(line: &str) -> Result<Wanted, String> {
    Wanted::parse(line).map_err(|cause| {
        let shown = kernfit_report::secrets::without_secrets(line);
        format!("`{shown}` is not understood: {cause}")
    })
}

impl Project {
    pub(crate) fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let table = Value::Table(parse_toml::<Table>(text, 1)?);
        Ok(Self {
            table,
            folder: folder.to_owned(),
        })
    }

    /// That in `folder`, if there is one.
    pub fn in_folder(folder: &Path) -> Option<Self> {
        let text = kernfit_archive::read_text_file(&folder.join("pyproject.toml"), MOST_MEGABYTES);
        Self::parse(&text.ok()?, folder).ok()
    }

    pub(super) fn get(&self, path: &str) -> Option<&Value> {
        path.split('.')
            .try_fold(&self.table, |table, key| table.get(key))
    }

    /// The extra or the group that requires the package `name`, unless the project itself does. The first is true for an extra.
    pub fn place_of(&self, name: &str) -> Option<Option<(bool, String)>> {
        let names_it = |value: Option<&Value>| {
            texts(value).any(|line| canonical(line) == name) || named(value, name).is_some()
        };
        let among = |table, is_extra| {
            let mut all = entries(self.get(table));
            let found = all.find(|(_, value)| names_it(value.get("dependencies").or(Some(value))));
            found.map(|(own, _)| Some((is_extra, own.clone())))
        };
        let is_its_own = names_it(self.get("project.dependencies"))
            || names_it(self.get("tool.poetry.dependencies"));
        is_its_own
            .then_some(None)
            .or_else(|| among("project.optional-dependencies", true))
            .or_else(|| among("dependency-groups", false))
            .or_else(|| among("tool.poetry.group", false))
    }

    /// Whether it has Poetry's tables.
    pub fn is_poetrys(&self) -> bool {
        self.get("tool.poetry").is_some()
    }

    pub(crate) fn name(&self) -> Option<String> {
        texts(self.get("project.name").or(self.get("tool.poetry.name")))
            .next()
            .map(canonical)
    }
}

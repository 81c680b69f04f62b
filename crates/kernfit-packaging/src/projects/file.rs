//! A `pyproject.toml` as a tree of values.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use kernfit_model::canonical;
use toml::{Table, Value};

use crate::{locks::parse_toml, requirement::Wanted};

pub(super) const MOST_MEGABYTES: u64 = 10;

/// A `pyproject.toml`, and the folder that it lies in.
pub(crate) struct Project {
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
    pub fn parse(text: &str, folder: &Path) -> Result<Self, String> {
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

    pub fn name(&self) -> Option<String> {
        texts(self.get("project.name").or(self.get("tool.poetry.name")))
            .next()
            .map(canonical)
    }
}

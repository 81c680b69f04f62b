//! The data tables. They are compiled into the program, and a later catalogue may bring newer ones.

use std::{collections::BTreeMap, fmt::Debug, str::FromStr, sync::OnceLock};

type Tables = BTreeMap<&'static str, &'static str>;

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../data/", $name, ".tsv")))),*] };
}
const BUILT_IN: &[(&str, &str)] = &built_in!(
    "amd-processors",
    "cuda-toolkits",
    "gpus",
    "instance-types",
    "intel-architectures",
    "jetson-releases",
    "libraries",
    "nvidia-architectures",
    "rocm-targets",
    "statements"
);
static IN_USE: OnceLock<Tables> = OnceLock::new();

fn in_use() -> &'static Tables {
    IN_USE.get_or_init(|| BUILT_IN.iter().copied().collect())
}

pub(crate) fn text(name: &str) -> &'static str {
    in_use()[name]
}

/// The name and the text of each table.
pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    in_use().clone().into_iter()
}

/// Fails unless each of `tables` has the columns that this program reads.
pub fn ensure_fitting(tables: &Tables) -> Result<(), String> {
    for (name, own) in BUILT_IN {
        let other = tables.get(name).unwrap_or(own);
        let columns = |line: &str| line.split('\t').count();
        let heading = own.lines().next().unwrap_or_default();
        if other.lines().next() != Some(heading)
            || other.lines().any(|row| columns(row) != columns(heading))
        {
            return Err(format!(
                "its table {name} has other columns than this kernfit reads; upgrade kernfit"
            ));
        }
    }
    Ok(())
}

/// Has `tables` used in the place of the program's own, unless one has been used already.
pub fn replace(tables: Tables) -> Result<(), String> {
    ensure_fitting(&tables)?;
    IN_USE.get_or_init(|| BUILT_IN.iter().copied().chain(tables).collect());
    Ok(())
}

/// The rows below the heading of a tab-separated table. Tests load every table, so a bad row
/// cannot reach a release.
pub fn rows<const COLUMNS: usize>(
    table: &'static str,
) -> impl Iterator<Item = [&'static str; COLUMNS]> {
    table.lines().skip(1).map(|line| {
        let cells: Vec<_> = line.split('\t').collect();
        cells.try_into().expect("a built-in row has every column")
    })
}

pub(crate) fn cell<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().expect("a built-in cell is well formed")
}

pub(crate) fn optional_cell<T: FromStr<Err: Debug>>(text: &str) -> Option<T> {
    (!text.is_empty()).then(|| cell(text))
}

/// Stores a type in JSON and TOML as the text that people type.
macro_rules! stored_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }
    };
}
pub(crate) use stored_as_text;

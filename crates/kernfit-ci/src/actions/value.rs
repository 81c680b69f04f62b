//! The values of GitHub's expressions.

use std::collections::BTreeMap;

use github_actions_expressions::Evaluation;

use crate::text::Text;

/// An object's members.
pub type Members = BTreeMap<String, Value>;

/// A value that the files decide in whole or in part.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    Text(Text),
    List(Vec<Value>),
    Object(Members),
    /// An object with more members than the files show.
    Open(Members),
}

/// Members from pairs of names and values.
pub fn members<K: Into<String>, V: Into<Value>>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Members {
    pairs
        .into_iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

impl<T: Into<Text>> From<T> for Value {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl Value {
    /// As `fromJSON` reads it.
    pub fn from_json(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(truth) => Self::Bool(truth),
            Json::Number(number) => Self::Number(number.as_f64().unwrap_or(f64::NAN)),
            Json::String(text) => text.into(),
            Json::Array(items) => Self::List(items.into_iter().map(Self::from_json).collect()),
            Json::Object(all) => Self::Object(
                all.into_iter()
                    .map(|(name, value)| (name, Self::from_json(value)))
                    .collect(),
            ),
        }
    }

    /// A member or item, which is null if there is none. `None` if that is not known.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let named = |members: &'_ Members| {
            members
                .keys()
                .position(|name| name.eq_ignore_ascii_case(key))
        };
        let found = match self {
            Self::Open(members) => Some(members.values().nth(named(members)?)?),
            Self::Object(members) => named(members).and_then(|index| members.values().nth(index)),
            Self::List(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
            Self::Text(text) => text.known().map(|_| None)?,
            _ => None,
        };
        Some(found.unwrap_or(&Self::Null))
    }

    /// A known scalar, for GitHub's rules of comparison.
    pub fn evaluation(&self) -> Option<Evaluation> {
        Some(match self {
            Self::Null => Evaluation::Null,
            Self::Bool(truth) => Evaluation::Boolean(*truth),
            Self::Number(number) => Evaluation::Number(*number),
            Self::Text(text) => Evaluation::String(text.known()?.to_owned()),
            _ => return None,
        })
    }

    /// As GitHub turns a scalar into text. A list or an object shows its values, as in a job's name.
    pub fn text(&self) -> Text {
        let joined = |values: Vec<Text>| Text::join(&values, ", ");
        match self {
            Self::Text(text) => text.clone(),
            Self::List(items) => joined(items.iter().map(Self::text).collect()),
            Self::Object(members) | Self::Open(members) => {
                joined(members.values().map(Self::text).collect())
            }
            _ => self
                .evaluation()
                .map(|scalar| scalar.sema().to_string())
                .unwrap_or_default()
                .into(),
        }
    }

    /// Whether it counts as true, unless that depends on a hole.
    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::Text(text) => text.is_empty().map(|is_empty| !is_empty),
            _ => Some(self.evaluation().is_none_or(|scalar| scalar.as_boolean())),
        }
    }
}

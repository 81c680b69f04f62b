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
pub fn members(all: impl IntoIterator<Item = (impl Into<String>, impl Into<Value>)>) -> Members {
    let all = all.into_iter();
    Members::from_iter(all.map(|(name, value)| (name.into(), value.into())))
}

impl<T: Into<Text>> From<T> for Value {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl Value {
    /// An object of which no member is known.
    pub const UNKNOWN_OBJECT: Self = Self::Open(Members::new());

    /// A member or item, which is null if there is none. `None` if that is not known.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let found = match self {
            Self::Open(members) | Self::Object(members) => {
                let mut members = members.iter();
                members.find_map(|(own, value)| own.eq_ignore_ascii_case(key).then_some(value))
            }
            Self::List(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
            Self::Text(text) => text.known().map(|_| None)?,
            _ => None,
        };
        found.or((!matches!(self, Self::Open(_))).then_some(&Self::Null))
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
        let parts: Vec<_> = match self {
            Self::Text(text) => return text.clone(),
            Self::List(items) => items.iter().map(Self::text).collect(),
            Self::Object(all) | Self::Open(all) => all.values().map(Self::text).collect(),
            _ => Vec::from_iter(self.evaluation().map(|own| own.sema().to_string().into())),
        };
        Text::join(&parts, ", ")
    }

    /// Whether it counts as true, unless that depends on a hole.
    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::Text(text) => text.is_empty().map(|is_empty| !is_empty),
            _ => Some(self.evaluation().is_none_or(|scalar| scalar.as_boolean())),
        }
    }
}

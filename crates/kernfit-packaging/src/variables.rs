//! `${NAME}` in a requirements file, which often stands for a secret.

use std::env;

use lazy_regex::{Captures, Lazy, Regex, lazy_regex};

static VARIABLE: Lazy<Regex> = lazy_regex!(r"\$\{([A-Z0-9_]+)\}");

fn value_of(variable: &Captures<'_>) -> Option<String> {
    env::var(&variable[1])
        .ok()
        .filter(|value| !value.is_empty())
}

pub(crate) fn expanded(text: &str) -> String {
    let value = |found: &Captures<'_>| value_of(found).unwrap_or_else(|| found[0].to_owned());
    VARIABLE.replace_all(text, value).into_owned()
}

/// `text` with the name of each variable of `line` in the place of its value.
pub(crate) fn hidden(text: &str, line: &str) -> String {
    let hide = |text: String, found: Captures<'_>| match value_of(&found) {
        Some(value) => text.replace(&value, &found[0]),
        None => text,
    };
    VARIABLE.captures_iter(line).fold(text.to_owned(), hide)
}

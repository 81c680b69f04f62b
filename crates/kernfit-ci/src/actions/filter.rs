//! Branch, tag and path filters. Containment is claimed only where it can be shown.

use std::fmt;

use regex_lite::Regex;

use crate::yaml::Node;

const SPECIAL: [char; 5] = ['*', '?', '+', '[', '\\'];

/// Patterns in order, each admitting or rejecting. The last that matches decides.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Filter(Vec<(bool, String)>);

impl Default for Filter {
    fn default() -> Self {
        Self(vec![(true, "**".to_owned())])
    }
}

impl Filter {
    /// Reads `key` or `key-ignore`.
    pub fn read(settings: &Node, key: &str) -> Self {
        let rule = |item: &Node| match item.text().strip_prefix('!') {
            Some(pattern) => (false, pattern.to_owned()),
            None => (true, item.text().to_owned()),
        };
        let mut filter = match settings.get(key).items() {
            [] => Self::default(),
            items => Self(items.iter().map(rule).collect()),
        };
        let ignored = settings
            .get(&format!("{key}-ignore"))
            .items()
            .iter()
            .map(rule);
        filter
            .0
            .extend(ignored.map(|(admits, pattern)| (!admits, pattern)));
        filter
    }

    /// Whether it lets everything pass.
    pub fn is_everything(&self) -> bool {
        *self == Self::default()
    }

    /// The one name that passes, if there is only one.
    pub fn only_name(&self) -> Option<&str> {
        match self.0.as_slice() {
            [(true, name)] if !name.contains(SPECIAL) => Some(name),
            _ => None,
        }
    }

    /// Whether everything that passes `other` passes this.
    pub fn contains(&self, other: &Self) -> bool {
        let passes = |index: usize, pattern: &str| {
            let rejected_there = |rejected: &str| {
                other.0[index..]
                    .iter()
                    .any(|(admits, wide)| !admits && includes(wide, rejected))
            };
            for (admits, own) in self.0.iter().rev() {
                if *admits && includes(own, pattern) {
                    return true;
                }
                if !admits && !are_disjoint(own, pattern) && !rejected_there(own) {
                    return false;
                }
            }
            false
        };
        self == other
            || other
                .0
                .iter()
                .enumerate()
                .all(|(index, (admits, pattern))| !admits || passes(index, pattern))
    }
}

/// Whether `wide` matches all that `narrow` does.
fn includes(wide: &str, narrow: &str) -> bool {
    // Each wildcard becomes text that only an equally wide wildcard matches.
    let widest_instance = narrow
        .replace("**", "\u{1}/\u{1}/\u{1}")
        .replace('*', "\u{1}");
    let instances = [widest_instance, narrow.replace("**/", "").replace('*', "")];
    wide == narrow
        || wide == "**"
        || !narrow.contains(&SPECIAL[1..])
            && instances.iter().all(|instance| matches(wide, instance))
}

fn are_disjoint(a: &str, b: &str) -> bool {
    // `?` and `+` make the character before them optional or repeated.
    let start = |pattern: &'_ str| match pattern.find(SPECIAL) {
        Some(at) if pattern[at..].starts_with('?') => String::new(),
        at => pattern[..at.unwrap_or(pattern.len())].to_owned(),
    };
    let end = |pattern: &'_ str| {
        let end = pattern.rsplit(['*', '?', '+', ']']).next().unwrap_or("");
        end.trim_start_matches('/').to_owned()
    };
    match (a.contains(SPECIAL), b.contains(SPECIAL)) {
        (_, false) => !matches(a, b),
        (false, _) => !matches(b, a),
        _ => {
            !start(a).starts_with(&start(b)) && !start(b).starts_with(&start(a))
                || !end(a).ends_with(&end(b)) && !end(b).ends_with(&end(a))
        }
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    if !pattern.contains(SPECIAL) {
        return pattern == name;
    }
    let mut regex = String::from("^");
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        let (piece, length) = match first {
            '*' if rest.starts_with("**/") => ("(?:.*/)?".to_owned(), 3),
            '*' if rest.starts_with("**") => (".*".to_owned(), 2),
            '*' => ("[^/]*".to_owned(), 1),
            '?' | '+' => (first.to_string(), 1),
            '[' => {
                let length = rest.find(']').map_or(rest.len(), |end| end + 1);
                (rest[..length].to_owned(), length)
            }
            '\\' if rest[1..].starts_with(SPECIAL) => (rest[..2].to_owned(), 2),
            _ => (regex_lite::escape(&first.to_string()), first.len_utf8()),
        };
        regex.push_str(&piece);
        rest = &rest[length..];
    }
    Regex::new(&(regex + "$")).is_ok_and(|regex| regex.is_match(name))
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = |(admits, pattern): &(bool, String)| {
            format!("{}{pattern}", if *admits { "" } else { "!" })
        };
        f.write_str(&self.0.iter().map(rule).collect::<Vec<_>>().join("|"))
    }
}

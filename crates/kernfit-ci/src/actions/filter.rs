//! Branch, tag and path filters. Containment is claimed only where it can be shown.

use regex_lite::Regex;

use crate::yaml::Node;

const SPECIAL: [char; 5] = ['*', '?', '+', '[', '\\'];

/// Patterns in order, of which those after a `!` reject. The last that matches decides.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Filter(pub Vec<String>);

impl Filter {
    /// Reads `key` or `key-ignore`.
    pub fn read(settings: &Node, key: &str) -> Self {
        let mut rules: Vec<_> = settings.texts(key).map(String::from).collect();
        rules.extend(rules.is_empty().then(|| "**".to_owned()));
        let negated = |pattern| format!("!{pattern}").replace("!!", "");
        rules.extend(settings.texts(&format!("{key}-ignore")).map(negated));
        Self(rules)
    }

    /// The one name that passes, if there is only one.
    pub fn only_name(&self) -> Option<&str> {
        match &self.0[..] {
            [name] if !name.contains(SPECIAL) => Some(name),
            _ => None,
        }
    }

    /// Whether everything that passes `other` passes this.
    pub fn contains(&self, other: &Self) -> bool {
        let passes = |(index, pattern): (usize, &String)| {
            let later = || other.0[index..].iter().filter(|own| own.starts_with('!'));
            let is_harmless = |rejected: &str| {
                are_disjoint(rejected, pattern) || later().any(|own| includes(&own[1..], rejected))
            };
            let decision = |own: &String| match own.strip_prefix('!') {
                Some(rejected) => (!is_harmless(rejected)).then_some(false),
                None => includes(own, pattern).then_some(true),
            };
            pattern.starts_with('!') || self.0.iter().rev().find_map(decision) == Some(true)
        };
        self == other || other.0.iter().enumerate().all(passes)
    }
}

/// Whether `wide` matches all that `narrow` does.
fn includes(wide: &str, narrow: &str) -> bool {
    // Each wildcard becomes text that only an equally wide wildcard matches, and then nothing.
    let longest = narrow.replace("**", "\0/\0/\0").replace('*', "\0");
    let shortest = narrow.replace("**/", "").replace('*', "");
    let has_only_stars = !narrow.contains(&SPECIAL[1..]);
    let matches_both = |wide: Regex| wide.is_match(&longest) && wide.is_match(&shortest);
    wide == narrow || wide == "**" || has_only_stars && as_regex(wide).is_ok_and(matches_both)
}

/// Whether the plain text at their starts, or at their ends, keeps them from matching one name.
fn are_disjoint(first: &str, second: &str) -> bool {
    // `?` makes the character before it optional.
    let starts = [first, second].map(|own| own.split(SPECIAL).find(|_| !own.contains('?')));
    let [own, other] = starts.map(Option::unwrap_or_default);
    let ends = [first, second].map(|pattern| pattern.rsplit(['*', '?', '+', ']', '\\']).next());
    let [own_end, other_end] = ends.map(|end| end.unwrap_or("").trim_start_matches('/'));
    !own.starts_with(other) && !other.starts_with(own)
        || !own_end.ends_with(other_end) && !other_end.ends_with(own_end)
}

fn as_regex(pattern: &str) -> Result<Regex, regex_lite::Error> {
    let mut regex = regex_lite::escape(pattern).replace(r"\*\*/", "(?:.*/)?");
    regex = regex.replace(r"\*\*", ".*").replace(r"\*", "[^/]*");
    for shared in ["?", "+", "[", "]", "-"] {
        regex = regex.replace(&format!("\\{shared}"), shared);
    }
    Regex::new(&format!("^{regex}$"))
}

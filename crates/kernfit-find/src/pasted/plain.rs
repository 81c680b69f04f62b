//! A pasted text without what terminals, logs and trackers have put around it.

use itertools::Itertools;
use lazy_regex::{Regex, regex};

pub(super) fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The first group of each match of each of `patterns`.
pub(super) fn matches<'a>(patterns: &[&str], text: &'a str) -> Vec<&'a str> {
    let of_one = |source: &&str| {
        let pattern = pattern(source);
        let groups = pattern.captures_iter(text).filter_map(|found| found.get(1));
        groups.map(|group| group.as_str().trim()).collect_vec()
    };
    patterns.iter().flat_map(of_one).collect()
}

/// Each line from its first telling word on. A form's heading and its answer become `heading: answer`.
pub(super) fn plain(text: &str) -> String {
    let colour = regex!(r"(?:\x1b|\x{241b}|\\x1b|\x{fffd})\[[0-9;]*[A-Za-z]");
    let before = regex!(
        r"^(?:[>\s\x{feff}\x{2022}]|\[?\d{4}-\d\d-\d\d[T ][\d:.,]+Z?\]?:?|#\d+ [\d.]+ |\(\w+ pid=\d+\)|\[rank\d+\]:|[\w.-]+ +\| )*"
    );
    let line = |line: &str| {
        let line = line
            .replace('\u{a0}', " ")
            .replace('\u{ff1a}', ":")
            .replace(['`', '*'], "");
        let line = before.replace(&line, "");
        // uv lists what it removes with a minus, and that is no bullet.
        match regex!(r"^- [\w.-]+==").is_match(&line) && text.contains("+ ") {
            true => line.trim().to_owned(),
            false => line.trim_start_matches(['-', '+', ' ']).trim().to_owned(),
        }
    };
    let text = colour.replace_all(text, "");
    let text = text.split(['\n', '\r']).map(line).join("\n");
    // The answer also stays a line of its own, since it may be the first of a tool's output.
    regex!(r"(?m)^#+ *([^\n:]{1,60}):?\n+([^#\n].*)")
        .replace_all(&text, "$1: $2\n$2")
        .into_owned()
}

//! PowerShell and cmd steps, respelt line by line as shell.
//!
//! Plain commands and assignments carry over. Whatever stands inside a block is conditional.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::{arguments::is_among, text::Text};

/// The languages of Windows steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    PowerShell,
    Cmd,
}

type Rules = Vec<(Regex, &'static str)>;

fn rules(rules: &[(&str, &'static str)]) -> Rules {
    let compile =
        |&(pattern, with): &(&str, _)| (Regex::new(pattern).expect("the pattern is valid"), with);
    rules.iter().map(compile).collect()
}

static POWERSHELL: LazyLock<Rules> = LazyLock::new(|| {
    rules(&[
        (
            r"(?i)\|\s*(out-file|add-content)\b.*\$env:(GITHUB_\w+).*$",
            ">> $$$2",
        ),
        (r#"^(".*" *>>)"#, "echo $1"),
        (r"(?i)^\$env:(\w+)\s*=\s*", "export $1="),
        (r"^\$(\w+)\s*=\s*", "$1="),
        (r"(?i)\$\{?env:(\w+)\}?", "$${$1}"),
        (r"(?i)^set-location\b", "cd"),
        (r"(?i)^push-location\b", "pushd"),
        (r"(?i)^pop-location\b", "popd"),
        (r"^&\s*", ""),
    ])
});

static CMD: LazyLock<Rules> = LazyLock::new(|| {
    rules(&[
        (r"(?i)^(@?echo off|@?rem\b|::).*", ""),
        (r#"(?i)^set\s+"?(\w+)=(.*?)"?$"#, "export $1=\"$2\""),
        (r"(?i)^set\s+/a\s+(\w+)=(.*)", "export $1=($2)"),
        (r"%(\w+)%", "$${$1}"),
        (r"(?i)^cd /d\b", "cd"),
        (";", "\\;"),
    ])
});

/// Keeps every command on its line.
pub fn as_shell(text: &Text, language: Language) -> Text {
    let (continuation, rules, brackets) = match language {
        Language::PowerShell => ('`', &*POWERSHELL, ['{', '}']),
        Language::Cmd => ('^', &*CMD, ['(', ')']),
    };
    let (mut result, mut line, mut joined_lines, mut depth) =
        (Text::default(), Text::default(), 0, 0usize);
    for physical in text.within("", "\n").split("\n") {
        joined_lines += 1;
        let shown = physical.shown().trim_end();
        let indent = shown.len() - shown.trim_start().len();
        line.push(
            &physical
                .slice(indent..shown.strip_suffix(continuation).unwrap_or(shown).len())
                .within("", " "),
        );
        if shown.ends_with(continuation) {
            continue;
        }
        let statement = respelt(&line.slice(0..line.shown().len() - 1), rules);
        if depth > 0 && !statement.shown().is_empty() {
            result.push(&Text::unknown("a condition").within("[ ", " ] && "));
        }
        result.push(&statement.within("", &"\n".repeat(joined_lines)));
        let [opened, closed] = brackets.map(|bracket| line.shown().matches(bracket).count());
        (depth, line, joined_lines) = ((depth + opened).saturating_sub(closed), Text::default(), 0);
    }
    result
}

/// A line that is more than a plain command or assignment becomes a command that is not known.
fn respelt(line: &Text, rules: &Rules) -> Text {
    let apply =
        |text: String, (rule, with): &(Regex, &str)| rule.replace_all(&text, *with).into_owned();
    let respelt = line.map(|known| rules.iter().fold(known.replace('\\', "/"), apply));
    let shown = respelt.shown();
    let keyword = shown.split(' ').next().unwrap_or("").to_lowercase();
    let is_plain = !shown.replace("${", "").contains(['{', '(', ')', '`'])
        && shown.matches('"').count().is_multiple_of(2)
        && !is_among(&keyword, "if for else exit }");
    let is_name = |name: &str| {
        name.trim_start_matches("export ")
            .chars()
            .all(|c| c.is_alphanumeric() || c == '_')
    };
    match respelt.setting() {
        _ if shown.starts_with('#') || is_among(shown, "} )") => Text::default(),
        _ if is_plain => respelt,
        Some((name, value)) if is_name(name) => {
            Text::unknown(value.shown()).within(&format!("{name}="), "")
        }
        _ => Text::unknown(line.shown()),
    }
}

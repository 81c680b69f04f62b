//! PowerShell and cmd steps, respelt line by line as shell.
//!
//! Plain commands and assignments carry over. Whatever stands inside a block is conditional.

use lazy_regex::{Lazy, Regex, regex};

use crate::{names::is_among, text::Text};

/// Patterns, each with what takes its place.
type Rules = [(&'static Lazy<Regex>, &'static str)];

static TO_GITHUB: &Lazy<Regex> =
    regex!(r"(?i)\|\s*(?:out-file|add-content)\b.*\$env:(GITHUB_\w+).*$");
static COMPUTED: &Lazy<Regex> = regex!(r#"^((?:export )?\w+)=(&.*|[^"'].*\s.*|.*\s\+\s.*)$"#);

static POWERSHELL: &Rules = &[
    (TO_GITHUB, ">> $$$1"),
    (regex!(r#"^(".*" *>>)"#), "echo $1"),
    (regex!(r"(?i)^\$env:(\w+)\s*=\s*"), "export $1="),
    (regex!(r"^\$(\w+)\s*=\s*"), "$1="),
    (COMPUTED, "$1=($2)"),
    (regex!(r"(?i)\$\{?env:(\w+)\}?"), "$${$1}"),
    (regex!(r"(?i)^set-location\b"), "cd"),
    (regex!(r"^&\s*"), ""),
];

static CMD: &Rules = &[
    (regex!(r"(?i)^(@?echo off|@?rem\b|::).*"), ""),
    (regex!(r#"(?i)^set\s+"?(\w+)=(.*?)"?$"#), "export $1=\"$2\""),
    (regex!(r"(?i)^set\s+/a\s+(\w+)=(.*)"), "export $1=($2)"),
    (regex!(r"%(\w+)%"), "$${$1}"),
    (regex!(r"(?i)^cd /d\b"), "cd"),
];

/// `language` is a shell's name or a file's ending. Every command keeps its line.
pub fn as_shell(text: Text, language: &str) -> Text {
    let (continuation, rules, brackets) = match language {
        "pwsh" | "powershell" | "ps1" => ('`', POWERSHELL, ['{', '}']),
        "cmd" | "bat" => ('^', CMD, ['(', ')']),
        _ => return text,
    };
    let (mut result, mut depth) = (Text::default(), 0usize);
    let is_continued = |line: &Text, _: &Text| line.shown().trim_end().ends_with(continuation);
    let trimmed = |line: &Text| {
        let shown = line.shown().trim_end().trim_end_matches(continuation);
        line.slice(shown.len() - shown.trim_start().len()..shown.len())
    };
    for lines in text.split("\n").chunk_by(is_continued) {
        let line = Text::join(lines.iter().map(trimmed), " ");
        let mut statement = respelt(&line, rules);
        // In cmd a semicolon is plain text, as it is between quotes in shell.
        if continuation == '^' {
            let mut parts = statement.split("\"");
            for unquoted in parts.iter_mut().step_by(2) {
                *unquoted = unquoted.replace(";", "\\;");
            }
            statement = Text::join(parts, "\"");
        }
        if depth > 0 && !statement.shown().is_empty() {
            result.push(&Text::unknown("a condition").after("[ ").and(" ] && "));
        }
        result.push(&statement.and(&"\n".repeat(lines.len())));
        let [opened, closed] = brackets.map(|bracket| line.shown().matches(bracket).count());
        depth = (depth + opened).saturating_sub(closed);
    }
    result
}

/// A line that is more than a plain command or assignment becomes a command that is not known.
fn respelt(line: &Text, rules: &Rules) -> Text {
    let mut respelt = line.replace("\\", "/");
    for (rule, with) in rules {
        respelt = respelt.map(|known| rule.replace_all(known, *with).into_owned());
    }
    let shown = respelt.shown();
    let keyword = shown.split(' ').next().unwrap_or("").to_lowercase();
    let is_plain = !shown.replace("${", "").contains(['{', '(', ')', '`'])
        && shown.matches('"').count().is_multiple_of(2)
        && !is_among(&keyword, "if for else exit }");
    let is_in_a_name = |c: char| c.is_alphanumeric() || c == '_';
    let only_steers = regex!(
        r"(?i)^(?:(?:[})] *)?(?:if|else)\b[^&|]*[({]|(?:if [^&|]* )?exit(?: /b)?(?: \S+)?)$"
    );
    match respelt.setting() {
        _ if shown.starts_with('#') || is_among(shown, "} )") || only_steers.is_match(shown) => {
            Text::default()
        }
        _ if is_plain => respelt,
        Some((name, value)) if name.trim_start_matches("export ").chars().all(is_in_a_name) => {
            let command = Text::unknown(value.shown());
            command.after(&format!("{name}=$(")).and(")")
        }
        _ => Text::unknown(line.shown()),
    }
}

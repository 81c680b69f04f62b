//! Changes to a file's text that no tool makes. All else in it stays as it is.

use itertools::Itertools;
use kernfit_find::mending::Change;
use kernfit_model::canonical;
use lazy_regex::regex;

fn line_ending(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// A requirements file with the new version on each line that rules it out, and a line for each main package that has none.
pub(crate) fn with_pins(text: &str, changes: &[Change], index: Option<&str>) -> String {
    let start = regex!(
        r"^(\x{feff}?\s*)([A-Za-z0-9][\w.-]*)(\s*\[[^\]]*\])?([\s<>=!~,()\w.*+]*?)(\s*(;|#|$))"
    );
    let mut seen = Vec::new();
    let rewritten = |line: &str| {
        let parts = start.captures(line)?;
        let change = changes
            .iter()
            .find(|change| change.name == canonical(&parts[2]))?;
        let (versions, extras) = (
            parts.get(4)?,
            parts.get(3).map_or("", |extras| extras.as_str()),
        );
        seen.push(&change.name);
        Some(match &change.to {
            None => format!("{}# {}", &parts[1], &line[parts[1].len()..]),
            Some(_) if !change.is_main => line.to_owned(),
            Some(to) => format!(
                "{}{}{extras}{}{}",
                &parts[1],
                &parts[2],
                change
                    .address
                    .as_ref()
                    .map_or(format!("=={to}"), |address| format!(" @ {address} ")),
                &line[versions.end()..]
            ),
        })
    };
    let mut rewritten = rewritten;
    let mut text = text
        .split_inclusive('\n')
        .map(|line| rewritten(line).unwrap_or(line.to_owned()))
        .join("");
    let new = changes
        .iter()
        .filter(|change| change.is_main && !seen.contains(&&change.name));
    let new = new.filter_map(Change::requirement);
    for line in index
        .map(|index| format!("--extra-index-url {index}"))
        .into_iter()
        .chain(new)
    {
        let ending = line_ending(&text);
        text = format!(
            "{text}{}{line}{ending}",
            if text.ends_with('\n') { "" } else { ending }
        );
    }
    text
}

/// A `pyproject.toml` with which uv leaves the package `name` out, whatever requires it.
pub(crate) fn without_for_uv(text: &str, name: &str) -> String {
    let (entry, ending) = (
        format!("\"{name}; sys_platform == 'never'\""),
        line_ending(text),
    );
    let list = regex!(r"(?m)^\s*override-dependencies\s*=\s*\[").find(text);
    let table = regex!(r"(?m)^\s*\[tool\.uv\].*\n").find(text);
    let (place, words) = match (list, table) {
        (Some(list), _) => (list.end(), format!("{entry}, ")),
        (_, Some(table)) => (
            table.end(),
            format!("override-dependencies = [{entry}]{ending}"),
        ),
        _ => (
            text.len(),
            format!("{ending}[tool.uv]{ending}override-dependencies = [{entry}]{ending}"),
        ),
    };
    format!("{}{words}{}", &text[..place], &text[place..])
}

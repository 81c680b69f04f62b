//! Poetry's own ways to write requirements and indexes.

use itertools::Itertools;
use kernfit_model::canonical;
use lazy_regex::regex;
use toml::Value;

use super::file::{Project, entries, list, parsed, texts};
use crate::{
    requirement::Wanted,
    settings::{Index, Origin, Settings},
};

/// As PEP 440 has them. That has no "or", so of alternatives the last is taken, which is the newest.
pub(crate) fn versions(text: &str) -> Option<String> {
    let term = |found: lazy_regex::Captures<'_>| {
        let (operator, version) = (&found[1], &found[2]);
        let numbers: Vec<u64> = version
            .split('.')
            .map_while(|part| part.parse().ok())
            .collect();
        let changing = match operator {
            _ if version == "*" => return Some(None),
            "^" => numbers
                .iter()
                .position(|number| *number > 0)
                .unwrap_or(numbers.len().checked_sub(1)?),
            "~" => numbers.len().checked_sub(1)?.min(1),
            "" | "=" => return Some(Some(format!("=={version}"))),
            _ => return Some(Some(format!("{operator}{version}"))),
        };
        let limit = numbers[..changing]
            .iter()
            .copied()
            .chain([numbers[changing] + 1])
            .join(".");
        Some(Some(format!(">={version},<{limit}")))
    };
    let terms = regex!(r"([<>=!~^]*)\s*([^\s,<>=!~^]+)").captures_iter(text.rsplit('|').next()?);
    Some(
        terms
            .map(term)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .flatten()
            .join(","),
    )
}

/// The marker for the versions of Python in `text`.
fn for_pythons(text: &str) -> Option<String> {
    let all_of = |alternative: &str| {
        let terms = versions(alternative)?;
        let terms = regex!(r"([<>=!~]+)([^,]+)").replace_all(&terms, "python_full_version $1 '$2'");
        (!terms.is_empty()).then(|| terms.replace(',', " and "))
    };
    let alternatives = text
        .split('|')
        .filter(|one| !one.trim().is_empty())
        .map(all_of);
    Some(alternatives.collect::<Option<Vec<_>>>()?.join(" or "))
}

/// One requirement on `name`, as a project or a lock file has it: versions alone, or a table.
pub(crate) fn requirement(name: &str, value: &Value) -> Result<Wanted, String> {
    let text = |key| value.get(key).and_then(Value::as_str);
    let stated = value.as_str().or(text("version")).unwrap_or_default();
    let versions =
        versions(stated).ok_or_else(|| format!("the versions of {name} are not understood"))?;
    let platform = text("platform").map(|system| format!("sys_platform == '{system}'"));
    let terms = [
        text("markers").map(str::to_owned),
        text("python").and_then(for_pythons),
        platform,
    ];
    let marker = terms
        .iter()
        .flatten()
        .map(|term| format!("({term})"))
        .join(" and ");
    let marker = if marker.is_empty() {
        marker
    } else {
        format!("; {marker}")
    };
    parsed(&format!(
        "{name}[{}]{versions}{marker}",
        texts(value.get("extras")).join(",")
    ))
}

/// Those of a table of dependencies. An optional one is taken only if it `is_asked_for`.
pub(super) fn requirements(
    project: &Project,
    table: Option<&Value>,
    is_asked_for: &dyn Fn(&str) -> bool,
    settings: &mut Settings,
) -> Result<Vec<Wanted>, String> {
    let mut all = Vec::new();
    for (name, values) in entries(table).filter(|(name, _)| *name != "python") {
        for value in list(Some(values)) {
            let text = |key| value.get(key).and_then(Value::as_str);
            if value.get("optional").and_then(Value::as_bool) == Some(true)
                && !is_asked_for(&canonical(name))
            {
                continue;
            }
            let wanted = requirement(name, value)?;
            if let Some(index) = text("source") {
                settings
                    .conditional_pins
                    .push((wanted.clone(), index.to_owned()));
            }
            let path =
                text("path").map(|path| project.folder.join(path).to_string_lossy().into_owned());
            all.push(
                match path
                    .or(text("git").map(|git| format!("git+{git}")))
                    .or(text("url").map(str::to_owned))
                {
                    Some(place) => wanted.taken_from(&place)?,
                    None => wanted,
                },
            );
        }
    }
    Ok(all)
}

/// Primary sources take the place of the usual index, and supplemental ones serve for what those lack.
pub(super) fn add_sources(project: &Project, settings: &mut Settings) -> Result<(), String> {
    let usual = settings.indexes();
    let (mut primary, mut supplemental) = (Vec::new(), Vec::new());
    for source in list(project.get("tool.poetry.source")) {
        let text = |key| source.get(key).and_then(Value::as_str);
        let own = text("url")
            .map(|url| Index::new(url, &project.folder, &Origin::Flag))
            .transpose()?;
        let indexes = own.map_or(usual.clone(), |own| vec![own]);
        settings
            .named
            .extend(text("name").map(str::to_owned).zip(indexes.last().cloned()));
        match text("priority") {
            Some("explicit") => {}
            Some("supplemental" | "secondary") => supplemental.extend(indexes),
            None if source.get("secondary").and_then(Value::as_bool) == Some(true) => {
                supplemental.extend(indexes)
            }
            _ => primary.extend(indexes),
        }
    }
    settings
        .named
        .extend(usual.last().map(|index| ("PyPI".to_owned(), index.clone())));
    if !primary.is_empty() || !supplemental.is_empty() {
        settings.ask_in_turn(
            if primary.is_empty() { usual } else { primary },
            supplemental,
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    /// The rows are those of the tables in Poetry's "Dependency specification".
    #[test]
    fn carets_and_tildes_mean_what_poetry_says() {
        for (poetry, standard) in [
            ("^1.2.3", ">=1.2.3,<2"),
            ("^0.2.3", ">=0.2.3,<0.3"),
            ("^0.0.3", ">=0.0.3,<0.0.4"),
            ("^0.0", ">=0.0,<0.1"),
            ("~1.2.3", ">=1.2.3,<1.3"),
            ("~1", ">=1,<2"),
            ("1.2.*", "==1.2.*"),
            ("*", ""),
            (">= 1.2, < 1.5", ">=1.2,<1.5"),
        ] {
            assert_eq!(super::versions(poetry).unwrap(), standard);
        }
    }
}

//! Environment markers, such as `sys_platform == 'linux' and python_version < '3.12'`.

use std::{collections::BTreeSet, sync::LazyLock};

use kernfit_scan::canonical;
use pep440_rs::{Version, VersionSpecifier};
use regex_lite::Regex;

use super::target::Target;

const DEEPEST_BRACKETS: usize = 50;

/// What markers are held against.
pub(super) struct Conditions<'a> {
    pub target: &'a Target,
    /// The canonical names of the chosen extras and dependency groups.
    pub extras: BTreeSet<String>,
}

impl Conditions<'_> {
    /// No marker is one that always holds.
    pub fn meet(&self, marker: Option<&str>) -> Result<bool, String> {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"'[^']*'|"[^"]*"|[\w.]+|[<>=!~]+|\S"#).expect("the pattern is valid")
        });
        let Some(marker) = marker else {
            return Ok(true);
        };
        let tokens: Vec<_> = TOKEN
            .find_iter(marker)
            .map(|token| token.as_str())
            .collect();
        let mut rest = &tokens[..];
        let value = self.any(&mut rest, 0).filter(|_| rest.is_empty());
        value.ok_or_else(|| format!("the marker `{marker}` cannot be understood"))
    }

    /// Fails if a lock file lists the `environments` that it is for, and this is none of them.
    pub fn ensure_among(&self, environments: &[String]) -> Result<(), String> {
        let met: Result<Vec<_>, _> = environments
            .iter()
            .map(|marker| self.meet(Some(marker)))
            .collect();
        match environments.is_empty() || met?.contains(&true) {
            true => Ok(()),
            false => Err(format!(
                "it is not for {}, but for {}; add --python or --platform",
                self.target,
                environments.join(", or ")
            )),
        }
    }

    fn any(&self, tokens: &mut &[&str], depth: usize) -> Option<bool> {
        let mut holds = self.all(tokens, depth)?;
        while take(tokens, "or") {
            holds |= self.all(tokens, depth)?;
        }
        Some(holds)
    }

    fn all(&self, tokens: &mut &[&str], depth: usize) -> Option<bool> {
        let mut holds = self.one(tokens, depth)?;
        while take(tokens, "and") {
            holds &= self.one(tokens, depth)?;
        }
        Some(holds)
    }

    fn one(&self, tokens: &mut &[&str], depth: usize) -> Option<bool> {
        if depth < DEEPEST_BRACKETS && take(tokens, "(") {
            return self.any(tokens, depth + 1).filter(|_| take(tokens, ")"));
        }
        let left = *tokens.split_off_first()?;
        let is_negated = take(tokens, "not");
        let (operator, right) = (*tokens.split_off_first()?, *tokens.split_off_first()?);
        let is_chosen = |name| Some(self.extras.contains(&canonical(&self.value(name)?)));
        let holds = match (left, operator, right) {
            ("extra", "==", name)
            | (name, "==", "extra")
            | (name, "in", "extras" | "dependency_groups") => is_chosen(name)?,
            ("extra", "!=", name) | (name, "!=", "extra") => !is_chosen(name)?,
            _ => compare(&self.value(left)?, operator, &self.value(right)?)?,
        };
        Some(holds != is_negated)
    }

    fn value(&self, token: &str) -> Option<String> {
        match token.strip_prefix(['\'', '"']) {
            Some(rest) => rest.strip_suffix(['\'', '"']).map(str::to_owned),
            None => self.target.variable(&token.replace('.', "_")),
        }
    }
}

fn take(tokens: &mut &[&str], wanted: &str) -> bool {
    tokens.first() == Some(&wanted) && tokens.split_off_first().is_some()
}

/// As versions where both sides are those, and else as text.
fn compare(left: &str, operator: &str, right: &str) -> Option<bool> {
    if let (Ok(version), Ok(specifier)) = (
        left.parse::<Version>(),
        format!("{operator}{right}").parse::<VersionSpecifier>(),
    ) {
        return Some(specifier.contains(&version));
    }
    Some(match operator {
        "==" | "===" => left == right,
        "!=" => left != right,
        "<" => left < right,
        "<=" => left <= right,
        ">" => left > right,
        ">=" => left >= right,
        "in" => right.contains(left),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are those of `packaging.markers.Marker.evaluate` for Python 3.11.7 on x86-64 Linux.
    #[test]
    fn markers_hold_as_they_do_for_pip() {
        let target = &Target::new(Some("3.11.7"), Some("linux")).unwrap();
        let conditions = Conditions {
            target,
            extras: ["gpu".to_owned()].into(),
        };
        for (marker, expected) in [
            ("python_version > '3.9'", true),
            ("python_full_version == '3.11.*'", true),
            ("'3.12' <= python_version", false),
            (
                "os_name == 'posix' or os_name == 'nt' and python_version < '3'",
                true,
            ),
            (
                "(os_name == 'posix' or os_name == 'nt') and python_version < '3'",
                false,
            ),
            (
                "platform_machine not in \"arm64 aarch64\" and extra == 'GPU'",
                true,
            ),
        ] {
            assert_eq!(conditions.meet(Some(marker)), Ok(expected), "{marker}");
        }
        for marker in [
            "",
            "os_name",
            "colour == 'red'",
            "(os_name == 'nt'",
            "os_name == 'nt' os_name",
        ] {
            assert!(conditions.meet(Some(marker)).is_err(), "{marker}");
        }
    }
}

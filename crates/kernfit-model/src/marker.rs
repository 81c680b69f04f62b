//! Environment markers, such as `sys_platform == 'linux' and python_version < '3.12'`.

use std::collections::BTreeSet;

use lazy_regex::regex;
use pep440_rs::{Version, VersionSpecifier};

use crate::requirement::canonical;

const DEEPEST_BRACKETS: usize = 50;

/// What markers are held against. One that asks about what is not known is not understood.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// The version of Python, such as `3.12` or `3.12.4`.
    pub python: Option<String>,
    /// What Python's `platform.system()` gives: `Linux`, `Windows` or `Darwin`.
    pub system: Option<&'static str>,
    /// What its `platform.machine()` gives.
    pub machine: Option<String>,
    /// The canonical names of the chosen extras and dependency groups.
    pub extras: BTreeSet<String>,
}

impl Conditions {
    /// Whether one of `markers` holds, or there are none.
    pub fn meet_any(&self, markers: &[String]) -> Result<bool, String> {
        let met: Result<Vec<_>, _> = markers
            .iter()
            .map(|marker| self.meet(Some(marker)))
            .collect();
        Ok(markers.is_empty() || met?.contains(&true))
    }

    /// No marker is one that always holds.
    pub fn meet(&self, marker: Option<&str>) -> Result<bool, String> {
        let token = regex!(r#"'[^']*'|"[^"]*"|[\w.]+|[<>=!~]+|\S"#);
        let Some(marker) = marker else {
            return Ok(true);
        };
        let tokens: Vec<_> = token
            .find_iter(marker)
            .map(|token| token.as_str())
            .collect();
        let mut rest = &tokens[..];
        let value = self.any(&mut rest, 0).filter(|_| rest.is_empty());
        value.ok_or_else(|| format!("the marker `{marker}` cannot be understood"))
    }

    fn variable(&self, name: &str) -> Option<String> {
        let by_system = |linux, windows, macos| match self.system? {
            "Linux" => Some(linux),
            "Windows" => Some(windows),
            _ => Some(macos),
        };
        let value = match name {
            "python_version" => {
                return Some(Vec::from_iter(self.python.as_ref()?.split('.').take(2)).join("."));
            }
            "python_full_version" | "implementation_version" => self.python.as_deref()?,
            "implementation_name" => "cpython",
            "platform_python_implementation" | "python_implementation" => "CPython",
            "os_name" => by_system("posix", "nt", "posix")?,
            "sys_platform" => by_system("linux", "win32", "darwin")?,
            "platform_system" => self.system?,
            "platform_machine" => self.machine.as_deref()?,
            "platform_release" | "platform_version" => "",
            _ => return None,
        };
        Some(value.to_owned())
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
            None => self.variable(&token.replace('.', "_")),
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
        let conditions = Conditions {
            python: Some("3.11.7".to_owned()),
            system: Some("Linux"),
            machine: Some("x86_64".to_owned()),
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

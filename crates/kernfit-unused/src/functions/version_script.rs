//! Linker version scripts, as far as they decide what is exported.

use std::collections::HashMap;

use kernfit_code::names::demangle;
use wildmatch::WildMatch;

/// Why a text is not a version script.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is not a version script: {0}")]
pub struct ScriptError(&'static str);

/// What a linker version script leaves global.
#[derive(Debug, Default)]
pub struct VersionScript {
    /// Whether each name is global, by mangled name and by [`comparable`] C++ name.
    exact: [HashMap<String, bool>; 2],
    patterns: Vec<Pattern>,
    /// What a lone `*` says.
    rest: Option<bool>,
    names_cpp: bool,
}

#[derive(Debug)]
struct Pattern {
    glob: WildMatch,
    is_cpp: bool,
    is_global: bool,
}

/// Demanglers differ in their spaces.
fn comparable(name: &str) -> String {
    name.replace(' ', "")
}

/// What follows the first `close` in `text`.
fn after<'a>(text: &'a str, close: &str, fault: &'static str) -> Result<&'a str, ScriptError> {
    Ok(text.split_once(close).ok_or(ScriptError(fault))?.1)
}

/// Splits off the next word, quoted name or sign.
fn token<'a>(text: &mut &'a str) -> Result<Option<&'a str>, ScriptError> {
    loop {
        *text = text.trim_start();
        if let Some(comment) = text.strip_prefix("/*") {
            *text = after(comment, "*/", "a comment never ends")?;
        } else if text.starts_with('#') {
            *text = text.split_once(['\n', '\r']).map_or("", |(_, rest)| rest);
        } else {
            break;
        }
    }
    let bytes = text.as_bytes();
    let ends_word = |at: &usize| match bytes[*at] {
        b':' => bytes.get(at + 1) != Some(&b':') && bytes[at - 1] != b':',
        byte => byte.is_ascii_whitespace() || b"{};\"#".contains(&byte),
    };
    let length = match bytes.first() {
        None => return Ok(None),
        Some(b'{' | b'}' | b';' | b':') => 1,
        Some(b'"') => text.len() - after(&text[1..], "\"", "a quote never ends")?.len(),
        _ => (1..bytes.len()).find(ends_word).unwrap_or(bytes.len()),
    };
    let token;
    (token, *text) = text.split_at(length);
    Ok(Some(token))
}

impl VersionScript {
    /// Reads the text of a script, alone or within a `VERSION` command.
    pub fn parse(mut text: &str) -> Result<Self, ScriptError> {
        let mut tokens = Vec::new();
        while let Some(token) = token(&mut text)? {
            tokens.push(token);
        }
        // A linker script wraps the same text in a command.
        let mut rest = match &tokens[..] {
            ["VERSION", "{", inner @ .., "}"] => inner,
            [] => return Err(ScriptError("it is empty")),
            all => all,
        };
        let mut script = Self::default();
        while !rest.is_empty() {
            let (["{", body @ ..] | [_, "{", body @ ..]) = rest else {
                return Err(ScriptError(
                    "expected a version, as in `{ global: name; local: *; };`",
                ));
            };
            let after = script.version(body)?;
            let end = after.iter().position(|token| ["{", ";"].contains(token));
            let end = end.filter(|end| after[*end] == ";");
            rest = &after[end.ok_or(ScriptError("a `;` is missing after a `}`"))? + 1..];
        }
        Ok(script)
    }

    /// Reads a version's names, and returns what follows its closing brace.
    fn version<'t>(&mut self, mut tokens: &'t [&'t str]) -> Result<&'t [&'t str], ScriptError> {
        let (mut is_global, mut language) = (true, None);
        loop {
            tokens = match tokens {
                ["}", rest @ ..] if language.is_none() => return Ok(rest),
                ["}", rest @ ..] => {
                    language = None;
                    rest
                }
                [scope @ ("global" | "local"), ":", rest @ ..] => {
                    is_global = *scope == "global";
                    rest
                }
                ["extern", name, "{", rest @ ..] if language.is_none() => {
                    language = Some(*name);
                    rest
                }
                [";", rest @ ..] => rest,
                [name, ";" | "}", ..] if !["{", ":"].contains(name) => {
                    let is_cpp =
                        language.is_some_and(|language| language.eq_ignore_ascii_case("\"C++\""));
                    self.add(name, is_cpp, is_global)?;
                    &tokens[1..]
                }
                [] | [_] => return Err(ScriptError("a `}` is missing")),
                _ => {
                    return Err(ScriptError(
                        "expected a name and a `;`, `global:` or `local:`",
                    ));
                }
            };
        }
    }

    fn add(&mut self, word: &str, is_cpp: bool, is_global: bool) -> Result<(), ScriptError> {
        self.names_cpp |= is_cpp;
        if word == "*" && !is_cpp {
            self.rest = self.rest.max(Some(is_global));
        } else if word.starts_with('"') || !word.contains(['*', '?', '[']) {
            let name = comparable(word.trim_matches('"'));
            *self.exact[usize::from(is_cpp)].entry(name).or_default() |= is_global;
        } else if is_global || !word.contains('[') {
            // A class of characters is read as any one, and so must not hide anything.
            let mut parts = word.split('[');
            let mut glob = parts.next().unwrap_or_default().to_owned();
            for part in parts {
                glob.push('?');
                glob += after(part, "]", "a `]` is missing")?;
            }
            self.patterns.push(Pattern {
                glob: WildMatch::new(&glob),
                is_cpp,
                is_global,
            });
        }
        Ok(())
    }

    /// As in GNU ld, an exact name comes before a pattern, and a lone `*` comes last.
    pub fn exports(&self, mangled: &str) -> bool {
        let cpp = if self.names_cpp {
            demangle(mangled)
        } else {
            String::new()
        };
        let [by_mangled, by_cpp] = &self.exact;
        let exact = by_mangled.get(mangled).max(by_cpp.get(&comparable(&cpp)));
        let verdict = |pattern: &Pattern| {
            let name = if pattern.is_cpp { &cpp } else { mangled };
            pattern.glob.matches(name).then_some(pattern.is_global)
        };
        let by_pattern = || self.patterns.iter().filter_map(verdict).max();
        let named = exact.copied().or_else(by_pattern);
        named.or(self.rest).unwrap_or(true)
    }
}

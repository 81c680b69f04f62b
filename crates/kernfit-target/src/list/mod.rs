//! Target lists in every build system's spelling: reading them, and writing them.

mod dialect;
mod flags;
mod names;
mod outcome;
mod reader;
pub mod spell;
mod words;

use std::sync::LazyLock;

use lazy_regex::{Regex, regex};
use outcome::MAX_WORDS;
use reader::Reader;

use crate::Version;

pub use dialect::{Dialect, VARIABLES};
pub use outcome::{ListError, TargetList};

/// Lower case, without comments, and with no space inside a target.
fn normalised(text: &str) -> String {
    static RULES: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
        [
            (r"(?m)(^|\s)#.*$", " "),
            (r"\s*\+\s*(ptx|tegra|tesla)", "+$1"),
            (r"\s*:\s*(xnack|sramecc)", ":$1"),
            (r"\b(set|list)\s*\(", " "),
        ]
        .map(|(pattern, with)| (Regex::new(pattern).expect("the pattern is valid"), with))
    });
    let matrix = regex!(r#""targets":\s*"([^"]*)""#);
    let text = text.trim_start_matches('\u{feff}').to_lowercase();
    if text.trim_start().starts_with("{\"include\"") {
        let cells = matrix.captures_iter(&text).map(|cell| cell[1].to_owned());
        return cells.collect::<Vec<_>>().join(" ");
    }
    RULES.iter().fold(text, |text, (rule, with)| {
        rule.replace_all(&text, *with).into_owned()
    })
}

/// Reads a list in any spelling, with any separator, case and spacing. `cuda` is the toolkit that
/// decides what `all` and `all-major` stand for.
pub fn parse(
    text: &str,
    dialect: Option<Dialect>,
    cuda: Option<Version>,
) -> Result<TargetList, ListError> {
    let text = normalised(text);
    let words: Vec<_> = text
        .split(|c: char| c.is_whitespace() || ";,=\"'“”‘’[]\\|".contains(c))
        .map(|word| match word.trim_start_matches('(') {
            word if word.contains('(') => word,
            word => word.trim_end_matches(')'),
        })
        .filter(|word| !matches!(*word, "" | "-" | "export"))
        .collect();
    if words.len() > MAX_WORDS {
        return Err(ListError::TooLong);
    }
    let mut reader = Reader {
        stated: dialect,
        dialect,
        cuda,
        named: Vec::new(),
        list: TargetList::default(),
    };
    let mut flags = flags::Flags::default();
    let is_flag = |word: &str| word.starts_with('-');
    for run in words.chunk_by(|_, next| !is_flag(next)) {
        if is_flag(run[0]) && !reader.starts_variable(run[0]) {
            flags.read(run[0], &run[1..], &mut reader)?;
            continue;
        }
        for word in run {
            if !reader.starts_variable(word) && !flags::is_compiler(word) {
                let targets = words::read(word, &mut reader)?;
                reader.add(targets);
            }
        }
    }
    flags.finish(&mut reader)?;
    words::add_implied(&mut reader);
    Ok(reader.list)
}

//! Parsing a lock file a package at a time, since parsed TOML takes forty times its size.

use serde::de::DeserializeOwned;

/// The entry of a package with a wheel for every Python and platform takes a few hundred kilobytes.
const MOST_PART_BYTES: usize = 4_000_000;

/// `text` begins at `first_line` of its file. The error does not quote a line, which may hold a login.
pub(crate) fn parse_toml<T: DeserializeOwned>(text: &str, first_line: usize) -> Result<T, String> {
    if text.len() > MOST_PART_BYTES {
        return Err(format!(
            "the entry that begins in line {first_line} is larger than the limit of {} MB",
            MOST_PART_BYTES / 1_000_000
        ));
    }
    toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|byte| *byte == b'\n').count() + first_line;
        let message = error.message().trim();
        let message = kernfit_report::secrets::without_secrets(message);
        format!("the file is damaged in line {line}: {message}")
    })
}

/// Parses the part before the first line that is `heading`, and then each part that begins with one.
pub(super) fn in_parts<'a, T: DeserializeOwned>(
    text: &'a str,
    heading: &'a str,
) -> impl Iterator<Item = Result<T, String>> + 'a {
    let (mut starts, mut offset) = (vec![(0, 1)], 0);
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        if line.trim() == heading {
            starts.push((offset, number));
        }
        offset += line.len();
    }
    (0..starts.len()).map(move |position| {
        let (start, number) = starts[position];
        let end = starts.get(position + 1).map_or(text.len(), |next| next.0);
        parse_toml(&text[start..end], number)
    })
}

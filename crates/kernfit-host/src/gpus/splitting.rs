//! A line of a table as its cells.

use std::sync::LazyLock;

use lazy_regex::Regex;

use super::naming::pattern;

/// The first that a heading holds is its separator. Two spaces stand for aligned columns.
const SEPARATORS: [&str; 5] = ["\t", ";", "|", ",", "  "];

pub(super) fn split(line: &str, separator: &str) -> Vec<String> {
    let trimmed = |cell: &str| cell.trim().to_owned();
    let cells = |line: &str| line.split(separator).map(trimmed).collect::<Vec<_>>();
    match separator.as_bytes() {
        [b'|'] => cells(line.trim().trim_matches('|')),
        &[delimiter] if line.contains('"') => {
            let line = line
                .trim_start()
                .replace(&format!("{separator} \""), &format!("{separator}\""));
            let mut reader = csv::ReaderBuilder::new()
                .has_headers(false)
                .delimiter(delimiter)
                .from_reader(line.as_bytes());
            let record = reader.records().flatten().next().unwrap_or_default();
            record.iter().map(trimmed).collect()
        }
        [_] => cells(line),
        _ => cells(line)
            .into_iter()
            .filter(|cell| !cell.is_empty())
            .collect(),
    }
}

pub(super) fn separator_of(line: &str) -> &'static str {
    let mut separators = SEPARATORS.into_iter();
    separators
        .find(|separator| line.trim().contains(separator))
        .unwrap_or(",")
}

pub(super) fn without_comment(text: &str) -> &str {
    text.split_once('#')
        .map_or(text, |(before, _)| before.trim_end())
}

/// The length of the row that `text` begins with. A spreadsheet quotes a cell that has several lines.
pub(super) fn row_length(text: &str) -> usize {
    static ROW: LazyLock<Regex> = LazyLock::new(|| {
        let cell = r#"(?:"(?:[^"]|""){0,500}"|[^",;\t\r\n]*)"#;
        pattern(&format!(r"^({cell}(?:[,;\t]{cell})+)(?:[\r\n]|$)"))
    });
    let line = text.find(['\n', '\r']).unwrap_or(text.len());
    let is_open = text[..line].matches('"').count() % 2 == 1 && !text.starts_with('#');
    let row = is_open.then(|| ROW.captures(text)).flatten();
    row.map_or(line, |row| row[1].len())
}

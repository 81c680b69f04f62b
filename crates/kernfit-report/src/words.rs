//! Numbers and lists as sentences need them.

use std::fmt::Display;

/// In decimal units, as package indexes count: `520.0 MB`.
pub fn bytes(count: u64) -> String {
    match count {
        ..1_000 => format!("{count} B"),
        1_000..999_950 => format!("{:.1} kB", count as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1} MB", count as f64 / 1e6),
        _ => format!("{:.2} GB", count as f64 / 1e9),
    }
}

/// `+1.5 MB`, `-20 B` or `0`.
pub fn bytes_change(before: u64, after: u64) -> String {
    match after.cmp(&before) {
        std::cmp::Ordering::Equal => "0".to_owned(),
        std::cmp::Ordering::Greater => format!("+{}", bytes(after - before)),
        std::cmp::Ordering::Less => format!("-{}", bytes(before - after)),
    }
}

/// `12.5 s`, `3 min 20 s` or `1 h 05 min`.
pub fn duration(seconds: f64) -> String {
    let (whole, minutes) = (seconds.round() as u64, (seconds / 60.0).round() as u64);
    match seconds {
        ..0.995 => format!("{seconds:.2} s"),
        ..119.95 => format!("{seconds:.1} s"),
        ..3599.5 => format!("{} min {:02} s", whole / 60, whole % 60),
        _ => format!("{} h {:02} min", minutes / 60, minutes % 60),
    }
}

/// `23,119`.
pub fn number(count: usize) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    groups.join(",")
}

/// `1 unit`, `2 units`.
pub fn count(count: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        number(count),
        if count == 1 { "" } else { "s" }
    )
}

/// `both units`, `all 3 units`.
pub fn all(how_many: usize, noun: &str) -> String {
    match how_many {
        2 => format!("both {noun}s"),
        _ => format!("all {}", count(how_many, noun)),
    }
}

/// `a`, `a and b`, `a, b and c`.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    some_of(items, usize::MAX)
}

/// Like [`list`], but `a, b and 3 more` past `most` items.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > most.saturating_add(1) {
        let more = items.split_off(most).len();
        items.push(format!("{} more", number(more)));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// Keeps the first `most` lines, and says how many `noun`s were left out.
pub fn first_lines(mut lines: Vec<String>, most: usize, noun: &str) -> Vec<String> {
    if lines.len() > most + 1 {
        let more = lines.split_off(most).len();
        lines.push(format!("and {}", count(more, &format!("more {noun}"))));
    }
    lines
}

/// Cuts the middle out of text that is longer than `most` characters.
pub fn shorten(text: &str, most: usize) -> String {
    if text.chars().count() <= most {
        return text.to_owned();
    }
    let characters: Vec<_> = text.chars().collect();
    let kept = most.saturating_sub(1);
    let (head, tail) = (
        &characters[..kept / 2],
        &characters[characters.len() - kept.div_ceil(2)..],
    );
    head.iter().chain(&['…']).chain(tail).collect()
}

/// Whether an installer can take `word` only for a package with its versions, and not for an option,
/// a path or an address. Names come from strangers' files.
pub fn is_a_package(word: &str) -> bool {
    let is_plain =
        |letter: char| letter.is_ascii_alphanumeric() || "-_.+[],<>=!~*".contains(letter);
    word.starts_with(|letter: char| letter.is_ascii_alphanumeric()) && word.chars().all(is_plain)
}

/// Shows control and direction-changing characters as escapes, so that a file cannot drive the
/// terminal or disguise a line.
pub fn printable(text: &str) -> String {
    let is_hidden =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().fold(String::new(), |mut shown, character| {
        if is_hidden(character) {
            shown.extend(character.escape_default())
        } else {
            shown.push(character)
        }
        shown
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_lists_read_as_prose() {
        assert_eq!(
            [999, 999_949, 999_950, 1_300_000_000].map(bytes),
            ["999 B", "999.9 kB", "1.0 MB", "1.30 GB"]
        );
        assert_eq!(count(23_119, "kernel"), "23,119 kernels");
        assert_eq!(
            [list(1..2), list(1..4), some_of(1..6, 2)],
            ["1", "1, 2 and 3", "1, 2 and 3 more"]
        );
        assert_eq!(shorten("abcdefghij", 5), "ab…ij");
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }
}

//! Recognising names. A list of names is one string with spaces between them.

/// Whether `name` is one of `names`.
pub fn is_among(name: &str, names: &str) -> bool {
    let is_alone = |(start, _): (usize, &str)| {
        let (before, after) = (&names[..start], &names[start + name.len()..]);
        (before.is_empty() || before.ends_with(' ')) && (after.is_empty() || after.starts_with(' '))
    };
    !name.is_empty() && !name.contains(' ') && names.match_indices(name).any(is_alone)
}

/// Whether one of `words`, in any case, stands in `text` with no letter next to it.
pub fn has_word(text: &str, words: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let mut own = text.split(|c: char| !c.is_ascii_alphabetic());
    own.any(|word| is_among(word, words))
}

/// Whether one of `parts` stands anywhere in `text`.
pub fn mentions(text: &str, parts: &str) -> bool {
    parts.split(' ').any(|part| text.contains(part))
}

/// Whether `text` begins with one of `starts`.
pub fn begins(text: &str, starts: &str) -> bool {
    starts.split(' ').any(|start| text.starts_with(start))
}

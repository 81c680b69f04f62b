//! Reading a log line by line.

/// What a log holds. A damaged line costs only itself, since the build may have taken hours.
#[derive(Debug, Default)]
pub struct Read<T> {
    /// What could be read.
    pub found: T,
    /// The first line that could not, and how many more there are, in words.
    pub damage: Option<String>,
}

/// Gives `read` each line that is not blank, and describes those that it refuses.
pub(super) fn each_line<'a>(
    text: &'a str,
    mut read: impl FnMut(&'a str) -> Result<(), &'static str>,
) -> Option<String> {
    let (mut first, mut others) = (None, 0);
    for (position, line) in lines(text).enumerate() {
        let line = line.trim_ascii();
        if !line.is_empty()
            && let Err(cause) = read(line)
        {
            others += usize::from(first.is_some());
            first.get_or_insert_with(|| format!("line {} {cause}", position + 1));
        }
    }
    first.map(|first| match others {
        0 => first,
        _ => format!("{first}, and {others} more cannot be read"),
    })
}

/// A line ends in LF, in CRLF or, in a spreadsheet's "CSV (Macintosh)", in CR alone.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    split(text, b'\n').flat_map(|line| split(line.trim_end_matches('\r'), b'\r'))
}

/// As `str::split`, which would be most of the time that a large log takes.
pub(super) fn split(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr_iter(separator, text.as_bytes()).chain([text.len()]);
    ends.scan(0, |start, end| {
        Some(&text[std::mem::replace(start, end + 1)..end])
    })
}

pub(super) fn unquoted(field: &str) -> &str {
    let field = field.trim_ascii();
    let within = field
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    within.map_or(field, str::trim_ascii)
}

/// `field` counts `per_second` to the second.
pub(super) fn seconds(field: &str, per_second: f64) -> Result<f64, &'static str> {
    let seconds = field.parse::<f64>().ok().map(|count| count / per_second);
    seconds
        .filter(|seconds| crate::record::is_duration(*seconds))
        .ok_or("has a time that is no number, or is out of range")
}

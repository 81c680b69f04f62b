//! Text as people and tools save it.

use std::{
    borrow::Cow,
    fmt::Write,
    fs::File,
    io::{self, Read},
    path::Path,
};

use crate::error::invalid;

/// Enough to tell text from a wheel, a library or a file that was never filled.
const SAMPLE: u64 = 8 << 10;

/// Text as people save it: UTF-8, or whatever a byte-order mark says.
pub fn text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// A file's name with each byte that is not UTF-8 written as `\xff`, so that no two become one.
pub fn name_of(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(name) = str::from_utf8(bytes) {
        return name.into();
    }
    let mut name = String::new();
    for chunk in bytes.utf8_chunks() {
        name.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(name, "\\x{byte:02x}");
        }
    }
    name.into()
}

/// Refuses a file of `bytes` if that is more than `most_megabytes`.
pub fn ensure_within(bytes: u64, most_megabytes: u64) -> io::Result<()> {
    if bytes > most_megabytes * 1_000_000 {
        let cause = format!("it is larger than the limit of {most_megabytes} MB");
        return Err(invalid(cause));
    }
    Ok(())
}

/// The text of a file that people write or save from a tool, up to `most_megabytes`. What is not
/// text is refused by its start.
pub fn read_text(source: impl Read, most_megabytes: u64) -> io::Result<String> {
    let (mut source, mut bytes) = (source.take(most_megabytes * 1_000_000 + 1), Vec::new());
    source.by_ref().take(SAMPLE).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == SAMPLE && text(&bytes).contains('\0') {
        return Err(invalid("it is not a text file"));
    }
    source.read_to_end(&mut bytes)?;
    ensure_within(bytes.len() as u64, most_megabytes)?;
    Ok(text(&bytes))
}

/// [`read_text`] of the file at `path`, which is not read at all if it is too large.
pub fn read_text_file(path: &Path, most_megabytes: u64) -> io::Result<String> {
    let file = File::open(path)?;
    ensure_within(file.metadata()?.len(), most_megabytes)?;
    read_text(file, most_megabytes)
}

//! RECORD: the hash and size of each file of a Python distribution.

use std::io;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use kernfit_archive::{normalise, split};
use sha2::{Digest, Sha256};

use crate::error::{Result, unreadable};

pub(crate) const UNIX_LINE_END: csv::Terminator = csv::Terminator::Any(b'\n');

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Row {
    pub path: String,
    pub hash: String,
    pub size: String,
}

impl Row {
    pub fn of(path: String, bytes: &[u8]) -> Self {
        let digest = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes));
        Self {
            path,
            hash: format!("sha256={digest}"),
            size: bytes.len().to_string(),
        }
    }

    /// RECORD's own row.
    pub fn unhashed(path: String) -> Self {
        Self {
            path,
            ..Self::default()
        }
    }
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Vec<Row>> {
    let text = kernfit_archive::text(bytes);
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let row = |row: csv::Result<csv::StringRecord>| {
        let row = row.map_err(unreadable)?;
        let [path, hash, size] =
            [0, 1, 2].map(|field| row.get(field).unwrap_or_default().to_owned());
        Ok(Row { path, hash, size })
    };
    reader.records().map(row).collect()
}

pub(crate) fn to_bytes(rows: &[Row], line_end: csv::Terminator) -> io::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new()
        .terminator(line_end)
        .from_writer(Vec::new());
    for row in rows {
        writer.write_record([&row.path, &row.hash, &row.size])?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}

/// Whether the file `name` is the RECORD of an installed distribution.
pub(crate) fn is_record(name: &str) -> bool {
    name.ends_with(".dist-info/RECORD")
}

/// The installed RECORD `name`, which holds `bytes`, with the rows that `new_row` gives for slimmed
/// files by their names. `None` if it lists no such file.
pub(crate) fn updated<'a>(
    name: &str,
    bytes: &[u8],
    new_row: impl Fn(&str) -> Option<&'a Row>,
) -> Result<Option<Vec<u8>>> {
    let site_packages = split(split(name).0).0;
    let mut rows = parse(bytes).map_err(|error| error.within(name))?;
    let mut is_stale = false;
    for row in &mut rows {
        if let Some(new) = new_row(&normalise(&format!("{site_packages}/{}", row.path))) {
            (row.hash, row.size) = (new.hash.clone(), new.size.clone());
            is_stale = true;
        }
    }
    // pip ends its lines as Windows does, and uv does not.
    let line_end = match bytes.ends_with(b"\r\n") {
        true => csv::Terminator::CRLF,
        false => UNIX_LINE_END,
    };
    Ok(is_stale.then(|| to_bytes(&rows, line_end)).transpose()?)
}

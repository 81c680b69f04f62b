//! The file of a catalogue.
//!
//! Its first line has the version of the format, the date, and the SHA-256 digest of the rest. Sections
//! follow, each a line with its name and its length, and then its bytes:
//!
//! - `releases` is the index, a row for each wheel.
//! - `entries:NAME` has the saved inventories of one package, a line each, packed together with zstd.
//! - `table:NAME` is one of the tables of GPUs, toolkits and statements.
//!
//! A change leaves the other sections' bytes as they were, so that Git stores little for it.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use sha2::{Digest, Sha256};

const START: &str = "kernfit-catalogue";
const VERSION: &str = "1";
/// A package's releases are much alike, so the window has to hold several.
const WINDOW_LOG: u32 = 25;
const LEVEL: i32 = 19;

pub(crate) struct File<'a> {
    /// Such as `2026-12-31`.
    pub date: &'a str,
    pub sections: BTreeMap<&'a str, &'a [u8]>,
}

fn line(bytes: &[u8]) -> Option<(Vec<&str>, &[u8])> {
    let end = bytes.iter().position(|byte| *byte == b'\n')?;
    Some((
        str::from_utf8(&bytes[..end]).ok()?.split(' ').collect(),
        &bytes[end + 1..],
    ))
}

fn digest(bytes: &[u8]) -> String {
    kernfit_scan::hexadecimal(&Sha256::digest(bytes))
}

impl<'a> File<'a> {
    /// The one in the program `is_trusted`, and its digest is left to a test.
    pub fn parse(bytes: &'a [u8], is_trusted: bool) -> Result<Self, String> {
        let (words, mut rest) = line(bytes).unwrap_or_default();
        let (date, stated) = match words[..] {
            [START, VERSION, date, stated] => (date, stated),
            [START, other, ..] if other != VERSION => {
                return Err(format!(
                    "it has version {other} of the format, and this kernfit reads {VERSION}; upgrade kernfit"
                ));
            }
            _ => return Err("it is not a catalogue of kernfit's".to_owned()),
        };
        let damaged = || "it is damaged or cut short".to_owned();
        if !is_trusted && digest(rest) != stated {
            return Err(damaged());
        }
        let mut sections = BTreeMap::new();
        while let Some((words, after)) = line(rest) {
            let length = words.get(1).and_then(|length| length.parse().ok());
            let section;
            (section, rest) = length
                .and_then(|length| after.split_at_checked(length))
                .ok_or_else(damaged)?;
            sections.insert(words[0], section);
        }
        Ok(Self { date, sections })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut body = Vec::new();
        for (name, section) in &self.sections {
            body.extend(
                format!("{name} {}\n", section.len())
                    .bytes()
                    .chain(section.iter().copied()),
            );
        }
        [
            format!("{START} {VERSION} {} {}\n", self.date, digest(&body)).into_bytes(),
            body,
        ]
        .concat()
    }
}

pub(crate) fn pack(text: &str) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), LEVEL)?;
    encoder.long_distance_matching(true)?;
    encoder.window_log(WINDOW_LOG)?;
    encoder.set_pledged_src_size(Some(text.len() as u64))?;
    encoder.write_all(text.as_bytes())?;
    encoder.finish()
}

//! `.ninja_log`: start and end in milliseconds, a modification time, an output and a hash.

use itertools::Itertools;

use super::lines::{Read, each_line, seconds};

pub(super) const HEADER: &str = "# ninja log v";

/// One run of a step.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The first of the step's outputs.
    pub output: String,
    /// Seconds since Ninja started.
    pub start: f64,
    /// How long it ran.
    pub seconds: f64,
}

/// What Ninja's log says of a build.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// The latest run of each step, in the order in which they ended.
    pub entries: Vec<Entry>,
    /// Each run of Ninja counts from zero again.
    pub one_run: bool,
}

struct Row<'a> {
    start: f64,
    end: f64,
    hash: &'a str,
    output: &'a str,
}

/// Reads the text of `.ninja_log`.
pub fn parse(text: &str) -> Read<Log> {
    let mut rows = Vec::new();
    let damage = each_line(text, |line| {
        if let Some(version) = line.strip_prefix(HEADER) {
            let is_known = matches!(version, "5" | "6" | "7");
            return is_known
                .then_some(())
                .ok_or("names a version of Ninja's log other than 5, 6 and 7");
        }
        let fields: Vec<_> = line.splitn(6, '\t').map(str::trim).collect();
        let [start, end, _, output, hash] = fields[..] else {
            return Err("does not have the 5 tab-separated columns of Ninja's log");
        };
        let (start, end) = (seconds(start, 1e3)?, seconds(end, 1e3)?);
        if end < start {
            return Err("ends before it starts");
        }
        rows.push(Row {
            start,
            end,
            hash,
            output,
        });
        Ok(())
    });
    let newest_first = rows.iter().rev();
    let mut latest = newest_first.unique_by(|row| row.output).collect_vec();
    latest.reverse();
    let one_run = latest.is_sorted_by_key(|row| row.end);
    // A step has a row for each of its outputs.
    let steps = latest
        .into_iter()
        .unique_by(|row| (row.start.to_bits(), row.end.to_bits(), row.hash));
    let entry = |row: &Row<'_>| Entry {
        output: row.output.to_owned(),
        start: row.start,
        seconds: row.end - row.start,
    };
    let entries = steps.map(entry).collect();
    let found = Log { entries, one_run };
    Read { found, damage }
}

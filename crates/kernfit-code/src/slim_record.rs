//! What a slimmed file records of its units, so that the verdict rule still tells which are core.
//!
//! A record is one line of JSON in a section that is not loaded. It names units by their targets
//! and order, never by offset, so it survives GNU `strip` and `patchelf`, and a linker may join the
//! records of several objects. Units with the same targets have the same routes, so no verdict
//! depends on which of them a row is given to.

use std::{
    collections::{HashMap, VecDeque},
    io::{self, BufRead, Read},
    sync::Arc,
};

use kernfit_archive::Stream;
use kernfit_target::{Batch, Origin, Placement, Target, Unit, Version};
use serde::{Deserialize, Serialize};

/// The name of the section that holds a record.
pub const SECTION: &str = ".kernfit.slim";
/// How a record of this version begins.
pub(crate) const START: &[u8] = br#"{"kernfit_slim":1,"#;
const LONGEST_LINE: u64 = 64 << 20;

/// What the units of one file were before it was slimmed.
#[derive(Debug, Serialize, Deserialize)]
pub struct SlimRecord {
    kernfit_slim: u32,
    /// For people: the architectures that the file was slimmed for.
    fleet: Vec<Target>,
    units: Vec<Run>,
}

/// Consecutive registered units that are alike.
#[derive(Debug, Serialize, Deserialize)]
struct Run {
    count: usize,
    #[serde(flatten)]
    row: Row,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Row {
    kept: Vec<Target>,
    origin: Option<Origin>,
    /// These two were read from images that may be gone.
    has_kernels: bool,
    toolkit: Option<Version>,
    /// The first records have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    batch: Option<Arc<Batch>>,
}

impl SlimRecord {
    /// `units` are those of the input, in order, each with the targets that it keeps.
    pub fn new<'a>(
        fleet: Vec<Target>,
        units: impl IntoIterator<Item = (&'a Unit, Vec<Target>)>,
    ) -> Self {
        let mut runs: Vec<Run> = Vec::new();
        for (unit, kept) in units {
            let row = Row {
                kept,
                origin: unit.breadth(),
                has_kernels: unit.has_kernels,
                toolkit: unit.toolkit,
                batch: recorded_batch(unit),
            };
            match runs.last_mut() {
                _ if unit.placement != Placement::Registered => {}
                Some(run) if run.row == row => run.count += 1,
                _ => runs.push(Run { count: 1, row }),
            }
        }
        Self {
            kernfit_slim: 1,
            fleet,
            units: runs,
        }
    }

    /// The line that goes into [`SECTION`].
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("a record has no maps with odd keys");
        line.push(b'\n');
        line
    }

    /// Reads the line that `stream` is at. `None` if it only begins like a record.
    pub(crate) fn read(stream: &mut Stream<'_>) -> io::Result<Option<Self>> {
        let parse = |text| Self::deserialize(&mut serde_json::Deserializer::from_slice(text));
        // What follows a false start may be device code, which must stay unread.
        if parse(stream.peek(START.len() + 16)?).is_err_and(|error| !error.is_eof()) {
            return Ok(None);
        }
        let mut line = Vec::new();
        stream.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
        Ok(serde_json::from_slice(&line).ok())
    }
}

/// The unit's batch, with the list that it had.
fn recorded_batch(unit: &Unit) -> Option<Arc<Batch>> {
    Some(Arc::new(Batch {
        built_for: unit.built_for().into_iter().collect(),
        ..Batch::clone(unit.batch.as_ref()?)
    }))
}

/// Gives each registered unit the first unused row that names its targets.
pub(crate) fn apply<'a>(records: impl Iterator<Item = &'a SlimRecord>, units: &mut [Unit]) {
    let mut unused: HashMap<Vec<Target>, VecDeque<(usize, &Row)>> = HashMap::new();
    for run in records.flat_map(|record| &record.units) {
        let rows = unused.entry(run.row.kept.clone()).or_default();
        rows.push_back((run.count, &run.row));
    }
    if unused.is_empty() {
        return;
    }
    for unit in units {
        let targets: Vec<_> = unit
            .images
            .iter()
            .map(|image| image.target.clone())
            .collect();
        let Some(rows) = unused
            .get_mut(&targets)
            .filter(|_| unit.placement == Placement::Registered)
        else {
            continue;
        };
        if let Some((left, row)) = rows.pop_front() {
            (unit.origin, unit.toolkit) = (row.origin, row.toolkit);
            unit.has_kernels |= row.has_kernels;
            let of_first_release = || {
                Some(
                    row.origin
                        .filter(|_| row.has_kernels)?
                        .unrecorded_batch()
                        .into(),
                )
            };
            unit.batch = row.batch.clone().or_else(of_first_release);
            if left > 1 {
                rows.push_front((left - 1, row));
            }
        }
    }
}

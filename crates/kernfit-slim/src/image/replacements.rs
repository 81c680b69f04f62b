//! The new contents of an image's files: its slimmed libraries, and the records that list them.
//!
//! A file that a later layer deletes or replaces is left alone, so that its layer keeps its digest.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    io::Write,
    path::Path,
};

use rayon::prelude::*;
use tempfile::{NamedTempFile, TempPath};

use super::{
    layer::Extent,
    opened::{Opened, Place},
};
use crate::{
    error::Result,
    job::Job,
    outcome::Untouched,
    record::{self, Row},
};

/// Each in a file of its own, since together they are larger than memory.
pub(crate) struct Replacements(BTreeMap<Place, TempPath>);

/// A file that was taken out of its layer.
struct Taken<'a> {
    place: Place,
    names: &'a [&'a str],
    contents: TempPath,
    /// The hash and size of a slimmed library. `None` for a RECORD, which is still the old one.
    new_row: Option<Row>,
}

impl Replacements {
    pub fn of(image: &Opened, job: &Job<'_>) -> Result<Self> {
        let mut wanted: BTreeMap<Place, Vec<&str>> = BTreeMap::new();
        for (name, place) in &image.files {
            if let Some(place) = place.filter(|_| job.holds_code(name) || record::is_record(name)) {
                wanted.entry(place).or_default().push(name);
            }
        }
        let is_regular_file = |name: &str| matches!(image.files.get(name), Some(Some(_)));
        job.leave_rest_whole(is_regular_file, Untouched::InArchive);

        let wanted = Vec::from_iter(wanted);
        let by_layer = wanted.chunk_by(|(first, _), (second, _)| first.layer == second.layer);
        let taken: Vec<_> = (Vec::from_iter(by_layer).into_par_iter())
            .map(|files| take(image, files, job))
            .collect();
        let taken = taken.into_iter().collect::<Result<Vec<_>>>()?;
        let (libraries, records): (Vec<_>, Vec<_>) =
            (taken.into_iter().flatten()).partition(|file| file.new_row.is_some());

        let (mut new_rows, mut replacements) = (HashMap::new(), BTreeMap::new());
        for library in libraries {
            new_rows.extend(
                library
                    .names
                    .iter()
                    .map(|name| (*name, library.new_row.clone())),
            );
            replacements.insert(library.place, library.contents);
        }
        for file in records {
            let old = fs::read(&file.contents)?;
            let new_row = |name: &str| new_rows.get(name)?.as_ref();
            let mut updates = (file.names.iter()).map(|name| record::updated(name, &old, new_row));
            if let Some(new) = updates.find_map(Result::transpose) {
                fs::write(&file.contents, new?)?;
                replacements.insert(file.place, file.contents);
            }
        }
        Ok(Self(replacements))
    }

    /// Those of one layer, in its order.
    pub(super) fn in_layer(&self, layer: usize) -> impl Iterator<Item = (Extent, &Path)> {
        let own = self.0.iter().filter(move |(place, _)| place.layer == layer);
        own.map(|(place, path)| (place.extent, &**path))
    }
}

/// Goes once through the layer that all `files` are in.
fn take<'a>(
    image: &Opened,
    files: &'a [(Place, Vec<&str>)],
    job: &Job<'_>,
) -> Result<Vec<Taken<'a>>> {
    let mut pass = image.layers[files[0].0.layer].pass(job.options)?;
    let mut taken = Vec::new();
    for (place, names) in files {
        let original = pass.extract(place.extent, job.scratch)?;
        let (bytes, new_row) = if record::is_record(names[0]) {
            (original, None)
        } else if let Some((slimmed, _)) = job.slim(names, job.best_name(names), &original)? {
            let row = Row::of(String::new(), &slimmed);
            (slimmed, Some(row))
        } else {
            continue;
        };
        let mut file = NamedTempFile::new_in(job.scratch)?;
        file.write_all(&bytes)?;
        taken.push(Taken {
            place: *place,
            names,
            contents: file.into_temp_path(),
            new_row,
        });
    }
    Ok(taken)
}

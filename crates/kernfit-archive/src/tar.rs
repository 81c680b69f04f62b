//! Tar archives.

use std::io::{self, Read};

use tar::EntryType;

use crate::{
    budget::Budget,
    entry::{Entry, Link, ensure_room},
    error::invalid,
    paths::{beside, normalise},
    slice::Slice,
    stream::Stream,
    text::name_of,
};

const BLOCK: u64 = 512;
const END_MARKER: u64 = 2 * BLOCK;
/// Archives are filled up with zeros to a whole record: 10 kB, or with `tar -b` a power of two.
const USUAL_RECORD: u64 = 10_240;
const LARGEST_RECORD: u64 = 4 << 20;

fn describe(entry: &tar::Entry<'_, impl Read>) -> Option<Entry> {
    let path = normalise(&name_of(&entry.path_bytes()));
    let target = || name_of(&entry.link_name_bytes().unwrap_or_default()).into_owned();
    let link = match entry.header().entry_type() {
        EntryType::Regular
        | EntryType::Continuous
        | EntryType::GNUSparse
        | EntryType::Directory => None,
        EntryType::Symlink => Some(Link::Symbolic(beside(&path, &target()))),
        EntryType::Link => Some(Link::Hard(normalise(&target()))),
        _ => return None,
    };
    Some(Entry {
        size: if link.is_some() { 0 } else { entry.size() },
        path,
        link,
        is_folder: entry.header().entry_type() == EntryType::Directory,
    })
}

/// Shows each member to `visit`, in order.
pub fn for_each(
    stream: &mut Stream<'_>,
    mut visit: impl FnMut(Entry, &mut Stream<'_>),
) -> io::Result<()> {
    let mut end_of_members = 0;
    for (count, member) in tar::Archive::new(stream.by_ref()).entries()?.enumerate() {
        ensure_room(count)?;
        let mut member = member?;
        end_of_members = member
            .raw_file_position()
            .saturating_add(member.header().entry_size()?.next_multiple_of(BLOCK));
        if let Some(entry) = describe(&member) {
            // The holes of a sparse member are not stored, and may be of any size.
            let budget = Budget::for_input_of(member.header().entry_size()?);
            visit(entry, &mut Stream::sequential(budget.meter(&mut member)));
        }
    }
    // A compressed stream's checksum comes after the archive's end.
    stream.skip_to(end_of_members.saturating_add(2 * LARGEST_RECORD))?;
    ensure_ended(stream.position(), end_of_members)
}

/// An archive that was cut between two members reads as a smaller one, but for its end marker. So
/// does one that was filled with zeros from some point on, but for the size of what follows.
fn ensure_ended(size: u64, end_of_members: u64) -> io::Result<()> {
    let record = (size & size.wrapping_neg()).clamp(USUAL_RECORD, LARGEST_RECORD);
    match size.saturating_sub(end_of_members) {
        0 => Err(invalid(
            "the tar archive is truncated: its end marker is missing",
        )),
        rest if rest > END_MARKER + record => Err(invalid(format!(
            "the tar archive is damaged: it has zeros in place of a member at offset {end_of_members}, as a download that was not finished does"
        ))),
        _ => Ok(()),
    }
}

/// The members of a plain tar file with their bytes. `None` if one is sparse, and so not one range.
pub(crate) fn index(file: &Slice) -> io::Result<Option<Vec<(Entry, Slice)>>> {
    let mut members = Vec::new();
    let mut end_of_members = 0;
    for member in tar::Archive::new(file.clone()).entries_with_seek()? {
        ensure_room(members.len())?;
        let member = member?;
        if member.header().entry_type() == EntryType::GNUSparse {
            return Ok(None);
        }
        end_of_members = member
            .raw_file_position()
            .saturating_add(member.size().div_ceil(BLOCK).saturating_mul(BLOCK));
        if let Some(entry) = describe(&member) {
            let bytes = file.part(member.raw_file_position(), entry.size);
            let bytes = bytes.ok_or_else(|| {
                invalid(format!(
                    "the tar archive is truncated within {}",
                    entry.path
                ))
            })?;
            members.push((entry, bytes));
        }
    }
    ensure_ended(file.size(), end_of_members).map(|()| Some(members))
}

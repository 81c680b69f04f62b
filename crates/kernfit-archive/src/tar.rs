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

/// What is wrong with an archive whose end is [`End::Unmarked`], unless a digest shows it whole.
pub const NO_END_MARKER: &str = "the tar archive is truncated: its end marker is missing";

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

/// How an archive ends whose members are all whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// With blocks of zeros, as the format demands.
    Marked,
    /// After a member. Its writer left the marker out, or it was cut just there.
    Unmarked,
}

/// Shows each member to `visit`, in order.
pub fn for_each(
    stream: &mut Stream<'_>,
    mut visit: impl FnMut(Entry, &mut Stream<'_>),
) -> io::Result<End> {
    let (mut end_of_data, mut end_of_members, mut failure) = (u64::MAX, 0, None);
    for (count, member) in tar::Archive::new(stream.by_ref()).entries()?.enumerate() {
        ensure_room(count)?;
        let Ok(mut member) = member.map_err(|error| failure = Some(error)) else {
            break;
        };
        let (start, size) = (member.raw_file_position(), member.header().entry_size()?);
        end_of_data = start.saturating_add(size);
        end_of_members = start.saturating_add(size.div_ceil(BLOCK).saturating_mul(BLOCK));
        if let Some(entry) = describe(&member) {
            // The holes of a sparse member are not stored, and may be of any size.
            let budget = Budget::for_input_of(size);
            visit(entry, &mut Stream::sequential(budget.meter(&mut member)));
        }
    }
    // A writer that leaves out the marker may not fill up its last block either.
    let lacks_only_padding = (end_of_data..end_of_members).contains(&stream.position());
    if let Some(error) = failure.filter(|_| !lacks_only_padding) {
        return Err(error);
    }
    // A compressed stream's checksum comes after the archive's end.
    stream.skip_to(end_of_members.saturating_add(2 * LARGEST_RECORD))?;
    end(stream.position(), end_of_members)
}

/// An archive that was filled with zeros from some point on reads as a smaller one, but for the size
/// of what follows.
fn end(size: u64, end_of_members: u64) -> io::Result<End> {
    let record = (size & size.wrapping_neg()).clamp(USUAL_RECORD, LARGEST_RECORD);
    match size.saturating_sub(end_of_members) {
        0 => Ok(End::Unmarked),
        rest if rest > END_MARKER + record => Err(invalid(format!(
            "the tar archive is damaged: it has zeros in place of a member at offset {end_of_members}, as a download that was not finished does"
        ))),
        _ => Ok(End::Marked),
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
        let start = member.raw_file_position();
        end_of_members = start.saturating_add(member.size().div_ceil(BLOCK).saturating_mul(BLOCK));
        if let Some(entry) = describe(&member) {
            let cut = || {
                invalid(format!(
                    "the tar archive is truncated within {}",
                    entry.path
                ))
            };
            let bytes = file.part(start, entry.size).ok_or_else(cut)?;
            members.push((entry, bytes));
        }
    }
    match end(file.size(), end_of_members)? {
        End::Marked => Ok(Some(members)),
        End::Unmarked => Err(invalid(NO_END_MARKER)),
    }
}

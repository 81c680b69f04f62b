//! Static archives. Members keep their order and headers, and the symbol index follows them to
//! their new offsets.

use std::{
    collections::HashMap,
    io::{Seek, SeekFrom, Write},
    mem::offset_of,
    path::Path,
};

use kernfit_archive::ar::Header;
use kernfit_code::fields::Fields;
use object::archive::{self, MAGIC};
use rayon::prelude::*;

use crate::{
    error::{Result, unreadable},
    outcome::{Outcome, Slimmed, Untouched},
    spool::{self, Bytes},
    verify,
};

/// So many members are slimmed side by side, and held until they are written.
const BATCH: usize = 32;
const SIZE_AT: usize = offset_of!(archive::Header, size);

struct Member<'data> {
    offset: usize,
    name: String,
    header: &'data [u8],
    contents: &'data [u8],
}

fn members(bytes: &[u8]) -> Result<Vec<Member<'_>>> {
    let mut members = Vec::new();
    let mut offset = MAGIC.len();
    while offset < bytes.len() {
        let damaged = || {
            unreadable(format!(
                "the ar archive is damaged or truncated at offset {offset}"
            ))
        };
        let Header { name, size } = Header::parse(&bytes[offset..]).ok_or_else(damaged)?;
        let start = offset + Header::SIZE;
        let contents = bytes.range(start as u64, size).map_err(|_| damaged())?;
        members.push(Member {
            offset,
            name,
            header: &bytes[offset..start],
            contents,
        });
        offset = (start + contents.len()).next_multiple_of(2);
    }
    Ok(members)
}

pub(crate) fn slim(
    bytes: &[u8],
    scratch: &Path,
    slim_member: impl Fn(&[u8]) -> Result<Slimmed<Bytes>> + Sync,
) -> Result<Slimmed<Bytes>> {
    let members = members(bytes)?;
    let is_bsd = |member: &Member<'_>| {
        member.name.starts_with("#1/") || member.name.starts_with("__.SYMDEF")
    };
    if members.iter().any(is_bsd) {
        return leave_bsd_whole(&members).map(Slimmed::unchanged);
    }
    let slim = |member: &Member<'_>| {
        slim_member(member.contents)
            .map_err(|error| error.within(member.name.trim_end_matches('/')))
    };
    let (mut outcome, mut has_changed) = (Outcome::default(), false);
    let (mut output, mut new_offsets) = (spool::new(scratch), HashMap::new());
    output.write_all(&MAGIC)?;
    for batch in members.chunks(BATCH) {
        let results: Vec<_> = batch.par_iter().map(slim).collect();
        for (member, slimmed) in batch.iter().zip(results) {
            let slimmed = slimmed?;
            outcome.absorb(&slimmed.outcome);
            has_changed |= slimmed.bytes.is_some();
            new_offsets.insert(member.offset as u64, output.stream_position()?);
            let contents = slimmed.bytes.as_deref().unwrap_or(member.contents);
            output.write_all(&member.header[..SIZE_AT])?;
            writeln!(output, "{:<10}`", contents.len())?;
            output.write_all(contents)?;
            output.write_all(&b"\n"[..contents.len() % 2])?;
        }
    }
    if !has_changed {
        return Ok(Slimmed::unchanged(outcome));
    }
    if let Some(index) = updated_index(&members[0], &new_offsets)? {
        output.seek(SeekFrom::Start((MAGIC.len() + Header::SIZE) as u64))?;
        output.write_all(&index)?;
    }
    let bytes = Some(Bytes::of_spool(output)?);
    Ok(Slimmed { bytes, outcome })
}

/// BSD's variant keeps names among the contents, and has an index of another form.
fn leave_bsd_whole(members: &[Member<'_>]) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    for member in members {
        let name_size = member.name.strip_prefix("#1/");
        let name_size = name_size.and_then(|size| size.parse().ok()).unwrap_or(0);
        let code = verify::read(member.contents.get(name_size..).unwrap_or_default())?;
        let cause = Some(Untouched::InArchive);
        outcome.absorb(&Outcome::left_whole(&code.unwrap_or_default(), cause));
    }
    Ok(outcome)
}

/// The symbol index with the members' new offsets. `None` if the `first` member is no index.
fn updated_index(first: &Member<'_>, new_offsets: &HashMap<u64, u64>) -> Result<Option<Vec<u8>>> {
    let field_size = match first.name.as_str() {
        "/" => size_of::<u32>(),
        "/SYM64/" => size_of::<u64>(),
        _ => return Ok(None),
    };
    let big_endian =
        |field: &[u8]| (field.iter()).fold(0, |number, byte| number << 8 | u64::from(*byte));
    let mut index = first.contents.to_vec();
    let mut fields = index.chunks_exact_mut(field_size);
    let count = fields.next().map_or(0, |field| big_endian(field));
    for field in fields.take(count as usize) {
        let offset = new_offsets.get(&big_endian(field));
        let offset = offset
            .ok_or_else(|| unreadable("the archive's symbol index is damaged; run ranlib on it"))?;
        field.copy_from_slice(&offset.to_be_bytes()[size_of::<u64>() - field_size..]);
    }
    Ok(Some(index))
}

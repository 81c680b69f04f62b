//! `ar` archives: static libraries and Debian packages.

use std::{
    io::{self, Read},
    ops::Range,
};

use crate::{entry::Entry, error::invalid, stream::Stream, text::name_of};

const MAGIC_SIZE: u64 = 8;
const NAME_FIELD: Range<usize> = 0..16;
const SIZE_FIELD: Range<usize> = 48..58;
const LONGEST_NAME: usize = 4096;
const MAX_NAMES: u64 = 64 << 20;

/// What stands before each member.
pub struct Header {
    /// As it is stored: `name/`, `/123` for a long GNU name, or `#1/20` for a long BSD one.
    pub name: String,
    /// The member's size in bytes.
    pub size: u64,
}

impl Header {
    /// The bytes that a header takes.
    pub const SIZE: usize = 60;

    /// `None` if `bytes` do not begin with a header.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let header = bytes.get(..Self::SIZE)?.strip_suffix(b"`\n")?;
        let text = |field: Range<usize>| String::from_utf8_lossy(&header[field]);
        Some(Self {
            name: text(NAME_FIELD).trim_end().to_owned(),
            size: text(SIZE_FIELD).trim().parse().ok()?,
        })
    }
}

/// Shows each member to `visit`, in order.
pub fn for_each(
    stream: &mut Stream<'_>,
    mut visit: impl FnMut(Entry, &mut Stream<'_>),
) -> io::Result<()> {
    stream.skip_to(MAGIC_SIZE)?;
    let mut long_names = Vec::new();
    while !stream.peek(1)?.is_empty() {
        let offset = stream.position();
        let header = Header::parse(stream.peek(Header::SIZE)?);
        let header = header.ok_or_else(|| {
            invalid(format!(
                "the ar archive is damaged or truncated at offset {offset}"
            ))
        })?;
        let end = offset + Header::SIZE as u64 + header.size;
        stream.skip_to(end - header.size)?;
        let mut read_text = |len: u64| {
            let (mut text, len) = (Vec::new(), len.min(header.size).min(MAX_NAMES));
            stream.take(len).read_to_end(&mut text).map(|_| text)
        };
        let number_after = |prefix| header.name.strip_prefix(prefix)?.parse::<u64>().ok();
        let name = if header.name == "//" {
            long_names = read_text(header.size)?;
            None
        } else if let Some(len) = number_after("#1/") {
            Some(read_text(len)?)
        } else if let Some(start) = number_after("/") {
            long_names.get(start as usize..).map(|rest| {
                rest.iter()
                    .take(LONGEST_NAME)
                    .take_while(|byte| !b"\n\0".contains(byte))
                    .copied()
                    .collect()
            })
        } else {
            // The other names that start with a slash are symbol tables.
            Some(header.name.clone().into_bytes()).filter(|name| !name.starts_with(b"/"))
        };
        let path = name_of(name.as_deref().unwrap_or_default())
            .trim_end_matches(['/', '\0'])
            .to_owned();
        if name.is_some() {
            let size = end - stream.position();
            let file = stream.as_file();
            let mut member = match file.and_then(|file| file.part(end - size, size)) {
                Some(part) => Stream::file(part),
                None => Stream::sequential(stream.by_ref().take(size)),
            };
            visit(Entry::file(path.clone(), size), &mut member);
        }
        if !stream.skip_to(end)? {
            return Err(invalid(format!(
                "the ar archive is truncated within {path}"
            )));
        }
        stream.skip_to(end.next_multiple_of(2))?;
    }
    Ok(())
}

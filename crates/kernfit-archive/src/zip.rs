//! Zip archives: by their directory where the end can be read first, and else in one pass.

use std::{
    collections::HashSet,
    io::{self, BufRead, Read},
    ops::Range,
};

use flate2::bufread::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use crate::{
    budget::Budget,
    entry::{Entry, ensure_room},
    error::invalid,
    paths::normalise,
    slice::Slice,
    stream::Stream,
    text::name_of,
};

const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
const CENTRAL_HEADER: &[u8] = b"PK\x01\x02";
const DESCRIPTOR: &[u8] = b"PK\x07\x08";
const END_OF_DIRECTORY: &[u8] = b"PK\x05\x06";
const LOCAL_HEADER_SIZE: usize = 30;
const CENTRAL_HEADER_SIZE: usize = 46;
const END_OF_DIRECTORY_SIZE: usize = 22;
const DIRECTORY_BUFFER: usize = 64 << 10;
// The fields of a local header, and then those of a central one.
const FLAGS: Range<usize> = 6..8;
const METHOD: Range<usize> = 8..10;
const CRC: Range<usize> = 14..18;
const PACKED_SIZE: Range<usize> = 18..22;
const UNPACKED_SIZE: Range<usize> = 22..26;
const NAME_LEN: Range<usize> = 26..28;
const EXTRA_LEN: Range<usize> = 28..30;
const LISTED_NAME_LEN: Range<usize> = 28..30;
const LISTED_EXTRA_LEN: Range<usize> = 30..32;
const LISTED_COMMENT_LEN: Range<usize> = 32..34;
const ZIP64_FIELD: u64 = 1;
const IS_ENCRYPTED: u64 = 1;
const HAS_DESCRIPTOR: u64 = 8;
const STORED: u64 = 0;
const DEFLATED: u64 = 8;

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    invalid(format!("the zip archive is damaged or truncated: {cause}"))
}

fn number(bytes: &[u8]) -> u64 {
    let from_the_top = bytes.iter().rev();
    from_the_top.fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

fn path_of(name: &[u8]) -> String {
    let slashed = |byte: &u8| if *byte == b'\\' { b'/' } else { *byte };
    normalise(&name_of(&name.iter().map(slashed).collect::<Vec<_>>()))
}

fn peek_exactly<'a>(stream: &'a mut Stream<'_>, len: usize) -> io::Result<&'a [u8]> {
    let bytes = stream.peek(len)?;
    (bytes.len() == len)
        .then_some(bytes)
        .ok_or_else(|| damaged("it ends early"))
}

/// What a member has to unpack to.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Sum {
    size: u64,
    crc: u32,
}

/// A member as the directory describes it.
pub(crate) struct Member {
    /// From its header to the next member's.
    pub range: Range<u64>,
    packed: u64,
    is_deflated: bool,
    sum: Sum,
}

/// The files of the archive, in the order of its directory.
pub(crate) fn directory(file: &Slice) -> io::Result<Vec<(Entry, Member)>> {
    // The directory is read a few bytes at a time, while every other thread waits for it.
    let buffered = io::BufReader::with_capacity(DIRECTORY_BUFFER, file.clone());
    let archive = ZipArchive::new(buffered).map_err(damaged)?;
    ensure_room(archive.len())?;
    let mut starts = vec![archive.central_directory_start()];
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let listed = archive.by_index_data(index)?;
        starts.push(listed.header_start());
        let member = Member {
            range: listed.header_start()..file.size(),
            packed: listed.compressed_size(),
            is_deflated: listed.compression() != CompressionMethod::STORE,
            sum: Sum {
                size: listed.size(),
                crc: listed.crc32(),
            },
        };
        if !listed.is_dir() {
            let entry = Entry::file(path_of(listed.name_raw()), listed.size());
            members.push((entry, member));
        }
    }
    starts.sort_unstable();
    for (_, Member { range, .. }) in &mut members {
        let next = starts.get(starts.partition_point(|start| *start <= range.start));
        range.end = next.map_or(range.end, |next| range.end.min(*next));
        if range.is_empty() {
            return Err(damaged("a member lies past its end"));
        }
    }
    Ok(members)
}

/// The name, size and checksum of each member, as bytes that change when any member does.
pub fn checksums(file: &Slice) -> io::Result<Vec<u8>> {
    let line = |(entry, Member { sum, .. }): (Entry, Member)| {
        format!("{} {} {}\n", sum.size, sum.crc, entry.path).into_bytes()
    };
    Ok(directory(file)?.into_iter().flat_map(line).collect())
}

struct LocalHeader {
    name: Vec<u8>,
    is_deflated: bool,
    /// Whether the sizes and the checksum follow the data, in place of those here.
    has_descriptor: bool,
    is_zip64: bool,
    packed: u64,
    sum: Sum,
}

impl LocalHeader {
    /// Leaves `stream` at the member's data.
    fn read(stream: &mut Stream<'_>) -> io::Result<Self> {
        let fixed = peek_exactly(stream, LOCAL_HEADER_SIZE)?;
        if !fixed.starts_with(LOCAL_HEADER) {
            return Err(damaged("a member lacks its header"));
        }
        let name_end = LOCAL_HEADER_SIZE + number(&fixed[NAME_LEN]) as usize;
        let end = name_end + number(&fixed[EXTRA_LEN]) as usize;
        let bytes = peek_exactly(stream, end)?;
        let (flags, method) = (number(&bytes[FLAGS]), number(&bytes[METHOD]));
        if flags & IS_ENCRYPTED != 0 || !matches!(method, STORED | DEFLATED) {
            return Err(invalid(
                "the member is encrypted, or compressed by another method than deflate",
            ));
        }
        let mut header = Self {
            name: bytes[LOCAL_HEADER_SIZE..name_end].to_vec(),
            is_deflated: method == DEFLATED,
            has_descriptor: flags & HAS_DESCRIPTOR != 0,
            is_zip64: false,
            packed: number(&bytes[PACKED_SIZE]),
            sum: Sum {
                size: number(&bytes[UNPACKED_SIZE]),
                crc: number(&bytes[CRC]) as u32,
            },
        };
        let mut fields = &bytes[name_end..];
        while let Some((heading, rest)) = fields.split_at_checked(4)
            && let Some((field, rest)) = rest.split_at_checked(number(&heading[2..]) as usize)
        {
            if number(&heading[..2]) == ZIP64_FIELD && field.len() >= 16 {
                header.is_zip64 = true;
                (header.sum.size, header.packed) = (number(&field[..8]), number(&field[8..16]));
            }
            fields = rest;
        }
        stream.consume(end);
        Ok(header)
    }
}

/// Unpacks a member, and fails at its end unless that is as `expected`.
struct Unpacked<'a> {
    data: Box<dyn Read + 'a>,
    size: u64,
    hasher: crc32fast::Hasher,
    expected: Option<Sum>,
}

impl<'a> Unpacked<'a> {
    fn new(packed: impl BufRead + 'a, is_deflated: bool, expected: Option<Sum>) -> Self {
        Self {
            data: match is_deflated {
                true => Box::new(DeflateDecoder::new(packed)),
                false => Box::new(packed),
            },
            size: 0,
            hasher: crc32fast::Hasher::new(),
            expected,
        }
    }

    fn sum(&self) -> Sum {
        Sum {
            size: self.size,
            crc: self.hasher.clone().finalize(),
        }
    }
}

fn wrong_checksum() -> io::Error {
    invalid("the member is damaged: its size or checksum is not what the archive says")
}

impl Read for Unpacked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.data.read(buffer)?;
        self.hasher.update(&buffer[..read]);
        self.size += read as u64;
        let has_ended = read == 0 && !buffer.is_empty();
        match self.expected {
            Some(sum) if self.size > sum.size || (has_ended && sum != self.sum()) => {
                Err(wrong_checksum())
            }
            _ => Ok(read),
        }
    }
}

impl Member {
    /// Gives `read` its bytes. `run` is a part of the archive that begins at `run_start`.
    pub fn read<T>(
        &self,
        run: &mut Stream<'_>,
        run_start: u64,
        read: impl FnOnce(&mut Stream<'_>) -> T,
    ) -> io::Result<T> {
        let start = self.range.start - run_start;
        if run.position() > start || !run.skip_to(start)? {
            return Err(damaged("its members overlap"));
        }
        LocalHeader::read(run)?;
        let data = Unpacked::new(run.take(self.packed), self.is_deflated, Some(self.sum));
        Ok(read(&mut Stream::sequential(data)))
    }
}

/// A stored member of unknown size. It ends where a descriptor states the size so far.
struct UpToDescriptor<'a, 'b> {
    stream: &'a mut Stream<'b>,
    start: u64,
}

impl Read for UpToDescriptor<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const TELLING: usize = 12;
        let passed = self.stream.position() - self.start;
        peek_exactly(self.stream, TELLING)?;
        let ahead = self.stream.peek_at_least(TELLING)?;
        let certain = (ahead.len() - TELLING + 1).min(buffer.len());
        let is_the_end = |at: &usize| {
            number(&ahead[at + 8..at + TELLING]) as u32 == (passed + *at as u64) as u32
        };
        let end = memchr::memmem::find_iter(ahead, DESCRIPTOR)
            .take_while(|at| *at < certain)
            .find(is_the_end);
        let len = end.unwrap_or(certain);
        buffer[..len].copy_from_slice(&ahead[..len]);
        self.stream.consume(len);
        Ok(len)
    }
}

fn read_descriptor(stream: &mut Stream<'_>, is_zip64: bool) -> io::Result<Sum> {
    if stream.peek(4)? == DESCRIPTOR {
        stream.consume(4);
    }
    let width = if is_zip64 { 8 } else { 4 };
    let bytes = peek_exactly(stream, 4 + 2 * width)?;
    let sum = Sum {
        crc: number(&bytes[..4]) as u32,
        size: number(&bytes[4 + width..]),
    };
    stream.consume(4 + 2 * width);
    Ok(sum)
}

/// Reads an archive that cannot seek, and gives each file with what `read` made of it.
pub fn in_one_pass<T>(
    stream: &mut Stream<'_>,
    budget: &Budget,
    mut read: impl FnMut(&str, &mut Stream<'_>) -> T,
) -> io::Result<Vec<(T, Entry)>> {
    let mut found = Vec::new();
    while stream.peek(4)? == LOCAL_HEADER {
        ensure_room(found.len())?;
        let header = LocalHeader::read(stream)?;
        let (path, start) = (path_of(&header.name), stream.position());
        let (content, size) = if header.has_descriptor {
            let mut data = match header.is_deflated {
                true => Unpacked::new(&mut *stream, true, None),
                false => {
                    let stored = UpToDescriptor { stream, start };
                    Unpacked::new(io::BufReader::new(stored), false, None)
                }
            };
            let content = read(&path, &mut Stream::sequential(budget.meter(&mut data)));
            // Only unpacking the rest shows where it ends.
            io::copy(&mut budget.meter(&mut data), &mut io::sink())?;
            let sum = data.sum();
            drop(data);
            if read_descriptor(stream, header.is_zip64 || sum.size > u32::MAX.into())? != sum {
                return Err(invalid(format!("{path}: {}", wrong_checksum())));
            }
            (content, sum.size)
        } else {
            budget.spend(header.sum.size)?;
            let packed = stream.take(header.packed);
            let data = Unpacked::new(packed, header.is_deflated, Some(header.sum));
            let content = read(&path, &mut Stream::sequential(data));
            stream.skip_to(start.saturating_add(header.packed))?;
            (content, header.sum.size)
        };
        if !header.name.ends_with(b"/") {
            found.push((content, Entry::file(path, size)));
        }
    }
    // Installers go by the directory, which may leave out members that an update has replaced.
    let listed = listed_paths(stream)?;
    found.retain(|(_, entry)| listed.contains(&entry.path));
    let seen: HashSet<_> = found.iter().map(|(_, entry)| &entry.path).collect();
    match seen.len() == listed.len() {
        true => Ok(found),
        false => Err(damaged("its directory lists files that it lacks")),
    }
}

/// Reads the directory that `stream` is at, and on to the end.
fn listed_paths(stream: &mut Stream<'_>) -> io::Result<HashSet<String>> {
    let mut paths = HashSet::new();
    while stream.peek(4)? == CENTRAL_HEADER {
        ensure_room(paths.len())?;
        let fixed = peek_exactly(stream, CENTRAL_HEADER_SIZE)?;
        let name_end = CENTRAL_HEADER_SIZE + number(&fixed[LISTED_NAME_LEN]) as usize;
        let end = name_end
            + (number(&fixed[LISTED_EXTRA_LEN]) + number(&fixed[LISTED_COMMENT_LEN])) as usize;
        let name = &peek_exactly(stream, end)?[CENTRAL_HEADER_SIZE..name_end];
        paths.extend((!name.ends_with(b"/")).then(|| path_of(name)));
        stream.consume(end);
    }
    // The records of zip64 may come first.
    let rest = stream.peek(1024)?;
    let end = memchr::memmem::find(rest, END_OF_DIRECTORY).filter(|_| rest.starts_with(b"PK"));
    if end.is_none_or(|at| at + END_OF_DIRECTORY_SIZE > rest.len()) {
        return Err(damaged("it lacks the end of its directory"));
    }
    stream.skip_to(u64::MAX).map(|_| paths)
}

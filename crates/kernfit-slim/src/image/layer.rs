//! One layer: where its files lie, and a copy of it with other contents for some.
//!
//! The copy is spliced and not rebuilt. Every header stays byte for byte, but for the sizes of the
//! replaced files. So order, owners, modes, times, attributes, links and whiteouts cannot change.

use std::{
    fs,
    io::{self, BufReader, Read, Write},
    path::Path,
    sync::{Arc, atomic::Ordering},
};

use kernfit_archive::{
    Budget, Compression, MAX_MEMBERS, Progress, Slice, name_of, normalise, unpack,
};
use kernfit_scan::digest::{Fingerprint, Hashing};
use tar::{EntryType, Header};

use crate::{
    error::{Result, unreadable, well_formed},
    options::Options,
    spool::{self, Bytes},
};

const BLOCK: u64 = 512;
const READ_BUFFER: usize = 256 << 10;

pub(super) struct Layer {
    pub blob: Slice,
    pub compression: Option<Compression>,
    /// Of the blob as it is stored and pulled.
    pub stored: Fingerprint,
    /// Of the tar archive inside. The image's configuration lists these.
    pub unpacked: Fingerprint,
    pub members: Vec<Member>,
}

pub(super) struct Member {
    pub name: String,
    pub kind: Kind,
}

pub(super) enum Kind {
    File(Extent),
    /// Another name for the file of this name.
    HardLink(String),
    Folder,
    /// A symbolic link, a device or a sparse file.
    Other,
}

/// Where a file lies in the unpacked layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Extent {
    /// Its long name and its attributes come before its own header.
    headers_at: u64,
    contents_at: u64,
    size: u64,
}

/// Reads `blob`, shows that as progress, and stops when the run is cancelled.
pub(super) fn watched<'a>(blob: &Slice, options: &'a Options) -> impl Read + use<'a> {
    struct Watched<'a> {
        blob: Slice,
        progress: &'a Progress,
    }
    impl Read for Watched<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.progress.ensure_running()?;
            self.blob.read(buffer)
        }
    }
    let progress = &options.progress;
    progress.total.fetch_add(blob.size(), Ordering::Relaxed);
    let blob = blob.clone().metered(Arc::clone(&progress.done));
    Watched { blob, progress }
}

fn buffered<R: Read>(source: R) -> BufReader<R> {
    BufReader::with_capacity(READ_BUFFER, source)
}

impl Layer {
    pub fn read(blob: &Slice, options: &Options) -> io::Result<Self> {
        let budget = Budget::for_input_of(blob.size());
        let mut stored = Hashing::new(watched(blob, options));
        let (compression, archive) = unpack(buffered(&mut stored))?;
        let mut archive = buffered(Hashing::new(budget.meter(archive)));
        // Some builders neither fill up the last block nor mark the end. The digest shows a real cut.
        let members = members(archive.by_ref().chain(io::repeat(0).take(2 * BLOCK)))?;
        io::copy(&mut archive, &mut io::sink())?;
        let unpacked = archive.into_inner().finish().1;
        io::copy(&mut stored, &mut io::sink())?;
        Ok(Self {
            blob: blob.clone(),
            compression,
            stored: stored.finish().1,
            unpacked,
            members,
        })
    }

    /// One pass over the unpacked layer.
    pub fn pass<'a>(&self, options: &'a Options) -> Result<Pass<'a>> {
        let unpacked = unpack(buffered(watched(&self.blob, options))).map_err(unreadable)?;
        Ok(Pass {
            archive: unpacked.1,
            position: 0,
        })
    }
}

fn members(archive: impl Read) -> io::Result<Vec<Member>> {
    let mut members = Vec::new();
    let mut headers_at = 0;
    for entry in tar::Archive::new(archive).entries()? {
        if members.len() == MAX_MEMBERS {
            return Err(io::Error::other("it has too many files"));
        }
        let entry = entry?;
        let (entry_type, contents_at) = (entry.header().entry_type(), entry.raw_file_position());
        let size = match entry_type {
            EntryType::GNUSparse => entry.header().entry_size()?,
            _ => entry.size(),
        };
        let kind = match entry_type {
            EntryType::Regular | EntryType::Continuous => Kind::File(Extent {
                headers_at,
                contents_at,
                size,
            }),
            EntryType::Link => {
                let target = entry.link_name_bytes().unwrap_or_default();
                Kind::HardLink(normalise(&name_of(&target)))
            }
            EntryType::Directory => Kind::Folder,
            _ => Kind::Other,
        };
        let name = normalise(&name_of(&entry.path_bytes()));
        members.push(Member { name, kind });
        headers_at = contents_at.saturating_add(size.div_ceil(BLOCK).saturating_mul(BLOCK));
    }
    Ok(members)
}

/// Goes forward through an unpacked layer.
pub(super) struct Pass<'a> {
    archive: Box<dyn Read + 'a>,
    position: u64,
}

impl Pass<'_> {
    fn copy_up_to(&mut self, end: u64, target: &mut impl Write) -> Result<()> {
        let length = end.saturating_sub(self.position);
        self.position += spool::copy(self.archive.by_ref().take(length), target)?;
        well_formed(self.position == end, "a layer changed while it was read")
    }

    pub fn extract(&mut self, file: Extent, scratch: &Path) -> Result<Bytes> {
        self.copy_up_to(file.contents_at, &mut io::sink())?;
        let mut contents = spool::new(scratch);
        self.copy_up_to(file.contents_at + file.size, &mut contents)?;
        Bytes::of_spool(contents)
    }

    /// Writes the whole layer to `target`, with each replaced file's contents from its path.
    pub fn splice<'p>(
        mut self,
        replaced: impl Iterator<Item = (Extent, &'p Path)>,
        target: &mut impl Write,
    ) -> Result<()> {
        for (file, path) in replaced {
            let mut contents = fs::File::open(path)?;
            let (size, mut headers) = (contents.metadata()?.len(), Vec::new());
            self.copy_up_to(file.headers_at, target)?;
            self.copy_up_to(file.contents_at, &mut headers)?;
            target.write_all(&resized(&headers, size)?)?;
            spool::copy(&mut contents, target)?;
            target.write_all(padding(size))?;
            self.copy_up_to(file.contents_at + file.size, &mut io::sink())?;
            let old_padding = self.archive.by_ref().take(padding(file.size).len() as u64);
            self.position += spool::copy(old_padding, &mut io::sink())?;
        }
        spool::copy(self.archive, target).map(drop)
    }
}

fn padding(size: u64) -> &'static [u8] {
    &[0; BLOCK as usize][..(size.next_multiple_of(BLOCK) - size) as usize]
}

/// A file's `headers` for contents of `size` bytes. A PAX header may state the old size too.
fn resized(mut headers: &[u8], size: u64) -> Result<Vec<u8>> {
    let mut output = Vec::new();
    let with_size = |header: &Header, size| {
        let mut header = header.clone();
        header.set_size(size);
        header.set_cksum();
        *header.as_bytes()
    };
    while let Some((block, rest)) = headers.split_at_checked(BLOCK as usize) {
        let header = Header::from_byte_slice(block);
        let kind = header.entry_type();
        if rest.is_empty() {
            output.extend(with_size(header, size));
            break;
        }
        let is_extension =
            kind.is_pax_local_extensions() || kind.is_gnu_longname() || kind.is_gnu_longlink();
        let length = match header.entry_size() {
            Ok(length) if is_extension => length,
            _ => 0,
        };
        let (body, later) = (length.checked_next_multiple_of(BLOCK))
            .and_then(|padded| rest.split_at_checked(padded as usize))
            .ok_or_else(|| unreadable("a layer has a damaged header"))?;
        match without_size(&body[..length as usize]).filter(|_| kind.is_pax_local_extensions()) {
            Some(records) => {
                let length = records.len() as u64;
                output.extend([&with_size(header, length)[..], &records, padding(length)].concat());
            }
            None => output.extend([block, body].concat()),
        }
        headers = later;
    }
    Ok(output)
}

/// PAX `records` without the one for the size, if there is one. Each begins with its own length,
/// and the values of attributes are any bytes.
fn without_size(records: &[u8]) -> Option<Vec<u8>> {
    let mut start = 0;
    loop {
        let rest = records.get(start..)?;
        let digits = rest.iter().position(|byte| *byte == b' ')?;
        let length: usize = str::from_utf8(&rest[..digits]).ok()?.parse().ok()?;
        if rest.get(digits..length)?.starts_with(b" size=") {
            return Some([&records[..start], &rest[length..]].concat());
        }
        start += length;
    }
}

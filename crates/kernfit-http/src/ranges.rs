//! A file on a server, read at any offset where the server has ranges.

use std::{
    collections::VecDeque,
    io::{self, Read},
    ops::Range,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use kernfit_archive::ReadAt;
use kernfit_scan::Progress;
use ureq::http::StatusCode;

use crate::{
    address::Address,
    client::{Client, Request, Response},
    download::{Download, Version},
};

/// Most wheels fit in one block, and the directory of PyTorch's takes ten.
const BLOCK: u64 = 128 << 10;
const BLOCKS_KEPT: usize = 16;

pub enum Opened {
    InRanges(RemoteFile),
    /// The server sends only whole files.
    InOrder(Box<dyn Read>),
}

type Fetch = Box<dyn Fn(String) -> io::Result<Response> + Send + Sync>;

pub struct RemoteFile {
    fetch: Fetch,
    version: Version,
    size: u64,
    /// By offset, the latest last.
    blocks: Mutex<VecDeque<(u64, Vec<u8>)>>,
    /// Why a request failed for good. After that, no more are sent.
    failure: OnceLock<String>,
    progress: Arc<Progress>,
}

fn fetcher(client: &Arc<Client>, address: &Address) -> Fetch {
    let (client, address) = (Arc::clone(client), address.clone());
    Box::new(move |range| {
        let request = Request {
            headers: vec![("range", range)],
            ..Request::default()
        };
        client.get(&address, request)
    })
}

fn first_answer(fetch: &Fetch, range: String) -> io::Result<Response> {
    let first = fetch(range)?;
    match first.status() == StatusCode::RANGE_NOT_SATISFIABLE {
        true => Err(io::Error::other(
            "the file is empty, or shorter than is stated",
        )),
        false => first.successful(),
    }
}

/// The size of a file, and all its bytes in order.
pub fn whole(client: &Arc<Client>, address: &Address) -> io::Result<(Option<u64>, Box<dyn Read>)> {
    let fetch = fetcher(client, address);
    let first = first_answer(&fetch, "bytes=0-".to_owned())?;
    let version = Version::of(&first);
    let size = version.size;
    let download = Download::new(fetch, version, 0, size, &client.progress);
    Ok((size, Box::new(download.starting_with(first))))
}

/// The part of a file that is needed first.
#[derive(Clone, Copy)]
pub enum Start {
    Beginning,
    /// That of a file which is said to have this size.
    End(u64),
}

/// Asks for one block, and the answer shows the file's size and whether the server has ranges.
pub fn open(
    client: &Arc<Client>,
    address: &Address,
    start: Start,
) -> io::Result<(Option<u64>, Opened)> {
    let (fetch, progress) = (fetcher(client, address), &client.progress);
    let start = match start {
        Start::Beginning => 0,
        Start::End(size) => size.saturating_sub(1) / BLOCK * BLOCK,
    };
    let first = first_answer(&fetch, format!("bytes={start}-{}", start + (BLOCK - 1)))?;
    let version = Version::of(&first);
    let has_ranges = first.status() == StatusCode::PARTIAL_CONTENT;
    let Some(size) = version.size.filter(|size| has_ranges && *size > start) else {
        let mut whole = Download::new(fetch, version.clone(), 0, version.size, progress);
        if !has_ranges {
            whole = whole.starting_with(first);
        }
        return Ok((version.size, Opened::InOrder(Box::new(whole))));
    };
    let (mut block, end) = (Vec::new(), size.min(start.saturating_add(BLOCK)));
    let download = Download::new(&fetch, version.clone(), start, Some(end), progress);
    download.starting_with(first).read_to_end(&mut block)?;
    let file = RemoteFile {
        fetch,
        version,
        size,
        blocks: Mutex::new([(start, block)].into()),
        failure: OnceLock::new(),
        progress: Arc::clone(progress),
    };
    Ok((Some(size), Opened::InRanges(file)))
}

impl RemoteFile {
    /// Whether the first request has brought all of it.
    pub fn is_whole(&self) -> bool {
        self.size <= BLOCK
    }

    /// Fails if any read has.
    pub fn ensure_intact(&self) -> io::Result<()> {
        let failure = self.failure.get().cloned();
        failure.map_or(Ok(()), |cause| Err(io::Error::other(cause)))
    }

    fn download(&self, range: Range<u64>) -> impl Read {
        let (version, end) = (self.version.clone(), Some(range.end));
        Watched {
            file: self,
            download: Download::new(&self.fetch, version, range.start, end, &self.progress),
        }
    }

    /// The bytes of `range` up to the first that no kept block has.
    fn kept(&self, range: Range<u64>) -> Vec<u8> {
        let blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut bytes, mut next) = (Vec::new(), range.start);
        while next < range.end
            && let Some((start, block)) = blocks
                .iter()
                .find(|(start, _)| *start == next - next % BLOCK)
        {
            let end = range.end.min(start + BLOCK);
            bytes.extend(&block[(next - start) as usize..(end - start) as usize]);
            next = end;
        }
        bytes
    }
}

/// Notes a failure in its file, and stops after one.
struct Watched<'a, R> {
    file: &'a RemoteFile,
    download: R,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.ensure_intact()?;
        let note = |error: &io::Error| drop(self.file.failure.set(error.to_string()));
        self.download.read(buffer).inspect_err(note)
    }
}

impl ReadAt for RemoteFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let range = offset..self.size.min(offset + buffer.len() as u64);
        let kept = self.kept(range.clone());
        if !kept.is_empty() || range.is_empty() {
            return (&kept[..]).read(buffer);
        }
        let (start, mut block) = (offset - offset % BLOCK, Vec::new());
        self.download(start..self.size.min(start + BLOCK))
            .read_to_end(&mut block)?;
        let read = (&block[(offset - start) as usize..]).read(buffer);
        let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        blocks.push_back((start, block));
        if blocks.len() > BLOCKS_KEPT {
            blocks.pop_front();
        }
        read
    }

    fn in_one_pass(&self, range: Range<u64>) -> Option<Box<dyn Read + '_>> {
        let kept = self.kept(range.clone());
        let rest = self.download(range.start + kept.len() as u64..range.end);
        Some(Box::new(io::Cursor::new(kept).chain(rest)))
    }
}

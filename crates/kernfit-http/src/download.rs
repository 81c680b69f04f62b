//! The body of a response, taken up again where it breaks off.

use std::{
    io::{self, Read},
    sync::{Arc, atomic::Ordering},
};

use kernfit_scan::{Progress, hexadecimal};
use sha2::{Digest, Sha256};
use ureq::http::StatusCode;

use super::client::Response;

/// How often a body may break off. Each megabyte that arrives in between earns one more time.
const MOST_BREAKS: u64 = 3;
const EARNS_A_BREAK: u64 = 1 << 20;

/// What tells one content of a file from the next.
#[derive(Clone, Debug, Default)]
pub struct Version {
    pub size: Option<u64>,
    /// Its `ETag`, or else its `Last-Modified`.
    tag: Option<String>,
}

impl Version {
    pub fn of(response: &Response) -> Self {
        let size = match response.status() {
            StatusCode::PARTIAL_CONTENT => response
                .header("content-range")
                .and_then(|range| range.rsplit('/').next()),
            _ => response.header("content-length"),
        };
        let tag = response.header("etag").or(response.header("last-modified"));
        Self {
            size: size.and_then(|size| size.trim().parse().ok()),
            tag: tag.map(str::to_owned),
        }
    }

    fn contradicts(&self, other: &Self) -> bool {
        matches!((self.size, other.size), (Some(own), Some(its)) if own != its)
            || matches!((&self.tag, &other.tag), (Some(own), Some(its)) if own != its)
    }
}

fn changed() -> io::Error {
    io::Error::other("the file changed on the server while it was being read")
}

/// Reads a range of a file. `fetch` sends a request with the `Range` header that it is given.
pub struct Download<F> {
    fetch: F,
    version: Version,
    start: u64,
    position: u64,
    end: Option<u64>,
    body: Option<Box<dyn Read>>,
    /// Of all that it has given, which a server without ranges has to send the same again.
    given: crc32fast::Hasher,
    breaks: u64,
    progress: Arc<Progress>,
}

impl<F: Fn(String) -> io::Result<Response>> Download<F> {
    /// Nothing is requested until it is read.
    pub fn new(
        fetch: F,
        version: Version,
        start: u64,
        end: Option<u64>,
        progress: &Arc<Progress>,
    ) -> Self {
        progress
            .total
            .fetch_add(end.map_or(0, |end| end - start), Ordering::Relaxed);
        Self {
            fetch,
            version,
            start,
            position: start,
            end,
            body: None,
            given: crc32fast::Hasher::new(),
            breaks: 0,
            progress: Arc::clone(progress),
        }
    }

    /// Begins with the body of a `response` that has come already.
    pub fn starting_with(mut self, response: Response) -> Self {
        self.body = Some(response.into_body());
        self
    }

    /// The inner error is one after which it is worth asking again.
    fn request_the_rest(&self) -> io::Result<io::Result<Box<dyn Read>>> {
        let last = self.end.map_or(String::new(), |end| (end - 1).to_string());
        let response = (self.fetch)(format!("bytes={}-{last}", self.position))?;
        if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            return Err(changed());
        }
        let response = response.successful()?;
        if self.version.contradicts(&Version::of(&response)) {
            return Err(changed());
        }
        if response.status() == StatusCode::PARTIAL_CONTENT {
            let range = response.header("content-range").unwrap_or_default();
            if !range.starts_with(&format!("bytes {}-", self.position)) {
                return Err(io::Error::other(
                    "the server sent another part of the file than was asked for",
                ));
            }
            return Ok(Ok(response.into_body()));
        }
        let mut body = response.into_body();
        match checksum(&mut body, self.start)
            .and_then(|_| checksum(&mut body, self.position - self.start))
        {
            Ok(again) if again != self.given.clone().finalize() => Err(changed()),
            passed => Ok(passed.map(|_| body)),
        }
    }
}

/// The CRC of the next `len` bytes.
fn checksum(body: &mut impl Read, mut len: u64) -> io::Result<u32> {
    let (mut hasher, mut buffer) = (crc32fast::Hasher::new(), [0; 16 << 10]);
    while len > 0 {
        let part = &mut buffer[..len.min(16 << 10) as usize];
        body.read_exact(part)?;
        hasher.update(part);
        len -= part.len() as u64;
    }
    Ok(hasher.finalize())
}

impl<F: Fn(String) -> io::Result<Response>> Read for Download<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.end.map_or(u64::MAX, |end| end - self.position);
        let wanted = left.min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        loop {
            let body = match self.body.take() {
                Some(body) => Ok(body),
                None => self.request_the_rest()?,
            };
            let cause = match body
                .and_then(|mut body| Ok((body.read(&mut buffer[..wanted])?, body)))
            {
                Ok((0, _)) if self.end.is_some() => "the server closed the connection".to_owned(),
                Ok((read, mut body)) => {
                    self.given.update(&buffer[..read]);
                    self.position += read as u64;
                    self.progress.done.fetch_add(read as u64, Ordering::Relaxed);
                    if Some(self.position) == self.end {
                        // The connection is used again only once the body's end has been seen.
                        let _ = body.read(&mut [0]);
                    }
                    self.body = Some(body);
                    return Ok(read);
                }
                Err(error) => error.to_string(),
            };
            self.progress.ensure_running()?;
            self.breaks += 1;
            if self.breaks > MOST_BREAKS + (self.position - self.start) / EARNS_A_BREAK {
                let message = format!(
                    "the download broke off {} times, last at byte {} ({cause})",
                    self.breaks, self.position
                );
                return Err(io::Error::other(message));
            }
        }
    }
}

impl<F> Drop for Download<F> {
    fn drop(&mut self) {
        let unread = self.end.map_or(0, |end| end - self.position);
        self.progress.total.fetch_sub(unread, Ordering::Relaxed);
    }
}

/// Fails at its end unless the bytes have the size and one of the SHA-256 digests that are stated.
pub struct Verified<R> {
    inner: R,
    left: Option<u64>,
    sha256: Vec<String>,
    hasher: Sha256,
}

impl<R: Read> Verified<R> {
    pub fn new(inner: R, size: Option<u64>, sha256: &[String]) -> Self {
        Self {
            inner,
            left: size,
            sha256: sha256.iter().map(|digest| digest.to_lowercase()).collect(),
            hasher: Sha256::new(),
        }
    }
}

impl<R: Read> Read for Verified<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        let has_ended = read == 0 && !buffer.is_empty();
        if let Some(left) = &mut self.left {
            let rest = left
                .checked_sub(read as u64)
                .filter(|rest| !has_ended || *rest == 0);
            *left = rest.ok_or_else(|| {
                io::Error::other("it does not have the size that is stated for it")
            })?;
        }
        if !self.sha256.is_empty() {
            self.hasher.update(&buffer[..read]);
            let found = has_ended.then(|| hexadecimal(&self.hasher.clone().finalize()));
            if let Some(found) = found.filter(|found| !self.sha256.contains(found)) {
                return Err(io::Error::other(format!(
                    "its bytes have the SHA-256 digest {found}, which is not the one that is stated for them"
                )));
            }
        }
        Ok(read)
    }
}

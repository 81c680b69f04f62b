//! The digests by which an image names its parts.

use std::io::{self, Read, Write};

use sha2::{Digest, Sha256};

use crate::cache::hexadecimal;

/// Some bytes, by their digest and their number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    /// `sha256:` and 64 hexadecimal digits.
    pub digest: String,
    /// The number of the bytes.
    pub size: u64,
}

impl Fingerprint {
    /// That of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        let mut hashing = Hashing::new(());
        hashing.add(bytes);
        hashing.finish().1
    }

    /// Where a layout keeps these bytes.
    pub fn path(&self) -> String {
        format!("blobs/{}", self.digest.replace(':', "/"))
    }
}

/// A reader or writer that takes the fingerprint of what passes through it.
pub struct Hashing<T> {
    inner: T,
    hasher: Sha256,
    size: u64,
}

impl<T> Hashing<T> {
    /// Around `inner`, before any byte has passed.
    pub fn new(inner: T) -> Self {
        Self {
            inner,
            hasher: Sha256::new(),
            size: 0,
        }
    }

    fn add(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
    }

    /// The inner reader or writer, and the fingerprint of all that has passed.
    pub fn finish(self) -> (T, Fingerprint) {
        let digest = format!("sha256:{}", hexadecimal(&self.hasher.finalize()));
        let size = self.size;
        (self.inner, Fingerprint { digest, size })
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.add(&buffer[..read]);
        Ok(read)
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.add(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

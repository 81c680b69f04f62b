//! Changes to a file, stated in the input's offsets and applied in one pass.

use std::{
    borrow::Cow,
    io::{Read, Seek, SeekFrom, Write},
    ops::Range,
    path::Path,
};

use crate::{
    error::{Result, mismatch},
    spool::{self, Bytes},
};

enum Step<'data> {
    Write(u64, Cow<'data, [u8]>),
    Zero(Range<u64>),
    Copy(Range<u64>, u64),
}

/// A range of the input that has another size in the output, and holds zeros there.
struct Resized {
    old: Range<u64>,
    new: Range<u64>,
}

#[derive(Default)]
pub struct Edit<'data> {
    /// In order.
    resized: Vec<Resized>,
    steps: Vec<Step<'data>>,
}

impl<'data> Edit<'data> {
    /// Puts `size` zeros in place of bytes that lie after all that were resized before.
    pub fn resize(&mut self, old: Range<u64>, size: u64) {
        let start = self.moved(old.start);
        let new = start..start + size;
        self.resized.push(Resized { old, new });
    }

    /// Where the last range ends that was resized.
    pub fn resized_up_to(&self) -> u64 {
        self.resized.last().map_or(0, |last| last.old.end)
    }

    pub fn write(&mut self, offset: u64, bytes: impl Into<Cow<'data, [u8]>>) {
        self.steps.push(Step::Write(offset, bytes.into()));
    }

    pub fn write_word(&mut self, offset: u64, value: u64) {
        self.write(offset, value.to_le_bytes().to_vec());
    }

    pub fn write_count(&mut self, offset: u64, count: u16) {
        self.write(offset, count.to_le_bytes().to_vec());
    }

    pub fn zero(&mut self, range: Range<u64>) {
        self.steps.push(Step::Zero(range));
    }

    /// Copies `from` as the steps so far have left it.
    pub fn copy(&mut self, from: Range<u64>, to: u64) {
        self.steps.push(Step::Copy(from, to));
    }

    /// Where the input's byte at `offset` is in the output.
    pub fn moved(&self, offset: u64) -> u64 {
        let after = self
            .resized
            .partition_point(|range| range.old.start <= offset);
        match self.resized[..after].last() {
            None => offset,
            Some(range) if offset < range.old.end || offset == range.old.start => range.new.start,
            Some(range) => range.new.end + (offset - range.old.end),
        }
    }

    pub fn apply(&self, input: &[u8], scratch: &Path) -> Result<Bytes> {
        let mut output = spool::new(scratch);
        let stray = || mismatch("a change falls outside the file");
        let mut next = 0;
        for Resized { old, new } in &self.resized {
            output.write_all(input.get(next..old.start as usize).ok_or_else(stray)?)?;
            write_zeros(&mut output, new.end - new.start)?;
            next = old.end as usize;
        }
        output.write_all(input.get(next..).ok_or_else(stray)?)?;
        let size = output.stream_position()?;
        let place = |offset: u64, length: u64| {
            let start = Some(self.moved(offset)).filter(|start| start + length <= size);
            start.map(SeekFrom::Start).ok_or_else(stray)
        };
        for step in &self.steps {
            match step {
                Step::Write(offset, bytes) => {
                    output.seek(place(*offset, bytes.len() as u64)?)?;
                    output.write_all(bytes)?;
                }
                Step::Zero(range) => {
                    let left = self.moved(range.end) - self.moved(range.start);
                    output.seek(place(range.start, left)?)?;
                    write_zeros(&mut output, left)?;
                }
                Step::Copy(from, to) => {
                    let length = from.end - from.start;
                    output.seek(place(from.start, length)?)?;
                    let mut bytes = vec![0; length as usize];
                    output.read_exact(&mut bytes)?;
                    output.seek(place(*to, length)?)?;
                    output.write_all(&bytes)?;
                }
            }
        }
        Bytes::of_spool(output)
    }
}

fn write_zeros(output: &mut impl Write, count: u64) -> Result<()> {
    spool::copy(std::io::repeat(0).take(count), output).map(drop)
}

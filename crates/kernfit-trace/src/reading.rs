//! Telling a trace's compression, encoding and format.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use kernfit_archive::Format;

use crate::{error::Error, kineto, table, trace::Trace};

const BUFFER: usize = 256 << 10;

impl Trace {
    /// Reads a PyTorch profiler trace, or a CSV file of Nsight Systems, Nsight Compute or rocprof,
    /// plain or compressed. Only the distinct names stay in memory.
    pub fn read(source: impl Read) -> Result<Self, Error> {
        let mut source = BufReader::with_capacity(BUFFER, source);
        let unpacked: Box<dyn Read> = match Format::of(source.fill_buf()?) {
            Some(Format::Compressed(compression)) => compression.decoder(source)?,
            _ => Box::new(source),
        };
        let decoded = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(unpacked);
        let mut text = BufReader::with_capacity(BUFFER, decoded);
        let trace = match kineto::peek(&mut text)? {
            Some(b'{' | b'[') => kineto::read(text)?,
            _ => table::read(text)?,
        };
        if trace.launches.is_empty() {
            return Err(Error::NoLaunches);
        }
        Ok(trace)
    }
}

//! Telling a trace's compression, encoding and format.

use std::io::{BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use kernfit_archive::unpack;

use super::{error::Error, kineto, launches::Trace, table};

const BUFFER: usize = 256 << 10;

impl Trace {
    /// Reads a PyTorch profiler trace, or a CSV file of Nsight Systems, Nsight Compute or rocprof,
    /// plain or compressed. Only the distinct names stay in memory.
    pub fn read(source: impl Read) -> Result<Self, Error> {
        let (_, unpacked) = unpack(BufReader::with_capacity(BUFFER, source))?;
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

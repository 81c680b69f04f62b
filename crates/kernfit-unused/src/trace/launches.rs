//! What is kept of a trace.

use std::collections::HashMap;

use super::{device::TraceDevice, error::Error};

/// All 23,000 kernel names of PyTorch take 15 MB.
const MOST_NAME_BYTES: usize = 200_000_000;

/// What a workload launched, and where.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// How often each kernel was launched, by the profiler's spelling of its name.
    pub launches: HashMap<String, u64>,
    /// The kinds of GPU that ran them.
    pub devices: Vec<TraceDevice>,
    name_bytes: usize,
}

impl Trace {
    pub(super) fn launch(&mut self, name: &str, times: u64) -> Result<(), Error> {
        if let Some(count) = self.launches.get_mut(name) {
            *count = count.saturating_add(times);
            return Ok(());
        }
        self.name_bytes += name.len() + size_of::<(String, u64)>();
        if self.name_bytes > MOST_NAME_BYTES {
            return Err(Error::TooManyNames);
        }
        self.launches.insert(name.to_owned(), times);
        Ok(())
    }
}
